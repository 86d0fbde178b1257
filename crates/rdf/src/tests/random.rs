use fastrand::Rng;
use oxigraph::model::vocab::rdf;
use oxigraph::model::{BlankNode, Literal, NamedNode, Term, Triple};

use super::{Happening, hold_to_oxigraph, load};
use crate::vocabulary::{ATTR, BASE};

const KNOWLEDGE: &str =
    "<p0> <id> 0 ; <limit> 3 ; <in> <north> . <p1> <id> 1 ; <limit> 6.5 . <p2> <id> 1, 2 ; <in> <south> .";

fn events(random: &mut Rng) -> Vec<Happening> {
    let mut time = 1000;
    let event = |number: i64| {
        time += 1000 * random.i64(0..3);
        let (stream, node) =
            (random.choice(["A", "B"]).unwrap(), BlankNode::new(format!("e{number}")).unwrap());
        let (value, key) = (random.i64(0..9), random.i64(0..3));
        let mut attributes = vec![("type", Literal::from(stream)), ("n", number.into()), ("k", key.into())];
        attributes.push(("v", if random.bool() { value.into() } else { (value as f64 + 0.25).into() }));
        attributes
            .extend(random.bool().then(|| ("w", Literal::from(random.choice(["x", "y", "xy"]).unwrap()))));
        let member = |(name, it): &(&str, Literal)| match it.value().parse::<f64>() {
            Ok(number) => format!("\"{name}\":{number}"),
            Err(_) => format!("\"{name}\":{it}"),
        };
        let json = format!("{{{}}}", Vec::from_iter(attributes.iter().map(member)).join(","));
        let class = Triple::new(node.clone(), rdf::TYPE, NamedNode::new(format!("{BASE}{stream}")).unwrap());
        let triple = |(name, it)| {
            Triple::new(node.clone(), NamedNode::new(format!("{ATTR}{name}")).unwrap(), Term::from(it))
        };
        let triples = [class].into_iter().chain(attributes.into_iter().map(triple)).collect();
        Happening { time, json, stream: stream.to_owned(), triples }
    };
    (1..16).map(event).collect()
}

/// Writes each query twice: as ours, and with filters on `n` for SEQ.
struct Author {
    random: Rng,
    streams: usize,
}

impl Author {
    fn pick<'a>(&mut self, all: &[&'a str]) -> &'a str {
        all[self.random.usize(..all.len())]
    }

    fn stream(&mut self) -> String {
        self.streams += 1;
        let (id, name) = (self.streams, self.pick(&["A", "B"]));
        let windows = [
            "NOW",
            "ALL",
            "TRIPLES 9",
            "RANGE 2s",
            "RANGE 5s",
            "RANGE 5s",
            "RANGE 4s SLIDE 2s",
            "RANGE 3s TUMBLING",
            "RANGE 2s SLIDE 3s",
        ];
        let (window, key) = (self.pick(&windows), self.pick(&["?k", "?k", "?k#", "1"]));
        let more = self.pick(&[
            "",
            "",
            "",
            "?e# attr:w ?w .",
            "OPTIONAL { ?e# attr:w ?w }",
            "FILTER (?v# > 2.5)",
            "?f# attr:w 'x' ; attr:k ?k .",
        ]);
        format!("STREAM <{name}> [{window}] {{ ?e# attr:n ?n# ; attr:k {key} ; attr:v ?v# . {more} }}")
            .replace('#', &id.to_string())
    }

    fn condition(&mut self) -> String {
        let conditions = [
            "?v1 < ?v2",
            "?v1 + ?k >= 4 || ?w = 'x'",
            "!BOUND(?v2)",
            "?v1 / 2 != 2 && ?k IN (0, 1)",
            "REGEX(?w, '^x')",
            "COALESCE(?v2, ?limit, 0) * 2 > ?v1",
            "IF(?k = 1, STRLEN(?w), -?v1) < 2",
            "?v1 > ?limit",
        ];
        self.pick(&conditions).to_owned()
    }

    fn pattern(&mut self, depth: usize) -> [String; 2] {
        if depth == 0 {
            return [(); 2].map({
                let stream = format!("{{ {} }}", self.stream());
                move |()| stream.clone()
            });
        }
        let (left, choice) = (self.pattern(depth - 1), self.random.usize(..10));
        let (last, right) = (self.streams, if choice < 7 { self.pattern(0) } else { Default::default() });
        let (condition, fixed) = (
            self.condition(),
            self.pick(&[
                "?p <id> ?k",
                "?p <id> ?k ; <limit> ?limit",
                "?p <id> ?k OPTIONAL { ?p <in> ?place }",
            ]),
        );
        let correlated = self.pick(&["", "FILTER (?v1 < ?v#)"]).replace('#', &self.streams.to_string());
        let (not, computed) = (self.pick(&["", "NOT"]), self.random.bool());
        [0, 1].map(|version| {
            let (left, right) = (&left[version], &right[version]);
            let body = match choice {
                1 => format!("{left} UNION {right}"),
                2 => format!("{left} OPTIONAL {{ {right} {correlated} }}"),
                3 => format!("{left} MINUS {right}"),
                4 => format!("{left} FILTER {not} EXISTS {{ {right} {correlated} }}"),
                5 if depth == 1 && version == 0 && !(left.contains("?f") || right.contains("?f")) => {
                    format!("{left} SEQ {right}")
                }
                5 if depth == 1 && !(left.contains("?f") || right.contains("?f")) => {
                    format!("{left} {right} FILTER (?n{last} < ?n{})", last + 1)
                }
                0 | 5 | 6 => format!("{left} {right}"),
                7 => format!("{{ {fixed} }} {left}"),
                8 if computed => format!("{left} BIND (?v1 * 3 - ?k AS ?b{depth})"),
                8 => format!("{left} OPTIONAL {{ {fixed} }}"),
                _ => format!("{left} FILTER ({condition})"),
            };
            format!("{{ {body} }}")
        })
    }

    fn query(&mut self) -> [String; 2] {
        let depth = self.random.usize(0..4);
        let (pattern, (head, tail)) = (
            self.pattern(depth),
            match self.random.usize(..6) {
                0 => ("(COUNT(*) AS ?c) (SUM(?v1) AS ?s) (MAX(?v1) AS ?m) (COUNT(DISTINCT ?w) AS ?d)", ""),
                1 => (
                    "?n1 (AVG(?v1) AS ?a) (MIN(?v2) AS ?m) (SUM(DISTINCT ?k) AS ?s)",
                    "GROUP BY ?n1 HAVING (COUNT(?v1) > 0)",
                ),
                2 => ("DISTINCT ?k ?w", ""),
                _ => ("*", ""),
            },
        );
        pattern.map(|pattern| format!("SELECT {head} WHERE {pattern} {tail}"))
    }
}

#[test]
fn random_queries_agree_with_oxigraph() {
    let seeds: u64 = std::env::var("EVENTLETS_SEEDS").map_or(250, |seeds| seeds.parse().unwrap());
    let mut with_rows = 0;
    for seed in 0..seeds {
        let mut author = Author { random: Rng::with_seed(seed), streams: 0 };
        let ([query, plain], events) = (author.query(), events(&mut author.random));
        with_rows += u64::from(hold_to_oxigraph(&load(KNOWLEDGE.as_bytes()), [&query, &plain], &events) > 0);
    }
    assert!(with_rows > seeds * 2 / 3, "{with_rows}");
}
