use eventlets_model::{Block, Typing, json, xml};
use fastrand::Rng;

use super::PredicateIndex;
use crate::Filter;

fn candidates(filters: &[Filter], block: &Block) -> Vec<Vec<u32>> {
    let index = PredicateIndex::new(&(0..).zip(filters).collect::<Vec<_>>());
    let of = |event| {
        let mut ids = Vec::new();
        index.candidates(event, &mut ids);
        ids
    };
    block.events().map(of).collect()
}

fn random_selector(rng: &mut Rng, depth: u32) -> String {
    let name = rng.choice(["a", "b", "c"]).unwrap();
    let value =
        rng.choice(["0", "-0.0", "1", "1.0", "2.5", "9007199254740993", "'x'", "'1'", "TRUE"]).unwrap();
    let operator = rng.choice(["=", "=", "<>", "<", "<=", ">", ">="]).unwrap();
    match rng.u32(..if depth == 0 { 5 } else { 10 }) {
        0 | 1 => format!("{name} {operator} {value}"),
        2 => format!("{value} {operator} {name}"),
        3 => format!("{name} {} 0 AND {value}", rng.choice(["BETWEEN", "NOT BETWEEN"]).unwrap()),
        4 => format!("{name} {}", rng.choice(["", "IN ('x', 'y')", "IS NULL"]).unwrap()),
        5 => format!("NOT ({})", random_selector(rng, depth - 1)),
        kind => {
            let (left, right) = (random_selector(rng, depth - 1), random_selector(rng, depth - 1));
            format!("({left}) {} ({right})", if kind < 8 { "AND" } else { "OR" })
        }
    }
}

#[test]
fn never_misses_a_match() {
    let mut rng = Rng::with_seed(7);
    let mut filters: Vec<Filter> =
        (0..500).map(|_| Filter::parse(&random_selector(&mut rng, 3)).unwrap()).collect();
    for shared in ["b >= 1 AND c = 'x'", "b = 1", "c < 2.5"] {
        filters.extend(
            (0..600).map(|i| Filter::parse(&format!("a = {} AND {shared}", f64::from(i) / 2.0)).unwrap()),
        );
    }
    for xpath in [
        "/e[a = 'x']",
        "/e/a[. = '1'] and //b = 'x'",
        "/e/a = 'x' or /e/b = '1'",
        "/e[not(a = 'x')]",
        "//. = 'x'",
    ] {
        filters.push(Filter::parse(xpath).unwrap());
    }
    let values = [
        "0",
        "-0.0",
        "1",
        "2",
        "2.5",
        "9007199254740992",
        "9007199254740993",
        "\"x\"",
        "\"1\"",
        "true",
        "null",
    ];
    let mut block = Block::default();
    for _ in 0..200 {
        let [a, b, c] = [(); 3].map(|()| rng.choice(values).unwrap());
        json::decode(&format!(r#"{{"a":{a},"b":{b},"c":{c}}}"#), &Typing::default(), &mut block).unwrap();
        let raw = format!("<e><a>{a}</a><a>{c}</a><b>{b}</b></e>").replace('"', "");
        xml::decode(&raw, &Typing::default(), &xml::Options { tree: true, ..Default::default() }, &mut block)
            .unwrap();
    }
    for (event, ids) in block.events().zip(candidates(&filters, &block)) {
        for (id, filter) in (0..).zip(&filters) {
            assert!(ids.contains(&id) || !filter.matches(event), "{} on {event:?}", filter.text());
        }
    }
}

#[test]
fn enters_a_filter_under_its_rarest_term() {
    let filters: Vec<Filter> = (0..3000)
        .map(|i| match i % 3 {
            0 => format!("type = 'A' AND id = {i}"),
            1 => format!("type = 'A' AND x > {i} AND x < {}", i + 1),
            _ => format!("/e[type = 'A' and id = '{i}']"),
        })
        .map(|text| Filter::parse(&text).unwrap())
        .collect();
    let mut block = Block::default();
    json::decode(r#"{"type":"A","id":300,"x":700.5}"#, &Typing::default(), &mut block).unwrap();
    let options = xml::Options { tree: true, ..Default::default() };
    xml::decode("<e><type>A</type><id>8</id></e>", &Typing::default(), &options, &mut block).unwrap();
    assert_eq!(candidates(&filters, &block), [vec![300, 700], vec![8]]);
}

#[test]
fn finds_just_the_nested_ranges_whose_other_terms_hold() {
    let of =
        |i: u32| format!("x BETWEEN {i} AND {} AND y < {} AND type = 'T{}'", 100 - i, 1000 + i % 2, i % 3);
    let filters: Vec<Filter> = (0..50).map(|i| Filter::parse(&of(i)).unwrap()).collect();
    let mut block = Block::default();
    json::decode(r#"{"type":"T0","x":30,"y":1000.5}"#, &Typing::default(), &mut block).unwrap();
    assert_eq!(candidates(&filters, &block), [[3, 9, 15, 21, 27]]);
}
