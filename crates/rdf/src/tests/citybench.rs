use oxigraph::model::{BlankNode, Literal, NamedNode, Term, Triple};

use super::{Happening, hold_to_oxigraph, load};
use crate::vocabulary::iri;

#[test]
fn the_queries_of_citybench_agree_with_oxigraph() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/rdf");
    let Ok(repository) = std::fs::read(folder.join("citybench-sensor-repository.n3")) else {
        return eprintln!("skipped: there is no {}", folder.display());
    };
    let (both, mut random) = (load(&repository), fastrand::Rng::with_seed(3));
    for name in ["Q1", "Q2", "Q10"] {
        let query = std::fs::read_to_string(folder.join(format!("citybench-{name}.cqels"))).unwrap();
        let sensors = Vec::from_iter(
            both.0.sensors().iter().filter(|sensor| query.contains(&format!("<{}>", sensor.iri))),
        );
        let observation = |number: i64| {
            let sensor = sensors[random.usize(..2)];
            let properties = Vec::from_iter(sensor.properties.iter().map(|it| it.term.to_rdf().unwrap()));
            let congestion =
                sensor.properties.iter().position(|it| it.names.contains(&"CongestionLevel".to_owned()));
            let property = properties
                [congestion.filter(|_| random.u8(..4) > 0).unwrap_or(random.usize(..properties.len()))]
            .clone();
            let (value, named) =
                (random.i64(0..50), |name: &str| Term::from(NamedNode::new(iri(name)).unwrap()));
            let json = serde_json::json!({ "sensor": sensor.iri, "property": property.to_string().trim_matches(['<', '>']), "value": value });
            let objects =
                [named("oldssn:Observation"), named(&sensor.iri), property, Literal::from(value).into()];
            let triple = |(predicate, object)| {
                Triple::new(
                    BlankNode::new(format!("e{number}")).unwrap(),
                    NamedNode::new(iri(predicate)).unwrap(),
                    object,
                )
            };
            let triples = ["rdf:type", "oldssn:observedBy", "oldssn:observedProperty", "sao:hasValue"]
                .into_iter()
                .zip(objects)
                .map(triple);
            Happening {
                time: (number / 2 + 1) * 1000,
                json: json.to_string(),
                stream: sensor.iri.clone(),
                triples: triples.collect(),
            }
        };
        let rows = hold_to_oxigraph(&both, [&query, &query], &Vec::from_iter((1..14).map(observation)));
        assert!(rows > 5, "{name} gave {rows} rows");
    }
}
