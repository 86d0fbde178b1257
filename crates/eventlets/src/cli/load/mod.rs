//! Loads an app from its files.

mod domain;
mod functions;
mod loader;
mod processes;
mod stamps;
mod streams;
mod table;
mod tree;
#[cfg(feature = "server")]
mod watcher;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eventlets_connect::Settings;
use eventlets_engine::App;
use eventlets_epl::Purpose;

pub(super) use tree::Contents;
#[cfg(feature = "server")]
pub(super) use watcher::Watcher;

use super::args::Budgets;
use super::{Stop, give_up_on, terminal};
use crate::native::Compiled;
use loader::Loader;
use tree::OnDisk;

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
    let tree = path.map(|path| open(path, keeps_contents)).transpose()?;
    let mut loader = Loader::new(compiled, budgets, give_up_on);
    tree.iter().for_each(|tree| loader.read(tree));
    loader.compile();
    loader.log.iter().for_each(terminal::say);
    loader.warnings.iter().for_each(terminal::warning);
    if let Some(path) = path.filter(|_| loader.prototypes.is_empty() && loader.errors.is_empty()) {
        if !loader.streams.describes_sensors() {
            return Err(no_eventlet(path));
        }
        terminal::warning(format!("{} describes sensors, but has no eventlet to read them", path.display()));
    }
    let (app, settings) = loader.finish().map_err(Stop::Errors)?;
    let (folder, contents) = tree.map(|tree| (tree.root.clone(), tree.into_contents())).unwrap_or_default();
    Ok(Loaded { app, settings, folder, contents })
}

pub(super) fn knowledge(path: &Path) -> Result<eventlets_rdf::Knowledge, Stop> {
    let mut warnings = Vec::new();
    let knowledge = streams::knowledge(&open(path, false)?, &mut warnings);
    warnings.iter().for_each(terminal::warning);
    Ok(knowledge?)
}

/// Statements from the command line, with the tables of an app.
pub(super) fn load_query(epl: &str, tables_of: Option<&Path>) -> Result<Loaded, Stop> {
    let tree = tables_of.map(|path| open(path, false)).transpose()?;
    let mut loader = Loader::new(&[], Budgets::AMPLE, give_up_on);
    tree.iter().for_each(|tree| loader.read_tables(tree));
    loader.queries.push(("<query>".to_owned(), "Query".to_owned(), epl.to_owned(), Purpose::LastRows));
    loader.compile_queries();
    loader.warnings.iter().for_each(terminal::warning);
    let (app, settings) = loader.finish().map_err(Stop::Errors)?;
    Ok(Loaded {
        app,
        settings,
        folder: tree.map(|tree| tree.root).unwrap_or_default(),
        contents: Contents::new(),
    })
}

/// The files of an app, to send to a server. That compiles the queries, as it may have more for them to read.
#[cfg(feature = "server")]
pub(super) fn contents(compiled: &[Compiled], path: &Path) -> Result<Contents, Stop> {
    let tree = open(path, true)?;
    read_for_server(compiled, path, &tree, (Budgets::AMPLE, give_up_on))?;
    Ok(tree.into_contents())
}

#[cfg(feature = "server")]
fn read_for_server(
    compiled: &[Compiled],
    path: &Path,
    tree: &OnDisk,
    (budgets, on_stuck): (Budgets, fn(&str)),
) -> Result<(), Stop> {
    let mut loader = Loader::new(compiled, budgets, on_stuck);
    loader.is_for_elsewhere = true;
    loader.read(tree);
    if !loader.has_source() && loader.errors.is_empty() {
        return Err(no_eventlet(path));
    }
    loader.finish().map(drop).map_err(Stop::Errors)
}

/// For a server, which may well have no eventlet.
#[cfg(feature = "server")]
pub(super) fn load_contents(
    compiled: &[Compiled],
    contents: &Contents,
    budgets: Budgets,
) -> Result<eventlets_server::Loaded, Vec<eventlets_model::Diagnostic>> {
    // Code that is only being tried must not take the server down.
    let mut loader = Loader::new(compiled, budgets, |_| {});
    loader.read(&tree::InMemory(contents));
    loader.compile();
    let mut warnings = std::mem::take(&mut loader.warnings);
    let growth = loader.prototypes.iter().flat_map(|prototype| prototype.program.growth());
    warnings.extend(growth.take(50));
    let (mut app, _) = loader.finish()?;
    Arc::get_mut(&mut app).into_iter().for_each(App::allow_registry);
    Ok(eventlets_server::Loaded { app, warnings })
}

fn open(path: &Path, keeps_contents: bool) -> Result<OnDisk, String> {
    OnDisk::open(path, keeps_contents)
        .map_err(|error| format!("cannot read the app {}: {error}", path.display()))
}

fn no_eventlet(path: &Path) -> Stop {
    let kinds = "a .js or .ts file with `export default class Name { ... }`, an .epl or .rq file with a `select`, a .dpl file, or a .bpmn or .epml file with a process or a pattern";
    format!("{} has no eventlet: that is {kinds}", path.display()).into()
}
