//! The modules of one eventlet: read once, so that every engine runs the same text.

mod fields;
mod imports;
mod loops;
mod module;
mod outline;
mod share;
mod stores;
mod syntax;
mod typescript;

use std::collections::BTreeMap;

use eventlets_model::{Diagnostic, Place};

use module::Module;
pub use typescript::looks_like_typescript;

const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The files of an app, by their path within its folder.
pub trait Files {
    /// Refuses a file above `limit_bytes`, and an import that leads out of the app.
    fn read(&self, name: &str, limit_bytes: usize, is_import: bool) -> Result<Vec<u8>, String>;

    fn has(&self, name: &str) -> bool {
        self.read(name, MAX_SOURCE_BYTES, true).is_ok()
    }

    /// The path as the user would write it.
    fn path_of(&self, name: &str) -> String;
}

/// A module is named by its path within the app's folder, with `/`.
pub(crate) struct Sources {
    pub entry: String,
    modules: BTreeMap<String, Module>,
    /// What each importer means by each of its specifiers.
    resolved: BTreeMap<(String, String), String>,
}

impl Sources {
    pub fn read(files: &dyn Files, entry: &str) -> Result<Self, Diagnostic> {
        let (mut modules, mut resolved) = (BTreeMap::new(), BTreeMap::new());
        let mut pending = vec![(entry.to_owned(), None::<Place>)];
        while let Some((name, importer)) = pending.pop() {
            if modules.contains_key(&name) {
                continue;
            }
            let path = files.path_of(&name);
            let text = read_text(files, &name, importer.is_some())
                .map_err(|cause| Diagnostic::at(importer, format!("cannot read {path}: {cause}")))?;
            let module = Module::parse(path, &name, text)?;
            for (specifier, offset) in &module.imports {
                let place = module.place(*offset);
                let import = imports::resolve(files, &name, specifier)
                    .map_err(|cause| Diagnostic::at(place.clone(), cause))?;
                resolved.insert((name.clone(), specifier.clone()), import.clone());
                pending.push((import, Some(place)));
            }
            modules.insert(name, module);
        }
        Ok(Self { entry: entry.to_owned(), modules, resolved })
    }

    pub fn resolve(&self, importer: &str, specifier: &str) -> Option<&String> {
        self.resolved.get(&(importer.to_owned(), specifier.to_owned()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.modules.keys().map(String::as_str)
    }

    pub fn fingerprint(&self) -> u64 {
        self.modules
            .values()
            .fold(0, |seed, module| xxhash_rust::xxh3::xxh3_64_with_seed(module.written().as_bytes(), seed))
    }

    /// The fields of an instance that any of the modules names.
    pub fn fields(&self) -> Vec<String> {
        let all = self.modules.values().flat_map(|module| module.fields.iter().cloned());
        all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub fn get(&self, name: &str) -> Option<&Module> {
        self.modules.get(name)
    }

    pub fn main(&self) -> &Module {
        &self.modules[&self.entry]
    }

    /// Where the eventlet's class declares `member`, or else the class itself.
    pub fn place_of_member(&self, member: &str) -> Place {
        let main = self.main();
        main.place(main.outline.member(member).map_or(main.outline.class_offset, |range| range.start))
    }

    /// Where a name is imported that, by this error of QuickJS, its module does not export.
    pub fn place_of_missing_export(&self, error: &str) -> Option<Place> {
        let (name, from) = error.split_once("Could not find export '")?.1.split_once("' in module '")?;
        let from = from.strip_suffix('\'')?;
        let imports = self.modules.iter().flat_map(|(importer, module)| {
            let of_it = module
                .imports
                .iter()
                .filter(move |(it, _)| self.resolve(importer, it).is_some_and(|it| it == from));
            of_it.map(move |&(_, offset)| (module, offset))
        });
        let is_named = |(module, offset): &(&Module, usize)| module.text[..*offset].contains(name);
        let (module, offset) = imports.clone().find(is_named).or(imports.clone().next())?;
        Some(module.place(offset))
    }

    /// The innermost frame of a stack trace that is in the user's code.
    pub fn place_in_stack(&self, stack: &str) -> Option<Place> {
        stack.lines().find_map(|frame| {
            let mut fields = frame.trim_end_matches(')').rsplitn(3, ':');
            let (column, line, before) =
                (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?);
            let is_named =
                |name: &&String| before.strip_suffix(*name).is_some_and(|rest| rest.ends_with(['(', ' ']));
            let name = self.modules.keys().filter(is_named).max_by_key(|name| name.len())?;
            Some(self.modules[name].place_of_position(line, column))
        })
    }

    /// Only those in the eventlet's own file: a shared module may publish for others.
    pub fn published_types(&self) -> Vec<(String, Place)> {
        let main = self.main();
        main.outline
            .published
            .iter()
            .map(|(event_type, offset)| (event_type.clone(), main.place(*offset)))
            .collect()
    }
}

fn read_text(files: &dyn Files, name: &str, is_import: bool) -> Result<String, String> {
    eventlets_input::decode_text(&files.read(name, MAX_SOURCE_BYTES, is_import)?)
}
