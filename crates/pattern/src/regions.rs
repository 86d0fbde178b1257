//! The structure of a drawing. Without its inhibitions it is reduced, region by region, to one flow.

use std::collections::BTreeSet;

use eventlets_model::Millis;

use crate::drawing::{Drawing, Flow, Junction, Kind, Link, Outcome, ROOT, Refusal};

/// Stand before and after all elements of a scope.
const ENTRY: usize = usize::MAX - 1;
const EXIT: usize = usize::MAX;

pub(crate) enum Tree {
    Input(usize),
    Sequence(Vec<Tree>),
    Branches(Junction, Vec<Tree>),
    Group(usize, Box<Region>),
}

/// Inputs and groups.
pub(crate) type Nodes = BTreeSet<usize>;

/// Up to when an inhibition lasts.
pub(crate) enum Until {
    FirstOf(Nodes),
    LastOf(Nodes),
    /// So long after the whole match, which ends with these.
    Quiet(Nodes, Millis),
}

pub(crate) struct Inhibition {
    pub input: usize,
    pub after: Nodes,
    pub until: Until,
    pub within: Option<Millis>,
}

pub(crate) struct Gap {
    pub ends: [Nodes; 2],
    pub bounds: [Option<Millis>; 2],
}

pub(crate) struct Region {
    pub tree: Tree,
    pub inhibitions: Vec<Inhibition>,
    pub gaps: Vec<Gap>,
}

struct Edge {
    from: usize,
    to: usize,
    parts: Vec<Tree>,
}

/// The precedences of one scope.
struct Graph<'d, 'a> {
    drawing: &'d Drawing<'a>,
    scope: usize,
    nodes: Vec<usize>,
    flows: Vec<Flow<'a>>,
}

fn sequence(mut parts: Vec<Tree>) -> Tree {
    if parts.len() == 1 { parts.remove(0) } else { Tree::Sequence(parts) }
}

pub(crate) fn of<'a>(drawing: &Drawing<'a>, scope: usize) -> Outcome<'a, Region> {
    let nodes = Vec::from_iter((1..drawing.nodes.len()).filter(|&node| drawing.nodes[node].parent == scope));
    let own = drawing.flows.iter().copied().filter(|flow| nodes.contains(&flow.source));
    let (flows, inhibiting): (Vec<_>, Vec<_>) =
        own.partition(|flow| matches!(flow.link, Link::Precedence(_)));
    let mut graph = Graph { drawing, scope, nodes, flows };
    let predecessors =
        inhibiting.iter().map(|flow| graph.take_out(flow, &inhibiting)).collect::<Outcome<'a, Vec<_>>>()?;
    graph.check_ends()?;
    let tree = graph.reduce()?;
    let inhibitions =
        inhibiting.iter().zip(predecessors).map(|(flow, before)| graph.inhibition(flow, before));
    Ok(Region { tree, inhibitions: inhibitions.collect::<Outcome<'a, _>>()?, gaps: graph.gaps()? })
}

impl<'a> Graph<'_, 'a> {
    fn kind(&self, node: usize) -> Option<&Kind> {
        self.drawing.nodes.get(node).map(|node| &node.kind)
    }

    fn incoming(&self, node: usize) -> Vec<usize> {
        self.flows.iter().filter(|flow| flow.target == node).map(|flow| flow.source).collect()
    }

    fn outgoing(&self, node: usize) -> Vec<usize> {
        self.flows.iter().filter(|flow| flow.source == node).map(|flow| flow.target).collect()
    }

    /// Gives what the inhibitor followed. If it stood in the only way to its target, a plain flow takes its place.
    fn take_out(&mut self, flow: &Flow<'a>, all: &[Flow<'a>]) -> Outcome<'a, Option<usize>> {
        let (inhibitor, before) = (flow.source, self.incoming(flow.source));
        if self.drawing.input_at(inhibitor).is_none() || all.iter().any(|other| other.target == inhibitor) {
            return Err(Refusal(
                flow.element,
                "is an inhibition, which must start at an event that nothing inhibits".to_owned(),
            ));
        }
        if before.len() > 1
            || !self.outgoing(inhibitor).is_empty()
            || all.iter().filter(|it| it.source == inhibitor).count() > 1
        {
            return self.drawing.refuse(
                inhibitor,
                "inhibits, so it can follow one element and have no other flow; draw it again for that",
            );
        }
        if let Some(own) =
            self.flows.iter().position(|it| it.target == inhibitor).map(|at| self.flows.remove(at))
        {
            if !matches!(own.link, Link::Precedence([None, None])) {
                return Err(Refusal(
                    own.element,
                    "leads to an inhibitor, and so cannot have a gap".to_owned(),
                ));
            }
            let is_only_way = self.incoming(flow.target).is_empty() || self.outgoing(own.source).is_empty();
            self.flows.extend(is_only_way.then_some(Flow { target: flow.target, ..own }));
        }
        self.nodes.retain(|&node| node != inhibitor);
        Ok(before.first().copied())
    }

    fn check_ends(&self) -> Outcome<'a, ()> {
        let is_end = |node: &usize| matches!(self.kind(*node), Some(Kind::End));
        let (ends, drawing) = (Vec::from_iter(self.nodes.iter().copied().filter(is_end)), self.drawing);
        let sinks = Vec::from_iter(self.nodes.iter().copied().filter(|&node| self.outgoing(node).is_empty()));
        let is_led_to =
            |&node: &usize| matches!(self.kind(node), Some(Kind::Start)) && !self.incoming(node).is_empty();
        match (&ends[..], sinks.iter().filter(|node| !is_end(node)).nth(usize::from(ends.is_empty()))) {
            ([], _) if self.scope == ROOT => {
                drawing.refuse(ROOT, "is a pattern, and needs an end event for its output")
            }
            ([_, second, ..], _) => drawing.refuse(
                *second,
                "is a second output; join the branches with a gateway, or draw another pattern",
            ),
            ([end], _) if !sinks.contains(end) => {
                drawing.refuse(*end, "is the output, so no flow can leave it")
            }
            (_, Some(&loose)) => drawing.refuse(loose, "leads nowhere; every way must reach the one end"),
            _ => self
                .nodes
                .iter()
                .copied()
                .find(is_led_to)
                .map_or(Ok(()), |start| drawing.refuse(start, "has a flow into it")),
        }
    }

    fn junction(&self, split: usize, join: usize) -> Outcome<'a, Junction> {
        match [split, join].map(|node| {
            if let Some(Kind::Gateway(junction)) = self.kind(node) { Some(*junction) } else { None }
        }) {
            [Some(opened), Some(closed)] if opened != closed => {
                let other = self.drawing.nodes[split].id;
                self.drawing.refuse(
                    join,
                    format!("joins the branches of {other}, which is a gateway of the other kind"),
                )
            }
            [Some(junction), _] | [_, Some(junction)] => Ok(junction),
            _ => self
                .drawing
                .refuse(join, "has several flows into it; join them with a gateway that says AND or OR"),
        }
    }

    fn reduce(&self) -> Outcome<'a, Tree> {
        let edge = |from, to| Edge { from, to, parts: Vec::new() };
        let mut edges = Vec::from_iter(self.flows.iter().map(|flow| edge(flow.source, flow.target)));
        for &node in &self.nodes {
            edges.extend(self.incoming(node).is_empty().then(|| edge(ENTRY, node)));
            edges.extend(self.outgoing(node).is_empty().then(|| edge(node, EXIT)));
        }
        while self.join_series(&mut edges)? || self.join_parallel(&mut edges)? {}
        let entries = |node: usize| edges.iter().filter(|edge| edge.to == node).count();
        let left = || self.nodes.iter().copied().filter(|&node| entries(node) > 0);
        if let Some(node) = left().find(|&node| self.reached(node).contains(&node)) {
            return self.drawing.refuse(node, "is in a loop; to repeat, put it in a group with `times`");
        } else if let Some(node) = left().find(|&node| entries(node) > 1) {
            return self.drawing.refuse(node, "joins branches that did not part at one place, so it ends no region with a single entry and a single exit");
        }
        let parts = edges.pop().map(|edge| edge.parts).filter(|parts| !parts.is_empty());
        parts.map_or_else(
            || self.drawing.refuse(self.scope, "has no event in it that must happen"),
            |parts| Ok(sequence(parts)),
        )
    }

    fn reached(&self, from: usize) -> Nodes {
        let (mut seen, mut open) = (Nodes::new(), vec![from]);
        while let Some(node) = open.pop() {
            open.extend(self.outgoing(node).into_iter().filter(|&next| seen.insert(next)));
        }
        seen
    }

    fn join_series(&self, edges: &mut Vec<Edge>) -> Outcome<'a, bool> {
        let mut has_joined = false;
        for &node in &self.nodes {
            let all = |test: &dyn Fn(&Edge) -> bool| {
                Vec::from_iter((0..edges.len()).filter(|&at| test(&edges[at])))
            };
            let (&[into], &[out]) = (&all(&|edge| edge.to == node)[..], &all(&|edge| edge.from == node)[..])
            else {
                continue;
            };
            if into != out {
                let own = match self.kind(node) {
                    Some(Kind::Input(_)) => Some(Tree::Input(node)),
                    Some(Kind::Group { .. }) => Some(Tree::Group(node, Box::new(of(self.drawing, node)?))),
                    _ => None,
                };
                let (later, to) = (std::mem::take(&mut edges[out].parts), edges[out].to);
                edges[into].parts.extend(own.into_iter().chain(later));
                edges[into].to = to;
                edges.remove(out);
                has_joined = true;
            }
        }
        Ok(has_joined)
    }

    fn join_parallel(&self, edges: &mut Vec<Edge>) -> Outcome<'a, bool> {
        let ends = Vec::from_iter(edges.iter().map(|edge| (edge.from, edge.to)));
        let twice =
            (0..ends.len()).find(|&at| ends[at].0 != ends[at].1 && ends[at + 1..].contains(&ends[at]));
        let Some((at, (from, to))) = twice.map(|at| (at, ends[at])) else { return Ok(false) };
        let (junction, mut branches) = (self.junction(from, to)?, Vec::new());
        for Edge { parts, .. } in edges.extract_if(.., |edge| (edge.from, edge.to) == (from, to)) {
            match (parts.is_empty(), junction) {
                (true, Junction::Or) => {
                    return self
                        .drawing
                        .refuse(to, "has an alternative with no event on it, which would always hold");
                }
                (true, Junction::And) => {}
                (false, _) => branches.push(sequence(parts)),
            }
        }
        let parts = if branches.len() > 1 { vec![Tree::Branches(junction, branches)] } else { branches };
        edges.insert(at, Edge { from, to, parts });
        Ok(true)
    }

    /// The inputs and groups that a node is, or leads to through gateways alone.
    fn nearest(&self, node: usize, next: fn(&Self, usize) -> Vec<usize>) -> Nodes {
        let (mut seen, mut open, mut found) = (Nodes::from([node]), vec![node], Nodes::new());
        while let Some(node) = open.pop() {
            match self.kind(node) {
                Some(Kind::Input(_) | Kind::Group { .. }) => _ = found.insert(node),
                _ => open.extend(next(self, node).into_iter().filter(|&it| seen.insert(it))),
            }
        }
        found
    }

    fn inhibition(&self, flow: &Flow<'a>, predecessor: Option<usize>) -> Outcome<'a, Inhibition> {
        let refuse = |predicate: &str| Err(Refusal(flow.element, predicate.to_owned()));
        let within = if let Link::Inhibition { within } = flow.link { within } else { None };
        let after = predecessor.map(|node| self.nearest(node, Self::incoming)).unwrap_or_default();
        let [earlier, later] = [Self::incoming, Self::outgoing].map(|next| self.nearest(flow.target, next));
        let is_join = matches!(self.kind(flow.target), Some(Kind::Gateway(_)))
            && self.outgoing(flow.target).len() == 1
            && earlier != after;
        let until = match within {
            _ if is_join && !earlier.is_empty() => Until::LastOf(earlier),
            _ if !later.is_empty() => Until::FirstOf(later),
            _ if self.scope != ROOT => {
                return refuse("inhibits the end of a group; inhibit what follows the group");
            }
            None => {
                return refuse(
                    "inhibits the output without a bound; give it `within`, or lead it to a later event",
                );
            }
            Some(_) if !after.is_empty() && after != self.nearest(self.end(), Self::incoming) => {
                return refuse("inhibits the output, so its event must follow all of the pattern");
            }
            Some(within) => Until::Quiet(self.nearest(self.end(), Self::incoming), within),
        };
        Ok(Inhibition { input: flow.source, after, until, within })
    }

    fn end(&self) -> usize {
        self.nodes.iter().copied().find(|&node| matches!(self.kind(node), Some(Kind::End))).unwrap_or(ROOT)
    }

    fn gaps(&self) -> Outcome<'a, Vec<Gap>> {
        let gap = |flow: &Flow<'a>| {
            let Link::Precedence(bounds @ ([Some(_), _] | [_, Some(_)])) = flow.link else { return None };
            let ends = [self.nearest(flow.source, Self::incoming), self.nearest(flow.target, Self::outgoing)];
            Some(
                match bounds {
                    [Some(least), Some(most)] if least > most => {
                        Err("has a gap whose `atLeast` is more than its `atMost`")
                    }
                    _ if ends.iter().any(Nodes::is_empty) => Err("has a gap, but not an event on each side"),
                    _ => Ok(Gap { ends, bounds }),
                }
                .map_err(|predicate| Refusal(flow.element, predicate.to_owned())),
            )
        };
        self.flows.iter().filter_map(gap).collect()
    }
}
