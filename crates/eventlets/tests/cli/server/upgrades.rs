//! Deploying new versions of scripts.

use serde_json::{Value, json};

use super::harness::{Server, class, column, serve};
use crate::support::{Folder, START, events};

const COUNTER: &str = r#"static key = "id"; count = 0;
    onEvent(e, ctx) { this.count += 1; ctx.setTimer("report", "1m"); }
    onTimer(name, ctx) { ctx.publish("Report", { ...this, now: ctx.now }); }"#;

fn started() -> (Folder, Server) {
    let folder = Folder::with_class(COUNTER);
    let server = Server::start(&folder, "app.js --clock event");
    count_one(&server);
    (folder, server)
}

fn count_one(server: &Server) {
    server.publish(events([(0, r#""id":1"#)]));
}

#[track_caller]
fn upgrade(server: &Server, members: &str) -> Value {
    server.send("PUT", "/v1/eventlets/A", class(members)).is(200)
}

fn all_that_shows(server: &Server) -> [Value; 4] {
    ["app", "app/versions", "eventlets/A/instances", "events"].map(|path| server.get(&format!("/v1/{path}")))
}

#[test]
fn state_and_timers_are_kept_and_a_new_field_gets_its_initial_value() {
    let (folder, server) = started();
    let deployment = upgrade(&server, &format!("unit = 'kg'; {COUNTER}"));
    assert_eq!((&deployment["version"], &deployment["changed"]), (&json!(2), &json!(["A"])));
    server.kill();
    let server = Server::start(&folder, "");
    server.advance("1h");
    let reports = server.published();
    assert_eq!(
        ["count", "unit", "now"].map(|name| column(&reports, name)),
        [json!([1]), json!(["kg"]), json!([START + 60_000])]
    );
}

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let (folder, server) = started();
    server.publish(events([(0, r#""id":2"#), (0, r#""id":2"#)]));
    let (before, renamed) = (all_that_shows(&server), COUNTER.replace("count", "total"));
    let fails_for_the_second =
        "migrate(old, ctx) { this.total = old.count; if (old.count > 1) throw new Error('not two'); }";
    for (members, cause) in [
        (renamed.clone(), "`count` would be dropped"),
        (COUNTER.replace("count = 0", "count = []"), "`count` would be misread"),
        (COUNTER.replace(r#""id""#, r#""other""#), "`key` of A changes from [id] to [other]"),
        (format!("{renamed} {fails_for_the_second}"), "not two"),
    ] {
        server.send("PUT", "/v1/eventlets/A", class(&members)).is_problem(409, cause);
    }
    let without_it = json!({ "files": { "b.js": "export default class B {}" } }).to_string();
    server.send("PUT", "/v1/app", without_it).is_problem(409, "lacks A");
    let added = class(&format!("unit = 0; {COUNTER}"));
    server.with("if-match", "\"7\"").send("PUT", "/v1/eventlets/A", &added).is_problem(412, "version 1");
    assert_eq!(server.send("PUT", "/v1/eventlets/A?dryRun", &added).is(200)["changed"], json!(["A"]));
    assert_eq!(all_that_shows(&server), before);
    server.kill();

    let folder = folder.file("renamed/app.js", class(&renamed));
    Server::refused(&mut serve(&folder, "renamed")).says("`count` would be dropped");
    assert_eq!(all_that_shows(&Server::start(&folder, "app.js")), before);
}

#[test]
fn a_migration_runs_once_for_each_instance() {
    let (folder, server) = started();
    let migrating = COUNTER.replace("count", "total") + "migrate(old) { this.total = old.count * 100; }";
    upgrade(&server, &migrating);
    count_one(&server);
    server.kill();
    let server = Server::start(&folder, "app.js");
    assert_eq!(server.state("1"), json!({ "total": 101 }));
    upgrade(&server, &format!("{migrating} onRemove() {{}}"));
    assert_eq!(server.state("1"), json!({ "total": 101 }));
    server.send("POST", "/v1/app/rollback?version=1", "").is_problem(409, "`total`");
}

#[test]
fn recovery_gives_each_event_to_the_code_that_first_had_it_and_a_rollback_keeps_state() {
    let (folder, server) = started();
    upgrade(&server, &COUNTER.replace("+= 1", "+= 10"));
    count_one(&server);
    server.kill();
    let server = Server::start(&folder, "");
    assert_eq!(server.state("1")["count"], 11);
    assert_eq!(server.post("/v1/app/rollback")["version"], 3);
    count_one(&server);
    assert_eq!(server.get("/v1/eventlets/A")["source"], class(COUNTER));
    server.kill();

    let server = Server::start(&folder, "");
    let steps = server.get("/v1/eventlets/A/instances/1/trace")["steps"].take();
    let on_events = steps.as_array().unwrap().iter().filter(|step| step["hook"] == "onEvent");
    assert_eq!(
        on_events.map(|step| step["changes"]["count"]["to"].clone()).collect::<Value>(),
        json!([1, 11, 12])
    );
    assert_eq!(server.state("1")["count"], 12);
}

#[test]
fn a_restart_deploys_its_app_only_if_that_has_changed() {
    let (folder, server) = started();
    upgrade(&server, &COUNTER.replace("+= 1", "+= 10"));
    server.stop();
    let server = Server::start(&folder, "app.js");
    count_one(&server);
    assert_eq!(server.state("1")["count"], 11);
    server.stop().says("a later deployment stays in service");

    let folder = folder.file("app.js", class(&COUNTER.replace("+= 1", "+= 100")));
    let server = Server::start(&folder, "app.js");
    count_one(&server);
    assert_eq!(
        (server.state("1")["count"].take(), server.get("/v1/app")["version"].take()),
        (json!(111), json!(3))
    );
}

#[test]
fn a_key_can_change_once_no_instance_is_left() {
    let (_folder, server) = started();
    server.post("/v1/eventlets/A/remove");
    upgrade(&server, &COUNTER.replace(r#""id""#, r#"["id", "time"]"#));
    count_one(&server);
    assert_eq!(column(&server.instances("A"), "key"), json!([[1, START]]));
}
