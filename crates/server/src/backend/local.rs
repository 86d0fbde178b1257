//! A single server: requests are jobs for the thread that owns its node.

use std::sync::{Arc, mpsc};

use eventlets_model::Millis;
use eventlets_model::time::INSTANTS;
use eventlets_node::{Order, Prepared, Receipt};
use eventlets_store::Folder;
use parking_lot::RwLock;
use tokio::sync::oneshot;

use crate::deployed::Deployed;
use crate::driver::{Driver, Job, Turn, slice};
use crate::problem::Problem;
use crate::shared::Ending;

pub(crate) struct Local {
    pub folder: Arc<Folder>,
    pub jobs: mpsc::Sender<Job>,
    pub deployed: RwLock<Arc<Deployed>>,
    pub ending: Arc<Ending>,
}

impl Local {
    /// Has the driver do `work`, and returns its result once all that it has seen is synced.
    pub async fn ask<T: Send + 'static>(
        &self,
        turn: Turn,
        work: impl FnOnce(&mut Driver) -> eventlets_node::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.order(turn, |driver, reply| work(driver).map(|result| driver.reply(reply, result))).await
    }

    /// For work that replies later. Dropping the reply is for a server that stops.
    pub async fn order<T: Send + 'static>(
        &self,
        turn: Turn,
        work: impl FnOnce(&mut Driver, oneshot::Sender<T>) -> eventlets_node::Result<()> + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, result) = oneshot::channel();
        let _ = self.jobs.send(Job::new(turn, move |driver| work(driver, reply)));
        result.await.map_err(|_| self.ending.problem())
    }

    /// `held` is kept for as long as the events are, even if the request is dropped.
    pub(super) async fn publish(
        &self,
        prepared: Prepared,
        held: impl Send + 'static,
    ) -> Result<(Receipt, bool), Problem> {
        let taken = self.order(Turn::Input, move |driver, reply| {
            let earlier = driver.node.receipt_for(&prepared)?;
            let receipt = earlier.map_or_else(|| driver.node.take_events(prepared, &mut slice()), Ok)?;
            driver.reply_once_handled(reply, (receipt, earlier.is_some(), held))
        });
        taken.await.map(|(receipt, is_repeat, _)| (receipt, is_repeat))
    }

    pub(super) async fn sweep(&self, orders: Vec<Order>) -> Result<u64, Problem> {
        self.order(Turn::Command, |driver, reply| {
            driver.node.sweep(orders)?;
            driver.when(
                |node| !node.is_sweeping(),
                |driver| {
                    driver.reply(reply, driver.node.swept());
                    Ok(())
                },
            )
        })
        .await
    }

    pub(super) async fn advance(&self, time: Option<Millis>, by: Millis) -> Result<Option<Millis>, Problem> {
        self.order(Turn::Input, move |driver, reply| {
            let target = target_of(time.or(driver.node.now()), by);
            target.map_or(Ok(()), |target| driver.node.advance(target, &mut slice()))?;
            driver.when(
                |node| !node.has_unfinished_input(),
                move |driver| {
                    driver.reply(reply, target.and(driver.node.now()));
                    Ok(())
                },
            )
        })
        .await
    }
}

pub(super) fn target_of(time: Option<Millis>, by: Millis) -> Option<Millis> {
    time.map(|time| time + by).filter(|time| INSTANTS.contains(time))
}
