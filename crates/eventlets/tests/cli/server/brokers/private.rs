//! Sealed events, through each kind of broker.

use serde_json::{Value, json};

use super::health::{await_connected, messages};
use crate::server::harness::{Server, column, eventually, lines, wait_for};
use crate::support::{Folder, repository};

const CHANNEL: &str = "[routes]\ntype = 'equality'\nid = 'equality'\nv = { min = -10, max = 10, step = 4 }\n\
    [[policies]]\nname = 'care'\nreaders = \"role = 'doctor'\"\n";
const ECHO: &str = "export default class Echo {
    static filter = \"type IN ('A', 'B') AND v > -1.5\"; static key = 'id';
    onEvent(e, ctx) { ctx.publish('Seen', { n: e.n }); }
}";

/// With the keys `pub` and `sub`, and an app whose source `in` has these further keys.
pub fn hospital(head: &str, source: &str) -> Folder {
    let folder = Folder::new()
        .file("channel.toml", format!("{head}\n{CHANNEL}"))
        .file("app/echo.js", ECHO)
        .file("app/eventlets.toml", format!("[sources.in]\nkeys = '../sub'\n{source}"));
    for command in [
        "init authority channel.toml",
        "enrol authority publisher pub",
        "enrol authority subscriber sub role=doctor",
    ] {
        folder.run(&format!("keys {command}"), "").exits(0);
    }
    folder
}

/// Of types A, B and C in turn, with `v` from -3 to 3.
pub fn readings(numbers: std::ops::Range<i64>) -> String {
    lines(
        numbers.map(
            |n| json!({ "type": (["A", "B", "C"][n as usize % 3]), "id": n % 2, "n": n, "v": n % 7 - 3 }),
        ),
    )
}

#[track_caller]
pub fn await_seen(server: &Server, numbers: std::ops::Range<i64>) {
    let expected = Vec::from_iter(numbers.filter(|n| n % 3 != 2 && n % 7 >= 2));
    assert_eq!(column(&server.await_published(expected.len()), "n"), json!(expected));
}

fn hand_over(folder: &Folder, member: &str) {
    let path = folder.0.path();
    std::fs::copy(path.join("authority/grants").join(member), path.join(member).join("grant")).unwrap();
}

/// The broker routes by type, and the subscriber tests the rest. `target` has the options of `publish`.
pub fn is_routed_by_subject(source: &str, target: &str) -> (Folder, Server) {
    let folder = hospital("", source);
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    folder
        .run(&format!("publish --keys pub {target}"), readings(0..600))
        .exits(0)
        .says("600 events accepted");
    await_seen(&server, 0..600);
    wait_for("all of A and B", || messages(&server) == 400);
    assert!(server.dead_letters().is_empty());
    (folder, server)
}

fn await_waiting(server: &Server) {
    wait_for("the source to wait", || {
        server.get("/v1/sources").to_string().contains("waits for a new grant")
    });
}

/// Of a subscriber that has had 600 readings. It is away for two rotations, and then gets its grant after the publisher.
pub fn a_late_grant_loses_nothing(folder: &Folder, server: Server, target: &str) {
    let publish = |numbers| folder.run(&format!("publish --keys pub {target}"), readings(numbers)).exits(0);
    server.stop();
    publish(600..620);
    for _ in 0..2 {
        folder.run("keys rotate authority", "").exits(0);
    }
    hand_over(folder, "pub");
    publish(620..650);
    let server = Server::start(folder, "app");
    await_waiting(&server);
    hand_over(folder, "sub");
    await_seen(&server, 0..650);
    publish(650..680);
    await_seen(&server, 0..680);
}

#[test]
fn a_server_routes_what_it_cannot_read_in_both_schemes() {
    for head in ["", "scheme = 'paillier'"] {
        let (theirs, source) = (Folder::new(), |broker: &Server| format!("broker = '{}'", broker.url));
        let broker = Server::start(&theirs, "");
        let folder = hospital(head, &source(&broker));
        let publish = |numbers| {
            folder.run(&format!("publish --keys pub --server {}", broker.url), readings(numbers)).exits(0)
        };
        publish(0..40);
        // Reading options are for the file, and not for what is sealed.
        let utf16 = Vec::from_iter(readings(40..42).encode_utf16().flat_map(u16::to_le_bytes));
        folder
            .run(&format!("publish --keys pub --encoding utf-16le --server {}", broker.url), utf16)
            .exits(0);
        let server = Server::start(&folder, "app");
        await_seen(&server, 0..42);
        // The step from -2 to 2 has one value that does not pass.
        wait_for("the widened range", || messages(&server) == 24);

        server.kill();
        let sealed = broker.all("/v1/events?limit=1000", "events");
        let copy = |change: &dyn Fn(&mut Value)| {
            let mut event = crate::server::harness::without_ids(sealed[3].clone());
            change(&mut event);
            broker.publish(event);
        };
        copy(&|_| {});
        copy(&|event| event["r0"] = sealed[0]["r0"].clone());
        copy(&|event| event["sealed"] = "AQ".into());
        publish(42..60);
        let server = Server::start(&folder, "app");
        await_seen(&server, 0..60);
        let errors = Vec::from_iter(
            server
                .dead_letters()
                .iter()
                .map(|letter| letter["error"].as_str().unwrap().rsplit(": ").next().unwrap().to_owned()),
        );
        assert_eq!(
            errors,
            [
                "it is a replay",
                "it has been tampered with",
                "it is no sealed record that this version can read"
            ]
        );

        // Both epochs are subscribed to, until the subscriber is revoked.
        let subscription = || {
            broker.get("/v1/subscriptions")["subscriptions"]
                .as_array()
                .unwrap()
                .last()
                .map(|it| it["filter"].clone())
        };
        let before = subscription();
        folder.run("keys rotate authority", "").exits(0);
        hand_over(&folder, "sub");
        eventually("a new subscription", || subscription().filter(|now| Some(now) != before.as_ref()));
        publish(60..70);
        hand_over(&folder, "pub");
        publish(70..80);
        await_seen(&server, 0..80);
        folder.run("keys revoke authority sub", "").exits(0);
        hand_over(&folder, "pub");
        publish(80..90);
        await_waiting(&server);
        await_seen(&server, 0..80);
    }
}

#[test]
fn a_server_keeps_sealed_events_for_a_late_grant() {
    let theirs = Folder::new();
    let broker = Server::start(&theirs, "");
    let (folder, target) =
        (hospital("", &format!("broker = '{}'", broker.url)), format!("--server {}", broker.url));
    let server = Server::start(&folder, "app");
    folder.run(&format!("publish --keys pub {target}"), readings(0..600)).exits(0);
    await_seen(&server, 0..600);
    a_late_grant_loses_nothing(&folder, server, &target);
}

#[test]
fn check_says_what_is_widened_or_refused() {
    let check = |head: &str, source: &str| hospital(head, source).run("check app", "");
    let (nats, ours) = ("broker = 'nats://127.0.0.1'\ntopic = 't'\n", "broker = 'http://127.0.0.1:7400'\n");
    for (source, expected) in [
        (
            nats.to_owned(),
            "Echo: type IN ('A', 'B') AND v > -1.5 is widened, and applied again after decryption: NATS and MQTT cannot route the range of `v`",
        ),
        (ours.to_owned(), "`v` is routed in steps of 4"),
        (format!("{nats}filter = \"type = 'A' AND id IN ('x', 'y')\""), "is routed exactly"),
        (format!("{nats}filter = \"type = 'A' OR id = 1\""), "subjects cannot say OR between attributes"),
        (format!("{ours}filter = \"type = 'A' OR id = 1\""), "is routed exactly"),
        (
            format!("{ours}filter = \"ward = 1 AND id <> 1\""),
            "`id` is tested otherwise than by =, IN, <, > or BETWEEN against constants; `ward` has no route",
        ),
    ] {
        let described = check("", &source).exits(0).stdout;
        assert!(described.contains(expected), "{described}");
    }
    check("scheme = 'paillier'", ours).exits(0).says("the broker learns the order");
    check("", &format!("{nats}unroutable = 'refuse'"))
        .exits(2)
        .says("is refused, as it cannot be routed exactly");
    check("", "broker = 'kafka://127.0.0.1'\ntopic = 't'")
        .exits(2)
        .says("eventlets.toml:2:8: sealed events come from");
}

#[test]
fn keys_are_for_their_owner_and_long_enough() {
    use std::os::unix::fs::PermissionsExt;
    let folder = hospital("instance = 'id'", "broker = 'http://127.0.0.1:7400'");
    folder.run("keys delegate sub 17 --out seventeen", "").exits(0);
    for (path, mode) in [
        ("authority", 0o700),
        ("authority/authority", 0o600),
        ("sub", 0o700),
        ("sub/identity", 0o600),
        ("seventeen/identity", 0o600),
    ] {
        assert_eq!(
            folder.0.path().join(path).metadata().unwrap().permissions().mode() & 0o777,
            mode,
            "{path}"
        );
    }
    assert_eq!(
        folder.run("keys list authority", "").rows()[1],
        json!({ "name": "sub", "role": "subscriber", "attributes": { "role": "doctor" }, "policies": ["care"] })
    );
    folder.run("keys init authority channel.toml", "").exits(2).says("is an authority already");
    folder.run("keys enrol authority subscriber ../x", "").exits(2).says("a member's name");
    folder.run("publish --keys sub", "{}").exits(2).says("has the keys of a subscriber");
    std::fs::set_permissions(folder.0.path().join("sub/identity"), PermissionsExt::from_mode(0o640)).unwrap();
    folder.run("check app", "").exits(2).says("chmod 600");
    let short = Folder::new().file("c.toml", format!("scheme = 'paillier'\nbits = 1024\n{CHANNEL}"));
    short.run("keys init a c.toml", "").exits(2).says("c.toml:2:8: a key has 2048 to 4096 bits");
}

/// Stored formats must stay readable.
#[test]
fn the_library_opens_keys_and_events_of_format_1() {
    use std::os::unix::fs::PermissionsExt;
    let (fixtures, mut folder) = (repository().join("crates/private/fixtures/v1"), Folder::new());
    for name in [
        "authority/authority",
        "authority/channel.toml",
        "pub/identity",
        "pub/grant",
        "sub/identity",
        "sub/grant",
    ] {
        folder = folder.file(name, std::fs::read(fixtures.join(name)).unwrap());
        std::fs::set_permissions(folder.0.path().join(name), PermissionsExt::from_mode(0o600)).unwrap();
    }
    let mut subscriber = eventlets::private::Subscriber::open(folder.0.path().join("sub")).unwrap();
    let mut publisher =
        eventlets::private::Publisher::open(folder.0.path().join("pub"), Some("care")).unwrap();
    let (stored, event) = (
        std::fs::read_to_string(fixtures.join("sealed.jsonl")).unwrap(),
        json!({ "type": "A", "id": 7, "v": 2.5 }),
    );
    let selector = subscriber.selector("id = 7 AND v > 2").unwrap();
    for sealed in [stored, publisher.seal(&event).unwrap()] {
        assert_eq!(folder.call(&["filter", &selector], &sealed).exits(0).rows().len(), 1);
        assert_eq!(subscriber.unseal::<serde_json::Value>(&sealed).unwrap(), event);
        assert!(subscriber.unseal::<serde_json::Value>(&sealed).unwrap_err().to_string().contains("replay"));
    }
    let message = publisher.seal_message(&event).unwrap();
    assert_eq!(subscriber.subjects("").unwrap()[0], [Some(message.parts[0].clone())]);
    assert_eq!(subscriber.unseal_message::<serde_json::Value>(&message).unwrap(), event);
    folder.run("keys list authority", "").exits(0).says("2 members in epoch 1");
}
