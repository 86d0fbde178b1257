//! The processes of an app, and the stream tasks that other engines have registered.

use std::sync::Arc;

use eventlets_connect::Settings;
use eventlets_engine::{Contexts, Watch};
use eventlets_expr::Filter;
use eventlets_js::{Budget, Files, Module};
use eventlets_model::Diagnostic;
use eventlets_process::{Findings, MAX_MODEL_BYTES, Processes, Surroundings};

use super::tree::Tree;

/// The app's files, and one more that has the scripts of a model and is shown as that.
struct WithScripts<'a> {
    tree: &'a dyn Tree,
    path: &'a str,
    module: String,
}

const MODULE: &str = "(scripts).js";

impl Files for WithScripts<'_> {
    fn read(&self, name: &str, limit_bytes: usize, is_import: bool) -> Result<Vec<u8>, String> {
        match name {
            MODULE if self.module.len() > limit_bytes => {
                Err(format!("its scripts are larger than the limit of {} MiB", limit_bytes >> 20))
            }
            MODULE => Ok(self.module.clone().into()),
            _ => self.tree.read(name, limit_bytes, is_import),
        }
    }

    fn path_of(&self, name: &str) -> String {
        if name == MODULE { self.path.to_owned() } else { self.tree.path_of(name) }
    }
}

/// Adds the file to `models`, which are searched for patterns.
pub(super) fn read(
    processes: &mut Processes,
    models: &mut Vec<(String, Vec<u8>)>,
    tree: &dyn Tree,
    name: &str,
    (budget, watch): (Budget, &Arc<Watch>),
) -> Findings {
    let (path, mut findings) = (tree.path_of(name), Findings::default());
    let compile = &mut |path: &str, module: String, names: &[String]| {
        let module = Module::load(&WithScripts { tree, path, module }, MODULE, budget, watch)?;
        names.iter().map(|name| module.function(name).map_err(Diagnostic::new)).collect()
    };
    let bytes = tree
        .read(name, MAX_MODEL_BYTES, false)
        .map_err(|cause| Diagnostic::new(format!("cannot read {path}: {cause}")));
    let result = bytes.and_then(|bytes| {
        processes.add(&path, &bytes, compile, &mut findings).map(|()| models.push((path, bytes)))
    });
    findings.errors.extend(result.err());
    findings
}

pub(super) fn surroundings<'a>(settings: &'a Settings, contexts: Option<&'a Contexts>) -> Surroundings<'a> {
    let declared =
        contexts.into_iter().flat_map(|contexts| &contexts.root_types).map(|root| root.name.as_str());
    Surroundings {
        services: settings.services.keys().map(String::as_str).collect(),
        incoming_types: settings
            .sources
            .values()
            .filter_map(|source| source.event_type.as_deref())
            .chain(declared)
            .collect(),
        outgoing_filters: settings
            .sinks
            .values()
            .filter_map(|sink| Filter::parse(&sink.filter).ok())
            .collect(),
    }
}
