//! `trace` and `replay`.

use serde_json::json;

use super::harness::{Server, class, column};
use crate::support::{Folder, events};

const MONITOR: &str = r#"static key = "id"; static validity = { timeout: "1m" }; highest = 0;
    onEvent(e, ctx) {
      if (e.n < 0) throw new Error("negative");
      this.highest = Math.max(this.highest, e.n);
      if (e.n > 5) ctx.publish("High", { n: e.n });
    }
    onRemove(reason, ctx) { ctx.publish("Gone", { id: ctx.key }); }"#;

/// Its history spans a checkpoint.
fn with_history() -> (Folder, Server) {
    let folder = Folder::with_class(MONITOR);
    let server = Server::start(&folder, "app.js --clock event");
    server.publish(events([(0, r#""id":1,"n":4"#), (1, r#""id":2,"n":9"#)]));
    server.stop();
    let server = Server::start(&folder, "app.js");
    server.publish(events([(2, r#""id":1,"n":-1"#), (3, r#""id":1,"n":6"#), (100, r#""id":3,"n":1"#)]));
    (folder, server)
}

#[test]
fn a_trace_shows_one_instance_from_its_first_event_to_its_end() {
    let (folder, server) = with_history();
    let steps = server.command(&folder, "trace A 1 --json").exits(0).rows();
    let on_events: Vec<_> = steps.iter().filter(|step| step["hook"] == "onEvent").cloned().collect();
    let change = |from: u8, to: u8| json!({ "highest": { "from": from, "to": to } });
    assert_eq!(column(&on_events, "changes"), json!([change(0, 4), {}, change(4, 6)]));
    assert!(on_events[1]["error"].to_string().contains("negative"));
    assert_eq!(on_events[2]["published"][0]["$id"], server.published()[1]["$id"]);
    assert_eq!(steps.last().unwrap()["published"][0]["type"], "Gone");
    assert!(server.command(&folder, "trace A 1").exits(0).stdout.contains("highest: 4 -> 6"));
    let latest = server.get("/v1/eventlets/A/instances/1/trace?limit=1");
    assert_eq!((&latest["steps"][0], &latest["omitted"]), (steps.last().unwrap(), &json!(steps.len() - 1)));
}

#[test]
fn a_replay_shows_how_outputs_differ_and_changes_nothing() {
    let (folder, server) = with_history();
    let before = (server.published(), server.instances("A"), server.get("/v1/app"));
    server.command(&folder, "replay app.js").exits(0);
    let folder = folder.file("app.js", class(&MONITOR.replace("e.n > 5", "e.n > 3 && e.n < 9")));
    let report = server.command(&folder, "replay app.js").exits(1).stdout;
    let has_line =
        |sign: char, part: &str| report.lines().any(|line| line.starts_with(sign) && line.contains(part));
    assert!(
        has_line('+', r#""n":4"#) && has_line('-', r#""n":9"#) && !report.contains(r#""n":6"#),
        "{report}"
    );
    assert_eq!((server.published(), server.instances("A"), server.get("/v1/app")), before);
}

#[test]
fn only_a_new_failure_makes_a_replay_differ() {
    let failing = |from: u8| format!("onEvent({{ n }}) {{ if (n >= {from}) throw new Error(`no ${{n}}`); }}");
    let folder = Folder::with_class(&failing(2)).file("worse/app.js", super::harness::class(&failing(1)));
    let server = Server::start(&folder, "app.js --clock event");
    server.publish(crate::support::numbered(3));
    server.command(&folder, "replay app.js").without_warnings();
    server.command(&folder, "replay worse").exits(1).says("no 1").says("1 new dead letter");
}
