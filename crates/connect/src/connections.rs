//! The services, tables and sinks of one app, by name.

use std::collections::BTreeMap;
use std::path::Path;

use eventlets_model::{did_you_mean, excerpt};

use crate::environment::Environment;
use crate::service::Caller;
use crate::table::Reader;
use crate::webhook::Webhook;
use crate::{Answer, Question, Settings, Target, table};

pub struct Connections {
    services: Named<Caller>,
    tables: Named<Reader>,
    sinks: Named<Webhook>,
}

impl Connections {
    /// Reads secrets from the environment, and certificates from files, but connects to nothing yet.
    /// Relative paths start at `folder`.
    pub fn new(settings: &Settings, folder: &Path) -> Result<Self, String> {
        let variables = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        Self::with_variables(settings, folder, &variables)
    }

    /// Like [`Self::new`], with `variables` in place of the environment.
    pub fn with_variables(
        settings: &Settings,
        folder: &Path,
        variables: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let environment = Environment { folder, variables };
        Ok(Self {
            services: Named::open("service", &settings.services, |it| Caller::new(it, &environment))?,
            tables: Named::open("table", &settings.tables, |it| Reader::new(it, &environment))?,
            sinks: Named::open("sink", &settings.sinks, |it| Webhook::new(it, &environment))?,
        })
    }

    /// Asks, within the configured timeouts and retries.
    pub fn answer(&self, question: &Question<'_>) -> Answer {
        let Question { target, name, request, idempotency_key } = *question;
        match target {
            Target::Service => self.services.with(name, |service| service.call(request, idempotency_key)),
            Target::Table => self.tables.with(name, |table| table.row(request)),
        }
    }

    /// A row, or `null`, that [`Self::answer`] read recently enough. Does no I/O.
    pub fn cached(&self, table: &str, key: &str) -> Option<String> {
        self.tables.by_name.get(table)?.cached(key)
    }

    /// How many questions may be in flight. At least 1, so that one to an unknown name gets its error.
    pub fn concurrency(&self, target: Target, name: &str) -> usize {
        match target {
            Target::Service => self.services.by_name.get(name).map_or(1, Caller::concurrency),
            Target::Table => table::CONCURRENCY,
        }
    }

    /// Makes one attempt to hand an event to a sink.
    pub fn deliver(&self, sink: &str, event_id: &str, event_json: &[u8]) -> Result<(), String> {
        self.sinks.with(sink, |webhook| webhook.deliver(event_id, event_json))
    }
}

/// Things of one kind, whose errors say which of them failed.
struct Named<T> {
    kind: &'static str,
    by_name: BTreeMap<String, T>,
}

impl<T> Named<T> {
    fn open<S>(
        kind: &'static str,
        settings: &BTreeMap<String, S>,
        open: impl Fn(&S) -> Result<T, String>,
    ) -> Result<Self, String> {
        let mut by_name = BTreeMap::new();
        for (name, setting) in settings {
            by_name.insert(name.clone(), open(setting).map_err(|cause| format!("{kind} {name}: {cause}"))?);
        }
        Ok(Self { kind, by_name })
    }

    fn with<R>(&self, name: &str, act: impl FnOnce(&T) -> Result<R, String>) -> Result<R, String> {
        let kind = self.kind;
        let Some(found) = self.by_name.get(name) else {
            let hint = did_you_mean(name, self.by_name.keys().map(String::as_str));
            return Err(format!("eventlets.toml has no {kind} {:?}{hint}", excerpt(name)));
        };
        act(found).map_err(|cause| format!("{kind} {name}: {cause}"))
    }
}
