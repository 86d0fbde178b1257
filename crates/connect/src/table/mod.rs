//! Rows by key from a database, through a cache.

mod cache;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::time::Instant;

use eventlets_model::excerpt;
use parking_lot::Mutex;

use crate::environment::Environment;
use crate::settings::{Database, Table};
use crate::{Answer, MAX_ANSWER_BYTES};
use cache::Cache;

/// How many lookups a table has in flight, and so how many connections.
pub(crate) const CONCURRENCY: usize = 8;

const CACHE_BYTES: usize = 32 << 20;

trait Source: Send + Sync {
    /// Up to two of the key's rows, each a JSON object on one line.
    fn rows(&self, key: &str) -> Result<Vec<String>, String>;
}

pub(crate) struct Reader {
    source: Box<dyn Source>,
    cache: Mutex<Cache>,
}

impl Reader {
    pub fn new(table: &Table, environment: &Environment<'_>) -> Result<Self, String> {
        Ok(Self {
            source: open(table, environment)?,
            cache: Mutex::new(Cache::new(table.cache, CACHE_BYTES)),
        })
    }

    pub fn cached(&self, key: &str) -> Option<String> {
        self.cache.lock().get(key, Instant::now())
    }

    pub fn row(&self, key: &str) -> Answer {
        if let Some(row) = self.cached(key) {
            return Ok(row);
        }
        let mut rows = self.source.rows(key)?;
        let row = rows.pop().unwrap_or_else(|| "null".to_owned());
        if !rows.is_empty() {
            return Err(format!("several rows have the key {:?}", excerpt(key)));
        }
        if row.len() > MAX_ANSWER_BYTES {
            return Err(format!(
                "the row of {:?} is longer than {} MiB",
                excerpt(key),
                MAX_ANSWER_BYTES >> 20
            ));
        }
        self.cache.lock().put(key, &row, Instant::now());
        Ok(row)
    }
}

#[cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused_variables))]
fn open(table: &Table, environment: &Environment<'_>) -> Result<Box<dyn Source>, String> {
    match &table.database {
        #[cfg(feature = "sqlite")]
        Database::Sqlite(path) => Ok(Box::new(sqlite::Sqlite::new(environment.folder.join(path), table))),
        #[cfg(not(feature = "sqlite"))]
        Database::Sqlite(_) => Err("this build has no SQLite; build with `--features sqlite`".to_owned()),
        #[cfg(feature = "postgres")]
        Database::Postgres { variable } => {
            Ok(Box::new(postgres::Postgres::new(variable, table, environment)?))
        }
        #[cfg(not(feature = "postgres"))]
        Database::Postgres { .. } => {
            Err("this build has no PostgreSQL; build with `--features postgres`".to_owned())
        }
    }
}

/// Keys compare by their text, so `007` and `+7` are not the integer 7, whatever a database makes of them.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
fn as_integer(key: &str) -> Option<i64> {
    key.parse().ok().filter(|integer: &i64| integer.to_string() == key)
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
fn timed_out(timeout: std::time::Duration) -> String {
    format!("no answer within {}", eventlets_model::time::format_duration(timeout.as_millis() as i64))
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
fn check_parameters(count: usize, example: &str) -> Result<(), String> {
    match count {
        1 => Ok(()),
        _ => Err(format!(
            "`query` has {count} parameters, and needs one for the key, as in `WHERE id = {example}`"
        )),
    }
}
