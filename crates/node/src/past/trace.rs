//! One instance's timeline, had by running the log again just as recovery would.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_engine::Step;
use eventlets_model::Millis;
use eventlets_store::{FIRST_POSITION, Folder};

use super::Past;
use crate::{Notice, Result};

/// Earlier steps make way beyond this, as they do beyond the limit on their number.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Timeline {
    /// The latest.
    pub steps: VecDeque<Step>,
    pub omitted: u64,
    /// Where the history that it covers starts, unless at the very beginning.
    pub since: Option<Millis>,
    bytes: usize,
}

fn weigh(step: &Step) -> usize {
    let published = step.published.iter().map(|(_, line)| line);
    let texts = step.before.iter().chain(&step.after).chain(published).map(Vec::len).sum::<usize>();
    texts + step.event.as_ref().map_or(0, |event| 4 * event.event().raw().len())
}

impl Timeline {
    /// Adds a step that is within the period, and keeps the last `limit`.
    pub fn note(&mut self, notice: Notice<'_>, past: &Past<'_>, limit: usize) {
        let Notice::Step(step) = notice else { return };
        if past.from.is_some_and(|from| step.time < from) || past.to.is_some_and(|to| step.time >= to) {
            return;
        }
        self.bytes += weigh(step);
        self.steps.push_back(step.clone());
        while self.steps.len() > limit || self.bytes > MAX_BYTES && self.steps.len() > 1 {
            self.bytes -= self.steps.pop_front().as_ref().map_or(0, weigh);
            self.omitted += 1;
        }
    }
}

impl Past<'_> {
    pub fn trace(&self, folder: &Arc<Folder>, eventlet: &str, key: &str, limit: usize) -> Result<Timeline> {
        let (mut timeline, log, start) = (Timeline::default(), folder.log(), self.checkpoint(folder)?);
        let mut node =
            self.open(start.store, start.position, None, |notice| timeline.note(notice, self, limit))?;
        let since = node.now().filter(|_| start.position > FIRST_POSITION);
        node.set_focus(eventlet, key);
        node.rerun_log(log, log.end(), |_, _| self.go_on())?;
        drop(node);
        Ok(Timeline { since: since.max(self.from), ..timeline })
    }
}
