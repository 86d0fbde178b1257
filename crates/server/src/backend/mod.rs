//! All that the API asks of the engine, be that one node in this process or a cluster.

mod clustered;
mod connectors;
mod local;
mod notes;
mod past;

use std::any::Any;
use std::sync::Arc;

use eventlets_cluster::{Candidate, Cluster, Intake, Reading};
use eventlets_engine::App;
use eventlets_model::{Block, KeyBuf, Millis};
use eventlets_node::{
    Action, Done, Found, Id, Idempotency, InstanceSearch, Letter, LetterCause, LetterSearch, Offsets, Order,
    Plan, Prepared, Receipt, Version,
};
use serde_bytes::ByteBuf;

pub(crate) use clustered::ClusterHost;
pub(crate) use connectors::{Duty, SinkStatus};
pub(crate) use local::Local;

use crate::deployed::Deployed;
use crate::driver::Turn;
use crate::metrics::{Tally, readings};
use crate::problem::Problem;
use crate::shared::Shared;
use crate::{Clock, Files, wall_time};

type Result<T> = std::result::Result<T, Problem>;

const MAX_SPARE_BLOCKS: usize = 64;
const MAX_SPARE_BYTES: usize = 1 << 20;

pub(crate) enum Backend {
    Local(Arc<Local>),
    Cluster(Arc<Cluster>),
}

/// A batch that has been routed.
pub(crate) enum Batch {
    Local(Arc<Local>, Prepared),
    Cluster(Arc<Cluster>, Intake),
}

impl Batch {
    pub fn set(
        &mut self,
        unreadable: Vec<LetterCause>,
        idempotency: Option<Idempotency>,
        offsets: Option<(String, Offsets)>,
    ) {
        match self {
            Self::Local(_, prepared) => {
                (prepared.unreadable, prepared.idempotency, prepared.offsets) =
                    (unreadable, idempotency, offsets)
            }
            Self::Cluster(_, intake) => intake.set(unreadable, idempotency, offsets),
        }
    }
}

impl Shared {
    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        if let Backend::Cluster(cluster) = &self.backend { Some(cluster) } else { None }
    }

    pub fn deployed(&self) -> Arc<Deployed> {
        match &self.backend {
            Backend::Local(local) => local.deployed.read().clone(),
            Backend::Cluster(cluster) => {
                let served: Arc<dyn Any> = cluster.served();
                served
                    .downcast_ref::<clustered::InService>()
                    .expect("the cluster serves only what its host made")
                    .deployed
                    .clone()
            }
        }
    }

    /// Catches up with all that any node has acknowledged.
    pub async fn sync(&self) -> Result<()> {
        if let Some(cluster) = self.cluster() {
            cluster.sync().await?;
        }
        Ok(())
    }

    /// Waits until the log has all that those events lead to, as a single server's has when it acknowledges them.
    pub async fn settle(&self) -> Result<()> {
        if let Some(cluster) = self.cluster() {
            cluster.settle().await?;
        }
        Ok(())
    }

    /// It needs no state, and so is done on the thread that decoded the events.
    pub fn prepare(&self, block: Block) -> Batch {
        match &self.backend {
            Backend::Local(local) => Batch::Local(local.clone(), Prepared::new(&self.deployed().app, block)),
            Backend::Cluster(cluster) => Batch::Cluster(cluster.clone(), cluster.prepare(block)),
        }
    }

    /// Also says whether the receipt is that of an earlier batch. `held` is kept for as long as the events are.
    pub async fn publish(&self, batch: Batch, held: impl Send + 'static) -> Result<(Receipt, bool)> {
        match batch {
            Batch::Local(local, prepared) => {
                self.limits.backlog.note_arrival();
                local.publish(prepared, held).await
            }
            Batch::Cluster(cluster, intake) => {
                let (receipt, is_repeat, block) = cluster.publish(intake).await?;
                self.keep_spare(Some(block).filter(|block| block.text_len() < MAX_SPARE_BYTES));
                Ok((receipt, is_repeat))
            }
        }
    }

    pub fn keep_spare(&self, blocks: impl IntoIterator<Item = Block>) {
        let mut spare_blocks = self.spare_blocks.lock();
        spare_blocks.extend(blocks);
        spare_blocks.truncate(MAX_SPARE_BLOCKS);
    }

    pub async fn act(&self, action: Action) -> Result<Done> {
        match &self.backend {
            Backend::Local(local) => local.ask(Turn::Command, |driver| driver.node.act(action)).await,
            Backend::Cluster(cluster) => Ok(cluster.act(action).await?),
        }
    }

    /// Returns how many instances obeyed.
    pub async fn sweep(&self, orders: Vec<Order>) -> Result<u64> {
        match &self.backend {
            Backend::Local(local) => local.sweep(orders).await,
            Backend::Cluster(cluster) => Ok(cluster.sweep(orders).await?),
        }
    }

    /// The record of an instance.
    pub async fn peek(&self, eventlet: String, key: KeyBuf) -> Result<Option<Vec<u8>>> {
        match &self.backend {
            Backend::Local(local) => {
                local.ask(Turn::Read, move |driver| driver.node.peek(&eventlet, key)).await
            }
            Backend::Cluster(cluster) => Ok(cluster.peek(eventlet, key).await?.map(ByteBuf::into_vec)),
        }
    }

    pub async fn instances(&self, search: InstanceSearch) -> Result<Found<String, ByteBuf>> {
        match &self.backend {
            Backend::Local(local) => {
                let snapshot = local.ask(Turn::Read, |driver| {
                    Ok((driver.node.engine().app().clone(), driver.node.instances()?))
                });
                let (app, view) = snapshot.await?;
                self.blocking(&self.limits.scans, move || Ok(search.run(&view, &app)?)).await
            }
            Backend::Cluster(cluster) => {
                let _permit = self.limits.scans.acquire().await;
                Ok(cluster.instances(search).await?)
            }
        }
    }

    pub async fn letters(&self, search: LetterSearch) -> Result<Found<Id, Letter>> {
        match &self.backend {
            Backend::Local(local) => self.read_papers(local, move |papers| search.run(papers)).await,
            Backend::Cluster(cluster) => {
                let _permit = self.limits.scans.acquire().await;
                Ok(cluster.letters(search).await?)
            }
        }
    }

    async fn read_papers<T: Send + 'static>(
        &self,
        local: &Local,
        read: impl FnOnce(&eventlets_store::View) -> eventlets_node::Result<T> + Send + 'static,
    ) -> Result<T> {
        let papers = local.ask(Turn::Read, |driver| Ok(driver.node.papers())).await?;
        self.blocking(&self.limits.scans, move || Ok(read(&papers)?)).await
    }

    /// In the order of the eventlets' names.
    pub async fn readings(&self) -> Result<Vec<Reading>> {
        match &self.backend {
            Backend::Local(local) => local.ask(Turn::Read, |driver| Ok(readings(driver))).await,
            Backend::Cluster(cluster) => Ok(cluster.readings().await?),
        }
    }

    /// One for each node.
    pub async fn tallies(&self) -> Vec<Tally> {
        match self.cluster() {
            None => vec![self.metrics.tally()],
            Some(cluster) => Self::reports(cluster).await.map(|(_, report)| report.tally).collect(),
        }
    }

    /// How long the oldest events that have yet to be handled have waited.
    pub fn lag_ms(&self) -> Millis {
        match self.cluster() {
            None => self.limits.backlog.age().as_millis() as Millis,
            Some(cluster) => cluster.status().partitions.iter().map(|each| each.lag_ms).max().unwrap_or(0),
        }
    }

    /// The inner error says why the instances cannot be taken over.
    pub async fn deploy(
        &self,
        base: u64,
        (files, app): (Files, Arc<App>),
        migrates: bool,
        is_dry_run: bool,
    ) -> Result<std::result::Result<Plan, String>> {
        // What this server lacks for it, such as a secret, is told apart from a refusal.
        let next =
            Deployed::new(base + 1, app, files, self.clock, &self.config).map_err(Problem::unprocessable)?;
        match &self.backend {
            Backend::Local(local) => {
                local
                    .order(Turn::Input, move |driver, reply| driver.deploy(next, migrates, is_dry_run, reply))
                    .await
            }
            Backend::Cluster(cluster) => match cluster
                .deploy(Candidate { base, files: next.files, app: next.app, migrates, is_dry_run })
                .await
            {
                Err(eventlets_cluster::Error::Refused(refusal)) => Ok(Err(refusal)),
                other => Ok(Ok(other?)),
            },
        }
    }

    pub async fn versions(&self) -> Result<Vec<Version>> {
        match &self.backend {
            Backend::Local(local) => self.read_papers(local, eventlets_node::versions).await,
            Backend::Cluster(cluster) => Ok(cluster.versions().await?),
        }
    }

    pub async fn files(&self, version: u64) -> Result<Option<Files>> {
        match &self.backend {
            Backend::Local(local) => {
                self.read_papers(local, move |papers| {
                    Ok(eventlets_node::version(papers, version)?.map(|it| it.files()))
                })
                .await
            }
            Backend::Cluster(cluster) => Ok(cluster.files(version).await?),
        }
    }

    /// `None` while an event clock has had no time.
    pub async fn now(&self) -> Result<Option<Millis>> {
        let is_arrival = self.clock == Clock::Arrival;
        match &self.backend {
            Backend::Local(local) => {
                local
                    .ask(Turn::Read, move |driver| {
                        Ok(driver.node.now().max((is_arrival && !driver.node.is_busy()).then(wall_time)))
                    })
                    .await
            }
            Backend::Cluster(cluster) => Ok(cluster.now()),
        }
    }

    /// To `by` after `time`, or after the present. `None` if there is no such time.
    pub async fn advance(&self, time: Option<Millis>, by: Millis) -> Result<Option<Millis>> {
        match &self.backend {
            Backend::Local(local) => local.advance(time, by).await,
            Backend::Cluster(cluster) => match local::target_of(time.or(cluster.now()), by) {
                Some(target) => Ok(cluster.advance(target).await?),
                None => Ok(None),
            },
        }
    }
}
