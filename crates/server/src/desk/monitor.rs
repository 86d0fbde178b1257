//! The quality monitor: probes the revisions that ask for it, and publishes what calls have shown. It also notices deployments.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use eventlets_registry::Bound;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::{Desk, names_registry_events};

const LOOK_EVERY: Duration = Duration::from_millis(50);
const MAX_IN_FLIGHT: usize = 256;

/// It never ends.
pub(super) async fn watch(desk: &Arc<Desk>) {
    // By revision: when its last probe began.
    let (mut probed, mut version) = (HashMap::<u64, (Instant, JoinHandle<()>)>::new(), 0);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let deployed = desk.shared.deployed();
        let is_wanted =
            std::mem::replace(&mut version, deployed.version) != version && names_registry_events(&deployed);
        let (is_in_use, has_news) =
            Some(desk.registry.lock()).map(|it| (it.is_in_use(), it.has_news(version))).unwrap_or_default();
        if is_wanted || is_in_use && has_news {
            let publish = desk.with_registry(|registry| {
                registry.begin_use();
                registry.publish_qualities();
                Ok(())
            });
            let _ = publish.await;
        }
        let registry = desk.registry.lock();
        let wanted: HashMap<_, _> =
            registry.probes().map(|it| (it.revision, Duration::from_millis(it.every_ms as u64))).collect();
        probed.retain(|revision, (began, task)| {
            !task.is_finished() || wanted.get(revision).is_some_and(|every| began.elapsed() < *every)
        });
        let room =
            MAX_IN_FLIGHT.saturating_sub(probed.values().filter(|(_, task)| !task.is_finished()).count());
        let due =
            Vec::from_iter(wanted.into_keys().filter(|revision| !probed.contains_key(revision)).take(room));
        for bound in due.into_iter().filter_map(|revision| registry.probe_target(revision)) {
            probed.insert(bound.revision, (Instant::now(), tokio::spawn(probe(desk.clone(), bound))));
        }
    }
}

async fn probe(desk: Arc<Desk>, bound: Bound) {
    let (shared, revision) = (desk.shared.clone(), bound.revision);
    let send = move || bound.probe(&shared.deployed().outbound, &|variable| shared.config.variable(variable));
    if let Ok(Some((failure, millis))) = tokio::task::spawn_blocking(send).await {
        let note = desk.with_registry(|registry| {
            registry.note_probe(revision, millis, failure);
            Ok(())
        });
        let _ = note.await;
    }
}
