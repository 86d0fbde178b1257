//! Runs eventlets written in Rust.
//!
//! Small state is cloned before each hook, to undo it by. Large state has an older clone and a
//! journal of the hooks since.

mod function;
mod panics;
pub(crate) mod stored;

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use eventlets_engine::{
    Attributes, Failure, Hook, HookContext, Journal, Logic, Program, Prototype, Slot, StateOutline, Watch,
    Watched,
};
use eventlets_model::time::format_duration;
use eventlets_model::{Diagnostic, Millis, prefetch};

use crate::{Context, Eventlet, Expiry, Object, Removal};
use panics::{catch_panics_quietly, catching};

/// State that serializes to more than this is journaled.
const MAX_CLONED_BYTES: usize = 1024;
/// One hook in this many has its instance measured.
const MEASURED_EVERY: u32 = 61;

/// A part of the app that is in the binary.
#[derive(Clone)]
pub(crate) enum Compiled {
    /// It takes the time budget, for messages.
    Eventlet(fn(Millis) -> Result<Prototype, Diagnostic>),
    Function(String, Arc<dyn eventlets_model::Function>),
}

impl Compiled {
    pub fn of<E: Eventlet>() -> Self {
        Self::Eventlet(|budget_ms| {
            let spec = E::spec();
            stored::check_default::<E>().map_err(|cause| Diagnostic::at(spec.place(), cause))?;
            let message =
                format!("the hook overran its time budget of {} (--hook-time)", format_duration(budget_ms));
            let overrun = Diagnostic::at(spec.place(), message);
            spec.compile(Arc::new(NativeProgram::<E> {
                name: spec.name().to_owned(),
                overrun,
                state: PhantomData,
            }))
        })
    }
}

struct NativeProgram<E> {
    name: String,
    overrun: Diagnostic,
    state: PhantomData<fn() -> E>,
}

impl<E: Eventlet> Program for NativeProgram<E> {
    fn start(&self, watch: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        catch_panics_quietly();
        let runner = Runner {
            watched: watch.register(&self.name, None),
            overrun: self.overrun.clone(),
            scratch: Attributes::default(),
        };
        Ok(Box::new(NativeLogic::<E> { states: Vec::new(), large: HashMap::new(), calls: 0, runner }))
    }

    fn fingerprint(&self) -> u64 {
        stored::binary_fingerprint()
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        stored::show(state, json)
    }
}

struct Large<E> {
    snapshot: E,
    bytes: usize,
    journal: Journal,
}

struct NativeLogic<E> {
    /// A free slot holds the default, which spares every slot a tag.
    states: Vec<E>,
    large: HashMap<Slot, Large<E>>,
    calls: u32,
    runner: Runner,
}

impl<E: Eventlet> Logic for NativeLogic<E> {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        if self.states.len() <= slot as usize {
            self.states.resize_with(slot as usize + 1, E::default);
        }
        let state = &mut self.states[slot as usize];
        let may_be_large = std::mem::needs_drop::<E>();
        if matches!(hook, Hook::Remove(_)) && !ctx.may_wait() {
            return self.runner.run(state, &hook, ctx);
        }
        if may_be_large && let Some(large) = self.large.get_mut(&slot) {
            return large.call(state, hook, ctx, &mut self.runner);
        }
        let before = state.clone();
        self.runner.run(state, &hook, ctx).inspect_err(|_| *state = before)?;
        if may_be_large {
            self.calls += 1;
            if self.calls == MEASURED_EVERY {
                self.calls = 0;
                let bytes = Some(serialized_bytes(state)).filter(|&bytes| bytes > MAX_CLONED_BYTES);
                self.large.extend(bytes.map(|bytes| {
                    (slot, Large { snapshot: state.clone(), bytes, journal: Journal::default() })
                }));
            }
        }
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.states[slot as usize] = E::default();
        if !self.large.is_empty() {
            self.large.remove(&slot);
        }
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        let state = &self.states[slot as usize];
        if let Some(large) = self.large.get_mut(&slot).filter(|large| !large.journal.is_empty()) {
            large.snapshot.clone_from(state);
            large.journal.clear();
        }
        stored::save(state, out).map_err(|cause| Diagnostic::new(cause).into())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        if self.states.len() <= slot as usize {
            self.states.resize_with(slot as usize + 1, E::default);
        }
        self.states[slot as usize] = stored::restore(state).map_err(Diagnostic::new)?;
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        _: &StateOutline,
        migrates: bool,
        _: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let (upgraded, mut out) = (catching(|| stored::upgrade::<E>(state, migrates))?, Vec::new());
        stored::save(&upgraded, &mut out).map_err(Diagnostic::new)?;
        Ok(out)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let small =
            sample.iter().filter(|slot| std::mem::needs_drop::<E>() && !self.large.contains_key(slot));
        let sampled: usize = small.map(|&slot| serialized_bytes(&self.states[slot as usize])).sum();
        // In memory, state takes about twice its stored size; large state has a clone and a journal too.
        states * (size_of::<E>() + 2 * sampled / sample.len().max(1))
            + 5 * self.large.values().map(|large| large.bytes).sum::<usize>()
    }

    fn as_send(&self) -> Option<&(dyn Logic + Send)> {
        Some(self)
    }

    fn warm(&self, slot: Slot) {
        prefetch(self.states.get(slot as usize));
    }
}

impl<E: Eventlet> Large<E> {
    fn call(
        &mut self,
        state: &mut E,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
        runner: &mut Runner,
    ) -> Result<(), Failure> {
        let result = runner.run(state, &hook, ctx);
        if result.is_ok() {
            self.journal.record(hook, ctx);
        } else {
            state.clone_from(&self.snapshot);
            // Each of these hooks has succeeded on this very state.
            self.journal.replay(0..self.journal.len(), ctx, |hook, ctx| {
                drop(run_hook(state, &hook, ctx, &mut runner.scratch))
            });
        }
        if result.is_err() || !ctx.is_repeatable() || self.journal.outweighs(self.bytes) {
            self.snapshot.clone_from(state);
            self.bytes = serialized_bytes(state);
            self.journal.clear();
        }
        result
    }
}

fn serialized_bytes(state: &impl serde::Serialize) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    // CBOR, unlike JSON, takes maps with keys of any type. Only the speed of undo rests on the size.
    let mut counter = Counter(0);
    let _ = ciborium::into_writer(state, &mut counter);
    counter.0
}

struct Runner {
    watched: Watched,
    overrun: Diagnostic,
    scratch: Attributes,
}

impl Runner {
    /// Rust code cannot be interrupted, so a hook that overruns fails when it returns.
    #[inline(always)]
    fn run<E: Eventlet>(
        &mut self,
        state: &mut E,
        hook: &Hook<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result<(), Failure> {
        match self.watched.run(
            #[inline(always)]
            || run_hook(state, hook, ctx, &mut self.scratch),
        ) {
            (result, true) if result.is_ok() || ctx.is_waiting() => {
                ctx.stop_waiting();
                Err(self.overrun.clone().into())
            }
            (Ok(()), _) if ctx.is_waiting() => Err(Diagnostic::new("it waits for a reply").into()),
            (result, _) => result,
        }
    }
}

#[inline(always)]
fn run_hook<E: Eventlet>(
    state: &mut E,
    hook: &Hook<'_>,
    inner: &mut HookContext<'_>,
    scratch: &mut Attributes,
) -> Result<(), Failure> {
    catching(
        #[inline(always)]
        || {
            let ctx = &mut Context { inner: inner.reborrow(), scratch };
            match *hook {
                Hook::Instantiation => state.on_instantiation(ctx),
                Hook::Event(event) => state.on_event(Object(event.fields()), ctx),
                Hook::Row(row) => state.on_row(Object(row.fields()), ctx),
                Hook::Until(_) => Ok(()),
                Hook::Timer(name) => state.on_timer(name, ctx),
                Hook::Expiration(reason) => state.on_expiration(Expiry::of(reason), ctx),
                Hook::Remove(reason) => state.on_remove(Removal::of(reason), ctx),
            }
        },
    )
}
