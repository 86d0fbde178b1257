//! State that is too large to rebuild for each hook.
//!
//! Its snapshot is taken after each hook. Where even that would cost too much, a journal of hooks
//! stands in for it, and only a probe checks what a hook added.

use eventlets_engine::{Failure, Hook, HookContext, Journal};
use hashbrown::HashSet;

use super::runner::Runner;
use crate::quickjs::Val;

/// In the packer's weight.
const MAX_UNJOURNALED_WEIGHT: usize = 256;
/// A new snapshot is due when the journal has this many bytes for each unit of weight.
const JOURNAL_BYTES_PER_WEIGHT: usize = 8;

pub(super) struct Resident {
    object: Val,
    snapshot: Vec<u8>,
    weight: usize,
    journal: Journal,
    /// The containers that a probe skips.
    large: HashSet<usize>,
    /// How much memory the journaled hooks kept.
    grown_bytes: usize,
    /// Set once a probe has missed something, after which each hook is checked in full.
    is_suspect: bool,
}

impl Resident {
    /// `object` has just been packed.
    pub fn new(runner: &mut Runner, object: Val) -> Result<Box<Self>, Failure> {
        let (snapshot, journal, large) = Default::default();
        let mut resident =
            Box::new(Self { object, snapshot, weight: 0, journal, large, grown_bytes: 0, is_suspect: false });
        resident.keep_snapshot(runner)?;
        Ok(resident)
    }

    pub fn call(
        &mut self,
        runner: &mut Runner,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result<(), Failure> {
        if matches!(hook, Hook::Remove(_)) {
            // What the probes missed must not go unreported just because the instance is done.
            if !self.journal.is_empty() {
                runner.pack(&self.object, hook)?;
            }
            return runner.run(&self.object, hook, ctx, true).map(drop);
        }
        let used_bytes = runner.used_bytes();
        let result = runner.run(&self.object, hook, ctx, true).and_then(|_| {
            self.grown_bytes = (self.grown_bytes + runner.used_bytes()).saturating_sub(used_bytes);
            if !self.can_journal() {
                return self.checkpoint(runner, hook);
            }
            runner.probe(&self.object, hook, &mut self.large)?;
            self.journal.record(hook, ctx);
            Ok(())
        });
        if result.is_err() {
            self.rebuild(runner, hook, ctx)?;
        }
        result
    }

    fn can_journal(&self) -> bool {
        self.weight > MAX_UNJOURNALED_WEIGHT
            && !self.is_suspect
            && !self.journal.outweighs(self.weight * JOURNAL_BYTES_PER_WEIGHT)
            && self.grown_bytes < (1 << 20) + 4 * self.snapshot.len()
    }

    /// Goes back to the state after the last hook that succeeded.
    #[cold]
    fn rebuild(
        &mut self,
        runner: &mut Runner,
        failed: Hook<'_>,
        ctx: &HookContext<'_>,
    ) -> Result<(), Failure> {
        let journal = std::mem::take(&mut self.journal);
        self.restore(runner)?;
        if journal.is_empty() {
            return Ok(());
        }
        // Each of these hooks has succeeded on this very state.
        journal.replay(ctx, |hook, ctx| drop(runner.run(&self.object, hook, ctx, false)));
        if self.checkpoint(runner, failed).is_ok() {
            return Ok(());
        }
        // One of them left something unstorable where no probe looked. Only its change is dropped.
        self.is_suspect = true;
        let mut restored = self.restore(runner);
        journal.replay(ctx, |hook, ctx| {
            if runner.run(&self.object, hook, ctx, false).and_then(|_| self.checkpoint(runner, hook)).is_err()
            {
                restored = self.restore(runner);
            }
        });
        restored
    }

    fn restore(&mut self, runner: &Runner) -> Result<(), Failure> {
        self.object = runner.unpack(&self.snapshot)?;
        Ok(())
    }

    fn checkpoint(&mut self, runner: &mut Runner, hook: Hook<'_>) -> Result<(), Failure> {
        runner.pack(&self.object, hook)?;
        self.keep_snapshot(runner)
    }

    /// Takes what was just packed as the snapshot.
    fn keep_snapshot(&mut self, runner: &mut Runner) -> Result<(), Failure> {
        self.snapshot.clone_from(&runner.packer.bytes);
        self.large = std::mem::take(&mut runner.packer.large);
        (self.weight, self.grown_bytes) = (runner.packer.weight, 0);
        self.journal.clear();
        if runner.packer.holds_frozen { self.restore(runner) } else { Ok(()) }
    }
}
