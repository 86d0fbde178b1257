//! Reads the files of an app one kind after the other, and gathers what is wrong with them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use eventlets_connect::Settings;
use eventlets_engine::{App, Prototype, Remotes, Tables, Watch};
use eventlets_epl::{Compiler, Purpose};
use eventlets_expr::Filter;
use eventlets_model::Diagnostic;
use eventlets_policy::{Policies, Source};
use eventlets_process::{Findings, Processes};
use eventlets_replay::Watchdog;

use super::domain::Domain;
use super::functions::Functions;
use super::streams::{self, Streams};
use super::tree::Tree;
use super::{processes, table};
use crate::cli::args::Budgets;
use crate::native::Compiled;

/// Top-level code may take this long, however little a hook may.
const MIN_LOAD_TIME: Duration = Duration::from_secs(5);
const SETTINGS: &str = "eventlets.toml";
const MAX_EPL_BYTES: usize = 64 << 20;
const MAX_DPL_BYTES: usize = 4 << 20;
const MAX_SETTINGS_BYTES: usize = 1 << 20;

fn extension(name: &str) -> String {
    name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase())
}

fn read_text(tree: &dyn Tree, name: &str, limit_bytes: usize) -> Result<String, Diagnostic> {
    tree.read(name, limit_bytes, false)
        .and_then(|bytes| eventlets_input::decode_text(&bytes))
        .map_err(|cause| Diagnostic::new(format!("cannot read {}: {cause}", tree.path_of(name))))
}

pub(super) fn is_script(name: &str) -> bool {
    ["js", "mjs", "ts", "mts"].contains(&extension(name).as_str())
}

pub(super) struct Loader<'a> {
    compiled: &'a [Compiled],
    /// Whether a server will compile it, with a binary and other files of its own.
    pub is_for_elsewhere: bool,
    /// The path, stem and text of each file of EPL.
    pub queries: Vec<(String, String, String, Purpose)>,
    budgets: Budgets,
    on_stuck: fn(&str),
    pub prototypes: Vec<Prototype>,
    tables: Tables,
    settings: Settings,
    domain: Domain,
    policies: Option<Policies>,
    processes: Processes,
    pub streams: Streams,
    /// The scripts that are no eventlets, and those that something uses.
    helpers: Vec<String>,
    imported: BTreeSet<String>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// What scripts logged while loading.
    pub log: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new(compiled: &'a [Compiled], budgets: Budgets, on_stuck: fn(&str)) -> Self {
        let (prototypes, tables, settings, domain, helpers, imported, errors, warnings, log) =
            Default::default();
        let mut loader = Self {
            compiled,
            is_for_elsewhere: false,
            domain,
            policies: None,
            processes: Processes::default(),
            streams: Streams::default(),
            helpers,
            imported,
            queries: Vec::new(),
            budgets,
            on_stuck,
            prototypes,
            tables,
            settings,
            errors,
            warnings,
            log,
        };
        for part in compiled {
            let Compiled::Eventlet(compile) = part else { continue };
            let prototype = loader.attempt(compile(budgets.hook_time));
            loader.prototypes.extend(prototype);
        }
        loader
    }

    fn attempt<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    pub fn read(&mut self, tree: &dyn Tree) {
        let result = self.scripts(tree);
        self.attempt(result);
        self.read_tables(tree);
        let knowledge = streams::knowledge(tree, &mut self.warnings);
        // Against knowledge that did not load, every sensor would be missing.
        match self.attempt(knowledge) {
            Some(knowledge) => self.streams.sensing.knowledge = knowledge,
            None => self.streams = Streams::default(),
        }
        self.processes.registrations = tree.registrations();
        if self.errors.is_empty() && !(self.prototypes.is_empty() && self.domain.policies.is_empty()) {
            self.warnings.extend(self.helpers.iter().filter(|name| !self.imported.contains(*name)).map(
                |name| {
                    let path = tree.path_of(name);
                    Diagnostic::new(format!(
                        "{path} is not used: it has no `export default class`, and nothing imports it"
                    ))
                },
            ));
        }
    }

    pub fn read_tables(&mut self, tree: &dyn Tree) {
        let known = self.errors.len();
        for part in [Self::tables, Self::settings] {
            let result = part(self, tree);
            self.attempt(result);
        }
        let result = if self.errors.len() == known { self.domain(tree) } else { Ok(()) };
        // Against a model that did not load, every policy would be wrong.
        if self.attempt(result).is_none() || self.errors.len() > known {
            self.domain.policies.clear();
        }
    }

    #[cfg(feature = "server")]
    pub fn has_source(&self) -> bool {
        !(self.prototypes.is_empty()
            && self.queries.is_empty()
            && self.streams.queries.is_empty()
            && self.streams.models.is_empty()
            && !self.streams.describes_sensors()
            && self.domain.policies.is_empty()
            && self.processes.all.is_empty())
    }

    /// Top-level code runs under the watch, for as long as the watchdog lives.
    fn watched(&self) -> Result<(eventlets_js::Budget, Arc<Watch>, Watchdog), Diagnostic> {
        let (Budgets { hook_time, hook_memory }, watch) = (self.budgets, Arc::<Watch>::default());
        let load_time = Duration::from_millis(hook_time as u64).max(MIN_LOAD_TIME);
        let watchdog = Watchdog::start(vec![watch.clone()], load_time, self.on_stuck)
            .map_err(|error| Diagnostic::new(error.to_string()))?;
        Ok((eventlets_js::Budget { time_ms: hook_time, memory_bytes: hook_memory }, watch, watchdog))
    }

    fn domain(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        if self.domain.file.1.is_empty() {
            return Ok(());
        }
        let ((budget, watch, _watchdog), Self { compiled, is_for_elsewhere, .. }) = (self.watched()?, &*self);
        let mut functions = Functions {
            tree,
            compiled,
            budget,
            watch: &watch,
            is_for_elsewhere: *is_for_elsewhere,
            modules: Default::default(),
        };
        self.domain.read(&mut functions, &self.tables, &self.settings)?;
        self.imported.extend(functions.modules.values().flat_map(|module| module.files()).map(str::to_owned));
        Ok(())
    }

    /// Each kind can depend on those before it.
    pub fn compile(&mut self) {
        self.compile_queries();
        let mut findings = Findings::default();
        self.streams.compile(&mut self.prototypes, &mut findings);
        self.note(findings);
        self.compile_policies();
        self.compile_processes();
    }

    fn compile_policies(&mut self) {
        let model = std::mem::take(&mut self.domain.model);
        let policies = Policies::compile(model, &self.domain.policies, &mut self.errors, &mut self.warnings);
        self.warnings.extend(self.domain.warnings(&policies, self.errors.is_empty()));
        self.prototypes.extend(policies.prototypes());
        self.policies = Some(policies);
    }

    /// They give other eventlets their streams, and so come after all those.
    fn compile_processes(&mut self) {
        let mut findings = Findings { errors: std::mem::take(&mut self.errors), warnings: Vec::new() };
        // An eventlet that did not load would be said to be missing.
        if findings.errors.is_empty() {
            let around = processes::surroundings(&self.settings, self.domain.contexts.as_ref());
            self.processes.compile(&mut self.prototypes, &around, &mut findings);
        }
        self.note(findings);
    }

    fn note(&mut self, Findings { errors, warnings }: Findings) {
        self.errors.extend(errors);
        self.warnings.extend(warnings);
    }

    /// Queries can read tables, so those are loaded first.
    pub fn compile_queries(&mut self) {
        let databases = self
            .settings
            .tables
            .iter()
            .map(|(name, table)| (name.clone(), table.key_column().map(str::to_owned)))
            .collect();
        let mut compiler = Compiler::new(&self.tables, &databases);
        self.queries
            .drain(..)
            .for_each(|(path, stem, text, purpose)| compiler.add(&path, &stem, text, purpose));
        let barriers: Vec<Prototype> =
            self.prototypes.iter_mut().filter_map(|eventlet| compiler.attach(eventlet)).collect();
        self.prototypes.extend(barriers.into_iter().chain(compiler.statements()));
        self.errors.extend(compiler.errors.into_iter().take(50));
        self.warnings.extend(compiler.warnings.into_iter().take(50));
    }

    pub fn finish(mut self) -> Result<(Arc<App>, Settings), Vec<Diagnostic>> {
        if !self.errors.is_empty() {
            self.errors.dedup();
            return Err(self.errors);
        }
        let Settings { services, tables, .. } = &self.settings;
        let callbacks = self.processes.registrations.first().map(|_| eventlets_process::CALLBACKS.to_owned());
        let remotes = Remotes {
            services: services.keys().cloned().chain(callbacks).collect(),
            tables: tables.keys().cloned().collect(),
            has_registry: false,
        };
        // Without the policies and queries, the eventlets that contexts list are not all there.
        let assigned =
            self.policies.as_ref().map_or(Ok(()), |_| self.domain.assign_contexts(&mut self.prototypes));
        let app = assigned
            .and_then(|()| {
                App::new(self.prototypes, self.tables)?
                    .with_remotes(remotes)
                    .with_contexts(self.domain.contexts)
            })
            .map_err(|error| vec![error])?;
        Ok((
            Arc::new(
                self.policies
                    .into_iter()
                    .fold(app.with_annex(self.processes).with_annex(self.streams.sensing), App::with_annex),
            ),
            self.settings,
        ))
    }

    fn scripts(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        let (budget, watch, _watchdog) = self.watched()?;
        for name in tree.entries().into_iter().filter(|name| !name.ends_with(".d.ts")) {
            if extension(&name) == "epl" {
                let text = self.attempt(read_text(tree, &name, MAX_EPL_BYTES));
                self.queries.extend(text.map(|text| {
                    (tree.path_of(&name), name[..name.len() - ".epl".len()].to_owned(), text, Purpose::App)
                }));
            } else if ["rq", "cqels"].contains(&extension(&name).as_str()) {
                let (path, stem) =
                    (tree.path_of(&name), name.rsplit_once('.').unwrap_or_default().0.to_owned());
                let text = self.attempt(read_text(tree, &name, eventlets_rdf::MAX_QUERY_BYTES));
                self.streams.queries.extend(text.map(|text| (path, stem, text)));
            } else if extension(&name) == "dpl" {
                let (path, stem) = (tree.path_of(&name), name[..name.len() - ".dpl".len()].to_owned());
                let text = self.attempt(read_text(tree, &name, MAX_DPL_BYTES));
                self.domain.policies.extend(text.map(|text| Source { path, stem, text }));
            } else if ["bpmn", "epml"].contains(&extension(&name).as_str()) {
                let findings = processes::read(
                    &mut self.processes,
                    &mut self.streams.models,
                    tree,
                    &name,
                    (budget, &watch),
                );
                self.note(findings);
            } else if is_script(&name)
                && let Some(loaded) = self.attempt(eventlets_js::load(tree, &name, budget, &watch))
            {
                self.log.extend(loaded.log);
                self.warnings.extend(loaded.warnings);
                self.imported.extend(loaded.imports);
                match loaded.prototype {
                    Some(prototype) => self.prototypes.push(prototype),
                    None if loaded.has_only_types => {}
                    None => self.helpers.push(name),
                }
            }
        }
        Ok(())
    }

    fn tables(&mut self, tree: &dyn Tree) -> Result<(), Diagnostic> {
        for file in tree.folder("tables").map_err(Diagnostic::new)? {
            let within = format!("tables/{file}");
            let path = tree.path_of(&within);
            let (Some((name, _)), "csv" | "tsv") = (file.rsplit_once('.'), extension(&file).as_str()) else {
                if !["db", "sqlite", "sqlite3"]
                    .iter()
                    .any(|database| extension(&file).split('-').next() == Some(database))
                {
                    self.warnings
                        .push(Diagnostic::new(format!("{path} is not used: a table is a .csv or .tsv file")));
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
        self.domain.file = (tree.path_of(SETTINGS), read_text(tree, SETTINGS, MAX_SETTINGS_BYTES)?);
        let (text, at) = (&self.domain.file.1, |offset, message| self.domain.at(offset, message));
        self.settings = Settings::parse(text).map_err(|mistake| at(mistake.offset, mistake.message))?;
        let find = |part: &str| text.find(part).unwrap_or(0);
        let sinks = self.settings.sinks.iter().map(|(name, sink)| ("sink", name, &sink.filter));
        let sets =
            self.settings.correlations.iter().map(|(name, set)| ("correlation set", name, &set.filter));
        for (kind, name, filter) in sinks.chain(sets) {
            Filter::parse(filter).map_err(|error| {
                at(find(filter) + error.offset, format!("the filter of the {kind} {name}: {error}"))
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
