//! NATS. With a stream, JetStream confirms what is sent, and a source reads on from its offset.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectOptions, Event, HeaderMap, ServerAddr, Subscriber, header};
use futures_util::StreamExt;
use tokio::sync::SetOnce;

use super::transport::{failed, finish, within};
use super::{Broker, Endpoint, Inlet, Message, Offsets, Outgoing, Outlet};

const MAX_SORTED: usize = 1 << 18;
const PULLED_MESSAGES: usize = 1000;
/// The server cuts off a client that has 64 MiB pending.
const PULLED_BYTES: usize = 16 << 20;
const HEARTBEAT: Duration = Duration::from_secs(5);
/// The server drops the consumer of a reader that has been gone for so long.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Nats;

struct Connection {
    endpoint: Endpoint,
    client: Client,
    /// Why it is no longer to be trusted, though the library may have connected again.
    failure: Arc<SetOnce<String>>,
}

impl Connection {
    async fn open(endpoint: &Endpoint, client: &str) -> Result<Self, String> {
        let (link, failure) = (&endpoint.link, Arc::<SetOnce<String>>::default());
        let noted = failure.clone();
        let note = move |event: Event| {
            let cause = match event {
                Event::Disconnected | Event::Closed => Some("the connection was lost".to_owned()),
                Event::SlowConsumer(_) => {
                    Some("messages came too fast and some are lost; a `stream` would keep them".to_owned())
                }
                Event::ServerError(error) => Some(error.to_string()),
                _ => None,
            };
            std::future::ready(cause.into_iter().for_each(|cause| _ = noted.set(cause)))
        };
        let mut options = ConnectOptions::new()
            .name(client)
            .connection_timeout(link.timeout)
            .ping_interval(2 * HEARTBEAT)
            .max_reconnects(link.addresses.len())
            .event_callback(note);
        if let Some((username, password)) = endpoint.login.clone() {
            options = options.user_and_password(username, password);
        }
        if let Some(token) = endpoint.token.clone() {
            options = options.token(token);
        }
        if let Some(file) = &link.credentials_file {
            options = options.credentials_file(file).await.map_err(failed("use `credentials_file`"))?;
        }
        // It also takes up TLS where only the server asks for it.
        options = options.tls_client_config(link.tls.clone().unwrap_or_default().config()?);
        options = if link.tls.is_some() { options.require_tls(true) } else { options.tls_optional() };
        let addresses = endpoint
            .addresses()
            .iter()
            .map(|address| address.parse())
            .collect::<Result<Vec<ServerAddr>, _>>();
        let client =
            options.connect(addresses.map_err(failed("connect"))?).await.map_err(failed("connect"))?;
        Ok(Self { endpoint: endpoint.clone(), client, failure })
    }

    fn check(&self) -> Result<(), String> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The library would wait out the timeout for an answer that a lost connection cannot bring.
    fn finish<T>(&self, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        finish(self.endpoint.link.timeout, async {
            tokio::select! {
                biased;
                cause = self.failure.wait() => Err(cause.clone()),
                result = work => result,
            }
        })
    }

    fn jetstream(&self) -> jetstream::Context {
        let mut context = jetstream::new(self.client.clone());
        context.set_timeout(self.endpoint.link.timeout);
        context
    }

    fn message(&self, message: async_nats::Message, place: String) -> Message {
        let headers =
            message.headers.iter().flat_map(HeaderMap::iter).map(|(name, values)| (name.to_string(), values));
        let properties = headers
            .filter(|(name, _)| !name.starts_with("Nats-"))
            .filter_map(|(name, values)| Some((name, values.last()?.as_str().into())));
        let parts = self.endpoint.parts_of(&message.subject).unwrap_or_default();
        Message { place, properties: properties.collect(), parts, payload: Ok(message.payload.into()) }
    }
}

impl Broker for Nats {
    fn subscribe(
        &self,
        endpoint: &Endpoint,
        client: &str,
        offsets: &Offsets,
    ) -> Result<Box<dyn Inlet>, String> {
        finish(endpoint.link.timeout, async {
            let connection = Connection::open(endpoint, client).await?;
            if let Some(name) = &endpoint.link.stream {
                return Ok(Box::new(Reader::open(connection, name, offsets).await?) as Box<dyn Inlet>);
            }
            let mut subscribers = Vec::new();
            for subject in endpoint.filters() {
                subscribers.push(connection.client.subscribe(subject).await.map_err(failed("subscribe"))?);
            }
            connection.client.flush().await.map_err(failed("subscribe"))?;
            Ok(Box::new(Listener { connection, subscribers, sorted: VecDeque::new() }))
        })
    }

    fn outlet<'e>(&self, endpoint: &'e Endpoint, client: &str) -> Result<Box<dyn Outlet + 'e>, String> {
        Ok(Box::new(finish(endpoint.link.timeout, Connection::open(endpoint, client))?))
    }
}

/// Gets what is published while it is connected.
struct Listener {
    connection: Connection,
    subscribers: Vec<Subscriber>,
    sorted: VecDeque<async_nats::Message>,
}

impl Listener {
    /// Each subscription has a queue of its own. Once a look at all of them finds nothing new, no earlier message can still come.
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<async_nats::Message>> {
        let Some(routes) = self.connection.endpoint.routes.as_ref().filter(|_| self.subscribers.len() != 1)
        else {
            return self.subscribers[0].poll_next_unpin(context);
        };
        let (mut has_news, mut has_ended) = (self.sorted.is_empty(), false);
        while std::mem::take(&mut has_news) && self.sorted.len() < MAX_SORTED {
            for subscriber in &mut self.subscribers {
                while self.sorted.len() < MAX_SORTED
                    && let Poll::Ready(message) = subscriber.poll_next_unpin(context)
                {
                    has_ended |= message.is_none();
                    let Some(message) = message else { break };
                    self.sorted.push_back(message);
                    has_news = true;
                }
            }
            if !has_news || self.sorted.len() == MAX_SORTED {
                self.sorted.make_contiguous().sort_by_key(|message| (routes.order_of)(&message.payload));
            }
        }
        match self.sorted.pop_front() {
            None if !has_ended => Poll::Pending,
            first => Poll::Ready(first),
        }
    }
}

impl Inlet for Listener {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        // What it already has would be lost with it.
        let Some(next) =
            within(patience, tokio::task::unconstrained(poll_fn(|context| self.poll_next(context))))
        else {
            return self.connection.check().map(|()| None);
        };
        let message = next.ok_or("the connection has ended")?;
        let place = message.subject.to_string();
        Ok(Some(self.connection.message(message, place)))
    }
}

/// Reads a stream through a consumer that lasts as long as the connection, and is never acknowledged.
struct Reader {
    connection: Connection,
    name: String,
    stream: stream::Stream,
    messages: pull::Stream,
    next_offset: u64,
    delivered: u64,
    consumer: PullConsumer,
    looked: Instant,
}

impl Reader {
    async fn open(connection: Connection, name: &str, offsets: &Offsets) -> Result<Self, String> {
        let (link, stream) = (
            &connection.endpoint.link,
            connection.jetstream().get_stream(name).await.map_err(failed("find the stream"))?,
        );
        if stream.cached_info().config.retention != stream::RetentionPolicy::Limits {
            return Err(format!(
                "the stream {name} drops what is read; a source needs the retention `limits`"
            ));
        }
        let next_offset =
            link.resume(name, offsets.get(name).copied(), present(&stream.cached_info().state), true)?;
        let mut filters = connection.endpoint.filters();
        let config = pull::Config {
            filter_subject: if filters.len() == 1 { filters.remove(0) } else { String::new() },
            filter_subjects: filters,
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: next_offset },
            ack_policy: AckPolicy::None,
            inactive_threshold: ABANDONED_AFTER,
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await.map_err(failed("read the stream"))?;
        let pulling = consumer
            .stream()
            .max_messages_per_batch(PULLED_MESSAGES)
            .max_bytes_per_batch(PULLED_BYTES.max(2 * connection.client.max_payload()))
            .heartbeat(HEARTBEAT)
            .expires(4 * HEARTBEAT);
        let messages = pulling.messages().await.map_err(failed("read the stream"))?;
        Ok(Self {
            connection,
            name: name.to_owned(),
            stream,
            messages,
            next_offset,
            delivered: 0,
            consumer,
            looked: Instant::now(),
        })
    }

    /// Else retention would take the offset of a quiet subject, though none of its messages.
    fn pass_other_subjects(&mut self) -> Result<(), String> {
        if self.looked.elapsed() > HEARTBEAT {
            let asking = async { self.consumer.get_info().await.map_err(failed("read the stream")) };
            let sent = self.connection.finish(asking)?.delivered;
            if sent.consumer_sequence == self.delivered {
                self.next_offset = self.next_offset.max(sent.stream_sequence + 1);
            }
            self.looked = Instant::now();
        }
        Ok(())
    }
}

fn present(state: &stream::State) -> std::ops::RangeInclusive<u64> {
    state.first_sequence.max(1)..=state.last_sequence + 1
}

impl Inlet for Reader {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        self.connection.check()?;
        let Some(next) = within(patience, self.messages.next()) else {
            return self.pass_other_subjects().map(|()| None);
        };
        let message = next.ok_or("the connection has ended")?.map_err(failed("read the stream"))?;
        let info = message.info().map_err(failed("read the stream"))?;
        let (offset, link) = (info.stream_sequence, &self.connection.endpoint.link);
        self.delivered += 1;
        if info.consumer_sequence != self.delivered {
            return Err("a message went missing on the way, and will be read again".to_owned());
        }
        // Without a filter, any gap may be of messages that retention took before they were read.
        let is_unfiltered = self.stream.cached_info().config.subjects == [link.topic.filter()]
            && self.connection.endpoint.routes.is_none();
        if offset > self.next_offset && is_unfiltered {
            let now = self
                .connection
                .finish(async { self.stream.get_info().await.map_err(failed("read the stream")) })?;
            link.resume(&self.name, Some(self.next_offset), present(&now.state), false)?;
        }
        self.next_offset = offset + 1;
        let place = format!("{}, offset {offset}", message.subject);
        Ok(Some(self.connection.message(message.message, place)))
    }

    fn offsets(&self) -> Offsets {
        [(self.name.clone(), self.next_offset)].into()
    }
}

impl Outlet for Connection {
    fn send(&mut self, events: &[Outgoing]) -> Result<(), String> {
        let (link, jetstream, mut confirmations) = (&self.endpoint.link, self.jetstream(), Vec::new());
        self.finish(async {
            for event in events {
                let (subject, mut headers, payload) =
                    (link.topic.fill(event)?, HeaderMap::new(), event.json.clone().into());
                headers.insert(header::NATS_MESSAGE_ID, event.id.as_str());
                match &link.stream {
                    Some(name) => {
                        headers.insert(header::NATS_EXPECTED_STREAM, name.as_str());
                        confirmations.push(
                            jetstream
                                .publish_with_headers(subject, headers, payload)
                                .await
                                .map_err(failed("publish"))?,
                        );
                    }
                    None => self
                        .client
                        .publish_with_headers(subject, headers, payload)
                        .await
                        .map_err(failed("publish"))?,
                }
            }
            for confirmation in confirmations {
                confirmation.await.map_err(failed("publish"))?;
            }
            // This only waits for the socket: without a stream, nothing is confirmed.
            self.client.flush().await.map_err(failed("publish"))
        })?;
        self.check()
    }

    fn is_connected(&mut self) -> Result<bool, String> {
        self.check().map(|()| true)
    }
}
