//! The commands that talk to a server, with a real one.

use std::fs::File;
use std::process::Child;

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, class, wait_for};
use crate::support::{Folder, Outcome};

#[test]
fn an_app_is_deployed_upgraded_rolled_back_and_undeployed() {
    let folder = Folder::new().file("app/a.js", class(KEEPER)).file("b.js", "export default class B {}");
    let server = Server::start(&folder, "");
    let run = |arguments: &str| server.command(&folder, arguments);
    let names = || run("list --json").exits(0).column("name");
    run("deploy app --dry-run").exits(0);
    assert_eq!(names(), json!([]));
    run("deploy app").exits(0);
    run("deploy b.js").exits(0);
    assert_eq!(names(), json!(["A", "B"]));
    assert!(run("list").exits(0).stdout.contains("active"));
    assert_eq!(run("versions --json").exits(0).rows().last().unwrap()["eventlets"], json!(["A", "B"]));
    run("rollback").exits(0);
    assert_eq!(names(), json!(["A"]));

    server.publish(json!({ "id": 1, "n": 1 }));
    std::fs::write(folder.0.path().join("app/a.js"), class(&KEEPER.replace("seen", "kept"))).unwrap();
    run("deploy app").exits(2).says("`seen`");
    run("undeploy A").exits(0);
    run("deploy app").exits(0);
    assert!(server.instances("A").is_empty());
}

#[test]
fn events_are_published_and_instances_are_controlled() {
    let rows = "id,n,time\na/b,1,2026-01-01T00:00:00Z\n2,2,2026-01-01T00:00:01Z\n2,3,2026-01-01T00:00:02Z\n";
    let folder = Folder::with_class(KEEPER).file("rows.csv", rows);
    let server = Server::start(&folder, "app.js --clock event");
    let run = |arguments: &str| server.command(&folder, arguments).exits(0);
    for _ in 0..2 {
        run("publish rows.csv --batch 2 --idempotency-key rows");
    }
    assert_eq!(run("history --kind published --filter n>1").column("n"), json!([2, 3]));
    assert_eq!(run("history --kind received --from 2026-01-01T00:00:01Z --limit 1").column("n"), json!([2]));
    assert_eq!(run("inspect A a/b").column("state"), json!([{ "seen": [1] }]));

    run(r#"instantiate A 3 --params {"limit":5} --timeout 1m"#);
    assert_eq!(run("inspect A 3").column("params"), json!([{ "limit": 5 }]));
    for (command, paused) in [
        ("pause A 2", json!([2])),
        ("pause --all", json!([2, 3, "a/b"])),
        ("resume A a/b", json!([2, 3])),
        ("resume A --scope monitor", json!([2, 3])),
        ("resume --all", json!([])),
    ] {
        run(command);
        assert_eq!(run("list A --status paused").column("key"), paused, "{command}");
    }
    run("clock 2026-01-01T01:00:00Z");
    assert!(run("clock").stdout.contains("2026-01-01T01:00:00"));
    run("complete A 2");
    assert_eq!(run("list A").column("key"), json!(["a/b"]));
    run("remove A --all");
    server.command(&folder, "inspect A a/b").exits(2).says("no instance");
}

#[test]
fn dead_letters_are_reported_retried_and_discarded() {
    let folder = Folder::with_class("onEvent() { throw new Error('not yet'); }");
    let server = Server::start(&folder, "app.js");
    let run = |arguments: &str| server.command(&folder, arguments);
    Outcome::of(&mut server.client(&folder, "publish --batch 2"), "{}\n{}\n{\"a\":}\n").exits(1).says(":3");
    let unreadable = run("dead-letters").exits(0).column("id")[2].take();
    run(&format!("discard {}", unreadable.as_str().unwrap())).exits(0);
    run("retry --all").exits(1).says("not yet");
    assert_eq!(run("dead-letters --eventlet A").exits(0).rows().len(), 2);
    server.send("PUT", "/v1/eventlets/A", class("count = 0; onEvent() { this.count++; }")).is(200);
    run("retry --all").exits(0);
    assert_eq!((server.state("-")["count"].take(), server.dead_letters().len()), (json!(2), 0));
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn tail_prints_events_as_they_happen() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let output = File::create(folder.0.path().join("tailed")).unwrap();
    let _tail = KilledOnDrop(
        server.client(&folder, "tail --kind published --filter n>0").stdout(output).spawn().unwrap(),
    );
    // Nothing tells when it has connected.
    wait_for("a line", || {
        server.publish(json!([{ "id": 1, "n": 0 }, { "id": 1, "n": 1 }]));
        folder.read("tailed").contains('\n')
    });
    let first: Value = serde_json::from_str(folder.read("tailed").lines().next().unwrap()).unwrap();
    assert!(first["n"] == 1 && server.published().contains(&first), "{first}");
}

#[test]
fn a_table_in_batches_is_read_as_it_is_whole() {
    let folder = Folder::with_class(
        "onEvent(e, ctx) { ctx.publish('Seen', { v: e.v, at: new Date(ctx.eventTime) }); }",
    )
    .file("told.csv", "time;v\n31/01/2026 10:00;1,5\n01/02/2026 10:00;1.234\n")
    .file("open.csv", "time,v\n01/03/2026 10:00,7\n");
    let server = Server::start(&folder, "app.js --clock event");
    server.command(&folder, "publish told.csv --batch 1").exits(0);
    server.command(&folder, "publish open.csv --date-order dmy --text v").exits(0);
    let [told, open] = ["told.csv", "open.csv --date-order dmy --text v"]
        .map(|input| folder.run(&format!("run app.js {input}"), "").rows());
    let served: Vec<_> = server.published().into_iter().map(super::harness::without_ids).collect();
    assert_eq!(served, [told, open].concat());
    server.command(&folder, "publish open.csv --date-order ymd").exits(2).says("dmy, mdy");
}

#[test]
fn a_table_in_batches_gives_the_events_of_the_whole() {
    let ragged = "who,what\nann,1\nbob,2\ncy,3\ndan,late,extra\neve,5,6\nfay,7,8\ngus,9\n";
    for (options, rows, summary, expected) in [
        ("", ragged, "3 rejected", json!(["ann", "bob", "cy", "gus"])),
        (
            "--columns who,what",
            "a,x\nb,x\nc,x\nd,x\ny,x,x\nz,x,x\ne,x\n",
            "5 events accepted",
            json!(["a", "b", "c", "d", "e"]),
        ),
    ] {
        let folder = Folder::new().file("rows.csv", rows);
        let server = Server::start(&folder, options);
        server.command(&folder, "publish rows.csv --batch 3 --decimal .").says(summary);
        assert_eq!(server.command(&folder, "history").column("who"), expected);
    }
}

#[test]
fn every_rejected_record_is_counted() {
    let folder = Folder::new().file("bad.jsonl", "{\"a\":}\n".repeat(10_010));
    let server = Server::start(&folder, "");
    server.command(&folder, "publish bad.jsonl --batch 20000").exits(1).says("10010 rejected");
}
