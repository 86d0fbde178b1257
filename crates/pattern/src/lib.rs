//! Event patterns that are drawn in BPMN files, and their translation to stream SPARQL.
//!
//! ```text
//! a process ─► elements and flows ─► regions with a single entry and a single exit ─► a query
//! ```

mod conditions;
mod doubts;
mod drawing;
mod query;
mod regions;

use eventlets_markup::{bpmn, xml};
use eventlets_model::{Diagnostic, Place};
use eventlets_rdf::Knowledge;

use drawing::{Drawing, Refusal};

pub struct Pattern {
    pub id: String,
    pub place: Place,
    pub query: String,
    pub warnings: Vec<Diagnostic>,
}

/// The patterns of a BPMN file. With a knowledge base, their sensors must be in it.
pub fn translate(
    path: &str,
    bytes: &[u8],
    knowledge: Option<&Knowledge>,
) -> Result<Vec<Pattern>, Diagnostic> {
    let text = xml::decode(bytes).map_err(|cause| Diagnostic::new(format!("cannot read {path}: {cause}")))?;
    let document = xml::parse(path, &text)?;
    let place = |element: xml::Element<'_, '_>| Place::in_source(path, &text, element.range().start);
    let explain = |Refusal(element, predicate)| {
        let [id, name] = ["id", "name"].map(|name| xml::attribute(element, name).unwrap_or_default());
        let title = bpmn::title(element.tag_name().name(), id, &xml::on_one_line(name));
        Diagnostic::at(place(element), format!("{title} {predicate}"))
    };
    let translate = |process| {
        let drawing = Drawing::read(process, knowledge)?;
        let query = query::write(&drawing, &regions::of(&drawing, drawing::ROOT)?)?;
        let warnings = doubts::unknown_inputs(&drawing).into_iter().map(explain).collect();
        Ok(Pattern { id: drawing.nodes[drawing::ROOT].id.to_owned(), place: place(process), query, warnings })
    };
    document
        .root_element()
        .children()
        .filter(bpmn::is_pattern)
        .map(|it| translate(it).map_err(explain))
        .collect()
}
