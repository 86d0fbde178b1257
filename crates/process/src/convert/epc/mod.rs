//! Event-driven process chains in EPML, as BPMN.

mod chain;
mod mapping;
mod shaping;

use std::collections::BTreeMap;

use eventlets_model::{Diagnostic, Place};
use hashbrown::{HashMap, HashSet};

use crate::model::{BPMN, Findings, OURS};
use crate::xml::{self, Document, Element, Tag};

/// What all the chains of a file share.
struct Converter<'a> {
    path: &'a str,
    text: &'a str,
    findings: &'a mut Findings,
    /// By each id that has been given out, where in the EPML its element is.
    offsets: HashMap<String, usize>,
    /// Messages, signals and resources, by their tag and name.
    shared: BTreeMap<(&'static str, String), String>,
    /// The names of the events that stream tasks raise in loops.
    raised: HashSet<String>,
}

impl Converter<'_> {
    fn warn(&mut self, offset: usize, message: String) {
        self.findings.warn(|| {
            let place = Place::in_source(self.path, self.text, offset);
            Diagnostic::at(
                Place { line_text: place.line_text.filter(|line| line.len() < 2000), ..place },
                message,
            )
        });
    }

    fn new_id(&mut self, wanted: &str, offset: usize) -> String {
        let stem = xml::as_name(wanted);
        // The diagram makes ids of its own from these.
        let is_free = |id: &String| {
            !self.offsets.contains_key(id)
                && !["_di", "_plane", "_diagram"].iter().any(|end| id.ends_with(end))
        };
        let id = [stem.clone()]
            .into_iter()
            .chain((2..4).chain(self.offsets.len()..).map(|number| format!("{stem}_{number}")))
            .find(is_free)
            .unwrap_or(stem);
        self.offsets.insert(id.clone(), offset);
        id
    }

    fn shared_id(&mut self, tag: &'static str, name: &str, offset: usize) -> String {
        let known = self.shared.get(&(tag, name.to_owned())).cloned();
        let id = known.unwrap_or_else(|| self.new_id(&format!("{tag}_{name}"), offset));
        self.shared.entry((tag, name.to_owned())).or_insert(id).clone()
    }
}

/// Also gives, by id, where in the EPML each element comes from.
pub(super) fn convert(
    path: &str,
    document: &Document<'_>,
    findings: &mut Findings,
) -> Result<(String, HashMap<String, usize>), Diagnostic> {
    let (offsets, shared, raised) = Default::default();
    let mut converter = Converter { path, text: document.input_text(), findings, offsets, shared, raised };
    let is_epc = |element: &Element<'_, '_>| element.is_element() && element.tag_name().name() == "epc";
    let mut chains = document
        .descendants()
        .filter(is_epc)
        .map(|epc| converter.read(epc))
        .collect::<Result<Vec<_>, _>>()?;
    if chains.is_empty() {
        return Err(Diagnostic::new(format!("{path} has no `epc` element")));
    }
    chains.iter_mut().for_each(|chain| converter.raised.extend(chain.open_loops()));
    let processes: Vec<_> = chains.into_iter().map(|chain| converter.process(chain)).collect();
    let shared =
        converter.shared.iter().map(|((tag, name), id)| Tag::new(tag).with("id", id).with("name", name));
    let root = Tag::new("definitions")
        .with("xmlns", BPMN)
        .with("xmlns:ev", OURS)
        .with("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
    Ok((
        root.with("targetNamespace", "urn:eventlets:models").holding(shared).holding(processes).document(),
        converter.offsets,
    ))
}
