//! Chooses the key of a statement's instances: its partition or grouping, where that keeps its meaning.

use eventlets_expr::{Expr, Function, KeyExpr, SyntaxError};
use eventlets_model::key::MAX_KEY_PARTS;

use super::Binder;
use super::filter::{is_of_type, is_plain, is_pure};
use super::names::Sight;
use super::stream::arguments_of;
use crate::Parsed;
use crate::plan::Slot;
use crate::syntax::tree::{Context, Name, Origin, Query, Select, Term};

impl Binder<'_> {
    pub fn key(&mut self, query: &Query) -> Parsed<KeyExpr> {
        if let Some((context, name)) = self.context.zip(query.context.as_ref()) {
            return self.key_of_context(context, name);
        }
        let (terms, alias) = (
            self.independent_parts(&query.select),
            query.select.streams[0].alias.as_ref().map(|alias| alias.text.as_str()),
        );
        if terms.len() > MAX_KEY_PARTS || !terms.iter().all(|term| is_plain(&term.node)) {
            return Ok(KeyExpr::default());
        }
        let exprs = self.exprs(terms.iter().map(|term| &term.node), &Sight::live(alias))?;
        Ok(if exprs.iter().all(is_pure) {
            KeyExpr::computed(terms.iter().map(|term| term.text.clone()).zip(exprs).collect())
        } else {
            KeyExpr::default()
        })
    }

    /// Expressions such that events that differ in them never affect each other's rows.
    fn independent_parts<'s>(&self, select: &'s Select) -> &'s [Term] {
        let ([stream], plan) = (&select.streams[..], &self.plan) else { return &[] };
        let spans_groups = select.output.is_some()
            || select.is_distinct
            || select.limit.is_some()
            || !select.order.is_empty()
            || !plan.subqueries.is_empty();
        if spans_groups
            || self.is_owned
            || !matches!(stream.origin, Origin::Events(_))
            || plan.sources.iter().any(|source| source.priors > 0)
        {
            return &[];
        }
        let (panes, is_derived) = (arguments_of(stream, "groupwin"), plan.levels[0].source != 0);
        let parts = match &stream.recognize {
            _ if plan.is_aggregated() && is_derived => return &[],
            _ if plan.is_aggregated() => &select.groups,
            Some(recognize) => &recognize.partition,
            None => panes,
        };
        let splits = |keys: &[Term]| parts.iter().all(|part| keys.iter().any(|key| key.text == part.text));
        let looks_back =
            plan.slots.iter().any(|slot| matches!(slot, Slot::Previous { .. } | Slot::PreviousCount { .. }));
        let is_independent = plan.sources[0].window.as_ref().is_none_or(|window| {
            let has_own_uniques = window.unique.is_none()
                || splits(arguments_of(stream, "unique"))
                || splits(arguments_of(stream, "firstunique"));
            splits(panes) || window.length.is_none() && !window.is_batch && has_own_uniques && !looks_back
        });
        if is_independent { parts } else { &[] }
    }

    fn key_of_context(&mut self, context: &Context, name: &Name) -> Parsed<KeyExpr> {
        let wrong = |cause: String| SyntaxError::new(name.at, format!("in the context: {cause}"));
        let mut parts = Vec::new();
        for (index, first) in context.partitions[0].0.iter().enumerate() {
            let mut arms = Vec::new();
            for (properties, events) in &context.partitions {
                let property = self
                    .expr(&properties[index].node, &Sight::live(None))
                    .map_err(|error| wrong(error.message))?;
                arms.extend([is_of_type(&self.catalog.family(&events.name.text)), property]);
            }
            let is_alike =
                context.partitions.iter().all(|(properties, _)| properties[index].text == first.text);
            parts.push((
                first.text.clone(),
                if is_alike { arms.swap_remove(1) } else { Expr::Call(Function::Case, arms) },
            ));
        }
        if parts.len() > MAX_KEY_PARTS || !parts.iter().all(|(_, part)| is_pure(part)) {
            return Err(wrong(format!("a partition is by at most {MAX_KEY_PARTS} plain properties")));
        }
        self.grows(name.at, "the context keeps a partition for every key, unless its windows run empty");
        Ok(KeyExpr::computed(parts))
    }
}
