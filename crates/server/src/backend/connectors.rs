//! What sources and sinks need of the engine. In a cluster each runs on one node at a time.

use std::collections::BTreeMap;

use eventlets_node::{Id, Offsets, Receipt, decode};

use super::clustered::Report;
use super::{Backend, Batch, Result};
use crate::driver::{Turn, slice};
use crate::problem::Problem;
use crate::shared::Shared;
use crate::sources::Health;

/// The right to run a source, a sink or the desk. A single server always has it.
pub(crate) struct Duty(pub Option<eventlets_cluster::Duty>);

impl Duty {
    pub fn is_held(&self) -> bool {
        self.0.as_ref().is_none_or(eventlets_cluster::Duty::is_held)
    }
}

pub(crate) struct SinkStatus {
    pub name: String,
    pub node: Option<String>,
    pub lag_bytes: u64,
    pub delivered: u64,
    pub error: Option<String>,
}

impl Shared {
    pub fn duty(&self, name: &str) -> Option<Duty> {
        self.cluster().map_or(Some(Duty(None)), |cluster| Some(Duty(Some(cluster.duty(name)?))))
    }

    /// Where a source goes on.
    pub async fn offsets(&self, duty: &Duty, source: String) -> Result<Offsets> {
        match &self.backend {
            Backend::Local(local) => {
                local.ask(Turn::Input, move |driver| Ok(driver.node.offsets(&source))).await
            }
            Backend::Cluster(_) => Ok(duty.0.as_ref().map(|duty| duty.offsets(&source)).unwrap_or_default()),
        }
    }

    /// Takes the batch only if the source's offsets are still `before`: an earlier reader may have had one on its way.
    pub async fn publish_for(
        &self,
        duty: &Duty,
        source: String,
        before: Offsets,
        batch: Batch,
    ) -> Result<Receipt> {
        let overtaken = || Problem::conflict("another reader has moved its offsets");
        match batch {
            Batch::Local(local, prepared) => {
                self.limits.backlog.note_arrival();
                let taken = local.order(Turn::Input, move |driver, reply| {
                    let is_in_step = driver.node.offsets(&source) == before;
                    let receipt =
                        is_in_step.then(|| driver.node.take_events(prepared, &mut slice())).transpose()?;
                    driver.reply_once_handled(reply, receipt)
                });
                taken.await?.ok_or_else(overtaken)
            }
            Batch::Cluster(cluster, intake) => Ok(cluster
                .publish_for(duty.0.as_ref().ok_or_else(overtaken)?, &source, before, intake)
                .await?),
        }
    }

    /// How much of the log follows a cursor.
    pub fn bytes_after(&self, cursor: Id) -> u64 {
        self.cluster().map_or_else(
            || self.log.end().saturating_sub(cursor.position),
            |cluster| cluster.bytes_after(cursor.position),
        )
    }

    pub(super) async fn reports(
        cluster: &eventlets_cluster::Cluster,
    ) -> impl Iterator<Item = (String, Report)> {
        cluster
            .reports()
            .await
            .into_iter()
            .filter_map(|(node, bytes)| Some((node, decode(&bytes, String::new).ok()?)))
    }

    /// By name: its node in a cluster, and its health.
    pub async fn source_statuses(&self) -> BTreeMap<String, (Option<String>, Health)> {
        let Some(cluster) = self.cluster() else {
            return self.sources.list().into_iter().map(|(name, health)| (name, (None, health))).collect();
        };
        let homeless = Health { error: Some("no node runs it now".to_owned()), ..Health::default() };
        let mut all: BTreeMap<_, _> =
            self.deployed().sources.keys().map(|name| (name.clone(), (None, homeless.clone()))).collect();
        for (node, report) in Self::reports(cluster).await {
            all.extend(report.sources.into_iter().map(|(name, health)| (name, (Some(node.clone()), health))));
        }
        all
    }

    pub async fn sink_statuses(&self) -> Vec<SinkStatus> {
        let Some(cluster) = self.cluster() else {
            let status = |(name, progress): (_, crate::sinks::Progress)| SinkStatus {
                name,
                node: None,
                lag_bytes: self.bytes_after(progress.cursor),
                delivered: progress.delivered,
                error: progress.error,
            };
            return self.sinks.list().into_iter().map(status).collect();
        };
        let mut running = BTreeMap::new();
        for (node, report) in Self::reports(cluster).await {
            running.extend(
                report
                    .sinks
                    .into_iter()
                    .map(|(name, delivered, error)| (name, (Some(node.clone()), delivered, error))),
            );
        }
        let status = |(name, (cursor, _))| {
            let (node, delivered, error) =
                running.remove(&name).unwrap_or((None, 0, Some("no node runs it now".to_owned())));
            SinkStatus { name, node, lag_bytes: self.bytes_after(cursor), delivered, error }
        };
        cluster.sinks().into_iter().map(status).collect()
    }
}
