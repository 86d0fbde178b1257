//! An eventlet with queries of its own: those whose rows go to a hook, and a pattern as its `until`.
//!
//! They see an event only once its hook has succeeded, so the two never have to be undone together.

use std::sync::Arc;

use eventlets_engine::{
    Attributes, Failure, Hook, HookContext, Logic, Program, QUERY_TIMER, Slot, StateOutline, Watch,
};
use eventlets_model::{Diagnostic, Millis, Place, json};
use serde::{Deserialize, Serialize};

use crate::run::State;
use crate::statement::{Input, Query, encode, schedule};

const MARK: u8 = b'O';

/// The `row_type` of the pattern that ends an instance.
pub(crate) const UNTIL: &str = "(until)";

/// Stored as it is declared here.
#[derive(Serialize, Deserialize)]
struct Stored<S> {
    inner: Vec<u8>,
    timer: Option<Millis>,
    /// Each with its name, and a hash of its signature.
    queries: Vec<(String, u64, S)>,
}

fn decode(stored: &[u8]) -> Result<Stored<Option<State>>, Failure> {
    match stored.strip_prefix(&[MARK]) {
        Some(bytes) => postcard::from_bytes(bytes)
            .map_err(|_| Diagnostic::new("the state of its queries is damaged").into()),
        None => Ok(Stored { inner: stored.to_vec(), timer: None, queries: Vec::new() }),
    }
}

fn identity(query: &Query) -> (&str, u64) {
    (&query.row_type, xxhash_rust::xxh3::xxh3_64(query.signature.as_bytes()))
}

pub(crate) struct OwnerProgram {
    pub inner: Arc<dyn Program>,
    pub queries: Arc<[Query]>,
    pub growth: Vec<Diagnostic>,
}

impl Program for OwnerProgram {
    fn start(&self, watch: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        let (inner, migration) = (self.inner.start(watch)?, self.inner.outline().migration);
        Ok(Box::new(OwnerLogic {
            inner,
            migration,
            queries: self.queries.clone(),
            instances: Vec::new(),
            scratch: Attributes::default(),
        }))
    }

    fn published_types(&self) -> Vec<(String, Place)> {
        self.inner.published_types()
    }

    fn growth(&self) -> Vec<Diagnostic> {
        self.growth.clone()
    }

    /// A query's meaning can also change with the app's schemas.
    fn fingerprint(&self) -> u64 {
        self.queries
            .iter()
            .fold(self.inner.fingerprint(), |hash, query| hash.rotate_left(7) ^ identity(query).1)
    }

    fn outline(&self) -> StateOutline {
        self.inner.outline()
    }

    fn show(&self, state: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let stored = decode(state).ok()?;
        self.inner.show(&stored.inner, out)?;
        if out.pop_if(|last| *last == b'}').is_some() {
            out.extend_from_slice(if out.last() == Some(&b'{') {
                b"\"$queries\":{"
            } else {
                b",\"$queries\":{"
            });
            for (query, (name, _, state)) in self.queries.iter().zip(&stored.queries) {
                json::write_text(out, name);
                out.push(b':');
                state.as_ref().unwrap_or(&State::default()).show(&query.plan, out);
                out.push(b',');
            }
            json::close(out, b'}');
            out.push(b'}');
        }
        Some(())
    }
}

#[derive(Default)]
struct Instance {
    /// By query. `None` for one that starts with the next hook.
    states: Vec<Option<State>>,
    timer: Option<Millis>,
}

struct OwnerLogic {
    inner: Box<dyn Logic>,
    migration: Option<u64>,
    queries: Arc<[Query]>,
    instances: Vec<Instance>,
    scratch: Attributes,
}

impl OwnerLogic {
    fn instance(&mut self, slot: Slot) -> &mut Instance {
        if self.instances.len() <= slot as usize {
            self.instances.resize_with(slot as usize + 1, Instance::default);
        }
        &mut self.instances[slot as usize]
    }

    fn run_queries(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) {
        self.instance(slot);
        let Instance { states, timer } = &mut self.instances[slot as usize];
        states.resize_with(self.queries.len(), || None);
        for (query, state) in self.queries.iter().zip(&mut *states) {
            let (is_until, mut has_ended) = (query.row_type == UNTIL, false);
            let input = match hook {
                Hook::Event(event) if !is_until => Some(Input::Event(event.fields(), false)),
                Hook::Until(event) if is_until => Some(Input::Event(event.fields(), false)),
                Hook::Timer(_) => Some(Input::Time),
                _ => None,
            };
            for input in state.is_none().then_some(Input::Start).into_iter().chain(input) {
                let mut give = |ctx: &mut HookContext<'_>, name: &str, row: &Attributes| {
                    has_ended |= is_until;
                    if is_until { Ok(()) } else { ctx.hand_row(name, row) }
                };
                let stepped =
                    query.step(state.get_or_insert_default(), input, &mut self.scratch, hook, ctx, &mut give);
                stepped.unwrap_or_else(|failure| ctx.complain(hook, *failure));
            }
            if has_ended {
                ctx.expire();
                // An instance that renews itself awaits the pattern afresh.
                let _ = query.step(
                    state.insert(State::default()),
                    Input::Start,
                    &mut self.scratch,
                    hook,
                    ctx,
                    &mut |_, _, _| Ok(()),
                );
            }
        }
        let due = self
            .queries
            .iter()
            .zip(&*states)
            .filter_map(|(query, state)| state.as_ref()?.next_due(&query.plan))
            .min();
        schedule(timer, due, QUERY_TIMER, ctx).unwrap_or_else(|refusal| {
            ctx.complain(hook, Diagnostic::new(format!("its queries have no timer: {refusal}")))
        });
    }
}

impl Logic for OwnerLogic {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        match hook {
            Hook::Timer(QUERY_TIMER) => self.instance(slot).timer = None,
            Hook::Until(_) => {}
            Hook::Instantiation | Hook::Event(_) => self.inner.call(slot, hook, ctx)?,
            _ => return self.inner.call(slot, hook, ctx),
        }
        self.run_queries(slot, hook, ctx);
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.inner.discard(slot);
        *self.instance(slot) = Instance::default();
    }

    fn save(&mut self, slot: Slot, ctx: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        let (mut inner, Instance { states, timer }) = (Vec::new(), &self.instances[slot as usize]);
        self.inner.save(slot, ctx, &mut inner)?;
        let queries = self
            .queries
            .iter()
            .map(identity)
            .zip(states)
            .map(|((name, hash), state)| (name.to_owned(), hash, state))
            .collect();
        encode(MARK, &Stored { inner, timer: *timer, queries }, out)
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        let Stored { inner, timer, mut queries } = decode(state)?;
        let mut take = |query: &Query| {
            let (.., state) =
                queries.iter_mut().find(|(name, hash, _)| (name.as_str(), *hash) == identity(query))?;
            state.take().and_then(|mut state| state.reopen(&query.plan).then_some(state))
        };
        *self.instance(slot) = Instance { states: self.queries.iter().map(&mut take).collect(), timer };
        self.inner.restore(slot, &inner)
    }

    /// A new migration hook stands for the will to drop a query's state too.
    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        migrates: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let (mut stored, may_drop) =
            (decode(state)?, migrates && self.migration.is_some() && self.migration != from.migration);
        let is_lost = |(name, hash, state): &&(String, u64, Option<State>)| {
            state.as_ref().is_some_and(|state| !state.is_blank())
                && self.queries.iter().all(|query| identity(query) != (name, *hash))
        };
        if let Some((name, ..)) = stored.queries.iter().find(is_lost).filter(|_| !may_drop) {
            return Err(Diagnostic::new(format!("what its query `{name}` keeps would be dropped; a script's new migrate hook, even an empty one, allows that")).into());
        }
        stored.inner = self.inner.upgrade(&stored.inner, from, migrates, ctx)?;
        let mut upgraded = Vec::new();
        encode(MARK, &stored, &mut upgraded).map(|()| upgraded)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let sampled: usize = sample
            .iter()
            .flat_map(|&slot| &self.instances[slot as usize].states)
            .flatten()
            .map(State::held_bytes)
            .sum();
        self.inner.held_bytes(states, sample) + states * sampled / sample.len().max(1)
    }

    fn warm(&self, slot: Slot) {
        self.inner.warm(slot);
    }
}
