//! Compiles a subquery.

use eventlets_expr::{Comparison, Constant, Expr, Quantifier, SyntaxError};

use super::names::{Role, Sight};
use super::{Binder, all_of};
use crate::Parsed;
use crate::plan::{Slot, Subquery};
use crate::syntax::tree::{Form, Item, Node, Question, Select};
use crate::syntax::unsupported;

impl Binder<'_> {
    pub fn subquery(
        &mut self,
        node: &Node,
        question: Question,
        select: &Select,
        outer: &Sight<'_>,
    ) -> Parsed<Expr> {
        let refused = [
            (matches!(outer.role, Role::Plain), "a subquery in this place"),
            (self.is_in_subquery, "a subquery within a subquery"),
            (select.streams.len() > 1, "a join in a subquery"),
            (select.items.len() > 1, "a subquery of several columns"),
            (!select.groups.is_empty() || select.having.is_some(), "`group by` or `having` in a subquery"),
            (
                select.output.is_some()
                    || !select.order.is_empty()
                    || select.limit.is_some()
                    || select.is_of_removals,
                "`output`, `order by`, `limit` or `rstream` in a subquery",
            ),
        ];
        if let Some((_, what)) = refused.iter().find(|(applies, _)| *applies) {
            return Err(unsupported(node.at, what));
        }
        let subject = node.parts.first().map(|subject| self.expr(subject, outer)).transpose()?;
        self.is_in_subquery = true;
        let around = (std::mem::take(&mut self.aggregates), self.leaving);
        let subquery = self.subquery_of(question, subject, select, outer)?;
        ((self.aggregates, self.leaving), self.is_in_subquery) = (around, false);
        self.plan.subqueries.push(subquery);
        Ok(self.slot(Slot::Subquery(self.plan.subqueries.len() - 1)))
    }

    fn subquery_of(
        &mut self,
        question: Question,
        subject: Option<Expr>,
        select: &Select,
        outer: &Sight<'_>,
    ) -> Parsed<Subquery> {
        let (at, source) = (select.streams[0].at, self.stream(&select.streams[0])?);
        if self.is_database(source) {
            return Err(unsupported(at, "a database table in a subquery (join it instead)"));
        }
        self.leaving = self.leaving_of(source, &select.streams[0], &[]);
        let (outer_sources, event_name) = ([&outer.streams[..], &outer.outer].concat(), outer.event_name);
        let sight =
            |role| Sight { outer: outer_sources.clone(), event_name, ..Sight::of(vec![source], role) };
        let value = match &select.items[0] {
            Item::Everything(..) if question == Question::Exists => Expr::Constant(Constant::Bool(true)),
            Item::Everything(at, _) => {
                self.expr(&Node { at: *at, form: Form::Star, parts: Vec::new() }, &sight(Role::Plain))?
            }
            Item::Column(term, _) => self.expr(&term.node, &sight(Role::SubqueryResult))?,
        };
        let terms = select
            .condition
            .as_ref()
            .map(|term| self.expr(&term.node, &sight(Role::Filter)))
            .transpose()?
            .map_or(Vec::new(), Expr::into_conjuncts);
        let (texts, aggregates): (Vec<_>, Vec<_>) = std::mem::take(&mut self.aggregates).into_iter().unzip();

        let is_own = |expr: &Expr| self.sources_of(expr).is_some_and(|sources| sources & !(1 << source) == 0);
        let arguments =
            aggregates.iter().flat_map(|aggregate| aggregate.value.iter().chain(&aggregate.filter));
        let is_incremental =
            !aggregates.is_empty() && !self.is_table(source) && terms.iter().chain(arguments).all(is_own);
        if !is_incremental && !self.is_table(source) && self.plan.sources[source].window.is_none() {
            return Err(SyntaxError::new(
                at,
                "the stream of this subquery needs a window, such as #time(1 min) or #lastevent",
            ));
        }
        let is_by_value = question == Question::Quantified(Quantifier::Any, Comparison::Equal)
            && terms.is_empty()
            && is_own(&value);
        let (own, key): (Vec<_>, _) = terms
            .iter()
            .filter_map(|term| self.equality(term, 1 << source, |_| true))
            .map(|[own, other]| (own, other))
            .unzip();
        let index = if is_incremental {
            0
        } else {
            self.add_index(source, if is_by_value { vec![value.clone()] } else { own })
        };
        self.signature.push(select.from_text.clone());
        self.signature.extend(
            texts
                .into_iter()
                .chain(select.condition.iter().map(|term| term.text.clone()))
                .filter(|_| is_incremental),
        );
        Ok(Subquery {
            source,
            question,
            subject,
            value,
            condition: all_of(terms),
            index,
            key,
            aggregates,
            is_incremental,
            is_by_value,
        })
    }
}
