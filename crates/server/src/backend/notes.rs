//! The notes of the desk, which the engine's node keeps with its own state.

use eventlets_model::Block;
use eventlets_node::{Notes, Prepared};

use super::{Backend, Duty, Result};
use crate::driver::Turn;
use crate::problem::Problem;
use crate::shared::Shared;

fn of_cluster(duty: &Duty) -> Result<&eventlets_cluster::Duty> {
    duty.0.as_ref().ok_or_else(|| Problem::internal("the duty is not one of the cluster"))
}

impl Shared {
    pub fn duty_of_notes(&self) -> Option<Duty> {
        self.cluster().map_or(Some(Duty(None)), |cluster| Some(Duty(Some(cluster.duty_of_notes()?))))
    }

    pub async fn notes(&self, duty: &Duty) -> Result<Notes> {
        match &self.backend {
            Backend::Local(local) => {
                let notebook = local.ask(Turn::Read, |driver| Ok(driver.node.notebook())).await?;
                self.blocking(&self.limits.scans, move || Ok(eventlets_node::notes(&notebook)?)).await
            }
            Backend::Cluster(cluster) => Ok(cluster.notes(of_cluster(duty)?).await?),
        }
    }

    /// Logs both or neither. The events go onto the bus like any that are received.
    pub async fn note(&self, duty: &Duty, notes: Notes, events: Block) -> Result<()> {
        match &self.backend {
            Backend::Local(local) if events.is_empty() => {
                local.ask(Turn::Command, |driver| driver.node.note(notes)).await
            }
            Backend::Local(local) => {
                let mut prepared = Prepared::new(&self.deployed().app, events);
                prepared.notes = notes;
                local.publish(prepared, ()).await.map(drop)
            }
            Backend::Cluster(cluster) => Ok(cluster.note(of_cluster(duty)?, notes, events).await?),
        }
    }
}
