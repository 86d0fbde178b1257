//! A server whose hooks or readers cannot keep up.

use serde_json::json;

use super::harness::{Server, lines, wait_for};
use crate::support::Folder;

const SPINNER: &str = r#"static key = "id"; count = 0; onEvent(e) { this.count++; if (e.spins) for (;;); }"#;

/// Each overruns its budget, so a batch takes as long on any machine.
fn spinning(count: usize) -> String {
    lines(vec![json!({ "id": 1, "spins": true }); count])
}

#[test]
fn it_answers_429_and_takes_nothing_of_that_batch() {
    let (folder, event) = (Folder::with_class(SPINNER), r#"{"id":1}"#);
    let server = Server::start(&folder, "app.js --hook-time 100ms");
    let replies: Vec<_> = std::thread::scope(|scope| {
        let (busy, mut senders) = (scope.spawn(|| server.publish(spinning(40))), Vec::new());
        // Those that are let in wait for the engine, so each needs a thread.
        wait_for("the slow batch", || {
            senders.push(scope.spawn(|| server.send("POST", "/v1/events", event)));
            server.get("/healthz");
            busy.is_finished()
        });
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    let (taken, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert!(!refused.is_empty());
    for refusal in &refused {
        refusal.is_problem(429, "none of these");
        assert_eq!(refusal.headers["retry-after"], "1");
    }
    server.publish(event);
    assert_eq!(server.state("1")["count"], taken.len() + 1);
    assert_eq!(server.metric("overloads_total"), refused.len() as f64);
}

#[test]
fn a_command_breaks_into_a_batch_of_slow_hooks() {
    let folder = Folder::with_class(SPINNER);
    let server = Server::start(&folder, "app.js --hook-time 100ms");
    server.publish(json!({ "id": 1 }));
    std::thread::scope(|scope| {
        scope.spawn(|| server.publish(spinning(40)));
        wait_for("the first overrun", || !server.dead_letters().is_empty());
        server.post("/v1/eventlets/A/instances/1/pause");
    });
    assert_ne!(server.instance("1")["kept"], 0, "the pause waited for the whole batch");
}

#[test]
fn among_many_streams_one_gets_a_large_batch_whole_and_in_order() {
    let folder = Folder::with_class(r#"onEvent(e, ctx) { ctx.publish("Echo", { n: e.n + 100 }); }"#);
    let server = Server::start(&folder, "app.js");
    // So many leave each less room than the batch takes.
    let _others = Vec::from_iter((0..200).map(|_| server.stream("kind=published")));
    let stream = server.stream("");
    server.publish(lines((0..100).map(|n| json!({ "n": n, "text": "x".repeat(10_000) }))));
    let numbers = stream.take(200).map(|event| event["n"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..200));
}
