//! librdkafka's mock cluster, which speaks Kafka's protocol on loopback, but neither TLS nor SASL.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, Message, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::{Value, json};

use super::health::{await_error, messages};
use super::{Broker, PASSWORD, USER, scenarios};
use crate::server::harness::{KEEPER, Server, app_with, eventually, serve, wait_for};

const PATIENCE: Duration = Duration::from_secs(60);
const EVERY_BROKER: i32 = -1;

struct Kafka {
    cluster: MockCluster<'static, DefaultProducerContext>,
    partitions: i32,
}

impl Kafka {
    fn new(topics: &[&str], partitions: i32) -> Self {
        let cluster = MockCluster::new(partitions).unwrap();
        topics.iter().for_each(|topic| cluster.create_topic(topic, partitions, 1).unwrap());
        Self { cluster, partitions }
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.cluster.bootstrap_servers());
        config
    }

    fn consumer(&self) -> BaseConsumer {
        self.config().set("group.id", "test").set("enable.auto.commit", "false").create().unwrap()
    }
}

impl Broker for Kafka {
    fn source(&self, channel: &str) -> String {
        format!("broker = 'kafka://{}'\ntopic = '{channel}'", self.cluster.bootstrap_servers())
    }

    fn sink(&self, channel: &str) -> String {
        self.source(channel) + "\nkey = 'id'"
    }

    fn put(&self, channel: &str, payload: &[u8]) {
        let producer: BaseProducer = self.config().create().unwrap();
        let headers = OwnedHeaders::new().insert(Header { key: "unit", value: Some("C") });
        producer.send(BaseRecord::to(channel).key("T7").payload(payload).headers(headers)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value {
        act();
        let (consumer, mut all) = (self.consumer(), TopicPartitionList::new());
        all.add_partition_range(channel, 0, self.partitions - 1);
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        let message = eventually("a message", || consumer.poll(Duration::from_millis(100))).unwrap();
        json!({ "key": message.key_view::<str>().unwrap().unwrap(), "body": message.payload_view::<str>().unwrap().unwrap() })
    }

    fn stored(&self, channel: &str) -> Option<u64> {
        let consumer = self.consumer();
        let end = |partition| consumer.fetch_watermarks(channel, partition, PATIENCE).unwrap().1 as u64;
        Some((0..self.partitions).map(end).sum())
    }

    fn stop(&mut self) {
        self.cluster.broker_down(EVERY_BROKER).unwrap();
    }

    fn start(&mut self) {
        self.cluster.broker_up(EVERY_BROKER).unwrap();
    }
}

#[test]
fn messages_and_events() {
    let broker = Kafka::new(&["in", "out"], 3);
    scenarios::messages_and_events(&broker, json!({ "key": "T7", "unit": "C" }), json!({ "key": "a" }));
}

#[test]
fn each_message_is_read_once_under_load() {
    scenarios::back_pressure(&Kafka::new(&["slow"], 1));
    scenarios::failures_under_load(&mut Kafka::new(&["load"], 3));
}

#[test]
fn a_saved_offset_is_gone() {
    let broker = Kafka::new(&["gone"], 1);
    // The mock keeps 5 MiB of a partition.
    scenarios::a_saved_offset_is_gone(&broker, || (0..7).for_each(|_| broker.put("gone", &[b' '; 900_000])));
}

#[test]
fn a_source_needs_no_right_to_a_consumer_group() {
    let broker = Kafka::new(&["in"], 1);
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 1000];
    broker.cluster.request_errors(RDKafkaApiKey::FindCoordinator, &refusals);
    let folder = scenarios::reader(&broker.source("in"));
    let server = Server::start(&folder, "app");
    for count in 1..=3 {
        broker.put("in", b"1");
        wait_for("the message", || messages(&server) == count);
    }
    assert_eq!(server.metric(r#"source_failures_total{source="in"}"#), 0.0);
}

#[test]
fn a_broker_without_the_sasl_or_tls_asked_for_is_not_used() {
    let broker = Kafka::new(&["in"], 1);
    let login = format!("username = '{USER}'\npassword_env = 'PASSWORD'\nsasl = 'scram-sha-512'");
    let (cases, mut settings) = ([("SASL", login.as_str()), ("SSL", "tls = true")], String::new());
    for (name, keys) in cases {
        let keys = format!("{}\ntimeout = '2s'\n{keys}", broker.source("in"));
        settings += &format!("[sources.{name}]\n{keys}\n[sinks.{name}]\n{keys}\n");
    }
    let folder = app_with(KEEPER, &settings);
    let server = Server::of(serve(&folder, "app --verbose").env("PASSWORD", PASSWORD));
    for (name, _) in cases {
        ["sources", "sinks"].into_iter().for_each(|kind| await_error(&server, kind, name, name));
    }
    assert!(!server.log().contains(PASSWORD));
}
