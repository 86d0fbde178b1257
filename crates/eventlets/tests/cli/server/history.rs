//! Stored events, and live ones.

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, column, encoded};
use crate::support::{Folder, START, events};

#[test]
fn history_is_paged_filtered_and_bounded_in_time() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js --clock event");
    for batch in [0..4, 4..5, 5..9] {
        server.publish(events(batch.map(|n| (n, format!(r#""id":1,"n":{n}"#)))));
    }
    let list = |query: &str| server.all(&format!("/v1/events?{query}"), "events");
    let all = list("limit=100");
    assert_eq!(all.len(), 18);
    (1..6).for_each(|limit| assert_eq!(list(&format!("limit={limit}")), all));
    let backwards = Vec::from_iter(all.iter().rev().cloned());
    (1..20).for_each(|limit| assert_eq!(list(&format!("order=newest&limit={limit}")), backwards));
    assert_eq!(server.get("/v1/events?limit=5")["events"], json!(all[..5]));

    let (received, published) = (list("kind=received&limit=2"), list("kind=published&limit=2"));
    assert_eq!(column(&published, "$cause"), column(&received, "$id"));
    let period = format!("from=2026-01-01T00:00:03Z&to={}&limit=1", START + 5000);
    assert_eq!(column(&list(&period), "n"), json!([3, 3, 4, 4]));
    assert_eq!(list(&format!("filter={}", encoded("type = 'Seen' AND n > 6"))), published[7..]);

    let details = server.get(&format!("/v1/events/{}", published[2]["$id"].as_str().unwrap()));
    assert_eq!(list("kind=published&details")[2], details);
    assert_eq!(
        [&details["event"], &details["eventlet"], &details["key"]],
        [&published[2], &json!("A"), &json!(1)]
    );
}

#[test]
fn a_stream_resumes_after_a_crash_by_its_delivery_policy() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let publish = |server: &Server, n: u8| server.publish(json!({ "id": 1, "n": n }));
    let filter = format!("filter={}", encoded("type = 'Seen'"));
    publish(&server, 99);
    let mut live = server.stream(&filter);
    publish(&server, 0);
    let last = live.next().unwrap();
    assert_eq!(last["n"], 0);
    [1, 1, 2, 2, 3].into_iter().for_each(|n| _ = publish(&server, n));
    server.kill();

    let server = Server::start(&folder, "app.js");
    let resumed = server.with("last-event-id", last["$id"].as_str().unwrap());
    let kept = [
        ("", json!([1, 1, 2, 2, 3])),
        ("full", json!([1, 1, 2, 2, 3])),
        ("change", json!([1, 2, 3])),
        ("recent", json!([3])),
        ("no", json!([])),
    ];
    let streams =
        kept.map(|(policy, kept)| (policy, kept, resumed.stream(&format!("{filter}&delivery={policy}"))));
    publish(&server, 9);
    for (policy, kept, stream) in streams {
        let expected = [kept.as_array().unwrap(), &[json!(9)][..]].concat();
        let seen: Vec<Value> = stream.take(expected.len()).collect();
        assert_eq!(column(&seen, "n"), json!(expected), "{policy}");
    }
    server.with("last-event-id", "nonsense").send("GET", "/v1/stream", "").is_problem(400, "Last-Event-ID");
}

#[test]
fn the_newest_come_first_over_a_long_history() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    for n in 0..40 {
        server.publish(json!({ "id": n, "n": n, "padding": "x".repeat(n * 9000) }));
    }
    let query =
        format!("/v1/events?order=newest&limit=4&kind=published&filter={}", encoded("n < 5 OR n > 36"));
    assert_eq!(column(&server.all(&query, "events"), "n"), json!([39, 38, 37, 4, 3, 2, 1, 0]));
}

#[test]
fn a_converted_event_keeps_its_id() {
    let contexts =
        "[contexts.plant]\ntypes.Reading = { temp = '°C' }\n[contexts.us]\nmappings = { Report = 'Reading' }
        rules = [{ pattern = 'Reading.temp', unit = '°F' }]";
    let members = "onEvent({ temp }, ctx) { if (temp > 40) throw new Error('hot'); ctx.publish('Seen'); }";
    let folder = super::harness::app_with(members, contexts);
    let server = Server::start(&folder, "app");
    server.publish(crate::queries::stream("0:Report:temp=32 0:Other 0:Report:temp=212 0:Report:temp=50"));
    let received = server.all("/v1/events?kind=received", "events");
    let id = |index: usize| &received[index]["$id"];
    assert_eq!(super::harness::column(&server.published(), "$cause"), json!([id(0), id(1), id(3)]));
    assert_eq!(&server.dead_letters()[0]["event"]["$id"], id(2));
}
