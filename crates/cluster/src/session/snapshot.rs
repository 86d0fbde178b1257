//! The stored directory, from which a node that joins reads on.

use eventlets_node::{decode, encoded};
use serde::{Deserialize, Serialize};

use crate::blobs::Blob;
use crate::directory::Directory;
use crate::entry::FORMAT;
use crate::nats::{Appended, Stream};
use crate::{Result, fault};

const SUBJECT: &str = "head";

/// The last message on its subject counts. It follows a byte with the format's version.
#[derive(Serialize, Deserialize)]
pub(crate) enum Head {
    /// The data folder with this id is being moved in.
    Importing(u64),
    /// With the position of its last message.
    Directory(u64, Blob),
}

pub(crate) struct Snapshots<'a>(pub &'a Stream);

impl Snapshots<'_> {
    /// With its sequence, which is 0 if there is none.
    pub async fn head(&self) -> Result<(u64, Option<Head>)> {
        let Some(stored) = self.0.last(SUBJECT).await else { return Ok((0, None)) };
        match stored.payload.split_first() {
            Some((&FORMAT, rest)) => {
                Ok((stored.sequence, Some(decode(rest, || "the cluster's head".to_owned())?)))
            }
            _ => Err(fault("the cluster has a later format; use a newer Eventlets")),
        }
    }

    /// Returns its sequence, unless another came first.
    pub async fn replace(&self, after: u64, head: &Head) -> Option<u64> {
        let payload = bytes::Bytes::from([&[FORMAT], &encoded(head)[..]].concat());
        let sequence = match self.0.append(SUBJECT, Some(after), payload.clone()).await {
            Appended::At(sequence) => sequence,
            Appended::Unexpected => {
                self.0.last(SUBJECT).await.filter(|stored| stored.payload == payload)?.sequence
            }
        };
        self.0.purge(SUBJECT, Some(sequence)).await;
        Some(sequence)
    }

    pub async fn store(&self, after: u64, directory: &Directory) -> bool {
        let position = directory.head.position;
        self.replace(
            after,
            &Head::Directory(position, Blob::put(self.0, "directory", position, directory).await),
        )
        .await
        .is_some()
    }
}
