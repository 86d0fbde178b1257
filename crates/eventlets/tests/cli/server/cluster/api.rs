//! Any node answers any request.

use serde_json::{Value, json};

use super::super::harness::{KEEPER, Mock, Server, app_with, class, column, eventually, lines, wait_for};
use super::{Nats, node, start_all};
use crate::support::Folder;

fn pair(folder: &Folder, nats: &Nats, arguments: &str) -> [Server; 2] {
    start_all(|name| node(folder, nats, name, &format!("app --partitions 4 {arguments}")))
}

fn one_each(ids: std::ops::Range<u32>, n: u32) -> String {
    lines(ids.map(|id| json!({ "id": id, "n": n })))
}

#[test]
fn reads_and_commands_reach_every_partition() {
    let (folder, nats) = (app_with(KEEPER, ""), Nats::one());
    let [first, second] = pair(&folder, &nats, "");
    let mut stream = second.stream("kind=published&filter=id%3D7");
    let receipt = first.publish(one_each(0..300, 1));
    (0..8).for_each(|id| assert_eq!(second.state(&id.to_string())["seen"], json!([1])));
    let event = stream.next().unwrap();
    let cause = first.get(&format!("/v1/events/{}", event["$cause"].as_str().unwrap()));
    assert_eq!((&cause["event"]["id"], &cause["kind"]), (&json!(7), &json!("received")));
    assert_eq!(second.get(&format!("/v1/events/{}", receipt["firstId"].as_str().unwrap()))["event"]["id"], 0);
    let mut history = second.all("/v1/events?limit=70", "events");
    history.reverse();
    assert_eq!((history.len(), first.all("/v1/events?limit=70&order=newest", "events")), (600, history));
    let stats = second.get("/v1/stats");
    assert_eq!([&stats["nodes"], &stats["received"], &stats["eventlets"][0]["events"]], [2, 300, 300]);
    assert_eq!(second.all("/v1/eventlets/A/instances?limit=3&prefix=29", "instances").len(), 11);

    let mut keys: Vec<_> = (0..300).map(|id| id.to_string()).collect();
    keys.sort();
    let listed = second.all("/v1/eventlets/A/instances?limit=47", "instances");
    assert_eq!(listed.iter().map(|instance| instance["key"].to_string()).collect::<Vec<_>>(), keys);

    assert_eq!(first.post("/v1/pause")["instances"], 300);
    second.publish(one_each(0..310, 2));
    let eventlet = first.get("/v1/eventlets/A");
    assert_eq!(
        [&eventlet["status"], &eventlet["paused"], &eventlet["kept"]],
        [&json!("paused"), &json!(300), &json!(310)]
    );
    assert_eq!(second.post("/v1/eventlets/A/instances/7/resume")["status"], "active");
    second.post("/v1/eventlets/A/resume");
    assert_eq!(first.published().len(), 610);
    assert_eq!(
        first.send("PUT", "/v1/eventlets/A/instances/new", r#"{"params":{"a":1}}"#).is(201)["params"]["a"],
        1
    );
    first.send("POST", "/v1/eventlets/A/instances/absent/pause", "").is_problem(404, "has no instance");

    let steps = second.get("/v1/eventlets/A/instances/7/trace")["steps"].take();
    assert_eq!(column(steps.as_array().unwrap(), "hook"), json!(["onInstantiation", "onEvent", "onEvent"]));
    assert_eq!(steps[1]["published"][0]["$id"], event["$id"]);
    let other = json!({ "files": { "a.js": class(&KEEPER.replace("n: e.n }", "n: e.id < 5 ? 0 : e.n }")) } });
    let comparison = first.send("POST", "/v1/replay", other.to_string()).is(200);
    assert_eq!([&comparison["same"], &comparison["removed"], &comparison["added"]], [600, 10, 10]);

    let series = r#"instances{eventlet="A",status="active"}"#;
    assert!(first.metric(series) > 0.0 && first.metric(series) + second.metric(series) == 311.0);
    let shown = first.command(&folder, "cluster").exits(0).stdout;
    assert!(shown.contains(&second.url) && shown.lines().count() == 9, "{shown}");
    assert_eq!(second.post("/v1/eventlets/A/complete")["instances"], 311);
}

#[test]
fn an_idempotency_key_counts_once_among_racing_nodes_and_across_a_restart() {
    let (folder, nats) = (app_with(KEEPER, ""), Nats::one());
    let servers = pair(&folder, &nats, "");
    let send = |server: &Server, key: u32| {
        server.with("idempotency-key", &key.to_string()).publish(one_each(0..1, key) + "broken\n")
    };
    let receipts: Vec<Vec<Value>> = std::thread::scope(|scope| {
        let racers: Vec<_> = servers
            .iter()
            .cycle()
            .take(4)
            .map(|server| scope.spawn(|| (0..20).map(|key| send(server, key)).collect()))
            .collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert!(receipts.iter().all(|each| *each == receipts[0]));
    servers.into_iter().for_each(|server| _ = server.stop());

    let server = Server::of(&mut node(&folder, &nats, "fresh", ""));
    assert_eq!(send(&server, 3), receipts[0][3]);
    server.with("idempotency-key", "3").send("POST", "/v1/events", "{}").is_problem(422, "another body");
    assert_eq!(server.state("0")["seen"], json!((0..20).collect::<Vec<_>>()));
    assert_eq!(
        column(&server.dead_letters(), "id"),
        receipts[0].iter().map(|receipt| receipt["rejected"][0]["id"].clone()).collect::<Value>()
    );
}

#[test]
fn a_deployment_is_all_or_nothing_and_loses_no_event() {
    let failing = r#"static key = "id"; seen = []; onEvent(e) { if (e.n < 0) throw new Error("negative"); this.seen.push(e.n); }"#;
    let (folder, nats) = (app_with(failing, ""), Nats::one());
    let [first, second] = pair(&folder, &nats, "");
    first.publish(one_each(0..20, 0) + "{\"id\":3,\"n\":-1}\n");
    let renamed = r#"static key = "id"; all = []; onEvent(e) { this.all.push(e.n); }"#;
    let migration = |condition: &str| {
        class(&format!(
            "{renamed} migrate(old, ctx) {{ if ({condition}) throw new Error('no'); this.all = old.seen; }}"
        ))
    };
    second.send("PUT", "/v1/eventlets/A", class(renamed)).is_problem(409, "seen");
    second
        .send("PUT", "/v1/eventlets/A", migration("old.seen.length && ctx.key === 13"))
        .is_problem(409, "13");
    assert_eq!(first.get("/v1/app")["version"], 1);

    std::thread::scope(|scope| {
        scope.spawn(|| (1..60).for_each(|n| _ = first.publish(one_each(0..20, n))));
        wait_for("some events", || second.state("0")["seen"].as_array().unwrap().len() > 5);
        assert_eq!(second.send("PUT", "/v1/eventlets/A", migration("false")).is(200)["migrated"]["A"], 20);
    });
    assert!(
        first
            .instances("A")
            .iter()
            .all(|instance| instance["state"]["all"] == json!((0..60).collect::<Vec<_>>()))
    );
    let letter = first.dead_letters().remove(0);
    second.post(&format!("/v1/dead-letters/{}/retry", letter["id"].as_str().unwrap()));
    assert!(first.state("3")["all"][60] == -1 && first.dead_letters().is_empty());

    first.send("DELETE", "/v1/eventlets/A", "").is(200);
    assert_eq!(second.post("/v1/app/rollback")["added"], json!(["A"]));
    assert_eq!(
        column(first.get("/v1/app/versions")["versions"].as_array().unwrap(), "eventlets"),
        json!([["A"], ["A"], [], ["A"]])
    );
}

#[test]
fn a_call_that_is_open_moves_with_its_partition() {
    let mock = Mock::start(|request, is_mended| {
        is_mended.then(|| (200, json!(request.json().as_i64().unwrap() * 2)))
    });
    let members = r#"static key = "id"; seen = []; async onEvent(e, ctx) { this.seen.push(await ctx.call("double", e.n)); }"#;
    let (folder, nats) = (
        app_with(members, &format!("[services.double]\nurl = '{}'\ntimeout = '1m'", mock.url())),
        Nats::one(),
    );
    let [first, second] = pair(&folder, &nats, "");
    first.publish(one_each(0..8, 1) + &one_each(0..8, 2));
    mock.await_requests(8);
    first.stop();
    mock.mend();
    wait_for("the replies", || {
        second.instances("A").iter().all(|instance| instance["state"]["seen"] == json!([2, 4]))
    });
    let keys: std::collections::BTreeSet<_> =
        mock.requests().into_iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert_eq!((keys.len(), second.send("GET", "/v1/replies", "").text.lines().count()), (16, 16));
}

#[test]
fn what_is_larger_than_a_message_of_nats_arrives_whole() {
    let members = r#"static key = "id"; text = ""; onEvent(e, ctx) { this.text = e.text; ctx.publish("Twice", { text: e.text + e.text }); }"#;
    let (folder, nats, text) =
        (app_with(members, ""), Nats::start(1, "max_payload: 65536"), "abcdefghij".repeat(20_000));
    let [first, second] = pair(&folder, &nats, "");
    first.publish(lines((0..4).map(|id| json!({ "id": id, "text": text }))));
    assert!(second.instances("A").iter().filter(|instance| instance["state"]["text"] == text).count() == 4);
    [first, second].into_iter().for_each(|server| _ = server.stop());
    let server = Server::of(&mut node(&folder, &nats, "fresh", ""));
    assert!(
        server.published().iter().filter(|event| event["text"] == text.repeat(2)).count() == 4
            && server.state("3")["text"] == text
    );
}

#[test]
fn an_endless_cycle_is_broken() {
    let members = r#"static key = "id"; static feedback = true; onEvent(e, ctx) { ctx.publish("Again", { id: (e.id + 1) % 9 }); }"#;
    let (folder, nats) = (app_with(members, ""), Nats::one());
    let server = Server::of(&mut node(&folder, &nats, "only", "app --partitions 2"));
    server.publish(json!({ "id": 0 }));
    let letter = eventually("a dead letter", || server.dead_letters().pop());
    assert!(letter["error"].as_str().unwrap().contains("cycle never ends"), "{letter}");
    assert_eq!(server.published().len(), server.published().len());
}

#[test]
fn retention_bounds_the_log_and_keeps_the_state() {
    let (folder, nats) = (app_with(r#"static key = "id"; n = 0; onEvent() { this.n++; }"#, ""), Nats::one());
    let [first, second] = pair(&folder, &nats, "--retain-size 1MiB");
    let (batch, mut batches) = (lines((0..50).map(|id| json!({ "id": id, "text": "x".repeat(2000) }))), 1);
    let oldest = first.publish(&batch)["firstId"].take();
    wait_for("the log to be cut", || {
        (batches, _) = (batches + 1, first.publish(&batch));
        nats.log_stream()["state"]["first_seq"].as_u64() > Some(100)
    });
    second
        .send("GET", &format!("/v1/events/{}", oldest.as_str().unwrap()), "")
        .is_problem(410, "no longer retained");
    [first, second].into_iter().for_each(Server::kill);
    let server = Server::of(&mut node(&folder, &nats, "n0", ""));
    assert_eq!(server.state("49")["n"], batches);
    let trace = server.get("/v1/eventlets/A/instances/49/trace?limit=1");
    assert!(trace["since"].is_string() && trace["steps"][0]["changes"]["n"]["to"] == batches, "{trace}");
}
