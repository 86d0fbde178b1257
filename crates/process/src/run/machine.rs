//! What all generated eventlets share: a state that serde stores, and a function that takes a step.

use std::sync::Arc;

use eventlets_engine::{
    Failure, Hook, HookContext, Logic, Program, Prototype, Refusal, Slot, StateOutline, Watch,
};
use eventlets_model::{Diagnostic, Event, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// The timer that is due at once after an upgrade.
pub(crate) const UPGRADED: &str = "upgraded";

pub(crate) trait Machine: Send + Sync + 'static {
    type State: Default + Serialize + DeserializeOwned;
    /// Stored before each state, so that none is taken for that of another kind of eventlet.
    const KIND: u8;
    const WAKES_AFTER_UPGRADE: bool = false;

    /// If it fails, the state must be as it was.
    fn step(&self, state: &mut Self::State, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result;

    fn fingerprint(&self) -> u64 {
        0
    }

    /// As a JSON object.
    fn show(&self, _state: &Self::State) -> Option<String> {
        Some("{}".to_owned())
    }

    /// The ids of the model's elements.
    fn outline(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes over the state of a version with that outline.
    fn adopt(&self, state: Self::State, _from: &[String]) -> Result<Self::State> {
        Ok(state)
    }
}

pub(crate) fn refused(refusal: Refusal) -> Diagnostic {
    Diagnostic::new(refusal.0)
}

/// Empty if it is not text.
pub(crate) fn text_in<'a>(event: Event<'a>, name: &str) -> &'a str {
    event.get(name).and_then(Value::as_text).unwrap_or_default()
}

pub(crate) fn prototype<M: Machine>(name: impl Into<String>, machine: M) -> Prototype {
    Prototype { publishes: Some(Vec::new()), ..Prototype::new(name, Arc::new(Shared(Arc::new(machine)))) }
}

pub(crate) fn decode<M: Machine>(state: &[u8]) -> Result<M::State> {
    let decoded = state.strip_prefix(&[0xb0, M::KIND]).and_then(|rest| postcard::from_bytes(rest).ok());
    decoded.ok_or_else(|| Diagnostic::new("its state is that of another kind of eventlet; undeploy it first"))
}

fn encode<M: Machine>(state: &M::State) -> Result<Vec<u8>> {
    postcard::to_extend(state, vec![0xb0, M::KIND]).map_err(|error| Diagnostic::new(error.to_string()))
}

struct Shared<M>(Arc<M>);

impl<M: Machine> Program for Shared<M> {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>> {
        Ok(Box::new(States { machine: self.0.clone(), states: Vec::new() }))
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint() ^ u64::from(M::KIND)
    }

    fn outline(&self) -> StateOutline {
        StateOutline { fields: self.0.outline(), ..StateOutline::default() }
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        self.0.show(&decode::<M>(state).ok()?).map(|text| json.extend(text.bytes()))
    }
}

struct States<M: Machine> {
    machine: Arc<M>,
    states: Vec<M::State>,
}

impl<M: Machine> States<M> {
    fn at(states: &mut Vec<M::State>, slot: Slot) -> &mut M::State {
        states.resize_with(states.len().max(slot as usize + 1), Default::default);
        &mut states[slot as usize]
    }
}

impl<M: Machine> Logic for States<M> {
    fn call(
        &mut self,
        slot: Slot,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
    ) -> std::result::Result<(), Failure> {
        Ok(self.machine.step(Self::at(&mut self.states, slot), hook, ctx)?)
    }

    fn discard(&mut self, slot: Slot) {
        *Self::at(&mut self.states, slot) = Default::default();
    }

    fn save(
        &mut self,
        slot: Slot,
        _: &mut HookContext<'_>,
        out: &mut Vec<u8>,
    ) -> std::result::Result<(), Failure> {
        out.extend(encode::<M>(Self::at(&mut self.states, slot))?);
        Ok(())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> std::result::Result<(), Failure> {
        *Self::at(&mut self.states, slot) = decode::<M>(state)?;
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        _: bool,
        _: &mut HookContext<'_>,
    ) -> std::result::Result<Vec<u8>, Failure> {
        Ok(encode::<M>(&self.machine.adopt(decode::<M>(state)?, &from.fields)?)?)
    }

    fn timer_after_upgrade(&self) -> Option<&'static str> {
        M::WAKES_AFTER_UPGRADE.then_some(UPGRADED)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let size = |state| {
            postcard::serialize_with_flavor(state, postcard::ser_flavors::Size::default()).unwrap_or(0)
        };
        let sampled: usize = sample.iter().filter_map(|&slot| self.states.get(slot as usize)).map(size).sum();
        states * (size_of::<M::State>() + 16 + 3 * sampled / 2 / sample.len().max(1))
    }
}
