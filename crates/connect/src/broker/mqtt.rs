//! MQTT 3.1.1, at QoS 1. A source has a session at the broker, which keeps what it has not acknowledged.

use std::sync::Arc;
use std::time::Duration;

use rumqttc::{
    AsyncClient, Event, EventLoop, MqttOptions, Packet, Publish, QoS, SubscribeFilter, SubscribeReasonCode,
    TlsConfiguration, Transport,
};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::transport::{failed, finish, within};
use super::{Broker, Endpoint, Inlet, Message, Offsets, Outgoing, Outlet};

/// The protocol's own limit. A lower one would make a large message end every connection in turn.
const MAX_PACKET_BYTES: usize = 256 << 20;
/// Room for the confirmations of all that an outlet sends at once.
const QUEUED_PACKETS: usize = 512;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub(super) struct Mqtt;

struct Connection {
    endpoint: Endpoint,
    client: AsyncClient,
    packets: mpsc::Receiver<Result<Packet, String>>,
    pump: JoinHandle<()>,
    has_old_session: bool,
}

/// It stops reading while the queue is full, which holds the broker back.
async fn pump(mut events: EventLoop, packets: mpsc::Sender<Result<Packet, String>>) {
    loop {
        match events.poll().await {
            Ok(Event::Incoming(packet)) => _ = packets.send(Ok(packet)).await,
            Ok(Event::Outgoing(_)) => {}
            Err(error) => return drop(packets.send(Err(failed("talk to the broker")(error))).await),
        }
    }
}

impl Connection {
    fn open(endpoint: &Endpoint, client: &str, is_source: bool) -> Result<Self, String> {
        let (link, (host, port)) = (&endpoint.link, &endpoint.link.addresses[0]);
        let mut options = MqttOptions::new(link.client_id.as_deref().unwrap_or(client), host, *port);
        options.set_clean_session(!is_source).set_manual_acks(true).set_keep_alive(KEEP_ALIVE);
        options.set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        endpoint
            .login
            .clone()
            .into_iter()
            .for_each(|(username, password)| _ = options.set_credentials(username, password));
        if let Some(tls) = &link.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(Arc::new(tls.config()?))));
        }
        // Acknowledging must never wait for the pump, which may be waiting for the reader.
        let ((client, mut events), (sender, packets)) =
            (AsyncClient::new(options, 1 << 16), mpsc::channel(QUEUED_PACKETS));
        events.network_options.set_tcp_nodelay(true);
        events.network_options.set_connection_timeout(link.timeout.as_secs() + 1);
        let (endpoint, pump) = (endpoint.clone(), tokio::spawn(pump(events, sender)));
        let mut connection = Self { endpoint, client, packets, pump, has_old_session: false };
        let first = finish(link.timeout, connection.next())?;
        connection.has_old_session = matches!(first, Packet::ConnAck(answer) if answer.session_present);
        Ok(connection)
    }

    async fn next(&mut self) -> Result<Packet, String> {
        self.packets.recv().await.unwrap_or_else(|| Err("the connection has ended".to_owned()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

impl Broker for Mqtt {
    fn subscribe(&self, endpoint: &Endpoint, client: &str, _: &Offsets) -> Result<Box<dyn Inlet>, String> {
        let mut connection = Connection::open(endpoint, client, true)?;
        connection
            .client
            .try_subscribe_many(
                endpoint.filters().into_iter().map(|topic| SubscribeFilter::new(topic, QoS::AtLeastOnce)),
            )
            .map_err(failed("subscribe"))?;
        for parts in endpoint.routes.iter().flat_map(|routes| &routes.outdated) {
            connection
                .client
                .try_unsubscribe(endpoint.link.topic.followed_by(parts))
                .map_err(failed("unsubscribe"))?;
        }
        // Messages may come before the answer, and in any number.
        let first = finish(endpoint.link.timeout, connection.next())?;
        check_granted(&first)?;
        Ok(Box::new(Subscription { connection, first: Some(first), unacknowledged: Vec::new() }))
    }

    fn outlet<'e>(&self, endpoint: &'e Endpoint, client: &str) -> Result<Box<dyn Outlet + 'e>, String> {
        Ok(Box::new(Connection::open(endpoint, client, false)?))
    }
}

fn check_granted(packet: &Packet) -> Result<(), String> {
    match packet {
        Packet::SubAck(answer) if answer.return_codes.contains(&SubscribeReasonCode::Failure) => {
            Err("the broker refuses the subscription".to_owned())
        }
        _ => Ok(()),
    }
}

struct Subscription {
    connection: Connection,
    first: Option<Packet>,
    /// Without their payloads.
    unacknowledged: Vec<Publish>,
}

impl Inlet for Subscription {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        while let Some(packet) =
            self.first.take().map(Ok).or_else(|| within(patience, self.connection.next())).transpose()?
        {
            let Packet::Publish(mut publish) = packet else {
                check_granted(&packet)?;
                continue;
            };
            // An old session has had the retained messages, but for those that come again unacknowledged.
            // It may also still hold the topic of an earlier version.
            let is_repeat = publish.retain && !publish.dup && self.connection.has_old_session;
            let parts = self.connection.endpoint.parts_of(&publish.topic).filter(|_| !is_repeat);
            let (place, payload) = (std::mem::take(&mut publish.topic), std::mem::take(&mut publish.payload));
            self.unacknowledged.extend(Some(publish).filter(|publish| publish.qos != QoS::AtMostOnce));
            return Ok(parts.map(|parts| Message {
                place,
                payload: Ok(payload.into()),
                parts,
                properties: Vec::new(),
            }));
        }
        Ok(None)
    }

    fn acknowledge(&mut self) -> Result<(), String> {
        self.unacknowledged
            .drain(..)
            .try_for_each(|publish| self.connection.client.try_ack(&publish))
            .map_err(failed("acknowledge"))
    }

    fn close(mut self: Box<Self>) {
        let _ = self.connection.client.try_disconnect();
        within(Duration::from_secs(1), async { while self.connection.next().await.is_ok() {} });
    }
}

impl Outlet for Connection {
    fn send(&mut self, events: &[Outgoing]) -> Result<(), String> {
        for event in events {
            let topic = self.endpoint.link.topic.fill(event)?;
            if self.client.try_publish(topic, QoS::AtLeastOnce, false, event.json.clone()).is_err() {
                return self.is_connected().and(Err("the connection has ended".to_owned()));
            }
        }
        finish(self.endpoint.link.timeout, async {
            for _ in events {
                while !matches!(self.next().await?, Packet::PubAck(_)) {}
            }
            Ok(())
        })
    }

    fn is_connected(&mut self) -> Result<bool, String> {
        std::iter::from_fn(|| self.packets.try_recv().ok())
            .try_for_each(|packet| packet.map(drop))
            .map(|()| true)
    }
}
