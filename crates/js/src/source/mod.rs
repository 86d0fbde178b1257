//! The modules of one eventlet: read once, so that every engine runs the same text.

mod fields;
mod outline;
mod share;
mod stores;

use std::collections::BTreeMap;

use eventlets_model::{Diagnostic, Place};
use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;

pub(crate) use outline::Outline;

const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The files of an app, by their path within its folder.
pub trait Files {
    /// Refuses a file above `limit_bytes`, and an import that leads out of the app.
    fn read(&self, name: &str, limit_bytes: usize, is_import: bool) -> Result<Vec<u8>, String>;

    /// The path as the user would write it.
    fn path_of(&self, name: &str) -> String;
}

pub(crate) struct Module {
    /// The path as the user would write it.
    path: String,
    pub text: String,
    /// What to add to the text for QuickJS, by ascending offset. None holds a line end.
    insertions: Vec<(usize, String)>,
    imports: Vec<(String, usize)>,
    pub outline: Outline,
    /// The fields of an instance that the code names.
    fields: Vec<String>,
}

impl Module {
    pub fn place(&self, offset: usize) -> Place {
        Place::in_source(&self.path, &self.text, offset)
    }

    pub fn runnable_text(&self) -> String {
        let mut runnable = String::new();
        let mut copied = 0;
        for (offset, insertion) in &self.insertions {
            runnable.extend([&self.text[copied..*offset], insertion]);
            copied = *offset;
        }
        runnable + &self.text[copied..]
    }

    /// The place in the user's text of a line and byte column in the runnable text.
    fn place_of_position(&self, line: usize, column: usize) -> Place {
        let line_start: usize =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let mut offset = line_start + column.saturating_sub(1);
        for (at, insertion) in self.insertions.iter().filter(|(at, _)| *at >= line_start) {
            if *at < offset {
                offset = offset.saturating_sub(insertion.len()).max(*at);
            }
        }
        let line_end = self.text[line_start..].find('\n').map_or(self.text.len(), |len| line_start + len);
        self.place(offset.min(line_end))
    }

    fn parse(path: String, name: &str, text: String) -> Result<Self, Diagnostic> {
        let (insertions, imports, outline, fields) = Default::default();
        let mut module = Self { path, text, insertions, imports, outline, fields };
        if name.ends_with(".json") {
            module.insertions.push((0, "export default ".to_owned()));
            return Ok(module);
        }
        // The parser recurses without a limit, so it gets stack for the deepest text of this length.
        let stack_bytes = (8 << 20) + (module.text.len() * 4096).min(1 << 30);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(stack_bytes)
                .spawn_scoped(scope, || module.analyze(name));
            let failed = || Diagnostic::new(format!("{name}: cannot parse the file"));
            thread.map_err(|_| failed())?.join().map_err(|_| failed())?
        })?;
        Ok(module)
    }

    fn analyze(&mut self, name: &str) -> Result<(), Diagnostic> {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &self.text, SourceType::mjs()).parse();
        let built = SemanticBuilder::new()
            .with_build_nodes(true)
            .with_check_syntax_error(true)
            .build(&parsed.program);
        if let Some(error) = parsed.diagnostics.iter().chain(built.diagnostics.iter()).next() {
            let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
            let offset = label.map_or(0, |label| label.offset() as usize);
            return Err(Diagnostic::at(self.place(offset), format!("syntax error: {}", error.message)));
        }
        self.insertions = share::insertions(&built.semantic, name);
        for (span, function) in stores::spans(&built.semantic) {
            self.insertions.push((span.start as usize, format!("{function}(")));
            self.insertions.push((span.end as usize, ")".to_owned()));
        }
        // A file may end right after an expression, whose parenthesis must close first.
        self.insertions.sort_by_key(|(offset, text)| (*offset, text != ")"));
        self.outline = Outline::of(&built.semantic);
        self.fields = fields::named_in(&built.semantic);
        let requests = parsed.module_record.requested_modules.iter();
        self.imports = requests.map(|(name, uses)| (name.to_string(), uses[0].span.start as usize)).collect();
        self.imports.sort_by_key(|(_, offset)| *offset);
        Ok(())
    }
}

/// A module is named by its path within the app's folder, with `/`.
pub(crate) struct Sources {
    pub entry: String,
    modules: BTreeMap<String, Module>,
}

impl Sources {
    pub fn read(files: &dyn Files, entry: &str) -> Result<Self, Diagnostic> {
        let mut modules = BTreeMap::new();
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
                let import =
                    resolve(&name, specifier).map_err(|cause| Diagnostic::at(place.clone(), cause))?;
                pending.push((import, Some(place)));
            }
            modules.insert(name, module);
        }
        Ok(Self { entry: entry.to_owned(), modules })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.modules.keys().map(String::as_str)
    }

    pub fn fingerprint(&self) -> u64 {
        self.modules
            .values()
            .fold(0, |seed, module| xxhash_rust::xxh3::xxh3_64_with_seed(module.text.as_bytes(), seed))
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

/// The name of the module that `importer` means by `specifier`.
pub(crate) fn resolve(importer: &str, specifier: &str) -> Result<String, String> {
    if !specifier.starts_with("./") && !specifier.starts_with("../") {
        return Err(format!(
            "cannot import {specifier:?}: an eventlet imports only files of its app, like \"./lib/x.js\""
        ));
    }
    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.pop();
    for part in specifier.split('/') {
        match part {
            "." | "" => {}
            ".." if parts.pop().is_none() => {
                return Err(format!("cannot import {specifier:?}: it is outside the app's folder"));
            }
            ".." => {}
            _ => parts.push(part),
        }
    }
    if ![".js", ".mjs", ".json"].iter().any(|extension| specifier.ends_with(extension)) {
        return Err(format!("cannot import {specifier:?}: the name must end in .js, .mjs or .json"));
    }
    Ok(parts.join("/"))
}

fn read_text(files: &dyn Files, name: &str, is_import: bool) -> Result<String, String> {
    let bytes = files.read(name, MAX_SOURCE_BYTES, is_import)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not UTF-8 text; save it as UTF-8".to_owned());
    }
    // A line ends the same way for QuickJS and for our messages, as it does within a template.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
