//! The outbox: each sink follows the log from a cursor of its own, on a thread of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use eventlets_connect::Outgoing;
use eventlets_engine::Delivery;
use eventlets_node::{Id, Kinds, Subscription};
use eventlets_store::Position;
use parking_lot::Mutex;

use crate::backend::Duty;
use crate::backoff::Backoff;
use crate::deployed::Deployed;
use crate::shared::Shared;

/// Progress is logged this often at most. A crash repeats what was delivered since.
const NOTE_EVERY: Duration = Duration::from_millis(100);
/// It is also logged after so much of the log that held nothing for the sink. In a cluster, whose positions are not
/// bytes and whose log always grows, it is after so long.
const NOTE_AFTER_BYTES: u64 = 64 << 20;
const NOTE_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Progress {
    pub cursor: Id,
    pub delivered: u64,
    pub failures: u64,
    /// Why the last attempt failed, if it did.
    pub error: Option<String>,
    /// When it was last logged, and the cursor, the deliveries and whether it failed then.
    noted: (Instant, Id, u64, bool),
}

impl Progress {
    /// The cursor and whether it fails, if that is worth logging. `is_overdue` is told the last note's time and cursor, and the present one.
    fn take_note(
        &mut self,
        is_last: bool,
        is_overdue: impl Fn(Instant, Id, Id) -> bool,
    ) -> Option<(Id, bool)> {
        let Self { cursor, delivered, noted, error, .. } = self;
        let is_due = *delivered > noted.2 && (is_last || noted.0.elapsed() > NOTE_EVERY);
        (is_due || error.is_some() != noted.3 || is_overdue(noted.0, noted.1, *cursor)).then(|| {
            *noted = (Instant::now(), *cursor, *delivered, error.is_some());
            (*cursor, error.is_some())
        })
    }
}

#[derive(Default)]
pub(crate) struct Sinks(Mutex<BTreeMap<String, Arc<Mutex<Progress>>>>);

impl Sinks {
    /// Starts those that are new to this node. The others go on, or end if they are gone.
    pub fn set(&self, cursors: BTreeMap<String, (Id, bool)>, shared: &Arc<Shared>) {
        let mut sinks = self.0.lock();
        // One that has ended has lost its duty, unless the server stops and has yet to log how far it got.
        sinks.retain(|name, progress| {
            cursors.contains_key(name) && (Arc::strong_count(progress) > 1 || shared.ending.is_stopping())
        });
        for (name, (cursor, is_failing)) in cursors {
            let Some(duty) = (!sinks.contains_key(&name)).then(|| shared.duty(&name)).flatten() else {
                continue;
            };
            // The last node to run it may have logged more since.
            let (cursor, is_failing) =
                duty.0.as_ref().and_then(|duty| duty.cursor(&name)).unwrap_or((cursor, is_failing));
            let noted = (Instant::now(), cursor, 0, is_failing);
            let error = is_failing.then(|| "it failed when it last ran".to_owned());
            let progress = Arc::new(Mutex::new(Progress { cursor, delivered: 0, failures: 0, error, noted }));
            sinks.insert(name.clone(), progress.clone());
            let sink = Sink { name, progress, shared: shared.clone(), duty };
            shared.runtime.spawn_blocking(move || sink.follow());
        }
    }

    pub fn list(&self) -> Vec<(String, Progress)> {
        self.0.lock().iter().map(|(name, progress)| (name.clone(), progress.lock().clone())).collect()
    }

    /// Retention must spare the log from here on. It spares all until the sinks of the app have started.
    pub fn earliest(&self, deployed: &Deployed) -> Position {
        let sinks = self.0.lock();
        let cursor = |name| sinks.get(name).map_or(0, |progress| progress.lock().cursor.position);
        let keeps = deployed.sinks.iter().filter(|(_, (_, delivery))| *delivery != Delivery::No);
        keeps.map(|(name, _)| cursor(name)).min().unwrap_or(Position::MAX)
    }

    /// The cursors that are worth logging.
    pub fn take_progress(&self, is_last: bool) -> Vec<(String, Id, bool)> {
        let take = |(name, progress): (&String, &Arc<Mutex<Progress>>)| {
            let note = progress
                .lock()
                .take_note(is_last, |_, noted, cursor| cursor.position > noted.position + NOTE_AFTER_BYTES);
            note.map(|(cursor, is_failing)| (name.clone(), cursor, is_failing))
        };
        self.0.lock().iter().filter_map(take).collect()
    }
}

struct Sink {
    name: String,
    progress: Arc<Mutex<Progress>>,
    shared: Arc<Shared>,
    duty: Duty,
}

impl Sink {
    fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.progress) > 1 && !self.shared.ending.is_stopping() && self.duty.is_held()
    }

    /// On a single server the driver comes for it.
    fn tell_cluster(&self, is_last: bool) {
        let Some(duty) = &self.duty.0 else { return };
        let note = self
            .progress
            .lock()
            .take_note(is_last, |time, noted, cursor| cursor > noted && time.elapsed() > NOTE_AFTER);
        note.into_iter()
            .for_each(|(cursor, is_failing)| duty.note_delivered(self.name.clone(), cursor, is_failing));
    }

    fn follow(&self) {
        let mut backoff = Backoff::default();
        while self.is_wanted() {
            let delivered = self.progress.lock().delivered;
            let Err(error) = self.deliver(&self.shared.deployed()) else { continue };
            let mut progress = self.progress.lock();
            let got_on = progress.delivered > delivered;
            progress.failures += 1;
            if progress.error.replace(error.clone()).is_none() {
                tracing::warn!(sink = self.name, error, "a sink fails, and will be retried");
            }
            drop(progress);
            self.tell_cluster(true);
            backoff.wait(got_on, &self.shared, || self.is_wanted());
        }
        self.tell_cluster(true);
    }

    /// Until it fails, or another version is deployed. A sink is absent from a failure until the next attempt.
    fn deliver(&self, deployed: &Deployed) -> Result<(), String> {
        let (log, mut synced) = (&*self.shared.log, self.shared.synced.clone());
        let (filter, delivery) =
            deployed.sinks.get(&self.name).cloned().ok_or("it is no longer configured")?;
        let mut outlet =
            deployed.connections.outlet(&self.name, &self.shared.client_name('o', &self.name))?;
        let Progress { cursor, error, .. } = self.progress.lock().clone();
        let (cursor, delivery) =
            (cursor.max(Id::first_at(log.start())), if error.is_some() { delivery } else { Delivery::Full });
        let (selects, time_fields) = (
            Arc::new(move |event: eventlets_model::Event<'_>| filter.matches(event)),
            &self.shared.settings.config.time_fields,
        );
        let mut subscription =
            Subscription::new(log, cursor, Kinds::Published, selects, delivery, time_fields);
        let is_current = || self.is_wanted() && self.shared.deployed().version == deployed.version;
        while is_current() {
            for events in
                subscription.poll().map_err(|error| error.to_string())?.chunks_mut(outlet.most_at_once())
            {
                let (Some(&(first, _)), Some(&(last, _)), true) =
                    (events.first(), events.last(), is_current())
                else {
                    return Ok(());
                };
                self.progress.lock().cursor = first;
                outlet.send(
                    &events
                        .iter_mut()
                        .map(|(id, json)| self.outgoing(*id, std::mem::take(json)))
                        .collect::<Vec<_>>(),
                )?;
                let mut progress = self.progress.lock();
                (progress.cursor, progress.delivered) =
                    (last.successor(), progress.delivered + events.len() as u64);
                self.note_health(&mut progress);
                drop(progress);
                self.tell_cluster(false);
            }
            self.progress.lock().cursor = subscription.cursor();
            self.tell_cluster(false);
            if subscription.is_at_end() {
                if outlet.is_connected()? {
                    self.note_health(&mut self.progress.lock());
                }
                let grown =
                    async { tokio::time::timeout(Duration::from_millis(200), synced.changed()).await };
                let _ = self.shared.runtime.block_on(grown);
            }
        }
        Ok(())
    }

    fn outgoing(&self, id: Id, json: Vec<u8>) -> Outgoing {
        // Ids start anew in each data folder, and are used again after a restore.
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&json, self.shared.id) as u32;
        Outgoing { id: format!("{id}-{hash:08x}"), json, routes: Vec::new() }
    }

    fn note_health(&self, progress: &mut Progress) {
        progress.error.take().inspect(|_| tracing::info!(sink = self.name, "a sink works again"));
    }
}
