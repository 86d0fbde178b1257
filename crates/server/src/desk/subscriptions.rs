//! All subscriptions, and the thread of their dispatcher.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use eventlets_gate::{Grant, Role};
use eventlets_model::Millis;
use eventlets_node::Notes;
use eventlets_notify::{CURSOR, DELIVERED, Dispatcher, Host, PROGRESS, Rights, Subscription, TERMS, Terms};
use eventlets_store::Position;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, oneshot};

use super::courier::Couriers;
use super::journal::Journal;
use crate::problem::Problem;
use crate::shared::{Ending, Shared};
use crate::{Clock, wall_time};

const MAX_SUBSCRIPTIONS: usize = 100_000;
/// For a token that is no admin's.
const MAX_OF_ONE_TOKEN: usize = 1000;
const MAX_SLEEP: Duration = Duration::from_millis(100);
/// A large checkpoint adds a second for each megabyte.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// Without events the log may still grow, and its start move.
const IDLE_CHECKPOINT_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct Subscriptions {
    shared: Arc<Shared>,
    journal: Arc<Journal>,
    closing: Arc<Ending>,
    couriers: Arc<Couriers>,
    pub all: RwLock<BTreeMap<String, Arc<Subscription>>>,
    /// Those that the dispatcher has yet to hear of.
    changed: Mutex<Vec<Arc<Subscription>>>,
    /// Those who wait for a checkpoint, each with the position that it must have reached.
    savings: Mutex<Vec<(Position, oneshot::Sender<()>)>>,
    has_work: Notify,
    /// Wakes all who wait to pull.
    pub has_posts: Notify,
}

pub(crate) fn rights_of(grant: &Grant) -> Rights {
    Rights { is_admin: grant.has(Role::Admin), types: grant.types().map(<[String]>::to_vec) }
}

fn note<'a>(notes: &'a Notes, kind: &str, id: &str) -> Option<&'a [u8]> {
    Some(notes.get(&format!("{kind}{id}"))?.as_ref()?)
}

impl Subscriptions {
    pub(super) fn open(
        shared: &Arc<Shared>,
        journal: &Arc<Journal>,
        closing: &Arc<Ending>,
        notes: &Notes,
    ) -> Result<Arc<Self>, Problem> {
        let (all, changed, savings, has_work, has_posts) = Default::default();
        let (shared, journal, closing, couriers) =
            (shared.clone(), journal.clone(), closing.clone(), Couriers::new(shared, closing));
        let it =
            Arc::new(Self { shared, journal, closing, couriers, all, changed, savings, has_work, has_posts });
        let mut all = BTreeMap::new();
        for id in notes.keys().filter_map(|name| name.strip_prefix(TERMS)) {
            let terms = serde_json::from_slice(note(notes, TERMS, id).unwrap_or_default());
            let terms = terms
                .map_err(|error| Problem::internal(format!("cannot read the subscription {id}: {error}")))?;
            let delivered =
                note(notes, DELIVERED, id).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            all.insert(id.to_owned(), it.make(id.to_owned(), terms, delivered.unwrap_or(0)));
        }
        // A checkpoint may have crossed a removal.
        let is_orphan = |name: &&String| name.strip_prefix(PROGRESS).is_some_and(|id| !all.contains_key(id));
        it.note(notes.keys().filter(is_orphan).map(|name| (name.clone(), None)).collect());
        *it.all.write() = all;
        Ok(it)
    }

    fn make(self: &Arc<Self>, id: String, terms: Terms, delivered: u64) -> Arc<Subscription> {
        let grant = self.shared.access.named(&terms.owner).filter(|grant| grant.has(Role::Read));
        Subscription::new(id, terms, grant.map(|grant| rights_of(&grant)), delivered, self.clone())
    }

    pub fn add(
        self: &Arc<Self>,
        id: String,
        terms: Terms,
        is_admin: bool,
    ) -> Result<Arc<Subscription>, Problem> {
        let mut all = self.all.write();
        if all.len() >= MAX_SUBSCRIPTIONS {
            return Err(Problem::conflict(format!("a server has at most {MAX_SUBSCRIPTIONS} subscriptions")));
        }
        if !is_admin && all.values().filter(|it| it.terms().owner == terms.owner).count() >= MAX_OF_ONE_TOKEN
        {
            return Err(Problem::conflict(format!(
                "a token that is no admin's has at most {MAX_OF_ONE_TOKEN} subscriptions, ended ones included"
            )));
        }
        let subscription = self.make(id.clone(), terms, 0);
        all.insert(id, subscription.clone());
        drop(all);
        subscription.change(|_| true);
        Ok(subscription)
    }

    /// Stores what the live ones make of all events so far, for a backup that has no history to make it from again.
    pub(super) async fn save(&self) -> Result<(), Problem> {
        self.shared.settle().await?;
        let (done, when_done) = oneshot::channel();
        self.savings.lock().push((self.shared.log.end(), done));
        self.wake();
        tokio::select! {
            _ = when_done => {}
            () = self.closing.stopping() => {}
        }
        self.journal.stored().await
    }

    /// Lets deliveries that are under way finish, so that they need not be repeated.
    pub(super) async fn close(&self) {
        self.couriers.finish().await;
        self.all.write().clear();
        self.changed.lock().clear();
        self.has_posts.notify_waiters();
    }

    /// Until the desk closes. It blocks.
    pub(super) fn dispatch(self: Arc<Self>, notes: Notes) -> Result<(), Problem> {
        let (shared, all) = (&self.shared, Vec::from_iter(self.all.read().values().cloned()));
        let name = format!(
            "{:x}{}",
            shared.id,
            shared.cluster().map(|cluster| format!("/{}", cluster.origin())).unwrap_or_default()
        );
        let all = all.into_iter().map(|it| (it.clone(), note(&notes, PROGRESS, &it.id)));
        let mut dispatcher = Dispatcher::open(
            (shared.log.clone(), name),
            shared.clock == Clock::Arrival,
            self.clone(),
            note(&notes, CURSOR, ""),
            all,
        )?;
        drop(notes);
        let (mut synced, mut saved) = (shared.synced.clone(), (Instant::now(), CHECKPOINT_EVERY));
        shared.office.kept_from.store(dispatcher.position(), Ordering::Relaxed);
        loop {
            let is_last = self.closing.is_stopping();
            synced.mark_unchanged();
            let changed = std::mem::take(&mut *self.changed.lock());
            changed.into_iter().for_each(|subscription| dispatcher.update(subscription));
            let reached = if shared.clock == Clock::Arrival { wall_time() } else { Millis::MAX - 1 };
            let now = if dispatcher.next_due() <= reached && !is_last {
                shared.runtime.block_on(shared.now())?
            } else {
                None
            };
            let has_more = match dispatcher.work(now) {
                Err(_) if is_last => false,
                other => other?,
            };
            let is_reading = dispatcher.position() < Position::MAX;
            shared.office.dispatched.store(dispatcher.position(), Ordering::Relaxed);
            let waiting =
                Vec::from_iter(self.savings.lock().extract_if(.., |(end, _)| *end <= dispatcher.position()));
            if dispatcher.has_news() && (is_last || !waiting.is_empty() || saved.0.elapsed() > saved.1)
                || is_reading && saved.0.elapsed() > IDLE_CHECKPOINT_EVERY
            {
                saved = (
                    Instant::now(),
                    CHECKPOINT_EVERY + Duration::from_micros(dispatcher.checkpoint() as u64),
                );
                shared.office.kept_from.store(dispatcher.position(), Ordering::Relaxed);
            }
            waiting.into_iter().for_each(|(_, done)| _ = done.send(()));
            if is_last {
                return Ok(());
            }
            let until_due = Some(dispatcher.next_due().saturating_sub(wall_time()).max(1))
                .filter(|_| shared.clock == Clock::Arrival);
            let wait = async {
                tokio::select! {
                    Ok(()) = synced.changed(), if is_reading => {}
                    () = self.has_work.notified() => {}
                    () = self.closing.stopping() => {}
                    () = tokio::time::sleep(until_due.map_or(MAX_SLEEP, |ms| MAX_SLEEP.min(Duration::from_millis(ms as u64)))) => {}
                }
            };
            if !has_more {
                shared.runtime.block_on(wait);
            }
        }
    }
}

impl Host for Subscriptions {
    fn note(&self, notes: Vec<(String, Option<Vec<u8>>)>) {
        self.journal.add(notes, Vec::new());
    }

    fn posted(&self, subscription: &Arc<Subscription>) {
        match subscription.terms().delivery.is_pushed() {
            true => self.couriers.send(subscription),
            false => self.has_posts.notify_waiters(),
        }
    }

    fn changed(&self, subscription: &Arc<Subscription>) {
        if subscription.is_removed() {
            self.all.write().remove(&subscription.id);
        }
        self.changed.lock().push(subscription.clone());
        self.wake();
    }

    fn wake(&self) {
        self.has_work.notify_one();
    }
}
