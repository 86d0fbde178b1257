//! Which policies are alike, and which can call for opposite actions at once.

use std::collections::BTreeSet;

use eventlets_expr::{Comparison, SyntaxError};
use eventlets_model::{Diagnostic, did_you_mean};

use crate::datum::Datum;
use crate::model::folded;
use crate::relation::Test;
use crate::tree::{Clause, Constraint, Edge};
use crate::{Plan, Policies};

const LEAST_LIKENESS: f64 = 0.3;
const MAX_ALIKE: usize = 5;
const MAX_CONFLICTS: usize = 50;

pub struct Likeness<'a> {
    pub plan: &'a Plan,
    /// The concepts, attributes and relationships that both name, and their share of all that either does.
    pub shared: Vec<String>,
    pub score: f64,
}

impl Plan {
    fn topics(&self) -> BTreeSet<String> {
        let of_party = |party: usize| {
            let concept = self.concept_of(party);
            let attributes = self.tree.parties[party]
                .constraints
                .iter()
                .map(|it| format!("{}.{}", concept.name, concept.attributes[it.attribute].name));
            attributes.chain([concept.name.clone()])
        };
        (0..self.tree.parties.len())
            .flat_map(of_party)
            .chain(self.tree.edges.iter().map(|edge| edge.name.clone()))
            .collect()
    }
}

impl Policies {
    /// The most alike first.
    pub fn similar_to(&self, plan: &Plan) -> Vec<Likeness<'_>> {
        let own = plan.topics();
        let others = self.plans.iter().filter(|other| other.name() != plan.name()).map(|other| {
            let theirs = other.topics();
            let shared: Vec<_> = own.intersection(&theirs).cloned().collect();
            Likeness { plan: other, score: shared.len() as f64 / own.union(&theirs).count() as f64, shared }
        });
        let mut alike: Vec<_> = others.filter(|likeness| likeness.score >= LEAST_LIKENESS).collect();
        alike.sort_by(|first, second| second.score.total_cmp(&first.score));
        alike.truncate(MAX_ALIKE);
        alike
    }

    /// The actions that sinks wait for in vain, at their places in `eventlets.toml`.
    pub fn unused_bindings(&self) -> Vec<SyntaxError> {
        let used = || self.plans.iter().flat_map(|plan| plan.actions()).map(String::as_str);
        let unused = self.model.bound_actions.iter().filter(|(name, _)| used().all(|it| it != name));
        let doubt = |(name, offset): &(String, usize)| {
            SyntaxError::new(
                *offset,
                format!("no policy has the action `{name}`{}", did_you_mean(name, used())),
            )
        };
        unused.map(doubt).collect()
    }

    /// Each with the two policies' names.
    pub fn conflicts(&self) -> Vec<([&str; 2], Diagnostic)> {
        let pairs =
            self.plans.iter().enumerate().flat_map(|(index, second)| {
                self.plans[..=index].iter().map(move |first| (&**first, &**second))
            });
        pairs
            .filter_map(|(first, second)| {
                Some(([first.name(), second.name()], self.conflict(first, second)?))
            })
            .take(MAX_CONFLICTS)
            .collect()
    }

    fn conflict(&self, first: &Plan, second: &Plan) -> Option<Diagnostic> {
        let opposes = |(one, other): &(&String, &String)| {
            self.model
                .actions
                .iter()
                .any(|(name, opposites)| name == *one && opposites.contains(&folded(other)))
        };
        let (one, other) = first
            .actions()
            .iter()
            .flat_map(|one| second.actions().iter().map(move |other| (one, other)))
            .find(opposes)?;
        if std::ptr::eq(first, second) {
            return Some(Diagnostic::at(
                first.place().clone(),
                format!("{} has both '{one}' and its opposite '{other}'", first.name()),
            ));
        }
        let mut clauses = first.clauses.iter().flat_map(|own| {
            second.clauses.iter().map(move |theirs| Meeting::of([first, second], [own, theirs]))
        });
        let when = clauses.find(Meeting::is_possible)?.describe();
        let message = format!(
            "{} and {} can hold at once{when}, and '{one}' is the opposite of '{other}'",
            first.name(),
            second.name()
        );
        Some(Diagnostic::at(second.place().clone(), message))
    }
}

/// One way of each policy to hold, taken to be about the same entities.
struct Meeting<'a> {
    plans: [&'a Plan; 2],
    clauses: [&'a Clause; 2],
    /// Pairs of parties: those with the same alias, and else those of a concept in turn.
    same: Vec<[usize; 2]>,
}

/// It tries each value that is named, and one in each gap between them, which covers all that comparisons can tell apart.
pub(crate) fn can_all_hold(constraints: &[&Constraint], and_not: Option<&Constraint>) -> bool {
    let is_satisfiable = |attribute: usize| {
        let on_it = || constraints.iter().copied().filter(|it| it.attribute == attribute);
        let excluded = and_not.filter(|it| it.attribute == attribute);
        let nearby = |datum: &Datum| match (datum, datum.value().as_number()) {
            (_, Some(number)) => {
                vec![Datum::Float(number.to_f64().next_up()), Datum::Float(number.to_f64().next_down())]
            }
            (Datum::Text(text), _) => vec![Datum::Text(format!("{text}\0").into()), Datum::Text("".into())],
            _ => vec![Datum::Bool(true), Datum::Bool(false)],
        };
        let mut samples =
            on_it().chain(excluded).flat_map(|it| nearby(&it.value).into_iter().chain([it.value.clone()]));
        samples.any(|sample| {
            on_it().all(|it| it.is_met_by(Some(&sample)))
                && excluded.is_none_or(|it| !it.is_met_by(Some(&sample)))
        })
    };
    let attributes: BTreeSet<_> = constraints.iter().copied().chain(and_not).map(|it| it.attribute).collect();
    attributes.into_iter().all(is_satisfiable)
}

impl<'a> Meeting<'a> {
    fn of(plans: [&'a Plan; 2], clauses: [&'a Clause; 2]) -> Self {
        let mut same = Vec::<[usize; 2]>::new();
        for by_alias in [true, false] {
            for (own, theirs) in clauses[0]
                .parties
                .iter()
                .flat_map(|own| clauses[1].parties.iter().map(move |theirs| (*own, *theirs)))
            {
                let (first, second) = (&plans[0].tree.parties[own], &plans[1].tree.parties[theirs]);
                let is_free = same.iter().all(|pair| pair[0] != own && pair[1] != theirs);
                same.extend(
                    (is_free
                        && first.concept == second.concept
                        && (!by_alias || first.alias.is_some() && first.alias == second.alias))
                        .then_some([own, theirs]),
                );
            }
        }
        Self { plans, clauses, same }
    }

    /// Of a party of one policy, and of its counterpart.
    fn constraints(&self, policy: usize, party: usize) -> Vec<&'a Constraint> {
        let counterpart =
            self.same.iter().find(|pair| pair[policy] == party).map(|pair| (1 - policy, pair[1 - policy]));
        [(policy, party)]
            .into_iter()
            .chain(counterpart)
            .flat_map(|(policy, party)| &self.plans[policy].tree.parties[party].constraints)
            .collect()
    }

    fn is_possible(&self) -> bool {
        let edges = |policy: usize| {
            self.clauses[policy].edges.iter().map(move |&edge| &self.plans[policy].tree.edges[edge])
        };
        let is_denied = |policy: usize| {
            edges(policy).any(|edge| edges(1 - policy).any(|denial| self.denies(policy, edge, denial)))
        };
        (0..2).all(|policy| {
            self.clauses[policy]
                .parties
                .iter()
                .all(|&party| can_all_hold(&self.constraints(policy, party), None))
                && !is_denied(policy)
        })
    }

    /// Whether what one policy asks for is what the other says must not be.
    fn denies(&self, policy: usize, edge: &Edge, denial: &Edge) -> bool {
        let covers = |side: usize, its_side: usize| {
            let (party, theirs) = (edge.parties[side], denial.parties[its_side]);
            let denied = &self.plans[1 - policy].tree.parties[theirs];
            let is_implied = |constraint| !can_all_hold(&self.constraints(policy, party), Some(constraint));
            self.plans[policy].tree.parties[party].concept == denied.concept
                && edge.attributes[side] == denial.attributes[its_side]
                && if denied.is_negated {
                    denied.constraints.iter().all(is_implied)
                } else {
                    self.same.iter().any(|pair| (pair[policy], pair[1 - policy]) == (party, theirs))
                }
        };
        let (is_stronger, is_symmetric) = match (&edge.relation.test, &denial.relation.test) {
            (Test::Within(near), Test::Within(far)) => (near <= far, true),
            (test, _) => (edge.text == denial.text, matches!(test, Test::Compare(Comparison::Equal, _))),
        };
        !edge.is_negated
            && denial.is_negated
            && is_stronger
            && (covers(0, 0) && covers(1, 1) || is_symmetric && covers(0, 1) && covers(1, 0))
    }

    fn describe(&self) -> String {
        let case = self.same.iter().find_map(|&[party, _]| {
            let texts: BTreeSet<_> =
                self.constraints(0, party).iter().map(|constraint| constraint.text.as_str()).collect();
            let name = &self.plans[0].concept_of(party).name;
            (!texts.is_empty())
                .then(|| format!(", for a {name} with {}", Vec::from_iter(texts).join(" and ")))
        });
        case.unwrap_or_default()
    }
}
