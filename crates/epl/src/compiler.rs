//! Turns the `.epl` files of an app into prototypes.

use std::sync::Arc;

use eventlets_engine::{Audience, Prototype, Tables};
use eventlets_expr::SyntaxError;
use eventlets_model::{Diagnostic, Place};

use crate::catalog::{Catalog, Databases};
use crate::compile::{Compiled, compile};
use crate::statement::{Query, StatementProgram};
use crate::syntax::tree::{Body, Item, Origin, Select, Statement, Stream};
use crate::{Parsed, syntax};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Every statement's rows are published.
    App,
    /// Only the last statement's rows are output.
    LastRows,
}

struct File {
    path: String,
    stem: String,
    text: String,
    line_starts: Vec<usize>,
    purpose: Purpose,
    statements: Vec<Statement>,
}

impl File {
    /// A file can have very many statements, so their lines are not counted anew for each.
    fn place(&self, offset: usize) -> Place {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let (start, end) =
            (self.line_starts[line - 1], self.line_starts.get(line).copied().unwrap_or(self.text.len()));
        if end - start > 4096 {
            return Place { file: self.path.clone(), line, column: offset - start + 1, line_text: None };
        }
        Place { line, ..Place::in_source(&self.path, &self.text[start..end], offset - start) }
    }

    fn explain(&self, error: SyntaxError) -> Diagnostic {
        Diagnostic::at(self.place(error.offset), error.message)
    }
}

/// All files are added before any is compiled, as they share schemas and contexts.
pub struct Compiler<'a> {
    pub(crate) catalog: Catalog<'a>,
    files: Vec<File>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Compiler<'a> {
    pub fn new(tables: &'a Tables, databases: &'a Databases) -> Self {
        Self {
            catalog: Catalog::new(tables, databases),
            files: Vec::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Statements without a name are called after `stem`.
    pub fn add(&mut self, path: &str, stem: &str, text: String, purpose: Purpose) {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut file = File {
            path: path.to_owned(),
            stem: stem.to_owned(),
            text,
            line_starts,
            purpose,
            statements: Vec::new(),
        };
        let declare = |statements: Vec<Statement>| {
            for statement in &statements {
                match &statement.body {
                    Body::Schema { name, parents } => self.catalog.add_schema(name, parents)?,
                    Body::Context(context) => self.catalog.add_context(context)?,
                    Body::Query(_) => {}
                }
            }
            if purpose == Purpose::LastRows
                && !matches!(statements.last(), Some(Statement { body: Body::Query(_), .. }))
            {
                return Err(SyntaxError::new(
                    statements.last().map_or(0, |last| last.at),
                    "the last statement must be a `select`",
                ));
            }
            Ok(statements)
        };
        match syntax::parse(&file.text).and_then(declare) {
            Ok(statements) => file.statements = statements,
            Err(error) => self.errors.push(file.explain(error)),
        }
        self.files.push(file);
    }

    /// Whether the one statement only picks events, as `select * from T where ...` does.
    pub fn only_filters(&self) -> bool {
        let mut queries = self.files.iter().flat_map(|file| &file.statements).filter_map(|statement| {
            if let Body::Query(query) = &statement.body {
                Some((statement.name.is_some(), query))
            } else {
                None
            }
        });
        let (Some((false, query)), None) = (queries.next(), queries.next()) else { return false };
        let Select { items, streams, output, is_of_removals, .. } = &query.select;
        matches!(items[..], [Item::Everything(..)])
            && matches!(&streams[..], [Stream { origin: Origin::Events(_), views, recognize: None, .. }] if views.is_empty())
            && output.is_none()
            && query.insert.is_none()
            && !is_of_removals
    }

    /// The statements that have no error.
    pub fn statements(&mut self) -> Vec<Prototype> {
        let mut prototypes = Vec::new();
        for mut file in std::mem::take(&mut self.files) {
            let mut statements = std::mem::take(&mut file.statements);
            statements.retain(|statement| matches!(statement.body, Body::Query(_)));
            let count = statements.len();
            for (number, statement) in (1..).zip(statements) {
                // They take an event in the order of their names.
                let is_main = count == 1 || number == count && file.purpose == Purpose::LastRows;
                let name = if is_main {
                    file.stem.clone()
                } else {
                    format!("{}_{number:0width$}", file.stem, width = count.to_string().len())
                };
                let name = statement.name.as_ref().map_or(name, |given| given.text.clone());
                match self.statement(&file, name, &statement, number == count) {
                    Ok(prototype) => prototypes.extend(prototype),
                    Err(error) => self.errors.push(file.explain(error)),
                }
            }
        }
        prototypes
    }

    fn statement(
        &mut self,
        file: &File,
        name: String,
        statement: &Statement,
        is_last: bool,
    ) -> Parsed<Option<Prototype>> {
        let Body::Query(query) = &statement.body else { return Ok(None) };
        let mut compiled = compile(query, &self.catalog, false)?;
        self.warnings.extend(compiled.warnings.drain(..).map(|warning| file.explain(warning)));
        let row_type = query.insert.as_ref().map_or(name.clone(), |(inserted, _)| inserted.text.clone());
        let feedback = compiled.types.contains(&row_type);
        let audience = match (file.purpose, query.insert.is_some(), is_last) {
            _ if name.is_empty() => {
                return Err(SyntaxError::new(statement.at, "a statement's name cannot be empty"));
            }
            (Purpose::App, false, _) if feedback => {
                return Err(SyntaxError::new(
                    statement.at,
                    format!(
                        "its rows would have the type {name}, which it reads; give it another name with @name('...')"
                    ),
                ));
            }
            (Purpose::App, ..) | (_, true, true) => Audience::Everyone,
            (_, true, false) => Audience::Eventlets,
            (_, false, true) => Audience::Output,
            (_, false, false) => {
                self.warnings.push(file.explain(SyntaxError::new(
                    statement.at,
                    "only the last statement's rows are printed, and this one has no `insert into`",
                )));
                return Ok(None);
            }
        };
        let growth = compiled.growth.drain(..).map(|growth| file.explain(growth)).collect();
        let prototype =
            prototype(name, row_type, &statement.text, Some(file.place(statement.at)), compiled, growth);
        Ok(Some(Prototype { feedback: feedback && query.insert.is_some(), audience, ..prototype }))
    }
}

pub(crate) fn prototype(
    name: String,
    row_type: String,
    text: &str,
    place: Option<Place>,
    compiled: Compiled,
    growth: Vec<Diagnostic>,
) -> Prototype {
    let Compiled { plan, filter, key, types, reads, needs_clock, starts_at_once, signature, .. } = compiled;
    let (fingerprint, publishes) =
        (xxhash_rust::xxh3::xxh3_64([text, &signature].concat().as_bytes()), Some(vec![row_type.clone()]));
    let (query, is_keyed) =
        (Arc::new(Query { plan, row_type, signature, place: place.clone() }), key.texts().next().is_some());
    let program = Arc::new(StatementProgram { query, fingerprint, is_keyed, growth });
    Prototype {
        place,
        filter,
        key,
        publishes,
        reads,
        has_timers: needs_clock,
        starts_at_once,
        is_statement: true,
        output_bytes: eventlets_engine::MAX_STATEMENT_OUTPUT_BYTES,
        skips_rows: types.iter().all(|name| name == "*"),
        ..Prototype::new(name, program)
    }
}
