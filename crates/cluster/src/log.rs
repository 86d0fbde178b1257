//! Reads the cluster's log: its latest messages from memory, and others from JetStream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use eventlets_store::ErrorKind;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::entry::{Header, Message};
use crate::nats::{Stored, Stream};
use crate::{Result, fault};

/// Messages since the last checkpoints are kept up to this, for the partitions that this node may take over.
const MAX_KEPT_BYTES: usize = 128 << 20;
const MIN_KEPT_BYTES: usize = 4 << 20;
/// What a message takes in memory beside its bytes.
const OVERHEAD_BYTES: usize = 512;
const READ_BYTES: usize = 4 << 20;
pub(crate) const MAX_READ_MESSAGES: usize = 256;
/// So many may all be large, and must not overflow what NATS buffers for a connection.
const MAX_FETCHED_MESSAGES: u64 = 32;

pub(crate) struct Log {
    pub stream: Stream,
    recent: Mutex<Recent>,
}

struct Recent {
    messages: VecDeque<Arc<Message>>,
    bytes: usize,
    /// The position after the last.
    end: u64,
}

impl Log {
    pub fn new(stream: Stream, end: u64) -> Self {
        Self { stream, recent: Mutex::new(Recent { messages: VecDeque::new(), bytes: 0, end }) }
    }

    /// This node has seen all before it.
    pub fn end(&self) -> u64 {
        self.recent.lock().end
    }

    /// Adds the next message. Those before `needed_from` may go.
    pub fn push(&self, message: Arc<Message>, needed_from: u64) {
        let Recent { messages, bytes, end } = &mut *self.recent.lock();
        (*end, *bytes) = (message.position + 1, *bytes + message.bytes + OVERHEAD_BYTES);
        messages.push_back(message);
        while let Some(old) = messages.pop_front_if(|old| {
            *bytes > if old.position < needed_from { MIN_KEPT_BYTES } else { MAX_KEPT_BYTES }
        }) {
            *bytes -= old.bytes + OVERHEAD_BYTES;
        }
    }

    /// Some messages from `from` on, or none at the end. `None` if they are not in memory.
    pub fn recent(&self, from: u64, limit: usize) -> Option<Vec<Arc<Message>>> {
        let Recent { messages, end, .. } = &*self.recent.lock();
        let first = messages.len().checked_sub(end.saturating_sub(from) as usize)?;
        Some(messages.range(first..).take(limit).cloned().collect())
    }

    /// The same, wherever they are. `size` is a guess at that of each.
    pub async fn read(&self, from: u64, size: usize) -> Result<Vec<Arc<Message>>> {
        match self.recent(from, MAX_READ_MESSAGES) {
            Some(messages) => Ok(messages),
            None => self.fetch(from, self.end(), size).await,
        }
    }

    /// At least one message from `from` on and before `end`. `size` is a guess at that of each.
    pub async fn fetch(&self, from: u64, end: u64, size: usize) -> Result<Vec<Arc<Message>>> {
        let count = ((READ_BYTES / size.max(1)) as u64).clamp(1, MAX_FETCHED_MESSAGES);
        let mut messages = Vec::new();
        for stored in join_all((from..end.min(from + count)).map(|position| self.get(position))).await {
            messages.push(self.assemble(stored?).await?);
        }
        Ok(messages)
    }

    async fn get(&self, position: u64) -> Result<Stored> {
        // A new leader may still be applying what the old one acknowledged.
        for _ in 0..50 {
            if let Some(stored) = self.stream.get(position).await {
                return Ok(stored);
            }
            if position < *self.stream.sequences().await.start() {
                return Err(eventlets_store::Error::new(
                    ErrorKind::Gone,
                    format!("message {position} of the cluster's log is no longer retained"),
                )
                .into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Err(fault(format!(
            "JetStream has lost message {position} of the cluster's log, as it can in a power cut without `sync_interval: always`"
        )))
    }

    pub async fn assemble(
        &self,
        Stored { sequence: position, time, payload }: Stored,
    ) -> Result<Arc<Message>> {
        let (Header { author, is_part, parts, .. }, body) = Header::read(&payload, position)?;
        let mut whole = Vec::new();
        for &part in parts.iter() {
            whole.extend_from_slice(&match self
                .recent(part, 1)
                .and_then(|messages| messages.first()?.part.clone())
            {
                Some(body) => body,
                None => Header::read(&self.get(part).await?.payload, part)?.1,
            });
        }
        if !parts.is_empty() {
            whole.extend_from_slice(&body);
        }
        let mut entries = Vec::new();
        let plain_bytes = Message::read_entries(
            if is_part {
                &[]
            } else if parts.is_empty() {
                &body
            } else {
                &whole
            },
            position,
            &mut entries,
        )?;
        Ok(Arc::new(Message {
            position,
            time,
            author,
            bytes: payload.len().max(plain_bytes),
            entries,
            part: is_part.then_some(body),
        }))
    }
}
