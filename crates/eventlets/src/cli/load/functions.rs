//! Finds the functions that `eventlets.toml` names.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::Watch;
use eventlets_js::{Budget, Module};
use eventlets_model::{Diagnostic, Function, Value, did_you_mean};

use super::tree::Tree;
use crate::native::Compiled;

pub(super) struct Functions<'a> {
    pub tree: &'a dyn Tree,
    pub compiled: &'a [Compiled],
    pub budget: Budget,
    pub watch: &'a Arc<Watch>,
    /// Whether the app is for a server, whose binary may have functions that this one lacks.
    pub is_for_elsewhere: bool,
    pub modules: BTreeMap<String, Module>,
}

struct Elsewhere;

impl Function for Elsewhere {
    fn write(&self, _: [Value<'_>; 3], _: &mut Vec<u8>) -> Result<(), Diagnostic> {
        Err(Diagnostic::new("the function is in another binary"))
    }

    fn fingerprint(&self) -> u64 {
        0
    }
}

impl Functions<'_> {
    /// `FILE#NAME` is in JavaScript, and a bare name in Rust.
    pub fn find(&mut self, name: &str) -> Result<Arc<dyn Function>, String> {
        let Some((file, export)) = name.rsplit_once('#') else { return self.in_rust(name) };
        let file = file.trim_start_matches("./");
        if file.split('/').any(|part| matches!(part, "" | "." | ".."))
            || file.contains('\\')
            || !super::loader::is_script(file)
        {
            return Err(format!("`{file}` must be a script within the app's folder, such as lib/units.js"));
        }
        if !self.modules.contains_key(file) {
            let module =
                Module::load(self.tree, file, self.budget, self.watch).map_err(|error| error.to_string())?;
            self.modules.insert(file.to_owned(), module);
        }
        self.modules[file].function(export)
    }

    fn in_rust(&self, name: &str) -> Result<Arc<dyn Function>, String> {
        let all = || {
            self.compiled.iter().filter_map(|it| {
                if let Compiled::Function(name, function) = it {
                    Some((name.as_str(), function))
                } else {
                    None
                }
            })
        };
        match all().find(|(known, _)| *known == name) {
            Some((_, function)) => Ok(function.clone()),
            None if self.is_for_elsewhere => Ok(Arc::new(Elsewhere)),
            None => Err(match did_you_mean(name, all().map(|(name, _)| name)) {
                hint if hint.is_empty() => format!(
                    "there is no function `{name}`; one in JavaScript is written as \"lib/FILE.js#{name}\""
                ),
                hint => format!("there is no function `{name}`{hint}"),
            }),
        }
    }
}
