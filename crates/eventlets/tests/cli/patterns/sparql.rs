use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::PREFIXES;
use crate::support::{Folder, Outcome, events, repository};

/// Readings a second apart. The rows have `time` as the second.
fn rows(query: &str, values: &[i64]) -> Value {
    let input = events((0..).zip(values.iter().map(|v| format!(r#""type":"R","v":{v},"k":{}"#, v % 2))));
    let brief = |mut row: Value| {
        row["time"] = row["time"].as_str().unwrap()[17..19].parse::<u8>().unwrap().into();
        Value::from_iter(row.as_object().unwrap().values().skip(1).cloned())
    };
    Folder::new().file("q.rq", query).run("run q.rq", input).exits(0).rows().into_iter().map(brief).collect()
}

#[test]
fn windows_say_when_rows_come() {
    let sum = |window| {
        rows(
            &format!("SELECT (SUM(?v) AS ?sum) {{ STREAM <R> [{window}] {{ [] attr:v ?v }} }}"),
            &[1, 2, 4, 8, 16],
        )
    };
    assert_eq!(sum("NOW"), json!([[0, 1], [1, 2], [2, 4], [3, 8], [4, 16]]));
    assert_eq!(sum("RANGE 2s TUMBLING"), json!([[2, 3], [4, 12]]));
    assert_eq!(sum("range 3 seconds slide 2s"), json!([[2, 3], [4, 14]]));
    assert_eq!(sum("RANGE 2s"), json!([[0, 1], [1, 3], [2, 2], [2, 6], [3, 4], [3, 12], [4, 8], [4, 24]]));
    assert_eq!(sum("TRIPLES 10"), json!([[0, 1], [1, 3], [2, 6], [3, 12], [4, 24]]));
    assert_eq!(sum("ALL DELAY 3s"), json!([[3, 1], [4, 3]]));
    let top = "SELECT ?v { STREAM <R> [RANGE 4s TUMBLING] { ?e attr:v ?v } } ORDER BY DESC(?v) LIMIT 2";
    assert_eq!(rows(top, &[3, 9, 1, 5, 0]), json!([[4, 9], [4, 5]]));
    let keyed = "SELECT ?k (GROUP_CONCAT(?v; SEPARATOR='+') AS ?all) { STREAM <R> [ALL] { ?e attr:v ?v; attr:k ?k } } GROUP BY ?k PARTITION BY ?k";
    assert_eq!(rows(keyed, &[5, 2, 3]), json!([[0, 1, "5"], [1, 0, "2"], [2, 1, "3+5"]]));
}

#[test]
fn the_listing_of_the_paper_runs_as_corrected() {
    let query = "PREFIX ces: <http://example.org/> SELECT ?pid (COUNT(?x) AS ?cnt) WHERE {
        {STREAM <http://example.org/OutOfStock> [7 Days] {?x a ces:OutOfStock; attr:payload [attr:id ?pid]}} UNION
        {STREAM <http://example.org/IncreaseStorage> [NOW] {?y a ces:IncreaseStorage; attr:payload [attr:id ?pid]}}
        } GROUP BY ?pid HAVING (COUNT(?x) >= 10 || COUNT(?y) > 0)";
    let kinds = ["IncreaseStorage"].into_iter().chain(["OutOfStock"; 10]);
    let input = events(
        (0..).zip(kinds.map(|kind| format!(r#""type":"{kind}","payload":{{"id":12345678901234567890}}"#))),
    );
    let outcome = Folder::new().file("Restock.rq", query).run("run Restock.rq", input).exits(0);
    assert_eq!(outcome.column("cnt"), json!([0, 10]));
    assert!(
        outcome
            .stdout
            .contains(r#"{"type":"Restock","time":"2026-01-01T00:00:10.000Z","pid":12345678901234567890,"#)
    );
}

#[test]
fn a_mapping_lifts_events_and_keeps_their_text_out_of_iris() {
    let turtle = r#"<Station> ev:mapping [ <of> ev:sensor ; <at> ev:time ; <room> "http://h/{where.room}/"^^ev:iri ; <is> [ <hot> attr:t ] ],
        [ <of> ev:sensor ; <is> [ <wet> attr:h ] ] . <Roof> rdfs:subClassOf <Station> . <s1> a <Roof> ; ev:filter "device = 4" ."#;
    let query = "SELECT ?s ?what ?v ?room ?at { STREAM ?s [NOW] { ?o <is> [ ?what ?v ] OPTIONAL { ?o <room> ?room ; <at> ?at } } }";
    let folder =
        Folder::new().file("app/knowledge/k.ttl", [PREFIXES, turtle].concat()).file("app/q.rq", query);
    let input = events([
        (0, r#""device":4,"t":20.5,"h":[1,1],"where":{"room":"a/b> c"}"#),
        (1, r#""device":5,"t":1"#),
    ]);
    let time = "2026-01-01T00:00:00.000Z";
    assert_eq!(
        folder.run("run app", input).without_warnings().rows(),
        [
            json!({ "type": "q", "time": time, "s": "s1", "what": "hot", "v": 20.5, "room": "http://h/a%2Fb%3E%20c/", "at": "2026-01-01T00:00:00Z" }),
            json!({ "type": "q", "time": time, "s": "s1", "what": "wet", "v": 1 }),
        ]
    );
}

#[test]
fn a_wrong_query_is_refused_at_its_place() {
    let on = |more: &str| format!("SELECT ?v {{\nSTREAM <R> [NOW] {{ ?e attr:v ?v }}\n{more}");
    for (query, expected) in [
        (on("FILTER (?v > ) }"), "q.rq:3:14: this is not SPARQL: `)` was not expected"),
        (on("?v foaf:name ?n }"), "q.rq:3:4: the prefix `foaf:` is not declared"),
        (on(""), "the query ends too early"),
        (on("STREAM <R> [RANGE 5] { ?f attr:v ?v } }"), "q.rq:3:12: this is no window"),
        (on("STREAM <R> { ?f attr:v ?v } }"), "q.rq:3:12: a stream needs a window"),
        (
            on("STREAM <R> [NOW] { <a> attr:v ?v } }"),
            "q.rq:3:1: the subject of a stream's triple is an event",
        ),
        (on("STREAM ?s [NOW] { ?f attr:v ?v } }"), "has no sensor that ?s can be"),
        (on("SERVICE <http://localhost/> { ?a ?b ?c } }"), "q.rq:3:1: a query cannot call a SERVICE"),
        (on("FILTER (RAND() < 0.5) }"), "q.rq:3:9: RAND() would differ"),
        (on("FILTER (ev:frist(?e) > 1) }"), "did you mean `first`?"),
        (on("FILTER REGEX(?v, '(') }"), "q.rq:3:8: this is no regular expression"),
        (on("FILTER REGEX(?v, '(', 'i') }"), "q.rq:3:8: this is no regular expression"),
        (on("FILTER ((?v IN (1, 2)) IN (true)) }"), "what stands before IN cannot have an IN"),
        (on("} LIMIT 3"), "q.rq:3:3: LIMIT and OFFSET count the rows of one slide"),
        (on("} GROUP BY ?v CONSUME"), "no events to consume"),
        (on("} GROUP BY ?e"), "with aggregates, it must be in GROUP BY"),
        (on("} PARTITION BY ?k"), "q.rq:2:1: to partition by ?k"),
        (on(&format!("FILTER {}", "(".repeat(5000))), "nests deeper"),
        (on(&format!("FILTER (?v{}) }}", " + 1".repeat(9000))), "chains more than"),
        ("SELECT * { ?a ?b ?c }".to_owned(), "reads no stream"),
        ("ASK { STREAM <R> [NOW] { ?e attr:v ?v } }".to_owned(), "only SELECT"),
    ] {
        Folder::new().file("q.rq", query).run("check q.rq", "").exits(2).says(expected);
    }
    let doubtful = on("STREAM <R> [ALL] { ?f attr:v ?v } ?e attr:w ?w }");
    Folder::new()
        .file("q.rq", doubtful)
        .run("check q.rq", "")
        .exits(0)
        .says("triples of events go inside STREAM")
        .says("without a bound");
}

#[test]
fn what_could_never_match_is_warned_of() {
    let query = "SELECT ?g { ?g <lat> ?lat STREAM <R> [NOW] { ?e attr:lat ?lat; <v> ?v } STREAM <http://a/t> [NOW] { ?f ev:sensor [] } FILTER (?w > ?v) }";
    let turtle =
        format!("{PREFIXES}<g> <lat> 56.15 . <http://a/t> a sosa:Sensor . <http://b/t> a sosa:Sensor .");
    let outcome =
        Folder::new().file("app/q.rq", query).file("app/k.ttl", turtle).run("check app", "").exits(0);
    outcome
        .says("?lat is a decimal")
        .says("like attr:v")
        .says("?w is read, but nothing binds it")
        .says("another sensor's IRI ends as");
    assert_eq!(rows("SELECT ?v { STREAM <R> [NOW] { ?e attr:v 2.0, ?v } }", &[1, 2]), json!([[1, 2]]));
}

#[test]
fn an_event_that_multiplies_beyond_the_limit_is_a_dead_letter() {
    let query = "SELECT (COUNT(*) AS ?n) { STREAM <R> [ALL] { ?e attr:v ?a, ?b, ?c, ?d FILTER (?a < 2) } }";
    let input = [1, 200, 1].map(|count| format!(r#""type":"R","v":{:?}"#, Vec::from_iter(1..=count)));
    let outcome = Folder::new().file("q.rq", query).run("run q.rq --hook-time 1m", events((0..).zip(input)));
    assert_eq!(outcome.exits(1).says("more partial solutions than the limit").column("n"), json!([1, 2]));
}

#[test]
fn the_parking_feed_joins_the_sensor_repository() {
    let (data, example) = (repository().join("../shared/data"), repository().join("examples/parking"));
    let Ok(csv) = std::fs::read_to_string(data.join("streams/aarhus-parking.csv")) else {
        return eprintln!("skipped: there is no {}", data.display());
    };
    let read = |path: std::path::PathBuf| std::fs::read(path).unwrap();
    let folder = Folder::new()
        .file("app/full.rq", read(example.join("full.rq")))
        .file("app/knowledge/garages.ttl", read(example.join("knowledge/garages.ttl")))
        .file("app/knowledge/repository.n3", read(data.join("rdf/citybench-sensor-repository.n3")));
    let outcome: Outcome = folder.run("run app --time updatetime --sort", &csv).exits(0);

    let mut days = BTreeMap::<(&str, &str), (f64, f64, f64)>::new();
    for cells in csv.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        let day = days.entry((&cells[1][..10], cells[4])).or_default();
        *day = (day.0 + cells[0].parse::<f64>().unwrap(), day.1 + 1.0, day.2.max(cells[3].parse().unwrap()));
    }
    let last = days.keys().last().unwrap().0;
    let crowded =
        days.iter().filter(|((day, _), (cars, count, room))| *day != last && cars / count > 0.8 * room);
    let expected = Vec::from_iter(
        crowded.map(|((_, garage), (cars, count, _))| format!("{garage} {:.6}", cars / count)),
    );
    let brief = |row: &Value| {
        format!(
            "{} {:.6}",
            row["garage"].as_str().unwrap().split("ParkingData").nth(1).unwrap(),
            row["cars"].as_f64().unwrap()
        )
    };
    assert!(expected.len() > 20);
    assert_eq!(Vec::from_iter(outcome.rows().iter().map(brief)), expected);
    assert!(outcome.rows().iter().all(|row| (56.1..56.2).contains(&row["lat"].as_f64().unwrap())));
}
