//! How an app is cut for a cluster: its instances into partitions, and its eventlets into stages.
//!
//! Each stage has a clock of its own, which follows that of the stage before. So a published event reaches a
//! later stage at the time of its publication, as it would within one engine.

use std::sync::Arc;

use eventlets_model::Key;
use eventlets_model::key::stable_name_hash;
use serde::{Deserialize, Serialize};

use crate::{App, Audience, Barrier, Network, PARTITIONS, Route};

pub const MAX_STAGES: u16 = 16;

/// The instances of one stage in one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lane {
    pub stage: u16,
    pub partition: u16,
}

pub struct Layout {
    app: Arc<App>,
    partitions: u16,
    /// By eventlet.
    stages: Vec<u16>,
    stage_count: u16,
    /// By eventlet, the one partition of those whose barrier admits a single instance at a time.
    pinned: Vec<Option<u16>>,
}

impl Layout {
    /// By eventlet: after all that are known to feed it, but for one link of each cycle.
    pub fn stages_of(app: &App) -> Vec<u16> {
        Network::likely(app)
            .levels()
            .into_iter()
            .map(|level| level.min(usize::from(MAX_STAGES - 1)) as u16)
            .collect()
    }

    pub fn new(app: Arc<App>, partitions: u16, mut stages: Vec<u16>) -> Self {
        let stage_count = stages.iter().max().map_or(1, |last| last + 1);
        stages.resize(app.prototypes().len(), 0);
        let pin = |prototype: &crate::Prototype| {
            (prototype.barrier == Some(Barrier::Each))
                .then(|| (stable_name_hash(&prototype.name) % u64::from(partitions)) as u16)
        };
        Self { pinned: app.prototypes().iter().map(pin).collect(), app, partitions, stages, stage_count }
    }

    pub fn app(&self) -> &Arc<App> {
        &self.app
    }

    pub fn partitions(&self) -> u16 {
        self.partitions
    }

    pub fn stage_count(&self) -> u16 {
        self.stage_count
    }

    #[inline]
    pub fn stage_of(&self, eventlet: u32) -> u16 {
        self.stages[eventlet as usize]
    }

    /// 0 for one that the app lacks.
    pub fn stage_named(&self, eventlet: &str) -> u16 {
        self.app.id_of(eventlet).map_or(0, |id| self.stages[id])
    }

    #[inline]
    pub fn lane(&self, route: &Route) -> Lane {
        let partition = self.pinned[route.eventlet as usize].unwrap_or(self.gather(route.partition()));
        Lane { stage: self.stage_of(route.eventlet), partition }
    }

    /// Whether what this eventlet publishes opens a barrier that every partition has.
    pub fn reaches_all(&self, publisher: u32) -> bool {
        let Audience::Monitor { eventlet, .. } = &self.app.prototypes()[publisher as usize].audience else {
            return false;
        };
        self.app.prototype(eventlet).is_some_and(|guarded| guarded.barrier == Some(Barrier::Once))
    }

    /// One that opens for each instance is only in the partition that has them all.
    pub fn has_barrier_in(&self, eventlet: &str, partition: u16) -> bool {
        self.app.prototype(eventlet).is_none_or(|guarded| guarded.barrier != Some(Barrier::Each))
            || self.partition_of(eventlet, "") == partition
    }

    pub fn partition_of(&self, eventlet: &str, key_text: &str) -> u16 {
        let hash = Key { text: key_text, shape: Default::default() }.stable_hash(stable_name_hash(eventlet));
        self.app
            .id_of(eventlet)
            .and_then(|id| self.pinned[id])
            .unwrap_or(self.gather((hash % u64::from(PARTITIONS)) as u16))
    }

    /// Each partition of a cluster is a run of the engine's.
    #[inline]
    fn gather(&self, fine: u16) -> u16 {
        (u32::from(fine) * u32::from(self.partitions) / u32::from(PARTITIONS)) as u16
    }
}
