//! Mosquitto.

use std::process::Command;

use rumqttc::{Client, Connection, Event, MqttOptions, Packet, QoS};
use serde_json::{Value, json};

use super::health::{await_connected, await_error, messages};
use super::process::{Process, folder_with_certificates, free_port};
use super::scenarios::{self, reader, taken};
use super::{Broker, PASSWORD, USER};
use crate::server::harness::{Server, column, eventually, wait_for};
use crate::support::Folder;

struct Mosquitto {
    process: Process,
    folder: Folder,
    port: u16,
    guarded_port: u16,
}

impl Mosquitto {
    fn new() -> Self {
        let (port, guarded_port) = (free_port(), free_port());
        // As root it would otherwise become a user that cannot read the folder.
        let config = format!(
            "user root\nper_listener_settings true\npersistence true\nmax_queued_messages 0\n\
             listener {guarded_port} 127.0.0.1\npassword_file passwords\n\
             cafile ca.pem\ncertfile server.pem\nkeyfile server.key\nrequire_certificate true\n\
             listener {port} 127.0.0.1\nallow_anonymous true\n"
        );
        let folder = folder_with_certificates().file("config", config);
        let mut hashing = Command::new("mosquitto_passwd");
        hashing.current_dir(folder.0.path()).args(["-c", "-b", "passwords", USER, PASSWORD]);
        assert!(hashing.status().expect("scripts/test installs Mosquitto").success());
        let mut command = Command::new("mosquitto");
        command.args(["-c", "config"]);
        Self { process: Process::new(command, &folder, port), folder, port, guarded_port }
    }

    fn client(&self, name: &str) -> (Client, Connection) {
        Client::new(MqttOptions::new(name, "127.0.0.1", self.port), 8)
    }

    fn publish(&self, topic: &str, is_retained: bool, payload: &[u8]) {
        let (client, mut connection) = self.client("publisher");
        client.publish(topic, QoS::AtLeastOnce, is_retained, payload).unwrap();
        while !matches!(next(&mut connection), Packet::PubAck(_)) {}
    }
}

fn next(connection: &mut Connection) -> Packet {
    eventually("a packet", || {
        match connection.recv_timeout(std::time::Duration::from_secs(1)).ok()?.unwrap() {
            Event::Incoming(packet) => Some(packet),
            Event::Outgoing(_) => None,
        }
    })
}

impl Broker for Mosquitto {
    fn source(&self, channel: &str) -> String {
        format!("broker = 'mqtt://127.0.0.1:{}'\ntopic = '{channel}/{{truck}}'", self.port)
    }

    fn sink(&self, channel: &str) -> String {
        self.source(channel).replace("{truck}", "{id}")
    }

    fn put(&self, channel: &str, payload: &[u8]) {
        self.publish(&format!("{channel}/T7"), false, payload);
    }

    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value {
        let (client, mut connection) = self.client("catcher");
        client.subscribe(format!("{channel}/#"), QoS::AtLeastOnce).unwrap();
        while !matches!(next(&mut connection), Packet::SubAck(_)) {}
        act();
        let Packet::Publish(message) = next(&mut connection) else { panic!("this is no message") };
        json!({ "topic": message.topic, "body": str::from_utf8(&message.payload).unwrap() })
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
    scenarios::messages_and_events(&Mosquitto::new(), json!({ "truck": "T7" }), json!({ "topic": "out/a" }));
}

#[test]
fn nothing_is_lost_under_load() {
    let mut broker = Mosquitto::new();
    scenarios::back_pressure(&broker);
    scenarios::failures_under_load(&mut broker);
}

#[test]
fn credentials_and_tls() {
    let broker = Mosquitto::new();
    let link = format!("broker = 'mqtts://127.0.0.1:{}'\ntopic = 'guarded'", broker.guarded_port);
    scenarios::credentials_and_tls(&link, &broker.folder, "NotAuthorized");
}

#[test]
fn a_retained_message_comes_once_and_a_broker_that_forgot_the_session_is_subscribed_to_again() {
    let mut broker = Mosquitto::new();
    broker.publish("in/T1", true, br#"{"id":1,"spins":true}"#);
    let folder = reader(&broker.source("in"));
    // It is sent again, as this server never acknowledges it.
    let server = Server::start(&folder, "app --hook-time 10m");
    await_connected(&server, "in");
    server.kill();
    let server = Server::start(&folder, "app --hook-time 100ms");
    wait_for("the retained message", || messages(&server) == 1);
    server.stop();
    let server = Server::start(&folder, "app");
    broker.put("in", br#"{"truck":"forged"}"#);
    wait_for("the live message", || messages(&server) > 0);

    broker.stop();
    std::fs::remove_file(broker.folder.0.path().join("mosquitto.db")).unwrap();
    await_error(&server, "sources", "in", "");
    broker.start();
    await_connected(&server, "in");
    broker.publish("in/12", false, b"{}");
    wait_for("the message after the restart", || messages(&server) > 1);
    assert_eq!(column(&taken(&server), "truck"), json!(["T1", "T7", 12]));
}

#[test]
fn sealed_events_are_routed_by_their_topic() {
    let broker = Mosquitto::new();
    let url = format!("mqtt://127.0.0.1:{}", broker.port);
    let target = format!("--broker {url} --topic a/b");
    let (folder, server) =
        super::private::is_routed_by_subject(&format!("broker = '{url}'\ntopic = 'a/b'"), &target);
    super::private::a_late_grant_loses_nothing(&folder, server, &target);
}
