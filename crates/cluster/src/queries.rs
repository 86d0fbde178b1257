//! Asks the owner of a partition about its state, over plain NATS. A query changes nothing, so a lost one is repeated.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{Engine, Standing, Stats};
use eventlets_model::KeyBuf;
use eventlets_node::{Id, InstanceSearch, LetterSearch, decode, encoded};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::blobs::Blob;
use crate::entry::NodeId;
use crate::outbox::subject_of;
use crate::session::{End, Session};
use crate::{Error, Result, fault};

/// A node that is still at work says so this often.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const BEFORE_REPEAT: Duration = Duration::from_millis(50);

/// Each message of an answer starts with one of these. An answer in pieces ends with their number.
const WORKING: u8 = 0;
const PIECE: u8 = 1;
const END: u8 = 2;
const NOT_HERE: u8 = 3;

/// Nodes of different versions exchange these, so variants are only ever appended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Query {
    Peek {
        eventlet: String,
        key: KeyBuf,
    },
    Instances(InstanceSearch),
    Letters(LetterSearch),
    Letter(Id),
    Readings,
    /// Tries a deployment on every instance.
    Vet {
        version: u64,
        files: Blob,
        migrates: bool,
    },
    Notes,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// The answer must include the epoch `after`.
    Partition {
        partition: u16,
        after: u64,
        query: Query,
    },
    /// For the node's [`Host`](crate::Host).
    Report,
    Errand(serde_bytes::ByteBuf),
}

/// An eventlet's counts since its partitions came to their nodes, and its instances now.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    pub stats: Stats,
    pub standing: Standing,
}

impl Reading {
    /// One for each of the engine's eventlets, with the counts `carried` over from earlier versions.
    pub fn all_of(engine: &Engine, carried: &HashMap<String, Stats>) -> Vec<Self> {
        let all = engine.app().prototypes().iter().zip(engine.stats()).zip(engine.standings());
        all.map(|((prototype, stats), standing)| {
            let mut total = carried.get(&prototype.name).cloned().unwrap_or_default();
            total.absorb(stats);
            Self { name: prototype.name.clone(), stats: total, standing }
        })
        .collect()
    }
}

impl Session {
    /// `None` if the partition is not here.
    async fn answer(&self, question: Question) -> Option<Vec<u8>> {
        match question {
            Question::Partition { partition, after, query } => {
                self.workers.ask(partition, after, query).await.ok()
            }
            Question::Report => Some(self.common.host.report()),
            Question::Errand(errand) => Some(self.common.host.errand(errand.into_vec()).await),
        }
    }

    /// One attempt.
    pub(crate) async fn ask_node(&self, node: NodeId, question: Question) -> Result<Option<Vec<u8>>> {
        if node == self.id {
            return Ok(self.answer(question).await);
        }
        let (nats, payload) = (&self.common.nats, encoded(&question));
        if payload.len() > nats.max_payload() {
            return Err(Error::Refused("the request is too large for a message of NATS".to_owned()));
        }
        let exchange = async {
            let inbox = nats.subject(&format!("answer.{:016x}", crate::random()));
            let (mut replies, mut answer, mut pieces) =
                (nats.client.subscribe(inbox.clone()).await.ok()?, Vec::new(), 0_u32);
            nats.client
                .publish_with_reply(nats.subject(&format!("ask.{}", subject_of(node))), inbox, payload.into())
                .await
                .ok()?;
            loop {
                match timeout(3 * KEEP_ALIVE, replies.next()).await.ok()??.payload.split_first()? {
                    (&WORKING, _) => {}
                    (&PIECE, piece) => {
                        answer.extend_from_slice(piece);
                        pieces += 1;
                    }
                    (&END, count) => return (count == pieces.to_le_bytes()).then_some(answer),
                    _ => return None,
                }
            }
        };
        Ok(exchange.await)
    }

    /// Waits for the partition to have an owner, and for that to answer.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        partition: u16,
        after: u64,
        query: &Query,
    ) -> Result<T> {
        loop {
            let owner = self.until(|directory| directory.seats[usize::from(partition)].owner).await;
            let has_moved = self.until(|directory| {
                (directory.seats[usize::from(partition)].owner != Some(owner)).then_some(())
            });
            tokio::select! {
                answer = self.ask_node(owner, Question::Partition { partition, after, query: query.clone() }) => match answer? {
                    Some(answer) => return read_answer(&answer),
                    None => sleep(BEFORE_REPEAT).await,
                },
                () = has_moved => {}
            }
        }
    }

    /// As of all that the directory has had.
    pub(crate) async fn ask_all<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>> {
        let (partitions, after) = self.look(|directory| (directory.partitions(), directory.last_epoch));
        try_join_all((0..partitions).map(|partition| self.ask(partition, after, query))).await
    }
}

pub(crate) fn read_answer<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
    decode::<std::result::Result<T, String>>(answer, || "the answer of another node".to_owned())?
        .map_err(fault)
}

/// Subscribes at once, and returns the task that answers.
pub(crate) async fn answer_all(session: Arc<Session>) -> Result<impl Future<Output = End>> {
    let nats = &session.common.nats;
    let mut questions = nats
        .client
        .subscribe(nats.subject(&format!("ask.{}", subject_of(session.id))))
        .await
        .map_err(fault)?;
    Ok(async move {
        while let Some(message) = questions.next().await {
            if let (Some(inbox), Ok(question)) = (message.reply, postcard::from_bytes(&message.payload)) {
                tokio::spawn(reply(session.clone(), inbox, question));
            }
        }
        fault("the connection to NATS has been closed").into()
    })
}

async fn reply(session: Arc<Session>, inbox: async_nats::Subject, question: Question) {
    let nats = &session.common.nats;
    let send = async |kind: u8, bytes: &[u8]| {
        drop(nats.client.publish(inbox.clone(), [&[kind], bytes].concat().into()).await)
    };
    // Only a trial may take long, and it ends with its proposal. For the rest, whoever asked has given up by then.
    let (is_trial, start) = (
        matches!(question, Question::Partition { query: Query::Vet { .. }, .. }),
        tokio::time::Instant::now(),
    );
    let mut answer = std::pin::pin!(session.answer(question));
    let answer = loop {
        match timeout(KEEP_ALIVE, &mut answer).await {
            Ok(answer) => break answer,
            Err(_)
                if session.is_over()
                    || if is_trial {
                        session.directory.read().proposal.is_none()
                    } else {
                        start.elapsed() > crate::session::PATIENCE
                    } =>
            {
                break None;
            }
            Err(_) => send(WORKING, &[]).await,
        }
    };
    let Some(answer) = answer else { return send(NOT_HERE, &[]).await };
    let pieces = answer.chunks(nats.max_payload());
    let count = pieces.len() as u32;
    for piece in pieces {
        send(PIECE, piece).await;
    }
    send(END, &count.to_le_bytes()).await;
}
