//! From SPARQL's algebra to a plan.

mod algebra;
mod expression;
mod fixed;
mod joins;
mod metered;
mod sequence;
mod streams;

use eventlets_expr::{KeyExpr, PredicateIndex, SyntaxError};
use hashbrown::HashMap;
use spareval::CancellationToken;
use spargebra::algebra::{AggregateExpression, AggregateFunction, GraphPattern};

use crate::expression::Expr;
use crate::knowledge::Knowledge;
use crate::plan::{Aggregate, Function, Group, Id, JoinKind, Operator, Plan, Repeat};
use crate::syntax::{Block, Extent, Syntax};
use crate::term::Term;
use algebra::{Part, conjuncts, ordered};
use streams::Stream;

type Outcome<T> = Result<T, SyntaxError>;

#[derive(Clone, Default)]
struct Column {
    name: String,
    /// Whether every solution binds it.
    is_certain: bool,
    is_event: bool,
}

/// The solutions of an operator.
#[derive(Clone)]
struct Relation {
    id: Id,
    columns: Vec<Column>,
}

fn position(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name)
}

fn event_columns(columns: &[Column]) -> Vec<usize> {
    (0..columns.len()).filter(|&index| columns[index].is_event).collect()
}

/// Where in the query a pattern is.
#[derive(Clone, Default)]
struct Scope {
    window: Option<usize>,
    is_negated: bool,
    /// The only values that the knowledge base leaves for some variables.
    allowed: HashMap<String, Vec<Term>>,
    /// Where only the oldest match will be taken: the variables that can still decide whether a solution is one.
    asked: Option<Vec<String>>,
}

impl Scope {
    fn apart(&self, negates: bool) -> Self {
        Self { window: self.window, is_negated: self.is_negated || negates, ..Self::default() }
    }

    fn asking(&self, names: impl IntoIterator<Item = String>) -> Self {
        Self {
            asked: self.asked.clone().map(|asked| asked.into_iter().chain(names).collect()),
            ..self.clone()
        }
    }
}

struct Compiler<'a> {
    syntax: &'a Syntax<'a>,
    knowledge: &'a Knowledge,
    cancellation: CancellationToken,
    plan: Plan,
    /// One for each window.
    streams: Vec<Stream>,
    warnings: Vec<SyntaxError>,
    growth: Vec<SyntaxError>,
}

pub(crate) struct Product {
    pub plan: Plan,
    pub key: KeyExpr,
    pub warnings: Vec<SyntaxError>,
    /// Where what it keeps can grow out of hand.
    pub growth: Vec<SyntaxError>,
}

pub(crate) fn compile(
    syntax: &Syntax<'_>,
    knowledge: &Knowledge,
    cancellation: CancellationToken,
) -> Outcome<Product> {
    let (plan, streams, warnings) =
        (Plan { consumes: syntax.consumes, ..Plan::default() }, Vec::new(), Vec::new());
    let mut compiler =
        Compiler { syntax, knowledge, cancellation, plan, streams, warnings, growth: Vec::new() };
    if Part::Pattern(&syntax.pattern).is_static(false) {
        return Err(
            syntax.error(&["select"], "the query reads no stream; add STREAM <Type> [RANGE 5m] { ... }")
        );
    }
    compiler.check_functions()?;
    compiler.check_variables();
    compiler.select(&syntax.pattern)?;
    let key = compiler.key()?;
    let Compiler { mut plan, streams, warnings, mut growth, .. } = compiler;
    plan.index = PredicateIndex::new(&Vec::from_iter((0..).zip(plan.feeds.iter().map(|feed| &feed.filter))));
    let windows = plan.windows.iter().zip(streams);
    let unbounded = windows.filter(|(it, _)| matches!(it.extent, Extent::Time { range: None, .. }));
    growth.extend(
        unbounded
            .take(1)
            .map(|(_, it)| SyntaxError::new(it.offset, "this keeps events without a bound in time")),
    );
    Ok(Product { plan, key, warnings, growth })
}

impl Compiler<'_> {
    fn add(&mut self, operator: Operator, columns: Vec<Column>) -> Relation {
        self.plan.operators.push(operator);
        Relation { id: self.plan.operators.len() - 1, columns }
    }

    fn project(&mut self, input: &Relation, names: &[&str]) -> Relation {
        let pick = |name: &&str| match position(&input.columns, name) {
            Some(index) => (Expr::Column(index), input.columns[index].clone()),
            None => (Expr::Constant(Term::Unbound), Column { name: name.to_string(), ..Column::default() }),
        };
        let (values, columns) = names.iter().map(pick).unzip();
        self.add(Operator::Map(input.id, values), columns)
    }

    fn distinct(&mut self, input: Relation) -> Relation {
        let group =
            Group { input: input.id, keys: Vec::from_iter(0..input.columns.len()), aggregates: Vec::new() };
        self.add(Operator::Group(group), input.columns)
    }

    /// The outermost query, which alone may order and limit its rows.
    fn select(&mut self, mut pattern: &GraphPattern) -> Outcome<()> {
        let (mut is_distinct, mut order, mut names) = (false, &[][..], None);
        loop {
            pattern = match (pattern, &names) {
                (GraphPattern::Slice { inner, start, length }, None) => {
                    (self.plan.offset, self.plan.limit) = (*start, *length);
                    inner
                }
                (GraphPattern::Distinct { inner }, None) => (is_distinct = true, inner).1,
                (GraphPattern::Reduced { inner }, None) => inner,
                (GraphPattern::Project { inner, variables }, None) => {
                    names = Some(Vec::from_iter(variables.iter().map(|it| it.as_str())));
                    inner
                }
                (GraphPattern::OrderBy { inner, expression }, _) => (order = expression, inner).1,
                _ => break,
            };
        }
        let scope =
            Scope { asked: (self.plan.consumes && order.is_empty()).then(Vec::new), ..Scope::default() };
        let (names, mut rows) = (names.unwrap_or_default(), self.pattern(pattern, &scope)?);
        self.check_selection(&names, &rows, is_distinct)?;
        if is_distinct {
            let selected = self.project(&rows, &names);
            rows = self.distinct(selected);
        }
        let mut values = Vec::from_iter(names.iter().map(|name| expression::variable(&rows.columns, name)));
        for (expression, descends) in order.iter().map(ordered) {
            values.push(self.expression(expression, &mut rows, &Scope::default())?);
            self.plan.order.push(descends);
        }
        values.extend(event_columns(&rows.columns).into_iter().map(Expr::Column));
        self.add(Operator::Map(rows.id, values), Vec::new());
        self.plan.selected = names.into_iter().map(str::to_owned).collect();
        Ok(())
    }

    fn check_selection(&mut self, names: &[&str], rows: &Relation, is_distinct: bool) -> Outcome<()> {
        let (syntax, plan) = (self.syntax, &self.plan);
        let has = |test: fn(Extent) -> bool| plan.windows.iter().any(|window| test(window.extent));
        if (plan.offset > 0 || plan.limit.is_some()) && has(|extent| extent.slide().is_none()) {
            let message =
                "LIMIT and OFFSET count the rows of one slide, so every window needs SLIDE or TUMBLING";
            return Err(syntax.error(&["limit", "offset"], message));
        }
        if plan.consumes && has(|extent| matches!(extent, Extent::Triples(_) | Extent::Sliding { .. })) {
            return Err(syntax.error(&["consume"], "CONSUME does not go with TRIPLES, SLIDE or TUMBLING"));
        }
        if plan.consumes && (is_distinct || event_columns(&rows.columns).is_empty()) {
            let message =
                "after DISTINCT or GROUP BY, a row has no events to consume; count them with REPEAT";
            return Err(syntax.error(&["consume"], message));
        }
        for name in names {
            let doubt = match position(&rows.columns, name) {
                None => "is selected, but nothing binds it",
                Some(_) if *name == "type" => {
                    "is left out, as a row's type is the query's; give it another name"
                }
                Some(_) => continue,
            };
            self.warnings.push(syntax.error(&[&format!("?{name}")], format!("?{name} {doubt}")));
        }
        Ok(())
    }

    fn pattern(&mut self, pattern: &GraphPattern, scope: &Scope) -> Outcome<Relation> {
        if Part::Pattern(pattern).is_static(scope.window.is_some()) {
            let table = self.table(pattern)?;
            return Ok(self.add(Operator::Constant(table.rows), table.columns));
        }
        match pattern {
            GraphPattern::Bgp { .. } | GraphPattern::Join { .. } => self.joined(pattern, Vec::new(), scope),
            GraphPattern::Filter { expr, inner } if let steps @ [_, _, ..] = &self.steps(inner)[..] => {
                self.sequence(steps, conjuncts(expr), scope)
            }
            GraphPattern::Filter { expr, inner } => self.joined(inner, conjuncts(expr), scope),
            GraphPattern::LeftJoin { left, right, expression } => {
                let left = self.pattern(left, &Scope { asked: None, ..scope.clone() })?;
                let conditions = expression.as_ref().map(conjuncts).unwrap_or_default();
                self.correlated(JoinKind::Optional, left, right, conditions, &scope.apart(false))
            }
            GraphPattern::Minus { left, right } => {
                let left = self.pattern(left, &Scope { asked: None, ..scope.clone() })?;
                self.correlated(JoinKind::Minus, left, right, Vec::new(), &scope.apart(true))
            }
            GraphPattern::Union { left, right } => match &self.steps(pattern)[..] {
                [_] => self.union([left, right], scope),
                steps => self.sequence(steps, Vec::new(), scope),
            },
            GraphPattern::Extend { inner, variable, expression } => {
                let is_asked = scope.asked.iter().flatten().any(|name| name == variable.as_str());
                let mut rows = self.pattern(
                    inner,
                    &scope.asking(Part::Expression(expression).mentions().into_iter().filter(|_| is_asked)),
                )?;
                let (width, value) = (rows.columns.len(), self.expression(expression, &mut rows, scope)?);
                let like = if let Expr::Column(index) = value {
                    rows.columns[index].clone()
                } else {
                    Column::default()
                };
                rows.columns.truncate(width);
                rows.columns.push(Column { name: variable.as_str().to_owned(), is_event: false, ..like });
                Ok(self.add(
                    Operator::Map(rows.id, (0..width).map(Expr::Column).chain([value]).collect()),
                    rows.columns,
                ))
            }
            GraphPattern::Project { inner, variables } => {
                let rows = self.pattern(inner, &scope.apart(false))?;
                Ok(self.project(&rows, &Vec::from_iter(variables.iter().map(|it| it.as_str()))))
            }
            GraphPattern::Distinct { inner } => {
                self.pattern(inner, &scope.apart(false)).map(|rows| self.distinct(rows))
            }
            GraphPattern::Reduced { inner } | GraphPattern::OrderBy { inner, .. } => {
                self.pattern(inner, scope)
            }
            GraphPattern::Group { inner, variables, aggregates } => {
                let keys = Vec::from_iter(variables.iter().map(|it| it.as_str()));
                self.group(inner, &keys, aggregates, &scope.apart(false))
            }
            GraphPattern::Slice { .. } => Err(self
                .syntax
                .error(&["limit", "offset"], "a subquery over a stream cannot have LIMIT or OFFSET")),
            GraphPattern::Path { path, .. } => {
                let offset = scope.window.map_or(0, |window| self.streams[window].offset);
                Err(SyntaxError::new(offset, format!("in a stream, a path has only / and ^, unlike {path}")))
            }
            _ => match self.syntax.block(pattern) {
                Some((Block::Stream(extent), offset, inner)) => self.stream(*extent, offset, inner, scope),
                Some((Block::Repeat { times, event, by }, offset, inner)) => {
                    let rows = self.pattern(inner, &scope.apart(false))?;
                    self.repeat(rows, *times, event, by).map_err(|cause| SyntaxError::new(offset, cause))
                }
                _ => Err(self.syntax.error(&["lateral", "seq"], "this cannot be evaluated over a stream")),
            },
        }
    }

    fn union(&mut self, sides: [&GraphPattern; 2], scope: &Scope) -> Outcome<Relation> {
        let sides = [self.pattern(sides[0], scope)?, self.pattern(sides[1], scope)?];
        let own =
            sides[1].columns.iter().filter(|column| position(&sides[0].columns, &column.name).is_none());
        let names = Vec::from_iter(sides[0].columns.iter().chain(own).map(|column| column.name.as_str()));
        let [left, right] = sides.each_ref().map(|side| self.project(side, &names));
        let merge = |(a, b): (Column, Column)| Column {
            is_certain: a.is_certain && b.is_certain,
            is_event: a.is_event || b.is_event,
            ..a
        };
        Ok(self.add(
            Operator::Union([left.id, right.id]),
            left.columns.into_iter().zip(right.columns).map(merge).collect(),
        ))
    }

    fn group(
        &mut self,
        inner: &GraphPattern,
        keys: &[&str],
        aggregates: &[(oxrdf::Variable, AggregateExpression)],
        scope: &Scope,
    ) -> Outcome<Relation> {
        let mut rows = self.pattern(inner, scope)?;
        let find = |name: &&str| {
            let missing =
                || self.syntax.error(&["group"], format!("?{name} is in GROUP BY, but nothing binds it"));
            position(&rows.columns, name).ok_or_else(missing)
        };
        let keys = keys.iter().map(find).collect::<Outcome<Vec<_>>>()?;
        let (mut columns, mut compiled) =
            (Vec::from_iter(keys.iter().map(|&key| rows.columns[key].clone())), Vec::new());
        let named =
            Vec::from_iter((0..rows.columns.len()).filter(|&it| !rows.columns[it].name.starts_with("_:")));
        for (variable, aggregate) in aggregates {
            compiled.push(match aggregate {
                AggregateExpression::CountSolutions { distinct } => {
                    Aggregate { function: Function::Count, of: Err(named.clone()), is_distinct: *distinct }
                }
                AggregateExpression::FunctionCall { name, expr, distinct } => {
                    let function = match name {
                        AggregateFunction::Count => Function::Count,
                        AggregateFunction::Sum => Function::Sum,
                        AggregateFunction::Avg => Function::Average,
                        AggregateFunction::Max => Function::Max,
                        AggregateFunction::GroupConcat { separator } => {
                            Function::Concat(separator.clone().unwrap_or(" ".to_owned()))
                        }
                        AggregateFunction::Min | AggregateFunction::Sample | AggregateFunction::Custom(_) => {
                            Function::Min
                        }
                    };
                    Aggregate {
                        function,
                        of: Ok(self.expression(expr, &mut rows, scope)?),
                        is_distinct: *distinct,
                    }
                }
            });
            columns.push(Column { name: variable.as_str().to_owned(), ..Column::default() });
        }
        Ok(self.add(Operator::Group(Group { input: rows.id, keys, aggregates: compiled }), columns))
    }

    fn repeat(
        &mut self,
        rows: Relation,
        times: usize,
        event: &str,
        by: &[String],
    ) -> Result<Relation, String> {
        let is_event = |&index: &usize| rows.columns[index].is_event && rows.columns[index].is_certain;
        let event = position(&rows.columns, event)
            .filter(is_event)
            .ok_or(format!("?{event} must be the subject of a triple in a STREAM within REPEAT"))?;
        let find = |name: &String| {
            position(&rows.columns, name).ok_or(format!("nothing within REPEAT binds ?{name}"))
        };
        let (keys, mut columns) = (by.iter().map(find).collect::<Result<_, _>>()?, rows.columns);
        columns.iter_mut().enumerate().for_each(|(index, column)| column.is_event = index == event);
        Ok(self.add(Operator::Repeat(Repeat { input: rows.id, times, event, keys }), columns))
    }
}
