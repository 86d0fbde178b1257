//! The state of a correlation component as it is stored. Pairs and indexes follow from it, and are made again.
//!
//! It names concepts, attributes and aliases, so another version of the policy or the model can take it over.

use std::sync::Arc;

use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, KeyBuf, Millis, json};
use serde::{Deserialize, Serialize};

use super::Instance;
use super::solve::{Cast, NOBODY, Solver};
use super::world::{Fact, Spot, World};
use crate::Plan;
use crate::datum::Datum;

/// The first byte of a state.
pub(super) const MARK: u8 = b'P';

const MAX_RENAMINGS: usize = 24;

/// Each alias with its key.
pub(crate) type Binding = Vec<(String, KeyBuf)>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Firing {
    pub(crate) time: Millis,
    pub(crate) binding: Binding,
    pub(crate) facts: Vec<String>,
}

/// It comes first, so it can be read alone.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub since: Millis,
    pub updates: u64,
    pub fired: u64,
    /// The bindings for which the situation holds, and the values that are fresh.
    pub holding: u64,
    pub known: u64,
    /// When it deleted itself.
    pub deleted: Option<Millis>,
    /// The latest last.
    pub recent: std::collections::VecDeque<Firing>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Column {
    pub concept: String,
    pub attribute: String,
    signature: String,
    /// Each with when it was seen, in the order of the keys.
    pub values: Vec<(KeyBuf, Datum, Millis)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    summary: Summary,
    /// A hash of the policy's text.
    text: u64,
    armed: Option<Millis>,
    /// Those for which it has fired, and still holds.
    pub held: Vec<Binding>,
    pub columns: Vec<Column>,
}

fn write_binding(out: &mut Vec<u8>, binding: &Binding) {
    out.push(b'{');
    for (alias, key) in binding {
        json::write_text(out, alias);
        out.extend_from_slice(format!(":{},", key.as_key()).as_bytes());
    }
    json::close(out, b'}');
}

impl Summary {
    pub fn read(state: &[u8]) -> Option<Self> {
        postcard::take_from_bytes(state.strip_prefix(&[MARK])?).ok().map(|(summary, _)| summary)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let Self { since, updates, fired, holding, known, deleted, recent } = self;
        let (since, deleted) = (format_instant(*since), serde_json::Value::from(deleted.map(format_instant)));
        let head = format!(
            r#"{{"fired":{fired},"holding":{holding},"known":{known},"updates":{updates},"since":"{since}","deleted":{deleted},"recent":["#
        );
        out.extend_from_slice(head.as_bytes());
        for Firing { time, binding, facts } in recent.iter().rev() {
            out.extend_from_slice(
                format!(
                    r#"{{"time":"{}","facts":{},"binding":"#,
                    format_instant(*time),
                    serde_json::Value::from(facts.clone())
                )
                .as_bytes(),
            );
            write_binding(out, binding);
            out.extend_from_slice(b"},");
        }
        json::close(out, b']');
        out.push(b'}');
    }
}

fn text_hash(plan: &Plan) -> u64 {
    xxhash_rust::xxh3::xxh3_64(plan.text().as_bytes())
}

impl World {
    pub fn named(&self, binding: &Cast) -> Binding {
        let parties =
            self.plan.tree.parties.iter().enumerate().filter(|(party, _)| binding[*party] != NOBODY);
        let mut named: Binding = parties
            .filter_map(|(party, its)| Some((its.alias.clone()?, self.key_of(party, binding[party]).into())))
            .collect();
        named.sort_by(|(first, _), (second, _)| first.cmp(second));
        named
    }

    /// What a stored binding can be now. An alias that is gone may have become one of the `renamed` parties.
    fn numbered(&self, binding: &Binding, renamed: &[usize]) -> Vec<Cast> {
        let parties = &self.plan.tree.parties;
        binding.iter().fold(vec![self.nobody()], |casts, (alias, key)| {
            let same = parties.iter().position(|party| party.alias.as_ref() == Some(alias));
            let candidates = if same.is_some() { same.as_slice() } else { renamed };
            let extend = |cast: &Cast, party: usize| {
                let mut cast = Some(cast).filter(|cast| cast[party] == NOBODY)?.clone();
                cast[party] = self.find(parties[party].concept, &key.text)?;
                Some(cast)
            };
            let all =
                casts.iter().flat_map(|cast| candidates.iter().filter_map(|&party| extend(cast, party)));
            all.take(MAX_RENAMINGS).collect()
        })
    }

    fn slots(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let widths: Vec<_> = self.plan.tracked.iter().map(Vec::len).collect();
        widths
            .into_iter()
            .enumerate()
            .flat_map(|(concept, width)| (0..width).map(move |slot| (concept, slot)))
    }

    fn column(&self, (concept, slot): (usize, usize)) -> Column {
        let value = |entity| {
            self.fact(Spot { concept, entity, slot })
                .map(|fact| (KeyBuf::from(self.key(concept, entity)), fact.datum.clone(), fact.seen))
        };
        let (mut values, attribute) = (
            self.entities(concept).filter_map(value).collect::<Vec<_>>(),
            self.plan.tracked_attribute(concept, slot),
        );
        values.sort_unstable_by(|first, second| first.0.text.cmp(&second.0.text));
        Column {
            concept: self.plan.model.concepts[concept].name.clone(),
            attribute: attribute.name.clone(),
            signature: attribute.form.signature(),
            values,
        }
    }
}

impl Stored {
    pub fn read(state: &[u8]) -> Option<Self> {
        postcard::from_bytes(state.strip_prefix(&[MARK])?).ok()
    }

    pub(super) fn of(Instance { world, held, unannounced, summary, armed }: &Instance) -> Self {
        let mut announced: Vec<_> = held.keys().filter(|binding| !unannounced.contains(*binding)).collect();
        announced.sort_by_cached_key(|binding| world.keys_of(binding));
        Self {
            summary: Summary {
                holding: held.len() as u64,
                known: world.fact_count as u64,
                ..summary.clone()
            },
            text: text_hash(&world.plan),
            armed: *armed,
            held: announced.into_iter().map(|binding| world.named(binding)).collect(),
            columns: world.slots().map(|slot| world.column(slot)).collect(),
        }
    }

    /// A policy that has deleted itself comes back when its text changes.
    pub(super) fn open(self, plan: &Arc<Plan>, mut steps: u64) -> Result<Instance, Diagnostic> {
        let (mut world, mut summary) = (World::new(plan), self.summary);
        summary.deleted.take_if(|_| self.text != text_hash(plan));
        for Column { concept, attribute, signature, values } in self.columns {
            let is_it = |&(its, slot): &(usize, usize)| {
                let tracked = plan.tracked_attribute(its, slot);
                plan.model.concepts[its].name == concept
                    && tracked.name == attribute
                    && tracked.form.signature() == signature
            };
            let Some((concept, slot)) = world.slots().find(is_it) else { continue };
            for (key, datum, seen) in values {
                let entity = world.admit(concept, key);
                let (spot, fact) = (Spot { concept, entity, slot }, Fact { datum, seen });
                let mut change = world.change(spot, Some(fact), |_, _| None, |_| Ok(Vec::new()))?;
                world.swap(&mut change);
                world.settle(&change);
                steps = steps
                    .checked_sub(1)
                    .filter(|&left| left > world.pair_count as u64)
                    .ok_or_else(super::solve::too_much)?;
                world.release(concept, entity);
            }
        }
        let held = if summary.deleted.is_some() {
            Default::default()
        } else {
            Solver { world: &world, steps: &mut steps }.all()?
        };
        let mut unannounced: hashbrown::HashSet<Cast> = held.keys().cloned().collect();
        let aliases: hashbrown::HashSet<_> = self.held.iter().flatten().map(|(alias, _)| alias).collect();
        let is_new =
            |party: &usize| plan.tree.parties[*party].alias.as_ref().is_some_and(|it| !aliases.contains(it));
        let renamed: Vec<_> = (0..plan.tree.parties.len()).filter(is_new).collect();
        for binding in &self.held {
            world.numbered(binding, &renamed).iter().find(|cast| unannounced.remove(*cast));
        }
        Ok(Instance { world, held, unannounced, summary, armed: self.armed })
    }

    pub(super) fn new(plan: &Plan, since: Millis) -> Self {
        Self {
            summary: Summary { since, ..Summary::default() },
            text: text_hash(plan),
            armed: None,
            held: Vec::new(),
            columns: Vec::new(),
        }
    }
}
