//! Keeps the states of a class's instances so that a failed hook can be undone.
//!
//! Small state is kept packed, and becomes an object only for a hook: failing just drops that.
//! Larger state is resident: it stays an object, with a snapshot to go back to.

mod resident;
mod runner;

use eventlets_engine::{Failure, Hook, HookContext, Logic, Slot, StateOutline};
use eventlets_model::{Diagnostic, prefetch};
use smallvec::SmallVec;

pub(crate) use runner::{HOOKS, check_initial_state};

use crate::realm::Realm;
use crate::state::open;
use resident::Resident;
use runner::Runner;

/// In the packer's weight.
const MAX_PACKED_WEIGHT: usize = 32;

type Packed = SmallVec<[u8; 16]>;

enum State {
    Packed(Packed),
    Resident(Box<Resident>),
}

impl Default for State {
    fn default() -> Self {
        Self::Packed(Packed::new())
    }
}

pub(crate) struct ScriptLogic {
    states: Vec<State>,
    /// What the constructor makes, once it has shown that it asks for no time or random number.
    initial: Option<Packed>,
    outline: StateOutline,
    /// What the runtime takes without any instance.
    idle_bytes: usize,
    // Dropped last: the states belong to its runtime.
    runner: Runner,
}

impl ScriptLogic {
    pub fn new(realm: Realm, outline: StateOutline) -> Result<Self, Diagnostic> {
        let runner = Runner::new(realm)?;
        Ok(Self { states: Vec::new(), initial: None, outline, idle_bytes: runner.used_bytes(), runner })
    }
}

impl Logic for ScriptLogic {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        let runner = &mut self.runner;
        if self.states.len() <= slot as usize {
            self.states.resize_with(slot as usize + 1, State::default);
        }
        let state = &mut self.states[slot as usize];
        let object = match (hook, &self.initial, &mut *state) {
            (Hook::Instantiation, Some(initial), _) if !runner.has(hook) => {
                *state = State::Packed(Packed::from_slice(initial));
                return Ok(());
            }
            (Hook::Instantiation, Some(initial), _) => runner.unpack_into_spare(initial)?,
            (Hook::Instantiation, None, _) => {
                let (object, is_constant) = runner.construct(ctx)?;
                runner.pack(&object, hook)?;
                if is_constant && runner.packer.weight <= MAX_PACKED_WEIGHT {
                    self.initial = Some(Packed::from_slice(&runner.packer.bytes));
                }
                // As from now on, the hook gets its own copy of any constant that a field starts with.
                if runner.packer.holds_frozen { runner.unpack(&runner.packer.bytes)? } else { object }
            }
            _ if !runner.has(hook) => return Ok(()),
            (_, _, State::Packed(bytes)) => runner.unpack_into_spare(bytes)?,
            (_, _, State::Resident(resident)) => return resident.call(runner, hook, ctx),
        };
        let event = runner.run(&object, hook, ctx, true)?;
        if !matches!(hook, Hook::Remove(_)) {
            runner.pack(&object, hook)?;
            match state {
                _ if runner.packer.weight > MAX_PACKED_WEIGHT => {
                    *state = State::Resident(Resident::new(runner, object)?);
                    return Ok(());
                }
                State::Packed(bytes) if bytes.len() == runner.packer.bytes.len() => {
                    bytes.copy_from_slice(&runner.packer.bytes)
                }
                _ => *state = State::Packed(Packed::from_slice(&runner.packer.bytes)),
            }
        }
        runner.recycle(object, event, !matches!(hook, Hook::Remove(_)));
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.states[slot as usize] = State::default();
    }

    fn save(&mut self, slot: Slot, ctx: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        match &mut self.states[slot as usize] {
            State::Packed(bytes) => self.runner.store(bytes, out),
            State::Resident(resident) => {
                resident.settle(&mut self.runner, ctx)?;
                self.runner.store(resident.snapshot(), out)
            }
        }
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        let packed =
            open(state).ok_or_else(|| Diagnostic::new("its state is damaged, or not that of a script"))?;
        if self.states.len() <= slot as usize {
            self.states.resize_with(slot as usize + 1, State::default);
        }
        self.states[slot as usize] = State::Packed(Packed::from_slice(packed));
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        migrates: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        self.runner.upgrade(state, [from, &self.outline], migrates, ctx)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let spilled = |&slot: &Slot| match &self.states[slot as usize] {
            State::Packed(bytes) if bytes.spilled() => bytes.capacity() + 16,
            State::Packed(_) => 0,
            State::Resident(_) => size_of::<Resident>(),
        };
        let each = size_of::<State>() + sample.iter().map(spilled).sum::<usize>() / sample.len().max(1);
        // Snapshots and journals take about half as much again as the objects.
        states * each + self.runner.used_bytes().saturating_sub(self.idle_bytes) * 3 / 2
    }

    fn warm(&self, slot: Slot) {
        prefetch(self.states.get(slot as usize));
    }
}
