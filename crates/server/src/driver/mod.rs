//! The thread that owns the node. It takes jobs in turn, and lets out their results once they are synced.

mod calls;
mod deploy;
mod disk;
mod host;

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use eventlets_node::{Calls, Node, Result};
use eventlets_store::Position;
use tokio::sync::oneshot;

pub(crate) use deploy::deploy_now;
pub(crate) use disk::Disk;
pub(crate) use host::ServerHost;

use crate::backend::Local;
use crate::metrics::EventletMetrics;
use crate::pace::Pace;
use crate::shared::Shared;
use crate::{Clock, wall_time};
use deploy::Rollout;

/// Work is handed to the log, and jobs are looked for, at least this often.
const SLICE: Duration = Duration::from_millis(2);
/// A command breaks into work that has gone on for this long.
const PATIENCE: Duration = Duration::from_millis(100);
const GATHER: Duration = Duration::from_micros(150);
const MAINTAIN_EVERY: Duration = Duration::from_millis(10);
const MAX_SLEEP: Duration = Duration::from_millis(200);
/// After so much quiet a further record shows that the last was synced: damage to that is then not
/// taken for a torn tail.
const SEAL_AFTER: Duration = Duration::from_millis(500);
const FINISH_WITHIN: Duration = Duration::from_secs(10);

/// When a job can be done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    /// Between any two records.
    Read,
    /// Between inputs, or within a long one.
    Command,
    /// Once all inputs before it have been worked off.
    Input,
}

type Work = Box<dyn FnOnce(&mut Driver) -> Result<()> + Send>;
type Condition = fn(&Node<ServerHost>) -> bool;

pub(crate) struct Job {
    turn: Turn,
    since: Instant,
    work: Work,
}

impl Job {
    pub fn new(turn: Turn, work: impl FnOnce(&mut Driver) -> Result<()> + Send + 'static) -> Self {
        Self { turn, since: Instant::now(), work: Box::new(work) }
    }
}

pub(crate) struct Driver {
    pub node: Node<ServerHost>,
    pub shared: Arc<Shared>,
    local: Arc<Local>,
    pub metrics: EventletMetrics,
    commands: VecDeque<Job>,
    inputs: VecDeque<Job>,
    deferred: Vec<(Condition, Work)>,
    rollout: Option<Rollout>,
    calls: Calls,
    maintained: Instant,
    weighing: Pace,
    /// When the log last grew, unless it has been sealed since, and to where.
    grown: (Option<Instant>, Position),
    is_told_to_stop: bool,
}

/// For a node's `is_time_up`.
pub(crate) fn slice() -> impl FnMut() -> bool {
    let start = Instant::now();
    move || start.elapsed() >= SLICE
}

impl Driver {
    pub fn new(node: Node<ServerHost>, shared: Arc<Shared>, local: Arc<Local>) -> Result<Self> {
        let ((commands, inputs, deferred), metrics) =
            (Default::default(), EventletMetrics::new(&shared.metrics));
        let (calls, grown) = (Calls::new(&node)?, (None, node.position()));
        let maintained = Instant::now();
        let mut driver = Self {
            node,
            shared,
            local,
            metrics,
            commands,
            inputs,
            deferred,
            rollout: None,
            calls,
            maintained,
            weighing: Pace::default(),
            grown,
            is_told_to_stop: false,
        };
        driver.put_into_service();
        Ok(driver)
    }

    pub fn stop(&mut self) {
        self.is_told_to_stop = true;
    }

    /// Sends `result` once all that the node has done so far is synced.
    pub fn reply<T: Send + 'static>(&mut self, reply: oneshot::Sender<T>, result: T) {
        self.node.host.once_synced(move || drop(reply.send(result)));
    }

    /// The same, once the input in hand has been worked off too.
    pub fn reply_once_handled<T: Send + 'static>(
        &mut self,
        reply: oneshot::Sender<T>,
        result: T,
    ) -> Result<()> {
        self.when(
            |node| !node.has_unfinished_input(),
            move |driver| {
                driver.reply(reply, result);
                Ok(())
            },
        )
    }

    /// Does `work` as soon as `condition` holds, which may be now.
    pub fn when(
        &mut self,
        condition: Condition,
        work: impl FnOnce(&mut Self) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if condition(&self.node) {
            return work(self);
        }
        self.deferred.push((condition, Box::new(work)));
        Ok(())
    }

    pub fn run(&mut self, jobs: &mpsc::Receiver<Job>) -> Result<()> {
        while !self.is_told_to_stop && self.shared.ending.failure().is_none() {
            let first = self.sleep_time().and_then(|time| self.await_job(jobs, time));
            self.node.set_wall(wall_time());
            for job in first.into_iter().chain(jobs.try_iter().take(4096)) {
                match job.turn {
                    Turn::Read => (job.work)(self)?,
                    Turn::Command => self.commands.push_back(job),
                    Turn::Input => self.inputs.push_back(job),
                }
            }
            self.work_a_slice()?;
            self.hand_over()?;
            if self.maintained.elapsed() >= MAINTAIN_EVERY {
                self.maintain()?;
            }
        }
        self.wind_up()
    }

    /// Jobs that come during a sync have to wait for the next anyway, so they need not each wake this thread.
    fn await_job(&self, jobs: &mpsc::Receiver<Job>, longest: Duration) -> Option<Job> {
        jobs.try_recv().ok().or_else(|| {
            if self.local.folder.log().end() < self.node.position() {
                std::thread::sleep(GATHER.min(longest));
            }
            jobs.recv_timeout(longest).ok()
        })
    }

    /// `None` if there is work.
    fn sleep_time(&self) -> Option<Duration> {
        let has_work = self.node.is_busy()
            || self.rollout.is_some()
            || !self.commands.is_empty()
            || !self.inputs.is_empty();
        let until_due = match self.shared.clock {
            Clock::Arrival => {
                Duration::from_millis(self.node.engine().next_due().saturating_sub(wall_time()).max(0) as u64)
            }
            Clock::Event => MAX_SLEEP,
        };
        (!has_work).then_some(until_due.min(MAX_SLEEP))
    }

    fn work_a_slice(&mut self) -> Result<()> {
        let mut is_time_up = slice();
        if self.rollout.is_some() {
            return self.roll_out(&mut is_time_up);
        }
        // Events move an arrival clock by themselves.
        if self.inputs.is_empty() || !self.commands.is_empty() {
            self.node.tick(&mut is_time_up)?;
        }
        self.obey_commands()?;
        let mut is_time_up = slice();
        while self.rollout.is_none() {
            if self.node.is_busy() {
                self.node.proceed(&mut is_time_up)?;
                self.run_deferred()?;
                // Between two inputs, a command need not break into anything.
                if !self.node.is_busy() && !self.commands.is_empty() {
                    self.obey_commands()?;
                }
            } else if let Some(job) = self.inputs.pop_front() {
                self.metrics.note_input(job.since);
                self.note_backlog();
                (job.work)(self)?;
            } else {
                break;
            }
            if is_time_up() {
                break;
            }
        }
        Ok(())
    }

    /// Commands have a slice of their own, so that they and inputs cannot starve each other.
    fn obey_commands(&mut self) -> Result<()> {
        let mut is_time_up = slice();
        while let Some(job) = self.next_command() {
            (job.work)(self)?;
            if is_time_up() {
                break;
            }
        }
        Ok(())
    }

    fn next_command(&mut self) -> Option<Job> {
        let is_free = !self.node.is_sweeping() && self.rollout.is_none();
        self.commands.pop_front_if(|job| is_free && (!self.node.is_busy() || job.since.elapsed() > PATIENCE))
    }

    fn run_deferred(&mut self) -> Result<()> {
        while let Some(index) = self.deferred.iter().position(|(condition, _)| condition(&self.node)) {
            self.deferred.remove(index).1(self)?;
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        self.run_deferred()?;
        self.dispatch_calls()?;
        if self.node.position() > self.grown.1 {
            self.grown = (Some(Instant::now()), self.node.position());
            self.metrics.observe(&mut self.node);
            self.shared.keep_spare(self.node.take_spare_blocks());
        }
        self.metrics.forget_input(&self.node);
        self.note_backlog();
        let frames = self.node.take_frames();
        self.node.host.commit(frames);
        Ok(())
    }

    fn note_backlog(&self) {
        self.shared.limits.backlog.set_oldest(self.inputs.front().map(|job| job.since));
    }

    fn maintain(&mut self) -> Result<()> {
        if let Some(checkpoint) = self.node.host.finished_checkpoint() {
            self.node.refresh(checkpoint);
        }
        self.note_deliveries(false)?;
        if !self.node.is_busy()
            && self.rollout.is_none()
            && self.grown.0.is_some_and(|grown| grown.elapsed() > SEAL_AFTER)
        {
            self.node.seal()?;
            self.grown = (None, self.node.position());
        }
        self.node.set_history_start(self.local.folder.log().start());
        let held_bytes =
            self.weighing.run(self.node.engine().app().prototypes().len(), || self.node.held_bytes());
        self.node.maintain_at(held_bytes.unwrap_or(0))?;
        self.maintained = Instant::now();
        self.hand_over()
    }

    fn note_deliveries(&mut self, is_last: bool) -> Result<()> {
        let progress = self.shared.sinks.take_progress(is_last);
        progress
            .into_iter()
            .try_for_each(|(sink, cursor, is_failing)| self.node.note_delivered(sink, cursor, is_failing))
    }

    /// Leaves a checkpoint at the end of the log, so that the next start has nothing to run again.
    fn wind_up(&mut self) -> Result<()> {
        if self.shared.ending.failure().is_some() {
            return Ok(());
        }
        let start = Instant::now();
        while self.node.has_unfinished_input() && start.elapsed() < FINISH_WITHIN {
            self.node.proceed(&mut slice())?;
            self.hand_over()?;
            self.node.maintain()?;
        }
        self.note_deliveries(true)?;
        if !self.node.is_checkpointed() {
            self.node.checkpoint()?;
        }
        self.node.host.await_checkpoint()
    }
}
