//! Says in words why a situation holds.

use super::solve::{Cast, NOBODY, Solver};
use super::world::World;
use crate::relation::{Entity, Test};
use crate::tree::Clause;

impl World {
    pub fn key_of(&self, party: usize, entity: Entity) -> eventlets_model::Key<'_> {
        self.key(self.plan.tree.parties[party].concept, entity)
    }

    /// Orders casts by their keys, since their numbers depend on when a server last started.
    pub fn keys_of(&self, cast: &Cast) -> Vec<Option<&str>> {
        cast.iter()
            .enumerate()
            .map(|(party, &entity)| (entity != NOBODY).then(|| self.key_of(party, entity).text))
            .collect()
    }

    /// The facts of the first way in which it holds for a binding.
    pub fn facts(&self, binding: &Cast) -> Vec<String> {
        let witness = |clause: &Clause| {
            let is_bound = |party: usize| {
                self.plan.tree.parties[party].alias.is_some() && clause.parties.contains(&party)
            };
            let mut solver = Solver { world: self, steps: &mut { u64::MAX } };
            let fits = |party: usize| {
                is_bound(party) == (binding[party] != NOBODY)
                    && (!is_bound(party) || solver.fits(clause, binding, party))
            };
            let mut first = None::<Cast>;
            let mut keep_first = |cast: &Cast| {
                if first.as_ref().is_none_or(|first| self.keys_of(cast) < self.keys_of(first)) {
                    first = Some(cast.clone());
                }
            };
            (0..binding.len())
                .all(fits)
                .then(|| solver.complete(clause, &mut binding.clone(), &mut keep_first));
            first.map(|cast| self.describe(clause, &cast))
        };
        self.plan.clauses.iter().find_map(witness).unwrap_or_default()
    }

    fn name(&self, party: usize, entity: Entity) -> String {
        format!(
            "{} {}",
            self.plan.concept_of(party).name,
            eventlets_model::excerpt(self.key_of(party, entity).text)
        )
    }

    fn describe(&self, clause: &Clause, cast: &Cast) -> Vec<String> {
        let (plan, mut facts) = (&self.plan, Vec::new());
        for &party in &clause.parties {
            let its = &plan.tree.parties[party];
            for attribute in
                its.constraints.iter().map(|it| it.attribute).collect::<std::collections::BTreeSet<_>>()
            {
                let Some(value) = self.value(its.concept, cast[party], attribute) else { continue };
                let attribute = &plan.concept_of(party).attributes[attribute];
                let unit = attribute.form.unit().map(|unit| format!(" {}", unit.symbol)).unwrap_or_default();
                facts.push(format!("{} has {} {value}{unit}", self.name(party, cast[party]), attribute.name));
            }
        }
        facts.extend(clause.edges.iter().map(|&edge| self.describe_edge(edge, cast)));
        facts
    }

    fn describe_edge(&self, index: usize, cast: &Cast) -> String {
        let edge = &self.plan.tree.edges[index];
        let values = [0, 1].map(|side| {
            Some(cast[edge.parties[side]])
                .filter(|&it| it != NOBODY)
                .and_then(|it| self.value_on(index, side, it))
        });
        let [left, right] = [0, 1].map(|side| match (edge.parties[side], values[side]) {
            (party, None) => format!("no {}", self.plan.describe_kind(party)),
            (party, Some(crate::datum::Datum::Area(_))) => self.name(party, cast[party]),
            (party, Some(point @ crate::datum::Datum::Point(_))) => {
                format!("{} at {point}", self.name(party, cast[party]))
            }
            (party, Some(value)) => format!(
                "{} ({} {value})",
                self.name(party, cast[party]),
                self.plan.attribute_of(edge, side).name
            ),
        });
        let distance = values[0]
            .zip(values[1])
            .filter(|_| matches!(edge.relation.test, Test::Within(_)))
            .and_then(|(left, right)| edge.relation.distance(left, right));
        let verb = match (
            edge.is_negated && values.iter().all(Option::is_some),
            edge.name.split(' ').next().is_some_and(|word| word.ends_with('s')),
        ) {
            (true, _) => "is not ",
            (false, true) => "",
            (false, false) => "is ",
        };
        format!(
            "{left} {verb}{} {right}{}",
            edge.text,
            distance.map(|metres| format!(", {metres:.1} m apart")).unwrap_or_default()
        )
    }
}
