use serde_json::json;

use super::PREFIXES;
use crate::support::{Folder, repository};

const ONTOLOGY: &str = r##"<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE rdf:RDF [<!ENTITY o "http://o/">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#"
    xmlns:owl="http://www.w3.org/2002/07/owl#" xmlns:o="&o;">
  <owl:Class rdf:about="&o;AirTemperature"><rdfs:subClassOf rdf:resource="&o;Temperature"/></owl:Class>
  <owl:Class rdf:about="&o;Temperature"><rdfs:label>W&#228;rme</rdfs:label><owl:equivalentClass rdf:resource="http://p/Heat"/></owl:Class>
  <rdf:Description rdf:about="&o;contains"><owl:inverseOf rdf:resource="urn:eventlets:rdf:locatedIn"/></rdf:Description>
  <rdf:Description rdf:about="&o;measures"><rdfs:subPropertyOf rdf:resource="http://www.w3.org/ns/sosa/observes"/></rdf:Description>
  <owl:TransitiveProperty rdf:about="&o;within"/>
</rdf:RDF>"##;

const SENSORS: &str = "@prefix o: <http://o/> . @prefix old: <http://purl.oclc.org/NET/ssnx/ssn#> .
    <a> o:measures [ a o:AirTemperature ] . <shelf> sosa:hosts <a> . <aisle> o:contains <shelf> ; o:within <store> .
    <b> old:observes <heat> . <heat> a <http://p/Heat> ; old:isPropertyOf <yard> . <yard> o:lat 53.27 ; o:long -9.05 .
    <c> sosa:observes o:humidity ; ev:locatedIn <shop> . <shop> owl:sameAs <store> . <store> a o:Building ; o:lat 53.28 ; o:long -9.05 .";

#[test]
fn sensors_are_found_through_subclasses_equivalence_and_relations() {
    let folder =
        Folder::new().file("app/knowledge/o.owl", ONTOLOGY).file("app/s.ttl", [PREFIXES, SENSORS].concat());
    for (search, expected) in [
        ("--observes o:AirTemperature", json!(["a"])),
        ("--observes temperature", json!(["a", "b"])),
        ("--observes http://p/Heat", json!(["a", "b"])),
        ("--observes wärme --at building", json!(["a"])),
        ("--observes humid", json!(["c"])),
        ("--at shop", json!(["a", "c"])),
        ("--at aisle", json!(["a"])),
        ("--at moon", json!([])),
        ("--near 53.271,-9.05", json!(["b", "a", "c"])),
        ("--near 53.271,-9.05,200", json!(["b"])),
    ] {
        assert_eq!(
            folder.run(&format!("discover app {search}"), "").exits(0).column("sensor"),
            expected,
            "{search}"
        );
    }
}

#[test]
fn a_wrong_description_is_refused_at_its_place() {
    let bomb = "<!DOCTYPE r [<!ENTITY a \"aaaa\"><!ENTITY b \"&a;&a;\">]><r/>";
    for (text, expected) in [
        (format!("{PREFIXES}<a> a sosa:Sensor ;\n  <b> ."), "k.ttl:3:7: this is not Turtle"),
        (
            format!("{PREFIXES}<a> ev:fliter 'x' ."),
            "k.ttl:2:7: ev:fliter is not known; did you mean `filter`?",
        ),
        (
            format!("{PREFIXES}<fridge> ev:filter 'x >' ."),
            "k.ttl:2:2: the sensor <fridge> has an ev:filter that cannot be read",
        ),
        (format!("{PREFIXES}<a> ev:mapping _:m . _:m <p> _:m ."), "beyond the limits"),
        // This would take many minutes if each mapping made it look at all the others.
        (format!("{PREFIXES}<a> ev:mapping [] {} .", ", []".repeat(10_000)), "beyond the limits"),
        (format!("{PREFIXES}<a> ev:producer <file:///x> ."), "no http or https address"),
        (ONTOLOGY.replace("</owl:Class>", "</owl:Clas>"), "k.ttl:5:"),
        (ONTOLOGY.replace("</rdf:RDF>", ""), "k.ttl:"),
        (bomb.to_owned(), "its entities multiply"),
    ] {
        Folder::new().file("k.ttl", text).run("discover k.ttl", "").exits(2).says(expected);
    }
}

#[test]
fn the_shared_descriptions_load() {
    let data = repository().join("../shared/data/rdf");
    if !data.is_dir() {
        return eprintln!("skipped: there is no {}", data.display());
    }
    let discover = |search: &[&str]| {
        Folder::new().call(&[&["discover", data.to_str().unwrap()], search].concat(), "").exits(0)
    };
    assert_eq!(discover(&["--observes", "ct:CongestionLevel"]).says("449 of 909").rows().len(), 449);
    assert_eq!(
        discover(&["--observes", "pressure", "--at", "Atmosphere of Earth"]).column("label"),
        json!(["Bosch Sensortec BMP282"])
    );
    assert_eq!(
        discover(&["--observes", "parking", "--near", "56.15679,10.2049,10"]).column("label"),
        json!(["AarhusParkingDataMAGASIN"])
    );
}
