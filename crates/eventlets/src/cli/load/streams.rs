//! The knowledge base of an app, its stream queries and its drawn patterns.

use eventlets_engine::Prototype;
use eventlets_model::{Diagnostic, Place};
use eventlets_process::Findings;
use eventlets_rdf::{Knowledge, MAX_KNOWLEDGE_BYTES, Sensing, Source, is_knowledge};

use super::tree::Tree;

const FOLDER: &str = "knowledge";

#[derive(Default)]
pub(super) struct Streams {
    pub sensing: Sensing,
    /// The path, stem and text of each `.rq` file.
    pub queries: Vec<(String, String, String)>,
    /// The path and content of each BPMN file.
    pub models: Vec<(String, Vec<u8>)>,
}

pub(super) fn knowledge(tree: &dyn Tree, warnings: &mut Vec<Diagnostic>) -> Result<Knowledge, Diagnostic> {
    let inside =
        tree.folder(FOLDER).map_err(Diagnostic::new)?.into_iter().map(|name| format!("{FOLDER}/{name}"));
    let mut files = Vec::new();
    for name in tree.entries().into_iter().filter(|name| is_knowledge(name)).chain(inside) {
        let path = tree.path_of(&name);
        if is_knowledge(&name) || name.ends_with(".xml") {
            let unreadable = |cause| Diagnostic::new(format!("cannot read {path}: {cause}"));
            files.push((path.clone(), tree.read(&name, MAX_KNOWLEDGE_BYTES, false).map_err(unreadable)?));
        } else {
            warnings.push(Diagnostic::new(format!(
                "{path} is not used: knowledge is in .ttl, .n3, .nt, .rdf or .owl files"
            )));
        }
    }
    Knowledge::read(&files)
}

impl Streams {
    /// That is enough for an app, as patterns are drawn over the sensors of the one that is deployed.
    pub fn describes_sensors(&self) -> bool {
        !self.sensing.knowledge.sensors().is_empty()
    }

    pub fn compile(&mut self, prototypes: &mut Vec<Prototype>, findings: &mut Findings) {
        let Self { sensing, queries, models } = self;
        let mut add = |sensing: &mut Sensing, source: &Source<'_>, findings: &mut Findings| match sensing
            .compile(source)
        {
            Ok((prototype, warnings)) => {
                prototypes.push(prototype);
                findings.warnings.extend(warnings.into_iter().take(20));
            }
            Err(error) => findings.errors.push(error),
        };
        for (path, name, text) in queries.drain(..) {
            let place = &|offset| Place::in_source(&path, &text, offset);
            add(sensing, &Source { name: &name, text: &text, place }, findings);
        }
        for (path, bytes) in models.drain(..) {
            let patterns = eventlets_pattern::translate(&path, &bytes, Some(&sensing.knowledge));
            for pattern in patterns.map_err(|error| findings.errors.push(error)).unwrap_or_default() {
                findings.warnings.extend(pattern.warnings);
                add(
                    sensing,
                    &Source { name: &pattern.id, text: &pattern.query, place: &|_| pattern.place.clone() },
                    findings,
                );
            }
        }
    }
}
