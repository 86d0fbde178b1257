//! Drawn patterns, stream SPARQL and discovery.

mod discovery;
mod drawings;
mod random;
mod sparql;

use crate::processes::{definitions, flows};

pub const PREFIXES: &str = "@prefix sosa: <http://www.w3.org/ns/sosa/> . @prefix ev: <urn:eventlets:rdf:> . \
    @prefix attr: <urn:eventlets:attribute:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . \
    @prefix owl: <http://www.w3.org/2002/07/owl#> .\n";

/// An element with one of our extensions, such as `input type="A"`.
pub fn element(tag: &str, id: &str, extension: &str, content: &str) -> String {
    format!("<{tag} id=\"{id}\"><extensionElements><ev:{extension}/></extensionElements>{content}</{tag}>\n")
}

pub fn input(id: &str, settings: &str) -> String {
    element("intermediateCatchEvent", id, &format!("input {settings}"), "")
}

pub fn link(from: &str, to: &str, extension: &str) -> String {
    let ends = format!("<sequenceFlow sourceRef=\"{from}\" targetRef=\"{to}\"");
    element("sequenceFlow", &format!("{from}_{to}"), extension, "").replacen("<sequenceFlow", &ends, 1)
}

/// The pattern `P`. What the chains name and the elements lack is `end`, a gateway `and…` or `or…`, or an input whose type is its id in capitals.
pub fn drawing(settings: &str, elements: &str, chains: &str) -> String {
    let named = std::collections::BTreeSet::from_iter(chains.split([' ', '>']));
    let lacking =
        named.into_iter().filter(|id| !id.is_empty() && !elements.contains(&format!(" id=\"{id}\"")));
    let made = lacking.map(|id| match id {
        "end" => "<endEvent id=\"end\" name=\"Found\"/>\n".to_owned(),
        _ if id.starts_with("and") => format!("<parallelGateway id=\"{id}\"/>\n"),
        _ if id.starts_with("or") => format!("<exclusiveGateway id=\"{id}\"/>\n"),
        _ => input(id, &format!("type=\"{}\"", id.to_uppercase())),
    });
    definitions(&element(
        "process",
        "P",
        &format!("pattern {settings}"),
        &format!("\n{elements}{}{}", String::from_iter(made), flows(chains)),
    ))
}
