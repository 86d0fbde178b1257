//! Pausing, resuming and ending instances, at each scope.

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, class, column};
use crate::support::{Folder, events};

fn two_eventlets() -> Folder {
    let members = r#"static filter = "type IS NULL"; static key = "id"; count = 0;
        onEvent() { this.count++; }
        onRemove(reason, ctx) { ctx.publish("Gone", { what: `${this.constructor.name}${ctx.key} ${reason}` }); }"#;
    Folder::new()
        .file("app/a.js", class(members))
        .file("app/b.js", class(members).replace("class A", "class B"))
}

fn counts(server: &Server) -> Value {
    let count = |instance: &Value| instance["state"]["count"].clone();
    json!(["A", "B"].map(|name| server.instances(name).iter().map(count).collect::<Value>()))
}

#[test]
fn a_pause_holds_for_its_scope_across_a_crash_and_loses_nothing() {
    for (target, scope, while_paused) in [
        ("/eventlets/A/instances/1", "", json!([[1, 2, 1], [2, 2, 1]])),
        ("/eventlets/A", "", json!([[1, 1], [2, 2, 1]])),
        ("/eventlets/A", "?scope=instances", json!([[1, 1, 1], [2, 2, 1]])),
        ("/eventlets/A", "?scope=monitor", json!([[2, 2], [2, 2, 1]])),
        ("", "", json!([[1, 1], [1, 1]])),
        ("", "?scope=instances", json!([[1, 1, 1], [1, 1, 1]])),
        ("", "?scope=monitor", json!([[2, 2], [2, 2]])),
    ] {
        let folder = two_eventlets();
        let server = Server::start(&folder, "app");
        server.publish(json!([{ "id": 1 }, { "id": 2 }]));
        server.post(&format!("/v1{target}/pause{scope}"));
        server.kill();
        let server = Server::start(&folder, "app");
        server.publish(json!([{ "id": 1 }, { "id": 2 }, { "id": 3 }]));
        assert_eq!(counts(&server), while_paused, "{target}{scope}");
        server.post(&format!("/v1{target}/resume{scope}"));
        assert_eq!(counts(&server), json!([[2, 2, 1], [2, 2, 1]]), "{target}{scope}");
    }
}

#[test]
fn instances_end_singly_or_together_with_the_reason_of_their_command() {
    let folder = two_eventlets();
    let server = Server::start(&folder, "app");
    server.publish(json!([{ "id": 1 }, { "id": 2 }, { "id": 3 }, { "id": 4 }]));
    server.send("DELETE", "/v1/eventlets/A/instances/1", "").is(200);
    server.post("/v1/eventlets/A/instances/2/complete");
    server.post("/v1/eventlets/A/instances/3/remove");
    server.send("POST", "/v1/eventlets/A/instances/3/remove", "").is_problem(404, "no instance 3");
    assert_eq!(server.post("/v1/eventlets/A/complete")["instances"], 1);
    server.post("/v1/eventlets/B/instances/2/pause");
    assert_eq!(server.post("/v1/eventlets/B/remove")["instances"], 4);
    server.publish(json!({ "id": 5 }));
    assert_eq!(server.send("DELETE", "/v1/eventlets/B", "").is(200)["removed"], json!(["B"]));
    server.kill();

    let server = Server::start(&folder, "app");
    let expected = [
        "A1 completed",
        "A2 completed",
        "A3 removed",
        "A4 completed",
        "B1 removed",
        "B2 removed",
        "B3 removed",
        "B4 removed",
        "B5 removed",
    ];
    assert_eq!(column(&server.published(), "what"), json!(expected));
    server.send("GET", "/v1/eventlets/B", "").is_problem(404, "no eventlet `B`");
    assert_eq!(column(&server.instances("A"), "key"), json!([5]));
}

#[test]
fn a_paused_instance_is_kept_what_its_delivery_policy_says() {
    for (policy, seen) in [
        ("full", json!([0, 1, 1, 2, 2, 1])),
        ("change", json!([0, 1, 2, 1])),
        ("recent", json!([0, 1])),
        ("no", json!([0])),
    ] {
        let folder = Folder::with_class(&format!("static delivery = '{policy}'; {KEEPER}"));
        let event = |second, n: u8| events([(second, format!(r#""id":1,"n":{n}"#))]);
        let server = Server::start(&folder, "app.js --clock event");
        server.publish(event(0, 0));
        server.post("/v1/eventlets/A/instances/1/pause");
        server.publish([event(1, 1), event(2, 1), event(3, 2)].concat());
        server.stop();
        let server = Server::start(&folder, "app.js");
        server.publish([event(4, 2), event(5, 1)].concat());
        assert_eq!(server.instance("1")["kept"], seen.as_array().unwrap().len() - 1, "{policy}");
        server.post("/v1/eventlets/A/instances/1/resume");
        assert_eq!(server.state("1")["seen"], seen, "{policy}");
    }
}
