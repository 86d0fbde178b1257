//! The desk has what exists once for a server or a cluster: the registry, the subscriptions to us and to sensors, and the index of the history.
//!
//! It is in memory, and stored as notes in the log. In a cluster it is open on one node, to which the others send errands.

mod calls;
mod courier;
mod errand;
mod indexing;
mod journal;
mod monitor;
mod sensors;
mod subscriptions;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use eventlets_history::Index;
use eventlets_model::family;
use eventlets_registry::Registry;
use eventlets_store::Position;
use parking_lot::{Mutex, RwLock};

pub(crate) use calls::{Caller, answer_hook, invoke};
pub(crate) use errand::{Errand, Message, Patience, run_errand};
pub(crate) use subscriptions::{Subscriptions, rights_of};

use crate::backend::Duty;
use crate::deployed::Deployed;
use crate::problem::Problem;
use crate::shared::{Ending, Shared};
use crate::{Clock, wall_time};
use journal::Journal;

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Where the desk is, if it is open on this node.
#[derive(Default)]
pub(crate) struct Office {
    desk: RwLock<Option<Arc<Desk>>>,
    /// Retention must spare the log from here on, which until the subscriptions have been read is all.
    kept_from: AtomicU64,
    /// How far the index and the live subscriptions have read.
    indexed: AtomicU64,
    dispatched: AtomicU64,
}

impl Office {
    pub fn desk(&self) -> Option<Arc<Desk>> {
        self.desk.read().clone()
    }

    pub fn earliest(&self) -> Position {
        self.kept_from.load(Ordering::Relaxed)
    }
}

pub(crate) struct Desk {
    shared: Arc<Shared>,
    journal: Arc<Journal>,
    registry: Mutex<Registry>,
    pub subscriptions: Arc<Subscriptions>,
    pub sensors: sensors::Sensors,
    pub index: Option<Arc<Index>>,
    closing: Arc<Ending>,
}

/// Opens it whenever it is this node's duty, until the server stops.
pub(crate) async fn keep(shared: &Arc<Shared>, url: &str) {
    while !shared.ending.is_stopping() {
        if let Some(duty) = shared.duty_of_notes()
            && let Err(problem) = open(shared, &duty, url).await
            && !shared.ending.is_stopping()
        {
            tracing::warn!(
                error = problem.detail,
                "the registry and the subscriptions are closed, and will be opened again"
            );
            tokio::time::sleep(20 * LOOK_EVERY).await;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn open(shared: &Arc<Shared>, duty: &Duty, url: &str) -> Result<(), Problem> {
    let notes = tokio::select! {
        notes = shared.notes(duty) => notes?,
        () = shared.ending.stopping() => return Ok(()),
    };
    let (journal, closing) = (Arc::<Journal>::default(), Arc::<Ending>::default());
    let entries = notes.iter().filter_map(|(name, value)| Some((name.as_str(), &value.as_ref()?[..])));
    let desk = Arc::new(Desk {
        shared: shared.clone(),
        registry: Registry::open(entries).map_err(Problem::internal)?.into(),
        subscriptions: Subscriptions::open(shared, &journal, &closing, &notes)?,
        sensors: sensors::Sensors::open(&notes).map_err(Problem::internal)?,
        index: shared.config.keeps_index.then(Arc::default),
        journal,
        closing,
    });
    let subscriptions = desk.subscriptions.clone();
    let mut dispatching = tokio::task::spawn_blocking(move || subscriptions.dispatch(notes));
    indexing::start(&desk);
    *shared.office.desk.write() = Some(desk.clone());

    let stay = async {
        let lost = async {
            while duty.is_held() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let dispatched = tokio::select! {
            () = lost => None,
            () = shared.ending.stopping() => None,
            () = desk.closing.stopping() => None,
            () = monitor::watch(&desk) => None,
            () = sensors::watch(&desk, url) => None,
            dispatched = &mut dispatching => Some(dispatched),
        };
        *shared.office.desk.write() = None;
        desk.closing.stop();
        let dispatched = if let Some(dispatched) = dispatched { dispatched } else { dispatching.await };
        desk.subscriptions.close().await;
        desk.journal.close();
        dispatched.map_err(Problem::internal)?
    };
    let write = async {
        let written = desk.journal.write_all(shared, duty).await;
        desk.closing.stop();
        written
    };
    // A cluster that cannot be reached must not keep a node from stopping.
    let overdue = async {
        shared.ending.stopping().await;
        tokio::time::sleep(Duration::from_secs(10)).await;
    };
    tokio::select! {
        (stayed, written) = futures_util::future::join(stay, write) => written.and(stayed),
        () = overdue => Ok(()),
    }
}

fn names_registry_events(deployed: &Deployed) -> bool {
    let filters = deployed.app.prototypes().iter().flat_map(|prototype| prototype.subscriptions());
    filters
        .flat_map(|filter| filter.named_types())
        .any(|name| family::is_a(name, family::REGISTRY_EVENT) && !family::is_a(name, family::USER_EVENT))
}

impl Desk {
    /// Gives the result once all that `work` has done or seen is stored.
    pub async fn with_registry<T>(
        &self,
        work: impl FnOnce(&mut Registry) -> eventlets_registry::Result<T>,
    ) -> Result<T, Problem> {
        let (deployed, known) = (self.shared.deployed(), self.registry.lock().app_version());
        let versions = if deployed.version > known { self.shared.versions().await? } else { Vec::new() };
        let clock = if self.shared.clock == Clock::Event { self.shared.now().await? } else { None };
        let result = {
            let (mut registry, now) = (self.registry.lock(), wall_time());
            registry.set_time(now, clock.unwrap_or(now));
            for version in versions {
                if version.number == deployed.version && names_registry_events(&deployed) {
                    registry.begin_use();
                }
                let eventlets = version.eventlets.iter().map(String::as_str).zip(version.fingerprints);
                let is_part = |name| {
                    deployed
                        .app
                        .prototype(name)
                        .and_then(|it| it.part_of.as_deref())
                        .is_some_and(|whole| whole != name)
                };
                registry.follow_app(
                    version.number,
                    version.wall,
                    eventlets.filter(|(name, _)| !is_part(name)),
                );
            }
            let result = work(&mut registry);
            let outcome = registry.take_outcome();
            self.journal.add(outcome.entries, outcome.events);
            result
        };
        self.journal.stored().await?;
        Ok(result?)
    }

    /// How many bytes of the log the index, and the live subscriptions, have yet to read.
    pub fn lags(&self) -> [Option<u64>; 2] {
        let Office { indexed, dispatched, .. } = &self.shared.office;
        let lag = |position: &AtomicU64| {
            self.shared.bytes_after(eventlets_node::Id::first_at(position.load(Ordering::Relaxed)))
        };
        [self.index.as_ref().map(|_| lag(indexed)), Some(lag(dispatched))]
    }

    /// Waits until all changes so far are stored.
    pub async fn stored(&self) -> Result<(), Problem> {
        self.journal.stored().await
    }
}
