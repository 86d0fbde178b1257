//! A node's place in a cluster, across all its sessions.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use eventlets_model::Millis;
use eventlets_node::{Clock, Id, Offsets};
use eventlets_store::Cache;
use futures_util::future::join_all;
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::entry::Entry;
use crate::nats::Stream;
use crate::queries::Question;
use crate::repository::{Current, Repository};
use crate::session::{Common, End, Session};
use crate::{Config, Error, Host, Result, Served};

/// Within the data folder, which may also hold what a single server left.
pub(crate) const CACHE: &str = "cluster";
/// A node that has not got a message into the log for so long is not healthy.
const MAX_SILENCE: Duration = Duration::from_secs(3);

pub struct Cluster {
    pub(crate) common: Arc<Common>,
    session: RwLock<Arc<Session>>,
    /// The first version that was in service here.
    first: Current,
    id: u64,
    kind: Clock,
}

pub struct Status {
    pub name: String,
    /// That of the last message in the log.
    pub position: u64,
    pub nodes: Vec<NodeStatus>,
    pub partitions: Vec<PartitionStatus>,
}

pub struct NodeStatus {
    pub name: String,
    pub url: String,
    pub is_this: bool,
    pub is_draining: bool,
    pub partitions: Vec<u16>,
}

pub struct PartitionStatus {
    pub node: Option<String>,
    pub moving_to: Option<String>,
    /// How much of the log follows the first message that it has not finished.
    pub lag_bytes: u64,
    pub lag_ms: Millis,
}

/// The right to run a source or a sink. Its partition waits for it to be dropped before it moves.
pub struct Duty {
    pub(crate) session: Arc<Session>,
    pub(crate) partition: u16,
}

impl Duty {
    pub fn is_held(&self) -> bool {
        let seat = &self.session.directory.read().seats[usize::from(self.partition)];
        seat.owner == Some(self.session.id) && !seat.is_heir_ready && !self.session.is_over()
    }

    /// Where a source goes on.
    pub fn offsets(&self, source: &str) -> Offsets {
        self.session.directory.read().offsets.get(source).cloned().unwrap_or_default()
    }

    /// Where a sink goes on, and whether it failed there.
    pub fn cursor(&self, sink: &str) -> Option<(Id, bool)> {
        self.session.directory.read().sinks.get(sink).copied()
    }

    /// Logs that a sink has had all before the cursor.
    pub fn note_delivered(&self, sink: String, cursor: Id, is_failing: bool) {
        self.session.outbox.push(&Entry::Delivered { sink, cursor, is_failing }, false);
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.session.duties[usize::from(self.partition)].fetch_sub(1, Ordering::SeqCst);
    }
}

impl Cluster {
    /// Returns once this node is a member, and the app on its command line has been deployed.
    pub async fn join(config: Config, host: Arc<dyn Host>) -> Result<Arc<Self>> {
        let nats = Arc::new(config.connection.open(&config.node_name).await?);
        let (log, state, cache) =
            (Stream::new(&nats, "log"), Stream::new(&nats, "state"), Cache::open(&config.data.join(CACHE))?);
        tracing::warn!(
            "clients cannot see whether NATS has `sync_interval: always`; without it, a power cut of most of its servers \
             loses up to two minutes of acknowledged events"
        );
        let repository =
            Arc::new(Repository::new(state.clone(), config.settings.builder.clone(), host.clone()));
        let runtime = tokio::runtime::Handle::current();
        let common = Arc::new(Common {
            config,
            host,
            nats,
            log,
            state,
            cache,
            repository,
            runtime,
            grown: Default::default(),
        });
        common.found().await?;
        let session = loop {
            let session = Session::observe(&common).await?;
            match session.join_and_deploy().await {
                Ok(()) => break session,
                Err(Error::Unavailable(cause)) if session.is_over() => tracing::warn!(cause, "joining again"),
                Err(error) => {
                    session.withdraw().await;
                    return Err(error);
                }
            }
        };
        session.outbox.take_input(true);
        let (version, id, kind) = session.look(|it| (it.version(), it.id, it.kind));
        let first = session.unless_over(async { Ok(common.repository.at_least(version).await) }).await?;
        tracing::info!(node = common.config.node_name, "joined the cluster");
        Ok(Arc::new(Self { common, session: session.into(), first, id, kind }))
    }

    /// Joins again whenever this node has been fenced, until it has left or cannot go on.
    pub async fn stay(&self) -> Result<()> {
        let mut end = self.session().over().await;
        loop {
            match end {
                End::Left => return Ok(()),
                End::Failed(error) => return Err(error),
                End::Rejoin(cause) => {
                    tracing::warn!(cause, "this node is out of the cluster, and joins again")
                }
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            end = self.rejoin().await.unwrap_or_else(End::from);
        }
    }

    async fn rejoin(&self) -> Result<End> {
        let session = Session::observe(&self.common).await?;
        if session.directory.read().id != self.id {
            return Err(Error::Refused("the cluster in NATS has been replaced by another".to_owned()));
        }
        if session.is_foreign().await? {
            return Err(crate::deploy::other_binary());
        }
        session.join(None).await?;
        session.outbox.take_input(true);
        *self.session.write() = session.clone();
        tracing::info!("joined the cluster");
        Ok(session.over().await)
    }

    /// Hands its partitions over.
    pub async fn leave(&self) {
        self.session().leave().await;
    }

    pub(crate) fn session(&self) -> Arc<Session> {
        self.session.read().clone()
    }

    pub(crate) fn current(&self) -> Current {
        self.common.repository.current.borrow().as_ref().unwrap_or(&self.first).clone()
    }

    pub fn served(&self) -> Arc<dyn Served> {
        self.common.repository.current.borrow().as_ref().unwrap_or(&self.first).served.clone()
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn clock(&self) -> Clock {
        self.kind
    }

    /// `None` while an event clock has had no time.
    pub fn now(&self) -> Option<Millis> {
        let session = self.session();
        session.directory.read().clock.max((self.kind == Clock::Arrival).then(|| session.wall()))
    }

    /// Changes when the log has more events.
    pub fn grown(&self) -> watch::Receiver<()> {
        self.common.grown.subscribe()
    }

    /// Says why this node cannot take events now.
    pub fn health(&self) -> std::result::Result<(), String> {
        let session = self.session();
        match session.outbox.silence() {
            _ if session.is_over() => Err("this node is out of the cluster".to_owned()),
            silence if silence > MAX_SILENCE => {
                Err(self.common.nats.trouble().unwrap_or_else(|| "JetStream is slow to answer".to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// About how much memory the instances on this node take.
    pub fn held_bytes(&self) -> usize {
        self.session().held_bytes.iter().map(|bytes| bytes.load(Ordering::Relaxed)).sum()
    }

    pub fn status(&self) -> Status {
        let session = self.session();
        let directory = session.directory.read();
        let name_of = |node: Option<u64>| Some(directory.members.get(&node?)?.profile.name.clone());
        let mut nodes: Vec<_> = (directory.members.iter())
            .map(|(&id, member)| NodeStatus {
                name: member.profile.name.clone(),
                url: member.profile.url.clone(),
                is_this: id == session.id,
                is_draining: member.is_draining,
                partitions: (0..)
                    .zip(&directory.seats)
                    .filter(|(_, seat)| seat.owner == Some(id))
                    .map(|(partition, _)| partition)
                    .collect(),
            })
            .collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let partitions = directory.seats.iter().map(|seat| {
            let (lag_bytes, lag_ms) = directory.lag_after(seat.settled);
            PartitionStatus { node: name_of(seat.owner), moving_to: name_of(seat.heir), lag_bytes, lag_ms }
        });
        Status {
            name: self.common.config.connection.name.clone(),
            position: directory.head.position,
            nodes,
            partitions: partitions.collect(),
        }
    }

    /// `None` unless the source or sink with this name is to run on this node.
    pub fn duty(&self, name: &str) -> Option<Duty> {
        self.duty_at(
            (xxhash_rust::xxh3::xxh3_64(name.as_bytes()) % self.session().duties.len() as u64) as u16,
        )
    }

    pub(crate) fn duty_at(&self, partition: u16) -> Option<Duty> {
        let session = self.session();
        session.duties[usize::from(partition)].fetch_add(1, Ordering::SeqCst);
        Some(Duty { session, partition }).filter(Duty::is_held)
    }

    /// Each sink with its cursor, and whether it failed there.
    pub fn sinks(&self) -> Vec<(String, (Id, bool))> {
        self.session().directory.read().sinks.clone().into_iter().collect()
    }

    /// About how much of the log follows a position, going by the mean size of its messages.
    pub fn bytes_after(&self, position: u64) -> u64 {
        let head = self.session().directory.read().head;
        (head.position + 1).saturating_sub(position) * (head.bytes / head.position.max(1))
    }

    /// What the [`Host`] of each node that answers has to say, with the node's name.
    pub async fn reports(&self) -> Vec<(String, Vec<u8>)> {
        let session = self.session();
        let members: Vec<_> = session
            .directory
            .read()
            .members
            .iter()
            .map(|(id, member)| (*id, member.profile.name.clone()))
            .collect();
        let ask = async |(id, name)| Some((name, session.ask_node(id, Question::Report).await.ok()??));
        join_all(members.into_iter().map(ask)).await.into_iter().flatten().collect()
    }
}
