//! The NATS server, with JetStream and without.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use nkeys::KeyPair;
use serde_json::{Value, json};

use super::health::{await_connected, await_error, health, messages};
use super::operator::Operator;
use super::private;
use super::process::{Process, folder_with_certificates, free_port};
use super::scenarios::{self, reader, taken};
use super::{Broker, PASSWORD, USER};
use crate::server::harness::{KEEPER, Server, app_with, column, serve, wait_for};
use crate::support::{Folder, Outcome, repository};

/// Speaks the protocol, which is text.
struct Client(BufReader<TcpStream>);

impl Client {
    fn subscribed(port: u16, subject: &str) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = Self(BufReader::new(socket));
        client.send(
            format!("CONNECT {{\"verbose\":false,\"headers\":true}}\r\nSUB {subject} 1\r\nPING\r\n")
                .as_bytes(),
        );
        client.line("PONG");
        client
    }

    fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    /// The words of the next line that has this one.
    fn line(&mut self, word: &str) -> Vec<String> {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        let line = lines.find(|line| !line.starts_with("INFO") && line.contains(word)).unwrap();
        line.split(' ').map(str::to_owned).collect()
    }

    /// The subject and the body.
    fn message(&mut self) -> (String, String) {
        let (subject, body) = self.binary_message();
        (subject, String::from_utf8(body).unwrap())
    }

    fn binary_message(&mut self) -> (String, Vec<u8>) {
        let words = self.line("MSG");
        let number = |back: usize| words[words.len() - back].parse::<usize>().unwrap();
        let mut bytes = vec![0; number(1)];
        self.0.read_exact(&mut bytes).unwrap();
        let body = bytes.split_off(if words[0] == "HMSG" { number(2) } else { 0 });
        (words[1].clone(), body)
    }
}

struct Nats {
    process: Process,
    folder: Folder,
    port: u16,
    has_streams: bool,
}

impl Nats {
    fn new(config: &str) -> Self {
        let port = free_port();
        let folder = folder_with_certificates().file("config", format!("listen: 127.0.0.1:{port}\n{config}"));
        let mut command = Command::new("nats-server");
        command.args(["-c", "config"]);
        Self { process: Process::new(command, &folder, port), folder, port, has_streams: false }
    }

    fn with_streams(channels: &[&str]) -> Self {
        let broker = Self { has_streams: true, ..Self::new("jetstream { store_dir: store }") };
        for name in channels {
            broker.ask(&format!("CREATE.{name}"), json!({ "name": name, "subjects": [format!("{name}.*")] }));
        }
        broker
    }

    fn ask(&self, about: &str, request: Value) -> Value {
        let (mut client, request) = (Client::subscribed(self.port, "reply"), request.to_string());
        client
            .send(format!("PUB $JS.API.STREAM.{about} reply {}\r\n{request}\r\n", request.len()).as_bytes());
        let reply: Value = serde_json::from_str(&client.message().1).unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply
    }

    fn publish(&self, subject: &str, payload: &[u8]) {
        let (mut client, headers) = (Client::subscribed(self.port, "reply"), "NATS/1.0\r\nunit: C\r\n\r\n");
        let head =
            format!("HPUB {subject} reply {} {}\r\n{headers}", headers.len(), headers.len() + payload.len());
        client.send(&[head.as_bytes(), payload, b"\r\nPING\r\n"].concat());
        client.line(if self.has_streams { "MSG" } else { "PONG" });
    }
}

impl Broker for Nats {
    fn source(&self, channel: &str) -> String {
        let stream = if self.has_streams { format!("stream = '{channel}'") } else { String::new() };
        format!("broker = 'nats://127.0.0.1:{}'\ntopic = '{channel}.{{truck}}'\n{stream}", self.port)
    }

    fn sink(&self, channel: &str) -> String {
        self.source(channel).replace("{truck}", "{id}")
    }

    fn put(&self, channel: &str, payload: &[u8]) {
        self.publish(&format!("{channel}.T7"), payload);
    }

    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value {
        let mut client = Client::subscribed(self.port, &format!("{channel}.>"));
        act();
        let (topic, body) = client.message();
        json!({ "topic": topic, "body": body })
    }

    fn stored(&self, channel: &str) -> Option<u64> {
        self.ask(&format!("INFO.{channel}"), json!({}))["state"]["messages"].as_u64()
    }

    fn stop(&mut self) {
        self.process.stop();
    }

    fn start(&mut self) {
        self.process.start();
    }
}

#[test]
fn messages_and_events() {
    for broker in [Nats::new(""), Nats::with_streams(&["in", "out"])] {
        scenarios::messages_and_events(
            &broker,
            json!({ "truck": "T7", "unit": "C" }),
            json!({ "topic": "out.a" }),
        );
    }
}

#[test]
fn a_stream_carries_each_event_once_under_load() {
    let mut broker = Nats::with_streams(&["slow", "load"]);
    scenarios::back_pressure(&broker);
    assert_eq!(scenarios::failures_under_load(&mut broker), 0);
}

#[test]
fn credentials_and_tls() {
    let broker = Nats::new(&format!(
        "authorization {{ user: {USER}, password: {PASSWORD} }}\n\
         tls {{ cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true }}"
    ));
    let link = format!("broker = 'tls://127.0.0.1:{}'\ntopic = 'guarded'", broker.port);
    scenarios::credentials_and_tls(&link, &broker.folder, "authorization violation");
}

#[test]
fn a_creds_file_logs_in_and_is_read_anew() {
    let (operator, user) = (Operator::new(), KeyPair::new_user());
    let (broker, right) = (Nats::new(&operator.settings), operator.credentials(&user, &user));
    let wrong = [
        ("foreign", Operator::new().credentials(&user, &user), "authorization violation"),
        ("mismatched", operator.credentials(&user, &KeyPair::new_user()), "authorization violation"),
        ("seed", user.seed().unwrap(), "cannot use `credentials_file`"),
    ];
    let sections = |name: &str| {
        let keys = format!(
            "broker = 'nats://127.0.0.1:{}'\ntopic = '{name}'\ncredentials_file = '{name}.creds'",
            broker.port
        );
        format!("[sources.{name}]\n{keys}\n[sinks.{name}]\n{keys}\n")
    };
    let settings = wrong.iter().fold(sections("right"), |all, (name, ..)| all + &sections(name));
    let members = format!(r#"static filter = "type = 'Go'"; {KEEPER}"#);
    let mut folder = app_with(&members, &settings).file("app/right.creds", &right);
    for (name, file, _) in &wrong {
        folder = folder.file(&format!("app/{name}.creds"), file);
    }
    let server = Server::start(&folder, "app --verbose");
    await_connected(&server, "right");
    server.publish(json!({ "type": "Go", "id": 1, "n": 1 }));
    wait_for("the event to come back", || column(&taken(&server), "type") == json!(["Go", "Seen"]));
    for (name, _, cause) in wrong {
        ["sources", "sinks"].into_iter().for_each(|kind| await_error(&server, kind, name, cause));
    }
    let _folder = folder.file("app/foreign.creds", right);
    await_connected(&server, "foreign");
    let said = format!("{} {} {}", server.get("/v1/sources"), server.get("/v1/sinks"), server.stop().stderr);
    assert!(!said.contains(&user.seed().unwrap()), "{said}");
}

#[test]
fn a_source_with_a_token_and_no_stream_connects_again() {
    let mut broker = Nats::new(&format!("authorization {{ token: {PASSWORD} }}"));
    let folder = reader(&format!("{}token_env = 'TOKEN'", broker.source("in")));
    let server = Server::of(serve(&folder, "app").env("TOKEN", PASSWORD));
    await_connected(&server, "in");
    broker.stop();
    await_error(&server, "sources", "in", "");
    broker.start();
    await_connected(&server, "in");
}

#[test]
fn a_saved_offset_is_gone() {
    let broker = Nats::with_streams(&["gone"]);
    scenarios::a_saved_offset_is_gone(&broker, || _ = broker.ask("PURGE.gone", json!({})));
}

#[test]
fn a_quiet_subject_keeps_up_with_its_stream() {
    let broker = Nats::with_streams(&["in"]);
    // A sink that cannot connect shows by its lag when the log grows.
    let keys = broker.source("in").replace("{truck}", "T7");
    let folder = reader(&format!("{keys}\n[sinks.stuck]\n{keys}\ntls = true"));
    let server = Server::start(&folder, "app");
    await_error(&server, "sinks", "stuck", "");
    broker.put("in", b"1");
    wait_for("the first message", || messages(&server) == 1);
    // The sink's failure is logged by then.
    server.stop();
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    let lag = || health(&server, "sinks", "stuck")["lagBytes"].as_u64();
    let logged = lag();
    broker.publish("in.other", b"2");
    wait_for("the offset to move", || lag() > logged);
    server.stop();

    broker.ask("PURGE.in", json!({}));
    broker.put("in", b"3");
    let server = Server::start(&folder, "app");
    wait_for("the next message", || messages(&server) == 1);
    assert_eq!(column(&taken(&server), "value"), json!([1, 3]));
    assert!(health(&server, "sources", "in")["error"].is_null());
}

#[test]
fn a_stream_that_drops_what_is_read_is_refused() {
    let broker = Nats::with_streams(&[]);
    broker.ask("CREATE.in", json!({ "name": "in", "subjects": ["in.*"], "retention": "interest" }));
    let folder = reader(&broker.source("in"));
    await_error(&Server::start(&folder, "app"), "sources", "in", "`limits`");
}

#[test]
fn a_message_that_would_swell_without_bounds_is_a_dead_letter() {
    let broker = Nats::with_streams(&["in"]);
    broker.publish(&format!("in.{}", "x".repeat(2000)), "{}\n".repeat(40_000).as_bytes());
    broker.put("in", b"1");
    let folder = reader(&broker.source("in"));
    let server = Server::start(&folder, "app");
    wait_for("the messages", || messages(&server) == 2);
    assert_eq!((column(&taken(&server), "value"), server.dead_letters().len()), (json!([1]), 1));
}

#[test]
fn the_demo_prints_its_alerts_and_shows_the_broker_nothing() {
    let (broker, example) = (Nats::new(""), repository().join("examples/patients"));
    let mut listener = Client::subscribed(broker.port, ">");
    let mut demo = Command::new(example.join("demo"));
    demo.arg(format!("nats://127.0.0.1:{}", broker.port)).env("EVENTLETS", env!("CARGO_BIN_EXE_eventlets"));
    assert_eq!(
        Outcome::of(&mut demo, "").exits(0).column("patient"),
        json!(["P-2026-00042", "P-2026-00108"])
    );
    for line in std::fs::read_to_string(example.join("events.jsonl")).unwrap().lines() {
        let ((subject, body), event) = (listener.binary_message(), line.parse::<Value>().unwrap());
        let heard = subject + &String::from_utf8_lossy(&body);
        // A bare number of two digits is in random bytes by chance.
        let readings = ["pulse", "oxygen"].map(|name| format!("\":{}", event[name]));
        let secrets = ["P-2026", "Vitals", "patient", "pulse", "oxygen", "2026-01"]
            .into_iter()
            .chain(readings.iter().map(String::as_str).filter(|it| it.len() > 4));
        assert_eq!(secrets.into_iter().find(|secret| heard.contains(secret)), None);
    }
}

#[test]
fn sealed_events_keep_their_order_and_bad_ones_are_dead_letters() {
    let broker = Nats::new("");
    let (url, mut listener) =
        (format!("nats://127.0.0.1:{}", broker.port), Client::subscribed(broker.port, "t.>"));
    let (_folder, server) = private::is_routed_by_subject(
        &format!("broker = '{url}'\ntopic = 't'"),
        &format!("--broker {url} --topic t"),
    );
    let (subject, record) = listener.binary_message();
    for payload in [&record[..], &[&record[..], b"!"].concat(), b""] {
        broker.publish(&subject, payload);
    }
    wait_for("three dead letters", || server.dead_letters().len() == 3);
    private::await_seen(&server, 0..600);
}

#[test]
fn sealed_events_wait_in_a_stream() {
    let broker = Nats::new("jetstream { store_dir: store }");
    broker.ask("CREATE.S", json!({ "name": "S", "subjects": ["t.>"] }));
    let url = format!("nats://127.0.0.1:{}", broker.port);
    let target = format!("--broker {url} --topic t --broker-option stream=S");
    let (folder, server) =
        private::is_routed_by_subject(&format!("broker = '{url}'\ntopic = 't'\nstream = 'S'"), &target);
    private::a_late_grant_loses_nothing(&folder, server, &target);
}
