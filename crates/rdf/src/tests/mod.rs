//! Queries are held to Oxigraph, run afresh on the windows after every change.

mod citybench;
mod random;

use std::collections::BTreeMap;

use eventlets_model::{Block, Millis, Typing, json};
use oxigraph::io::RdfFormat;
use oxigraph::model::{GraphName, NamedNode, Quad, Triple};
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;

use crate::Knowledge;
use crate::run::{Kept, Matcher};
use crate::syntax::{Extent, Syntax};
use crate::term::Term;
use crate::vocabulary::{BASE, PREFIXES};

struct Happening {
    time: Millis,
    json: String,
    stream: String,
    triples: Vec<Triple>,
}

type Bag = BTreeMap<String, usize>;

/// Numbers are compared to nine digits, as Oxigraph adds floats in any order.
fn line(terms: impl Iterator<Item = Term>) -> String {
    let show =
        |term: Term| term.as_f64().map_or(format!("{term:?}"), |number| format!("{:.8e}", number + 0.0));
    Vec::from_iter(terms.map(show)).join(" | ")
}

struct Oracle {
    store: Store,
    plain: String,
    /// The stream and the extent of each.
    windows: Vec<(String, Extent)>,
    selected: Vec<String>,
    before: Bag,
}

impl Oracle {
    /// `plain` is the query without SEQ. Its streams become graphs.
    fn new(store: &Store, plain: &str, selected: &[String]) -> Self {
        let mut windows = Vec::new();
        let plain = regex::Regex::new(r"(?i)stream <([^>]*)> \[([^\]]*)\]").unwrap().replace_all(
            plain,
            |it: &regex::Captures| {
                windows.push((it[1].to_owned(), Extent::parse(&it[2]).unwrap()));
                format!("GRAPH <window:{}>", windows.len() - 1)
            },
        );
        let prefixes = String::from_iter(PREFIXES.map(|(name, iri)| format!("PREFIX {name}: <{iri}> ")));
        let plain = format!("BASE <{BASE}> {prefixes}\n{plain}");
        Self { store: store.clone(), plain, windows, selected: selected.to_vec(), before: Bag::new() }
    }

    fn held<'a>(
        &self,
        window: usize,
        past: &'a [Happening],
        now: Millis,
        is_arriving: bool,
    ) -> Vec<&'a Triple> {
        let (stream, extent) = &self.windows[window];
        let holds = |(index, it): &(usize, &Happening)| {
            it.stream == *stream
                && match *extent {
                    Extent::Now => is_arriving && index + 1 == past.len(),
                    Extent::Triples(_) => true,
                    Extent::Time { range, delay } => {
                        (0..range.unwrap_or(i64::MAX)).contains(&(now - delay - it.time))
                    }
                    Extent::Sliding { range, slide } => {
                        (1..=range).contains(&(now / slide * slide - it.time))
                    }
                }
        };
        let all = Vec::from_iter(past.iter().enumerate().filter(holds).flat_map(|(_, it)| &it.triples));
        all[if let Extent::Triples(most) = extent { all.len().saturating_sub(*most) } else { 0 }..].to_vec()
    }

    /// The solutions that are new, or all.
    fn evaluate(&mut self, past: &[Happening], now: Millis, is_arriving: bool, wants_all: bool) -> Bag {
        for window in 0..self.windows.len() {
            let graph = NamedNode::new(format!("window:{window}")).unwrap();
            self.store.clear_graph(&graph).unwrap();
            self.store.insert_named_graph(&graph).unwrap();
            let quad = |triple: &Triple| -> Quad { triple.clone().in_graph(GraphName::from(graph.clone())) };
            self.store.extend(self.held(window, past, now, is_arriving).into_iter().map(quad)).unwrap();
        }
        let query = SparqlEvaluator::new()
            .parse_query(&self.plain)
            .unwrap_or_else(|error| panic!("{}: {error}", self.plain));
        let QueryResults::Solutions(solutions) = query.on_store(&self.store).execute().unwrap() else {
            panic!()
        };
        let mut bag = Bag::new();
        for solution in solutions.map(Result::unwrap) {
            let terms = self
                .selected
                .iter()
                .map(|name| solution.get(name.as_str()).cloned().map(Term::from).unwrap_or_default());
            *bag.entry(line(terms)).or_default() += 1;
        }
        let before = std::mem::replace(&mut self.before, bag.clone());
        bag.iter_mut().for_each(|(row, count)| {
            *count = count.saturating_sub(*before.get(row).filter(|_| !wants_all).unwrap_or(&0))
        });
        bag.into_iter().filter(|(_, count)| *count > 0).collect()
    }
}

fn load(turtle: &[u8]) -> (Knowledge, Store) {
    let store = Store::new().unwrap();
    store
        .load_from_slice(
            oxigraph::io::RdfParser::from_format(RdfFormat::Turtle).with_base_iri(BASE).unwrap(),
            turtle,
        )
        .unwrap();
    (Knowledge::read(&[("k.ttl".to_owned(), turtle.to_vec())]).unwrap(), store)
}

/// Times are whole seconds. Gives how many rows there were. The instance is rebuilt from its events now and then.
fn hold_to_oxigraph(
    (knowledge, store): &(Knowledge, Store),
    [query, plain]: [&str; 2],
    events: &[Happening],
) -> usize {
    let compile = || crate::compile::compile(&Syntax::parse(query)?, knowledge, Default::default());
    let plan = compile().unwrap_or_else(|error| panic!("{query}: {error}")).plan;
    let (mut oracle, mut matcher) =
        (Oracle::new(store, plain, &plan.selected), Matcher::new(&plan, 0, 0, Vec::new()).unwrap());
    let (mut total, mut now, mut rows) = (0, 0, Vec::new());
    let mut compare = |rows: &mut Vec<crate::term::Row>, expected: Bag, now: Millis| {
        let mut found = Bag::new();
        total += rows.len();
        rows.drain(..)
            .for_each(|row| *found.entry(line(row[..plan.selected.len()].iter().cloned())).or_default() += 1);
        assert_eq!(
            found,
            expected,
            "at {now} of {query}\n{:#?}",
            Vec::from_iter(events.iter().map(|it| &it.json))
        );
    };
    oracle.evaluate(&[], 0, false, false);
    for (index, event) in events.iter().enumerate() {
        while now < event.time {
            now += 1000;
            let slides = |window: usize| {
                oracle.windows[window].1.slide().is_some_and(|slide| now % slide == 0)
                    && [now - 1, now]
                        .into_iter()
                        .any(|time| !oracle.held(window, &events[..index], time, false).is_empty())
            };
            let has_slid = (0..oracle.windows.len()).any(slides);
            assert!(matcher.pass_time(&plan, now, &mut rows).is_ok());
            assert!(plan.is_punctual() || rows.is_empty(), "{query}");
            compare(&mut rows, oracle.evaluate(&events[..index], now, false, has_slid), now);
        }
        let mut block = Block::default();
        json::decode(&event.json, &Typing::default(), &mut block).unwrap();
        assert!(matcher.take(&plan, block.event(0), &mut rows).is_ok());
        compare(&mut rows, oracle.evaluate(&events[..=index], now, true, false), now);
        if oracle.windows.iter().any(|window| window.1 == Extent::Now) {
            oracle.evaluate(&events[..=index], now, false, false);
        }
        if index % 5 == 4 {
            let kept: Vec<Kept> =
                postcard::from_bytes(&postcard::to_stdvec(&matcher.events()).unwrap()).unwrap();
            matcher = Matcher::new(&plan, now, matcher.count, kept).unwrap();
        }
    }
    total
}
