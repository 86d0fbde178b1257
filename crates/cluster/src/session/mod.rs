//! One membership of a node in the cluster. A node that has been fenced drops it whole, and begins another.

mod join;
mod reader;
mod snapshot;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use eventlets_model::Millis;
use eventlets_node::{Done, Receipt};
use eventlets_store::{Cache, ErrorKind};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

pub(crate) use join::fence;
pub(crate) use snapshot::{Head, Snapshots};

use crate::blobs::Wait;
use crate::directory::Directory;
use crate::entry::{Entry, NodeId};
use crate::log::Log;
use crate::nats::{Nats, Stream};
use crate::outbox::{Guard, Outbox, Written};
use crate::partition::Workers;
use crate::repository::Repository;
use crate::{Config, Error, Host, Result, wall_time};

/// How long a request waits for JetStream or for a partition. It outlasts an election and a fail-over.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

/// What outlasts the sessions of a node.
pub(crate) struct Common {
    pub config: Config,
    pub host: Arc<dyn Host>,
    pub nats: Arc<Nats>,
    pub log: Stream,
    pub state: Stream,
    pub cache: Cache,
    pub repository: Arc<Repository>,
    pub runtime: tokio::runtime::Handle,
    /// Changes when the log has more events.
    pub grown: watch::Sender<()>,
}

#[derive(Clone)]
pub(crate) enum End {
    Left,
    Rejoin(String),
    Failed(Error),
}

impl End {
    pub fn fenced() -> Self {
        Self::Rejoin("its lease ran out, and the others have taken its partitions over".to_owned())
    }
}

impl From<Error> for End {
    /// What this node is too far behind for is mended by a new start.
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => Self::Rejoin(cause),
            Error::Node(eventlets_node::Error::Store(error)) if error.kind == ErrorKind::Gone => {
                Self::Rejoin(error.message)
            }
            other => Self::Failed(other),
        }
    }
}

pub(crate) struct Session {
    pub common: Arc<Common>,
    pub id: NodeId,
    pub directory: RwLock<Directory>,
    pub log: Log,
    pub outbox: Outbox,
    pub workers: Workers,
    /// By partition, how many sources and sinks run here because of it.
    pub duties: Vec<AtomicUsize>,
    /// By partition, about how much memory its instances take here.
    pub held_bytes: Vec<AtomicUsize>,
    /// Those of the batches in this node's last message.
    pub receipts: Mutex<VecDeque<Receipt>>,
    /// What has come of this node's open requests so far.
    results: Mutex<HashMap<u64, Vec<Done>>>,
    last_request: AtomicU64,
    /// The last position that the directory has had, and the last that is known to exist.
    applied: watch::Sender<u64>,
    wanted: watch::Sender<u64>,
    /// How far JetStream's clock is ahead of this machine's, at least.
    skew_ms: AtomicI64,
    end: watch::Sender<Option<End>>,
}

/// Collects the results of a request until it is dropped.
pub(crate) struct Expectation<'a> {
    session: &'a Session,
    pub request: u64,
}

impl Expectation<'_> {
    pub fn take(&self) -> Vec<Done> {
        self.session.results.lock().get_mut(&self.request).map(std::mem::take).unwrap_or_default()
    }
}

impl Drop for Expectation<'_> {
    fn drop(&mut self) {
        self.session.results.lock().remove(&self.request);
    }
}

impl Session {
    /// The lock is gone before the caller awaits anything.
    pub fn look<T>(&self, look: impl FnOnce(&Directory) -> T) -> T {
        look(&self.directory.read())
    }

    fn new(common: &Arc<Common>, directory: Directory) -> Self {
        let (outbox, workers, receipts, results, last_request, wanted, skew_ms, end) = Default::default();
        Self {
            common: common.clone(),
            id: crate::random(),
            log: Log::new(common.log.clone(), directory.head.position + 1),
            applied: watch::Sender::new(directory.head.position),
            duties: directory.seats.iter().map(|_| AtomicUsize::new(0)).collect(),
            held_bytes: directory.seats.iter().map(|_| AtomicUsize::new(0)).collect(),
            directory: directory.into(),
            outbox,
            workers,
            receipts,
            results,
            last_request,
            wanted,
            skew_ms,
            end,
        }
    }

    /// The first cause counts.
    pub fn finish(&self, end: End) {
        self.end.send_if_modified(|known| known.is_none() && known.replace(end).is_none());
        self.outbox.clear();
        self.workers.wake_all();
    }

    pub fn is_over(&self) -> bool {
        self.end.borrow().is_some()
    }

    pub async fn over(&self) -> End {
        self.end
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|end| end.clone())
            .unwrap_or(End::Left)
    }

    /// Runs a task until the session is over. Its own end is that of the session.
    pub fn spawn(self: &Arc<Self>, task: impl Future<Output = End> + Send + 'static) {
        let session = self.clone();
        self.common.runtime.spawn(async move {
            tokio::select! {
                end = task => session.finish(end),
                _ = session.over() => {}
            }
        });
    }

    /// JetStream's time of day, or a little less.
    pub fn wall(&self) -> Millis {
        wall_time() + self.skew_ms.load(Ordering::Relaxed)
    }

    pub async fn unless_over<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = work => result,
            end = self.over() => Err(match end {
                End::Failed(error) => error,
                End::Rejoin(cause) => Error::Unavailable(format!("this node is out of the cluster, as {cause}; what it was asked may or may not have been done")),
                End::Left => Error::Unavailable("this node has left the cluster; what it was asked may or may not have been done".to_owned()),
            }),
        }
    }

    /// For a request. `what` says what it waits for.
    pub async fn patiently<T>(&self, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(PATIENCE, self.unless_over(work)).await.unwrap_or_else(|_| {
            let cause = self
                .common
                .nats
                .trouble()
                .unwrap_or_else(|| "`eventlets cluster` shows what is behind".to_owned());
            Err(Error::Unavailable(format!("waited in vain for {what}; {cause}")))
        })
    }

    /// Waits until `look` finds something in the directory.
    pub async fn until<T>(&self, mut look: impl FnMut(&Directory) -> Option<T>) -> T {
        let mut applied = self.applied.subscribe();
        loop {
            if let Some(found) = look(&self.directory.read()) {
                return found;
            }
            let _ = applied.changed().await;
        }
    }

    /// Waits until the directory has had a message that exists.
    pub async fn reach(&self, position: u64) {
        if *self.applied.borrow() < position {
            self.wanted
                .send_if_modified(|wanted| std::mem::replace(wanted, position.max(*wanted)) < position);
            let _ = self.applied.subscribe().wait_for(|applied| *applied >= position).await;
        }
    }

    /// Waits until the directory has had all that was logged before now.
    pub async fn sync(&self) {
        self.reach(*self.log.stream.sequences().await.end()).await;
    }

    pub fn new_request(&self) -> u64 {
        self.last_request.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn expect(&self) -> Expectation<'_> {
        let request = self.new_request();
        self.results.lock().insert(request, Vec::new());
        Expectation { session: self, request }
    }

    /// `None` if the guard did not hold.
    pub async fn write_guarded(&self, entries: &[Entry], guard: Guard) -> Result<Option<Written>> {
        let written = self.outbox.submit(entries, guard);
        self.unless_over(async {
            match written.await {
                Ok(written) => Ok(written),
                // Only the end of the session drops it.
                Err(_) => std::future::pending().await,
            }
        })
        .await
    }

    /// Returns their position.
    pub async fn write(&self, entries: &[Entry]) -> Result<u64> {
        Ok(self.write_guarded(entries, Guard::default()).await?.map_or(0, |written| written.position))
    }
}

impl Wait for Session {
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.common.runtime.block_on(self.unless_over(work))
    }
}
