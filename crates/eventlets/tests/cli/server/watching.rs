//! `serve --watch`, and TypeScript on a server.

use serde_json::json;

use super::harness::{Server, class, serve, wait_for};
use crate::support::Folder;

const COUNTER: &str = r#"static key = "id"; count = 0; onEvent() { this.count += STEP; }"#;

fn counter(step: &str) -> String {
    class(&COUNTER.replace("STEP", step))
}

fn count_one(server: &Server) -> serde_json::Value {
    server.publish(r#"{"id":1}"#);
    server.get("/v1/eventlets/A/instances/1")["state"]["count"].clone()
}

#[track_caller]
fn await_version(server: &Server, version: u64) {
    wait_for("the reload", || server.get("/v1/app")["version"] == version);
}

#[test]
fn a_save_reloads_and_keeps_state_and_a_mistake_changes_nothing() {
    let folder = Folder::new().file("app/a.js", counter("1"));
    let server = Server::start(&folder, "app --watch");
    assert_eq!(count_one(&server), 1);
    let folder = folder.file("app/a.js", counter("10"));
    await_version(&server, 2);
    assert_eq!(count_one(&server), 11);

    let folder = folder.file("app/a.js", counter("+"));
    wait_for("the error", || server.log().contains("version 2 stays in service: app/a.js:2:"));
    let folder = folder.file("app/a.js", counter("10").replace("count", "total"));
    wait_for("the refusal", || server.log().contains("`count` would be dropped"));
    assert_eq!(count_one(&server), 21);

    let folder =
        folder.file("app/a.js", format!("import {{ step }} from './lib/step.js';\n{}", counter("step")));
    wait_for("the missing import", || server.log().contains("cannot read app/lib/step.js"));
    let folder = folder.file("app/lib/step.ts", "export const step: number = 100;");
    await_version(&server, 3);
    let folder = folder.file("app/lib/step.ts", "export const step: number = 1000;");
    await_version(&server, 4);
    assert_eq!(count_one(&server), 1021);

    let folder = folder.file("app/tables/t.csv", "id\n1\n");
    await_version(&server, 5);
    let _folder = folder.file("app/all.epl", "select count(*) from Reading");
    await_version(&server, 6);
    server.stop();
}

#[test]
fn a_watched_app_is_what_runs_after_a_restart() {
    let folder = Folder::new().file("a.js", counter("1"));
    Server::refused(&mut serve(&folder, "--watch")).says("<APP>");
    let server = Server::start(&folder, "a.js --watch");
    let folder = folder.file("a.js", counter("10"));
    await_version(&server, 2);
    assert_eq!(count_one(&server), 10);
    server.kill();

    let folder = folder.file("a.js", counter("1"));
    let server = Server::start(&folder, "a.js --watch");
    await_version(&server, 3);
    assert_eq!(count_one(&server), 11);
}

#[test]
fn typescript_is_put_like_any_script_and_takes_over_the_state_of_one() {
    let folder = Folder::new().file("a.js", counter("1"));
    let server = Server::start(&folder, "a.js");
    count_one(&server);
    server.send("PUT", "/v1/eventlets/A", counter("10 as number")).is(200);
    assert_eq!(server.get("/v1/eventlets/A")["source"], json!(counter("10 as number")));
    server
        .send("PUT", "/v1/eventlets/B", "export default class B { n: number = ; }")
        .is_problem(422, "B.ts:1:38");
    server.send("PUT", "/v1/eventlets/B", "export default class B { n = ; }").is_problem(422, "B.js:1:30");
    server.kill();
    assert_eq!(count_one(&Server::start(&folder, "")), 11);
}

#[test]
fn a_refused_save_is_tried_again_once_the_instances_are_gone() {
    let folder = Folder::new().file("a.js", counter("1"));
    let server = Server::start(&folder, "a.js --watch");
    count_one(&server);
    let renamed = counter("1").replace("count", "total");
    let folder = folder.file("a.js", &renamed);
    wait_for("the refusal", || server.log().contains("`eventlets remove EVENTLET --all` and save again"));
    server.command(&folder, "remove A --all").exits(0);
    let _folder = folder.file("a.js", renamed);
    await_version(&server, 2);
}
