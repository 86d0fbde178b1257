//! Makes a [`Plan`] of a query, and works out what the engine must know of it.

mod expression;
mod filter;
mod join;
mod keying;
mod names;
mod pattern;
mod recognize;
mod select;
mod stream;
mod subquery;

use eventlets_expr::{Expr, Filter, KeyExpr, Reference, SyntaxError};

use crate::Parsed;
use crate::catalog::Catalog;
use crate::plan::{Aggregate, Column, Field, Leaving, Plan, Selected, Slot};
use crate::syntax::tree::{Context, Query};
use filter::Take;
use names::Names;

pub(crate) struct Compiled {
    pub plan: Plan,
    /// Lets through at least the events that it needs.
    pub filter: Filter,
    pub key: KeyExpr,
    /// The types that it reads; `*` for any.
    pub types: Vec<String>,
    pub reads: Vec<Reference>,
    pub needs_clock: bool,
    /// Whether something happens from its start on, without any event.
    pub starts_at_once: bool,
    /// Whether it gives a row at its very start.
    pub gives_at_start: bool,
    /// The parts of its text that decide what its state means.
    pub signature: String,
    /// Where its state can grow without bound.
    pub growth: Vec<SyntaxError>,
    pub warnings: Vec<SyntaxError>,
}

struct Binder<'a> {
    catalog: &'a Catalog<'a>,
    context: Option<&'a Context>,
    /// Whether an eventlet owns the query.
    is_owned: bool,
    is_in_subquery: bool,
    plan: Plan,
    /// By source.
    names: Vec<Names>,
    takes: Vec<Take>,
    /// All the tags of the pattern in hand.
    tags_ahead: Vec<String>,
    /// Those of the `select` in hand, with their texts, and how rows leave them.
    aggregates: Vec<(String, Aggregate)>,
    leaving: Leaving,
    reads: Vec<Reference>,
    needs_clock: bool,
    starts_at_once: bool,
    gives_at_start: bool,
    signature: Vec<String>,
    growth: Vec<SyntaxError>,
    warnings: Vec<SyntaxError>,
}

pub(crate) fn compile(query: &Query, catalog: &Catalog<'_>, is_owned: bool) -> Parsed<Compiled> {
    let context = query.context.as_ref().map(|name| catalog.context(name)).transpose()?;
    let (plan, names, takes, aggregates, reads, signature, growth, warnings) = Default::default();
    let mut binder = Binder {
        catalog,
        context,
        is_owned,
        is_in_subquery: false,
        plan,
        names,
        takes,
        tags_ahead: Vec::new(),
        aggregates,
        leaving: Leaving::Never,
        reads,
        needs_clock: false,
        starts_at_once: false,
        gives_at_start: false,
        signature,
        growth,
        warnings,
    };
    binder.select(query)?;
    let key = binder.key(query)?;
    binder.load_tables();
    let (filter, types) = binder.filter(&query.select)?;
    read_directly(&mut binder.plan);

    let Binder {
        plan,
        names,
        reads,
        needs_clock,
        starts_at_once,
        gives_at_start,
        mut signature,
        growth,
        warnings,
        ..
    } = binder;
    signature.extend(context.map(|context| context.text.clone()));
    signature.extend(names.iter().map(|names| names.labels.join(",")));
    let starts_at_once = starts_at_once && context.is_none();
    Ok(Compiled {
        plan,
        filter,
        key,
        types,
        reads,
        needs_clock,
        starts_at_once,
        gives_at_start,
        signature: signature.join(";"),
        growth,
        warnings,
    })
}

impl Binder<'_> {
    fn grows(&mut self, at: usize, message: impl Into<String>) {
        self.growth.push(SyntaxError::new(at, format!("state can grow without bound: {}", message.into())));
    }
}

/// Spares a direct statement the way through slots, wherever the event is sure to be in hand.
fn read_directly(plan: &mut Plan) {
    if !plan.is_direct {
        return;
    }
    let Plan { sources, slots, levels, condition, groups, aggregates, columns, output, .. } = plan;
    let of_event = |id: usize| match slots[id] {
        Slot::Field(Field::Own { source, column }) if source == levels[0].source => {
            if let Column::Read(expr) = &sources[source].columns[column] { Some(expr.clone()) } else { None }
        }
        _ => None,
    };
    let arguments =
        aggregates.iter_mut().flat_map(|aggregate| aggregate.value.iter_mut().chain(&mut aggregate.filter));
    let selected = columns
        .iter_mut()
        .filter(|_| output.is_none())
        .map(|(Selected::Column(_, expr) | Selected::Spread(expr))| expr);
    arguments.chain(condition).chain(groups).chain(selected).for_each(|expr| expr.replace_slots(&of_event));
}

/// `None` for no terms, which always holds.
fn all_of(mut terms: Vec<Expr>) -> Option<Expr> {
    if terms.len() > 1 { Some(Expr::And(terms)) } else { terms.pop() }
}
