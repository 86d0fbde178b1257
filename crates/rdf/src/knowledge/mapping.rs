//! What a sensor's events become: trees of triples with holes.

use eventlets_model::{Path, did_you_mean};
use oxrdf::{BlankNode, Term as Rdf};

use super::graph::Graph;
use crate::term::Term;
use crate::vocabulary::{ATTR, EV, decoded};

const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 256;
const HOLES: [&str; 4] = ["sensor", "property", "feature", "time"];

#[derive(Clone, Debug)]
pub(crate) enum Object {
    Constant(Term),
    Attribute(Path),
    /// Each text is followed by an attribute, but the last.
    Iri(Vec<(String, Option<Path>)>),
    Sensor,
    Property,
    Feature,
    Time,
    Node(Template),
}

/// The predicates and objects of a node that each event has anew.
#[derive(Clone, Debug, Default)]
pub(crate) struct Template(pub Vec<(Term, Object)>);

impl Template {
    /// For a sensor whose description has none: an observation in the vocabulary that it is described in.
    pub(super) fn observation(is_old: bool) -> Self {
        let value = Object::Attribute(Path::dotted("value"));
        let names = match is_old {
            true => [
                "oldssn:Observation",
                "oldssn:observedBy",
                "oldssn:observedProperty",
                "oldssn:featureOfInterest",
                "sao:hasValue",
                "oldssn:observationResultTime",
            ],
            false => [
                "sosa:Observation",
                "sosa:madeBySensor",
                "sosa:observedProperty",
                "sosa:hasFeatureOfInterest",
                "sosa:hasSimpleResult",
                "sosa:resultTime",
            ],
        };
        let [class, predicates @ ..] = names.map(Term::iri);
        let rest = predicates.into_iter().zip([
            Object::Sensor,
            Object::Property,
            Object::Feature,
            value,
            Object::Time,
        ]);
        Self([(Term::iri("rdf:type"), Object::Constant(class))].into_iter().chain(rest).collect())
    }

    /// Adds its nodes to `nodes`.
    pub(super) fn read(
        graph: &Graph,
        node: &Rdf,
        depth: usize,
        nodes: &mut Vec<BlankNode>,
    ) -> Result<Self, String> {
        let Rdf::BlankNode(blank) = node else {
            return Err("has an ev:mapping that is no blank node; write it in [ ]".to_owned());
        };
        nodes.push(blank.clone());
        if depth > MAX_DEPTH || nodes.len() > MAX_NODES {
            return Err(format!(
                "has mappings beyond the limits of {MAX_NODES} nodes and {MAX_DEPTH} levels"
            ));
        }
        let mut members = Vec::new();
        for (predicate, object) in graph.about(node) {
            let object = match &object {
                Rdf::BlankNode(_) => Object::Node(Self::read(graph, &object, depth + 1, nodes)?),
                Rdf::NamedNode(node) if let Some(name) = node.as_str().strip_prefix(ATTR) => {
                    Object::Attribute(Path::dotted(&decoded(name)))
                }
                Rdf::NamedNode(node) if let Some(name) = node.as_str().strip_prefix(EV) => hole(name)?,
                Rdf::Literal(literal) if literal.datatype().as_str().strip_prefix(EV) == Some("iri") => {
                    iri_template(literal.value())?
                }
                _ => Object::Constant(object.into()),
            };
            members.push((Rdf::from(predicate).into(), object));
        }
        Ok(Self(members))
    }
}

fn hole(name: &str) -> Result<Object, String> {
    let objects = [Object::Sensor, Object::Property, Object::Feature, Object::Time];
    let found = HOLES.iter().zip(objects).find(|(known, _)| **known == name).map(|(_, object)| object);
    found.ok_or_else(|| format!("maps to ev:{name}, which is not known{}", did_you_mean(name, HOLES)))
}

fn iri_template(text: &str) -> Result<Object, String> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
    {
        pieces.push((before.to_owned(), Some(Path::dotted(name))));
        rest = after;
    }
    pieces.push((rest.to_owned(), None));
    let sample = Vec::from_iter(pieces.iter().map(|(text, _)| text.as_str())).join("%41");
    match oxrdf::NamedNode::new(sample) {
        Ok(_) => Ok(Object::Iri(pieces)),
        Err(_) => Err(format!("maps to {text:?}, which must be a full IRI with attributes in {{ }}")),
    }
}
