//! What a policy knows now: each entity's values, and each pair for which a relationship holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use compact_str::CompactString;
use eventlets_model::{Diagnostic, Key, KeyBuf, Millis};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::Plan;
use crate::datum::Datum;
use crate::relation::{Candidates, Entity};

#[derive(Clone)]
pub(super) struct Fact {
    pub datum: Datum,
    pub seen: Millis,
}

/// One dynamic attribute of one entity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    pub concept: usize,
    pub entity: Entity,
    pub slot: usize,
}

/// A new value, with the entity's partners on each edge and side that it bears on. Applying it turns it into its own undoing.
pub(super) struct Change {
    pub spot: Spot,
    pub fact: Option<Fact>,
    pub partners: SmallVec<[(usize, usize, Vec<Entity>); 2]>,
}

/// The entities of one concept.
#[derive(Default)]
struct Herd {
    /// By entity and slot.
    facts: Vec<Option<Fact>>,
    /// Those that the table lacks follow its rows, for as long as anything is known of them.
    strangers: Vec<KeyBuf>,
    by_key: HashMap<CompactString, Entity>,
    free: Vec<Entity>,
}

pub(super) struct World {
    pub plan: Arc<Plan>,
    herds: Vec<Herd>,
    /// By edge and side, each entity's partners in order. Only those who meet the static conditions have any.
    pairs: Vec<[HashMap<Entity, Vec<Entity>>; 2]>,
    pub pair_count: usize,
    pub fact_count: usize,
    /// By edge and side. Only an edge between dynamic attributes uses them.
    indexes: Vec<[Candidates; 2]>,
    /// For each fact that goes stale, a time that is no later. A fact that is renewed keeps its entry.
    expiries: BinaryHeap<Reverse<(Millis, Spot)>>,
}

impl World {
    pub fn new(plan: &Arc<Plan>) -> Self {
        let herd = |(concept, tracked): (&crate::model::Concept, &Vec<usize>)| Herd {
            facts: vec![None; concept.keys.len() * tracked.len()],
            ..Herd::default()
        };
        let mut world = Self {
            plan: plan.clone(),
            herds: plan.model.concepts.iter().zip(&plan.tracked).map(herd).collect(),
            pairs: plan.tree.edges.iter().map(|_| Default::default()).collect(),
            pair_count: 0,
            fact_count: 0,
            indexes: plan
                .tree
                .edges
                .iter()
                .map(|edge| [(); 2].map(|()| Candidates::of(&edge.relation, std::iter::empty())))
                .collect(),
            expiries: BinaryHeap::new(),
        };
        for (edge, pairs) in plan.fixed_pairs.iter().enumerate() {
            pairs
                .iter()
                .for_each(|(row, partners)| world.swap_partners(edge, 0, *row, &mut partners.clone()));
        }
        world
    }

    /// It is not in the world before a fact about it is, and [`release`](Self::release) must follow.
    pub fn admit(&mut self, concept: usize, key: KeyBuf) -> Entity {
        if let Some(known) = self.find(concept, &key.text) {
            return known;
        }
        let (herd, rows) = (&mut self.herds[concept], self.plan.model.concepts[concept].keys.len());
        let entity = herd.free.pop().unwrap_or_else(|| {
            herd.strangers.push(KeyBuf::default());
            herd.facts.resize(herd.facts.len() + self.plan.tracked[concept].len(), None);
            (rows + herd.strangers.len() - 1) as Entity
        });
        herd.by_key.insert(key.text.clone(), entity);
        herd.strangers[entity as usize - rows] = key;
        entity
    }

    /// Forgets an entity of which nothing is known.
    pub fn release(&mut self, concept: usize, entity: Entity) {
        if !self.exists(concept, entity) {
            let key = CompactString::from(self.key(concept, entity).text);
            let herd = &mut self.herds[concept];
            herd.free.extend(herd.by_key.remove(&key));
        }
    }

    pub fn find(&self, concept: usize, key: &str) -> Option<Entity> {
        self.plan.model.concepts[concept]
            .rows
            .get(key)
            .or_else(|| self.herds[concept].by_key.get(key))
            .copied()
    }

    pub fn key(&self, concept: usize, entity: Entity) -> Key<'_> {
        let rows = &self.plan.model.concepts[concept].keys;
        rows.get(entity as usize)
            .unwrap_or_else(|| &self.herds[concept].strangers[entity as usize - rows.len()])
            .as_key()
    }

    /// Some of them may not exist.
    pub fn entities(&self, concept: usize) -> std::ops::Range<Entity> {
        0..(self.plan.model.concepts[concept].keys.len() + self.herds[concept].strangers.len()) as Entity
    }

    fn place(&self, Spot { concept, entity, slot }: Spot) -> usize {
        entity as usize * self.plan.tracked[concept].len() + slot
    }

    pub fn fact(&self, spot: Spot) -> Option<&Fact> {
        self.herds[spot.concept].facts[self.place(spot)].as_ref()
    }

    fn exists(&self, concept: usize, entity: Entity) -> bool {
        (entity as usize) < self.plan.model.concepts[concept].keys.len()
            || (0..self.plan.tracked[concept].len())
                .any(|slot| self.fact(Spot { concept, entity, slot }).is_some())
    }

    /// Of a static or a dynamic attribute.
    pub fn value(&self, concept: usize, entity: Entity, attribute: usize) -> Option<&Datum> {
        match self.plan.tracked[concept].iter().position(|&tracked| tracked == attribute) {
            Some(slot) => self.fact(Spot { concept, entity, slot }).map(|fact| &fact.datum),
            None => self.plan.model.concepts[concept].attributes[attribute].of_row(entity),
        }
    }

    pub fn value_on(&self, edge: usize, side: usize, entity: Entity) -> Option<&Datum> {
        let edge = &self.plan.tree.edges[edge];
        self.value(self.plan.tree.parties[edge.parties[side]].concept, entity, edge.attributes[side])
    }

    fn is_eligible(&self, party: usize, entity: Entity) -> bool {
        self.plan.is_eligible(party, entity, self.key(self.plan.tree.parties[party].concept, entity))
    }

    /// Whether it meets all the conditions on a party's attributes.
    pub fn can_be(&self, party: usize, entity: Entity) -> bool {
        let (concept, its) = (self.plan.tree.parties[party].concept, &self.plan.tree.parties[party]);
        let mut dynamic =
            its.constraints.iter().filter(|it| self.plan.tracked[concept].contains(&it.attribute));
        self.is_eligible(party, entity)
            && self.exists(concept, entity)
            && dynamic.all(|it| it.is_met_by(self.value(concept, entity, it.attribute)))
    }

    pub fn partners(&self, edge: usize, side: usize, entity: Entity) -> &[Entity] {
        self.pairs[edge][side].get(&entity).map_or(&[], Vec::as_slice)
    }

    /// Those that have any.
    pub fn paired(&self, edge: usize, side: usize) -> impl Iterator<Item = Entity> {
        self.pairs[edge][side].keys().copied()
    }

    /// The edges and sides on which this value is weighed.
    fn bearings(&self, spot: Spot) -> impl Iterator<Item = (usize, usize)> {
        let attribute = self.plan.tracked[spot.concept][spot.slot];
        let sides = self
            .plan
            .sides_of(spot.concept)
            .filter(move |(_, edge, side)| edge.attributes[*side] == attribute);
        sides
            .filter(move |(_, edge, side)| self.is_eligible(edge.parties[*side], spot.entity))
            .map(|(edge, _, side)| (edge, side))
    }

    /// `known` gives the partners that the query component has found. `on_failure` may pass over a function that fails.
    pub fn change(
        &self,
        spot: Spot,
        fact: Option<Fact>,
        known: impl Fn(usize, usize) -> Option<Vec<Entity>>,
        on_failure: fn(Diagnostic) -> Result<Vec<Entity>, Diagnostic>,
    ) -> Result<Change, Diagnostic> {
        let find = |index: usize, side: usize, datum| {
            let edge = &self.plan.tree.edges[index];
            let value_of = |other| {
                self.value_on(index, 1 - side, other).filter(|_| !self.plan.is_self(edge, spot.entity, other))
            };
            let among_dynamic = || {
                self.indexes[index][1 - side]
                    .partners(&edge.relation, (side, datum), value_of)
                    .map_err(|error| self.plan.failure(edge, error))
            };
            let found = known(index, side)
                .map(Ok)
                .or_else(|| self.plan.partners_in_table(index, side, spot.entity, datum));
            found.unwrap_or_else(among_dynamic).or_else(on_failure)
        };
        let partners = |(edge, side)| {
            Ok((edge, side, fact.as_ref().map_or(Ok(Vec::new()), |fact| find(edge, side, &fact.datum))?))
        };
        Ok(Change {
            spot,
            partners: self.bearings(spot).map(partners).collect::<Result<_, Diagnostic>>()?,
            fact,
        })
    }

    /// Leaves the indexes as they are, for [`settle`](Self::settle).
    pub fn swap(&mut self, change: &mut Change) {
        let place = self.place(change.spot);
        let fact = &mut self.herds[change.spot.concept].facts[place];
        std::mem::swap(fact, &mut change.fact);
        self.fact_count = self.fact_count + usize::from(fact.is_some()) - usize::from(change.fact.is_some());
        change.partners.iter_mut().for_each(|(edge, side, partners)| {
            self.swap_partners(*edge, *side, change.spot.entity, partners)
        });
    }

    fn swap_partners(&mut self, edge: usize, side: usize, entity: Entity, partners: &mut Vec<Entity>) {
        if self.partners(edge, side, entity) == partners {
            return;
        }
        let [own, others] =
            self.pairs[edge].get_disjoint_mut([side, 1 - side]).expect("an edge has two sides");
        let old = own.remove(&entity).unwrap_or_default();
        for gone in old.iter().filter(|other| partners.binary_search(other).is_err()) {
            let theirs = others.entry(*gone).or_default();
            theirs.binary_search(&entity).into_iter().for_each(|place| _ = theirs.remove(place));
            theirs.is_empty().then(|| others.remove(gone));
        }
        for new in partners.iter().filter(|other| old.binary_search(other).is_err()) {
            let theirs = others.entry(*new).or_default();
            theirs.insert(theirs.partition_point(|other| *other < entity), entity);
        }
        self.pair_count = self.pair_count + partners.len() - old.len();
        own.extend(Some((entity, std::mem::replace(partners, old))).filter(|(_, new)| !new.is_empty()));
    }

    /// Brings the indexes up to a change that has been swapped in, and so holds the old value.
    pub fn settle(&mut self, Change { spot, fact: old, partners }: &Change) {
        let place = self.place(*spot);
        let new = self.herds[spot.concept].facts[place].as_ref();
        let (old_datum, new_datum) = (old.as_ref().map(|fact| &fact.datum), new.map(|fact| &fact.datum));
        for (edge, side, _) in partners.iter().filter(|_| old_datum != new_datum) {
            if self.plan.attribute_of(&self.plan.tree.edges[*edge], 1 - side).is_dynamic() {
                self.indexes[*edge][*side].replace(spot.entity, old_datum, new_datum);
            }
        }
        if let (Some(new), Some(stale)) = (new, self.plan.stale(spot.concept, spot.slot))
            && old.as_ref().is_none_or(|old| new.seen < old.seen)
        {
            self.expiries.push(Reverse((new.seen.saturating_add(stale), *spot)));
        }
    }

    /// The fact that goes stale next, and when.
    pub fn next_expiry(&mut self) -> Option<(Millis, Spot)> {
        loop {
            let Reverse((noted, spot)) = *self.expiries.peek()?;
            let due = self
                .fact(spot)
                .zip(self.plan.stale(spot.concept, spot.slot))
                .map(|(fact, stale)| fact.seen.saturating_add(stale));
            if due == Some(noted) {
                return Some((noted, spot));
            }
            self.expiries.pop();
            self.expiries.extend(due.map(|due| Reverse((due, spot))));
        }
    }
}
