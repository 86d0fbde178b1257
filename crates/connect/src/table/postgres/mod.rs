//! Tables in PostgreSQL.

pub(crate) mod address;
mod tls;

use std::error::Error as _;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::join3;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Error, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{CONCURRENCY, Source, as_integer, check_parameters, timed_out};
use crate::environment::Environment;
use crate::json;
use crate::settings::{Rows, Table};
use address::Address;

pub(super) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    query: String,
    /// Settings last for a transaction, lest a pooler pass them on to its other clients.
    begin: String,
    timeout: Duration,
    idle: Mutex<Vec<Session>>,
}

struct Session {
    client: Client,
    statement: Statement,
    driver: Driver,
}

/// Runs one connection, on whichever thread waits for it.
struct Driver(Option<Runtime>);

enum Trouble {
    TimedOut,
    Other(String),
}

impl Postgres {
    pub fn new(variable: &str, table: &Table, environment: &Environment<'_>) -> Result<Self, String> {
        let in_variable = |cause| format!("{variable}: {cause}");
        let address = Address::parse(&environment.secret(variable)?).map_err(in_variable)?;
        let select = match &table.rows {
            Rows::Query(query) => query.trim_end().trim_end_matches(';').to_owned(),
            Rows::Keyed { table, key } => {
                let table = table.split('.').map(identifier).collect::<Vec<_>>().join(".");
                format!("SELECT * FROM {table} WHERE {} = $1", identifier(key))
            }
        };
        Ok(Self {
            tls: tls::connector(&address, environment).map_err(in_variable)?,
            config: address.config,
            // The line break ends a comment that the query may end with.
            query: format!("SELECT row_to_json(found.*)::text FROM ({select}\n) AS found LIMIT 2"),
            begin: format!(
                "BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL statement_timeout = {}",
                table.timeout.as_millis()
            ),
            timeout: table.timeout,
            idle: Mutex::default(),
        })
    }

    fn connect(&self) -> Result<Session, Trouble> {
        let driver = Driver::new()?;
        let (client, statement) = driver.run(self.timeout, async {
            let (client, connection) = self.config.connect(self.tls.clone()).await?;
            tokio::spawn(connection);
            let (begun, prepared, ended) = join3(
                client.batch_execute(&self.begin),
                client.prepare(&self.query),
                client.batch_execute("ROLLBACK"),
            )
            .await;
            Ok((client, begun.and(ended).and(prepared)?))
        })?;
        check_parameters(statement.params().len(), "$1").map_err(Trouble::Other)?;
        Ok(Session { client, statement, driver })
    }

    /// Keeps the session for another lookup only if all went well.
    fn select(&self, session: Session, key: &str) -> Result<Vec<String>, Trouble> {
        let Session { client, statement, driver } = &session;
        let rows = driver.run(self.timeout, async {
            if matches!(statement.params(), [Type::INT2 | Type::INT4 | Type::INT8])
                && as_integer(key).is_none()
            {
                return Ok(Vec::new());
            }
            // Polled together, the three go out in this order and cost one round trip.
            let (begun, rows, ended) = join3(
                client.batch_execute(&self.begin),
                client.query(statement, &[&AsText(key)]),
                client.batch_execute("ROLLBACK"),
            )
            .await;
            match begun.and(ended).and(rows) {
                Err(error) if is_about_the_key(&error) => Ok(Vec::new()),
                rows => rows?.iter().map(|row| row.try_get(0).map(json::compact)).collect(),
            }
        })?;
        let mut idle = self.idle.lock();
        if idle.len() < CONCURRENCY {
            idle.push(session);
        }
        Ok(rows)
    }
}

impl Source for Postgres {
    fn rows(&self, key: &str) -> Result<Vec<String>, String> {
        let idle = self.idle.lock().pop();
        let rows = match idle.map(|session| self.select(session, key)) {
            // An idle session may have outlived its server, or the table that it was prepared for.
            None | Some(Err(Trouble::Other(_))) => {
                self.connect().and_then(|session| self.select(session, key))
            }
            Some(rows) => rows,
        };
        rows.map_err(|trouble| match trouble {
            Trouble::Other(cause) => cause,
            Trouble::TimedOut => {
                // If the network dropped this session in silence, it dropped the others too.
                self.idle.lock().clear();
                timed_out(self.timeout)
            }
        })
    }
}

impl Driver {
    fn new() -> Result<Self, Trouble> {
        let runtime = Builder::new_current_thread().enable_all().build();
        Ok(Self(Some(runtime.map_err(|error| Trouble::Other(format!("cannot connect: {error}")))?)))
    }

    fn run<T>(&self, timeout: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Trouble> {
        let limited = async { tokio::time::timeout(timeout, work).await.ok() };
        Ok(self.0.as_ref().and_then(|runtime| runtime.block_on(limited)).ok_or(Trouble::TimedOut)??)
    }
}

impl Drop for Driver {
    /// A plain drop waits for a hanging name lookup, and panics on a thread of another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(refusal), _) if *refusal.code() == SqlState::QUERY_CANCELED => Self::TimedOut,
            (Some(refusal), _) => Self::Other(refusal.message().to_owned()),
            (None, Some(source)) => Self::Other(format!("{error}: {source}")),
            (None, None) => Self::Other(error.to_string()),
        }
    }
}

/// A data exception while the parameter was read, as opposed to one in the query's own work.
fn is_about_the_key(error: &Error) -> bool {
    error.as_db_error().is_some_and(|refusal| {
        refusal.code().code().starts_with("22") && refusal.where_().is_some_and(|place| place.contains("$1"))
    })
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A parameter that the server reads as the column's own type, whichever that is, so the index applies.
#[derive(Debug)]
struct AsText<'a>(&'a str);

impl ToSql for AsText<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
