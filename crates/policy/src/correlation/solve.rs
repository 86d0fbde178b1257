//! Finds the entities for which a situation holds, and what one change does to that.

use std::ops::ControlFlow;

use eventlets_model::Diagnostic;
use hashbrown::{HashMap, HashSet};
use smallvec::{SmallVec, smallvec};

use super::world::{Change, World};
use crate::relation::Entity;
use crate::tree::Clause;

pub(super) const NOBODY: Entity = Entity::MAX;

/// An entity for each party, or [`NOBODY`].
pub(super) type Cast = SmallVec<[Entity; 6]>;

/// By binding, which is a cast of the aliases alone: a number of ways in which the situation holds.
pub(super) type Ways = HashMap<Cast, i64>;

pub(super) struct Solver<'a> {
    pub world: &'a World,
    /// How many more entities it may try.
    pub steps: &'a mut u64,
}

type Visit<'v> = &'v mut dyn FnMut(&Cast);

pub(super) fn too_much() -> Diagnostic {
    Diagnostic::new(
        "the policy has too many combinations to try; relate its parties to each other, or narrow them by their attributes",
    )
}

impl World {
    pub fn nobody(&self) -> Cast {
        smallvec![NOBODY; self.plan.tree.parties.len()]
    }

    pub fn binding(&self, cast: &Cast) -> Cast {
        cast.iter()
            .zip(&self.plan.tree.parties)
            .map(|(entity, party)| if party.alias.is_some() { *entity } else { NOBODY })
            .collect()
    }

    /// Only once all its parties are cast can an edge fail to hold. What is not known is neither related nor unrelated.
    fn allows(&self, index: usize, cast: &Cast) -> bool {
        let (edge, parties) = (&self.plan.tree.edges[index], &self.plan.tree.parties);
        let (entities, is_known) = (edge.parties.map(|party| cast[party]), |side, entity| {
            self.value_on(index, side, entity).is_some()
        });
        if let Some(absent) = (0..2).find(|&side| parties[edge.parties[side]].is_negated) {
            let (side, entity) = (1 - absent, entities[1 - absent]);
            return entity == NOBODY
                || is_known(side, entity)
                    && !self
                        .partners(index, side, entity)
                        .iter()
                        .any(|&other| self.can_be(edge.parties[absent], other));
        }
        let ([left, right], is_paired) =
            (entities, || self.partners(index, 0, entities[0]).binary_search(&entities[1]).is_ok());
        entities.contains(&NOBODY)
            || if edge.is_negated {
                is_known(0, left)
                    && is_known(1, right)
                    && !self.plan.is_self(edge, left, right)
                    && !is_paired()
            } else {
                is_paired()
            }
    }
}

impl Solver<'_> {
    /// Visits each cast of the clause that extends this one. It breaks when it runs out of steps.
    pub fn complete(&mut self, clause: &Clause, cast: &mut Cast, visit: Visit<'_>) -> ControlFlow<()> {
        let (world, edges) = (self.world, &self.world.plan.tree.edges);
        let Some(&open) = clause.parties.iter().find(|&&party| cast[party] == NOBODY) else {
            visit(cast);
            return ControlFlow::Continue(());
        };
        let sides = || {
            clause
                .edges
                .iter()
                .filter(|&&edge| !edges[edge].is_negated)
                .flat_map(|&edge| [(edge, 0), (edge, 1)])
        };
        let entity_on = |edge: usize, side: usize| cast[edges[edge].parties[side]];
        let leads = sides()
            .filter(|&(edge, side)| entity_on(edge, side) != NOBODY && entity_on(edge, 1 - side) == NOBODY);
        let shortest = leads
            .map(|(edge, side)| {
                (edges[edge].parties[1 - side], world.partners(edge, side, entity_on(edge, side)))
            })
            .min_by_key(|(_, all)| all.len());
        match (shortest, sides().find(|&(edge, side)| edges[edge].parties[side] == open)) {
            (Some((party, partners)), _) => {
                partners.iter().try_for_each(|&entity| self.attempt(clause, cast, (party, entity), visit))
            }
            (None, Some((edge, side))) => world
                .paired(edge, side)
                .try_for_each(|entity| self.attempt(clause, cast, (open, entity), visit)),
            (None, None) => world
                .entities(world.plan.tree.parties[open].concept)
                .try_for_each(|entity| self.attempt(clause, cast, (open, entity), visit)),
        }
    }

    pub fn attempt(
        &mut self,
        clause: &Clause,
        cast: &mut Cast,
        (party, entity): (usize, Entity),
        visit: Visit<'_>,
    ) -> ControlFlow<()> {
        let Some(left) = self.steps.checked_sub(1) else { return ControlFlow::Break(()) };
        (*self.steps, cast[party]) = (left, entity);
        let flow = if self.fits(clause, cast, party) {
            self.complete(clause, cast, visit)
        } else {
            ControlFlow::Continue(())
        };
        cast[party] = NOBODY;
        flow
    }

    pub fn fits(&self, clause: &Clause, cast: &Cast, party: usize) -> bool {
        let is_its = |edge: &&usize| self.world.plan.tree.edges[**edge].parties.contains(&party);
        let parties = &self.world.plan.tree.parties;
        let is_twin = |&other: &usize| {
            cast[other] == cast[party]
                && other != party
                && parties[other].concept == parties[party].concept
                && parties[other].alias.is_some()
        };
        !(parties[party].alias.is_some() && clause.parties.iter().any(is_twin))
            && self.world.can_be(party, cast[party])
            && clause.edges.iter().filter(is_its).all(|&edge| self.world.allows(edge, cast))
    }

    pub fn all(&mut self) -> Result<Ways, Diagnostic> {
        let (world, mut ways) = (self.world, Ways::new());
        let count = &mut |cast: &Cast| *ways.entry(world.binding(cast)).or_default() += 1;
        let flow = world
            .plan
            .clauses
            .iter()
            .try_for_each(|clause| self.complete(clause, &mut world.nobody(), count));
        if flow.is_break() { Err(too_much()) } else { Ok(ways) }
    }

    /// Adds `sign` for each way in which the situation holds with any of these in its part.
    fn count(&mut self, seeds: &[(usize, Entity)], sign: i64, ways: &mut Ways) -> Result<(), Diagnostic> {
        let (world, mut seen) = (self.world, HashSet::new());
        for clause in &world.plan.clauses {
            seen.clear();
            let count = &mut |cast: &Cast| {
                if seeds.len() == 1 || seen.insert(cast.clone()) {
                    *ways.entry(world.binding(cast)).or_default() += sign;
                }
            };
            let mut own = seeds.iter().filter(|(party, _)| clause.parties.contains(party));
            if own.try_for_each(|seed| self.attempt(clause, &mut world.nobody(), *seed, count)).is_break() {
                return Err(too_much());
            }
        }
        Ok(())
    }
}

impl World {
    /// One bit for each party.
    fn parts_open_to(&self, concept: usize, entity: Entity) -> u32 {
        self.plan.parties_of(concept).map(|party| u32::from(self.can_be(party, entity)) << party).sum()
    }

    /// Applies a change, even if it then fails, and adds to `ways` how their numbers differ.
    pub fn apply(&mut self, change: &mut Change, ways: &mut Ways, steps: &mut u64) -> Result<(), Diagnostic> {
        let before = self.parts_open_to(change.spot.concept, change.spot.entity);
        self.swap(change);
        self.settle(change);
        let seeds = self.concerned(change, before);
        if seeds.is_empty() {
            return Ok(());
        }
        Solver { world: self, steps }.count(&seeds, 1, ways)?;
        self.swap(change);
        let counted = Solver { world: self, steps }.count(&seeds, -1, ways);
        self.swap(change);
        counted
    }

    /// Any cast whose truth has changed has one of these: the entity itself, or one for whom there must be no such entity.
    fn concerned(&self, undoing: &Change, parts_before: u32) -> Vec<(usize, Entity)> {
        let (concept, entity, tree) = (undoing.spot.concept, undoing.spot.entity, &self.plan.tree);
        let (parts_now, mut seeds) = (self.parts_open_to(concept, entity), Vec::new());
        let has_turned = |party: usize| (parts_before ^ parts_now) >> party & 1 == 1;
        let is_news = undoing.fact.is_some() != self.fact(undoing.spot).is_some();
        seeds.extend(
            self.plan
                .parties_of(concept)
                .filter(|&party| has_turned(party) && !tree.parties[party].is_negated)
                .map(|party| (party, entity)),
        );
        for (index, edge, side) in self.plan.sides_of(concept) {
            let (party, now) = (edge.parties[side], self.partners(index, side, entity));
            let changed =
                undoing.partners.iter().find(|(its, its_side, _)| (*its, *its_side) == (index, side));
            let before = changed.map_or(now, |(.., before)| before);
            if !tree.parties[party].is_negated {
                seeds.extend((before != now || is_news && changed.is_some()).then_some((party, entity)));
            } else if has_turned(party) || before != now {
                let differs = |other: &&Entity| {
                    has_turned(party)
                        || before.binary_search(other).is_ok() != now.binary_search(other).is_ok()
                };
                seeds.extend(
                    before.iter().chain(now).filter(differs).map(|&other| (edge.parties[1 - side], other)),
                );
            }
        }
        seeds.sort_unstable();
        seeds.dedup();
        seeds
    }
}
