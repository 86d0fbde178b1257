//! Files of Turtle and RDF/XML.

use std::fmt::Display;

use eventlets_markup::xml;
use eventlets_model::{Diagnostic, Place};
use hashbrown::HashMap;
use oxrdf::{BlankNode, NamedOrBlankNode, Term, Triple};
use oxrdfxml::RdfXmlParser;
use oxttl::TurtleParser;

use crate::vocabulary::BASE;

const MAX_EXPANDED_BYTES: usize = 1 << 30;

pub(super) struct File {
    pub path: String,
    pub text: String,
    pub triples: Vec<Triple>,
    pub prefixes: Vec<(String, String)>,
}

pub fn is_knowledge(name: &str) -> bool {
    let extension = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
    ["ttl", "n3", "nt", "rdf", "owl", "rdfs"].contains(&extension.as_str())
}

/// An `.owl` file can be either, and Turtle can start with an IRI.
fn is_xml(text: &str) -> bool {
    let first = text.split('>').next().unwrap_or_default();
    first.starts_with("<?")
        || first.starts_with("<!")
        || first.starts_with('<') && first.contains(char::is_whitespace)
}

/// Ontologies abbreviate with entities, which the parser would expand without a bound.
fn has_modest_entities(text: &str) -> bool {
    let values = Vec::from_iter(text.split("<!ENTITY").skip(1).filter_map(|rest| rest.split('"').nth(1)));
    let nested: usize = values.iter().filter(|value| value.contains('&')).map(|value| value.len()).sum();
    let longest = nested + values.iter().map(|value| value.len()).max().unwrap_or(0);
    values.iter().all(|value| value.matches('&').count() <= 1)
        && longest.saturating_mul(text.matches('&').count()) <= MAX_EXPANDED_BYTES
}

/// With all else on the same lines.
fn without_entities(text: &str) -> String {
    let Some((before, rest)) = text.split_once("<!DOCTYPE") else { return text.to_owned() };
    let subset = rest.find(['[', '>']).filter(|&at| rest[at..].starts_with('[')).and_then(|_| rest.find(']'));
    let end = subset.map_or(rest.find('>'), |at| Some(at + rest[at..].find('>')?)).map_or(0, |at| at + 1);
    [before, &"\n".repeat(rest[..end].matches('\n').count()), &rest[end..].replace('&', "_")].concat()
}

impl File {
    /// Its blank nodes are numbered in order, so that results are the same each time.
    pub fn read(path: &str, bytes: &[u8], number: usize) -> Result<Self, Diagnostic> {
        let unreadable = |cause: &dyn Display| Diagnostic::new(format!("cannot read {path}: {cause}"));
        let lead = bytes.iter().take_while(|byte| byte.is_ascii_whitespace()).map(|&byte| char::from(byte));
        let body = xml::decode(bytes).map_err(|cause| unreadable(&cause))?;
        let text = if is_xml(&body) { body } else { String::from_iter(lead) + &body };
        let at = |offset: u64, kind: &str, cause: &dyn Display| {
            Diagnostic::at(
                Place::in_source(path, &text, offset as usize),
                format!("this is not {kind}: {cause}"),
            )
        };
        let owned = |(name, iri): (&str, &str)| (name.to_owned(), iri.to_owned());
        let (mut triples, mut prefixes) = (Vec::new(), Vec::new());
        if !is_xml(&text) {
            let parser = TurtleParser::new().with_base_iri(BASE).map_err(|error| unreadable(&error))?;
            let mut parser = parser.for_slice(&text);
            for triple in &mut parser {
                triples.push(
                    triple.map_err(|error| at(error.location().start.offset, "Turtle", &error.message()))?,
                );
            }
            prefixes.extend(parser.prefixes().map(owned));
        } else if has_modest_entities(&text) {
            // The parser takes a file that was cut off for a whole one.
            xml::parse(path, &without_entities(&text))?;
            let parser = RdfXmlParser::new().with_base_iri(BASE).map_err(|error| unreadable(&error))?;
            let mut parser = parser.for_slice(&text);
            while let Some(triple) = parser.next() {
                triples.push(triple.map_err(|error| at(parser.buffer_position(), "RDF/XML", &error))?);
                prefixes.extend(parser.prefixes().filter(|_| triples.len() == 1).map(owned));
            }
        } else {
            return Err(unreadable(&"its entities multiply; write them out"));
        }
        let mut labels = HashMap::new();
        let mut relabel = |node: &mut BlankNode| {
            let next = labels.len();
            let label = labels.entry(node.clone()).or_insert(next);
            *node = BlankNode::new_unchecked(format!("k{number}_{label}"));
        };
        for Triple { subject, object, .. } in &mut triples {
            if let NamedOrBlankNode::BlankNode(node) = subject {
                relabel(node);
            }
            if let Term::BlankNode(node) = object {
                relabel(node);
            }
        }
        prefixes.sort();
        Ok(Self { path: path.to_owned(), text, triples, prefixes })
    }
}
