//! Loads an app from its files.

mod table;
mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use eventlets_connect::Settings;
use eventlets_engine::{App, Prototype, Remotes, Tables, Watch};
use eventlets_expr::Filter;
use eventlets_model::{Diagnostic, Place};
use eventlets_replay::Watchdog;

pub(super) use tree::Contents;

use super::args::Budgets;
use super::{Stop, give_up_on, terminal};
use crate::native::Compiled;
use tree::{OnDisk, Tree};

/// Top-level code may take this long, however little a hook may.
const MIN_LOAD_TIME: Duration = Duration::from_secs(5);
const SETTINGS: &str = "eventlets.toml";
const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// Files of an app that this version cannot run, and so must not pass over.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("ts", "TypeScript"),
    ("epl", "EPL queries"),
    ("dpl", "policies"),
    ("rq", "stream SPARQL"),
    ("bpmn", "BPMN models"),
];

pub(super) struct Loaded {
    pub app: Arc<App>,
    pub settings: Settings,
    /// Where the relative paths of the settings start.
    pub folder: PathBuf,
    /// Empty unless they were asked for.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "they are for a server"))]
    pub contents: Contents,
}

/// Prints the warnings, and returns every error that it finds.
pub(super) fn load(
    compiled: &[Compiled],
    path: Option<&Path>,
    budgets: Budgets,
    keeps_contents: bool,
) -> Result<Loaded, Stop> {
    let open = |path: &Path| {
        OnDisk::open(path, keeps_contents)
            .map_err(|error| format!("cannot read the app {}: {error}", path.display()))
    };
    let (tree, mut loader) = (path.map(open).transpose()?, Loader::new(compiled, budgets, give_up_on));
    tree.iter().for_each(|tree| loader.read(tree));
    loader.log.iter().for_each(terminal::say);
    loader.warnings.iter().for_each(terminal::warning);
    if let Some(path) = path.filter(|_| loader.prototypes.is_empty() && loader.errors.is_empty()) {
        let path = path.display();
        return Err(format!(
            "{path} has no eventlet: that is a .js file with `export default class Name {{ ... }}`"
        )
        .into());
    }
    let (app, settings) = loader.finish().map_err(Stop::Errors)?;
    let (folder, contents) = tree.map(|tree| (tree.root.clone(), tree.into_contents())).unwrap_or_default();
    Ok(Loaded { app, settings, folder, contents })
}

/// For a server, which may well have no eventlet.
#[cfg(feature = "server")]
pub(super) fn load_contents(
    compiled: &[Compiled],
    contents: &Contents,
    budgets: Budgets,
) -> Result<eventlets_server::Loaded, String> {
    // Code that is only being tried must not take the server down.
    let mut loader = Loader::new(compiled, budgets, |_| {});
    loader.read(&tree::InMemory(contents));
    let warnings = std::mem::take(&mut loader.warnings);
    let (app, _) = loader.finish().map_err(|errors| Stop::Errors(errors).to_string())?;
    Ok(eventlets_server::Loaded { app, warnings })
}

fn extension(name: &str) -> String {
    name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase())
}

fn is_script(name: &str) -> bool {
    ["js", "mjs"].contains(&extension(name).as_str())
}

struct Loader {
    budgets: Budgets,
    on_stuck: fn(&str),
    prototypes: Vec<Prototype>,
    tables: Tables,
    settings: Settings,
    errors: Vec<Diagnostic>,
    warnings: Vec<String>,
    /// What scripts logged while loading.
    log: Vec<String>,
}

impl Loader {
    fn new(compiled: &[Compiled], budgets: Budgets, on_stuck: fn(&str)) -> Self {
        let (prototypes, tables, settings, errors, warnings, log) = Default::default();
        let mut loader = Self { budgets, on_stuck, prototypes, tables, settings, errors, warnings, log };
        for Compiled(compile) in compiled {
            let prototype = loader.attempt(compile(budgets.hook_time));
            loader.prototypes.extend(prototype);
        }
        loader
    }

    fn attempt<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    fn read(&mut self, tree: &dyn Tree) {
        for part in [Self::scripts, Self::tables, Self::settings] {
            let result = part(self, tree);
            self.attempt(result);
        }
    }

    fn finish(mut self) -> Result<(Arc<App>, Settings), Vec<Diagnostic>> {
        if !self.errors.is_empty() {
            self.errors.dedup();
            return Err(self.errors);
        }
        let Settings { services, tables, .. } = &self.settings;
        let remotes = Remotes {
            services: services.keys().cloned().collect(),
            tables: tables.keys().cloned().collect(),
        };
        let app = App::new(self.prototypes, self.tables).map_err(|error| vec![error])?;
        Ok((Arc::new(app.with_remotes(remotes)), self.settings))
    }

    fn scripts(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        let Budgets { hook_time, hook_memory } = self.budgets;
        let (budget, watch) =
            (eventlets_js::Budget { time_ms: hook_time, memory_bytes: hook_memory }, Arc::<Watch>::default());
        let load_time = Duration::from_millis(hook_time as u64).max(MIN_LOAD_TIME);
        let _watchdog = Watchdog::start(vec![watch.clone()], load_time, self.on_stuck)
            .map_err(|error| Diagnostic::new(error.to_string()))?;
        let (mut imported, mut helpers) = (BTreeSet::new(), Vec::new());
        for name in tree.entries().into_iter().filter(|name| !name.ends_with(".d.ts")) {
            if let Some((_, what)) = UNSUPPORTED.iter().find(|(known, _)| *known == extension(&name)) {
                self.errors.push(Diagnostic::new(format!(
                    "{}: this version does not run {what}",
                    tree.path_of(&name)
                )));
            } else if is_script(&name)
                && let Some(loaded) = self.attempt(eventlets_js::load(tree, &name, budget, &watch))
            {
                self.log.extend(loaded.log);
                self.warnings.extend(loaded.warnings.iter().map(Diagnostic::to_string));
                imported.extend(loaded.imports);
                match loaded.prototype {
                    Some(prototype) => self.prototypes.push(prototype),
                    None => helpers.push(name),
                }
            }
        }
        if self.errors.is_empty() && !self.prototypes.is_empty() {
            self.warnings.extend(helpers.iter().filter(|name| !imported.contains(*name)).map(|name| {
                format!(
                    "{} is not used: it has no `export default class`, and nothing imports it",
                    tree.path_of(name)
                )
            }));
        }
        Ok(())
    }

    fn tables(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        for file in tree.tables().map_err(Diagnostic::new)? {
            let within = format!("tables/{file}");
            let path = tree.path_of(&within);
            let (Some((name, _)), "csv" | "tsv") = (file.rsplit_once('.'), extension(&file).as_str()) else {
                if !["db", "sqlite", "sqlite3"]
                    .iter()
                    .any(|database| extension(&file).split('-').next() == Some(database))
                {
                    self.warnings.push(format!("{path} is not used: a table is a .csv or .tsv file"));
                }
                continue;
            };
            let content = tree
                .read(&within, table::MAX_TABLE_BYTES, false)
                .map_err(|cause| format!("cannot read {path}: {cause}"));
            let table = content.and_then(|content| table::read(&path, content.into(), &mut self.warnings));
            if let Some(table) = self.attempt(table.map_err(Diagnostic::new))
                && self.tables.insert(name.to_owned(), table).is_some()
            {
                self.errors.push(Diagnostic::new(format!("{path}: another file is the table `{name}` too")));
            }
        }
        Ok(())
    }

    fn settings(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        if !tree.has(SETTINGS) {
            return Ok(());
        }
        let path = tree.path_of(SETTINGS);
        let text = tree.read(SETTINGS, MAX_SETTINGS_BYTES, false);
        let text = text.and_then(|bytes| {
            String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8".to_owned())
        });
        let text = text.map_err(|cause| Diagnostic::new(format!("cannot read {path}: {cause}")))?;
        // The line itself is not shown: someone may have written a secret on it.
        let at = |offset, message: String| {
            Diagnostic::at(Place { line_text: None, ..Place::in_source(&path, &text, offset) }, message)
        };
        self.settings = Settings::parse(&text).map_err(|mistake| at(mistake.offset, mistake.message))?;
        let find = |part: &str| text.find(part).unwrap_or(0);
        for (name, sink) in &self.settings.sinks {
            Filter::parse(&sink.filter).map_err(|error| {
                at(find(&sink.filter) + error.offset, format!("the filter of the sink {name}: {error}"))
            })?;
        }
        match self.settings.tables.keys().find(|name| self.tables.contains_key(*name)) {
            Some(name) => Err(at(
                find(&format!("tables.{name}")),
                format!("a file in tables/ is the table `{name}` too"),
            )),
            None => Ok(()),
        }
    }
}
