//! `POST /v1/events`.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::harness::{KEEPER, Server, column, encoded};
use crate::support::Folder;

#[test]
fn takes_each_format_with_its_media_type_or_without() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let bodies = [
        ("application/json", "{\n \"id\": 1,\n \"n\": 1\n}", 1),
        ("application/json; charset=utf-8", r#"[{"id":1,"n":2}, {"id":1,"n":3}]"#, 2),
        ("application/x-ndjson", "{\"id\":1,\"n\":4}\r\n\r\n{\"id\":1,\"n\":5}", 2),
        ("text/csv", "id,n\n1,6\n1,7\n", 2),
        ("application/xml", "<all><e><id>1</id><n>8</n></e><e><id>1</id><n>9</n></e></all>", 2),
    ];
    for (media_type, body, count) in bodies {
        assert_eq!(server.with("content-type", media_type).publish(body)["accepted"], count, "{body}");
    }
    for (_, body, count) in bodies {
        assert_eq!(server.publish(body)["accepted"], count, "{body}");
    }
    for (media_type, body, count) in bodies {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(body.as_bytes()).unwrap();
        let packed = server.with("content-type", media_type).with("content-encoding", "gzip");
        assert_eq!(packed.send("POST", "/v1/events", gzip.finish().unwrap()).is(200)["accepted"], count);
    }
    server.kill();
    assert_eq!(Server::start(&folder, "").state("1")["seen"], json!([1, 2, 3, 4, 5, 6, 7, 8, 9].repeat(3)));
}

#[test]
fn takes_cloud_events_in_each_mode() {
    let folder = Folder::with_class(
        r#"static key = "truck"; seen = []; onEvent(e) { this.seen.push([e.type, e.id, e.n]); }"#,
    );
    let server = Server::start(&folder, "app.js");
    let event = |n: u8| json!({ "specversion": "1.0", "type": "T", "source": "/s", "id": format!("e{n}"), "data": { "truck": 7, "n": n } });
    server.with("content-type", "application/cloudevents+json").publish(event(1));
    server.with("content-type", "application/cloudevents-batch+json").publish(json!([event(2), event(3)]));
    let binary = server
        .with("ce-specversion", "1.0")
        .with("ce-type", "T")
        .with("ce-source", "/s")
        .with("ce-id", "e%204");
    binary.with("content-type", "application/json").publish("{\n\"truck\": 7, \"n\": 4}");
    server.kill();
    let seen = json!([["T", "e1", 1], ["T", "e2", 2], ["T", "e3", 3], ["T", "e 4", 4]]);
    assert_eq!(Server::start(&folder, "").state("7")["seen"], seen);
}

#[test]
fn xpath_sees_xml_that_is_recovered_kept_or_in_history() {
    let members = r#"static filter = "/reading[temp > 5]"; static key = "/reading/@truck"; seen = [];
        onEvent(e, ctx) { this.seen.push(ctx.raw); }"#;
    let folder = Folder::with_class(members);
    let reading = |temp: u8| format!(r#"<reading truck="T"><temp>{temp}</temp></reading>"#);
    let server = Server::start(&folder, "app.js");
    let publish = |temp| server.with("content-type", "application/xml").publish(reading(temp));
    publish(1);
    publish(6);
    server.post("/v1/pause");
    publish(7);
    server.kill();
    Server::start(&folder, "app.js").stop();
    let server = Server::start(&folder, "app.js");
    server.post("/v1/resume");
    assert_eq!(server.state("T")["seen"], json!([reading(6), reading(7)]));
    let found = server.all(&format!("/v1/events?filter={}", encoded("/reading[temp < 7]")), "events");
    assert_eq!(column(&found, "temp"), json!([1, 6]));
}

#[test]
fn an_unreadable_record_is_a_dead_letter_with_its_bytes_and_the_rest_goes_on() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let not_utf8 = &b"{\"id\":\"\xff\xfe\",\"n\":3}"[..];
    let body = [br#"{"id":1,"n":1}"#, &br#"{"id":1,"n":"#[..], not_utf8, br#"{"id":1,"n":4}"#].join(&b'\n');
    let receipt =
        server.with("content-type", "application/x-ndjson").send("POST", "/v1/events", body).is(200);
    let rejected = receipt["rejected"].as_array().unwrap();
    assert_eq!((&receipt["accepted"], column(rejected, "line")), (&json!(2), json!([2, 3])));
    server.kill();

    let server = Server::start(&folder, "app.js");
    let letters = server.dead_letters();
    assert_eq!(column(&letters, "id"), column(rejected, "id"));
    assert_eq!(column(&letters, "line"), json!([2, 3]));
    assert_eq!(letters[0]["raw"], r#"{"id":1,"n":"#);
    assert_eq!(letters[1]["rawBase64"], STANDARD.encode(not_utf8));
    assert_eq!(server.state("1")["seen"], json!([1, 4]));
}

#[test]
fn an_idempotency_key_holds_across_restarts() {
    let folder = Folder::with_class(KEEPER);
    let send =
        |server: &Server, body: &str| server.with("idempotency-key", "k").send("POST", "/v1/events", body);
    let (server, body) = (Server::start(&folder, "app.js"), "{\"id\":1,\"n\":1}\n{\"id\":}\n");
    let receipt = send(&server, body).is(200);
    assert_eq!(send(&server, body).is(200), receipt);
    server.kill();
    let server = Server::start(&folder, "app.js");
    assert_eq!(send(&server, body).is(200), receipt);
    server.stop();
    let server = Server::start(&folder, "app.js");
    assert_eq!(send(&server, body).is(200), receipt);
    send(&server, r#"{"id":1,"n":2}"#).is_problem(422, "another body");
    assert_eq!((server.state("1")["seen"].take(), server.dead_letters().len()), (json!([1]), 1));
}

#[test]
fn a_body_that_is_cut_short_or_holds_no_event_is_refused_whole() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    for body in [r#"[{"a":1},{"a":2},{"a":"#, r#"[{"a":1},"#, "<all><e><a>1</a></e><e><a>2</a></e><e><a>"] {
        server.send("POST", "/v1/events", body).is_problem(400, "cut short");
    }
    server.send("POST", "/v1/events", "hello world").is_problem(400, "no event");
    assert_eq!(server.publish("{\"a\":1}\r{\"a\":2}\r")["accepted"], 2);
    server
        .with("content-type", "text/csv; charset=windows-1251")
        .send("POST", "/v1/events", b"a,b\n\xe4\xe0,1\n")
        .is(200);
    assert_eq!(super::harness::column(&server.all("/v1/events?limit=9", "events"), "a"), json!([1, 2, "да"]));
}

#[test]
fn what_a_request_says_of_its_bytes_counts() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--encoding windows-1251");
    let event = json!({ "n": "Grüße", "$sequence": 7, "$score": 1 });
    server.with("content-type", "application/json; Charset=UTF-8").publish(event);
    let stored = server.all("/v1/events?", "events").remove(0);
    assert_eq!((&stored["n"], stored.get("$sequence"), stored.get("$score")), (&json!("Grüße"), None, None));
    let packed = server.with("ce-specversion", "1.0").with("content-encoding", "gzip");
    packed.send("POST", "/v1/events", "{}").is_problem(415, "Content-Encoding");
}
