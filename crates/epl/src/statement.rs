//! A statement as an eventlet.

use std::sync::Arc;

use eventlets_engine::{
    Attributes, Failure, Hook, HookContext, Logic, Program, Refusal, Slot, StateOutline, Watch,
};
use eventlets_model::{Diagnostic, Event, Fields, Millis, Place, excerpt, prefetch, prefetch_whole};
use serde::{Deserialize, Serialize};

use crate::plan::{Column, Feed, Plan, Selected};
use crate::run::{Datum, Looked, Moment, Row, State, Step};
use crate::{MAX_JOINED_ROWS, MAX_KEPT, MAX_PARTIAL_MATCHES};

const MARK: u8 = b'Q';
const TIMER: &str = "due";

/// A plan, and what its rows are called.
pub(crate) struct Query {
    pub plan: Plan,
    pub row_type: String,
    pub signature: String,
    pub place: Option<Place>,
}

#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Start,
    /// With whether it has passed the statement's own filter.
    Event(Fields<'a>, bool),
    Time,
}

/// What becomes of a row.
pub(crate) type Give<'g> = &'g mut dyn FnMut(&mut HookContext<'_>, &str, &Attributes) -> Result<(), Refusal>;

impl Query {
    fn failure(&self, message: impl Into<String>) -> Failure {
        Diagnostic::at(self.place.clone(), message).into()
    }

    /// It fails only before it has changed anything. What goes wrong later is a dead letter too, but stands.
    #[inline]
    pub fn step(
        &self,
        state: &mut State,
        input: Input<'_>,
        scratch: &mut Attributes,
        hook: Hook<'_>,
        ctx: &mut HookContext<'_>,
        give: Give<'_>,
    ) -> Result<(), Failure> {
        let moment = Moment::new(&self.plan, ctx.now(), ctx.key());
        let looked = match input {
            Input::Event(..) if state.len() >= MAX_KEPT => {
                return Err(self.failure(format!("the statement keeps {MAX_KEPT} rows, groups and partial matches, which is the limit; `eventlets check` shows what grows")));
            }
            Input::Event(event, _) if self.plan.levels.len() > 1 => self.look_up(event, &moment, ctx)?,
            _ => Looked::new(),
        };
        let mut refusal = None;
        let mut outlet = |attributes: &Attributes| {
            _ = give(ctx, &self.row_type, attributes).map_err(|cause| refusal.get_or_insert(cause))
        };
        let mut step = Step::new(state, &moment, scratch, &mut outlet);
        match input {
            Input::Start => step.start(),
            Input::Event(event, is_filtered) => {
                (step.looked, step.is_filtered) = (looked, is_filtered);
                step.take(event);
            }
            Input::Time => step.pass_time(),
        }
        if step.is_cut_short || step.has_dropped_matches {
            let limit = match step.has_dropped_matches {
                true => format!("match_recognize keeps {MAX_PARTIAL_MATCHES} partial matches of a partition"),
                false => {
                    format!("a join tries at most {MAX_JOINED_ROWS} rows at once, as does a pattern's `and`")
                }
            };
            ctx.complain(hook, *self.failure(format!("rows are missing: {limit}")));
        }
        refusal
            .into_iter()
            .for_each(|cause| ctx.complain(hook, *self.failure(format!("rows are missing: {cause}"))));
        Ok(())
    }

    fn look_up(
        &self,
        event: Fields<'_>,
        moment: &Moment<'_>,
        ctx: &mut HookContext<'_>,
    ) -> Result<Looked, Failure> {
        let (id, env, mut looked) = (self.plan.levels[0].source, moment.bare(), Looked::new());
        let stream = &self.plan.sources[id];
        for (index, column) in stream.columns.iter().enumerate() {
            // A subquery in the filter cannot be answered yet, so then every event is looked up.
            if let (Column::Looked { table, key, source }, Feed::Events(selection)) = (column, &stream.feed)
                && selection.test(event) != Some(false)
            {
                let row = Row { number: 0, values: env.read(id, event) };
                let found = ctx
                    .lookup(table, env.on(id, &row).value(key))
                    .map_err(|refusal| self.failure(refusal.0))?;
                let rows = found.map(|fields| Arc::new(Row { number: 0, values: env.read(*source, fields) }));
                looked.push((index, Datum::Rows(Arc::new(rows.into_iter().collect()))));
            }
        }
        Ok(looked)
    }
}

/// Brings the one timer of an instance forward to `due`. One that is too early does no harm.
#[inline]
pub(crate) fn schedule(
    timer: &mut Option<Millis>,
    due: Option<Millis>,
    name: &str,
    ctx: &mut HookContext<'_>,
) -> Result<(), Refusal> {
    let Some(due) = due.filter(|&due| timer.is_none_or(|set| due < set)) else { return Ok(()) };
    ctx.set_timer(name, due - ctx.now()).map(|()| *timer = Some(due))
}

pub(crate) fn encode(mark: u8, value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), Failure> {
    out.push(mark);
    postcard::to_io(value, out)
        .map(drop)
        .map_err(|error| Diagnostic::new(format!("cannot store the query's state: {error}")).into())
}

/// Stored as it is declared here.
#[derive(Default, Serialize, Deserialize)]
struct Instance {
    state: State,
    timer: Option<Millis>,
}

fn decode(stored: &[u8]) -> Result<Instance, Failure> {
    let instance = stored.strip_prefix(&[MARK]).and_then(|bytes| postcard::from_bytes(bytes).ok());
    instance.ok_or_else(|| Diagnostic::new("its state is not that of a statement").into())
}

pub(crate) struct StatementProgram {
    pub query: Arc<Query>,
    pub fingerprint: u64,
    pub is_keyed: bool,
    pub growth: Vec<Diagnostic>,
}

impl Program for StatementProgram {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        Ok(Box::new(StatementLogic {
            query: self.query.clone(),
            is_keyed: self.is_keyed,
            instances: Vec::new(),
            scratch: Attributes::default(),
        }))
    }

    fn growth(&self) -> Vec<Diagnostic> {
        self.growth.clone()
    }

    fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    fn outline(&self) -> StateOutline {
        StateOutline { initial: self.query.signature.clone().into_bytes(), ..StateOutline::default() }
    }

    /// During an upgrade, a state may still be that of another plan.
    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        decode(state).ok().map(|instance| instance.state.show(&self.query.plan, json))
    }
}

struct StatementLogic {
    query: Arc<Query>,
    is_keyed: bool,
    instances: Vec<Instance>,
    scratch: Attributes,
}

impl StatementLogic {
    #[inline]
    fn make_room(&mut self, slot: Slot) {
        if self.instances.len() <= slot as usize {
            // An app can have many statements of one instance each.
            self.instances.reserve_exact(usize::from(self.instances.is_empty()));
            self.instances.resize_with(slot as usize + 1, Instance::default);
        }
    }
}

impl Logic for StatementLogic {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        self.make_room(slot);
        let (Instance { state, timer }, query) = (&mut self.instances[slot as usize], &*self.query);
        let input = match hook {
            Hook::Instantiation => Input::Start,
            Hook::Event(event) => Input::Event(event.fields(), true),
            Hook::Timer(_) => {
                *timer = None;
                Input::Time
            }
            _ => return Ok(()),
        };
        query.step(state, input, &mut self.scratch, hook, ctx, &mut |ctx, row_type, attributes| {
            ctx.publish(row_type, attributes)
        })?;
        if self.is_keyed && !matches!(input, Input::Start) && state.is_blank() {
            ctx.complete();
            return Ok(());
        }
        // Its only timer, with a short name, cannot be refused.
        let _ = schedule(timer, state.next_due(&query.plan), TIMER, ctx);
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.instances[slot as usize] = Instance::default();
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        encode(MARK, &self.instances[slot as usize], out)
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        let mut instance = decode(state)?;
        if !instance.state.reopen(&self.query.plan) {
            return Err(Diagnostic::new("its state is that of another statement").into());
        }
        self.make_room(slot);
        self.instances[slot as usize] = instance;
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        _: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        if from.initial == self.query.signature.as_bytes() {
            return Ok(state.to_vec());
        }
        let old = decode(state)?;
        let mut fresh = Instance { timer: old.timer, ..Instance::default() };
        self.query.step(
            &mut fresh.state,
            Input::Start,
            &mut self.scratch,
            Hook::Instantiation,
            ctx,
            &mut |_, _, _| Ok(()),
        )?;
        if !old.state.is_blank() || fresh.state.next_due(&self.query.plan).is_some() {
            let before = String::from_utf8_lossy(&from.initial);
            let mut parts = before.split(';').chain([""]).zip(self.query.signature.split(';').chain([""]));
            let (old, new) = parts.find(|(old, new)| old != new).unwrap_or_default();
            let shown = |part: &str| {
                if part.is_empty() { "no more".to_owned() } else { format!("`{}`", excerpt(part)) }
            };
            let message = format!(
                "what it keeps would be dropped, as that depends on {} and would now on {}; remove its instances first, or give it another name",
                shown(old),
                shown(new)
            );
            return Err(Diagnostic::new(message).into());
        }
        let mut stored = Vec::new();
        encode(MARK, &fresh, &mut stored).map(|()| stored)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        states * sample.iter().map(|&slot| self.instances[slot as usize].state.held_bytes()).sum::<usize>()
            / sample.len().max(1)
    }

    fn warm(&self, slot: Slot) {
        prefetch(self.instances.get(slot as usize));
    }

    fn warm_code(&self, depth: u8) {
        let Query { plan, row_type, .. } = &*self.query;
        match depth {
            0 => {
                prefetch_whole(&*self.query);
                self.instances.first().into_iter().for_each(prefetch_whole);
                self.scratch.warm();
            }
            1 => {
                prefetch(row_type.as_bytes().first());
                prefetch(plan.levels.first());
                prefetch(plan.slots.first());
                prefetch(plan.columns.first());
                plan.sources.first().into_iter().for_each(prefetch_whole);
            }
            _ => {
                prefetch(plan.sources.first().and_then(|source| source.columns.first()));
                if let Some(Selected::Column(name, _)) = plan.columns.first() {
                    prefetch(name.as_bytes().first());
                }
            }
        }
    }

    fn wants_foresight(&self) -> bool {
        matches!(&self.instances[..], [only] if only.state.wants_foresight(&self.query.plan))
    }

    fn as_send(&self) -> Option<&(dyn Logic + Send)> {
        Some(self)
    }

    fn foresee(&self, events: &mut dyn Iterator<Item = Event<'_>>) {
        self.instances
            .first()
            .inspect(|only| only.state.foresee(&self.query.plan, events.map(Event::fields)));
    }
}
