//! The ontologies and sensor descriptions of an app.

mod discovery;
mod graph;
mod mapping;
mod read;
mod sensor;

use eventlets_model::{Diagnostic, Place, did_you_mean};
use oxrdf::{GraphNameRef, Quad, QuadRef};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use discovery::{Found, Near, Search};
pub(crate) use mapping::{Object, Template};
pub use read::is_knowledge;
pub(crate) use sensor::Property;
pub use sensor::{Producer, Sensor};

use crate::vocabulary::{BASE, EV, local_name, shown};
use graph::Graph;
use read::File;

const PREDICATES: [&str; 6] = ["filter", "mapping", "producer", "topic", "topicNamespace", "locatedIn"];

#[derive(Default)]
pub struct Knowledge {
    pub(crate) graph: Graph,
    /// By their IRIs.
    sensors: Vec<Sensor>,
    prefixes: Vec<(String, String)>,
    pub(crate) fingerprint: u64,
}

/// Where a word is first written, as triples do not remember their place.
fn place_of(files: &[File], word: &str) -> Option<Place> {
    files.iter().find_map(|file| Some(Place::in_source(&file.path, &file.text, file.text.find(word)?)))
}

impl Knowledge {
    /// Takes the path and content of each file.
    pub fn read(sources: &[(String, Vec<u8>)]) -> Result<Self, Diagnostic> {
        let (mut knowledge, mut files) = (Self::default(), Vec::new());
        for (number, (path, bytes)) in sources.iter().enumerate() {
            let mut file = File::read(path, bytes, number)?;
            for triple in std::mem::take(&mut file.triples) {
                if let Some(name) = triple.predicate.as_str().strip_prefix(EV)
                    && !PREDICATES.contains(&name)
                {
                    let place = place_of(&[file], &format!(":{name}"));
                    let message = format!("ev:{name} is not known{}", did_you_mean(name, PREDICATES));
                    return Err(Diagnostic::at(place, message));
                }
                knowledge.graph.0.insert(triple.as_ref().in_graph(GraphNameRef::DefaultGraph));
            }
            knowledge.fingerprint = xxh3_64_with_seed(bytes, knowledge.fingerprint);
            knowledge.prefixes.append(&mut file.prefixes);
            files.push(file);
        }
        let mut templates = Vec::new();
        knowledge.sensors = sensor::all(&knowledge.graph, &mut templates).map_err(|(iri, cause)| {
            let message = format!("the sensor <{}> {cause}", shown(&iri));
            Diagnostic::at(place_of(&files, &local_name(&iri)), message)
        })?;
        // A mapping says what events become, and states no fact itself.
        for node in templates {
            let quads: Vec<Quad> =
                knowledge.graph.0.quads_for_subject(&node).map(QuadRef::into_owned).collect();
            quads.iter().for_each(|quad| _ = knowledge.graph.0.remove(quad));
        }
        Ok(knowledge)
    }

    pub fn sensors(&self) -> &[Sensor] {
        &self.sensors
    }

    /// By its IRI, which may be relative.
    pub fn sensor(&self, iri: &str) -> Option<&Sensor> {
        let find = |iri: &str| self.sensors.binary_search_by(|sensor| sensor.iri.as_str().cmp(iri)).ok();
        find(iri).or_else(|| find(&format!("{BASE}{iri}"))).map(|index| &self.sensors[index])
    }

    /// "; did you mean", for a sensor that is not there.
    pub fn hint(&self, iri: &str) -> String {
        let names = Vec::from_iter(self.sensors.iter().map(|sensor| local_name(&sensor.iri)));
        let wanted = local_name(iri);
        let same = names.iter().find(|name| **name == wanted).map(String::as_str);
        let near = same.or_else(|| eventlets_model::nearest(&wanted, names.iter().map(String::as_str)));
        let sensor = near.and_then(|near| names.iter().position(|name| name == near));
        sensor.map(|index| format!("; did you mean <{}>?", self.sensors[index].name())).unwrap_or_default()
    }
}
