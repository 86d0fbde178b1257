//! Stream queries in a server, and sensors that notify it.

use serde_json::{Value, json};

use super::harness::{Api, Mock, Received, Server, column, eventually, lines, serve, wait_for};
use crate::patterns::{PREFIXES, drawing, input};
use crate::processes::conversions::assert_valid;
use crate::support::{Folder, START};

#[test]
fn a_query_keeps_its_events_across_a_crash_and_an_upgrade() {
    let query = |head: &str| {
        format!(
            "SELECT ?k ({head} AS ?x) {{ STREAM <R> [RANGE 1m TUMBLING] {{ ?e attr:k ?k; attr:v ?v }} }} GROUP BY ?k PARTITION BY ?k"
        )
    };
    let folder = Folder::new();
    let server = Server::start(&folder, "--clock event");
    server.send("PUT", "/v1/eventlets/Q", query("SUM(?v)")).is(201);
    let readings =
        |values: [i64; 2]| lines(values.map(|v| json!({ "type": "R", "time": START, "k": "a", "v": v })));
    server.publish(readings([1, 8]));
    server.stop();
    let server = Server::start(&folder, "");
    server.publish(readings([2, 4]));
    server.kill();
    let server = Server::start(&folder, "");
    assert_eq!(server.get("/v1/eventlets/Q/instances/a")["state"]["events"], 4);
    server.send("PUT", "/v1/eventlets/Q", query("AVG(?v)")).is(200);
    server.advance("5m");
    assert_eq!(column(&server.published(), "x"), json!([3.75]));
    assert!(server.instances("Q").is_empty());
}

#[test]
fn what_only_a_new_version_would_have_matched_does_not_come_in_a_burst() {
    let query = |times| {
        format!("SELECT ?n {{ REPEAT {times} ?e {{ STREAM <R> [ALL] {{ ?e attr:n ?n }} }} }} CONSUME")
    };
    let (folder, readings) = (Folder::new(), |numbers: std::ops::Range<u8>| {
        lines(numbers.map(|n| json!({ "type": "R", "n": n })))
    });
    let server = Server::start(&folder, "");
    server.send("PUT", "/v1/eventlets/Q", query(10)).is(201);
    server.publish(readings(1..8));
    server.send("PUT", "/v1/eventlets/Q", query(3)).is(200);
    server.publish(readings(8..14));
    assert_eq!(column(&server.published(), "n"), json!([9, 12]));
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

fn envelope(header: &str, body: &str) -> String {
    let names = r#"xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:n="http://docs.oasis-open.org/wsn/b-2" xmlns:a="http://www.w3.org/2005/08/addressing""#;
    format!("<s:Envelope {names}><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>")
}

/// It grants two seconds. Once mended, it has forgotten its subscriptions.
fn producer(request: &Received, has_forgotten: bool) -> Option<(u16, Value)> {
    let times = "<n:CurrentTime>2001-01-01T00:00:00Z</n:CurrentTime><n:TerminationTime>2001-01-01T00:00:02Z</n:TerminationTime>";
    let manager = format!(
        "<a:Address>http://{}/manager</a:Address><a:ReferenceParameters><id>7</id></a:ReferenceParameters>",
        request.headers["host"]
    );
    let (status, body) = match between(&request.body, "<wsnt:", "e") {
        "Subscrib" => (
            200,
            format!(
                "<n:SubscribeResponse><n:SubscriptionReference>{manager}</n:SubscriptionReference>{times}</n:SubscribeResponse>"
            ),
        ),
        "R" if has_forgotten => (500, "<s:Fault><faultstring>unknown</faultstring></s:Fault>".to_owned()),
        "R" => (200, format!("<n:RenewResponse>{times}</n:RenewResponse>")),
        _ => (200, "<n:UnsubscribeResponse/>".to_owned()),
    };
    Some((status, json!({ "$text": envelope("", &body) })))
}

#[test]
fn the_sensors_that_a_pattern_needs_are_subscribed_to_and_then_left() {
    let mock = Mock::start(producer);
    let sensor = |name: &str| {
        format!(
            "<{name}> sosa:observes <temp> ; ev:producer <{}{name}> ; ev:topic 'cold' ; ev:topicNamespace <urn:t> .",
            mock.url()
        )
    };
    let folder = Folder::new()
        .file("app/k.ttl", format!("{PREFIXES}{}{}", sensor("fridge"), sensor("unused")))
        .file("app/p.bpmn", drawing("", &input("a", r#"sensor="fridge" filter="value > 8""#), "a>end"));
    let await_nth = |operation: &str, index: usize| {
        let is_it =
            |request: &Received| request.headers["soapaction"].ends_with(&format!("/{operation}Request\""));
        eventually(operation, || mock.requests().into_iter().filter(is_it).nth(index))
    };
    let notify = |subscribe: &Received, id: &str, value: &str| {
        let message = format!(
            "<n:Notify><n:NotificationMessage><n:Message>{value}</n:Message></n:NotificationMessage></n:Notify>"
        );
        let address = between(&subscribe.body, "<wsa:Address>", "<");
        Api::new(address)
            .send("POST", "", envelope(&format!("<a:MessageID>{id}</a:MessageID>"), &message))
            .status
    };
    let server = Server::of(&mut serve(&folder, "app"));
    let first = await_nth("Subscribe", 0);
    for (id, value) in [
        ("1", "<Reading><value>9</value></Reading>"),
        ("1", "<Reading><value>9</value></Reading>"),
        ("2", "3"),
        ("3", "12"),
    ] {
        assert_eq!(notify(&first, id, value), 202);
    }
    assert_eq!(server.published().len(), 2);
    let renewal = await_nth("Renew", 0);
    assert!(
        renewal.line == "POST /manager" && renewal.body.contains("IsReferenceParameter=\"true\""),
        "{renewal:?}"
    );
    let found = server.get("/v1/sensors?observes=temp")["sensors"].take();
    assert_eq!(
        (&found[0]["readBy"], &found[0]["subscription"]["subscribed"], &found[1]["readBy"]),
        (&json!(["P"]), &json!(true), &json!([]))
    );

    // On another port, the old subscription is of no use.
    server.stop();
    let server = Server::of(&mut serve(&folder, "app"));
    let (ending, second) = (await_nth("Unsubscribe", 0), await_nth("Subscribe", 1));
    mock.mend();
    let third = await_nth("Subscribe", 2);
    assert_eq!(notify(&second, "4", "20"), 404);
    wait_for("a subscription", || {
        server.get("/v1/sensors")["sensors"][0]["subscription"]["subscribed"] == true
    });
    server.send("DELETE", "/v1/eventlets/P", "").is(200);
    wait_for("the end", || server.get("/v1/sensors")["sensors"][0].get("subscription").is_none());
    assert_eq!(notify(&third, "5", "20"), 404);
    assert!(mock.requests().iter().all(|request| request.line != "POST /unused"));

    let content = |request: &Received| {
        let names = r#" xmlns:wsnt="http://docs.oasis-open.org/wsn/b-2" xmlns:wsa="http://www.w3.org/2005/08/addressing""#;
        let mut body = between(&request.body, "<soap:Body>", "</soap:Body>").trim().to_owned();
        body.insert_str(body.find(['>', '/']).unwrap(), names);
        body
    };
    assert_valid("wsn/b-2", &[&first, &renewal, &ending].map(content));
}

#[test]
fn an_app_of_only_sensors_is_served_and_deployed() {
    let sensor = |name: &str| format!("{PREFIXES}<{name}> a sosa:Sensor .");
    let folder = Folder::new().file("a/knowledge/k.ttl", sensor("f1")).file("b/k.ttl", sensor("f2"));
    let server = Server::start(&folder, "a");
    assert_eq!(server.get("/v1/sensors")["sensors"][0]["sensor"], "f1");
    server.command(&folder, "deploy b").exits(0);
    assert_eq!(server.get("/v1/sensors")["sensors"][0]["sensor"], "f2");
    folder.run("check b", "").exits(0).says("describes sensors, but has no eventlet to read them");
}
