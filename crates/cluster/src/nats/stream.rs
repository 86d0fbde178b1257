//! One stream of JetStream.

use std::ops::RangeInclusive;
use std::sync::Arc;

use async_nats::HeaderMap;
use base64::Engine;
use bytes::Bytes;
use eventlets_model::Millis;
use eventlets_model::time::parse_instant;
use serde_json::{Value, json};

use super::Nats;
use crate::{Error, Result};

// JetStream's error codes.
const NO_MESSAGE: u64 = 10037;
const NAME_IN_USE: u64 = 10058;
const NO_STREAM: u64 = 10059;
const WRONG_LAST_SEQUENCE: [u64; 2] = [10071, 10164];
/// No leader yet, or no peers: both pass while NATS starts.
const NOT_READY: [u64; 4] = [10005, 10008, 10009, 10118];

#[derive(Clone)]
pub(crate) struct Stream {
    pub nats: Arc<Nats>,
    name: String,
    /// That of its subjects, after the cluster's name.
    prefix: &'static str,
}

pub(crate) struct Stored {
    pub sequence: u64,
    /// By the clock of the stream's leader.
    pub time: Millis,
    pub payload: Bytes,
}

impl Stored {
    /// Of a message that JetStream passed on, or gave directly.
    pub fn of(message: async_nats::Message) -> Option<Self> {
        let header = |name: &str| Some(message.headers.as_ref()?.get_last(name)?.as_str());
        let (sequence, time) =
            (header("Nats-Sequence")?.parse().ok()?, parse_instant(header("Nats-Time-Stamp")?, None).ok()?);
        Some(Self { sequence, time, payload: message.payload })
    }
}

pub(crate) enum Appended {
    At(u64),
    /// The subject's last message is not the expected one. It may be this very one, from an earlier attempt.
    Unexpected,
}

/// The inner error is JetStream's own, with its code.
type Reply = std::result::Result<std::result::Result<Value, (u64, String)>, String>;

fn parse(reply: &async_nats::Message) -> Reply {
    let value: Value = serde_json::from_slice(&reply.payload)
        .map_err(|error| format!("JetStream's answer is not JSON: {error}"))?;
    let Some(error) = value.get("error") else { return Ok(Ok(value)) };
    Ok(Err((
        error["err_code"].as_u64().unwrap_or(0),
        format!("JetStream says: {}", error["description"].as_str().unwrap_or("")),
    )))
}

impl Stream {
    pub fn new(nats: &Arc<Nats>, prefix: &'static str) -> Self {
        Self { name: format!("{}_{prefix}", nats.name), nats: nats.clone(), prefix }
    }

    fn subject(&self, rest: &str) -> String {
        self.nats.subject(&format!("{}.{rest}", self.prefix))
    }

    async fn call(&self, action: &str, body: &Value) -> Reply {
        parse(
            &self
                .nats
                .request(format!("$JS.API.STREAM.{action}.{}", self.name), None, body.to_string().into())
                .await?,
        )
    }

    /// Creates it, unless it exists. With `echo`, JetStream passes each stored message on under that prefix.
    pub async fn ensure(&self, replicas: Option<u8>, echo: Option<&str>) -> Result<()> {
        let wanted = replicas.unwrap_or(if self.nats.client.server_info().cluster.is_some() { 3 } else { 1 });
        let mut config = json!({
            "name": self.name, "subjects": [self.subject(">")], "storage": "file", "num_replicas": wanted,
            "discard": "new", "allow_direct": true, "deny_delete": true,
        });
        if let Some(echo) = echo {
            config["republish"] =
                json!({ "src": self.subject(">"), "dest": self.nats.subject(&format!("{echo}.>")) });
        }
        let attempt = || async {
            let found = match self.call("INFO", &json!({})).await? {
                Err((NO_STREAM, _)) => self.call("CREATE", &config).await?,
                other => other,
            };
            match found {
                Err((code, cause)) if code == NAME_IN_USE || NOT_READY.contains(&code) => Err(cause),
                other => Ok(other),
            }
        };
        let refusal = |cause: String| Error::Refused(format!("the stream {} {cause}", self.name));
        let found =
            self.nats.persist(attempt).await.map_err(|(_, cause)| {
                refusal(format!("cannot be created with {wanted} replicas: {cause}"))
            })?;
        let has = &found["config"];
        if ["subjects", "republish"].iter().any(|name| has[name] != config[name])
            || has["retention"] != "limits"
            || has["max_age"] != 0
        {
            return Err(refusal(
                "was not made by Eventlets, or has been changed; --cluster-name chooses other streams"
                    .to_owned(),
            ));
        }
        match replicas.filter(|&given| has["num_replicas"] != given) {
            Some(_) => Err(refusal(format!(
                "has {} replicas; --replicas counts only for a new cluster",
                has["num_replicas"]
            ))),
            None => Ok(()),
        }
    }

    async fn state(&self, request: &Value) -> Value {
        let attempt = || async {
            let mut info = self.call("INFO", request).await?.map_err(|(_, cause)| cause)?;
            // A follower answers too while there is no leader, and may be behind.
            let has_leader = info["cluster"].is_null()
                || info["cluster"]["replicas"].is_null()
                || info["cluster"]["leader"].is_string();
            if has_leader { Ok(info["state"].take()) } else { Err("the stream has no leader".to_owned()) }
        };
        self.nats.persist(attempt).await
    }

    pub async fn sequences(&self) -> RangeInclusive<u64> {
        let state = self.state(&json!({})).await;
        state["first_seq"].as_u64().unwrap_or(0).max(1)..=state["last_seq"].as_u64().unwrap_or(0)
    }

    /// Those that have messages, without the prefix.
    pub async fn subjects(&self) -> Vec<String> {
        let (state, prefix) = (self.state(&json!({ "subjects_filter": ">" })).await, self.subject(""));
        let all = state["subjects"].as_object().into_iter().flat_map(|subjects| subjects.keys());
        all.filter_map(|subject| Some(subject.strip_prefix(&prefix)?.to_owned())).collect()
    }

    /// With `after`, only if that is the sequence of the subject's last message. Without, it may be stored twice.
    pub async fn append(&self, subject: &str, after: Option<u64>, payload: Bytes) -> Appended {
        let mut headers = HeaderMap::new();
        after.inspect(|after| headers.insert("Nats-Expected-Last-Subject-Sequence", after.to_string()));
        let attempt = || async {
            match parse(
                &self
                    .nats
                    .request(self.subject(subject), after.map(|_| headers.clone()), payload.clone())
                    .await?,
            )? {
                Ok(receipt) => receipt["seq"]
                    .as_u64()
                    .map(Appended::At)
                    .ok_or_else(|| "JetStream's receipt has no sequence".to_owned()),
                Err((code, _)) if WRONG_LAST_SEQUENCE.contains(&code) => Ok(Appended::Unexpected),
                Err((_, cause)) => Err(cause),
            }
        };
        self.nats.persist(attempt).await
    }

    async fn ask_leader(&self, request: &Value) -> Option<Stored> {
        let attempt = || async {
            let message = match self.call("MSG.GET", request).await? {
                Err((NO_MESSAGE, _)) => return Ok(None),
                other => other.map_err(|(_, cause)| cause)?["message"].take(),
            };
            let read = || {
                let payload = base64::engine::general_purpose::STANDARD
                    .decode(message["data"].as_str().unwrap_or(""))
                    .ok()?
                    .into();
                Some(Stored {
                    sequence: message["seq"].as_u64()?,
                    time: parse_instant(message["time"].as_str()?, None).ok()?,
                    payload,
                })
            };
            read().map(Some).ok_or_else(|| "JetStream's answer is not a message".to_owned())
        };
        self.nats.persist(attempt).await
    }

    pub async fn last(&self, subject: &str) -> Option<Stored> {
        self.ask_leader(&json!({ "last_by_subj": self.subject(subject) })).await
    }

    /// Any replica may give it. Only the leader is believed that there is none.
    pub async fn get(&self, sequence: u64) -> Option<Stored> {
        let request = json!({ "seq": sequence });
        let direct = self
            .nats
            .request(format!("$JS.API.DIRECT.GET.{}", self.name), None, request.to_string().into())
            .await;
        match direct.ok().and_then(Stored::of).filter(|stored| stored.sequence == sequence) {
            Some(stored) => Some(stored),
            None => self.ask_leader(&request).await,
        }
    }

    /// Deletes the messages of a subject or of all, before a sequence or all of them.
    pub async fn purge(&self, subject: &str, before: Option<u64>) {
        // JetStream takes "before 1" for no bound, and would delete all.
        if before.is_some_and(|before| before <= 1) {
            return;
        }
        let request = json!({ "filter": if subject == ">" { String::new() } else { self.subject(subject) }, "seq": before.unwrap_or(0) });
        self.nats
            .persist(|| async { self.call("PURGE", &request).await?.map(drop).map_err(|(_, cause)| cause) })
            .await
    }
}
