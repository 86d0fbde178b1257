//! The host of a partition's node, and the thread that stores its checkpoints: on this disk, and in JetStream.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use eventlets_engine::Target;
use eventlets_model::Millis;
use eventlets_node::{Host, Notice};
use eventlets_store::{CachedStore, Changes, Frames, Store, View};

use crate::blobs::{Blob, upload};
use crate::entry::{Checkpoint, Entry};
use crate::session::Session;
use crate::{Result, fault};

/// Beyond so many changes, or once they outweigh the rest, all entries are stored anew.
const MAX_CHAIN: usize = 16;
const SMALL_BYTES: u64 = 64 << 10;

enum Job {
    /// With the partition's epoch.
    Commit(Arc<Changes>, u64, SyncSender<()>),
    /// Logs the state so far as this checkpoint.
    Publish(Checkpoint),
}

pub(super) struct PartitionHost {
    session: Arc<Session>,
    store: CachedStore,
    jobs: Sender<Job>,
    /// Tells of the end of the commit that is under way.
    storing: Option<Receiver<()>>,
    /// The last that the partition has begun.
    pub epoch: u64,
    /// Records that came with a checkpoint, and have not been handed over.
    pub frames: Vec<Frames>,
    /// The services and tables that have new questions.
    pub asked: BTreeSet<(Target, String)>,
}

impl PartitionHost {
    pub fn start(session: &Arc<Session>, partition: u16, store: CachedStore) -> Result<Self> {
        let ((jobs, to_do), mut storer) =
            (channel(), Storer { session: session.clone(), partition, store: store.clone(), chain: None });
        let store_all = move || {
            to_do
                .iter()
                .try_for_each(|job| storer.work(job))
                .unwrap_or_else(|error| storer.session.finish(error.into()))
        };
        std::thread::Builder::new()
            .name(format!("checkpoint {partition}"))
            .spawn(store_all)
            .map_err(fault)?;
        Ok(Self {
            session: session.clone(),
            store,
            jobs,
            storing: None,
            epoch: 0,
            frames: Vec::new(),
            asked: BTreeSet::new(),
        })
    }

    /// All records before `position` must have been handed over.
    pub fn publish(&self, epoch: u64, clock: Option<Millis>, position: u64) {
        let _ = self.jobs.send(Job::Publish(Checkpoint { epoch, clock, position, chain: Vec::new() }));
    }

    /// The state without the changes laid over it, once the store has them.
    pub fn finished_checkpoint(&mut self) -> Option<View> {
        self.storing.take_if(|storing| storing.try_recv().is_ok()).map(|_| self.store.view())
    }
}

impl Host for PartitionHost {
    fn checkpoint(&mut self, frames: Frames, _: Millis, changes: Changes) -> eventlets_node::Result<View> {
        self.storing
            .take()
            .map_or(Ok(()), |storing| storing.recv())
            .map_err(|_| fault("a checkpoint could not be stored"))?;
        let (changes, (done, storing)) = (Arc::new(changes), sync_channel(1));
        let view = self.store.view().with(changes.clone());
        let _ = self.jobs.send(Job::Commit(changes, self.epoch, done));
        self.storing = Some(storing);
        self.frames.extend(Some(frames).filter(|frames| !frames.is_empty()));
        Ok(view)
    }

    fn notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Asked(question) => {
                _ = self.asked.insert((question.ask.target, question.ask.name.clone()))
            }
            other => self.session.common.host.notice(other),
        }
    }
}

struct Storer {
    session: Arc<Session>,
    partition: u16,
    store: CachedStore,
    /// What JetStream has of the store. `None` if the next checkpoint is to have all entries, as an owner's first has:
    /// those of the last owner may be deleted before it is logged.
    chain: Option<Vec<Blob>>,
}

impl Storer {
    fn work(&mut self, job: Job) -> Result<()> {
        let (session, stream) = (&*self.session, &self.session.common.state);
        match job {
            Job::Commit(changes, epoch, done) => {
                self.store.commit(&changes)?;
                let _ = done.send(());
                let is_long = |chain: &mut Vec<Blob>| {
                    chain.len() > MAX_CHAIN
                        || chain[1..].iter().map(|blob| blob.bytes).sum::<u64>()
                            > chain[0].bytes + SMALL_BYTES
                };
                self.chain.take_if(is_long);
                if let Some(chain) = &mut self.chain {
                    chain.push(upload(stream, session, (self.partition, epoch), |out| changes.export(out))?);
                }
            }
            Job::Publish(checkpoint) => {
                let whole = || {
                    upload(stream, session, (self.partition, checkpoint.epoch), |out| {
                        self.store.view().export(out)
                    })
                    .map(|blob| vec![blob])
                };
                let chain = self.chain.take().map_or_else(whole, Ok)?;
                tracing::debug!(partition = self.partition, position = checkpoint.epoch, "checkpoint");
                session.outbox.push(
                    &Entry::Stored(
                        self.partition,
                        Checkpoint { chain: self.chain.insert(chain).clone(), ..checkpoint },
                    ),
                    false,
                );
                session.common.host.note_checkpoint();
            }
        }
        Ok(())
    }
}
