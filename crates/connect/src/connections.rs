//! The services, tables, sources and sinks of one app, by name.

use std::collections::BTreeMap;
use std::path::Path;

use eventlets_model::{did_you_mean, excerpt};

use crate::broker::Endpoint;
use crate::environment::Environment;
use crate::service::Caller;
use crate::settings::Destination;
use crate::table::Reader;
use crate::webhook::Webhook;
use crate::{Answer, Inlet, Offsets, Outlet, Question, Routes, Settings, Target, table};

pub struct Connections {
    services: Named<Caller>,
    tables: Named<Reader>,
    sources: Named<Endpoint>,
    sinks: Named<Receiver>,
}

enum Receiver {
    Webhook(Box<Webhook>),
    Broker(Box<Endpoint>),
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
            sources: Named::open("source", &settings.sources, |it| Endpoint::new(&it.link, &environment))?,
            sinks: Named::open("sink", &settings.sinks, |it| match &it.destination {
                Destination::Webhook(hook) => Ok(Receiver::Webhook(Webhook::new(hook, &environment)?.into())),
                Destination::Broker(link) => Ok(Receiver::Broker(Endpoint::new(link, &environment)?.into())),
            })?,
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

    /// Connects a source. `client` tells this reader from others at the broker, and `offsets` says where it left off.
    pub fn subscribe(
        &self,
        source: &str,
        client: &str,
        offsets: &Offsets,
        routes: Option<Routes>,
    ) -> Result<Box<dyn Inlet>, String> {
        let endpoint = Endpoint { routes, ..self.sources.get(source)?.clone() };
        endpoint.broker.subscribe(&endpoint, client, offsets)
    }

    /// Connects a sink.
    pub fn outlet(&self, sink: &str, client: &str) -> Result<Box<dyn Outlet + '_>, String> {
        match self.sinks.get(sink)? {
            Receiver::Webhook(webhook) => Ok(Box::new(&**webhook)),
            Receiver::Broker(endpoint) => endpoint.broker.outlet(endpoint, client),
        }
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

    fn get(&self, name: &str) -> Result<&T, String> {
        let hint = || did_you_mean(name, self.by_name.keys().map(String::as_str));
        self.by_name
            .get(name)
            .ok_or_else(|| format!("eventlets.toml has no {} {:?}{}", self.kind, excerpt(name), hint()))
    }

    fn with<R>(&self, name: &str, act: impl FnOnce(&T) -> Result<R, String>) -> Result<R, String> {
        act(self.get(name)?).map_err(|cause| format!("{} {name}: {cause}", self.kind))
    }
}
