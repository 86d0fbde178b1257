//! Debian's ActiveMQ, with a JMS client on the other side.
//!
//! Debian leaves out the AMQP transport, so its tests need `EVENTLETS_ACTIVEMQ_AMQP`: a class path with the jars of
//! activemq-amqp and proton-j.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::Broker;
use super::health::{await_connected, messages};
use super::process::{Process, free_port};
use super::scenarios::{self, taken};
use crate::server::harness::{Server, app_with, wait_for};
use crate::support::Folder;

const JARS: &str =
    "/usr/share/activemq/lib/*:/usr/share/java/mqtt-client.jar:/usr/share/java/slf4j-simple.jar";

fn java(class_path: &str) -> Command {
    let mut command = Command::new("java");
    command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", class_path]);
    command
}

/// Runs `Jms.java`.
struct Jms(Child);

impl Jms {
    fn new(port: u16) -> Self {
        let mut command = java(JARS);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/server/brokers/Jms.java"));
        command.arg(format!("tcp://127.0.0.1:{port}")).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    fn ask(&mut self, step: &Value) -> Value {
        writeln!(self.0.stdin.as_mut().unwrap(), "{step}").unwrap();
        let answer = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        serde_json::from_str(&answer.expect("the JMS client has ended").unwrap()).unwrap()
    }
}

impl Drop for Jms {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct ActiveMq {
    /// It does not outlast a restart of the broker.
    jms: RefCell<Jms>,
    process: Process,
    _folder: Folder,
    url: String,
}

impl ActiveMq {
    fn new(protocol: &str, class_path: &str) -> Self {
        let (folder, openwire, port) = (Folder::new(), free_port(), free_port());
        let (url, mut command) = (format!("{protocol}://127.0.0.1:{port}"), java(class_path));
        command.args(["org.apache.activemq.console.command.ShellCommand", "start"]);
        let options = if protocol == "amqp" { "?transport.transformer=jms" } else { "" };
        command.arg(format!("broker:(tcp://127.0.0.1:{openwire},{url}{options})?useJmx=false"));
        let process = Process::new(command, &folder, port);
        Self { jms: Jms::new(openwire).into(), process, _folder: folder, url }
    }

    fn with_amqp() -> Option<Self> {
        let Ok(jars) = std::env::var("EVENTLETS_ACTIVEMQ_AMQP") else {
            // Unlike `eprintln!`, this shows though the test passes.
            let note = b"skipped a test of AMQP on ActiveMQ: EVENTLETS_ACTIVEMQ_AMQP is not set\n";
            std::io::stderr().write_all(note).unwrap();
            return None;
        };
        Some(Self::new("amqp", &format!("{JARS}:{jars}")))
    }

    fn is_mqtt(&self) -> bool {
        self.url.starts_with("mqtt")
    }

    fn jms(&self, step: Value) -> Value {
        self.jms.borrow_mut().ask(&step)
    }
}

impl Broker for ActiveMq {
    fn source(&self, channel: &str) -> String {
        let part = if self.is_mqtt() { "/{truck}" } else { "" };
        format!("broker = '{}'\ntopic = '{channel}{part}'", self.url)
    }

    fn sink(&self, channel: &str) -> String {
        self.source(channel).replace("{truck}", "{id}")
    }

    fn put(&self, channel: &str, payload: &[u8]) {
        let place = if self.is_mqtt() { format!("topic://{channel}.T7") } else { channel.to_owned() };
        self.jms(json!({ "do": "bytes", "at": place, "body": payload, "properties": { "unit": "C" } }));
    }

    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value {
        let place = if self.is_mqtt() { format!("topic://{channel}.>") } else { channel.to_owned() };
        self.jms(json!({ "do": "listen", "at": place }));
        act();
        let mut message = self.jms(json!({ "do": "receive" }));
        message.as_object_mut().unwrap().remove("properties");
        message
    }

    fn stop(&mut self) {
        self.process.stop();
    }

    fn start(&mut self) {
        self.process.start();
    }
}

#[cfg(feature = "mqtt")]
#[test]
fn all_scenarios_over_mqtt() {
    let mut broker = ActiveMq::new("mqtt", JARS);
    let caught = json!({ "kind": "bytes", "at": "topic://out.a", "persistent": true });
    scenarios::messages_and_events(&broker, json!({ "truck": "T7" }), caught);
    scenarios::back_pressure(&broker);
    scenarios::failures_under_load(&mut broker);
}

#[cfg(feature = "amqp")]
#[test]
fn all_scenarios_over_amqp() {
    let Some(mut broker) = ActiveMq::with_amqp() else { return };
    let caught = json!({ "kind": "text", "at": "queue://out", "persistent": true });
    scenarios::messages_and_events(&broker, json!({ "unit": "C" }), caught);
    scenarios::back_pressure(&broker);
    scenarios::failures_under_load(&mut broker);
}

#[cfg(feature = "amqp")]
#[test]
fn jms_messages_and_their_properties_become_events() {
    let Some(broker) = ActiveMq::with_amqp() else { return };
    let folder = scenarios::reader(&broker.source("topic://in"));
    let server = Server::start(&folder, "app");
    await_connected(&server, "in");
    let properties = json!({
        "type": "Reading", "city": "Köln", "open": true, "axles": 3, "serial": 1234567890123456789u64, "load": 0.7,
        "gear": { "byte": -1 }, "depot": { "short": 300 }, "limit": { "float": 0.1 },
    });
    let attributes = json!({
        "type": "Reading", "city": "Köln", "open": true, "axles": 3, "serial": 1234567890123456789u64, "load": 0.7,
        "gear": -1, "depot": 300, "limit": 0.1,
    });
    let cases = [
        ("stream", json!(1), None),
        ("object", json!("serialised"), None),
        ("text", json!(r#"{"n":1,"city":"Zürich"}"#), Some(json!({ "n": 1, "city": "Zürich" }))),
        ("text", json!("door open"), Some(json!({ "value": "door open" }))),
        ("text", Value::Null, Some(json!({}))),
        ("bytes", json!(br#"{"n":2}"#), Some(json!({ "n": 2 }))),
        (
            "map",
            json!({ "n": 3, "name": "Zoë", "temp": { "float": 21.3 }, "grade": { "char": "A" } }),
            Some(json!({ "n": 3, "name": "Zoë", "temp": 21.3, "grade": "A" })),
        ),
        ("bare", Value::Null, Some(json!({}))),
    ];
    let mut expected = Vec::new();
    for (kind, body, own) in &cases {
        broker.jms(json!({ "do": kind, "at": "topic://in", "body": body, "properties": properties }));
        if let Some(Value::Object(own)) = own {
            let mut event = attributes.as_object().unwrap().clone();
            event.extend(own.clone());
            expected.push(Value::Object(event));
        }
    }
    wait_for("the messages", || messages(&server) == cases.len() as u64);
    let mut events = taken(&server);
    events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("time"));
    assert_eq!(events, expected);
    let letters = server.dead_letters();
    assert_eq!(letters.len(), 2, "{letters:?}");
    assert!(letters[0]["raw"] == "1" && letters[1]["rawBase64"].is_string(), "{letters:?}");
}

#[cfg(feature = "amqp")]
#[test]
fn a_jms_selector_sees_the_attributes_of_a_sinks_events() {
    let Some(broker) = ActiveMq::with_amqp() else { return };
    let members = r#"onEvent(e, ctx) { ctx.publish("Alert", e.alert); } static filter = "type = 'Raw'";"#;
    let folder = app_with(members, &format!("[sinks.out]\n{}", broker.sink("out")));
    let server = Server::start(&folder, "app");
    let selector = "type = 'Alert' AND city LIKE 'Kö%' AND axles > 2 AND temp BETWEEN 9.1 AND 9.9 AND open";
    broker.jms(json!({ "do": "listen", "at": "out", "selector": selector }));
    let wanted = json!({ "city": "Köln", "axles": 3, "temp": 9.5, "open": true, "route": ["A3"] });
    for (name, value) in [
        ("city", json!("Bonn")),
        ("axles", json!(2)),
        ("temp", json!(9.0)),
        ("open", json!(false)),
        ("open", json!(true)),
    ] {
        let mut alert = wanted.clone();
        alert[name] = value;
        server.publish(json!({ "type": "Raw", "alert": alert }));
    }
    let (message, event) = (broker.jms(json!({ "do": "receive" })), server.await_published(5).remove(4));
    assert_eq!(serde_json::from_str::<Value>(message["body"].as_str().unwrap()).unwrap(), event);
    assert_eq!(
        message["properties"],
        json!({ "type": "Alert", "time": event["time"], "city": "Köln", "axles": 3, "temp": 9.5, "open": true })
    );
}
