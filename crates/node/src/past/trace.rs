//! One instance's timeline, had by running the log again just as recovery would.

use std::collections::VecDeque;

use eventlets_engine::Step;
use eventlets_model::Millis;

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
}

fn weigh(step: &Step) -> usize {
    let published = step.published.iter().map(|(_, line)| line);
    let texts = step.before.iter().chain(&step.after).chain(published).map(Vec::len).sum::<usize>();
    texts + step.event.as_ref().map_or(0, |event| 4 * event.event().raw().len())
}

impl Past<'_> {
    pub fn trace(&self, eventlet: &str, key: &str, limit: usize) -> Result<Timeline> {
        let (mut timeline, mut bytes, log) = (Timeline::default(), 0, self.folder.log());
        let (mut node, since) = self.open(|notice| {
            let Notice::Step(step) = notice else { return };
            if self.from.is_some_and(|from| step.time < from) {
                return;
            }
            bytes += weigh(step);
            timeline.steps.push_back(step.clone());
            while timeline.steps.len() > limit || bytes > MAX_BYTES && timeline.steps.len() > 1 {
                bytes -= timeline.steps.pop_front().as_ref().map_or(0, weigh);
                timeline.omitted += 1;
            }
        })?;
        node.set_focus(eventlet, key);
        node.rerun_log(log, log.end(), |_, _| self.go_on())?;
        drop(node);
        Ok(Timeline { since: since.max(self.from), ..timeline })
    }
}
