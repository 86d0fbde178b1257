//! Runs a class's hooks, and keeps its instances' states so that a failed hook can be undone.
//!
//! Small state is kept packed, and becomes an object only for a hook: failing just drops that.
//! Larger state stays an object, with a packed snapshot. Where even taking the snapshot after each
//! hook would cost too much, a journal of hooks stands in for it.

use eventlets_engine::{Failure, Hook, HookContext, Journal, Logic, Slot, prefetch};
use eventlets_model::Diagnostic;
use hashbrown::HashSet;
use smallvec::SmallVec;

use crate::layout::anchors;
use crate::quickjs::{Scope, Thrown, Val, enter};
use crate::realm::Realm;
use crate::state::{Packer, Unstorable, unpack};

pub(crate) const HOOKS: [&str; 5] = ["onInstantiation", "onEvent", "onTimer", "onExpiration", "onRemove"];

/// In the packer's weight.
const MAX_PACKED_WEIGHT: usize = 32;
const MAX_UNJOURNALED_WEIGHT: usize = 256;
/// A new snapshot is due when the journal has this many bytes for each unit of weight.
const JOURNAL_BYTES_PER_WEIGHT: usize = 8;

enum State {
    Packed(SmallVec<[u8; 16]>),
    Resident(Box<Resident>),
}

impl Default for State {
    fn default() -> Self {
        Self::Packed(SmallVec::new())
    }
}

struct Resident {
    object: Val,
    snapshot: Vec<u8>,
    weight: usize,
    journal: Journal,
    large: HashSet<usize>,
    /// How much memory the journaled hooks kept.
    grown_bytes: usize,
    /// Set once a probe has missed something, after which each hook is checked in full.
    is_suspect: bool,
}

impl Resident {
    fn can_journal(&self) -> bool {
        self.weight > MAX_UNJOURNALED_WEIGHT
            && !self.is_suspect
            && !self.journal.outweighs(self.weight * JOURNAL_BYTES_PER_WEIGHT)
            && self.grown_bytes < (1 << 20) + 4 * self.snapshot.len()
    }
}

pub(crate) struct ScriptLogic {
    states: Vec<State>,
    runner: Runner,
}

struct Runner {
    packer: Packer,
    /// In the order of [`HOOKS`].
    hooks: Vec<Option<Val>>,
    prototype: Val,
    ctx: Val,
    anchors: Vec<Val>,
    // Dropped last: the values above belong to it.
    realm: Realm,
}

impl ScriptLogic {
    pub fn new(realm: Realm) -> Result<Self, Diagnostic> {
        let read = || {
            let prototype = realm.class.named("prototype")?;
            let hooks =
                HOOKS.iter().map(|name| Ok(Some(prototype.named(name)?).filter(|hook| !hook.is_nullish())));
            Ok((hooks.collect::<Result<_, Thrown>>()?, prototype, realm.converter.helpers.named("ctx")?))
        };
        let (hooks, prototype, ctx) = read().map_err(|thrown| *realm.explain_thrown(thrown, ""))?;
        Ok(Self {
            states: Vec::new(),
            runner: Runner { packer: Packer::default(), hooks, prototype, ctx, anchors: Vec::new(), realm },
        })
    }
}

impl Logic for ScriptLogic {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        let runner = &mut self.runner;
        if self.states.len() <= slot as usize {
            self.states.resize_with(slot as usize + 1, State::default);
        }
        let state = &mut self.states[slot as usize];
        let object = match state {
            _ if matches!(hook, Hook::Instantiation) => runner.construct(ctx)?,
            _ if runner.function(hook).is_none() => return Ok(()),
            State::Packed(bytes) => runner.unpack(bytes)?,
            State::Resident(resident) => return runner.call_resident(resident, hook, ctx),
        };
        runner.run(&object, hook, ctx, true)?;
        if matches!(hook, Hook::Remove(_)) {
            return Ok(());
        }
        runner.pack(&object, hook)?;
        if runner.anchors.is_empty() {
            runner.anchor(&object).map_err(|thrown| runner.realm.explain_thrown(thrown, hook.name()))?;
        }
        match state {
            _ if runner.packer.weight > MAX_PACKED_WEIGHT => *state = State::Resident(runner.reside(object)?),
            State::Packed(bytes) if bytes.len() == runner.packer.bytes.len() => {
                bytes.copy_from_slice(&runner.packer.bytes)
            }
            _ => *state = State::Packed(SmallVec::from_slice(&runner.packer.bytes)),
        }
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.states[slot as usize] = State::default();
    }

    fn warm(&self, slot: Slot) {
        prefetch(self.states.get(slot as usize));
    }
}

impl Runner {
    #[inline]
    fn function(&self, hook: Hook<'_>) -> Option<&Val> {
        let index = match hook {
            Hook::Instantiation => 0,
            Hook::Event(_) => 1,
            Hook::Timer(_) => 2,
            Hook::Expiration(_) => 3,
            Hook::Remove(_) => 4,
        };
        self.hooks[index].as_ref()
    }

    /// Takes the fields of one instance as typical of all.
    #[cold]
    fn anchor(&mut self, object: &Val) -> Result<(), Thrown> {
        let mut names = Vec::new();
        object.all_keys()?.try_for_each(0, |name| {
            names.push(name.clone());
            Ok(())
        })?;
        self.anchors = anchors(self.realm.vm.js, &self.prototype, &names)?;
        Ok(())
    }

    /// Runs the user's code with `ctx` in scope.
    #[inline]
    fn guarded(
        &self,
        member: &str,
        ctx: &mut HookContext<'_>,
        is_timed: bool,
        script: impl FnOnce() -> Result<Val, Thrown>,
    ) -> Result<(), Failure> {
        let Realm { vm, converter, budget, .. } = &self.realm;
        let result = enter(Scope { converter, ctx }, || vm.run(budget.memory_bytes, is_timed, script));
        let result = result.map_err(|stop| self.realm.explain(stop, member));
        result.and(self.realm.check_sharing())
    }

    #[inline]
    fn construct(&self, ctx: &mut HookContext<'_>) -> Result<Val, Failure> {
        let js = self.realm.vm.js;
        let mut object = js.undefined();
        self.guarded("constructor", ctx, true, || {
            object = self.realm.class.construct()?;
            Ok(js.undefined())
        })?;
        Ok(object)
    }

    #[inline]
    fn run(
        &self,
        object: &Val,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
        is_timed: bool,
    ) -> Result<(), Failure> {
        let Some(function) = self.function(hook) else { return Ok(()) };
        let js = self.realm.vm.js;
        let subject = match hook {
            Hook::Instantiation => None,
            Hook::Event(event) => Some(self.realm.converter.object(event.fields())),
            Hook::Timer(name) => Some(js.string(name)),
            Hook::Expiration(reason) => Some(js.string(reason.as_str())),
            Hook::Remove(reason) => Some(js.string(reason.as_str())),
        };
        self.guarded(hook.name(), ctx, is_timed, || match subject {
            Some(subject) => function.call(object, [&subject?, &self.ctx]),
            None => function.call(object, [&self.ctx]),
        })
    }

    fn call_resident(
        &mut self,
        resident: &mut Resident,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result<(), Failure> {
        if matches!(hook, Hook::Remove(_)) {
            // What the probes missed must not go unreported just because the instance is done.
            if !resident.journal.is_empty() {
                self.pack(&resident.object, hook)?;
            }
            return self.run(&resident.object, hook, ctx, true);
        }
        let used_bytes = self.realm.vm.used_bytes();
        let result = self.run(&resident.object, hook, ctx, true).and_then(|()| {
            resident.grown_bytes =
                (resident.grown_bytes + self.realm.vm.used_bytes()).saturating_sub(used_bytes);
            if !resident.can_journal() {
                return self.checkpoint(resident, hook);
            }
            let probed = self.packer.probe(&self.realm.converter, &resident.object, &mut resident.large);
            probed.map_err(|error| explain(&self.realm, &error, hook.name()))?;
            resident.journal.record(hook, ctx);
            Ok(())
        });
        if result.is_err() {
            self.rebuild(resident, hook, ctx)?;
        }
        result
    }

    /// Goes back to the state after the last hook that succeeded.
    #[cold]
    fn rebuild(
        &mut self,
        resident: &mut Resident,
        failed: Hook<'_>,
        ctx: &HookContext<'_>,
    ) -> Result<(), Failure> {
        let journal = std::mem::take(&mut resident.journal);
        resident.object = self.unpack(&resident.snapshot)?;
        if journal.is_empty() {
            return Ok(());
        }
        // Each of these hooks has succeeded on this very state.
        journal.replay(ctx, |hook, ctx| drop(self.run(&resident.object, hook, ctx, false)));
        if self.checkpoint(resident, failed).is_ok() {
            return Ok(());
        }
        // One of them left something unstorable where no probe looked. Only its change is dropped.
        resident.is_suspect = true;
        let mut restored = self.unpack(&resident.snapshot).map(|object| resident.object = object);
        journal.replay(ctx, |hook, ctx| {
            if self
                .run(&resident.object, hook, ctx, false)
                .and_then(|()| self.checkpoint(resident, hook))
                .is_err()
            {
                restored = self.unpack(&resident.snapshot).map(|object| resident.object = object);
            }
        });
        restored
    }

    fn reside(&mut self, object: Val) -> Result<Box<Resident>, Failure> {
        let (snapshot, journal, large) = Default::default();
        let mut resident =
            Resident { object, snapshot, weight: 0, journal, large, grown_bytes: 0, is_suspect: false };
        self.keep_snapshot(&mut resident)?;
        Ok(Box::new(resident))
    }

    fn checkpoint(&mut self, resident: &mut Resident, hook: Hook<'_>) -> Result<(), Failure> {
        self.pack(&resident.object, hook)?;
        self.keep_snapshot(resident)
    }

    /// Takes what was just packed as the snapshot.
    fn keep_snapshot(&mut self, resident: &mut Resident) -> Result<(), Failure> {
        resident.snapshot.clone_from(&self.packer.bytes);
        resident.large = std::mem::take(&mut self.packer.large);
        (resident.weight, resident.grown_bytes) = (self.packer.weight, 0);
        resident.journal.clear();
        if self.packer.holds_frozen {
            resident.object = self.unpack(&resident.snapshot)?;
        }
        Ok(())
    }

    #[inline]
    fn pack(&mut self, object: &Val, hook: Hook<'_>) -> Result<(), Failure> {
        let packed = self.packer.pack(&self.realm.converter, object, self.realm.budget.memory_bytes);
        packed.map_err(|error| explain(&self.realm, &error, hook.name()))
    }

    #[inline]
    fn unpack(&self, bytes: &[u8]) -> Result<Val, Failure> {
        unpack(&self.realm.converter, &self.packer.names, &self.prototype, bytes)
            .map_err(|thrown| self.realm.explain_thrown(thrown, ""))
    }
}

/// Refuses a class whose every instance would be unstorable from the start.
pub(crate) fn check_initial_state(realm: &Realm) -> Result<(), Diagnostic> {
    let mut object = realm.vm.js.undefined();
    let constructed = realm.vm.run(realm.budget.memory_bytes, true, || {
        object = realm.class.construct()?;
        Ok(realm.vm.js.undefined())
    });
    constructed.map_err(|stop| *realm.explain(stop, "constructor"))?;
    let packed = Packer::default().pack(&realm.converter, &object, realm.budget.memory_bytes);
    packed.map_err(|error| *explain(realm, &error, error.member()))
}

fn explain(realm: &Realm, error: &Unstorable, member: &str) -> Failure {
    let Some(cause) = &error.cause else { return realm.explain_thrown(Thrown, member) };
    Diagnostic::at(realm.sources.place_of_member(member), format!("cannot store {}: {cause}", error.field()))
        .into()
}
