//! The one trait that every kind of eventlet compiles to.

use std::sync::Arc;

use eventlets_model::{Diagnostic, Event, Place};

use crate::{HookContext, Watch};

/// Numbers an instance within its eventlet and engine. Slots are dense and are reused.
pub type Slot = u32;

/// Which part of its validity an instance ran out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// The state is discarded afterwards, so this need not keep it or undo it.
    Remove(Removal),
}

impl Hook<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Instantiation => "onInstantiation",
            Self::Event(_) => "onEvent",
            Self::Timer(_) => "onTimer",
            Self::Expiration(_) => "onExpiration",
            Self::Remove(_) => "onRemove",
        }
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
}

/// The hooks of an eventlet, and the states of its instances in one engine.
pub trait Logic {
    /// Runs a hook. On failure the state must be as it was; the engine undoes the rest.
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure>;

    /// Frees the state of a removed instance.
    fn discard(&mut self, slot: Slot);

    /// Hints that the slot will be called soon.
    fn warm(&self, _slot: Slot) {}
}
