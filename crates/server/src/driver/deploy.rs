//! Takes a version of the app through its trial and into service.

use std::sync::Arc;

use eventlets_engine::Progress;
use eventlets_node::{Node, Plan, Result, Vetting};
use tokio::sync::oneshot;

use super::{Driver, ServerHost, slice};
use crate::deployed::Deployed;

/// What it does, or why it is refused.
type Verdict = std::result::Result<Plan, String>;

/// A deployment on trial. Meanwhile the driver only answers reads.
pub(crate) struct Rollout {
    vetting: Vetting,
    /// `None` for a dry run.
    next: Option<Deployed>,
    reply: oneshot::Sender<Verdict>,
}

impl Driver {
    /// It must be the [`Turn::Input`](super::Turn::Input).
    pub fn deploy(
        &mut self,
        next: Deployed,
        migrates: bool,
        is_dry_run: bool,
        reply: oneshot::Sender<Verdict>,
    ) -> Result<()> {
        match self.node.vet(next.app.clone(), migrates)? {
            Ok(vetting) => {
                self.rollout = Some(Rollout { vetting, next: (!is_dry_run).then_some(next), reply })
            }
            Err(refusal) => self.reply(reply, Err(refusal)),
        }
        Ok(())
    }

    pub(super) fn roll_out(&mut self, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        let Some(Rollout { vetting, .. }) = &mut self.rollout else { return Ok(()) };
        let verdict = loop {
            match vetting.step()? {
                Ok(Progress::More) if is_time_up() => return Ok(()),
                Ok(Progress::More) => {}
                verdict => break verdict.map(|_| vetting.plan.clone()),
            }
        };
        let Some(Rollout { vetting, next, reply }) = self.rollout.take() else { return Ok(()) };
        if let (Ok(plan), Some(next)) = (&verdict, next) {
            self.metrics.carry_over(self.node.engine());
            self.node.deploy(vetting, &next.files, next.sink_names(), None)?;
            log_deployment(next.version, plan);
            *self.local.deployed.write() = Arc::new(next);
            self.put_into_service();
        }
        self.when(
            |node| !node.is_sweeping(),
            |driver| {
                driver.reply(reply, verdict);
                Ok(())
            },
        )
    }

    pub(super) fn put_into_service(&mut self) {
        let deployed = self.shared.deployed();
        self.node.set_oracle(Box::new(move |ask| deployed.cached(ask)));
        // A new sink starts at a record that is yet to be synced.
        let (shared, cursors) = (
            self.shared.clone(),
            self.node.sinks().map(|(name, cursor)| (name.to_owned(), cursor)).collect(),
        );
        self.node.host.once_synced(move || {
            shared.sinks.set(cursors, &shared);
            shared.sources.update(&shared);
        });
        self.metrics.start_from(self.node.engine());
    }
}

fn log_deployment(version: u64, Plan { added, changed, removed, migrated, .. }: &Plan) {
    tracing::info!(version, ?added, ?changed, ?removed, ?migrated, "deployed");
}

/// For the start, when there is nothing else to do. The inner error is a refusal.
pub(crate) fn deploy_now(
    node: &mut Node<ServerHost>,
    next: &Deployed,
    given: Option<u64>,
) -> Result<std::result::Result<(), String>> {
    let finish = |node: &mut Node<ServerHost>| -> Result<()> {
        while node.has_unfinished_input() {
            node.proceed(&mut slice())?;
            node.maintain()?;
            let frames = node.take_frames();
            node.host.commit(frames);
        }
        Ok(())
    };
    finish(node)?;
    let mut vetting = match node.vet(next.app.clone(), true)? {
        Ok(vetting) => vetting,
        Err(refusal) => return Ok(Err(refusal)),
    };
    if let Err(refusal) = vetting.complete(&mut || Ok(()))? {
        return Ok(Err(refusal));
    }
    log_deployment(next.version, &vetting.plan);
    node.deploy(vetting, &next.files, next.sink_names(), given)?;
    finish(node).map(Ok)
}
