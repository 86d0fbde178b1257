//! Joins: their order, and how early each filter can be applied.

use hashbrown::HashMap;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::TriplePattern;

use super::algebra::{Part, as_term, conjuncts, connected, in_scope, variable_in};
use super::fixed::Table;
use super::{Column, Compiler, Outcome, Relation, Scope, position};
use crate::plan::{Join, JoinKind, Operator, Side};
use crate::term::{Row, Term};

pub(super) enum Right {
    Changing(Relation),
    Fixed(Table),
}

/// The operands of a join of any number.
#[derive(Default)]
struct Operands<'a> {
    triples: Vec<&'a TriplePattern>,
    others: Vec<&'a GraphPattern>,
}

impl<'a> Operands<'a> {
    fn add(&mut self, pattern: &'a GraphPattern) {
        match pattern {
            GraphPattern::Join { left, right } => [left, right].into_iter().for_each(|side| self.add(side)),
            GraphPattern::Bgp { patterns } => self.triples.extend(patterns),
            other => self.others.push(other),
        }
    }
}

fn shares(columns: &[Column], others: &[Column]) -> bool {
    columns.iter().any(|column| position(others, &column.name).is_some())
}

/// Whether no later join can change what a condition says. Those bind at most `all`.
fn is_settled(condition: &Expression, columns: &[Column], all: &[String]) -> bool {
    let is_known = |name: &String| {
        !all.contains(name) || position(columns, name).is_some_and(|at| columns[at].is_certain)
    };
    Part::Expression(condition).mentions().iter().all(is_known)
}

impl Compiler<'_> {
    pub(super) fn joined(
        &mut self,
        pattern: &GraphPattern,
        mut conditions: Vec<&Expression>,
        scope: &Scope,
    ) -> Outcome<Relation> {
        let (mut operands, all, is_in_stream) =
            (Operands::default(), in_scope(pattern), scope.window.is_some());
        operands.add(pattern);
        let (fixed, changing): (Vec<_>, Vec<_>) =
            operands.others.into_iter().partition(|it| Part::Pattern(it).is_static(is_in_stream));
        let (of_stream, of_knowledge) =
            if is_in_stream { (operands.triples, Vec::new()) } else { (Vec::new(), operands.triples) };
        let mut tables = self.tables(&of_knowledge, &fixed, &mut conditions, &all, scope)?;
        let mut narrowed = scope.asking(conditions.iter().flat_map(|it| Part::Expression(it).mentions()));
        narrowed.asked.take_if(|_| changing.len() > 1 || !tables.is_empty() || !of_stream.is_empty());
        for table in &tables {
            for (index, column) in table.columns.iter().enumerate().filter(|(_, column)| column.is_certain) {
                narrowed
                    .allowed
                    .insert(column.name.clone(), table.rows.iter().map(|row| row[index].clone()).collect());
            }
        }
        let mut parts = self.scans(&of_stream, scope)?;
        for pattern in changing {
            parts.push(self.pattern(pattern, &narrowed)?);
        }
        if parts.is_empty() {
            let Table { columns, rows } =
                tables.pop().unwrap_or_else(|| Table { columns: Vec::new(), rows: vec![Row::default()] });
            parts.push(self.add(Operator::Constant(rows), columns));
        }
        // The knowledge base first, as a look-up there keeps nothing.
        for part in &mut parts {
            self.filter(
                part,
                conditions.extract_if(.., |it| is_settled(it, &part.columns, &all)).collect(),
                scope,
            )?;
            while let Some(index) = tables.iter().position(|table| shares(&table.columns, &part.columns)) {
                *part = self.join(JoinKind::Inner, part, Right::Fixed(tables.remove(index)), &[], scope)?;
                self.filter(
                    part,
                    conditions.extract_if(.., |it| is_settled(it, &part.columns, &all)).collect(),
                    scope,
                )?;
            }
        }
        let mut whole = parts.remove(0);
        while !parts.is_empty() {
            let next = parts.iter().position(|part| shares(&part.columns, &whole.columns)).unwrap_or(0);
            whole = self.join(JoinKind::Inner, &whole, Right::Changing(parts.remove(next)), &[], scope)?;
            let settled = conditions.extract_if(.., |it| is_settled(it, &whole.columns, &all)).collect();
            self.filter(&mut whole, settled, scope)?;
        }
        for table in tables {
            whole = self.join(JoinKind::Inner, &whole, Right::Fixed(table), &[], scope)?;
        }
        self.filter(&mut whole, conditions, scope).map(|()| whole)
    }

    /// Parts that share no variable are evaluated apart, or their product would be kept.
    fn tables(
        &mut self,
        triples: &[&TriplePattern],
        others: &[&GraphPattern],
        conditions: &mut Vec<&Expression>,
        all: &[String],
        scope: &Scope,
    ) -> Outcome<Vec<Table>> {
        let singles = triples.iter().map(|&triple| GraphPattern::Bgp { patterns: vec![triple.clone()] });
        let with_names = singles.chain(others.iter().map(|&other| other.clone())).map(|pattern| {
            let terms = match &pattern {
                GraphPattern::Bgp { patterns } => patterns
                    .iter()
                    .flat_map(|it| [it.subject.clone(), as_term(&it.predicate), it.object.clone()])
                    .collect(),
                GraphPattern::Path { subject, object, .. } => vec![subject.clone(), object.clone()],
                _ => Vec::new(),
            };
            let names = terms.iter().filter_map(variable_in).chain(in_scope(&pattern)).collect();
            (pattern, names)
        });
        let mut tables = Vec::new();
        for group in connected(with_names) {
            let mut sure = Vec::from_iter(
                group
                    .iter()
                    .filter(|it| matches!(it, GraphPattern::Bgp { .. } | GraphPattern::Path { .. }))
                    .flat_map(in_scope),
            );
            sure.dedup();
            let join = |left, right| GraphPattern::Join { left: Box::new(left), right: Box::new(right) };
            let is_own = |condition: &mut &Expression| {
                let (part, is_sure) =
                    (Part::Expression(condition), |name: &String| sure.contains(name) || !all.contains(name));
                part.is_static(scope.window.is_some())
                    && !self.is_of_events(condition)
                    && part.mentions().iter().all(is_sure)
            };
            let filter = |inner, expr: &Expression| GraphPattern::Filter {
                expr: expr.clone(),
                inner: Box::new(inner),
            };
            let pattern = conditions
                .extract_if(.., is_own)
                .fold(group.into_iter().reduce(join).unwrap_or_default(), filter);
            tables.push(self.table(&pattern)?);
        }
        Ok(tables)
    }

    pub(super) fn filter(
        &mut self,
        rows: &mut Relation,
        conditions: Vec<&Expression>,
        scope: &Scope,
    ) -> Outcome<()> {
        for condition in conditions {
            let condition = self.expression(condition, rows, scope)?;
            match &mut self.plan.operators[rows.id] {
                Operator::Scan(scan) => scan.conditions.push(condition),
                Operator::Join(join) if join.kind == JoinKind::Inner && !join.takes_oldest => {
                    join.conditions.push(condition)
                }
                _ => rows.id = self.add(Operator::Filter(rows.id, condition), Vec::new()).id,
            }
        }
        Ok(())
    }

    pub(super) fn join(
        &mut self,
        kind: JoinKind,
        left: &Relation,
        right: Right,
        conditions: &[&Expression],
        scope: &Scope,
    ) -> Outcome<Relation> {
        let (Right::Changing(Relation { columns: theirs, .. }) | Right::Fixed(Table { columns: theirs, .. })) =
            &right;
        let (mut columns, mut keys, mut loose, mut added) =
            (left.columns.clone(), [Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for (index, column) in theirs.iter().enumerate() {
            let is_certain = column.is_certain && kind == JoinKind::Inner;
            // The columns that an EXISTS added have no name.
            let Some(own) = position(&left.columns, &column.name).filter(|_| !column.name.is_empty()) else {
                added.push(index);
                columns.push(Column { is_certain, ..column.clone() });
                continue;
            };
            match columns[own].is_certain && column.is_certain {
                true => keys.iter_mut().zip([own, index]).for_each(|(keys, key)| keys.push(key)),
                false => loose.push([own, index]),
            }
            columns[own].is_certain |= is_certain;
            columns[own].is_event |= column.is_event;
        }
        let mut both = Relation { id: left.id, columns };
        let conditions =
            conditions.iter().map(|it| self.expression(it, &mut both, scope)).collect::<Outcome<_>>()?;
        let right = match right {
            Right::Changing(relation) => Side::Changing(relation.id),
            Right::Fixed(table) => {
                let is_decimal = |&key: &usize| {
                    table
                        .rows
                        .iter()
                        .any(|row| matches!(row[key], Term::Other(_)) && row[key].as_decimal().is_some())
                };
                for name in keys[1]
                    .iter()
                    .filter(|key| is_decimal(key))
                    .map(|&key| format!("?{}", table.columns[key].name))
                {
                    let message = format!(
                        "{name} is a decimal in the knowledge base, which joins no number of an event; compare two variables in a FILTER"
                    );
                    self.warnings.push(self.syntax.error(&[&name], message));
                }
                let mut index = HashMap::<Row, Vec<Row>>::new();
                for row in table.rows {
                    index.entry(keys[1].iter().map(|&key| row[key].clone()).collect()).or_default().push(row);
                }
                Side::Fixed(index)
            }
        };
        let columns = match kind {
            JoinKind::Inner | JoinKind::Optional => both.columns,
            JoinKind::Minus => left.columns.clone(),
            JoinKind::Exists => [&left.columns[..], &[Column::default()]].concat(),
        };
        Ok(self.add(
            Operator::Join(Join {
                kind,
                left: left.id,
                right,
                keys,
                loose,
                added,
                conditions,
                takes_oldest: false,
            }),
            columns,
        ))
    }

    /// `OPTIONAL`, `MINUS` or `EXISTS`. The conditions that read the left side become those of the join.
    pub(super) fn correlated<'p>(
        &mut self,
        kind: JoinKind,
        left: Relation,
        mut right: &'p GraphPattern,
        mut conditions: Vec<&'p Expression>,
        scope: &Scope,
    ) -> Outcome<Relation> {
        while let (JoinKind::Exists, GraphPattern::Filter { expr, inner }) = (kind, right) {
            conditions.extend(conjuncts(expr));
            right = inner;
        }
        let inner = in_scope(right);
        let is_outer = |name: &String| position(&left.columns, name).is_some() && !inner.contains(name);
        let is_own = |it: &&Expression| !Part::Expression(it).mentions().iter().any(is_outer);
        let (own, shared): (Vec<_>, Vec<_>) = conditions.into_iter().partition(is_own);
        if shared.iter().any(|it| Part::Expression(it).has_exists())
            || kind == JoinKind::Exists && Part::Pattern(right).mentions().iter().any(is_outer)
        {
            let message = "a variable from outside is read too deep within this; use it in a FILTER directly in the block";
            return Err(self.syntax.error(&["exists"], message));
        }
        let filter =
            |inner, expr: &Expression| GraphPattern::Filter { expr: expr.clone(), inner: Box::new(inner) };
        let right = own.into_iter().fold(right.clone(), filter);
        let right = match Part::Pattern(&right).is_static(scope.window.is_some()) {
            true => Right::Fixed(self.table(&right)?),
            false => Right::Changing(self.pattern(&right, scope)?),
        };
        self.join(kind, &left, right, &shared, scope)
    }
}
