//! Checkpoints and apps, in pieces in the stream of state.
//!
//! A piece is known by its sequence, so one that is stored twice does no harm, and a transfer goes on through an
//! election. The object store of NATS would start over.

use std::io::{self, Read, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::nats::{Appended, Stream};
use crate::{Result, fault, random};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Blob {
    /// What it belongs to, the position at which it was begun, and a random number.
    pub subject: String,
    pieces: Vec<u64>,
    pub bytes: u64,
}

impl Blob {
    fn begin(owner: &str, position: u64) -> Self {
        Self { subject: format!("{owner}.{position}.{:016x}", random()), pieces: Vec::new(), bytes: 0 }
    }

    /// The owner and the position in a subject.
    pub fn origin(subject: &str) -> Option<(&str, u64)> {
        let (owner, rest) = subject.split_once('.')?;
        Some((owner, rest.split_once('.')?.0.parse().ok()?))
    }

    async fn extend(&mut self, stream: &Stream, bytes: &[u8]) {
        for piece in bytes.chunks(stream.nats.max_payload()) {
            if let Appended::At(sequence) =
                stream.append(&self.subject, None, Bytes::copy_from_slice(piece)).await
            {
                self.pieces.push(sequence);
                self.bytes += piece.len() as u64;
            }
        }
    }

    async fn piece(&self, stream: &Stream, sequence: u64) -> Result<Bytes> {
        let missing = || {
            crate::Error::Unavailable(format!(
                "JetStream no longer has {} (message {sequence})",
                self.subject
            ))
        };
        stream.get(sequence).await.map(|stored| stored.payload).ok_or_else(missing)
    }

    pub async fn put(stream: &Stream, owner: &str, position: u64, value: &impl Serialize) -> Self {
        let (mut blob, mut bytes) = (Self::begin(owner, position), eventlets_node::encoded(value));
        bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes());
        blob.extend(stream, &bytes).await;
        blob
    }

    pub async fn get<T: serde::de::DeserializeOwned>(&self, stream: &Stream) -> Result<T> {
        let mut bytes = Vec::new();
        for &sequence in &self.pieces {
            bytes.extend_from_slice(&self.piece(stream, sequence).await?);
        }
        match bytes.split_last_chunk() {
            Some((value, sum)) if xxhash_rust::xxh3::xxh3_64(value).to_le_bytes() == *sum => {
                Ok(eventlets_node::decode(value, || self.subject.clone())?)
            }
            _ => Err(fault(format!("{} in JetStream is damaged", self.subject))),
        }
    }
}

/// Lets a thread wait for JetStream.
pub(crate) trait Wait {
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T>;
}

impl Wait for tokio::runtime::Handle {
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.block_on(work)
    }
}

/// A blob as a stream of bytes, either way.
struct Transfer<'a, W> {
    stream: &'a Stream,
    waiter: &'a W,
    blob: Blob,
    /// What is yet to be sent, or to be read.
    unsent: Vec<u8>,
    unread: Bytes,
    failure: Option<crate::Error>,
}

impl<'a, W: Wait> Transfer<'a, W> {
    fn run(
        stream: &'a Stream,
        waiter: &'a W,
        blob: Blob,
        work: impl FnOnce(&mut Self) -> eventlets_store::Result<()>,
    ) -> Result<Blob> {
        let mut transfer =
            Self { stream, waiter, blob, unsent: Vec::new(), unread: Bytes::new(), failure: None };
        let result = work(&mut transfer);
        let _ = transfer.flush();
        transfer.failure.map_or(result.map_err(Into::into), Err).map(|()| transfer.blob)
    }

    fn note<T>(&mut self, result: Result<T>) -> io::Result<T> {
        result.map_err(|error| io::Error::other(self.failure.insert(error).to_string()))
    }
}

impl<W: Wait> Write for Transfer<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.stream.nats.max_payload().saturating_sub(self.unsent.len());
        let taken = bytes.len().min(room.max(1));
        self.unsent.extend_from_slice(&bytes[..taken]);
        if taken >= room { self.flush().map(|()| taken) } else { Ok(taken) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let unsent = std::mem::take(&mut self.unsent);
        let sent = self.waiter.wait(async {
            self.blob.extend(self.stream, &unsent).await;
            Ok(())
        });
        self.note(sent)
    }
}

impl<W: Wait> Read for Transfer<'_, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(sequence) = self.blob.pieces.pop_if(|_| self.unread.is_empty()) {
            let piece = self.waiter.wait(self.blob.piece(self.stream, sequence));
            self.unread = self.note(piece)?;
        }
        let piece = self.unread.split_to(buffer.len().min(self.unread.len()));
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}

pub(crate) fn upload(
    stream: &Stream,
    waiter: &impl Wait,
    (partition, position): (u16, u64),
    write: impl FnOnce(&mut dyn Write) -> eventlets_store::Result<()>,
) -> Result<Blob> {
    Transfer::run(stream, waiter, Blob::begin(&partition.to_string(), position), |out| write(out))
}

pub(crate) fn download(
    stream: &Stream,
    waiter: &impl Wait,
    blob: &Blob,
    read: impl FnOnce(&mut dyn Read) -> eventlets_store::Result<()>,
) -> Result<()> {
    let last_first = Blob { pieces: blob.pieces.iter().rev().copied().collect(), ..blob.clone() };
    Transfer::run(stream, waiter, last_first, |input| read(input)).map(drop)
}
