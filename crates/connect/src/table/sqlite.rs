//! Tables in a SQLite file.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement, ToSql};

use super::{Source, as_integer, check_parameters, timed_out};
use crate::json;
use crate::settings::{Rows, Table};

const STEPS_BETWEEN_LOOKS_AT_THE_CLOCK: i32 = 10_000;

pub(super) struct Sqlite {
    path: PathBuf,
    query: String,
    timeout: Duration,
}

impl Sqlite {
    pub fn new(path: PathBuf, table: &Table) -> Self {
        let query = match &table.rows {
            Rows::Query(query) => query.clone(),
            Rows::Keyed { table, key } => {
                let (table, key) = (identifier(table), identifier(key));
                // The first comparison uses the index, and the second keeps `007` from finding 7.
                format!(
                    "SELECT * FROM {table} WHERE {key} = ?1 \
                     AND (typeof({key}) <> 'integer' OR CAST({key} AS TEXT) = CAST(?1 AS TEXT))"
                )
            }
        };
        Self { path, query, timeout: table.timeout }
    }

    /// A connection lasts for one lookup, so that a file that was replaced is read anew.
    fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        let deadline = Instant::now() + self.timeout;
        connection.busy_timeout(self.timeout)?;
        connection
            .progress_handler(STEPS_BETWEEN_LOOKS_AT_THE_CLOCK, Some(move || Instant::now() >= deadline))?;
        Ok(connection)
    }

    fn explain(&self, error: &rusqlite::Error) -> String {
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => timed_out(self.timeout),
            Some(ErrorCode::CannotOpen) => format!("cannot open {}", self.path.display()),
            _ => format!("{}: {error}", self.path.display()),
        }
    }
}

impl Source for Sqlite {
    fn rows(&self, key: &str) -> Result<Vec<String>, String> {
        let explain = |error| self.explain(&error);
        let connection = self.connect().map_err(explain)?;
        let mut statement = connection.prepare(&self.query).map_err(explain)?;
        check_parameters(statement.parameter_count(), "?")?;
        // A read-only connection still lets `VACUUM INTO` and `ATTACH` reach other files.
        if !statement.readonly() || statement.column_count() == 0 {
            return Err("`query` must be a SELECT".to_owned());
        }
        // A column without a declared type converts nothing, and may hold 7 as either.
        if let Some(integer) = as_integer(key) {
            let rows = select(&mut statement, &integer).map_err(explain)?;
            if !rows.is_empty() {
                return Ok(rows);
            }
        }
        select(&mut statement, &key).map_err(explain)
    }
}

/// In double quotes, a misspelt column would pass for a string and match nothing.
fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn select(statement: &mut Statement<'_>, key: &dyn ToSql) -> rusqlite::Result<Vec<String>> {
    let names: Vec<String> = statement.column_names().map(json::quote).collect();
    let rows = statement.query_map([key], |row| {
        let member = |(column, name)| Ok(format!("{name}:{}", as_json(row.get_ref(column)?)));
        let members = names.iter().enumerate().map(member).collect::<rusqlite::Result<Vec<_>>>()?;
        Ok(format!("{{{}}}", members.join(",")))
    })?;
    rows.take(2).collect()
}

fn as_json(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => "null".to_owned(),
        ValueRef::Integer(integer) => integer.to_string(),
        ValueRef::Real(real) => serde_json::Value::from(real).to_string(),
        ValueRef::Text(text) => json::quote(&String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => json::quote(&BASE64_STANDARD.encode(bytes)),
    }
}
