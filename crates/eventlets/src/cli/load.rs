//! Loads an app from its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{App, Prototype, Table, Tables, Watch};
use eventlets_input::{Chunk, Decoded, Header, Input, Options, TimeUse};
use eventlets_js::Budget;
use eventlets_model::{Diagnostic, KeyBuf};
use eventlets_replay::Watchdog;

use super::args::AppArgs;
use super::{Stop, give_up_on, terminal};
use crate::native::Compiled;

/// Top-level code may take this long, however little a hook may.
const MIN_LOAD_TIME: Duration = Duration::from_secs(5);
const MAX_TABLE_BYTES: usize = 1 << 30;

/// Files of an app that this version cannot run, and so must not pass over.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("ts", "TypeScript"),
    ("epl", "EPL queries"),
    ("dpl", "policies"),
    ("rq", "stream SPARQL"),
    ("bpmn", "BPMN models"),
];

/// Prints the warnings, and returns every error that it finds.
pub(super) fn load(compiled: &[Compiled], args: &AppArgs) -> Result<Arc<App>, Stop> {
    let mut loader = Loader::default();
    for Compiled(compile) in compiled {
        let prototype = loader.attempt(compile(args.hook_time));
        loader.prototypes.extend(prototype);
    }
    if let Some(path) = &args.app {
        let (root, files) =
            list(path).map_err(|error| format!("cannot read the app {}: {error}", path.display()))?;
        loader.scripts(&root, &files, args)?;
        loader.tables(&root.join("tables"))?;
        if loader.prototypes.is_empty() && loader.errors.is_empty() {
            let path = path.display();
            return Err(format!(
                "{path} has no eventlet: that is a .js file with `export default class Name {{ ... }}`"
            )
            .into());
        }
    }
    if !loader.errors.is_empty() {
        loader.errors.dedup();
        return Err(Stop::Errors(loader.errors));
    }
    Ok(Arc::new(App::new(loader.prototypes, loader.tables)?))
}

/// The app's folder, and the names of the files that make it up.
fn list(path: &Path) -> std::io::Result<(PathBuf, Vec<String>)> {
    if path.metadata()?.is_dir() {
        return Ok((path.to_owned(), files_in(path)?));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok((path.parent().unwrap_or(Path::new("")).to_owned(), vec![name]))
}

/// By name, without hidden files and the lock files of spreadsheets.
fn files_in(folder: &Path) -> std::io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(['.', '~']) && !entry.path().is_dir() {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

fn extension(name: &str) -> String {
    name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase())
}

#[derive(Default)]
struct Loader {
    prototypes: Vec<Prototype>,
    tables: Tables,
    errors: Vec<Diagnostic>,
}

impl Loader {
    fn attempt<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    fn scripts(&mut self, root: &Path, files: &[String], args: &AppArgs) -> Result<(), Stop> {
        let budget = Budget { time_ms: args.hook_time, memory_bytes: args.hook_memory };
        let watch = Arc::<Watch>::default();
        let load_time = Duration::from_millis(args.hook_time as u64).max(MIN_LOAD_TIME);
        let _watchdog = Watchdog::start(vec![watch.clone()], load_time, give_up_on)?;
        let (mut imported, mut helpers) = (BTreeSet::new(), Vec::new());
        for name in files.iter().filter(|name| !name.ends_with(".d.ts")) {
            let (path, extension) = (root.join(name).display().to_string(), extension(name));
            if let Some((_, what)) = UNSUPPORTED.iter().find(|(known, _)| *known == extension) {
                self.errors.push(Diagnostic::new(format!("{path}: this version does not run {what}")));
            } else if name == "eventlets.toml" {
                terminal::warning(format!(
                    "{path}: this version has no settings, and does not read the file"
                ));
            } else if ["js", "mjs"].contains(&extension.as_str())
                && let Some(loaded) = self.attempt(eventlets_js::load(root, name, budget, &watch))
            {
                loaded.log.iter().for_each(terminal::say);
                loaded.warnings.iter().for_each(terminal::warning);
                imported.extend(loaded.imports);
                match loaded.prototype {
                    Some(prototype) => self.prototypes.push(prototype),
                    None => helpers.push((name, path)),
                }
            }
        }
        if self.errors.is_empty() && !self.prototypes.is_empty() {
            for (_, path) in helpers.iter().filter(|(name, _)| !imported.contains(*name)) {
                terminal::warning(format!(
                    "{path} is not used: it has no `export default class`, and nothing imports it"
                ));
            }
        }
        Ok(())
    }

    fn tables(&mut self, folder: &Path) -> Result<(), Stop> {
        if !folder.is_dir() {
            return Ok(());
        }
        for file in files_in(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))? {
            let path = folder.join(&file);
            let (Some((name, _)), "csv" | "tsv") = (file.rsplit_once('.'), extension(&file).as_str()) else {
                terminal::warning(format!("{} is not used: a table is a .csv or .tsv file", path.display()));
                continue;
            };
            if let Some(table) = self.attempt(read_table(&path).map_err(Diagnostic::new))
                && self.tables.insert(name.to_owned(), table).is_some()
            {
                self.errors.push(Diagnostic::new(format!(
                    "{}: another file is the table `{name}` too",
                    path.display()
                )));
            }
        }
        Ok(())
    }
}

/// A table with a bad row is refused whole: a look-up that quietly misses would be worse.
fn read_table(path: &Path) -> Result<Table, String> {
    let options = Options { time_use: TimeUse::Ignored, ..Options::default() };
    let open = |options: &Options| Input::open(&[path.to_owned()], options).map_err(|error| error.0);
    // A table always has a header, even one that looks like data.
    let mut input = open(&options).or_else(|_| open(&Options { header: Header::Present, ..options }))?;
    // The options that notes and doubts go on to name do not apply to tables.
    let warn = |message: &str| terminal::warning(message.split("; ").next().unwrap_or(message));
    input.notes.iter().for_each(|note| warn(note));

    let decoder = &input.decoder;
    let key_column = decoder.first_column().unwrap_or_default();
    let (mut table, mut chunk, mut decoded) = (Table::default(), Chunk::default(), Decoded::default());
    let mut doubted = BTreeSet::new();
    while input.reader.read(&mut chunk).map_err(|error| error.0)? {
        decoder.decode(&chunk, &mut decoded);
        if let Some(reject) = decoded.rejects.first() {
            return Err(format!("{}: {}", decoder.locate(reject.origin), reject.reason));
        }
        for doubt in decoded
            .doubts
            .iter()
            .filter(|doubt| doubt.topic != key_column && doubted.insert(doubt.topic.clone()))
        {
            warn(&format!("{}: {}", decoder.locate(doubt.origin), doubt.message));
        }
        for row in decoded.block.events() {
            let place = || decoder.locate(row.origin());
            let key = row.get(key_column).and_then(KeyBuf::single);
            let key = key.ok_or_else(|| {
                format!("{}: the row has no key in its first column, `{key_column}`", place())
            })?;
            table.insert(key.clone(), row).map_err(|other| {
                format!(
                    "{}: the key {} is also on line {}; a table has one row for each",
                    place(),
                    key.as_key(),
                    other.origin().line
                )
            })?;
        }
        if table.text_len() > MAX_TABLE_BYTES {
            return Err(format!(
                "{}: the table is larger than the limit of {} GiB",
                path.display(),
                MAX_TABLE_BYTES >> 30
            ));
        }
    }
    Ok(table)
}
