//! Which events a statement takes. What an event alone decides goes into the engine's predicate index.

use eventlets_expr::{Comparison, Constant, Expr, Filter, Function, Quantifier, SyntaxError};
use eventlets_model::Path;

use super::names::Sight;
use super::{Binder, all_of};
use crate::Parsed;
use crate::plan::Feed;
use crate::syntax::tree::{Events, Form, Node, Select};

/// One place where a statement reads events.
pub(super) struct Take {
    types: Vec<String>,
    text: String,
    terms: Vec<Expr>,
    /// Whether the terms are all of its filter.
    is_whole: bool,
}

/// Whether the engine can evaluate it on an event alone.
pub(super) fn is_pure(expr: &Expr) -> bool {
    !expr.any(&|part| {
        matches!(part, Expr::Slot(_)) || matches!(part, Expr::Call(function, _) if function.makes_text())
    })
}

/// Whether compiling it a second time changes nothing.
pub(super) fn is_plain(node: &Node) -> bool {
    node.find(&|part| matches!(part.form, Form::Call { .. } | Form::Subquery(..)).then_some(())).is_none()
}

pub(super) fn is_of_type(family: &[String]) -> Expr {
    let attribute = Expr::Attribute(Path::new(&["type"]));
    match family {
        [any] if any == "*" => Expr::Constant(Constant::Bool(true)),
        [only] => Expr::Compare(
            Comparison::Equal,
            Box::new([attribute, Expr::Constant(Constant::Text(only.clone()))]),
        ),
        _ => Expr::In(Box::new(attribute), family.to_vec()),
    }
}

/// The same as a term of a filter, in forms that the index knows. It differs only in null against false.
fn indexable(term: Expr) -> Vec<Expr> {
    let Expr::Call(function, arguments) = &term else { return vec![term] };
    let [subject @ Expr::Attribute(_), others @ ..] = &arguments[..] else { return vec![term] };
    let against =
        |comparison, other: &Expr| Expr::Compare(comparison, Box::new([subject.clone(), other.clone()]));
    let number = |bound: &Expr| {
        if let Expr::Constant(constant) = bound {
            constant.value().as_number().map(|number| number.to_f64())
        } else {
            None
        }
    };
    match (function, others) {
        (Function::Between { is_negated: false, is_open }, [low, high])
            if number(low).zip(number(high)).is_some_and(|(low, high)| low < high) =>
        {
            vec![
                against(if is_open[0] { Comparison::Greater } else { Comparison::GreaterOrEqual }, low),
                against(if is_open[1] { Comparison::Less } else { Comparison::LessOrEqual }, high),
            ]
        }
        (Function::Quantified(Quantifier::Any, Comparison::Equal), _)
            if others.iter().all(|other| matches!(other, Expr::Constant(_))) =>
        {
            vec![Expr::Or(others.iter().map(|other| against(Comparison::Equal, other)).collect())]
        }
        _ => vec![term],
    }
}

impl Binder<'_> {
    fn terms<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n Node>,
        sight: &Sight<'_>,
    ) -> Parsed<Vec<Expr>> {
        Ok(self.exprs(nodes, sight)?.into_iter().flat_map(Expr::into_conjuncts).flat_map(indexable).collect())
    }

    /// Returns the terms of a filter that the event alone decides, and the others.
    pub fn take(&mut self, events: &Events, sight: &Sight<'_>) -> Parsed<[Vec<Expr>; 2]> {
        let types = self.catalog.family(&events.name.text);
        let mut terms = [vec![is_of_type(&types)], self.terms(&events.conditions, sight)?].concat();
        if let Some(context) = self.context {
            let covers = |(_, of): &&(_, Events)| {
                of.name.text == "*" || self.catalog.family(&of.name.text).contains(&events.name.text)
            };
            let (_, partition) = context.partitions.iter().find(covers).ok_or_else(|| {
                let (name, context) = (&events.name.text, &context.name.text);
                SyntaxError::new(events.name.at, format!("the context {context} does not partition {name}, and giving its events to every partition is not supported"))
            })?;
            terms.extend(
                self.terms(&partition.conditions, &Sight::live(None))
                    .map_err(|error| SyntaxError::new(events.name.at, format!("in the context: {error}")))?,
            );
        }
        let (pure, others): (Vec<_>, Vec<_>) = terms.into_iter().partition(is_pure);
        self.takes.push(Take {
            types,
            text: events.text.clone(),
            terms: pure.clone(),
            is_whole: others.is_empty(),
        });
        Ok([pure, others])
    }

    /// Also returns the types that are read.
    pub fn filter(&mut self, select: &Select) -> Parsed<(Filter, Vec<String>)> {
        // A partition, and so its timers, starts with any event of the context.
        for (_, events) in self
            .context
            .iter()
            .filter(|_| self.starts_at_once)
            .flat_map(|context| &context.partitions)
            .collect::<Vec<_>>()
        {
            self.take(events, &Sight::live(None))?;
        }
        let is_alone = self.takes.len() == 1
            && matches!(self.plan.sources[self.plan.levels[0].source].feed, Feed::Events(_));
        self.plan.is_prefiltered[0] = is_alone && self.takes[0].is_whole;
        // Without a window, an event that fails `where` leaves no trace: in Esper, not even for `prior`.
        let source = self.plan.levels[0].source;
        let is_unwindowed =
            is_alone && self.plan.levels.len() == 1 && self.plan.sources[source].window.is_none();
        if let Some(condition) = select
            .condition
            .as_ref()
            .filter(|condition| is_unwindowed && (self.plan.is_direct || is_plain(&condition.node)))
        {
            let (all, alias) = (
                condition.node.conjuncts(),
                select.streams[0].alias.as_ref().map(|alias| alias.text.as_str()),
            );
            let plain: Vec<&Node> = all.iter().copied().filter(|node| is_plain(node)).collect();
            let terms = self.terms(plain.iter().copied(), &Sight::live(alias))?;
            self.plan.is_prefiltered[1] = plain.len() == all.len() && terms.iter().all(is_pure);
            if let (false, Feed::Events(selection)) =
                (self.plan.is_direct, &mut self.plan.sources[source].feed)
            {
                *selection = Expr::And([selection.clone()].into_iter().chain(terms.clone()).collect());
                self.plan.is_prefiltered[0] &= self.plan.is_prefiltered[1];
            }
            self.takes[0].terms.extend(terms.into_iter().filter(is_pure));
            self.takes[0].text += &format!(" where {}", condition.text);
        }
        let takes = std::mem::take(&mut self.takes);
        let types = takes.iter().flat_map(|take| take.types.iter().cloned()).collect();
        let text = takes.iter().map(|take| take.text.as_str()).collect::<Vec<_>>().join(" or ");
        let mut each: Vec<Expr> = takes.into_iter().filter_map(|take| all_of(take.terms)).collect();
        Ok((Filter::compiled(text, if each.len() == 1 { each.remove(0) } else { Expr::Or(each) }), types))
    }
}
