//! An event service, as its description has it.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_expr::{Filter, quoted};
use oxrdf::{BlankNode, NamedNode, Term as Rdf};

use super::graph::{Graph, Step, WIDER, named, plain, text_of};
use super::mapping::Template;
use crate::term::Term;
use crate::vocabulary::{local_name, shown};

pub(super) const OBSERVES: [&str; 3] = ["sosa:observes", "^sosa:isObservedBy", "oldssn:observes"];
pub(super) const PROPERTY_OF: [&str; 4] =
    ["ssn:isPropertyOf", "^ssn:hasProperty", "oldssn:isPropertyOf", "^oldssn:hasProperty"];

/// Where to subscribe with WS-BaseNotification.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Producer {
    pub address: String,
    pub topic: Option<String>,
    pub topic_namespace: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub term: Term,
    /// What an event's attribute `property` may call it.
    pub names: Vec<String>,
    pub feature: Term,
}

#[derive(Clone, Debug)]
pub struct Sensor {
    pub iri: String,
    /// Which events are its own.
    pub filter: Filter,
    pub producer: Option<Producer>,
    /// Whether its events cannot name it by the last part of its IRI, though it has no `ev:filter`.
    pub(crate) has_namesake: bool,
    pub(crate) properties: Vec<Property>,
    pub(crate) mappings: Vec<Template>,
}

impl Sensor {
    /// Its IRI as it was written, if that was relative.
    pub fn name(&self) -> &str {
        shown(&self.iri)
    }

    /// The attributes that its mappings read.
    pub fn attributes(&self) -> BTreeSet<String> {
        let (mut names, mut open) = (BTreeSet::new(), Vec::from_iter(&self.mappings));
        while let Some(template) = open.pop() {
            for (_, object) in &template.0 {
                match object {
                    super::Object::Attribute(path) => _ = names.insert(path.to_string()),
                    super::Object::Iri(pieces) => {
                        names.extend(pieces.iter().flat_map(|it| &it.1).map(|it| it.to_string()))
                    }
                    super::Object::Property if self.properties.len() > 1 => {
                        _ = names.insert("property".to_owned())
                    }
                    super::Object::Node(inner) => open.push(inner),
                    _ => {}
                }
            }
        }
        names
    }
}

struct Reader<'a> {
    graph: &'a Graph,
    observes: Vec<Step>,
    property_of: Vec<Step>,
    /// How many sensors have each as the last part of their IRI.
    endings: BTreeMap<String, usize>,
}

impl Reader<'_> {
    fn property(&self, node: Rdf) -> Property {
        let classes = self.graph.objects(&node, "rdf:type");
        let iris = [&node].into_iter().chain(&classes).cloned().flat_map(NamedNode::try_from);
        let names = iris
            .flat_map(|iri| [local_name(iri.as_str()), iri.into_string()])
            .chain(self.graph.labels(&node));
        let feature = self.graph.next(&node, &self.property_of).into_iter().next();
        Property {
            names: names.collect(),
            feature: feature.map(Term::from).unwrap_or_default(),
            term: node.into(),
        }
    }

    fn sensor(&self, iri: &str, templates: &mut Vec<BlankNode>) -> Result<Sensor, String> {
        let (graph, node) = (self.graph, Rdf::from(NamedNode::new_unchecked(iri)));
        let classes = graph.closure(graph.objects(&node, "rdf:type"), &plain(&WIDER));
        // What it does not say itself, its nearest class does.
        let values = |name: &str| {
            let mut all = [&node].into_iter().chain(&classes).map(|owner| graph.objects(owner, name));
            all.find(|values| !values.is_empty()).unwrap_or_default()
        };
        let text = |name: &str| match &values(name)[..] {
            [] => Ok(None),
            [Rdf::NamedNode(node)] => Ok(Some(node.as_str().to_owned())),
            [only] if let Some(text) = text_of(only) => Ok(Some(text)),
            _ => Err(format!("must have one {name}, as text")),
        };
        let (topic, topic_namespace) = (text("ev:topic")?, text("ev:topicNamespace")?);
        let producer = text("ev:producer")?.map(|address| Producer { address, topic, topic_namespace });
        if producer
            .as_ref()
            .is_some_and(|it| !["http://", "https://"].iter().any(|start| it.address.starts_with(start)))
        {
            return Err("has an ev:producer that is no http or https address".to_owned());
        }
        let ending = Some(local_name(iri)).filter(|ending| self.endings.get(ending) == Some(&1));
        let has_namesake = ending.is_none() && values("ev:filter").is_empty() && producer.is_none();
        let names = BTreeSet::from_iter([shown(iri)].into_iter().chain(ending.as_deref()).map(quoted));
        let mut by_name = format!("sensor IN ({})", Vec::from_iter(names).join(", "));
        if let Some(Ok(number)) = ending.map(|ending| ending.parse::<u32>()) {
            by_name += &format!(" OR sensor = {number}");
        }
        let filter = Filter::parse(&text("ev:filter")?.unwrap_or(by_name))
            .map_err(|error| format!("has an ev:filter that cannot be read: {error}"))?;
        if filter.is_xpath() {
            return Err("has XPath as its ev:filter, which must be a selector".to_owned());
        }
        let mut nodes = Vec::new();
        let mappings =
            values("ev:mapping").into_iter().map(|root| Template::read(graph, &root, 0, &mut nodes));
        let mut mappings = mappings.collect::<Result<Vec<_>, _>>()?;
        templates.append(&mut nodes);
        if mappings.is_empty() {
            let is_old = classes.contains(&named("oldssn:Sensor"))
                || !graph.objects(&node, "oldssn:observes").is_empty();
            mappings.push(Template::observation(is_old));
        }
        let properties = graph.next(&node, &self.observes).into_iter().map(|it| self.property(it)).collect();
        Ok(Sensor { iri: iri.to_owned(), filter, producer, has_namesake, properties, mappings })
    }
}

/// Adds the nodes of mappings to `templates`. An error has the sensor's IRI.
pub(super) fn all(graph: &Graph, templates: &mut Vec<BlankNode>) -> Result<Vec<Sensor>, (String, String)> {
    let [observes, property_of] = [&OBSERVES[..], &PROPERTY_OF].map(|names| graph.implying(plain(names)));
    let mut nodes = [graph.instances("sosa:Sensor"), graph.instances("oldssn:Sensor")].concat();
    for (predicate, is_back) in observes.iter().chain(&plain(&["ev:filter", "ev:mapping", "ev:producer"])) {
        let quads = graph.0.quads_for_predicate(predicate);
        let described = quads.map(|quad| if *is_back { quad.object } else { quad.subject.into() });
        // Each only once, as looking at one takes as long as it has triples.
        for node in hashbrown::HashSet::<_>::from_iter(described).into_iter().map(|node| node.into_owned()) {
            let members = NamedNode::try_from(node.clone()).map(|class| graph.instances(class.as_str()));
            let members = members.unwrap_or_default();
            let is_class = !members.is_empty() || !graph.objects(&node, "rdfs:subClassOf").is_empty();
            nodes.extend(if is_class { members } else { vec![node] });
        }
    }
    let iris =
        BTreeSet::from_iter(nodes.into_iter().flat_map(NamedNode::try_from).map(NamedNode::into_string));
    let mut endings = BTreeMap::new();
    iris.iter().for_each(|iri| *endings.entry(local_name(iri)).or_default() += 1);
    let reader = Reader { graph, observes, property_of, endings };
    iris.into_iter().map(|iri| reader.sensor(&iri, templates).map_err(|cause| (iri, cause))).collect()
}
