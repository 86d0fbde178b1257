//! AMQP 1.0, which JMS brokers speak. A message's properties are an event's attributes, both ways.

use std::sync::Arc;
use std::time::Duration;

use eventlets_model::Value as Attribute;
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::RecvError;
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::messaging::{
    self, AmqpValue, ApplicationProperties, Body, Header, Outcome, Properties,
};
use fe2o3_amqp::types::primitives::{SimpleValue, Value};
use fe2o3_amqp::{Receiver, Sender, Session};
use tokio::net::TcpStream;

use super::transport::{failed, finish, within};
use super::{Broker, Endpoint, Inlet, Message, Offsets, Outgoing, Outlet};

/// How many messages the broker may send ahead of their acknowledgement.
const CREDIT: u32 = 2000;
const SILENCE_MS: u32 = 60_000;
/// Properties are for selectors. Longer text is only in the body.
const MAX_PROPERTY_BYTES: usize = 1024;

pub(super) struct Amqp;

/// Dropping these ends them.
struct Connection {
    session: SessionHandle<()>,
    handle: ConnectionHandle<()>,
}

async fn connect(endpoint: &Endpoint, client: &str) -> Result<Connection, String> {
    let (host, port) = &endpoint.link.addresses[0];
    let host = host.trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, *port)).await.map_err(failed("connect"))?;
    socket.set_nodelay(true).map_err(failed("connect"))?;
    let login = endpoint
        .login
        .clone()
        .map_or(SaslProfile::Anonymous, |(username, password)| SaslProfile::Plain { username, password });
    let builder = fe2o3_amqp::Connection::builder()
        .container_id(client)
        .hostname(host)
        .sasl_profile(login)
        .idle_time_out(SILENCE_MS);
    let opened = match &endpoint.link.tls {
        Some(tls) => {
            let (connector, name) =
                (tokio_rustls::TlsConnector::from(Arc::new(tls.config()?)), host.to_owned().try_into());
            let stream = connector
                .connect(name.map_err(failed("connect"))?, socket)
                .await
                .map_err(failed("connect"))?;
            builder.open_with_stream(stream).await
        }
        None => builder.open_with_stream(socket).await,
    };
    let mut handle = opened.map_err(failed("connect"))?;
    Ok(Connection { session: Session::begin(&mut handle).await.map_err(failed("connect"))?, handle })
}

impl Broker for Amqp {
    fn subscribe(&self, endpoint: &Endpoint, client: &str, _: &Offsets) -> Result<Box<dyn Inlet>, String> {
        let (address, timeout) = (endpoint.link.topic.filter(), endpoint.link.timeout);
        finish(timeout, async {
            let mut connection = connect(endpoint, client).await?;
            let link = Receiver::builder()
                .name(client)
                .source(address.as_str())
                .auto_accept(false)
                .credit_mode(CreditMode::Auto(CREDIT));
            let receiver = link.attach(&mut connection.session).await.map_err(failed("subscribe"))?;
            Ok(Box::new(Subscription { receiver, connection, address, timeout, unacknowledged: Vec::new() })
                as Box<dyn Inlet>)
        })
    }

    fn outlet<'e>(&self, endpoint: &'e Endpoint, client: &str) -> Result<Box<dyn Outlet + 'e>, String> {
        let timeout = endpoint.link.timeout;
        finish(timeout, async {
            let mut connection = connect(endpoint, client).await?;
            let sender = Sender::attach(&mut connection.session, client, endpoint.link.topic.filter())
                .await
                .map_err(failed("attach to the address"))?;
            Ok(Box::new(Publisher { sender, connection, timeout }) as Box<dyn Outlet>)
        })
    }
}

struct Subscription {
    receiver: Receiver,
    connection: Connection,
    address: String,
    timeout: Duration,
    unacknowledged: Vec<DeliveryInfo>,
}

/// What JSON has no kind for is null.
fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Bool(flag) => flag.into(),
        Value::Ubyte(int) => int.into(),
        Value::Ushort(int) => int.into(),
        Value::Uint(int) => int.into(),
        Value::Ulong(int) => int.into(),
        Value::Byte(int) => int.into(),
        Value::Short(int) => int.into(),
        Value::Int(int) => int.into(),
        Value::Long(int) => int.into(),
        // Widening would turn 0.1 into 0.10000000149011612.
        Value::Float(float) => float.0.to_string().parse::<f64>().unwrap_or(f64::NAN).into(),
        Value::Double(float) => float.0.into(),
        Value::Timestamp(time) => time.milliseconds().into(),
        Value::Char(character) => character.to_string().into(),
        Value::Uuid(uuid) => format!("{uuid:x}").into(),
        Value::String(text) => text.into(),
        Value::Symbol(symbol) => symbol.0.into(),
        Value::List(items) => items.into_iter().map(to_json).collect(),
        Value::Array(items) => items.0.into_iter().map(to_json).collect(),
        Value::Map(members) => {
            let name = |key: Value| {
                if let serde_json::Value::String(text) = to_json(key.clone()) {
                    text
                } else {
                    to_json(key).to_string()
                }
            };
            members.into_iter().map(|(key, value)| (name(key), to_json(value))).collect()
        }
        _ => serde_json::Value::Null,
    }
}

fn payload(body: Body<Value>) -> Result<Vec<u8>, String> {
    Ok(match body {
        Body::Empty | Body::Value(AmqpValue(Value::Null)) => Vec::new(),
        Body::Data(sections) => sections.into_iter().flat_map(|data| data.0.into_vec()).collect(),
        Body::Value(AmqpValue(Value::String(text))) => text.into_bytes(),
        Body::Value(AmqpValue(Value::Binary(bytes))) => bytes.into_vec(),
        Body::Value(AmqpValue(other)) => to_json(other).to_string().into_bytes(),
        Body::Sequence(_) => {
            return Err("its body is a sequence, as that of a JMS StreamMessage is".to_owned());
        }
    })
}

impl Inlet for Subscription {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        let (info, payload, properties) = match within(patience, self.receiver.recv::<Body<Value>>()) {
            None => return Ok(None),
            Some(Ok(delivery)) => {
                let (info, message) = delivery.into_parts();
                let properties = message.application_properties.into_iter().flat_map(|all| all.0);
                let properties = properties
                    .map(|(name, value)| match value {
                        // As a float it would lose digits.
                        SimpleValue::Ulong(int) if i64::try_from(int).is_err() => {
                            (name, int.to_string().into())
                        }
                        other => (name, to_json(other.into())),
                    })
                    .filter(|(_, value)| !value.is_null());
                (info, payload(message.body), properties.collect())
            }
            Some(Err(RecvError::MessageDecode(error))) => {
                (error.info, Err(format!("it is not valid AMQP: {}", error.source)), Vec::new())
            }
            Some(Err(error)) => return Err(failed("receive")(error)),
        };
        self.unacknowledged.push(info);
        Ok(Some(Message { place: self.address.clone(), payload, parts: Vec::new(), properties }))
    }

    fn redelivers(&self) -> bool {
        true
    }

    fn acknowledge(&mut self) -> Result<(), String> {
        let all = std::mem::take(&mut self.unacknowledged);
        if all.is_empty() {
            Ok(())
        } else {
            finish(self.timeout, async { self.receiver.accept_all(all).await.map_err(failed("acknowledge")) })
        }
    }

    fn close(self: Box<Self>) {
        let Self { receiver, mut connection, .. } = *self;
        within(Duration::from_secs(2), async {
            let _ = receiver.close().await;
            let _ = connection.session.end().await;
            let _ = connection.handle.close().await;
        });
    }
}

struct Publisher {
    sender: Sender,
    connection: Connection,
    timeout: Duration,
}

/// A JMS consumer gets it as a `TextMessage`.
fn message(event: &Outgoing) -> Result<messaging::Message<AmqpValue<String>>, String> {
    let (block, mut attributes) = (event.decode()?, ApplicationProperties::default());
    for field in block
        .event(0)
        .fields()
        .iter()
        .filter(|field| !field.name().starts_with(['$']) && !field.name().starts_with("JMS"))
    {
        let value = match field.value() {
            Attribute::Bool(flag) => SimpleValue::Bool(flag),
            Attribute::Int(int) => SimpleValue::Long(int),
            Attribute::Float(float) => SimpleValue::Double(float.into()),
            Attribute::Text(text) | Attribute::BigInt(text) if text.len() <= MAX_PROPERTY_BYTES => {
                SimpleValue::String(text.to_owned())
            }
            _ => continue,
        };
        attributes.0.insert(field.name().to_owned(), value);
    }
    Ok(messaging::Message::builder()
        .header(Header { durable: true, ..Header::default() })
        .properties(Properties::builder().message_id(event.id.clone()).build())
        .application_properties(attributes)
        .value(String::from_utf8_lossy(&event.json).into_owned())
        .build())
}

impl Outlet for Publisher {
    fn send(&mut self, events: &[Outgoing]) -> Result<(), String> {
        finish(self.timeout, async {
            let mut outcomes = Vec::new();
            for event in events {
                outcomes.push(self.sender.send_batchable(message(event)?).await.map_err(failed("send"))?);
            }
            for outcome in outcomes {
                match outcome.await.map_err(failed("send"))? {
                    Outcome::Accepted(_) => {}
                    other => return Err(format!("the broker did not take an event: {other:?}")),
                }
            }
            Ok(())
        })
    }

    fn is_connected(&mut self) -> Result<bool, String> {
        if self.connection.handle.is_closed() || self.connection.session.is_ended() {
            Err("the connection was lost".to_owned())
        } else {
            Ok(true)
        }
    }
}
