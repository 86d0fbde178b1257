//! The correlation component: the one instance of a policy, which sees all parties, and acts.
//!
//! "No employee is near" is a statement about everyone, so it cannot be split by key.

mod facts;
mod solve;
mod stored;
mod world;

use std::sync::Arc;

use eventlets_engine::{
    Attributes, Failure, Hook, HookContext, Logic, Program, Prototype, Refusal, Slot, StateOutline, Watch,
};
use eventlets_expr::Filter;
use eventlets_model::{Diagnostic, Event, Fields, KeyBuf, Millis, Value, json};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

pub(crate) use stored::Stored;
pub use stored::{Firing, Summary};

use crate::datum::Datum;
use crate::plan::MAX_PAIRS;
use crate::relation::Entity;
use crate::{ACTION_TYPE, DELETE, Plan, query};
use solve::{Cast, Ways};
use world::{Change, Fact, Spot, World};

const TIMER: &str = "stale";
/// Due at once after an upgrade, which can make a situation hold, or a value stale.
const UPGRADED: &str = "upgraded";
const KEPT_FIRINGS: usize = 20;
const MAX_HELD: usize = 5_000_000;
/// How many entities it may try for one event or instant, and when it starts or is upgraded.
const MAX_STEPS: u64 = 10_000_000;
const MAX_STARTING_STEPS: u64 = 50_000_000;

pub(crate) fn prototype(plan: &Arc<Plan>) -> Prototype {
    let slots = || {
        plan.tracked
            .iter()
            .enumerate()
            .flat_map(|(concept, slots)| (0..slots.len()).map(move |slot| (concept, slot)))
    };
    Prototype {
        place: Some(plan.place().clone()),
        // Only its query components reach it.
        filter: Filter::parse("FALSE").unwrap_or_default().with_text(""),
        publishes: Some(vec![ACTION_TYPE.to_owned()]),
        has_timers: slots().any(|(concept, slot)| plan.stale(concept, slot).is_some()),
        starts_at_once: true,
        part_of: Some(plan.name().to_owned()),
        ..Prototype::new(plan.name(), Arc::new(Correlation(plan.clone())))
    }
}

struct Correlation(Arc<Plan>);

impl Program for Correlation {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        Ok(Box::new(Correlator { plan: self.0.clone(), instances: HashMap::new() }))
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        Summary::read(state).map(|summary| summary.write(json))
    }
}

struct Instance {
    world: World,
    held: Ways,
    /// Those that came to hold by a start or an upgrade, and are yet to fire.
    unannounced: HashSet<Cast>,
    summary: Summary,
    /// When its timer is due.
    armed: Option<Millis>,
}

/// What one hook has done so far.
struct Turn {
    undoings: Vec<Change>,
    differences: Ways,
    steps: u64,
}

/// An entity, and what one event says of it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    concept: usize,
    entity: Entity,
    update: Fields<'a>,
}

fn object<'a>(fields: Fields<'a>, name: &str) -> Option<Fields<'a>> {
    if let Some(Value::Object(inner)) = fields.get(name) { Some(inner) } else { None }
}

fn refused(refusal: Refusal) -> Diagnostic {
    Diagnostic::new(refusal.0)
}

impl Instance {
    /// All that is due and all that an event says count as one change, so nothing fires for what holds only in between.
    fn step(&mut self, update: Option<Event<'_>>, ctx: &mut HookContext<'_>) -> Result<(), Diagnostic> {
        if self.summary.deleted.is_some() {
            return Ok(());
        }
        let mut turn = Turn { undoings: Vec::new(), differences: Ways::new(), steps: MAX_STEPS };
        let subjects = update.map(|event| self.subjects(event)).unwrap_or_default();
        let result =
            self.learn(&subjects, ctx.now(), &mut turn).and_then(|()| self.act(&turn.differences, ctx));
        for undoing in turn.undoings.iter_mut().rev().filter(|_| result.is_err()) {
            self.world.swap(undoing);
            self.world.settle(undoing);
        }
        let touched = turn.undoings.iter().map(|undoing| (undoing.spot.concept, undoing.spot.entity));
        touched
            .chain(subjects.iter().map(|it| (it.concept, it.entity)))
            .for_each(|(concept, entity)| self.world.release(concept, entity));
        self.summary.updates += u64::from(result.is_ok() && update.is_some());
        if self.summary.deleted.is_some() {
            (self.world, self.held) = (World::new(&self.world.plan), Ways::new());
        }
        result
    }

    fn subjects<'a>(&mut self, event: Event<'a>) -> SmallVec<[Subject<'a>; 1]> {
        let name = event.get("type").and_then(Value::as_text);
        let own = name.and_then(|name| name.strip_prefix(self.world.plan.name())?.strip_prefix('.'));
        let others = object(event.fields(), query::ALSO).into_iter().flat_map(|also| {
            also.iter().filter_map(move |field| Some((field.name(), object(also, field.name())?)))
        });
        let admit = |(name, update): (&str, Fields<'a>)| {
            let concept = self.world.plan.model.concepts.iter().position(|concept| concept.name == name)?;
            let entity = self.world.admit(concept, KeyBuf::single(update.get(query::KEY)?)?);
            Some(Subject { concept, entity, update })
        };
        own.map(|name| (name, event.fields())).into_iter().chain(others).filter_map(admit).collect()
    }

    fn learn(&mut self, subjects: &[Subject<'_>], now: Millis, turn: &mut Turn) -> Result<(), Diagnostic> {
        while let Some((_, spot)) = self.world.next_expiry().filter(|(due, _)| *due <= now) {
            self.apply(self.world.change(spot, None, |_, _| None, Err)?, turn)?;
        }
        subjects.iter().try_for_each(|subject| self.learn_of(subject, now, turn))
    }

    fn learn_of(&mut self, subject: &Subject<'_>, now: Millis, turn: &mut Turn) -> Result<(), Diagnostic> {
        let (plan, Subject { concept, entity, update }) = (self.world.plan.clone(), *subject);
        // An update that was kept during a pause may be from an earlier version.
        let is_current = matches!(update.get(query::PLAN), Some(Value::Int(fingerprint)) if fingerprint as u64 == plan.fingerprint);
        let related = |edge: usize, side: usize| {
            let Value::Array(keys) =
                object(update, query::RELATED).filter(|_| is_current)?.get(&query::side_name(edge, side))?
            else {
                return None;
            };
            let rows = &plan.concept_of(plan.tree.edges[edge].parties[1 - side]).rows;
            keys.iter().map(|key| rows.get(key.as_text()?).copied()).collect()
        };
        for slot in 0..plan.tracked[concept].len() {
            let value = object(update, query::VALUES)
                .and_then(|values| values.get(&plan.tracked_attribute(concept, slot).name));
            let Some(datum) = value.and_then(Datum::read) else { continue };
            self.apply(
                self.world.change(
                    Spot { concept, entity, slot },
                    Some(Fact { datum, seen: now }),
                    related,
                    Err,
                )?,
                turn,
            )?;
        }
        match self.world.pair_count > MAX_PAIRS {
            true => Err(Diagnostic::new(format!(
                "the policy's relationships would hold for over {MAX_PAIRS} pairs at once"
            ))),
            false => Ok(()),
        }
    }

    fn apply(&mut self, mut change: Change, turn: &mut Turn) -> Result<(), Diagnostic> {
        let result = self.world.apply(&mut change, &mut turn.differences, &mut turn.steps);
        turn.undoings.push(change);
        result
    }

    /// It changes the instance only if it succeeds.
    fn act(&mut self, differences: &Ways, ctx: &mut HookContext<'_>) -> Result<(), Diagnostic> {
        let holds = |binding: &&Cast| {
            self.held.get(*binding).unwrap_or(&0) + differences.get(*binding).unwrap_or(&0) > 0
        };
        let mut fresh: Vec<_> = differences
            .keys()
            .filter(|binding| !self.held.contains_key(*binding))
            .chain(&self.unannounced)
            .filter(holds)
            .collect();
        if !fresh.is_empty() && self.held.len() + fresh.len() > MAX_HELD {
            return Err(Diagnostic::new(format!(
                "the policy would hold for over {MAX_HELD} bindings at once"
            )));
        }
        fresh.sort_by_cached_key(|binding| self.world.keys_of(binding));
        let deletes = self.world.plan.actions().iter().any(|action| action == DELETE) && !fresh.is_empty();
        fresh.truncate(if deletes { 1 } else { usize::MAX });
        let firings =
            fresh.into_iter().map(|binding| self.fire(binding, ctx)).collect::<Result<Vec<_>, _>>()?;

        let next = self.world.next_expiry().map(|(due, _)| due).filter(|_| !deletes);
        let armed = self.armed.filter(|armed| *armed > ctx.now());
        self.armed = match next.filter(|next| armed.is_none_or(|armed| *next < armed)) {
            Some(next) => ctx.set_timer(TIMER, next - ctx.now()).map(|()| Some(next)).map_err(refused)?,
            None => armed,
        };
        for (binding, difference) in differences.iter().filter(|(_, difference)| **difference != 0) {
            let ways = self.held.entry(binding.clone()).or_default();
            *ways += difference;
            (*ways == 0).then(|| self.held.remove(binding));
        }
        self.unannounced = HashSet::new();
        self.summary.fired += firings.len() as u64;
        self.summary.deleted = deletes.then(|| ctx.now());
        self.summary.recent.extend(firings);
        self.summary.recent.drain(..self.summary.recent.len().saturating_sub(KEPT_FIRINGS));
        Ok(())
    }

    fn fire(&self, binding: &Cast, ctx: &mut HookContext<'_>) -> Result<Firing, Diagnostic> {
        let (plan, firing) = (
            &self.world.plan,
            Firing { time: ctx.now(), binding: self.world.named(binding), facts: self.world.facts(binding) },
        );
        for action in plan.actions() {
            let mut attributes = Attributes::default();
            let mut put = |name: &str, write: &dyn Fn(&mut Vec<u8>)| {
                attributes.begin(name).map(|out| _ = out.map(write)).map_err(refused)
            };
            put("policy", &|out| json::write_text(out, plan.name()))?;
            put("action", &|out| json::write_text(out, action))?;
            firing.binding.iter().try_for_each(|(alias, key)| {
                put(alias, &|out| out.extend_from_slice(key.as_key().to_string().as_bytes()))
            })?;
            put("facts", &|out| _ = serde_json::to_writer(out, &firing.facts))?;
            ctx.publish(ACTION_TYPE, &attributes).map_err(refused)?;
        }
        Ok(firing)
    }
}

struct Correlator {
    plan: Arc<Plan>,
    instances: HashMap<Slot, Instance>,
}

impl Correlator {
    fn placed(&self, error: Diagnostic) -> Failure {
        Diagnostic { place: error.place.or_else(|| Some(self.plan.place().clone().into())), ..error }.into()
    }

    fn open(&self, state: &[u8], steps: u64) -> Result<Instance, Failure> {
        let stored = Stored::read(state)
            .ok_or_else(|| Diagnostic::new("its state is not that of a policy; undeploy it first"));
        stored.and_then(|stored| stored.open(&self.plan, steps)).map_err(|error| self.placed(error))
    }
}

fn encoded(instance: &Instance) -> Result<Vec<u8>, Failure> {
    postcard::to_extend(&Stored::of(instance), vec![stored::MARK])
        .map_err(|error| Diagnostic::new(error.to_string()).into())
}

impl Logic for Correlator {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        let result = match (hook, self.instances.get_mut(&slot)) {
            (Hook::Instantiation, _) => Stored::new(&self.plan, ctx.now())
                .open(&self.plan, MAX_STARTING_STEPS)
                .and_then(|mut instance| {
                    instance.step(None, ctx).map(|()| _ = self.instances.insert(slot, instance))
                }),
            (Hook::Event(event), Some(instance)) => instance.step(Some(event), ctx),
            (Hook::Timer(_), Some(instance)) => instance.step(None, ctx),
            _ => Ok(()),
        };
        result.map_err(|error| self.placed(error))
    }

    fn discard(&mut self, slot: Slot) {
        self.instances.remove(&slot);
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        out.extend(self.instances.get(&slot).map(encoded).transpose()?.unwrap_or_default());
        Ok(())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        self.open(state, u64::MAX).map(|instance| _ = self.instances.insert(slot, instance))
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        _: &StateOutline,
        _: bool,
        _: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        encoded(&self.open(state, MAX_STARTING_STEPS)?)
    }

    fn timer_after_upgrade(&self) -> Option<&'static str> {
        Some(UPGRADED)
    }

    fn held_bytes(&self, _: usize, _: &[Slot]) -> usize {
        self.instances
            .values()
            .map(|Instance { world, held, .. }| {
                200 * world.fact_count + 40 * world.pair_count + 48 * held.len()
            })
            .sum()
    }
}
