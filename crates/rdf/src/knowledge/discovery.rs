//! Finds sensors by what they observe, and where.

use hashbrown::HashSet;
use oxrdf::{NamedNode, Term};

use super::graph::{Graph, Step, WIDER, named, plain, reversed, text_of};
use super::sensor::{OBSERVES, PROPERTY_OF};
use super::{Knowledge, Sensor};
use crate::vocabulary::{BASE, OLD_SSN, RDFS, SOSA, iri, local_name};

/// From a thing to what it also is.
const IS: [&str; 8] = [
    "rdf:type",
    "owl:sameAs",
    "^owl:sameAs",
    "skos:broader",
    "^skos:narrower",
    "skos:exactMatch",
    "^skos:exactMatch",
    "rdfs:subPropertyOf",
];

/// From a thing to where it is.
const IS_AT: [&str; 15] = [
    "ev:locatedIn",
    "sosa:isHostedBy",
    "^sosa:hosts",
    "sosa:isSampleOf",
    "^sosa:hasSample",
    "^ssn:hasSubSystem",
    "oldssn:onPlatform",
    "^oldssn:attachedSystem",
    "dcterms:isPartOf",
    "^dcterms:hasPart",
    "http://www.loa-cnr.it/ontologies/DUL.owl#hasLocation",
    "http://www.ontologydesignpatterns.org/ont/dul/DUL.owl#hasLocation",
    "http://www.w3.org/2003/01/geo/wgs84_pos#location",
    "http://www.opengis.net/ont/geosparql#sfWithin",
    "http://schema.org/containedInPlace",
];

#[derive(Clone, Copy)]
pub struct Near {
    /// Latitude and longitude.
    pub position: [f64; 2],
    pub radius_m: Option<f64>,
}

impl Near {
    /// Reads `56.15,10.2`, or `56.15,10.2,500` with a radius in metres.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[lat @ -90.0..=90.0, lon @ -180.0..=180.0, ref radius @ ..])
                if matches!(radius, [] | [(0.0..)]) =>
            {
                Ok(Self { position: [lat, lon], radius_m: radius.first().copied() })
            }
            _ => Err("write a latitude, a longitude and perhaps a radius in metres, like 56.15,10.2,500"),
        }
    }

    fn distance_m(self, other: [f64; 2]) -> f64 {
        let [here, there] = [self.position, other].map(|[latitude, longitude]| [longitude, latitude]);
        eventlets_model::unit::metres_on_earth(here, there).round()
    }
}

/// Things are named by IRI, with a prefix, by their last part or by a label.
#[derive(Default)]
pub struct Search<'a> {
    pub observes: Option<&'a str>,
    pub at: Option<&'a str>,
    pub near: Option<Near>,
}

#[derive(serde::Serialize)]
pub struct Found {
    pub sensor: String,
    pub label: String,
    pub observes: Vec<String>,
    pub at: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    pub filter: String,
    pub attributes: Vec<String>,
}

struct Relations<'a> {
    graph: &'a Graph,
    observes: Vec<Step>,
    is: Vec<Step>,
    is_at: Vec<Step>,
}

impl<'a> Relations<'a> {
    fn of(graph: &'a Graph) -> Self {
        let transitive = graph.instances("owl:TransitiveProperty").into_iter().flat_map(NamedNode::try_from);
        let mut is_at = [plain(&IS_AT), plain(&PROPERTY_OF), plain(&["owl:sameAs", "^owl:sameAs"])].concat();
        is_at = graph.implying(is_at);
        // The inverse of a relation that leads outwards is transitive too.
        let others = Vec::from_iter(transitive.filter(|it| is_at.iter().all(|(known, _)| known != it)));
        let has_inverse =
            |it: &NamedNode| graph.implying(vec![(it.clone(), false)]).iter().any(|step| step.1);
        is_at.extend(
            graph.implying(others.into_iter().filter(|it| !has_inverse(it)).map(|it| (it, false)).collect()),
        );
        let is = graph.implying([plain(&IS), plain(&WIDER)].concat());
        Self { graph, observes: graph.implying(plain(&OBSERVES)), is, is_at }
    }

    /// What it observes, and the features of the observations that are known of it.
    fn subjects(&self, sensor: &Term) -> [Vec<Term>; 2] {
        let made = self
            .graph
            .next(sensor, &plain(&["^sosa:madeBySensor", "sosa:madeObservation", "^oldssn:observedBy"]));
        let of = plain(&["sosa:hasFeatureOfInterest", "oldssn:featureOfInterest"]);
        [
            self.graph.next(sensor, &self.observes),
            made.iter().flat_map(|it| self.graph.next(it, &of)).collect(),
        ]
    }

    /// A property without a label is best known by its class.
    fn property_label(&self, property: &Term) -> Option<String> {
        let is_telling = |class: &Term| {
            let general =
                [SOSA, OLD_SSN, RDFS, &iri("ssn:"), &iri("owl:"), &iri("skos:")].map(|it| format!("<{it}"));
            class.is_named_node() && !general.iter().any(|start| class.to_string().starts_with(start))
        };
        let class = self.graph.objects(property, "rdf:type").into_iter().find(is_telling);
        self.graph
            .label(class.as_ref().filter(|_| self.graph.labels(property).is_empty()).unwrap_or(property))
    }

    fn position(&self, place: &Term) -> Option<[f64; 2]> {
        let about = self.graph.about(place);
        let number = |short: &[&str], long: &str| {
            let is_it = |predicate: &NamedNode| {
                let name = local_name(predicate.as_str()).to_lowercase();
                short.contains(&name.as_str()) || name.ends_with(long) && !name.contains("end")
            };
            let values = about.iter().filter(|(predicate, _)| is_it(predicate));
            values
                .filter_map(|(_, value)| text_of(value)?.trim().parse::<f64>().ok())
                .find(|it| it.is_finite())
        };
        Some([number(&["lat"], "latitude")?, number(&["long", "lon", "lng"], "longitude")?])
    }

    fn describe(
        &self,
        sensor: &Sensor,
        node: &Term,
        properties: &[Term],
        places: &[Term],
        near: Option<Near>,
    ) -> Found {
        let position = places.iter().find_map(|place| self.position(place));
        let at = places.iter().filter(|place| *place != node && !properties.contains(place));
        Found {
            sensor: sensor.name().to_owned(),
            label: self.graph.label(node).unwrap_or_default(),
            observes: properties.iter().filter_map(|it| self.property_label(it)).collect(),
            at: at.filter_map(|place| self.graph.label(place)).take(10).collect(),
            position,
            distance: near.zip(position).map(|(near, position)| near.distance_m(position)),
            filter: sensor.filter.text().to_owned(),
            attributes: Vec::from_iter(sensor.attributes()),
        }
    }
}

impl Knowledge {
    /// Those of exactly that name, or else those that have it in theirs.
    fn called(&self, name: &str) -> Vec<Term> {
        let own = name.split_once(':').into_iter().flat_map(|(prefix, local)| {
            self.prefixes.iter().filter(move |it| it.0 == prefix).map(move |it| format!("{}{local}", it.1))
        });
        let iris = Vec::from_iter(own.chain([iri(name.trim_matches(['<', '>'])), format!("{BASE}{name}")]));
        let fold = |text: &str| String::from_iter(eventlets_model::folded(text));
        let (wanted, labels) = (fold(name), plain(&["rdfs:label", "skos:prefLabel", "skos:altLabel"]));
        let (mut exact, mut partial, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut weigh = |term: oxrdf::TermRef<'_>, text: &str, is_it: bool| match fold(text) {
            text if is_it || text == wanted => exact.push(term.into_owned()),
            text if text.contains(&wanted) => partial.push(term.into_owned()),
            _ => {}
        };
        for quad in self.graph.0.iter().filter(|_| !wanted.is_empty()) {
            for term in [quad.subject.into(), quad.object].into_iter().filter(|term| seen.insert(*term)) {
                if let oxrdf::TermRef::NamedNode(node) = term {
                    weigh(term, &local_name(node.as_str()), iris.iter().any(|iri| iri == node.as_str()));
                }
            }
            if let oxrdf::TermRef::Literal(label) = quad.object
                && labels.iter().any(|(predicate, _)| *predicate == quad.predicate)
            {
                weigh(quad.subject.into(), label.value(), false);
            }
        }
        if exact.is_empty() { partial } else { exact }
    }

    /// In the order of their IRIs, or the nearest first.
    pub fn discover(&self, search: &Search<'_>) -> Vec<Found> {
        let (graph, relations) = (&self.graph, Relations::of(&self.graph));
        let kinds_of = |name: &str| {
            HashSet::<Term>::from_iter(graph.closure(self.called(name), &reversed(&relations.is)))
        };
        let [what, place] = [search.observes, search.at].map(|name| name.map(kinds_of));
        let mut found = Vec::new();
        for sensor in self.sensors() {
            let node = named(&sensor.iri);
            let [properties, features] = relations.subjects(&node);
            if what.as_ref().is_some_and(|all| !properties.iter().chain([&node]).any(|it| all.contains(it))) {
                continue;
            }
            let places =
                graph.closure([&[node.clone()][..], &properties, &features].concat(), &relations.is_at);
            if place.as_ref().is_none_or(|all| places.iter().any(|it| all.contains(it))) {
                found.push(relations.describe(sensor, &node, &properties, &places, search.near));
            }
        }
        if let Some(near) = search.near {
            found.retain(|it| {
                it.distance.is_some_and(|distance| near.radius_m.is_none_or(|radius| distance <= radius))
            });
            found.sort_by_key(|it| it.distance.map(f64::to_bits));
        }
        found
    }
}
