//! The one trait that every kind of eventlet compiles to.

use std::sync::Arc;

use eventlets_model::{Diagnostic, Event, Place};

use crate::{HookContext, StateOutline, Watch};

/// Numbers an instance within its eventlet and engine. Slots are dense and are reused.
pub type Slot = u32;

/// Which part of its validity an instance ran out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Expiry {
    /// No event came for the `timeout`.
    Timeout,
    /// Fewer events came than the `rate`.
    Rate,
    /// The clock reached `at`.
    At,
    /// An event matched `until`.
    Until,
}

impl Expiry {
    /// The name that scripts get, such as `"timeout"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Rate => "rate",
            Self::At => "at",
            Self::Until => "until",
        }
    }
}

/// Why an instance is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Removal {
    /// Its validity ran out.
    Expired,
    /// Its work is done.
    Completed,
    /// A command removed it.
    Removed,
    /// The input ended.
    End,
}

impl Removal {
    /// The name that scripts get, such as `"expired"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Completed => "completed",
            Self::Removed => "removed",
            Self::End => "end",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Hook<'a> {
    /// Makes the slot's state. If it fails, the slot stays empty.
    Instantiation,
    Event(Event<'a>),
    Timer(&'a str),
    Expiration(Expiry),
    /// Unless it waits, the state is discarded afterwards, so this need not keep it or undo it.
    Remove(Removal),
    /// A row that an earlier hook [handed](HookContext::hand_row) to the instance.
    Row(Event<'a>),
    /// An event for the pattern that is the instance's `until`.
    Until(Event<'a>),
}

impl Hook<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Instantiation => "onInstantiation",
            Self::Event(_) => "onEvent",
            Self::Timer(_) => "onTimer",
            Self::Expiration(_) => "onExpiration",
            Self::Remove(_) => "onRemove",
            Self::Row(_) => "onRow",
            Self::Until(_) => "until",
        }
    }

    /// The name, with the timer or the reason: `onExpiration:timeout`.
    pub fn label(self) -> String {
        let detail = match self {
            Self::Instantiation | Self::Event(_) | Self::Until(_) => return self.name().to_owned(),
            Self::Timer(name) => name,
            Self::Row(row) => row.get("type").and_then(|name| name.as_text()).unwrap_or_default(),
            Self::Expiration(reason) => reason.as_str(),
            Self::Remove(reason) => reason.as_str(),
        };
        [self.name(), ":", detail].concat()
    }
}

/// Why a hook failed, and where in the user's code.
pub type Failure = Box<Diagnostic>;

/// The code of an eventlet, which any number of engines can run.
pub trait Program: Send + Sync {
    /// Makes the logic for one engine, on the thread that will run it.
    fn start(&self, watch: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic>;

    /// The types that the source visibly publishes, for `check`.
    fn published_types(&self) -> Vec<(String, Place)> {
        Vec::new()
    }

    /// Where its state can grow without bound, for `check`.
    fn growth(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Differs between versions of the code.
    fn fingerprint(&self) -> u64;

    fn outline(&self) -> StateOutline {
        StateOutline::default()
    }

    /// Appends a stored state as JSON, for people to read. `None` if it is not one of this language.
    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()>;
}

impl HookContext<'_> {
    /// The same context for a shorter time, so that a [`Logic`] can wrap it in a type with one lifetime.
    #[inline(always)]
    pub fn reborrow(&mut self) -> HookContext<'_> {
        HookContext { situation: self.situation, staged: self.staged, lines: self.lines }
    }
}

/// The hooks of an eventlet, and the states of its instances in one engine.
pub trait Logic {
    /// Runs a hook. On failure the state must be as it was; the engine undoes the rest. A hook
    /// that leaves [`HookContext::is_waiting`] has failed.
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure>;

    /// Frees the state of a removed instance.
    fn discard(&mut self, slot: Slot);

    /// Appends the state in a form that outlasts the process. No earlier hook is run again after this.
    fn save(&mut self, slot: Slot, ctx: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure>;

    /// Fills an empty slot with what `save` wrote.
    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure>;

    /// Turns what another version saved into what this one would. It fails, naming the field, where
    /// anything would be dropped or misread. Without `migrates`, no migration hook runs.
    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        migrates: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure>;

    /// A timer that falls due at once in each instance that is taken over, as `upgrade` itself can do nothing.
    fn timer_after_upgrade(&self) -> Option<&'static str> {
        None
    }

    /// About how much memory this many states take, judged by a sample of their slots.
    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize;

    /// Itself, if it can go on in another thread.
    fn as_send(&self) -> Option<&(dyn Logic + Send)> {
        None
    }

    /// Hints that the slot will be called soon.
    fn warm(&self, _slot: Slot) {}

    /// Among many eventlets, hints that this one will be called soon. It is told with a `depth` of 0, 1 and 2
    /// in turn, and fetches what is so many pointers away from it.
    fn warm_code(&self, _depth: u8) {}

    /// Whether [`foresee`](Self::foresee) pays, as it does for an instance with a large table of its own.
    fn wants_foresight(&self) -> bool {
        false
    }

    /// Hints at events that may come next.
    fn foresee(&self, _events: &mut dyn Iterator<Item = Event<'_>>) {}
}
