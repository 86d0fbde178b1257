//! Commands to all instances of an eventlet, a stretch of keys in each record. Meanwhile the clock stands still.

use compact_str::CompactString;
use eventlets_engine::{Command, Monitor, Status};
use eventlets_model::KeyBuf;
use serde::{Deserialize, Serialize};

use super::Node;
use crate::record::Input;
use crate::{Host, Result, keys, stride};

const KEYS_PER_RECORD: usize = stride(512, 3);
/// A stretch also ends when its records are this large.
const BYTES_PER_RECORD: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub eventlet: String,
    /// It is set at once, before any instance of any eventlet is reached.
    pub monitor: Option<Monitor>,
    pub command: Option<Command>,
}

impl<H: Host> Node<H> {
    /// Starts the orders, which [`proceed`](Self::proceed) carries out. The node must not be sweeping.
    pub fn sweep(&mut self, orders: Vec<Order>) -> Result<()> {
        self.log(Input::Sweep(orders))
    }

    pub fn is_sweeping(&self) -> bool {
        !self.meta.sweeps.is_empty()
    }

    /// How many instances obeyed the last sweep.
    pub fn swept(&self) -> u64 {
        self.swept
    }

    pub(super) fn begin_sweep(&mut self, orders: &[Order]) {
        for Order { eventlet, monitor, .. } in orders {
            monitor.inspect(|monitor| self.engine.set_monitor(eventlet, *monitor));
        }
        self.meta.sweeps = orders.iter().filter(|order| order.command.is_some()).cloned().collect();
        (self.swept, self.sweep_view) = (0, None);
    }

    pub(super) fn sweep_on(&mut self) -> Result<()> {
        let Some(Order { eventlet, command, .. }) = self.meta.sweeps.front().cloned() else { return Ok(()) };
        let census = self.engine.census(&eventlet);
        let concerned = match command {
            Some(Command::Resume) => census.total() - census.of(Status::Active) - census.of(Status::Barred),
            Some(Command::Admit) => census.of(Status::Pending),
            _ => census.total(),
        };
        let (mut keys, mut bytes, mut is_last) = (Vec::new(), 0, true);
        if concerned > 0 {
            let view = self.sweep_view.take().map_or_else(|| self.instances(), Ok)?;
            keys::instances(&view, &eventlet, self.meta.swept_to.as_deref(), |key, record| {
                keys.push(key.into());
                bytes += record.len();
                is_last = keys.len() < KEYS_PER_RECORD && bytes < BYTES_PER_RECORD;
                is_last
            })?;
            self.sweep_view = Some(view);
        }
        let input = Input::Swept { keys, is_last };
        // An upgrade has been tried on each instance, and must not fail now for a slower machine.
        if matches!(command, Some(Command::Upgrade { .. })) {
            self.unbudgeted(|node| node.log(input))
        } else {
            self.log(input)
        }
    }

    pub(super) fn sweep_over(&mut self, keys: &[CompactString], is_last: bool) {
        let Some(order) = self.meta.sweeps.pop_front() else { return };
        let matched = self.matched_by(&order.eventlet);
        for (key, command) in keys.iter().zip(order.command.iter().cycle()) {
            let obeyed = self.engine.command(self.position(), &order.eventlet, KeyBuf::of_text(key), command);
            self.swept += u64::from(obeyed.is_ok() && !matches!(command, Command::Forget));
            self.drain();
        }
        self.meta.swept_to = keys.last().filter(|_| !is_last).cloned();
        // What the command published may have created instances that are yet to be reached.
        if is_last || self.matched_by(&order.eventlet) != matched {
            self.sweep_view = None;
        }
        if !is_last {
            self.meta.sweeps.push_front(order);
        }
    }

    fn matched_by(&self, eventlet: &str) -> Option<u64> {
        let id = self.engine.app().prototypes().binary_search_by(|each| each.name.as_str().cmp(eventlet));
        self.engine.stats().nth(id.ok()?).map(|stats| stats.matched)
    }
}
