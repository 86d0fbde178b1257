//! What a cluster needs of this server.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use eventlets_cluster::{Host, Served};
use eventlets_engine::{Answer, App, Ask, Delivery, Question, Target};
use eventlets_node::{Notice, encoded};
use serde::{Deserialize, Serialize};

use crate::deployed::Deployed;
use crate::metrics::{Counts, Tally};
use crate::notices::Notices;
use crate::shared::Shared;
use crate::sinks::Sinks;
use crate::sources::{Health, Sources};
use crate::{Clock, Config, Files};

pub(crate) struct ClusterHost {
    pub config: Arc<Config>,
    pub counts: Arc<Counts>,
    pub sources: Arc<Sources>,
    pub sinks: Arc<Sinks>,
    pub notices: Notices,
    /// It is set once the node has joined.
    pub shared: Arc<OnceLock<Arc<Shared>>>,
}

/// So that a report fits into a message of NATS.
const MAX_HISTOGRAMS: usize = 2000;

/// What one node has counted, and how its sources and sinks are.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub sources: Vec<(String, Health)>,
    /// Each with how many events it has delivered, and its error.
    pub sinks: Vec<(String, u64, Option<String>)>,
    pub tally: Tally,
}

impl Host for ClusterHost {
    fn serve(
        &self,
        version: u64,
        files: Files,
        app: Arc<App>,
        clock: Clock,
    ) -> Result<Arc<dyn Served>, String> {
        Ok(Arc::new(InService {
            deployed: Deployed::new(version, app, files, clock, &self.config)?.into(),
            shared: self.shared.clone(),
        }))
    }

    fn notice(&self, notice: Notice<'_>) {
        self.notices.log(notice);
    }

    fn note_latency(&self, eventlet: &str, latency: Duration) {
        self.counts.latencies.of(eventlet).observe(latency);
    }

    fn note_checkpoint(&self) {
        self.counts.checkpoints.inc();
    }

    fn report(&self) -> Vec<u8> {
        let sinks = self
            .sinks
            .list()
            .into_iter()
            .map(|(name, progress)| (name, progress.delivered, progress.error))
            .collect();
        let mut tally = self.counts.tally();
        tally.latencies.truncate(MAX_HISTOGRAMS);
        encoded(&Report { sources: self.sources.list(), sinks, tally })
    }

    fn errand(&self, errand: Vec<u8>) -> futures_util::future::BoxFuture<'static, Vec<u8>> {
        // It goes on even if the asker gives up.
        let task = tokio::spawn(crate::desk::run_errand(self.shared.get().cloned(), errand));
        Box::pin(async { task.await.unwrap_or_default() })
    }
}

pub(super) struct InService {
    pub deployed: Arc<Deployed>,
    shared: Arc<OnceLock<Arc<Shared>>>,
}

impl Served for InService {
    fn sinks(&self) -> Vec<(String, bool)> {
        self.deployed
            .sinks
            .iter()
            .map(|(name, (_, delivery))| (name.clone(), *delivery != Delivery::No))
            .collect()
    }

    fn concurrency(&self, target: Target, name: &str) -> usize {
        self.deployed.concurrency(target, name)
    }

    fn cached(&self, ask: &Ask) -> Option<Answer> {
        self.deployed.cached(ask)
    }

    fn answer(&self, question: &Question) -> Answer {
        self.deployed.answer(question, self.shared.wait())
    }
}
