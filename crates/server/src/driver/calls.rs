//! Puts the node's open questions to services and databases, each on a thread of its own.

use std::sync::Arc;

use eventlets_engine::Question;
use eventlets_node::Result;

use super::{Driver, Job, Turn};
use crate::backend::Local;
use crate::shared::Shared;

impl Driver {
    pub(super) fn dispatch_calls(&mut self) -> Result<()> {
        let (asked, shared) = (std::mem::take(&mut self.node.host.asked), &self.shared);
        let concurrency = |target, name: &str| {
            if shared.ending.is_stopping() { 0 } else { shared.deployed().concurrency(target, name) }
        };
        for question in self.calls.take_due(&self.node, asked, concurrency)? {
            let (shared, local) = (shared.clone(), self.local.clone());
            self.node.host.once_synced(move || {
                drop(shared.runtime.clone().spawn_blocking(move || put(question, &shared, &local)))
            });
        }
        Ok(())
    }
}

fn put(question: Question, shared: &Arc<Shared>, local: &Arc<Local>) {
    let answer = shared.deployed().answer(&question, shared);
    let _ = local.jobs.send(Job::new(Turn::Command, move |driver| {
        driver.calls.note_answer(&question);
        driver.node.reply(question, answer)
    }));
}
