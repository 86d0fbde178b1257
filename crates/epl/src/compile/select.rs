//! Compiles the clauses of a statement's `select`.

use eventlets_expr::{Expr, SyntaxError};

use super::Binder;
use super::expression::has_aggregate;
use super::names::{Kind, Role, Sight};
use super::stream::arguments_of;
use crate::Parsed;
use crate::plan::{Feed, Field, Leaving, Selected, Slot};
use crate::syntax::tree::{Every, Form, Item, Mode, Name, Node, Output, Query, Select, Step, Stream, Term};
use crate::syntax::unsupported;

impl Binder<'_> {
    pub fn select(&mut self, query: &Query) -> Parsed<()> {
        let select = &query.select;
        let sources = self.levels(select)?;
        let has_window = sources.iter().any(|&source| self.plan.sources[source].window.is_some());
        self.leaving = match sources[..] {
            [only] => self.leaving_of(only, &select.streams[0], &select.groups),
            _ if has_window || self.plan.is_unidirectional => Leaving::AnyOrder,
            _ => Leaving::Never,
        };
        let sight = |role| Sight::of(sources.clone(), role);
        self.plan.condition =
            select.condition.as_ref().map(|term| self.expr(&term.node, &sight(Role::Where))).transpose()?;
        self.plan.groups = self.exprs(select.groups.iter().map(|term| &term.node), &sight(Role::Plain))?;
        self.columns(query, &sight(Role::Result))?;
        self.having_and_order(select, sight(Role::Result))?;
        self.link_levels(select)?;

        let (texts, aggregates): (Vec<_>, _) = std::mem::take(&mut self.aggregates).into_iter().unzip();
        let plan = &mut self.plan;
        (plan.aggregates, plan.limit, plan.output) = (aggregates, select.limit, select.output);
        (plan.is_distinct, plan.is_of_removals) = (select.is_distinct, select.is_of_removals);
        let first = &plan.sources[sources[0]];
        plan.is_direct =
            sources.len() == 1 && !has_window && first.priors == 0 && matches!(first.feed, Feed::Events(_));
        self.plan.is_per_group = self.plan.is_aggregated() && self.gives_only_group_columns();
        let column_of = |group: &Expr| match group {
            Expr::Slot(id) => match self.plan.slots[*id] {
                Slot::Field(Field::Own { column, .. }) => Some(column),
                _ => None,
            },
            _ => None,
        };
        let is_simple = self.plan.is_per_group && sources.len() == 1 && self.plan.subqueries.is_empty();
        self.plan.key_columns =
            self.plan.groups.iter().map(column_of).collect::<Option<_>>().filter(|_| is_simple);
        self.needs_clock |= select.output.is_some_and(|output| matches!(output.every, Every::Time(_)));
        self.check(select, has_window)?;

        // `where` decides what has entered an aggregate, and so what must leave it.
        let condition = select.condition.iter().filter(|_| has_window && self.plan.is_aggregated());
        self.signature.extend(
            [select.from_text.clone()]
                .into_iter()
                .chain(texts)
                .chain(select.groups.iter().chain(condition).map(|term| term.text.clone())),
        );
        self.signature.extend(select.output.map(|output| match output.every {
            Every::Time(period) => {
                format!("output {} {period} msec {}", output.mode as u8, self.plan.is_per_group)
            }
            Every::Events(count) => {
                format!("output {} {count} events {}", output.mode as u8, self.plan.is_per_group)
            }
        }));
        Ok(())
    }

    fn check(&mut self, select: &Select, has_window: bool) -> Parsed<()> {
        let mode = select.output.map(|output| output.mode);
        if select.is_of_removals && (self.plan.is_aggregated() || mode == Some(Mode::Snapshot)) {
            return Err(unsupported(select.at, "`rstream` with aggregates or `output snapshot`"));
        }
        let mut keys =
            select.groups.iter().map(|term| &term.node).chain(select.order.iter().map(|(node, _)| node));
        if let Some(number) = keys.find(|node| matches!(node.form, Form::Constant(_))) {
            return Err(unsupported(
                number.at,
                "a column's number or another constant in `group by` or `order by`",
            ));
        }
        for group in &select.groups {
            let is_renamed = |item: &Item| matches!(item, Item::Column(term, Some(name)) if name.text == group.text && !term.text.contains(&name.text) && !term.text.starts_with("context."));
            let message =
                format!("this is the events' property `{}`, and not the column of that name", group.text);
            self.warnings.extend(
                select.items.iter().any(is_renamed).then(|| SyntaxError::new(group.node.at, message)),
            );
        }
        if !has_window && (select.is_of_removals || mode == Some(Mode::Snapshot) && !self.plan.is_per_group) {
            return Err(SyntaxError::new(
                select.streams[0].at,
                format!(
                    "the stream needs a window for {}",
                    if select.is_of_removals { "`rstream`" } else { "`output snapshot` of single rows" }
                ),
            ));
        }
        let has_batches =
            self.plan.sources.iter().flat_map(|source| &source.window).any(|window| window.is_batch);
        if has_batches
            && matches!(select.output, Some(Output { mode: Mode::Snapshot, every: Every::Events(_) }))
        {
            return Err(unsupported(select.at, "`output snapshot` every so many events of a batch window"));
        }
        let is_kept = self.leaving == Leaving::Never || matches!(mode, Some(Mode::All | Mode::First));
        if let Some(first) = select.groups.first().filter(|_| is_kept) {
            self.grows(first.node.at, "`group by` keeps a group for every value that it has seen");
        }
        Ok(())
    }

    pub fn leaving_of(&self, source: usize, stream: &Stream, groups: &[Term]) -> Leaving {
        let is_one_pane = arguments_of(stream, "groupwin")
            .iter()
            .all(|pane| groups.iter().any(|group| group.text == pane.text));
        match &self.plan.sources[source].window {
            None => Leaving::Never,
            Some(window) if window.unique.is_none() && is_one_pane => Leaving::InOrder,
            Some(_) => Leaving::AnyOrder,
        }
    }

    fn columns(&mut self, query: &Query, sight: &Sight<'_>) -> Parsed<()> {
        let (items, listed) =
            (&query.select.items, query.insert.as_ref().map_or(&[][..], |(_, columns)| columns));
        if let Some(first) = listed.first().filter(|_| {
            listed.len() != items.len() || items.iter().any(|item| matches!(item, Item::Everything(..)))
        }) {
            return Err(SyntaxError::new(
                first.at,
                "`insert into` must name as many columns as `select` lists, without a `*`",
            ));
        }
        for (index, item) in items.iter().enumerate() {
            match item {
                Item::Everything(at, name) => self.everything(*at, name.as_deref(), sight)?,
                Item::Column(Term { node, text }, alias) => {
                    let written = Name { at: node.at, text: text.replace('`', "") };
                    let (name, expr) =
                        (listed.get(index).or(alias.as_ref()).unwrap_or(&written), self.expr(node, sight)?);
                    if let Expr::Slot(id) = expr
                        && let Slot::Aggregate(aggregate) = self.plan.slots[id]
                    {
                        self.aggregates[aggregate].1.label.clone_from(&name.text);
                    }
                    self.add_selected(name.at, &name.text, expr)?;
                }
            }
        }
        Ok(())
    }

    fn add_selected(&mut self, at: usize, name: &str, expr: Expr) -> Parsed<()> {
        if name.starts_with('$') {
            return Err(SyntaxError::new(
                at,
                "names that start with $ are reserved; give the column another with `as`",
            ));
        }
        if self.plan.columns.iter().any(|other| matches!(other, Selected::Column(other, _) if other == name))
        {
            return Err(SyntaxError::new(
                at,
                format!("there are two columns `{name}`; give one another name with `as`"),
            ));
        }
        if name == "type" {
            self.warnings.push(SyntaxError::new(at, "a row's `type` is that of its statement, so this column is left out; give it another name with `as`"));
        }
        self.plan.columns.push(Selected::Column(name.to_owned(), expr));
        Ok(())
    }

    /// One stream gives its properties, and each stream of a join one object.
    fn everything(&mut self, at: usize, name: Option<&str>, sight: &Sight<'_>) -> Parsed<()> {
        let named = sight
            .streams
            .iter()
            .copied()
            .find(|&source| Some(self.plan.sources[source].name.trim_end_matches(" results")) == name);
        let source = match (name, &sight.streams[..]) {
            (None, [only]) => *only,
            (None, streams) => {
                return streams.iter().try_for_each(|&source| {
                    let (name, row) = (self.plan.sources[source].name.clone(), self.within(at, source, &[])?);
                    self.add_selected(at, &name, row)
                });
            }
            (Some(name), _) => match named {
                Some(source) => source,
                None => {
                    return self
                        .path(at, &[Step::Member(name.to_owned())], sight)
                        .map(|object| self.plan.columns.push(Selected::Spread(object)));
                }
            },
        };
        if matches!(self.names[source].kind, Kind::Events | Kind::Table(_)) {
            return self.within(at, source, &[]).map(|row| self.plan.columns.push(Selected::Spread(row)));
        }
        self.names[source].labels.clone().into_iter().try_for_each(|label| {
            let expr = self.within(at, source, &[Step::Member(label.clone())])?;
            self.add_selected(at, &label, expr)
        })
    }

    fn having_and_order(&mut self, select: &Select, sight: Sight<'_>) -> Parsed<()> {
        let aliased = select.items.iter().filter_map(|item| {
            if let Item::Column(term, Some(alias)) = item {
                Some((alias.text.as_str(), &term.node))
            } else {
                None
            }
        });
        let aliases: Vec<(&str, &Node)> = aliased.collect();
        // Esper knows no such names in `having`. Here they would silently be absent properties.
        let is_only_a_name = |(alias, node): &(&str, &Node)| {
            has_aggregate(node) && node.find(&|part| part.head().filter(|head| head == alias)).is_none()
        };
        let of_aggregates: Vec<_> = aliases.iter().copied().filter(is_only_a_name).collect();
        self.plan.having = select
            .having
            .as_ref()
            .map(|having| self.expr(having, &Sight { aliases: &of_aggregates, ..sight.clone() }))
            .transpose()?;
        for (node, is_descending) in &select.order {
            let expr = self.expr(node, &Sight { aliases: &aliases, ..sight.clone() })?;
            self.plan.order.push((expr, *is_descending));
        }
        Ok(())
    }

    /// Whether every property outside an aggregate is one that it groups by.
    fn gives_only_group_columns(&self) -> bool {
        let plan = &self.plan;
        let is_grouped = |id: usize| {
            plan.groups
                .iter()
                .any(|group| group.any(&|part| matches!(part, Expr::Slot(other) if *other == id)))
        };
        let is_of_a_row = |part: &Expr| matches!(part, Expr::Slot(id) if !is_grouped(*id) && !matches!(plan.slots[*id], Slot::Aggregate(_) | Slot::Subquery(_) | Slot::KeyPart(_) | Slot::Now));
        let columns = plan.columns.iter().map(|(Selected::Column(_, expr) | Selected::Spread(expr))| expr);
        let order = plan.order.iter().map(|(expr, _)| expr).filter(|_| !plan.groups.is_empty());
        !columns.chain(&plan.having).chain(order).any(|expr| expr.any(&is_of_a_row))
    }
}
