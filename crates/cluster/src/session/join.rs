//! Joining a cluster, creating it if need be, and leaving it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use eventlets_node::{Clock, encoded};
use eventlets_store::FIRST_POSITION;
use tokio::time::{sleep, timeout};

use super::reader::{ECHO, read_all};
use super::{Common, End, Head, Session, Snapshots};
use crate::directory::{Directory, Mark};
use crate::entry::{Checkpoint, Closing, Entry, Header, NodeId, Profile};
use crate::moving::Heritage;
use crate::nats::Appended;
use crate::outbox::{subject_of, write_all};
use crate::{DEFAULT_PARTITIONS, Error, Result, keeper, queries, random, repository};

const START_WITHIN: Duration = Duration::from_secs(30);
const DRAIN_WITHIN: Duration = Duration::from_secs(60);
/// A member that writes nothing in this time is not running.
const SIGN_OF_LIFE: Duration = Duration::from_secs(6);

impl Common {
    /// Makes the streams and the first directory, unless they exist.
    pub async fn found(self: &Arc<Self>) -> Result<()> {
        let streams = async {
            self.log.ensure(self.config.replicas, Some(ECHO)).await?;
            self.state.ensure(self.config.replicas, None).await
        };
        timeout(START_WITHIN, streams).await.map_err(|_| {
            let cause = self.nats.trouble().unwrap_or_default();
            let hint = match cause.contains("no suitable peers") {
                true => "; each replica needs a NATS server with JetStream. If all are up, restart one; else see --replicas",
                false => "",
            };
            Error::Refused(format!("--cluster: {cause}{hint}"))
        })??;
        let (snapshots, heritage, mut has_told) =
            (Snapshots(&self.state), Heritage::find(self).await?, false);
        loop {
            match (snapshots.head().await?, &heritage) {
                ((_, Some(Head::Directory(_, blob))), _) => {
                    let directory: Directory = blob.get(&self.state).await?;
                    heritage.map_or(Ok(()), |heritage| heritage.check_moved(&directory))?;
                    return self.check_options(&directory);
                }
                ((after, None), Some(heritage)) => heritage.move_in(self, after).await?,
                ((after, Some(Head::Importing(id))), Some(heritage)) if id == heritage.id() => {
                    heritage.move_in(self, after).await?
                }
                ((_, Some(Head::Importing(_))), _) => {
                    (!std::mem::replace(&mut has_told, true)).then(|| {
                        tracing::info!("waiting for another node to move its data into the cluster")
                    });
                    sleep(Duration::from_millis(200)).await;
                }
                ((after, None), None) if *self.log.sequences().await.end() == 0 => {
                    _ = snapshots.store(after, &self.first_directory()).await
                }
                // Another node may have been quicker.
                ((_, None), None) if snapshots.head().await?.1.is_some() => {}
                ((_, None), None) => {
                    return Err(Error::Refused(
                        "the cluster has a log, but its stream of state is empty".to_owned(),
                    ));
                }
            }
        }
    }

    fn first_directory(&self) -> Directory {
        let (kind, time) = (self.config.clock.unwrap_or(Clock::Arrival), crate::wall_time());
        // An arrival clock gets its time from JetStream, with the first input.
        let checkpoint = Checkpoint {
            position: FIRST_POSITION,
            clock: (kind == Clock::Arrival).then_some(0),
            ..Checkpoint::default()
        };
        let checkpoints = vec![checkpoint; self.config.partitions.unwrap_or(DEFAULT_PARTITIONS).into()];
        Directory::new(random(), kind, Mark { time, ..Mark::default() }, checkpoints)
    }

    fn check_options(&self, directory: &Directory) -> Result<()> {
        if self.config.clock.is_some_and(|clock| clock != directory.kind) {
            let name = if directory.kind == Clock::Event { "event" } else { "arrival" };
            return Err(Error::Refused(format!(
                "the cluster runs on {name} time, and its timers would be wrong on another --clock"
            )));
        }
        match self.config.partitions.filter(|&given| given != directory.partitions()) {
            Some(_) => Err(Error::Refused(format!(
                "the cluster has {} partitions; --partitions counts only for a new one",
                directory.partitions()
            ))),
            None => Ok(()),
        }
    }
}

/// Ends a member, unless it has written since the directory last saw it.
pub(crate) async fn fence(session: &Session, node: NodeId) {
    let Some(last) = session.directory.read().members.get(&node).map(|member| member.last) else { return };
    match session
        .log
        .stream
        .append(&subject_of(node), Some(last), Header::whole(node, 0).before(&encoded(&Entry::Leave)))
        .await
    {
        Appended::At(position) => session.reach(position).await,
        Appended::Unexpected => session.sync().await,
    }
}

impl Session {
    /// Reads the log up to its end, without being a member yet.
    pub async fn observe(common: &Arc<Common>) -> Result<Arc<Self>> {
        let Some(Head::Directory(_, blob)) = Snapshots(&common.state).head().await?.1 else {
            return Err(Error::Refused("the cluster's stream of state has been emptied".to_owned()));
        };
        let session = Arc::new(Self::new(common, blob.get(&common.state).await?));
        session.spawn(read_all(session.clone()));
        session
            .unless_over(async {
                session.sync().await;
                Ok(())
            })
            .await?;
        Ok(session)
    }

    /// With `upgrade`, it proposes that in the same message, so that no input meets the other binary's state.
    pub async fn join(self: &Arc<Self>, upgrade: Option<u64>) -> Result<()> {
        let (config, common) = (&self.common.config, &self.common);
        // The lock on the folder shows that its last process has ended, so its lease need not run out.
        if let Some(former) = common.cache.swap_note(self.id)? {
            self.unless_over(async {
                fence(self, former).await;
                Ok(())
            })
            .await?;
        }
        let join = Entry::Join(Profile { name: config.node_name.clone(), url: config.url.clone() });
        let joined = self.outbox.submit(
            &Vec::from_iter([join].into_iter().chain(upgrade.map(Entry::Propose))),
            Default::default(),
        );
        self.spawn(queries::answer_all(self.clone()).await?);
        self.spawn(write_all(self.clone()));
        self.spawn(keeper::keep(self.clone()));
        self.spawn(repository::keep_current(self.clone()));
        self.unless_over(async {
            joined.await.map(drop).map_err(|_| Error::Unavailable("this node could not join".to_owned()))
        })
        .await
    }

    /// Fences all members, unless one of them is running.
    pub async fn clear_members(&self) -> bool {
        let lasts = || {
            self.directory.read().members.iter().map(|(id, member)| (*id, member.last)).collect::<Vec<_>>()
        };
        let before = lasts();
        if !before.is_empty() {
            let has_written = self.until(|directory| {
                directory
                    .members
                    .values()
                    .any(|member| before.iter().all(|(_, last)| member.last > *last))
                    .then_some(())
            });
            if timeout(SIGN_OF_LIFE, has_written).await.is_ok() {
                return false;
            }
        }
        for (node, _) in before {
            fence(self, node).await;
        }
        lasts().is_empty()
    }

    /// Leaves at once, if it has joined.
    pub async fn withdraw(&self) {
        if self.directory.read().members.contains_key(&self.id) {
            let _ = timeout(SIGN_OF_LIFE, self.write(&[Entry::Leave])).await;
        }
        self.finish(End::Left);
    }

    /// Hands its partitions over. The last node leaves checkpoints, so that the next start has nothing to run again.
    pub async fn leave(&self) {
        let mine = |directory: &Directory| {
            directory
                .seats
                .iter()
                .filter(|seat| seat.owner == Some(self.id))
                .map(|seat| seat.checkpoint.epoch)
                .min()
        };
        let drain = async {
            // Sinks log how far they got as they end.
            let start = tokio::time::Instant::now();
            while start.elapsed() < SIGN_OF_LIFE
                && self.duties.iter().any(|count| count.load(Ordering::SeqCst) > 0)
            {
                sleep(Duration::from_millis(10)).await;
            }
            self.write(&[Entry::Drain]).await?;
            let is_last = |directory: &Directory| directory.members.values().all(|member| member.is_draining);
            if self
                .until(|directory| {
                    mine(directory).map_or(Some(false), |_| is_last(directory).then_some(true))
                })
                .await
            {
                self.outbox.take_input(false);
                let has_orphans =
                    |directory: &Directory| directory.seats.iter().any(|seat| seat.owner.is_none());
                self.until(|directory| {
                    (directory.settled() == directory.last_epoch || has_orphans(directory)).then_some(())
                })
                .await;
                let marker = self.write(&[Entry::Close(Closing::Checkpoint { is_anchor: false })]).await?;
                self.until(|directory| {
                    (mine(directory).is_none_or(|stored| stored >= marker) || has_orphans(directory))
                        .then_some(())
                })
                .await;
            }
            Ok(())
        };
        let is_cut_off = async {
            while self.outbox.silence() < SIGN_OF_LIFE {
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            _ = timeout(DRAIN_WITHIN, self.unless_over(drain)) => self.withdraw().await,
            () = is_cut_off => self.finish(End::Left),
        }
    }
}
