//! A version of the app, with all that the server needs to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_connect::{Connections, Settings, Source};
use eventlets_engine::{App, Delivery, Prototype};
use eventlets_expr::Filter;
use eventlets_input::{BodyReader, Options, TimeUse};

use crate::{Clock, Config, Files};

pub(crate) struct Deployed {
    pub version: u64,
    pub app: Arc<App>,
    pub files: Files,
    pub connections: Connections,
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
        let variables = |name: &str| {
            std::env::var(name).ok().filter(|_| !config.token_variables.iter().any(|token| token == name))
        };
        let connections = Connections::with_variables(&settings, &config.app_folder, &variables)?;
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
        Ok(Self { version, app, files, connections, sources: settings.sources, sinks, reader })
    }

    pub fn sink_names(&self) -> Vec<String> {
        self.sinks.keys().cloned().collect()
    }
}
