//! The IRIs that mean something here.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Relative IRIs, in queries and descriptions alike, are resolved against it.
pub const BASE: &str = "urn:eventlets:app/";
pub const ATTR: &str = "urn:eventlets:attribute:";
pub const JSON: &str = "urn:eventlets:json:";
pub const EV: &str = "urn:eventlets:rdf:";
pub const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
pub const RDFS: &str = "http://www.w3.org/2000/01/rdf-schema#";
pub const OWL: &str = "http://www.w3.org/2002/07/owl#";
pub const SOSA: &str = "http://www.w3.org/ns/sosa/";
pub const OLD_SSN: &str = "http://purl.oclc.org/NET/ssnx/ssn#";

/// A query need not declare them.
pub const PREFIXES: [(&str, &str); 13] = [
    ("attr", ATTR),
    ("dcterms", "http://purl.org/dc/terms/"),
    ("ev", EV),
    ("json", JSON),
    ("oldssn", OLD_SSN),
    ("owl", OWL),
    ("rdf", RDF),
    ("rdfs", RDFS),
    ("sao", "http://purl.oclc.org/NET/sao/"),
    ("skos", "http://www.w3.org/2004/02/skos/core#"),
    ("sosa", SOSA),
    ("ssn", "http://www.w3.org/ns/ssn/"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

/// A name with one of the [`PREFIXES`] in full. Any other stays as it is.
pub fn iri(name: &str) -> String {
    let expand = |(prefix, local): (&str, &str)| {
        PREFIXES.iter().find(|(known, _)| *known == prefix).map(|(_, start)| format!("{start}{local}"))
    };
    name.split_once(':').and_then(expand).unwrap_or_else(|| name.to_owned())
}

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn local_name(iri: &str) -> String {
    decoded(iri.trim_end_matches(['/', '#']).rsplit(['/', '#', ':']).next().unwrap_or(iri))
}

/// As it was written, if that was relative.
pub fn shown(iri: &str) -> &str {
    iri.strip_prefix(BASE).unwrap_or(iri)
}

/// How a query writes the predicate of an attribute, or of its whole value.
pub fn attribute_name(name: &str, is_whole: bool) -> String {
    let (local, (prefix, start)) = (encoded(name), if is_whole { ("json", JSON) } else { ("attr", ATTR) });
    match local.starts_with(['-', '.']) || local.ends_with('.') {
        true => format!("<{start}{local}>"),
        false => format!("{prefix}:{local}"),
    }
}

/// How a query writes the stream of the events of a type.
pub fn stream_name(event_type: &str) -> String {
    let local = encoded(event_type);
    format!("<{}>", if local.starts_with('.') { local.replace('.', "%2E") } else { local })
}
