//! Kafka. A source reads every partition from its own offsets, and joins no consumer group.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, Headers, Message as _, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::topic::plain_text;
use super::{Broker, Endpoint, Inlet, Link, Message, Offsets, Outgoing, Outlet};

const FIND_PARTITIONS_EVERY: Duration = Duration::from_secs(10);
const HEAR_CAUSE_FOR: Duration = Duration::from_millis(50);

pub(super) struct Kafka;

/// Keeps what librdkafka says on the side.
#[derive(Default)]
struct Witness {
    /// Its errors are only codes. The cause, such as a wrong password, comes here.
    reason: Mutex<Option<String>>,
    has_lost_all_brokers: AtomicBool,
    /// How many messages await their report, and the first that failed.
    deliveries: Mutex<(usize, Option<KafkaError>)>,
}

impl ClientContext for Witness {
    fn error(&self, error: KafkaError, reason: &str) {
        let (mut known, is_summary) =
            (self.reason.lock(), error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown));
        self.has_lost_all_brokers.fetch_or(is_summary, Ordering::Relaxed);
        if known.is_none() || !is_summary {
            *known = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Witness {}

impl ProducerContext for Witness {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let (awaited, failure) = &mut *self.deliveries.lock();
        *awaited = awaited.saturating_sub(1);
        result.as_ref().err().inspect(|(error, _)| _ = failure.get_or_insert_with(|| error.clone()));
    }
}

impl Witness {
    fn explain(&self, error: impl std::fmt::Display) -> String {
        self.reason.lock().take().map_or(error.to_string(), |reason| format!("{error}; {reason}"))
    }
}

fn config(endpoint: &Endpoint, client: &str) -> ClientConfig {
    let (link, mut config) = (&endpoint.link, ClientConfig::new());
    config
        .set("bootstrap.servers", endpoint.addresses().join(","))
        .set("client.id", client)
        .set("socket.keepalive.enable", "true");
    if let Some((username, password)) = &endpoint.login {
        config
            .set("sasl.mechanism", link.sasl.to_uppercase())
            .set("sasl.username", username)
            .set("sasl.password", password);
    }
    if let Some(tls) = &link.tls {
        let [certificate, key] = tls.identity.clone().map_or([None, None], |files| files.map(Some));
        for (name, file) in [
            ("ssl.ca.location", &tls.ca_file),
            ("ssl.certificate.location", &certificate),
            ("ssl.key.location", &key),
        ] {
            file.iter().for_each(|file| _ = config.set(name, file.to_string_lossy()));
        }
    }
    let prefix = if endpoint.login.is_some() { "sasl_" } else { "" };
    config.set(
        "security.protocol",
        format!("{prefix}{}", if link.tls.is_some() { "ssl" } else { "plaintext" }),
    );
    config
}

fn partitions(client: &Client<Witness>, link: &Link) -> Result<Vec<i32>, String> {
    let name = link.topic.filter();
    let metadata = client.fetch_metadata(Some(&name), link.timeout).map_err(|error| error.to_string())?;
    match metadata.topics() {
        [topic] if topic.error().is_none() => {
            Ok(topic.partitions().iter().map(|partition| partition.id()).collect())
        }
        topics => {
            let code = topics
                .iter()
                .find_map(|topic| topic.error())
                .map_or(RDKafkaErrorCode::UnknownTopic, RDKafkaErrorCode::from);
            Err(format!("the topic {name} cannot be used: {code}"))
        }
    }
}

impl Broker for Kafka {
    fn subscribe(
        &self,
        endpoint: &Endpoint,
        client: &str,
        offsets: &Offsets,
    ) -> Result<Box<dyn Inlet>, String> {
        let mut config = config(endpoint, client);
        config.set("group.id", client).set("enable.auto.commit", "false").set("auto.offset.reset", "error");
        config
            .set("queued.max.messages.kbytes", "16384")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.wait.max.ms", "100");
        let consumer = config.create_with_context(Witness::default()).map_err(creation_failed)?;
        let mut reader =
            Reader { consumer, link: endpoint.link.clone(), next: BTreeMap::new(), looked: Instant::now() };
        if let Err(cause) = reader.find_partitions(offsets) {
            // The cause is queued, behind lines of the library's log.
            let start = Instant::now();
            while start.elapsed() < HEAR_CAUSE_FOR {
                reader.consumer.poll(HEAR_CAUSE_FOR);
            }
            return Err(reader.consumer.context().explain(cause));
        }
        Ok(Box::new(reader))
    }

    fn outlet<'e>(&self, endpoint: &'e Endpoint, client: &str) -> Result<Box<dyn Outlet + 'e>, String> {
        let (link, mut config) = (&endpoint.link, config(endpoint, client));
        config
            .set("enable.idempotence", "true")
            .set("linger.ms", "0")
            .set("message.timeout.ms", link.timeout.as_millis().to_string());
        // As Java's producers do, and with room for the largest event.
        config.set("partitioner", "murmur2_random").set("message.max.bytes", (8 << 20).to_string());
        let producer: BaseProducer<Witness> =
            config.create_with_context(Witness::default()).map_err(creation_failed)?;
        if let Err(cause) = partitions(producer.client(), link) {
            producer.poll(HEAR_CAUSE_FOR);
            return Err(producer.context().explain(cause));
        }
        Ok(Box::new(Writer { producer, link }))
    }
}

/// The library's own text would repeat the value of a setting, which may be the password.
fn creation_failed(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, _, key, _) => format!("librdkafka refuses its setting {key}"),
        KafkaError::Nul(_) => "a setting holds a NUL character".to_owned(),
        other => other.to_string(),
    }
}

struct Reader {
    consumer: BaseConsumer<Witness>,
    link: Link,
    /// By partition.
    next: BTreeMap<i32, u64>,
    looked: Instant,
}

impl Reader {
    fn place(&self, partition: i32) -> String {
        format!("{}/{partition}", self.link.topic.filter())
    }

    /// Transactions leave offsets that hold no message. Retention must not look like a loss when it takes them.
    fn pass_markers(&mut self) {
        for each in self.consumer.position().unwrap_or_default().elements() {
            if let (Offset::Offset(position), Some(next)) =
                (each.offset(), self.next.get_mut(&each.partition()))
            {
                *next = (*next).max(position as u64);
            }
        }
    }

    /// Starts on those that are new.
    fn find_partitions(&mut self, saved: &Offsets) -> Result<(), String> {
        let (topic, mut added, found) = (
            self.link.topic.filter(),
            TopicPartitionList::new(),
            partitions(self.consumer.client(), &self.link)?,
        );
        let is_first = self.next.is_empty()
            && found.iter().all(|&partition| !saved.contains_key(&self.place(partition)));
        for partition in
            found.into_iter().filter(|partition| !self.next.contains_key(partition)).collect::<Vec<_>>()
        {
            let (low, high) = self
                .consumer
                .fetch_watermarks(&topic, partition, self.link.timeout)
                .map_err(|error| error.to_string())?;
            let place = self.place(partition);
            let offset = self.link.resume(
                &place,
                saved.get(&place).copied(),
                low.max(0) as u64..=high.max(0) as u64,
                is_first,
            )?;
            added
                .add_partition_offset(&topic, partition, Offset::Offset(offset as i64))
                .map_err(|error| error.to_string())?;
            self.next.insert(partition, offset);
        }
        self.looked = Instant::now();
        if added.count() == 0 {
            Ok(())
        } else {
            self.consumer.incremental_assign(&added).map_err(|error| error.to_string())
        }
    }
}

impl Inlet for Reader {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        if self.looked.elapsed() > FIND_PARTITIONS_EVERY {
            self.find_partitions(&Offsets::new())?;
            self.pass_markers();
        }
        let message = match self.consumer.poll(patience) {
            // The library deals with the loss of one broker, and with those that close idle connections.
            // It also insists on a group, which is never joined, and so need not be allowed.
            None
            | Some(Err(KafkaError::MessageConsumption(
                RDKafkaErrorCode::BrokerTransportFailure | RDKafkaErrorCode::GroupAuthorizationFailed,
            ))) => {
                return Ok(None);
            }
            Some(message) => message.map_err(|error| self.consumer.context().explain(error))?,
        };
        let mut properties = Vec::new();
        let mut add = |name: &str, value: Option<&[u8]>| {
            properties.extend(
                value.and_then(|value| str::from_utf8(value).ok()).map(|text| (name.to_owned(), text.into())),
            );
        };
        add("key", message.key());
        for (headers, index) in message
            .headers()
            .into_iter()
            .flat_map(|headers| (0..headers.count()).map(move |index| (headers, index)))
        {
            // The library panics at a name that is not UTF-8.
            let header = catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten();
            header.into_iter().for_each(|header| add(header.key, header.value));
        }
        let (partition, offset, payload) =
            (message.partition(), message.offset() as u64, message.payload().unwrap_or_default().to_vec());
        self.next.insert(partition, offset + 1);
        Ok(Some(Message {
            place: format!("{}, offset {offset}", self.place(partition)),
            payload: Ok(payload),
            parts: Vec::new(),
            properties,
        }))
    }

    fn offsets(&self) -> Offsets {
        self.next.iter().map(|(&partition, &offset)| (self.place(partition), offset)).collect()
    }
}

struct Writer<'e> {
    producer: BaseProducer<Witness>,
    link: &'e Link,
}

impl Outlet for Writer<'_> {
    fn most_at_once(&self) -> usize {
        2000
    }

    fn send(&mut self, events: &[Outgoing]) -> Result<(), String> {
        let (topic, witness) = (self.link.topic.filter(), self.producer.context());
        *witness.deliveries.lock() = (events.len(), None);
        for event in events {
            let key = self
                .link
                .key
                .as_ref()
                .map(|name| event.decode().map(|block| plain_text(block.event(0).fields(), name)))
                .transpose()?
                .flatten();
            let headers = OwnedHeaders::new().insert(Header { key: "$id", value: Some(&event.id) });
            let mut record = BaseRecord::<str, [u8]>::to(&topic).payload(&event.json).headers(headers);
            record.key = key.as_deref();
            self.producer.send(record).map_err(|(error, _)| witness.explain(error))?;
        }
        // Each gets its report within the timeout.
        loop {
            self.producer.poll(Duration::from_millis(1));
            match &*witness.deliveries.lock() {
                (_, Some(error)) => return Err(witness.explain(error)),
                (0, None) => return Ok(()),
                _ => {}
            }
        }
    }

    fn is_connected(&mut self) -> Result<bool, String> {
        self.producer.poll(Duration::from_millis(1));
        let witness = self.producer.context();
        // The library also says so when a broker has only closed an idle connection.
        if witness.has_lost_all_brokers.swap(false, Ordering::Relaxed) {
            partitions(self.producer.client(), self.link).map_err(|cause| witness.explain(cause))?;
        }
        Ok(true)
    }
}
