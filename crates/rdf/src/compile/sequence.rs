//! `SEQ`, as a chain of joins from the left.
//!
//! Of the matches that are possible at once, `CONSUME` takes the oldest. So where nothing later asks about the earlier events of a partial match,
//! each event needs only its oldest predecessors, and what is kept grows with the events and not with their combinations.

use eventlets_expr::SyntaxError;
use spargebra::algebra::{Expression, GraphPattern};

use super::algebra::{Part, in_scope};
use super::joins::Right;
use super::{Compiler, Outcome, Relation, Scope, event_columns, position};
use crate::expression::Expr;
use crate::plan::{JoinKind, Operator};
use crate::syntax::Block;

impl Compiler<'_> {
    /// One, if it is no sequence.
    pub(super) fn steps<'p>(&self, pattern: &'p GraphPattern) -> Vec<&'p GraphPattern> {
        if let GraphPattern::Union { left, right } = pattern
            && let GraphPattern::Union { left, right: mark } = &**left
            && let Some((Block::Seq, ..)) = self.syntax.block(mark)
        {
            return [self.steps(left), self.steps(right)].concat();
        }
        vec![pattern]
    }

    pub(super) fn sequence(
        &mut self,
        steps: &[&GraphPattern],
        mut conditions: Vec<&Expression>,
        scope: &Scope,
    ) -> Outcome<Relation> {
        let (inner, mut crowded) = (Scope { asked: None, ..scope.clone() }, 0);
        let mut whole = self.pattern(steps[0], &inner)?;
        for (index, step) in steps.iter().enumerate().skip(1) {
            let (next, later) = (
                self.pattern(step, &inner)?,
                Vec::from_iter(steps[index + 1..].iter().flat_map(|it| in_scope(it))),
            );
            let is_certain = |rows: &Relation, name: &String| {
                position(&rows.columns, name).is_some_and(|at| rows.columns[at].is_certain)
            };
            let mut take = |test: &dyn Fn(Part<'_>) -> bool| {
                Vec::from_iter(conditions.extract_if(.., |it| test(Part::Expression(it))))
            };
            let is_open = |name: &String| {
                !is_certain(&whole, name) && (later.contains(name) || position(&next.columns, name).is_some())
            };
            let earlier = take(&|it| !it.mentions().iter().any(is_open));
            let is_open =
                |name: &String| later.contains(name) && !is_certain(&whole, name) && !is_certain(&next, name);
            let shared = take(&|it| !it.has_exists() && !it.mentions().iter().any(is_open));
            self.filter(&mut whole, earlier, &inner)?;

            let asked = scope
                .asked
                .iter()
                .flatten()
                .cloned()
                .chain(conditions.iter().flat_map(|it| Part::Expression(it).mentions()))
                .chain(later);
            let is_forgettable = scope.asked.is_some()
                && asked
                    .into_iter()
                    .all(|name| position(&whole.columns, &name).is_none() || is_certain(&next, &name));
            let both = self.join(JoinKind::Inner, &whole, Right::Changing(next.clone()), &shared, &inner)?;
            let events = [&whole, &next].map(|side| {
                Vec::from_iter(
                    event_columns(&side.columns)
                        .into_iter()
                        .filter_map(|at| position(&both.columns, &side.columns[at].name)),
                )
            });
            if events.iter().any(Vec::is_empty) {
                return Err(self.syntax.error(
                    &["seq"],
                    "each side of SEQ must match events of a stream, and a subquery must select them",
                ));
            }
            if let Operator::Join(join) = &mut self.plan.operators[both.id] {
                join.conditions.insert(0, Expr::Precedes(events));
                join.takes_oldest = is_forgettable;
            }
            crowded = if is_forgettable || index + 1 == steps.len() { 0 } else { crowded + 1 };
            if crowded == 2 {
                let message = "a sequence keeps every combination of three or more waiting events, which multiply; keep its time short, or give it a key";
                self.growth.push(SyntaxError::new(self.syntax.error(&["seq"], "").offset, message));
            }
            whole = both;
        }
        self.filter(&mut whole, conditions, &inner).map(|()| whole)
    }
}
