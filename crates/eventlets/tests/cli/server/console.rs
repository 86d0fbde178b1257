//! The routes that the console stands on. Its own tests, in a browser, are in `crates/console/web/tests`.

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, app_with, class, column, encoded, lines, serve};
use crate::support::{Folder, START, events, repository};

#[test]
fn stats_count_events_and_their_latency() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    server.publish(lines((0..3).map(|id| json!({ "id": id }))) + "{\n");
    let stats = server.get("/v1/stats");
    assert_eq!(
        [&stats["received"], &stats["unreadable"], &stats["nodes"]],
        [&json!(3), &json!(1), &Value::Null]
    );
    let eventlet = &stats["eventlets"][0];
    assert_eq!([&eventlet["instances"], &eventlet["events"], &eventlet["published"]], [3, 3, 3]);
    super::harness::wait_for("the latency", || {
        server.metric(r#"latency_seconds_count{eventlet="A"}"#) == 1.0
    });
    let buckets = server.get("/v1/stats")["eventlets"][0]["latency"].take();
    assert_eq!(buckets.as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>(), 1);
    assert_eq!(buckets.as_array().unwrap().len(), stats["latencyBoundsMs"].as_array().unwrap().len() + 1);
}

#[test]
fn the_network_follows_types() {
    let example = |name: &str| std::fs::read(repository().join("examples/cold-chain").join(name)).unwrap();
    let sink = "[sinks.pager]\nwebhook = 'http://127.0.0.1:9/'\nsecret_env = 'SECRET'\nfilter = \"type = 'Spoiled'\"";
    let folder = Folder::new()
        .file("app/shipment.js", example("shipment.js"))
        .file("app/vehicle.js", example("vehicle.js"))
        .file("app/eventlets.toml", sink);
    let server = Server::of(serve(&folder, "app").env("SECRET", "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"));
    let network = server.get("/v1/network");
    let name = |index: &Value| {
        let part = &network["parts"][index.as_u64().unwrap() as usize];
        [&part["name"], &part["kind"]].into_iter().find(|text| **text != "").unwrap().clone()
    };
    let links = network["links"].as_array().unwrap().iter();
    assert_eq!(
        links.map(|link| json!([name(&link["from"]), name(&link["to"]), link["types"]])).collect::<Value>(),
        json!([
            ["Shipment", "output", ["SensorSilent", "Summary", "TooWarm"]],
            ["Shipment", "pager", ["Spoiled"]],
            ["Vehicle", "Shipment", ["Reading"]],
            ["http", "Shipment", ["Delivered"]],
            ["http", "Vehicle", ["Delivered", "Loaded", "VehicleReading"]],
        ])
    );
}

#[test]
fn a_check_gives_places_and_deploys_nothing() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let check =
        |files: Value| server.send("POST", "/v1/app/check", json!({ "files": files }).to_string()).is(200);
    let error = check(json!({ "a.js": class("é = ;") }))["errors"][0].take();
    assert_eq!([&error["file"], &error["line"], &error["column"]], [&json!("a.js"), &json!(2), &json!(5)]);
    let findings = check(json!({ "q.epl": "select * from A#keepall a, B#keepall b" }));
    assert_eq!((&findings["errors"], &findings["warnings"][0]["file"]), (&json!([]), &json!("q.epl")));
    assert_eq!(server.get("/v1/app")["version"], 1);
}

#[test]
fn instances_are_found_by_the_start_of_any_key() {
    let folder = app_with(KEEPER, "");
    let server = Server::start(&folder, "app");
    server
        .publish(lines(["", ".", "..", "a", "ab", "abé", "ac", "b"].map(|id| json!({ "id": id, "n": id }))));
    let starting = |prefix: &str| {
        let path = format!("/v1/eventlets/A/instances?limit=1&prefix={}", encoded(prefix));
        column(&server.all(&path, "instances"), "key")
    };
    assert_eq!(
        [starting("ab"), starting("."), starting("c")],
        [json!(["ab", "abé"]), json!([".", ".."]), json!([])]
    );
    for key in ["", ".", ".."] {
        assert_eq!(
            server.get(&format!("/v1/eventlets/A/instances/-?keyText={key}"))["state"]["seen"],
            json!([key])
        );
    }
    server.post("/v1/eventlets/A/instances/-/pause?keyText=..");
    assert_eq!(server.get("/v1/eventlets/A")["paused"], 1);
    server.send("GET", "/v1/eventlets/A/instances/a?keyText=b", "").is_problem(400, "write -");
}

#[test]
fn a_trace_ends_where_it_is_told() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js --clock event");
    server.publish(events((0..5).map(|n| (n, format!(r#""id":1,"n":{n}"#)))));
    let trace = server.get(&format!("/v1/eventlets/A/instances/1/trace?to={}&limit=1", START + 3000));
    assert_eq!([&trace["steps"][0]["event"]["n"], &trace["omitted"]], [2, 3]);
}

#[test]
fn a_request_that_changes_nothing_adds_to_no_latency() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let repeated = server.with("idempotency-key", "same");
    (0..2).for_each(|_| _ = repeated.publish(json!({ "id": 1 })));
    let series = |part: &str| server.metric(&format!(r#"latency_seconds_{part}{{eventlet="A"}}"#));
    super::harness::wait_for("the first", || series("count") == 1.0);
    let before = series("sum");
    std::thread::sleep(std::time::Duration::from_millis(200));
    let start = std::time::Instant::now();
    server.publish(json!({ "id": 1 }));
    super::harness::wait_for("the second", || series("count") == 2.0);
    assert!(series("sum") - before <= start.elapsed().as_secs_f64() + 1e-5);
}
