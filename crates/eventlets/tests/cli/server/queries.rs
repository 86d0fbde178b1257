//! Statements in a server.

use serde_json::json;

use super::harness::{Server, class, column};
use crate::queries::stream;
use crate::support::Folder;

const SUMS: &str = "// Sums.\nselect k, sum(v) as total from In#time(10 sec) group by k";

fn started() -> (Folder, Server) {
    let folder = Folder::new();
    let server = Server::start(&folder, "--clock event");
    server.send("PUT", "/v1/eventlets/A", SUMS).is(201);
    server.publish(stream("0:In:k=a,v=1 1:In:k=b,v=2 2:In:k=a,v=4"));
    (folder, server)
}

#[test]
fn a_statement_is_inspected_paused_and_recovered_by_its_group() {
    let (folder, server) = started();
    assert_eq!(server.state("a"), json!({ "total": 5, "$In": 2 }));
    server.post("/v1/eventlets/A/instances/a/pause");
    server.publish(stream("3:In:k=a,v=8 3:In:k=b,v=1"));
    server.kill();
    let server = Server::start(&folder, "");
    server.post("/v1/eventlets/A/instances/a/resume");
    server.advance("1m");
    assert_eq!(column(&server.published(), "total"), json!([1, 2, 5, 3, 13, 12, 1, 8, null, null]));
    assert!(server.instances("A").is_empty());
}

#[test]
fn a_new_version_keeps_the_windows_or_is_refused() {
    let (_folder, server) = started();
    server
        .send("PUT", "/v1/eventlets/A", SUMS.replace("10 sec", "20 sec"))
        .is_problem(409, "`In#time(10000 msec)`");
    server.send("PUT", "/v1/eventlets/A", class("")).is_problem(409, "undeploy it first");
    server.send("PUT", "/v1/eventlets/A", "select * from In#nope").is_problem(422, "A.epl:1:18");
    let respelt = "@name('A') select k, SUM(v) * 10 as total from In.win:TIME(10000 msec) group by k";
    server.send("PUT", "/v1/eventlets/A", respelt).is(200);
    let hoarding = server.send("PUT", "/v1/eventlets/B?dryRun", "select * from In#keepall").is(201);
    assert!(hoarding["warnings"][0].to_string().contains("can grow without bound"));
    server.publish(stream("3:In:k=a,v=1"));
    assert_eq!(column(&server.published(), "total"), json!([1, 2, 5, 60]));
    server.send("DELETE", "/v1/eventlets/A", "").is(200);
    assert_eq!(server.get("/v1/app")["files"], json!({}));
}

#[test]
fn a_file_of_statements_can_use_what_the_server_has() {
    let folder = Folder::new()
        .file("app/contexts.epl", "create context K partition by k from In; @name('Beat') select 1 as n from pattern [every timer:interval(5 sec)]")
        .file("two.epl", "context K select count(*) as n from In; select v as n from In");
    let server = Server::start(&folder, "app --clock event");
    server.command(&folder, "deploy two.epl").exits(0);
    server.publish(stream("0:In:k=a,v=7 6:End"));
    assert_eq!(column(&server.published(), "type"), json!(["two_1", "two_2", "Beat"]));
    server.send("DELETE", "/v1/eventlets/two_1", "").is_problem(409, "has two_2 too");
}

#[test]
fn owned_queries_and_a_barrier_survive_a_restart_and_go_with_their_eventlet() {
    let members = r#"static key = "k"; static filter = "type = 'In'"; static instantiation = { once: "pattern [One -> Two]" };
        static queries = { Sum: "select sum(v) as s from In#length(2)" }; onRow({ s }, ctx) { ctx.publish("Out", { s }); }"#;
    let folder = Folder::with_class(members);
    for input in ["0:One 0:In:k=a,v=9", "1:Two", "2:In:k=a,v=1", "3:In:k=a,v=2"] {
        let server = Server::start(&folder, "app.js --clock event");
        server.publish(stream(input));
        server.stop();
    }
    let server = Server::start(&folder, "");
    assert_eq!(column(&server.published(), "s"), json!([1, 3]));
    assert_eq!(server.state("a"), json!({ "$queries": { "Sum": { "s": 3, "$In": 2 } } }));
    server
        .send("PUT", "/v1/eventlets/A", class(&members.replace("length(2)", "length(3)")))
        .is_problem(409, "its query `Sum`");
    server.send("DELETE", "/v1/eventlets/A.barrier", "").is_problem(409, "goes with that");
    assert_eq!(server.send("DELETE", "/v1/eventlets/A", "").is(200)["removed"], json!(["A", "A.barrier"]));
}
