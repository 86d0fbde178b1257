//! Random drawings against a matcher that tries every choice of events.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{element, input, link};
use crate::processes::{definitions, flows};
use crate::support::{Folder, events};

#[derive(Clone, Copy)]
struct Event {
    n: usize,
    second: i64,
    kind: char,
    key: u8,
    v: u8,
}

#[derive(Clone, Copy)]
struct Leaf {
    id: usize,
    kind: char,
    least: u8,
}

enum Link {
    Plain,
    /// The second has a greater `v`.
    Rising(usize, usize),
    Gap(i64, i64),
    Unless(Leaf),
}

enum Tree {
    Leaf(Leaf),
    Then(Box<[Tree; 2]>, Link),
    And(Box<[Tree; 2]>),
    Or(Box<[Tree; 2]>),
    Group { inner: Box<Tree>, times: usize, within: Option<i64> },
}

struct Pattern {
    tree: Tree,
    within: i64,
    consumes: bool,
    /// Inhibitors, and for how long.
    before: Option<(Leaf, i64)>,
    after: Option<(Leaf, i64)>,
}

struct Artist {
    random: Rng,
    ids: usize,
    outputs: Vec<usize>,
}

impl Leaf {
    fn takes(self, event: &Event) -> bool {
        event.kind == self.kind && event.v >= self.least
    }
}

impl Artist {
    fn id(&mut self) -> usize {
        self.ids += 1;
        self.ids
    }

    fn leaf(&mut self) -> Leaf {
        Leaf {
            id: self.id(),
            kind: self.random.choice(['A', 'B', 'C']).unwrap(),
            least: self.random.choice([0, 0, 3]).unwrap(),
        }
    }

    fn tree(&mut self, depth: usize) -> Tree {
        let choice = if depth == 0 { 0 } else { self.random.usize(..9) };
        if choice == 0 {
            let leaf = self.leaf();
            self.outputs.push(leaf.id);
            return Tree::Leaf(leaf);
        } else if choice <= 2 {
            let inner = Box::new(self.tree(usize::from(choice == 1 && depth > 1)));
            let times = self.random.usize(1..if choice == 1 { 3 } else { 4 });
            return Tree::Group { inner, times, within: self.random.bool().then(|| self.random.i64(2..12)) };
        }
        let parts = Box::new([self.tree(depth - 1), self.tree(depth - 1)]);
        let link = match (self.random.usize(..4), &*parts) {
            (0, _) => Link::Unless(self.leaf()),
            (1, _) => Link::Gap(self.random.i64(1..3), self.random.i64(3..7)),
            (2, [Tree::Leaf(first), Tree::Leaf(second)]) => Link::Rising(first.id, second.id),
            _ => Link::Plain,
        };
        match choice {
            3 => Tree::And(parts),
            4 => Tree::Or(parts),
            _ => Tree::Then(parts, link),
        }
    }

    fn draw_leaf(leaf: Leaf, more: &str, xml: &mut String) -> String {
        *xml += &input(
            &format!("n{}", leaf.id),
            &format!("type=\"{}\" filter=\"v >= {}{more}\"", leaf.kind, leaf.least),
        );
        format!("n{}", leaf.id)
    }

    /// Gives the ids of its entry and its exit.
    fn draw(&mut self, tree: &Tree, more: &str, xml: &mut String) -> [String; 2] {
        match tree {
            Tree::Leaf(leaf) => [Self::draw_leaf(*leaf, more, xml), format!("n{}", leaf.id)],
            Tree::Then(parts, how) => {
                let more = if let Link::Rising(first, _) = how {
                    format!(" AND v > n{first}.v")
                } else {
                    String::new()
                };
                let ([entry, from], [to, exit]) =
                    (self.draw(&parts[0], "", xml), self.draw(&parts[1], &more, xml));
                let between = match how {
                    Link::Gap(least, most) => {
                        link(&from, &to, &format!("gap atLeast=\"{least}s\" atMost=\"PT{most}S\""))
                    }
                    Link::Unless(leaf) => {
                        let id = Self::draw_leaf(*leaf, "", xml);
                        flows(&format!("{from}>{id}")) + &link(&id, &to, "inhibition")
                    }
                    _ => flows(&format!("{from}>{to}")),
                };
                *xml += &between;
                [entry, exit]
            }
            Tree::And(parts) | Tree::Or(parts) => {
                let (tag, ends) = (
                    if matches!(tree, Tree::And(_)) { "parallel" } else { "exclusive" },
                    [(); 2].map(|()| format!("g{}", self.id())),
                );
                ends.iter().for_each(|id| *xml += &format!("<{tag}Gateway id=\"{id}\"/>"));
                for part in &**parts {
                    let [entry, exit] = self.draw(part, "", xml);
                    *xml += &flows(&format!("{}>{entry} {exit}>{}", ends[0], ends[1]));
                }
                ends
            }
            Tree::Group { inner, times, within } => {
                let (id, mut content) = (format!("g{}", self.id()), String::new());
                self.draw(inner, "", &mut content);
                let within = within.map(|seconds| format!("within=\"{seconds}s\"")).unwrap_or_default();
                *xml += &element("subProcess", &id, &format!("group times=\"{times}\" {within}"), &content);
                [id.clone(), id]
            }
        }
    }

    fn pattern(&mut self, name: &str) -> (Pattern, String) {
        let mut inhibitor = || (self.random.u8(..5) == 0).then(|| (self.leaf(), self.random.i64(1..5)));
        let (before, after, mut xml) = (inhibitor(), inhibitor(), String::new());
        let depth = if self.random.u8(..3) == 0 { 3 } else { 2 };
        let pattern = Pattern {
            tree: self.tree(depth),
            within: self.random.i64(4..14),
            consumes: self.random.u8(..4) > 0,
            before,
            after,
        };
        let ([entry, exit], end) = (self.draw(&pattern.tree, "", &mut xml), format!("{name}end"));
        let attributes =
            Vec::from_iter(self.outputs.drain(..).map(|id| format!("of{id} = n{id}.n"))).join(", ");
        xml += &element("endEvent", &end, &format!("output attributes=\"{attributes}\""), "");
        for (inhibitor, target) in [(before, &entry), (after, &end)] {
            if let Some((leaf, seconds)) = inhibitor {
                let id = Self::draw_leaf(leaf, "", &mut xml);
                xml += &link(&id, target, &format!("inhibition within=\"{seconds}s\""));
            }
        }
        xml += &flows(&format!("{exit}>{}", after.map_or(end, |(leaf, _)| format!("n{}", leaf.id))));
        let settings =
            format!("pattern key=\"k\" within=\"{}s\" consume=\"{}\"", pattern.within, pattern.consumes);
        (pattern, definitions(&element("process", name, &settings, &xml)))
    }
}

/// Each event with the leaf that took it, in the order of the drawing.
type Match = Vec<(usize, Event)>;

fn ends(found: &Match) -> [Event; 2] {
    let events = || found.iter().map(|(_, event)| *event);
    [events().min_by_key(|it| it.n).unwrap(), events().max_by_key(|it| it.n).unwrap()]
}

fn pairs(firsts: &[Match], seconds: &[Match], fit: impl Fn(&Match, &Match) -> bool) -> Vec<Match> {
    firsts.iter().flat_map(|a| seconds.iter().filter(|b| fit(a, b)).map(|b| [&a[..], b].concat())).collect()
}

/// `now` is given where a match of the tree is one of the whole pattern.
fn matches(tree: &Tree, free: &[Event], all: &[Event], now: Option<i64>) -> Vec<Match> {
    let both = |parts: &[Tree; 2], now| parts.each_ref().map(|part| matches(part, free, all, now));
    match tree {
        Tree::Leaf(leaf) => free.iter().filter(|it| leaf.takes(it)).map(|it| vec![(leaf.id, *it)]).collect(),
        Tree::Or(parts) => both(parts, now).concat(),
        Tree::And(parts) => {
            let [a, b] = both(parts, None);
            pairs(&a, &b, |a, b| a.iter().all(|(_, one)| b.iter().all(|(_, other)| one.n != other.n)))
        }
        Tree::Then(parts, how) => {
            let [a, b] = both(parts, None);
            pairs(&a, &b, |a, b| {
                let (last, next) = (ends(a)[1], ends(b)[0]);
                last.n < next.n
                    && match how {
                        Link::Plain => true,
                        Link::Rising(first, second) => {
                            (a[0].0, b[0].0) == (*first, *second) && next.v > last.v
                        }
                        Link::Gap(least, most) => (*least..=*most).contains(&(next.second - last.second)),
                        Link::Unless(leaf) => {
                            !all.iter().any(|it| leaf.takes(it) && last.n < it.n && it.n < next.n)
                        }
                    }
            })
        }
        Tree::Group { inner, times, within } => {
            let is_recent =
                |event: &&Event| now.zip(*within).is_none_or(|(now, within)| now - event.second < within);
            let once = matches(inner, &Vec::from_iter(free.iter().filter(is_recent).copied()), all, None);
            let mut found = match **inner {
                Tree::Leaf(_) => once.windows(*times).map(<[Match]>::concat).collect(),
                _ => (1..*times).fold(once.clone(), |so_far, _| {
                    pairs(&so_far, &once, |a, b| ends(a)[1].n < ends(b)[0].n)
                }),
            };
            found.retain(|it| within.is_none_or(|within| ends(it)[1].second - ends(it)[0].second < within));
            found
        }
    }
}

/// For each output: its second, and the rows that it may be.
fn expected(pattern: &Pattern, all: &[Event]) -> Vec<(i64, Vec<Value>)> {
    let (mut outputs, mut consumed) = (Vec::new(), BTreeSet::new());
    let numbers = |found: &Match| Vec::from_iter(BTreeSet::from_iter(found.iter().map(|(_, event)| event.n)));
    for now in all {
        loop {
            let is_free = |it: &&Event| {
                it.n <= now.n && now.second - it.second < pattern.within && !consumed.contains(&it.n)
            };
            let mut found = matches(
                &pattern.tree,
                &Vec::from_iter(all.iter().filter(is_free).copied()),
                all,
                Some(now.second),
            );
            found.retain(|found| {
                let [first, last] = ends(found);
                let spoils = |it: &Event| {
                    pattern.before.is_some_and(|(leaf, time)| {
                        leaf.takes(it) && it.n < first.n && first.second - it.second < time
                    }) || pattern.after.is_some_and(|(leaf, time)| {
                        leaf.takes(it) && it.n > last.n && it.second - last.second < time
                    })
                };
                (pattern.consumes || last.n == now.n) && !all.iter().any(spoils)
            });
            found.sort_by_key(numbers);
            for oldest in found.iter().take(if pattern.consumes { 1 } else { usize::MAX }).map(numbers) {
                let rows = found.iter().filter(|it| numbers(it) == oldest).map(row_of);
                outputs.push((now.second + pattern.after.map_or(0, |it| it.1), rows.collect()));
                consumed.extend(oldest.into_iter().filter(|_| pattern.consumes));
            }
            if found.is_empty() || !pattern.consumes {
                break;
            }
        }
    }
    outputs
}

/// What each leaf took last. A row lacks those that the last round of a group did not choose.
fn row_of(found: &Match) -> Value {
    json!(BTreeMap::from_iter(found.iter().map(|(leaf, event)| (format!("of{leaf}"), event.n))))
}

#[test]
fn random_patterns_agree_with_brute_force() {
    let (seeds, mut compared) = (std::env::var("EVENTLETS_SEEDS").map_or(4, |it| it.parse().unwrap()), 0);
    for seed in 0..seeds {
        let (mut artist, mut second) =
            (Artist { random: Rng::with_seed(seed), ids: 0, outputs: Vec::new() }, 0);
        let all = Vec::from_iter((0..70).map(|n| {
            let random = &mut artist.random;
            second += random.i64(0..3);
            Event {
                n,
                second,
                kind: random.choice(['A', 'B', 'C']).unwrap(),
                key: random.u8(..2),
                v: random.u8(..8),
            }
        }));
        let patterns =
            Vec::from_iter((0..60).map(|index| (format!("P{index}"), artist.pattern(&format!("P{index}")))));
        let folder = patterns
            .iter()
            .fold(Folder::new(), |folder, (name, (_, xml))| folder.file(&format!("app/{name}.bpmn"), xml));
        let line = |it: &Event| {
            (it.second, format!(r#""type":"{}","n":{},"k":{},"v":{}"#, it.kind, it.n, it.key, it.v))
        };
        let rows = folder
            .run("run app", events(all.iter().map(line).chain([(1000, String::new())])))
            .exits(0)
            .rows();
        for ((name, (pattern, _)), key) in patterns.iter().flat_map(|it| [(it, 0), (it, 1)]) {
            let wanted = expected(pattern, &Vec::from_iter(all.iter().filter(|it| it.key == key).copied()));
            let found = Vec::from_iter(rows.iter().filter(|row| row["type"] == **name && row["k"] == key));
            let fits = |(row, (second, choices)): (&&Value, &(i64, Vec<Value>))| {
                let mut own =
                    row.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("of")).peekable();
                row["time"] == format!("2026-01-01T00:{:02}:{:02}.000Z", second / 60, second % 60)
                    && own.peek().is_some()
                    && choices.iter().any(|choice| own.clone().all(|(name, n)| choice[name] == *n))
            };
            let query = || folder.run(&format!("convert app/{name}.bpmn --to sparql"), "").stdout;
            assert!(
                found.len() == wanted.len() && found.iter().zip(&wanted).all(fits),
                "seed {seed}, key {key}:\n{}\n{found:?}\n{wanted:?}",
                query()
            );
            compared += found.len() as u64;
        }
    }
    assert!(compared > 200 * seeds, "{compared}");
}
