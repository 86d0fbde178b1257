//! Hooks that wait for services and tables.

use serde_json::json;

use super::harness::{Mock, Server, app_with, column, without_ids};
use crate::support::{Folder, events};

const CALLER: &str = r#"static key = "id";
    async onEvent(e, ctx) { ctx.publish("Doubled", { n: await ctx.call("double", { n: e.n }) }); }"#;

/// The service holds a request for 1 until it is mended, and knows no 0.
fn doubling() -> (Mock, Folder) {
    let mock = Mock::start(|request, is_mended| match request.json()["n"].as_i64()? {
        0 => Some((404, json!(null))),
        n => (n != 1 || is_mended).then(|| (200, json!(2 * n))),
    });
    let folder = app_with(CALLER, &format!("[services.double]\nurl = '{}'\ntimeout = '10m'", mock.url()));
    (mock, folder)
}

#[test]
fn a_slow_call_holds_up_only_its_instance_and_recovery_does_not_call_again() {
    let (mock, folder) = doubling();
    let server = Server::start(&folder, "app");
    server.publish(json!([{ "id": "slow", "n": 1 }, { "id": "slow", "n": 2 }, { "id": "quick", "n": 3 }]));
    assert_eq!(column(&server.await_published(1), "n"), json!([6]));
    let slow = server.instance("slow");
    assert_eq!((&slow["status"], &slow["waitingFor"]), (&json!("waiting"), &json!(["double"])));
    mock.mend();
    let published = server.await_published(3);
    assert_eq!(column(&published, "n"), json!([6, 2, 4]));
    server.kill();

    let server = Server::start(&folder, "app");
    server.publish(json!({ "id": "slow", "n": 4 }));
    assert_eq!(server.await_published(4)[..3], published);
    assert_eq!(mock.requests().len(), 4);
}

#[test]
fn a_call_in_flight_at_a_crash_or_a_stop_is_repeated_under_its_key() {
    let (mock, folder) = doubling();
    let server = Server::start(&folder, "app");
    server.publish(json!({ "id": 1, "n": 1 }));
    mock.await_requests(1);
    server.kill();
    let server = Server::start(&folder, "app");
    mock.await_requests(2);
    server.stop();
    mock.mend();
    let server = Server::start(&folder, "app");
    server.publish(json!({ "id": 1, "n": 1 }));
    assert_eq!(column(&server.await_published(2), "n"), json!([2, 2]));
    let keys: Vec<String> =
        mock.requests().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert!(keys.len() == 4 && keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
}

#[test]
fn run_repeats_itself_and_a_server_from_recorded_replies() {
    let ((mock, folder), input) =
        (doubling(), events([(0, r#""id":1,"n":0"#), (0, r#""id":1,"n":2"#), (0, r#""id":1,"n":3"#)]));
    let live = folder.run("run app --record-replies recorded.jsonl", &input).exits(1).says("404");
    assert_eq!(live.column("n"), json!([4, 6]));

    let server = Server::start(&folder, "app --clock event");
    server.publish(&input);
    assert_eq!(server.await_published(2).into_iter().map(without_ids).collect::<Vec<_>>(), live.rows());
    assert!(server.dead_letters()[0]["error"].to_string().contains("404"));
    let logged = server.command(&folder, "replies").exits(0).stdout;
    server.command(&folder, "replay app").exits(0);
    let folder = folder.file("logged.jsonl", logged);
    for file in ["recorded.jsonl", "logged.jsonl"] {
        assert_eq!(
            folder.run(&format!("run app --replies {file}"), &input).exits(1).says("404").stdout,
            live.stdout
        );
    }
    assert_eq!(mock.requests().len(), 6);
}

#[cfg(feature = "sqlite")]
#[test]
fn recovery_has_the_rows_that_were_first_read() {
    let members = r#"static key = "id"; sizes = []; onEvent(e, ctx) { this.sizes.push(ctx.lookup("depots", e.depot)?.size ?? null); }"#;
    for cache in ["0s", "1h"] {
        let folder = app_with(
            members,
            &format!(
                "[tables.depots]\nsqlite = 'depots.db'\ntable = 'depots'\nkey = 'code'\ncache = '{cache}'"
            ),
        );
        let database = rusqlite::Connection::open(folder.0.path().join("app/depots.db")).unwrap();
        database
            .execute_batch("CREATE TABLE depots (code TEXT, size INT); INSERT INTO depots VALUES ('MZ', 5)")
            .unwrap();
        let look_up = |server: &Server, depots: &[&str]| {
            server.publish(
                depots.iter().map(|depot| json!({ "id": 1, "depot": depot })).collect::<serde_json::Value>(),
            );
            super::harness::eventually("the rows", || {
                Some(server.instance("1")).filter(|instance| instance["status"] == "active")
            })
        };
        let server = Server::start(&folder, "app");
        look_up(&server, &["MZ", "none", "MZ"]);
        server.kill();
        database.execute_batch("UPDATE depots SET size = 6").unwrap();
        let instance = look_up(&Server::start(&folder, "app"), &["MZ"]);
        assert_eq!(instance["state"]["sizes"], json!([5, null, 5, 6]), "{cache}");
    }
}

#[test]
fn a_hooks_requests_and_replies_are_bounded_in_all() {
    let mock = Mock::start(|request, _| Some((200, json!("x".repeat(request.json().as_u64()? as usize)))));
    let caller = r#"async onEvent(e, ctx) {
        const calls = Array.from({ length: 17 }, async () => ctx.call("fill", e.size));
        const failures = (await Promise.allSettled(calls)).filter((call) => call.reason);
        ctx.publish("Failed", { causes: failures.map((call) => call.reason.message) });
    }"#;
    let folder = app_with(caller, &format!("[services.fill]\nurl = '{}'", mock.url()));
    let cause = "one hook's requests and replies can have at most 64 MiB in all";
    let server = Server::start(&folder, "app --hook-time 1m --hook-memory 256MiB");
    server.publish(json!({ "size": 4_000_000 }));
    let published = server.await_published(1);
    let causes = published[0]["causes"].as_array().unwrap();
    assert!(causes.len() == 1 && causes[0].to_string().contains(cause), "{causes:?}");

    let asking = r#"onEvent(e, ctx) { for (let i = 0; i < 17; i++) ctx.call("fill", "x".repeat(4e6)); }"#;
    let folder = app_with(asking, &format!("[services.fill]\nurl = '{}'", mock.url()))
        .file("replies.jsonl", r#"{"service":"fill","reply":1}"#);
    folder.run("run app --hook-time 1m --replies replies.jsonl", "{}").exits(1).says(cause);
}
