//! Finds the blocks of a graph by reducing it, until one edge is left that has them all.

use super::{condition, sequence};
use crate::xml::Tag;

pub(super) const SOURCE: usize = 0;
pub(super) const SINK: usize = 1;

/// Limits on what one edge gathers.
const MAX_SIZE: usize = 20_000;
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    One,
    All,
    Some,
    /// The first event to come.
    First,
}

#[derive(Clone)]
pub(super) enum Guard {
    None,
    /// Its own condition, which counts after those before it, and one that says the same alone.
    If {
        own: String,
        exact: String,
    },
    On(Tag),
}

pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub guard: Guard,
    pub body: Vec<Tag>,
}

/// A point has several edges on one side at most, and its gate is for those.
pub(super) struct Graph {
    /// Each with the node that it stands for.
    pub points: Vec<(Gate, usize)>,
    pub edges: Vec<Edge>,
}

fn choice(edges: Vec<Edge>) -> Vec<Tag> {
    let (last, mut choice) = (edges.len() - 1, Tag::new("if"));
    for (index, Edge { guard, body, .. }) in edges.into_iter().enumerate() {
        let parts = |own: &str, body| [condition(own), sequence(body)];
        match guard {
            Guard::If { own, .. } if index == 0 => choice.children.extend(parts(&own, body)),
            Guard::If { own, .. } if index < last || own != "true()" => {
                choice.children.push(Tag::new("elseif").holding(parts(&own, body)))
            }
            _ if index == 0 => return body,
            _ => {
                choice.children.extend((!body.is_empty()).then(|| Tag::new("else").holding([sequence(body)])))
            }
        }
    }
    vec![choice]
}

impl Graph {
    fn ends(&self, point: usize) -> [Vec<usize>; 2] {
        let all = || self.edges.iter().enumerate();
        [
            all().filter(|(_, edge)| edge.to == point).map(|(index, _)| index).collect(),
            all().filter(|(_, edge)| edge.from == point).map(|(index, _)| index).collect(),
        ]
    }

    fn take(&mut self, from: usize, to: usize) -> Vec<Edge> {
        self.edges.extract_if(.., |edge| edge.from == from && edge.to == to).collect()
    }

    /// Appends the edge that leaves a point to each that comes to it.
    fn pass_through(&mut self, point: usize, may_repeat: bool) -> bool {
        let [incoming, outgoing] = self.ends(point);
        let &[only] = &outgoing[..] else { return false };
        let Edge { to, guard: Guard::None, body, .. } = &self.edges[only] else { return false };
        let is_merge = |point: usize| {
            point == SINK || self.points[point].0 == Gate::One && self.ends(point)[1].len() < 2
        };
        let can_repeat = || {
            may_repeat
                && is_merge(point)
                && is_merge(*to)
                && body.iter().map(Tag::size).sum::<usize>() * incoming.len() < MAX_SIZE
        };
        if *to == point || incoming.is_empty() || incoming.len() > 1 && !can_repeat() {
            return false;
        }
        let Edge { to, body, .. } = self.edges.remove(only);
        for edge in self.edges.iter_mut().filter(|edge| edge.to == point) {
            edge.to = to;
            edge.body.extend(body.iter().cloned());
        }
        true
    }

    fn close_block(&mut self, split: usize) -> bool {
        let (gate, [_, outgoing]) = (self.points[split].0, self.ends(split));
        let count = |to| outgoing.iter().filter(|&&edge| self.edges[edge].to == to).count();
        let is_guarded = outgoing.iter().any(|&edge| !matches!(self.edges[edge].guard, Guard::None));
        let fits = |&to: &usize| {
            let is_whole = count(to) == outgoing.len() && (is_guarded || count(to) > 1);
            to != split
                && match (gate, self.points[to].0) {
                    _ if to == SINK => is_whole,
                    (Gate::All, Gate::All) => count(to) > 1,
                    (Gate::One | Gate::First, Gate::One) | (_, Gate::Some) => is_whole,
                    _ => is_whole && count(to) == 1,
                }
        };
        let Some(to) = outgoing.iter().map(|&edge| self.edges[edge].to).find(fits) else { return false };
        let edges = self.take(split, to);
        let branch = |edge: Edge| match edge.guard {
            Guard::On(event) => event.holding([sequence(edge.body)]),
            _ => sequence(choice(vec![edge])),
        };
        let body = match gate {
            Gate::One => choice(edges),
            Gate::First => {
                let mut ways: Vec<_> = edges.into_iter().map(branch).collect();
                ways.sort_by_key(|way| way.name == "onAlarm");
                vec![Tag::new("pick").holding(ways)]
            }
            Gate::All | Gate::Some => vec![Tag::new("flow").holding(edges.into_iter().map(branch))],
        };
        self.edges.push(Edge { from: split, to, guard: Guard::None, body });
        true
    }

    fn close_loop(&mut self, join: usize) -> bool {
        let &[forward] = &self.ends(join)[1][..] else { return false };
        let split = self.edges[forward].to;
        let [incoming, outgoing] = self.ends(split);
        let is_back = |&edge: &usize| self.edges[edge].to == join;
        let exits = outgoing.iter().filter(|edge| !is_back(edge)).count();
        if incoming.len() > 1
            || exits == 0
            || exits == outgoing.len()
            || [join, split].iter().any(|&it| self.points[it].0 != Gate::One)
        {
            return false;
        }
        let (body, mut back) = (std::mem::take(&mut self.edges[forward].body), self.take(split, join));
        let exact = |edge: &Edge| {
            if let Guard::If { exact, .. } = &edge.guard { exact.clone() } else { "true()".to_owned() }
        };
        let again = back.iter().map(exact).collect::<Vec<_>>().join(" or ");
        back.last_mut().into_iter().for_each(|last| last.guard = Guard::None);
        let looped = match back.iter().all(|edge| edge.body.is_empty()) {
            true => {
                vec![Tag::new("repeatUntil").holding([sequence(body), condition(&format!("not({again})"))])]
            }
            false => [
                body.clone(),
                vec![Tag::new("while").holding([condition(&again), sequence([choice(back), body].concat())])],
            ]
            .concat(),
        };
        self.edges.iter_mut().filter(|edge| edge.from == join).for_each(|edge| edge.body.clone_from(&looped));
        self.edges
            .iter_mut()
            .filter(|edge| edge.from == split && exits == 1)
            .for_each(|edge| edge.guard = Guard::None);
        true
    }

    /// The error is a node at which the blocks overlap.
    pub fn reduce(mut self) -> Result<Vec<Tag>, usize> {
        let mut open = Vec::from_iter(0..self.points.len());
        loop {
            let before = (
                self.edges.len(),
                self.edges.iter().filter(|edge| matches!(edge.guard, Guard::None)).count(),
            );
            let mut is_small = true;
            for &point in &open {
                if self.close_block(point) | self.close_loop(point) {
                    let is_within = |tag: &Tag| tag.size() < MAX_SIZE && tag.depth() < MAX_DEPTH;
                    is_small = self
                        .edges
                        .iter()
                        .filter(|edge| edge.from == point)
                        .flat_map(|edge| &edge.body)
                        .all(is_within);
                }
                if !is_small {
                    return Err(self.points[point].1);
                }
                self.pass_through(point, false);
            }
            open.retain(|&point| self.edges.iter().any(|edge| edge.from == point));
            let is_stuck = before
                == (
                    self.edges.len(),
                    self.edges.iter().filter(|edge| matches!(edge.guard, Guard::None)).count(),
                );
            if let [Edge { from: SOURCE, to: SINK, guard: Guard::None, body }] = &mut self.edges[..] {
                return Ok(std::mem::take(body));
            }
            if is_stuck && !open.iter().rev().any(|&point| self.pass_through(point, true)) {
                let join = open.iter().find(|&&point| self.ends(point)[0].len() > 1);
                return Err(self.points[*join.or(open.last()).unwrap_or(&SOURCE)].1);
            }
        }
    }
}
