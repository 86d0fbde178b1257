//! Finding, naming and creating instances.

use serde_json::json;

use super::harness::{KEEPER, Server, column, encoded, lines};
use crate::support::{Folder, START, events};

#[test]
fn a_search_pages_through_instances_on_disk_and_in_memory() {
    let folder =
        Folder::with_class(r#"static key = "id"; last = {}; onEvent(e) { this.last = { n: e.n }; }"#);
    let event = |n: u32| json!({ "id": format!("k{n:02}"), "n": n });
    let server = Server::start(&folder, "app.js");
    server.publish(lines((0..30).step_by(2).map(event)));
    server.stop();
    let server = Server::start(&folder, "app.js");
    server.publish(lines((1..30).step_by(2).map(event)));
    server.post("/v1/eventlets/A/instances/k24/remove");
    server.post("/v1/eventlets/A/instances/k26/pause");
    let keys =
        |query: &str| column(&server.all(&format!("/v1/eventlets/A/instances?{query}"), "instances"), "key");
    assert_eq!(keys("limit=7").as_array().unwrap().len(), 29);
    let filter = encoded("last.n BETWEEN 22 AND 27");
    assert_eq!(keys(&format!("limit=2&filter={filter}")), json!(["k22", "k23", "k25", "k26", "k27"]));
    assert_eq!(keys("status=paused"), json!(["k26"]));
}

#[test]
fn odd_keys_are_one_path_segment_and_page_well() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let keys = [
        "a/b",
        "a b+c",
        "100%",
        "?#&",
        "grüße 🚚",
        "-",
        "..",
        "007",
        "7",
        "1e3",
        "[1]",
        "\"",
        "\0",
        "pause",
        "true",
    ];
    server.publish(lines(keys.iter().zip(0..).map(|(key, n)| json!({ "id": key, "n": n }))));
    server.stop();
    let server = Server::start(&folder, "app.js");
    for (key, n) in keys.iter().zip(0..) {
        let instance = server.instance(key);
        assert_eq!((&instance["key"], &instance["state"]["seen"]), (&json!(key), &json!([n])));
    }
    assert_eq!(server.all("/v1/eventlets/A/instances?limit=1", "instances").len(), keys.len());
    server.send("GET", "/v1/eventlets/A/instances/%FF", "").is_problem(400, "UTF-8");
}

#[test]
fn a_compound_key_is_a_json_array() {
    let folder = Folder::with_class(&KEEPER.replace(r#""id""#, r#"["a", "b"]"#));
    let server = Server::start(&folder, "app.js");
    server.publish(json!([{ "a": "x,y", "b": 1, "n": 1 }, { "a": "x", "b": "y,1", "n": 2 }, { "a": "x,y", "b": "1", "n": 3 }]));
    assert_eq!(server.state(r#"[ "x,y", "1" ]"#)["seen"], json!([1, 3]));
    assert_eq!(server.instance(r#"["x,y",1.0]"#)["key"], json!(["x,y", 1]));
    assert_eq!(server.state(r#"["x","y,1"]"#)["seen"], json!([2]));
    for wrong in ["x", r#"["x"]"#, r#"["x",1],"z":2"#] {
        let path = format!("/v1/eventlets/A/instances/{}", encoded(wrong));
        server.send("GET", &path, "").is_problem(400, "JSON array of a, b");
    }
}

#[test]
fn a_number_and_its_text_are_one_key_and_no_route_loses_a_digit() {
    let members = r#"static key = "id"; ids = [];
        onEvent(e, ctx) { if (e.fails) throw new Error("no"); this.ids.push(e.id); ctx.publish("Seen", { id: ctx.key }); }"#;
    for id in [123_u64, 9_007_199_254_740_993_001] {
        let (folder, text) = (Folder::with_class(members), id.to_string());
        let server = Server::start(&folder, "app.js");
        let mut stream = server.stream("kind=published");
        server.publish(json!([{ "id": id }, { "id": text }, { "id": id, "fails": true }, { "id": id + 1 }]));
        server.with("content-type", "text/csv").publish(format!("id,n\n{id},1\n"));
        assert_eq!(stream.next().unwrap()["id"], id);
        server.stop();

        let (server, path) = (Server::start(&folder, "app.js"), format!("/v1/eventlets/A/instances/{id}"));
        assert_eq!(column(&server.instances("A"), "key"), json!([id, id + 1]));
        assert_eq!(server.state(&text), json!({ "ids": [id, text, id] }));
        let found = server.all(&format!("/v1/events?kind=published&filter=id%3D{id}"), "events");
        assert_eq!(column(&found, "id"), json!([id, id, id]));
        let letter = &server.dead_letters()[0];
        assert!(letter["key"] == id && letter["event"]["id"] == id, "{letter}");
        let steps = server.get(&format!("{path}/trace"))["steps"].take();
        assert_eq!(steps.as_array().unwrap().last().unwrap()["changes"]["ids"]["to"], json!([id, text, id]));
        let updated = server.send("PUT", &path, json!({ "params": { "id": id } }).to_string()).is(200);
        assert_eq!(updated["params"]["id"], id);
        assert_eq!(server.command(&folder, &format!("inspect A {id}")).exits(0).column("key"), json!([id]));
        assert_eq!(server.post(&format!("{path}/pause"))["key"], id);
        assert_eq!(server.send("DELETE", &path, "").is(200)["key"], id);
    }
}

const EXPLICIT: &str = r#"static key = "id"; static instantiation = "explicit"; over = [];
    onInstantiation(ctx) { if (ctx.params.limit < 0) throw new Error("a negative limit"); }
    onEvent(e, ctx) { if (e.n > ctx.params.limit) this.over.push(e.n); }
    onExpiration(reason, ctx) { ctx.publish("Expired", { id: ctx.key, reason, now: ctx.now }); }"#;

#[test]
fn an_explicit_instance_has_parameters_and_a_validity_of_its_own() {
    let folder = Folder::with_class(EXPLICIT);
    let put = |server: &Server, key: &str, body: &str| {
        server.send("PUT", &format!("/v1/eventlets/A/instances/{key}"), body)
    };
    let server = Server::start(&folder, "app.js --clock event");
    server.publish(events([(0, r#""id":1,"n":9"#)]));
    assert!(server.instances("A").is_empty());
    put(&server, "1", r#"{"params":{"limit":5},"validity":{"until":"n = 0"}}"#).is(201);
    put(&server, "2", r#"{"validity":{"at":"2026-01-01T00:00:30Z"}}"#).is(201);
    put(&server, "3", r#"{"params":{"limit":-1}}"#).is_problem(422, "a negative limit");
    put(&server, "3", r#"{"validity":{"timeout":"soon"}}"#).is_problem(400, "validity");
    server.publish(events([(1, r#""id":1,"n":4"#), (2, r#""id":1,"n":6"#)]));
    put(&server, "1", r#"{"params":{"limit":1}}"#).is(200);
    server.kill();

    let server = Server::start(&folder, "app.js");
    server.publish(events([(3, r#""id":1,"n":2"#)]));
    assert_eq!(server.state("1")["over"], json!([6, 2]));
    server.publish(events([(60, r#""id":1,"n":0"#)]));
    assert_eq!(column(&server.published(), "reason"), json!(["at", "until"]));
    assert!(server.instances("A").is_empty());
}

#[test]
fn a_validity_given_before_an_event_clock_has_a_time_counts_from_its_first() {
    let folder = Folder::with_class(EXPLICIT);
    let server = Server::start(&folder, "app.js --clock event");
    server.send("PUT", "/v1/eventlets/A/instances/1", r#"{"validity":{"timeout":"1m"}}"#).is(201);
    server
        .send("PUT", "/v1/eventlets/A/instances/2", r#"{"validity":{"at":"2026-01-01T00:00:30Z"}}"#)
        .is(201);
    server.stop();
    let server = Server::start(&folder, "app.js");
    server.publish(events([(0, r#""id":3"#)]));
    assert_eq!(server.instances("A").len(), 2);
    server.advance("1h");
    assert_eq!(column(&server.published(), "now"), json!([START + 30_000, START + 60_000]));
}
