//! What holds for every broker.

use std::ops::Range;

use serde_json::{Value, json};

use super::health::{await_connected, await_drained, await_error, health, messages};
use super::{Broker, PASSWORD, USER};
use crate::server::harness::{
    KEEPER, Server, app_with, column, eventually, lines, serve, wait_for, without_ids,
};
use crate::support::Folder;

const KEYS: u64 = 8;
const WAVE: u64 = 1600;

/// Counts how the `n` of each key come: in order, again, or after a gap.
const TALLY: &str = r#"static key = "id"; next = 0; repeats = 0; gaps = 0;
    onEvent(e) {
        if (e.spins) for (;;);
        if (e.n === this.next) this.next++; else if (e.n < this.next) this.repeats++; else this.gaps++;
    }"#;

pub fn reader(keys: &str) -> Folder {
    app_with(TALLY, &format!("[sources.in]\n{keys}"))
}

pub fn writer(keys: &str) -> Folder {
    app_with(KEEPER.replace("this.seen.push(e.n);", "").as_str(), &format!("[sinks.out]\n{keys}"))
}

pub fn numbered(range: Range<u64>) -> String {
    lines(range.map(|index| json!({ "id": index % KEYS, "n": index / KEYS })))
}

pub fn taken(server: &Server) -> Vec<Value> {
    server.all("/v1/events?kind=received&limit=10000", "events").into_iter().map(without_ids).collect()
}

/// Waits until so many have come in order, and returns how many came again.
#[track_caller]
pub fn await_tally(server: &Server, count: u64) -> u64 {
    eventually("all events", || {
        let states = column(&server.instances("A"), "state");
        let sum =
            |name: &str| states.as_array().unwrap().iter().map(|state| state[name].as_u64().unwrap()).sum();
        assert_eq!(sum("gaps"), 0, "events were lost or swapped: {states}");
        (sum("next") == count).then(|| sum("repeats"))
    })
}

/// `added` is what the broker's topic and properties add to each event, and `caught` what it says of a sink's message.
pub fn messages_and_events(broker: &dyn Broker, added: Value, caught: Value) {
    let members = r#"static filter = "type = 'Reading' AND id = 'a'";
        onEvent(e, ctx) { ctx.publish("Seen", { id: e.id, n: e.n }); }"#;
    let settings = format!(
        "[sources.in]\n{}\ntype = 'Reading'\n[sinks.out]\n{}",
        broker.source("in"),
        broker.sink("out")
    );
    let folder = app_with(members, &settings);
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    let mut message = broker.catch("out", &|| broker.put("in", br#"{"id":"a","n":1}"#));
    let body: Value = serde_json::from_str(message["body"].take().as_str().unwrap()).unwrap();
    assert_eq!(vec![body], server.published());
    message.as_object_mut().unwrap().remove("body");
    assert_eq!(message, caught);

    let cases: [(&[u8], Value); 7] = [
        (b"{\"n\":", json!([])),
        (b"\xff\xfe\xfd", json!([])),
        (b"21.5", json!([{ "value": 21.5 }])),
        (b"door open", json!([{ "value": "door open" }])),
        (b"", json!([{}])),
        (
            br#"[{"n":2,"unit":"F"},{"n":3,"type":"Own"}]"#,
            json!([{ "n": 2, "unit": "F" }, { "n": 3, "type": "Own" }]),
        ),
        (
            b"{\"n\":4}\n{\"n\":}\n{\"n\":1234567890123456789}",
            json!([{ "n": 4 }, { "n": 1234567890123456789u64 }]),
        ),
    ];
    let mut expected = vec![json!({ "id": "a", "n": 1 })];
    for (payload, events) in &cases {
        broker.put("in", payload);
        expected.extend(events.as_array().unwrap().clone());
    }
    for event in expected.iter_mut().map(|event| event.as_object_mut().unwrap()) {
        event.entry("type").or_insert("Reading".into());
        added
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| _ = event.entry(name).or_insert(value.clone()));
    }
    wait_for("the messages", || messages(&server) == 1 + cases.len() as u64);
    let mut events = taken(&server);
    events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("time"));
    assert_eq!(events, expected);
    let letters = server.dead_letters();
    assert_eq!(letters.len(), 3, "{letters:?}");
    assert!(
        letters.iter().all(|letter| letter["error"].as_str().unwrap().starts_with("source in, ")),
        "{letters:?}"
    );
    assert_eq!((&letters[0]["raw"], &letters[2]["line"]), (&json!("{\"n\":"), &json!(2)), "{letters:?}");
    assert_eq!(letters[1]["rawBase64"], "//79", "{letters:?}");

    server.stop();
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    broker.put("in", b"1");
    wait_for("the next message", || messages(&server) > 0);
    assert_eq!(taken(&server).len(), expected.len() + 1, "a clean stop repeats nothing");
}

/// One server writes what another reads, while each of them is killed and the broker restarts. Returns the repeats.
pub fn failures_under_load(broker: &mut dyn Broker) -> u64 {
    let folders = [writer(&broker.sink("load")), reader(&broker.source("load"))];
    let [mut writing, mut reading] = folders.each_ref().map(|folder| Server::start(folder, "app"));
    let mut sent = 0;
    let mut set_going = |writing: &Server, reading: &Server| {
        await_connected(reading, "in");
        let before = messages(reading);
        writing.publish(numbered(sent..sent + WAVE));
        writing.publish(numbered(sent + WAVE..sent + 2 * WAVE));
        sent += 2 * WAVE;
        wait_for("the first messages", || messages(reading) > before);
    };
    set_going(&writing, &reading);
    reading.kill();
    reading = Server::start(&folders[1], "app");

    set_going(&writing, &reading);
    writing.kill();
    writing = Server::start(&folders[0], "app");

    set_going(&writing, &reading);
    broker.stop();
    await_error(&reading, "sources", "in", "");
    await_error(&writing, "sinks", "out", "");
    assert_eq!(reading.metric(r#"source_connected{source="in"}"#), 0.0);
    broker.start();

    set_going(&writing, &reading);
    await_drained(&writing);
    let repeats = await_tally(&reading, sent);
    if let Some(stored) = broker.stored("load") {
        assert_eq!(sent + repeats, stored, "each message is read once");
    }
    repeats
}

/// While a hook holds up the engine, messages stay with the broker.
pub fn back_pressure(broker: &dyn Broker) {
    let folders = [writer(&broker.sink("slow")), reader(&broker.source("slow"))];
    let (writing, reading) =
        (Server::start(&folders[0], "app"), Server::start(&folders[1], "app --hook-time 10m"));
    await_connected(&reading, "in");
    broker.put("slow", br#"{"id":0,"spins":true}"#);
    writing.publish(numbered(0..2 * WAVE));
    wait_for("the deliveries", || writing.metric(r#"sink_deliveries_total{sink="out"}"#) as u64 == 2 * WAVE);
    assert_eq!((messages(&reading), &health(&reading, "sources", "in")["connected"]), (0, &json!(true)));
    reading.kill();
    assert_eq!(await_tally(&Server::start(&folders[1], "app"), 2 * WAVE), 0);
}

/// `link` leads to a port that wants TLS, a client's certificate and a password. `refusal` is said of a wrong one.
pub fn credentials_and_tls(link: &str, certificates: &Folder, refusal: &str) {
    let path = certificates.0.path().display();
    let (authority, identity) = (
        format!("ca_file = '{path}/ca.pem'"),
        format!("cert_file = '{path}/client.pem'\nkey_file = '{path}/client.key'"),
    );
    let cases = [
        ("right", "RIGHT", format!("{authority}\n{identity}"), None),
        ("wrong", "WRONG", format!("{authority}\n{identity}"), Some(refusal)),
        ("untrusting", "RIGHT", identity, Some("`ca_file` names an authority")),
        ("nameless", "RIGHT", authority, Some("")),
    ];
    let mut settings = String::new();
    for (name, variable, files, _) in &cases {
        let keys = format!("{link}\nusername = '{USER}'\npassword_env = '{variable}'\n{files}");
        settings += &format!("[sources.{name}]\n{keys}\n[sinks.{name}]\n{keys}\nfilter = 'n = 1'\n");
    }
    let folder = app_with(
        r#"onEvent(e, ctx) { ctx.publish("Next", { n: e.n + 1 }); } static filter = "n = 0";"#,
        &settings,
    );
    let server =
        Server::of(serve(&folder, "app --verbose").env("RIGHT", PASSWORD).env("WRONG", "the-wrong-secret"));
    await_connected(&server, "right");
    server.publish(json!({ "n": 0 }));
    wait_for("the event to come back", || taken(&server).iter().any(|event| event["n"] == 1));
    for (name, _, _, error) in cases {
        error.into_iter().for_each(|text| {
            ["sources", "sinks"].into_iter().for_each(|kind| await_error(&server, kind, name, text))
        });
    }
    let said = format!("{} {} {}", server.get("/v1/sources"), server.get("/v1/sinks"), server.stop().stderr);
    assert!(!said.contains("-secret"), "{said}");
}

/// `lose` adds messages to the channel `gone`, and has the broker drop the first of them.
pub fn a_saved_offset_is_gone(broker: &dyn Broker, lose: impl Fn()) {
    let (keys, values) = (broker.source("gone"), |server: &Server| column(&taken(server), "value"));
    let folder = reader(&format!("{keys}\nstart = 'latest'"));
    broker.put("gone", b"before");
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    server.kill();
    broker.put("gone", b"first");
    let server = Server::start(&folder, "app");
    wait_for("what came after the first start", || values(&server) == json!(["first"]));
    server.stop();

    broker.put("gone", b"lost");
    lose();
    broker.put("gone", b"last");
    let server = Server::start(&folder, "app");
    await_error(&server, "sources", "in", "no longer exists");
    assert_eq!(values(&server), json!(["first"]));
    server.stop();

    let folder = folder.file("app/eventlets.toml", format!("[sources.in]\n{keys}\nmissing_offset = 'skip'"));
    let server = Server::start(&folder, "app");
    wait_for("the last message", || values(&server).as_array().unwrap().contains(&json!("last")));
    assert!(!values(&server).as_array().unwrap().contains(&json!("lost")));
    server.stop().says("reading skips to the earliest");
}
