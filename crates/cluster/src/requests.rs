//! Commands, which go through the log, and queries, which go to the owners of partitions.

use eventlets_model::{KeyBuf, Millis};
use eventlets_node::{
    Action, Done, Found, Id, InstanceSearch, Letter, LetterCause, LetterSearch, Order, partition_of_letter,
};
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::entry::Entry;
use crate::outbox::Guard;
use crate::queries::{Query, Reading, read_answer};
use crate::{Cluster, Result};

impl Cluster {
    /// Catches up with the log, so that what follows shows all that any node has acknowledged.
    pub async fn sync(&self) -> Result<()> {
        let session = self.session();
        let sync = async {
            session.sync().await;
            let version = session.directory.read().version();
            self.common.repository.at_least(version).await;
            Ok(())
        };
        session.patiently("JetStream", sync).await
    }

    /// Waits until all partitions have handled what this node has seen of the log.
    pub async fn settle(&self) -> Result<()> {
        let session = self.session();
        let epoch = session.directory.read().last_epoch;
        session
            .patiently("the partitions", async {
                session.until(|directory| (directory.settled() >= epoch).then_some(())).await;
                Ok(())
            })
            .await
    }

    async fn ask<T: DeserializeOwned>(&self, partition: u16, query: Query) -> Result<T> {
        let session = self.session();
        let after = session.directory.read().last_epoch;
        session.patiently(&format!("partition {partition}"), session.ask(partition, after, &query)).await
    }

    async fn ask_all<T: DeserializeOwned>(&self, query: Query) -> Result<Vec<T>> {
        let session = self.session();
        session.patiently("the partitions", session.ask_all(&query)).await
    }

    pub async fn peek(&self, eventlet: String, key: KeyBuf) -> Result<Option<ByteBuf>> {
        self.ask(self.current().layout.partition_of(&eventlet, &key.text), Query::Peek { eventlet, key })
            .await
    }

    pub async fn instances(&self, mut search: InstanceSearch) -> Result<Found<String, ByteBuf>> {
        // Keys spread evenly, so each needs to give little more than its share.
        search.limit =
            search.limit.min(search.limit * 5 / 4 / usize::from(self.current().layout.partitions()) + 32);
        self.ask_all(Query::Instances(search)).await.map(Found::join)
    }

    pub async fn letters(&self, search: LetterSearch) -> Result<Found<Id, Letter>> {
        self.ask_all(Query::Letters(search)).await.map(Found::join)
    }

    /// In the order of the app's eventlets.
    fn sum(&self, partitions: impl IntoIterator<Item = Vec<Reading>>) -> Vec<Reading> {
        let app = self.current().layout.app().clone();
        let mut totals: Vec<_> = app
            .prototypes()
            .iter()
            .map(|prototype| Reading { name: prototype.name.clone(), ..Reading::default() })
            .collect();
        for reading in partitions.into_iter().flatten() {
            if let Ok(index) = totals.binary_search_by(|total| total.name.cmp(&reading.name)) {
                totals[index].stats.absorb(&reading.stats);
                totals[index].standing.absorb(&reading.standing);
            }
        }
        totals
    }

    pub async fn readings(&self) -> Result<Vec<Reading>> {
        self.ask_all(Query::Readings).await.map(|all| self.sum(all))
    }

    /// Of the partitions that run on this node.
    pub async fn own_readings(&self) -> Vec<Reading> {
        let session = self.session();
        let own: Vec<_> = (0..)
            .zip(&session.directory.read().seats)
            .filter(|(_, seat)| seat.owner == Some(session.id))
            .map(|(partition, _)| partition)
            .collect();
        let ask = async |partition| {
            let answer = tokio::time::timeout(
                std::time::Duration::from_secs(2),
                session.workers.ask(partition, 0, Query::Readings),
            );
            read_answer(&answer.await.ok()?.ok()?).ok()
        };
        self.sum(join_all(own.into_iter().map(ask)).await.into_iter().flatten())
    }

    pub async fn act(&self, action: Action) -> Result<Done> {
        let session = self.session();
        loop {
            let version = session.directory.read().version();
            let current = session
                .patiently("the app", async { Ok(self.common.repository.at_least(version).await) })
                .await?;
            let (partition, eventlet) = match &action {
                Action::Put { eventlet, key, .. } | Action::Command { eventlet, key, .. } => {
                    (current.layout.partition_of(eventlet, &key.text), eventlet.clone())
                }
                Action::Retry(id) | Action::Discard(id)
                    if partition_of_letter(*id) < current.layout.partitions() =>
                {
                    match self
                        .ask::<Option<Letter>>(partition_of_letter(*id), Query::Letter(*id))
                        .await?
                        .map(|letter| letter.cause)
                    {
                        Some(LetterCause::Hook(letter)) => (partition_of_letter(*id), letter.eventlet),
                        Some(_) => (partition_of_letter(*id), String::new()),
                        None => return Ok(Done::Letter(None)),
                    }
                }
                _ => return Ok(Done::Letter(None)),
            };
            let expectation = session.expect();
            let entry =
                Entry::Act { request: expectation.request, partition, eventlet, action: action.clone() };
            let act = async {
                match session
                    .write_guarded(&[entry], Guard { version: Some(current.version), source: None })
                    .await?
                {
                    Some(_) => Ok(Some(session.until(|_| expectation.take().pop()).await)),
                    None => Ok(None),
                }
            };
            if let Some(done) = session.patiently("the partition, which may yet obey", act).await? {
                return Ok(done);
            }
        }
    }

    /// Logs an entry, and waits however long all partitions take for it.
    async fn carry_out(session: &crate::session::Session, entry: Entry) -> Result<()> {
        let position = session.patiently("the log", session.write(&[entry])).await?;
        session
            .unless_over(async {
                session.until(|directory| (directory.settled() >= position).then_some(())).await;
                Ok(())
            })
            .await
    }

    /// Returns how many instances obeyed.
    pub async fn sweep(&self, orders: Vec<Order>) -> Result<u64> {
        let session = self.session();
        let expectation = session.expect();
        Self::carry_out(&session, Entry::Sweep { request: expectation.request, orders }).await?;
        Ok(expectation
            .take()
            .into_iter()
            .map(|done| if let Done::Swept(count) = done { count } else { 0 })
            .sum())
    }

    /// Moves an event clock, and returns where it is then.
    pub async fn advance(&self, time: Millis) -> Result<Option<Millis>> {
        let session = self.session();
        session.patiently("the log", session.start_clock(time)).await?;
        Self::carry_out(&session, Entry::Advance(time)).await.map(|()| self.now())
    }
}
