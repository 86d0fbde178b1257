//! Makes the graph of all that follows some nodes.

use std::collections::BTreeMap;

use super::graph::{Edge, Gate, Graph, Guard, SINK, SOURCE};
use super::{Exporter, xpath};
use crate::model::{Flow, Kind, Trigger};
use crate::xml::Tag;

const MAX_NODES: usize = 2000;
const ALWAYS: &str = "true()";

/// Conditions of which the first that holds counts.
fn in_turn(conditions: Vec<String>) -> Vec<Guard> {
    let guard = |(index, own): (usize, &String)| {
        let terms = conditions[..index]
            .iter()
            .map(|earlier| format!("not({earlier})"))
            .chain((own != ALWAYS || index == 0).then(|| own.clone()));
        Guard::If { own: own.clone(), exact: terms.collect::<Vec<_>>().join(" and ") }
    };
    conditions.iter().enumerate().map(guard).collect()
}

impl Graph {
    fn point(&mut self, gate: Gate, node: usize) -> usize {
        self.points.push((gate, node));
        self.points.len() - 1
    }

    fn link(&mut self, from: usize, to: usize, guard: Guard) {
        self.edges.push(Edge { from, to, guard, body: Vec::new() });
    }
}

impl Exporter<'_> {
    pub(super) fn interruptions(&self, node: usize) -> Vec<usize> {
        let interrupting = self
            .process
            .boundaries(node)
            .filter(|(_, it)| it.interrupts && !matches!(it.trigger, Trigger::Compensation(_)));
        interrupting.map(|(boundary, _)| boundary).collect()
    }

    pub(super) fn blocks(&mut self, starts: &[usize]) -> Vec<Tag> {
        let (process, Some(&first)) = (self.process, starts.first()) else { return Vec::new() };
        let mut graph = Graph { points: vec![(Gate::All, first), (Gate::One, first)], edges: Vec::new() };
        let (mut entries, mut open) = (BTreeMap::new(), starts.to_vec());
        while let Some(node) = open.pop() {
            let gate = match process.nodes[node].kind {
                Kind::Parallel => Gate::All,
                Kind::Inclusive => Gate::Some,
                _ => Gate::One,
            };
            entries.entry(node).or_insert_with(|| {
                open.extend(process.successors(node).chain(self.interruptions(node)));
                graph.point(gate, node)
            });
        }
        self.allowance = self.allowance.saturating_sub(entries.len());
        if entries.len() > MAX_NODES || self.allowance == 0 {
            return vec![self.refuse(
                process.nodes[first].parent,
                &format!("it is too large; a scope can have {MAX_NODES} elements"),
            )];
        }
        starts.iter().for_each(|start| graph.link(SOURCE, entries[start], Guard::None));
        for (&node, &entry) in &entries {
            let is_outside = |&flow: &usize| !entries.contains_key(&process.flows[flow].source);
            if graph.points[entry].0 != Gate::One && process.nodes[node].incoming.iter().any(is_outside) {
                return vec![self.refuse(node, "it joins a flow from outside its block")];
            }
            let (mut exit, body) = (graph.point(Gate::One, node), self.activity(node));
            graph.edges.push(Edge { from: entry, to: exit, guard: Guard::None, body });
            let interruptions = self.interruptions(node);
            if !interruptions.is_empty() {
                let tests = interruptions
                    .iter()
                    .map(|&it| format!("$interruption = {}", xpath::literal(&process.nodes[it].label.id)));
                let (guards, onward) =
                    (in_turn(tests.chain([ALWAYS.to_owned()]).collect()), graph.point(Gate::One, node));
                interruptions
                    .iter()
                    .map(|it| entries[it])
                    .chain([onward])
                    .zip(guards)
                    .for_each(|(to, guard)| graph.link(exit, to, guard));
                exit = onward;
            }
            let (gate, ways) = self.ways_out(node);
            graph.points[exit].0 = gate;
            if ways.is_empty() {
                graph.link(exit, SINK, Guard::None);
            }
            ways.into_iter().for_each(|(target, guard)| graph.link(exit, entries[&target], guard));
        }
        graph.reduce().unwrap_or_else(|node| vec![self.refuse(node, "the process is not block-structured there: each split needs a join of its kind, each loop one way in and one way out, and blocks must nest")])
    }

    fn ways_out(&mut self, index: usize) -> (Gate, Vec<(usize, Guard)>) {
        let (process, node) = (self.process, &self.process.nodes[index]);
        let mut flows: Vec<&Flow> = node.outgoing.iter().map(|&flow| &process.flows[flow]).collect();
        let is_open = flows.iter().all(|flow| flow.condition.is_none());
        flows.sort_by_key(|flow| flow.is_default);
        let targets = || flows.iter().map(|flow| flow.target);
        let (gate, guards): (_, Vec<_>) = match node.kind {
            Kind::EventGateway => (
                Gate::First,
                targets().map(|event| Guard::On(self.awaited(event, "onMessage", "onAlarm"))).collect(),
            ),
            Kind::Parallel => (Gate::All, targets().map(|_| Guard::None).collect()),
            _ if is_open && flows.len() < 2 => (Gate::One, targets().map(|_| Guard::None).collect()),
            Kind::Exclusive if is_open => {
                // As when it runs here, the variable `outcome` names the way.
                let usual = flows.remove(0);
                let name = |flow: &Flow| {
                    if flow.label.name.is_empty() {
                        process.nodes[flow.target].label.title().to_owned()
                    } else {
                        flow.label.name.clone()
                    }
                };
                let tests = flows
                    .iter()
                    .map(|flow| format!("$data/outcome = {}", xpath::literal(&name(flow))))
                    .chain([ALWAYS.to_owned()])
                    .collect();
                flows.push(usual);
                (Gate::One, in_turn(tests))
            }
            _ => {
                let test = |flow: &&Flow| {
                    flow.condition.as_ref().map_or(Some(ALWAYS.to_owned()), |it| xpath::test(it.selector()?))
                };
                let Some(tests) = flows.iter().map(test).collect::<Option<Vec<_>>>() else {
                    let _ = self
                        .refuse(index, "XPath 1.0 has nothing for a condition of its flows, such as LIKE");
                    return (Gate::One, targets().map(|target| (target, Guard::None)).collect());
                };
                let guard = |(flow, own): (&&Flow, &String)| match (flow.is_default, &flow.condition) {
                    (true, _) => Guard::If {
                        own: format!("not({})", tests[..tests.len() - 1].join(" or ")),
                        exact: String::new(),
                    },
                    (false, Some(_)) => Guard::If { own: own.clone(), exact: String::new() },
                    (false, None) => Guard::None,
                };
                match (&node.kind, flows.len()) {
                    (Kind::Exclusive, _) | (_, 1) => (Gate::One, in_turn(tests)),
                    _ if is_open
                        && !matches!(node.kind, Kind::Inclusive)
                        && !flows.iter().any(|it| it.is_default) =>
                    {
                        (Gate::All, targets().map(|_| Guard::None).collect())
                    }
                    _ => (Gate::Some, flows.iter().zip(&tests).map(guard).collect()),
                }
            }
        };
        (gate, flows.iter().map(|flow| flow.target).zip(guards).collect())
    }
}
