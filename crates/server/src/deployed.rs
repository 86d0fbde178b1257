//! A version of the app, with all that the server needs to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_connect::{Connections, Outbound, Settings, Source};
use eventlets_engine::{Answer, App, Ask, Delivery, Prototype, Question, Target};
use eventlets_expr::Filter;
use eventlets_history::CorrelationSet;
use eventlets_input::{BodyReader, Options, TimeUse};
use eventlets_process::CALLBACKS;

use crate::shared::Shared;
use crate::{Clock, Config, Files};

const CALLBACKS_AT_ONCE: usize = 32;
/// For each binding.
const REGISTRY_CALLS_AT_ONCE: usize = 64;
/// Their name in the metrics.
const REGISTRY: &str = "(registry)";

pub(crate) struct Deployed {
    pub version: u64,
    pub app: Arc<App>,
    pub files: Files,
    pub connections: Connections,
    pub outbound: Outbound,
    pub correlations: BTreeMap<String, CorrelationSet>,
    pub sources: BTreeMap<String, Source>,
    pub sinks: BTreeMap<String, (Filter, Delivery)>,
    pub reader: BodyReader,
}

impl Deployed {
    /// `app` was loaded from `files`. It fails for what only this server can lack, such as a secret.
    pub fn new(
        version: u64,
        app: Arc<App>,
        files: Files,
        clock: Clock,
        config: &Config,
    ) -> Result<Self, String> {
        let text =
            files.get("eventlets.toml").map(|bytes| String::from_utf8_lossy(bytes)).unwrap_or_default();
        let settings =
            Settings::parse(&text).map_err(|mistake| format!("eventlets.toml: {}", mistake.message))?;
        let variables = |name: &str| config.variable(name);
        let connections = Connections::with_variables(&settings, &config.app_folder, &variables)?;
        let outbound = Outbound::new(&settings, &config.app_folder, &variables)?;
        let mut correlations = CorrelationSet::built_in();
        for (name, set) in settings.correlations {
            correlations.insert(name, CorrelationSet::new(&set.attributes, &set.filter)?);
        }
        for (name, source) in &settings.sources {
            crate::sources::Opener::new(source, &app, &config.app_folder)
                .map_err(|cause| format!("source {name}: {cause}"))?;
        }
        let mut sinks = BTreeMap::new();
        for (name, sink) in settings.sinks {
            sinks.insert(
                name,
                (Filter::parse(&sink.filter).map_err(|error| error.to_string())?, sink.delivery.parse()?),
            );
        }
        let time_use = match clock {
            Clock::Arrival => TimeUse::IfReadable,
            Clock::Event if app.prototypes().iter().any(Prototype::needs_clock) => TimeUse::Required,
            Clock::Event => TimeUse::Optional,
        };
        // History keeps the tree of an XML event, for filters and versions that are yet to come.
        let reader = BodyReader::new(Options { time_use, xml_tree: true, ..config.input.clone() });
        Ok(Self {
            version,
            app,
            files,
            connections,
            outbound,
            correlations,
            sources: settings.sources,
            sinks,
            reader,
        })
    }

    pub fn sink_names(&self) -> Vec<String> {
        self.sinks.keys().cloned().collect()
    }

    fn is_for_registry(&self, target: Target, name: &str) -> bool {
        target == Target::Service && name != CALLBACKS && !self.app.has_service(name)
    }

    pub fn concurrency(&self, target: Target, name: &str) -> usize {
        if name == CALLBACKS {
            CALLBACKS_AT_ONCE
        } else if self.is_for_registry(target, name) {
            REGISTRY_CALLS_AT_ONCE
        } else {
            self.connections.concurrency(target_of(target), name)
        }
    }

    pub fn cached(&self, ask: &Ask) -> Option<Answer> {
        (ask.target == Target::Table)
            .then(|| self.connections.cached(&ask.name, &ask.request))
            .flatten()
            .map(Ok)
    }

    /// Asks a service or a database, and blocks.
    pub fn answer(&self, whole: &Question, shared: &Arc<Shared>) -> Answer {
        let (Question { id, key, ask, .. }, server) = (whole, shared.id);
        // After a restore, ids are used again; the hash keeps other requests from passing for repeats.
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(
            ask.request.as_bytes(),
            xxhash_rust::xxh3::xxh3_64(key.text.as_bytes()),
        );
        let idempotency_key = &format!("{server:016x}-{id}-{:08x}", hash as u32);
        let question = eventlets_connect::Question {
            target: target_of(ask.target),
            name: &ask.name,
            request: &ask.request,
            idempotency_key,
        };
        let (name, answer) = match ask.name.as_str() {
            CALLBACKS => (CALLBACKS, call_back(&self.outbound, &ask.request, idempotency_key)),
            name if self.is_for_registry(ask.target, name) => {
                (REGISTRY, crate::desk::answer_hook(shared, whole, idempotency_key))
            }
            name => (name, self.connections.answer(&question)),
        };
        shared.metrics.count_call(name, answer.is_ok());
        answer
    }
}

fn call_back(outbound: &Outbound, request: &str, idempotency_key: &str) -> Answer {
    let request: serde_json::Value = serde_json::from_str(request).map_err(|error| error.to_string())?;
    let [url, content_type, body] =
        ["url", "contentType", "body"].map(|name| request[name].as_str().unwrap_or_default());
    let post = eventlets_connect::Exchange::post(url, content_type, body.to_owned())
        .with("idempotency-key", idempotency_key);
    let post = if content_type.starts_with("text/xml") { post.with("soapaction", "\"\"") } else { post };
    outbound.fetch(&post).map(|_| "null".to_owned())
}

pub(crate) fn target_of(target: Target) -> eventlets_connect::Target {
    match target {
        Target::Service => eventlets_connect::Target::Service,
        Target::Table => eventlets_connect::Target::Table,
    }
}
