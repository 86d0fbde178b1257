//! Compiles expressions, with their aggregates, `prev` and `prior`.

use eventlets_expr::{Constant, Expr, Function, SyntaxError};

use super::Binder;
use super::names::{Kind, Role, Sight};
use crate::plan::{Aggregate, AggregateKind, Column, Feed, Field, Leaving, Slot};
use crate::syntax::tree::{Form, Node, Step};
use crate::syntax::unsupported;
use crate::{MAX_KEPT, Parsed};

/// With whether it ignores the rows that leave.
fn aggregate_kind(name: &str) -> Option<(AggregateKind, bool)> {
    let kind = match name.trim_end_matches("ever") {
        "count" => AggregateKind::Count,
        "sum" => AggregateKind::Sum,
        "avg" => AggregateKind::Average,
        "stddev" => AggregateKind::Deviation,
        "avedev" => AggregateKind::MeanDeviation,
        "median" => AggregateKind::Median,
        "min" | "fmin" => AggregateKind::Min,
        "max" | "fmax" => AggregateKind::Max,
        "first" => AggregateKind::First,
        "last" => AggregateKind::Last,
        "window" => AggregateKind::Window,
        _ => return None,
    };
    Some((kind, name.ends_with("ever")))
}

pub(super) fn has_aggregate(node: &Node) -> bool {
    node.find(&|part| if let Form::Call { name, .. } = &part.form { aggregate_kind(name) } else { None })
        .is_some()
}

/// The expression and how many rows back, which may come in either order.
fn row_and_distance(node: &Node, default: usize) -> Parsed<(&Node, usize)> {
    let distance = |part: &Node| {
        if let Form::Constant(Constant::Int(int)) = part.form {
            usize::try_from(int).ok().filter(|&back| back <= MAX_KEPT)
        } else {
            None
        }
    };
    let found = match &node.parts[..] {
        [only] => Some((only, default)),
        [one, other] => distance(one).map(|back| (other, back)).or(distance(other).map(|back| (one, back))),
        _ => None,
    };
    found.ok_or_else(|| SyntaxError::new(node.at, "this takes a whole number from 0 up, and an expression"))
}

impl Binder<'_> {
    pub fn exprs<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n Node>,
        sight: &Sight<'_>,
    ) -> Parsed<Vec<Expr>> {
        nodes.into_iter().map(|node| self.expr(node, sight)).collect()
    }

    pub fn expr(&mut self, node: &Node, sight: &Sight<'_>) -> Parsed<Expr> {
        let pair = |binder: &mut Self| {
            Ok(Box::new([binder.expr(&node.parts[0], sight)?, binder.expr(&node.parts[1], sight)?]))
        };
        Ok(match &node.form {
            Form::Constant(constant) => Expr::Constant(constant.clone()),
            Form::Period(millis) => Expr::Constant(Constant::Float(*millis as f64 / 1000.0)),
            Form::Path(steps) => match sight
                .aliases
                .iter()
                .find(|(alias, _)| matches!(&steps[..], [Step::Member(name)] if name == alias))
            {
                Some((_, aliased)) => self.expr(aliased, &Sight { aliases: &[], ..sight.clone() })?,
                None => self.path(node.at, steps, sight)?,
            },
            Form::Star => match sight.streams[..] {
                _ if sight.is_live => Expr::Call(Function::Event, Vec::new()),
                [only] => self.within(node.at, only, &[])?,
                _ => return Err(SyntaxError::new(node.at, "name the stream that is meant")),
            },
            Form::Arithmetic(operator) => Expr::Arithmetic(*operator, pair(self)?),
            Form::Compare(comparison) => {
                let is_number = |side: &Node| matches!(&side.form, Form::Constant(constant) if constant.value().as_number().is_some());
                // The operator knows no order of text, but the predicate index knows the operator.
                match comparison.is_equality() || node.parts.iter().any(is_number) {
                    true => Expr::Compare(*comparison, pair(self)?),
                    false => Expr::Call(Function::Order(*comparison), self.exprs(&node.parts, sight)?),
                }
            }
            Form::And => Expr::And(self.exprs(&node.parts, sight)?),
            Form::Or => Expr::Or(self.exprs(&node.parts, sight)?),
            Form::Not => Expr::Not(Box::new(self.expr(&node.parts[0], sight)?)),
            Form::Like(pattern) => Expr::Like(Box::new(self.expr(&node.parts[0], sight)?), pattern.clone()),
            Form::Function(function) => Expr::Call(function.clone(), self.exprs(&node.parts, sight)?),
            Form::Call { name, .. } if sight.role == Role::Plain && name != "typeof" => {
                return Err(unsupported(node.at, format_args!("`{name}` in this place")));
            }
            Form::Call { name, is_distinct, text } => self.call(node, name, *is_distinct, text, sight)?,
            Form::Subquery(question, select) => self.subquery(node, *question, select, sight)?,
        })
    }

    fn call(
        &mut self,
        node: &Node,
        name: &str,
        is_distinct: bool,
        text: &str,
        sight: &Sight<'_>,
    ) -> Parsed<Expr> {
        match (name, &node.parts[..], sight.role) {
            ("current_timestamp", [], _) => {
                self.needs_clock = true;
                Ok(self.slot(Slot::Now))
            }
            ("typeof", [Node { form: Form::Path(steps), at, .. }], _) => {
                self.path(*at, &[&steps[..], &[Step::Member("type".to_owned())]].concat(), sight)
            }
            ("prev", _, Role::Define(source)) => {
                let (of, back) = row_and_distance(node, 1)?;
                let expr = self.expr(
                    of,
                    &Sight {
                        row_name: of.find(&Node::head).filter(|head| self.is_variable(head, sight)),
                        role: Role::Plain,
                        ..sight.clone()
                    },
                )?;
                Ok(if back == 0 { expr } else { self.slot(Slot::Earlier { source, back, expr }) })
            }
            ("prev" | "prevtail" | "prevcount" | "prior", _, Role::Where | Role::Result) => {
                self.other_row(node, name, sight)
            }
            (_, _, Role::Result | Role::SubqueryResult) if aggregate_kind(name).is_some() => {
                let aggregate = self.aggregate(node, name, is_distinct, text, sight)?;
                let known = self.aggregates.iter().position(|(other, _)| other == text);
                self.aggregates.extend(known.is_none().then(|| (text.to_owned(), aggregate)));
                Ok(self.slot(Slot::Aggregate(known.unwrap_or(self.aggregates.len() - 1))))
            }
            (_, _, Role::Define(source) | Role::Measure(source)) if aggregate_kind(name).is_some() => {
                let (holder, variable) = (
                    sight.outer[0],
                    node.find(&|part| part.head().filter(|head| self.is_variable(head, sight))),
                );
                let tag = self.tag_position(holder, variable.unwrap_or_default());
                let tag = tag.ok_or_else(|| {
                    SyntaxError::new(
                        node.at,
                        "an aggregate here is over the rows of a variable, as in sum(B.price)",
                    )
                })?;
                let aggregate = self.aggregate(
                    node,
                    name,
                    is_distinct,
                    text,
                    &Sight { streams: vec![source], row_name: variable, ..sight.clone() },
                )?;
                Ok(self.slot(Slot::Fold {
                    holder,
                    tag,
                    source,
                    aggregate: Aggregate { leaving: Leaving::Never, ..aggregate },
                }))
            }
            (_, _, Role::Where) if aggregate_kind(name).is_some() => {
                Err(SyntaxError::new(node.at, "an aggregate belongs in `having`, not in `where`"))
            }
            _ => Err(unsupported(node.at, format_args!("`{name}` in this place, or with these arguments,"))),
        }
    }

    fn is_variable(&self, name: &str, sight: &Sight<'_>) -> bool {
        sight.outer.first().is_some_and(|&holder| self.tag_position(holder, name).is_some())
    }

    pub fn tag_position(&self, holder: usize, name: &str) -> Option<usize> {
        if let Kind::Tags(tags) = &self.names[holder].kind {
            tags.iter().position(|tag| tag.name == name)
        } else {
            None
        }
    }

    fn aggregate(
        &mut self,
        node: &Node,
        name: &str,
        is_distinct: bool,
        text: &str,
        sight: &Sight<'_>,
    ) -> Parsed<Aggregate> {
        let wrong = || SyntaxError::new(node.at, format!("`{name}` takes a value, and perhaps a condition"));
        let ((kind, is_ever), inner) = (
            aggregate_kind(name).ok_or_else(wrong)?,
            Sight { role: Role::Plain, aliases: &[], ..sight.clone() },
        );
        let is_of_rows = matches!(kind, AggregateKind::First | AggregateKind::Last | AggregateKind::Window);
        let (value, filter) = match &node.parts[..] {
            [_, Node { form: Form::Constant(Constant::Int(_)), at, .. }] => {
                return Err(unsupported(*at, format_args!("an index in `{name}`")));
            }
            [value] => (value, None),
            [value, filter] => (value, Some(filter)),
            _ => return Err(wrong()),
        };
        let value = match value.form {
            Form::Star if kind == AggregateKind::Count && !is_distinct => None,
            Form::Star if !is_of_rows => return Err(wrong()),
            _ => Some(self.expr(value, &inner)?),
        };
        let leaving = if is_ever { Leaving::Never } else { self.leaving };
        let is_distinct =
            is_distinct && !is_of_rows && !matches!(kind, AggregateKind::Min | AggregateKind::Max);
        let keeps_values = is_distinct
            || matches!(kind, AggregateKind::Median | AggregateKind::MeanDeviation | AggregateKind::Window);
        if keeps_values
            && leaving == Leaving::Never
            && matches!(sight.role, Role::Result | Role::SubqueryResult)
        {
            self.grows(node.at, format!("{text} keeps every value, as the stream has no window"));
        }
        let filter = filter.map(|filter| self.expr(filter, &inner)).transpose()?;
        Ok(Aggregate { kind, value, filter, is_distinct, leaving, label: text.to_owned() })
    }

    /// `prev` and its relatives look into the window, and `prior` at the order of arrival.
    fn other_row(&mut self, node: &Node, name: &str, sight: &Sight<'_>) -> Parsed<Expr> {
        let (of, back) = row_and_distance(node, usize::from(name != "prevtail"))?;
        let expr = self.expr(of, &Sight { role: Role::Plain, aliases: &[], ..sight.clone() })?;
        let source = self
            .sources_of(&expr)
            .filter(|bits| bits.is_power_of_two())
            .map(|bits| bits.trailing_zeros() as usize);
        let source = source.filter(|&source| {
            self.plan.levels.iter().any(|level| level.source == source) && !self.is_table(source)
        });
        let source = source.ok_or_else(|| {
            SyntaxError::new(of.at, format!("`{name}` takes a property of one of the statement's streams"))
        })?;
        let stream = &mut self.plan.sources[source];
        let slot = match name {
            "prior" if back == 0 => return Ok(expr),
            "prior" if !matches!(stream.feed, Feed::Events(_)) => {
                return Err(unsupported(node.at, "`prior` on anything but events"));
            }
            "prior" => {
                stream.priors = stream.priors.max(back);
                let label =
                    if let Form::Call { text, .. } = &node.form { text.clone() } else { String::new() };
                Slot::Field(Field::Own {
                    source,
                    column: self.add_column(source, label, Column::Prior { back, expr }),
                })
            }
            _ if stream.window.is_none() => {
                return Err(SyntaxError::new(
                    node.at,
                    format!("`{name}` needs a window; `prior` needs none"),
                ));
            }
            "prevcount" => Slot::PreviousCount { source },
            _ => Slot::Previous { source, back, is_from_tail: name == "prevtail", expr },
        };
        Ok(self.slot(slot))
    }
}
