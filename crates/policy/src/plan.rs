//! A policy with all that can be worked out before any event: who can play which part, and indexes of the tables.

use std::sync::Arc;

use eventlets_model::{Diagnostic, Key, Millis, Place};

use crate::Model;
use crate::datum::Datum;
use crate::model::{Attribute, Concept, Origin};
use crate::relation::{Candidates, Entity, Test};
use crate::tree::{Clause, Edge, MAX_CLAUSES, Tree};

/// The pairs for which the relationships of one policy hold at once.
pub(crate) const MAX_PAIRS: usize = 10_000_000;
/// Between two tables, without an index.
const MAX_TESTS: usize = 100_000_000;

pub struct Plan {
    pub(crate) tree: Tree,
    pub(crate) model: Arc<Model>,
    pub(crate) clauses: Vec<Clause>,
    /// By party and row, whether it meets the conditions on static attributes.
    eligible: Vec<Vec<bool>>,
    /// By edge and side, the rows of a static attribute.
    tables: Vec<[Option<Candidates>; 2]>,
    /// By edge between static attributes: each row on the left, with its partners.
    pub(crate) fixed_pairs: Vec<Vec<(Entity, Vec<Entity>)>>,
    /// By concept, the dynamic attributes that the policy reads. An index into these is a *slot*.
    pub(crate) tracked: Vec<Vec<usize>>,
    pub(crate) fingerprint: u64,
}

impl Plan {
    pub(crate) fn new(tree: Tree, model: &Arc<Model>) -> Result<Self, Diagnostic> {
        let too_many = || {
            Diagnostic::new(format!("AND and OR give this policy over {MAX_CLAUSES} ways to hold; split it"))
        };
        let clauses = tree.clauses(&tree.root).ok_or_else(too_many)?;
        let (eligible, tables, fixed_pairs, tracked, fingerprint) = Default::default();
        let mut plan =
            Self { tree, model: model.clone(), clauses, eligible, tables, fixed_pairs, tracked, fingerprint };
        plan.tracked = (0..model.concepts.len())
            .map(|concept| {
                plan.attributes_read(concept)
                    .filter(|&index| model.concepts[concept].attributes[index].is_dynamic())
                    .collect()
            })
            .collect();
        plan.eligible = (0..plan.tree.parties.len()).map(|party| plan.eligible_rows(party)).collect();
        plan.tables = plan.tree.edges.iter().map(|edge| [0, 1].map(|side| plan.table(edge, side))).collect();
        plan.fixed_pairs =
            (0..plan.tree.edges.len()).map(|edge| plan.pairs_of_tables(edge)).collect::<Result<_, _>>()?;
        plan.fingerprint = plan.hash();
        if let Some(party) = plan.tree.parties.iter().find(|party| {
            plan.tracked[party.concept].is_empty() && model.concepts[party.concept].table.is_none()
        }) {
            let name = &model.concepts[party.concept].name;
            return Err(Diagnostic::new(format!(
                "a {name} is known only from events, so the policy must ask for one of their attributes"
            )));
        }
        Ok(plan)
    }

    pub fn name(&self) -> &str {
        &self.tree.name
    }

    pub fn place(&self) -> &Place {
        &self.tree.place
    }

    pub fn text(&self) -> &str {
        &self.tree.text
    }

    pub fn actions(&self) -> &[String] {
        &self.tree.actions
    }

    /// The concepts that have a query component.
    pub(crate) fn queried(&self) -> impl Iterator<Item = usize> {
        (0..self.tracked.len()).filter(|&concept| !self.tracked[concept].is_empty())
    }

    pub(crate) fn concept_of(&self, party: usize) -> &Concept {
        &self.model.concepts[self.tree.parties[party].concept]
    }

    pub(crate) fn attribute_of(&self, edge: &Edge, side: usize) -> &Attribute {
        &self.concept_of(edge.parties[side]).attributes[edge.attributes[side]]
    }

    pub(crate) fn tracked_attribute(&self, concept: usize, slot: usize) -> &Attribute {
        &self.model.concepts[concept].attributes[self.tracked[concept][slot]]
    }

    pub(crate) fn stale(&self, concept: usize, slot: usize) -> Option<Millis> {
        self.tracked_attribute(concept, slot).stale()
    }

    pub(crate) fn parties_of(&self, concept: usize) -> impl Iterator<Item = usize> {
        (0..self.tree.parties.len()).filter(move |&party| self.tree.parties[party].concept == concept)
    }

    /// The edges that have something of this concept on one side, each with that side.
    pub(crate) fn sides_of(&self, concept: usize) -> impl Iterator<Item = (usize, &Edge, usize)> {
        let all =
            self.tree.edges.iter().enumerate().flat_map(|(index, edge)| [(index, edge, 0), (index, edge, 1)]);
        all.filter(move |(_, edge, side)| self.tree.parties[edge.parties[*side]].concept == concept)
    }

    pub(crate) fn attributes_read(&self, concept: usize) -> impl Iterator<Item = usize> {
        let constrained = self
            .parties_of(concept)
            .flat_map(|party| &self.tree.parties[party].constraints)
            .map(|it| it.attribute);
        let related = self.sides_of(concept).map(|(_, edge, side)| edge.attributes[side]);
        constrained.chain(related).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    fn eligible_rows(&self, party: usize) -> Vec<bool> {
        let (concept, constraints) = (self.concept_of(party), &self.tree.parties[party].constraints);
        let fixed = || {
            constraints
                .iter()
                .map(|it| (it, &concept.attributes[it.attribute]))
                .filter(|(_, attribute)| !attribute.is_dynamic())
        };
        (0..concept.keys.len() as Entity)
            .map(|row| fixed().all(|(constraint, attribute)| constraint.is_met_by(attribute.of_row(row))))
            .collect()
    }

    /// Whether it meets the conditions that events cannot change. One that its table lacks has no static attributes.
    pub(crate) fn is_eligible(&self, party: usize, entity: Entity, key: Key<'_>) -> bool {
        self.eligible[party].get(entity as usize).copied().unwrap_or_else(|| {
            self.tree.parties[party].constraints.iter().all(|it| {
                match self.concept_of(party).attributes[it.attribute].origin {
                    Origin::Table(_) => false,
                    Origin::Key => {
                        it.is_met_by(key.parts().next().and_then(|part| Datum::plain(part.value())).as_ref())
                    }
                    Origin::Events { .. } => true,
                }
            })
        })
    }

    fn rows_on(&self, edge: &Edge, side: usize) -> impl Iterator<Item = (Entity, &Datum)> {
        let (rows, eligible) = (self.attribute_of(edge, side).rows(), &self.eligible[edge.parties[side]]);
        (0..)
            .zip(rows)
            .filter_map(|(row, datum)| Some((row, datum.as_ref().filter(|_| eligible[row as usize])?)))
    }

    fn table(&self, edge: &Edge, side: usize) -> Option<Candidates> {
        (!self.attribute_of(edge, side).is_dynamic())
            .then(|| Candidates::of(&edge.relation, self.rows_on(edge, side)))
    }

    /// Nothing stands in a relationship to itself.
    pub(crate) fn is_self(&self, edge: &Edge, one: Entity, other: Entity) -> bool {
        one == other
            && self.tree.parties[edge.parties[0]].concept == self.tree.parties[edge.parties[1]].concept
    }

    /// The rows to which an entity on the `side` is related. `None` if the other side is not static.
    pub(crate) fn partners_in_table(
        &self,
        index: usize,
        side: usize,
        entity: Entity,
        datum: &Datum,
    ) -> Option<Result<Vec<Entity>, Diagnostic>> {
        let (edge, rows) = (&self.tree.edges[index], self.tables[index][1 - side].as_ref()?);
        let value_of =
            |row| self.attribute_of(edge, 1 - side).of_row(row).filter(|_| !self.is_self(edge, entity, row));
        Some(
            rows.partners(&edge.relation, (side, datum), value_of).map_err(|error| self.failure(edge, error)),
        )
    }

    pub(crate) fn failure(&self, edge: &Edge, error: Diagnostic) -> Diagnostic {
        Diagnostic { message: format!("the relationship '{}': {}", edge.name, error.message), ..error }
    }

    fn pairs_of_tables(&self, index: usize) -> Result<Vec<(Entity, Vec<Entity>)>, Diagnostic> {
        let (edge, mut pairs, mut count) = (&self.tree.edges[index], Vec::new(), 0);
        let tests = self.rows_on(edge, 0).count().saturating_mul(self.rows_on(edge, 1).count());
        for (row, datum) in self.rows_on(edge, 0) {
            if count > MAX_PAIRS || tests > MAX_TESTS && edge.relation.reach().is_none() {
                return Err(Diagnostic::new(format!(
                    "'{}' is between two tables that give too many pairs; narrow them by their attributes",
                    edge.name
                )));
            }
            let Some(partners) = self.partners_in_table(index, 0, row, datum).transpose()? else { break };
            count += partners.len();
            pairs.push((row, partners));
        }
        Ok(pairs)
    }

    /// Of the text, and of all in the model that it stands on.
    fn hash(&self) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        hasher.update(format!("{} {:?}", self.tree.text, self.tree.actions).as_bytes());
        for edge in &self.tree.edges {
            let test = match &edge.relation.test {
                Test::Inside | Test::Within(_) => String::new(),
                Test::Compare(comparison, _) => format!("{comparison:?}"),
                Test::Own { function, parameter, reach } => {
                    format!("{} {parameter:?} {reach:?}", function.fingerprint())
                }
            };
            hasher.update(format!("{test} {:?} {:?}", edge.attributes, edge.relation.reach()).as_bytes());
        }
        for (index, concept) in self
            .model
            .concepts
            .iter()
            .enumerate()
            .filter(|(index, _)| self.parties_of(*index).next().is_some())
        {
            hasher.update(&postcard::to_stdvec(&(&concept.name, &concept.keys)).unwrap_or_default());
            for attribute in self.attributes_read(index).map(|attribute| &concept.attributes[attribute]) {
                let described =
                    (&attribute.name, attribute.form.signature(), attribute.stale(), attribute.rows());
                hasher.update(&postcard::to_stdvec(&described).unwrap_or_default());
            }
        }
        hasher.digest()
    }
}
