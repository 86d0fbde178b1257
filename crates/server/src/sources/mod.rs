//! Each source reads its broker on a thread of its own. It acknowledges a batch once that is synced, and only
//! then takes the next, so a slow engine holds the broker back.

mod events;
mod sealed;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use eventlets_connect::{Inlet, Offsets};
use eventlets_private::OF_A_LATER_EPOCH;
use parking_lot::Mutex;

use crate::backend::Duty;
use crate::backoff::Backoff;
use crate::deployed::Deployed;
use crate::shared::Shared;
pub(crate) use events::Gathered;
pub(crate) use sealed::Opener;

const BATCH_MESSAGES: u64 = 1000;
const BATCH_BYTES: usize = 4 << 20;
/// How long a stop or a deployment goes unnoticed.
const PATIENCE: Duration = Duration::from_millis(200);
/// A trickle of messages does not keep a batch open for longer.
const LINGER: Duration = Duration::from_millis(10);
const CLOSE_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Health {
    pub is_connected: bool,
    /// Why the last connection ended, until there is another.
    pub error: Option<String>,
    pub messages: u64,
    pub failures: u64,
}

#[derive(Default)]
pub(crate) struct Sources(Mutex<BTreeMap<String, Arc<Mutex<Health>>>>);

impl Sources {
    /// Starts those of the deployed app that are new to this node. The others go on, or end if they are gone.
    pub fn update(&self, shared: &Arc<Shared>) {
        let (mut sources, deployed) = (self.0.lock(), shared.deployed());
        sources.retain(|name, health| deployed.sources.contains_key(name) && Arc::strong_count(health) > 1);
        for name in deployed.sources.keys() {
            let Some(duty) = (!sources.contains_key(name)).then(|| shared.duty(name)).flatten() else {
                continue;
            };
            let source = Source { name: name.clone(), health: Arc::default(), shared: shared.clone(), duty };
            sources.insert(name.clone(), source.health.clone());
            shared.runtime.spawn_blocking(move || source.follow());
        }
    }

    pub fn list(&self) -> Vec<(String, Health)> {
        self.0.lock().iter().map(|(name, health)| (name.clone(), health.lock().clone())).collect()
    }

    /// Lets a server that stops acknowledge what it has taken, which would otherwise come again.
    pub fn await_closing(&self) {
        let start = Instant::now();
        while start.elapsed() < CLOSE_WITHIN && self.list().iter().any(|(_, health)| health.is_connected) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

struct Source {
    name: String,
    health: Arc<Mutex<Health>>,
    shared: Arc<Shared>,
    duty: Duty,
}

impl Source {
    fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.health) > 1 && !self.shared.ending.is_stopping() && self.duty.is_held()
    }

    fn follow(&self) {
        let mut backoff = Backoff::default();
        while self.is_wanted() {
            let (start, messages) = (Instant::now(), self.health.lock().messages);
            let (result, mut health) = (self.read(&self.shared.deployed()), self.health.lock());
            let was_connected = std::mem::take(&mut health.is_connected);
            let Some(error) = result.err().filter(|_| !self.shared.ending.is_stopping()) else { continue };
            health.failures += 1;
            if health.error.replace(error.clone()).as_ref() != Some(&error) {
                tracing::warn!(source = self.name, error, "a source fails, and will be retried");
            }
            let got_on = health.messages > messages || was_connected && start.elapsed() > 10 * PATIENCE;
            drop(health);
            backoff.wait(got_on, &self.shared, || self.is_wanted());
        }
    }

    /// Until it fails, or a deployment changes it.
    fn read(&self, deployed: &Deployed) -> Result<(), String> {
        let (shared, name) = (&self.shared, self.name.clone());
        let settings = deployed.sources.get(&name).ok_or("it is no longer configured")?;
        let asked = shared.offsets(&self.duty, name);
        let mut saved = shared.runtime.block_on(asked).map_err(|problem| problem.detail)?;
        let (mut opener, mut version) =
            (Opener::new(settings, &deployed.app, &shared.config.app_folder)?, deployed.version);
        let routes = opener.as_mut().map(|opener| opener.routes(&saved));
        let mut inlet = deployed.connections.subscribe(
            &self.name,
            &shared.client_name('i', &self.name),
            &saved,
            routes,
        )?;
        // Where it starts must outlast a crash, or `latest` would mean a later time then.
        self.commit(Gathered::default(), &mut *inlet, &mut opener, &mut saved)?;
        tracing::info!(source = self.name, "a source is connected");
        let mut health = self.health.lock();
        (health.is_connected, health.error) = (true, None);
        drop(health);

        while let Some(current) = Some(shared.deployed())
            .filter(|current| self.is_wanted() && current.sources.get(&self.name) == Some(settings))
        {
            let is_new_app = std::mem::replace(&mut version, current.version) != version;
            if let Some(opener) = &mut opener
                && (opener.has_new_keys()? || is_new_app && !opener.serves(settings, &current.app))
            {
                break;
            }
            let (mut gathered, mut since) = (Gathered::default(), None::<Instant>);
            let ended = loop {
                if gathered.messages >= BATCH_MESSAGES
                    || gathered.bytes >= BATCH_BYTES
                    || since.is_some_and(|since| since.elapsed() > LINGER)
                {
                    break Ok(());
                }
                match inlet.receive(if since.is_some() { Duration::ZERO } else { PATIENCE }) {
                    Ok(Some(message)) => {
                        let is_named = current
                            .app
                            .contexts()
                            .is_some_and(|it| it.sources().any(|(name, _)| name == self.name));
                        let (source, event_type) =
                            ((self.name.as_str(), is_named), settings.event_type.as_deref());
                        match opener.as_mut().map(|opener| opener.open(&message)) {
                            None => gathered.add(source, event_type, &message, &current.reader),
                            Some(Ok(Some(opened))) => {
                                gathered.add(source, event_type, &opened, &current.reader)
                            }
                            Some(Ok(None)) => gathered.messages += 1,
                            // Nothing of this batch is acknowledged, so all of it comes again.
                            Some(Err(cause)) if cause == OF_A_LATER_EPOCH && settings.keeps_backlog() => {
                                inlet.close();
                                return opener.map_or(Ok(()), |opener| self.await_grant(opener, version));
                            }
                            Some(Err(cause)) => gathered.refuse(&self.name, &message, &cause),
                        }
                    }
                    other => break other.map(drop),
                }
                since.get_or_insert_with(Instant::now);
            };
            // A broker that keeps no track would not send these again, and one that does would send them twice.
            if ended.is_ok() || !inlet.redelivers() {
                self.commit(gathered, &mut *inlet, &mut opener, &mut saved)?;
            }
            ended?;
        }
        inlet.close();
        Ok(())
    }

    fn await_grant(&self, mut opener: Opener, version: u64) -> Result<(), String> {
        let error = format!(
            "it waits for a new grant, or has been revoked. It holds back a message, as {OF_A_LATER_EPOCH}"
        );
        tracing::warn!(source = self.name, error, "a source has stopped");
        let mut health = self.health.lock();
        (health.is_connected, health.error) = (false, Some(error));
        drop(health);
        while self.is_wanted() && self.shared.deployed().version == version && !opener.has_new_keys()? {
            std::thread::sleep(PATIENCE);
        }
        Ok(())
    }

    /// Logs the events, the offsets after them, and which sealed records have been had, as one.
    fn commit(
        &self,
        gathered: Gathered,
        inlet: &mut dyn Inlet,
        opener: &mut Option<Opener>,
        saved: &mut Offsets,
    ) -> Result<(), String> {
        let (Gathered { block, unreadable, messages, .. }, mut offsets) = (gathered, inlet.offsets());
        offsets.extend(opener.iter_mut().flat_map(Opener::take_seen));
        offsets.retain(|place, offset| saved.get(place) != Some(offset));
        if messages == 0 && offsets.is_empty() {
            return inlet.acknowledge();
        }
        let (shared, name, before, rejects) =
            (&self.shared, self.name.clone(), saved.clone(), unreadable.len());
        let mut batch = shared.prepare(block);
        saved.extend(offsets.clone());
        batch.set(unreadable, None, Some((name.clone(), offsets)).filter(|(_, moved)| !moved.is_empty()));
        let receipt = shared
            .runtime
            .block_on(shared.publish_for(&self.duty, name, before, batch))
            .map_err(|problem| problem.detail)?;
        shared.metrics.count_batch(&receipt, rejects);
        self.health.lock().messages += messages;
        inlet.acknowledge()
    }
}
