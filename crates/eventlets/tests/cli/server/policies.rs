//! Policies and contexts in a server.

use serde_json::{Value, json};

use super::harness::{Mock, Server, app_with, column, eventually, lines, serve};
use crate::contexts::{PLANT, US};
use crate::policies::{positions, visitors, walks};
use crate::support::events;

const IN_THE_LAB: (&str, f64, f64) = ("gina", 30.0, 5.0);

fn change(server: &Server, file: &str, edit: impl Fn(&str) -> String) {
    let mut files = server.get("/v1/app")["files"].take();
    files[file] = edit(files[file].as_str().unwrap()).into();
    server.send("PUT", "/v1/app", json!({ "files": files }).to_string()).is(200);
}

#[test]
fn random_walks_agree_with_brute_force_across_restarts() {
    let (folder, (events, expected)) = (walks::app(), walks::walk(99, 1200));
    for (round, part) in events.chunks(170).enumerate() {
        let server = Server::start(&folder, "app --clock event");
        server.publish(lines(part.to_vec()));
        // After a clean stop the state comes from a checkpoint, and otherwise from the log.
        if round % 3 == 2 { server.kill() } else { drop(server.stop()) }
    }
    let server = Server::start(&folder, "");
    assert_eq!(walks::alarms(&server.published()), expected);
    assert_eq!(server.get("/v1/policies")["policies"][0]["statistics"]["fired"], expected.len());
}

#[test]
fn a_change_of_policy_or_model_regenerates_and_keeps_what_is_known() {
    let folder = visitors();
    let server = Server::start(&folder, "app --clock event");
    server.publish(positions(0, &[IN_THE_LAB, ("ada", 15.0, 5.0), ("gus", 15.0, 9.0)]));
    assert_eq!(column(&server.published(), "A"), json!(["gina"]));
    change(&server, "visitors.dpl", |text| text.replace("5m", "2m"));
    server.publish(positions(5, &[("ben", 1.0, 1.0)]));
    assert_eq!(column(&server.published(), "A"), json!(["gina", "gus"]));
    change(&server, "tables/persons.csv", |text| text.replace("ada,employee", "ada,guest"));
    server.publish(positions(6, &[("ben", 1.0, 1.0)]));
    assert_eq!(column(&server.published(), "A"), json!(["gina", "gus", "ada"]));

    server.send("PUT", "/v1/eventlets/once", "IF person A IS INSIDE room THEN delete policy").is(201);
    server.publish(positions(7, &[("ben", 1.0, 2.0)]));
    let policies = server.get("/v1/policies")["policies"].take();
    assert_eq!(column(policies.as_array().unwrap(), "status"), json!(["deleted", "active"]));
    assert_eq!(policies[0]["similar"][0]["name"], "visitors");
    server.send("DELETE", "/v1/eventlets/visitors", "").is(200);
    assert_eq!(
        column(server.get("/v1/eventlets")["eventlets"].as_array().unwrap(), "name"),
        json!(["once", "once.person"])
    );
}

#[test]
fn an_action_reaches_the_webhook_that_is_bound_to_it() {
    let mock = Mock::start(|_, _| Some((200, Value::Null)));
    let folder = visitors().file("app/a.dpl", "IF person A IS INSIDE room THEN count");
    let sink = format!(
        "[sinks.siren]\nwebhook = '{}'\nsecret_env = 'SECRET'\nactions = ['sound alarm']",
        mock.url()
    );
    let settings = folder.read("app/eventlets.toml") + &sink;
    let folder = folder.file("app/eventlets.toml", settings);
    let server =
        Server::of(serve(&folder, "app --clock event").env("SECRET", "c2lnbmluZyBzZWNyZXQgb2YgdGhpcyB0ZXN0"));
    server.publish(positions(0, &[("ada", 1.0, 1.0), IN_THE_LAB]));
    let sent = mock.await_requests(1)[0].json();
    assert_eq!((&sent["action"], &sent["A"]), (&json!("sound alarm"), &json!("gina")));
    assert!(sent["facts"].to_string().contains("is inside room lab"));
}

#[test]
fn a_context_is_added_while_the_server_runs() {
    let members = r#"static filter = "type = 'Reading'"; static key = "sensor"; temps = []; onEvent(e) { this.temps.push(e.temp); }"#;
    let folder = app_with(members, PLANT);
    let server = Server::start(&folder, "app --clock event");
    server.publish(events([(0, r#""type":"Reading","sensor":"a","temp":1"#)]));
    change(&server, "eventlets.toml", |text| text.to_owned() + US);
    server.publish(events([(1, r#""type":"TempReport","device":"a","data":{"degrees":50}"#)]));
    server.kill();
    assert_eq!(Server::start(&folder, "").state("a"), json!({ "temps": [1, 10] }));
}

#[test]
fn what_a_deployment_makes_true_fires_at_once_and_nothing_else_does() {
    let folder = visitors();
    let server = Server::start(&folder, "app --clock event");
    let alarms = |count: usize| {
        eventually("the alarms", || {
            Some(column(&server.published(), "facts")).filter(|all| all.as_array().unwrap().len() >= count)
        });
        let who = |row: &Value| if row["A"].is_null() { row["G"].clone() } else { row["A"].clone() };
        server.published().iter().map(who).collect::<Value>()
    };
    server.publish(positions(0, &[("ada", 15.0, 5.0), ("zoe", 30.0, 6.0)]));
    server.publish(positions(20, &[IN_THE_LAB, ("gus", 15.0, 6.0)]));
    assert_eq!(alarms(1), json!(["gina"]));
    change(&server, "tables/persons.csv", |text| text.to_owned() + "zoe,guest\n");
    assert_eq!(alarms(2), json!(["gina", "zoe"]));
    change(&server, "visitors.dpl", |text| {
        text.replace(" A ", " G ").replace(" A\n", " G\n").replace(" A)", " G)")
    });
    change(&server, "eventlets.toml", |text| text.replace("60s", "15s"));
    assert_eq!(alarms(3), json!(["gina", "zoe", "gus"]));
    assert_eq!(server.get("/v1/policies")["policies"][0]["statistics"]["known"], 2);

    server.send("POST", "/v1/eventlets/visitors.person/pause", "").is(200);
    assert_eq!(server.get("/v1/policies")["policies"][0]["status"], "partly paused");
}
