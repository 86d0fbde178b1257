//! State that is too large to rebuild for each hook.
//!
//! Its snapshot is taken after each hook. Where even that would cost too much, a journal of hooks
//! stands in for it, and only the values that a hook stored are checked.

use std::ops::Range;

use eventlets_engine::{Failure, Hook, HookContext, Journal};

use super::runner::Runner;
use crate::quickjs::Val;
use crate::state::Checked;

/// In the packer's weight.
const MAX_UNJOURNALED_WEIGHT: usize = 256;
/// A new snapshot is due when the journal has this many bytes for each unit of weight.
const JOURNAL_BYTES_PER_WEIGHT: usize = 8;

pub(super) struct Resident {
    object: Val,
    snapshot: Vec<u8>,
    weight: usize,
    journal: Journal,
    checked: Checked,
    /// How much memory the journaled hooks kept.
    grown_bytes: usize,
}

impl Resident {
    /// `object` has just been packed.
    pub fn new(runner: &mut Runner, object: Val) -> Result<Box<Self>, Failure> {
        let (snapshot, journal, checked) = Default::default();
        let mut resident = Box::new(Self { object, snapshot, weight: 0, journal, checked, grown_bytes: 0 });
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
            // What slipped in must not go unreported just because the instance is done.
            self.settle(runner, ctx)?;
            let result = runner.run(&self.object, hook, ctx, true).map(drop);
            return if ctx.is_waiting() { self.restore(runner).and(result) } else { result };
        }
        let result = self.attempt(runner, hook, ctx);
        if result.is_ok() || !self.rebuild(runner, ctx)? {
            return result;
        }
        // The fault was an earlier hook's, so this one gets another go.
        ctx.start_over();
        let result = self.attempt(runner, hook, ctx);
        if result.is_err() {
            self.restore(runner)?;
        }
        result
    }

    fn attempt(
        &mut self,
        runner: &mut Runner,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result<(), Failure> {
        if self.weight <= MAX_UNJOURNALED_WEIGHT {
            runner.run(&self.object, hook, ctx, true)?;
            return self.checkpoint(runner, hook);
        }
        let used_bytes = runner.used_bytes();
        let is_plainly_storable = runner.run_watching_stores(&self.object, hook, ctx, &mut self.checked)?;
        self.grown_bytes = (self.grown_bytes + runner.used_bytes()).saturating_sub(used_bytes);
        let room_bytes = runner.limit_bytes().saturating_sub(self.snapshot.len());
        if is_plainly_storable
            && ctx.is_repeatable()
            && !self.journal.outweighs(self.weight * JOURNAL_BYTES_PER_WEIGHT)
            && self.grown_bytes < room_bytes.min((1 << 20) + 4 * self.snapshot.len())
        {
            self.journal.record(hook, ctx);
            return Ok(());
        }
        self.checkpoint(runner, hook)
    }

    pub fn snapshot(&self) -> &[u8] {
        &self.snapshot
    }

    /// Brings the snapshot up to date.
    pub fn settle(&mut self, runner: &mut Runner, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        if !self.journal.is_empty() && self.checkpoint(runner, Hook::Instantiation).is_err() {
            self.rebuild(runner, ctx)?;
        }
        Ok(())
    }

    /// Goes back to the state after the last hook that succeeded. Says whether any had to be undone.
    #[cold]
    fn rebuild(&mut self, runner: &mut Runner, ctx: &mut HookContext<'_>) -> Result<bool, Failure> {
        let journal = std::mem::take(&mut self.journal);
        self.restore(runner)?;
        Ok(!journal.is_empty() && self.redo(runner, &journal, 0..journal.len(), ctx)?)
    }

    /// Runs hooks again. One that left something unstorable in a way that no check saw is found by
    /// halving, and its change is dropped.
    fn redo(
        &mut self,
        runner: &mut Runner,
        journal: &Journal,
        hooks: Range<usize>,
        ctx: &mut HookContext<'_>,
    ) -> Result<bool, Failure> {
        // Each of these hooks has succeeded on this very state.
        journal.replay(hooks.clone(), ctx, |hook, ctx| drop(runner.run(&self.object, hook, ctx, false)));
        let Err(failure) = self.checkpoint(runner, journal.hook(hooks.start)) else { return Ok(false) };
        self.restore(runner)?;
        if hooks.len() == 1 {
            journal.disown(hooks.start, *failure, ctx);
        } else {
            let middle = hooks.start.midpoint(hooks.end);
            self.redo(runner, journal, hooks.start..middle, ctx)?;
            self.redo(runner, journal, middle..hooks.end, ctx)?;
        }
        Ok(true)
    }

    fn restore(&mut self, runner: &Runner) -> Result<(), Failure> {
        self.checked.clear();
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
        self.checked = std::mem::take(&mut runner.packer.heavy);
        (self.weight, self.grown_bytes) = (runner.packer.weight, 0);
        self.journal.clear();
        if runner.packer.holds_frozen { self.restore(runner) } else { Ok(()) }
    }
}
