//! What follows from how the nodes are connected.

use super::{Findings, Flow, Kind, Label, Node, Process, ROOT, Trigger};

impl Process {
    pub(super) fn add_flow(&mut self, flow: Flow) {
        self.nodes[flow.source].outgoing.push(self.flows.len());
        self.nodes[flow.target].incoming.push(self.flows.len());
        self.flows.push(flow);
    }

    pub(super) fn connect(&mut self, findings: &mut Findings) {
        self.join_links(findings);
        self.find_stop_signals();
        self.find_starts();
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            if let Some(why) = self.misplacement(node) {
                findings.error(|| self.finding(index, format!("cannot be executed: {why}")));
            }
            let (owner, listeners) = match (&node.kind, &node.trigger) {
                (Kind::Catch, Trigger::Link(_)) => continue,
                (Kind::Catch | Kind::Receive, _) => (index, vec![index]),
                (Kind::EventGateway, _) => (index, self.successors(index).collect()),
                (Kind::Start, _) if matches!(self.nodes[node.parent].kind, Kind::EventScope) => {
                    (self.nodes[node.parent].parent, vec![index])
                }
                _ => continue,
            };
            self.nodes[owner].listeners.splice(..0, listeners);
        }
        self.find_loops();
    }

    fn join_links(&mut self, findings: &mut Findings) {
        for source in 0..self.nodes.len() {
            let Node { trigger: Trigger::Link(name), kind: Kind::Throw, parent, label, .. } =
                &self.nodes[source]
            else {
                continue;
            };
            let is_its = |node: &Node| {
                matches!((&node.kind, &node.trigger), (Kind::Catch, Trigger::Link(its)) if its == name)
                    && node.parent == *parent
            };
            match self.nodes.iter().position(is_its) {
                Some(target) => {
                    let label = Label { tag: String::new(), ..label.clone() };
                    self.add_flow(Flow {
                        label,
                        source,
                        target,
                        condition: None,
                        is_default: false,
                        is_back: false,
                    })
                }
                None => findings.error(|| {
                    self.finding(source, format!("cannot be executed: no link `{name}` beside it catches it"))
                }),
            }
        }
    }

    fn find_stop_signals(&mut self) {
        let name_of =
            |node: &Node| if let Trigger::Signal(name) = &node.trigger { Some(name.clone()) } else { None };
        let names: hashbrown::HashSet<_> =
            self.nodes.iter().filter(|node| self.is_stop_boundary(node)).filter_map(name_of).collect();
        for node in &mut self.nodes {
            name_of(node)
                .filter(|name| names.contains(name))
                .into_iter()
                .for_each(|name| node.trigger = Trigger::Stop(name));
        }
    }

    /// In a scope without a start event, whatever nothing leads to begins.
    fn find_starts(&mut self) {
        let mut has_event = vec![false; self.nodes.len()];
        self.nodes
            .iter()
            .filter(|node| matches!(node.kind, Kind::Start))
            .for_each(|node| has_event[node.parent] = true);
        for index in 1..self.nodes.len() {
            let node = &self.nodes[index];
            let is_loose = node.incoming.is_empty()
                && !node.is_handler
                && !matches!(node.kind, Kind::Boundary(_) | Kind::EventScope)
                && !matches!(node.trigger, Trigger::Link(_));
            if matches!(node.kind, Kind::Start) || is_loose && !has_event[node.parent] {
                let parent = node.parent;
                self.nodes[parent].starts.push(index);
            }
        }
    }

    fn misplacement(&self, node: &Node) -> Option<&'static str> {
        use Trigger::{
            Compensation, Condition, Error, Escalation, Link, Message, Signal, Stop, Terminate, Timer,
        };
        let is_awaited = matches!(node.trigger, Message(_) | Signal(_) | Stop(_) | Timer(_) | Condition(_));
        let is_raised = matches!(node.trigger, Error(_) | Escalation(_));
        let is_plain = matches!(node.trigger, Trigger::None);
        let can_wait =
            |&flow: &usize| matches!(self.nodes[self.flows[flow].target].kind, Kind::Catch | Kind::Receive);
        let is_unknown = |id: &String| self.find(super::mark(id)).is_none();
        Some(match (&node.kind, &node.trigger) {
            (Kind::Start | Kind::Boundary(_) | Kind::EventScope, _) if !node.incoming.is_empty() => {
                "no flow can lead to it"
            }
            (Kind::End | Kind::EventScope, _) if !node.outgoing.is_empty() => "no flow can leave it",
            _ if node.is_handler && !(node.incoming.is_empty() && node.outgoing.is_empty()) => {
                "a compensation handler has no flows"
            }
            (Kind::Start, _) => match self.nodes[node.parent].kind {
                Kind::EventScope if !(is_awaited || is_raised) => {
                    "an event subprocess starts by a message, timer, signal, condition, error or escalation"
                }
                Kind::Scope if node.parent != ROOT && !is_plain => "a subprocess has a plain start event",
                Kind::Scope if !(is_plain || is_awaited) => {
                    "a process starts by a message, timer, signal or condition, or plainly"
                }
                Kind::Scope if matches!(node.trigger, Stop(_)) => {
                    "a signal that stops a stream task cannot start a process"
                }
                Kind::Scope if matches!(&node.trigger, Timer(timer) if timer.is_variable) => {
                    "there are no variables before a process starts"
                }
                _ => return None,
            },
            (Kind::EventScope, _)
                if !node.starts.iter().any(|&start| matches!(self.nodes[start].kind, Kind::Start)) =>
            {
                "it has no start event"
            }
            (Kind::Catch, Link(_)) => return None,
            (Kind::Catch, _) if !is_awaited => "it must wait for a message, timer, signal or condition",
            (&Kind::Boundary(host), Compensation(_)) if self.nodes[host].handler.is_none() => {
                "no association leads from it to a handler"
            }
            (Kind::Boundary(_), Compensation(_)) => return None,
            (Kind::Boundary(_), _) if !(is_awaited || is_raised) => "it says nothing that it could wait for",
            (Kind::Throw, Timer(_) | Condition(_) | Terminate | Error(_))
            | (Kind::End, Timer(_) | Condition(_) | Link(_)) => "it cannot throw that kind of event",
            (Kind::Throw | Kind::End, Compensation(Some(id))) if is_unknown(id) => {
                "the activity to compensate is not in the process"
            }
            (Kind::EventGateway, _) if node.outgoing.is_empty() || !node.outgoing.iter().all(can_wait) => {
                "only catching events and receive tasks can follow it"
            }
            _ => return None,
        })
    }

    pub(crate) fn successors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].outgoing.iter().map(|&flow| self.flows[flow].target)
    }

    /// Also those that leave its boundary events.
    pub(crate) fn exits(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node]
            .outgoing
            .iter()
            .chain(self.boundaries(node).flat_map(|(_, boundary)| &boundary.outgoing))
            .copied()
    }

    fn find_loops(&mut self) {
        let (mut is_seen, mut is_open, mut back) =
            (vec![false; self.nodes.len()], vec![false; self.nodes.len()], Vec::new());
        for root in self.nodes.iter().flat_map(|node| &node.starts).copied().chain(0..self.nodes.len()) {
            if matches!(self.nodes[root].kind, Kind::Boundary(_))
                || std::mem::replace(&mut is_seen[root], true)
            {
                continue;
            }
            let mut path = vec![(root, self.exits(root))];
            while let Some((node, exits)) = path.last_mut() {
                is_open[*node] = true;
                match exits.next().map(|flow| (flow, self.flows[flow].target)) {
                    Some((flow, target)) if is_open[target] => back.push(flow),
                    Some((_, target)) if !std::mem::replace(&mut is_seen[target], true) => {
                        path.push((target, self.exits(target)))
                    }
                    Some(_) => {}
                    None => {
                        is_open[*node] = false;
                        path.pop();
                    }
                }
            }
        }
        back.into_iter().for_each(|flow| self.flows[flow].is_back = true);
    }

    /// By node, whether a token there can get to one of these, by the flows that are `allowed`.
    fn upstream(&self, mut open: Vec<usize>, allowed: impl Fn(&Flow) -> bool) -> Vec<bool> {
        let mut reaches = vec![false; self.nodes.len()];
        while let Some(index) = open.pop() {
            if !std::mem::replace(&mut reaches[index], true) {
                let node = &self.nodes[index];
                open.extend(
                    node.incoming
                        .iter()
                        .map(|&flow| &self.flows[flow])
                        .filter(|flow| allowed(flow))
                        .map(|flow| flow.source),
                );
                open.extend(if let Kind::Boundary(host) = node.kind { Some(host) } else { None });
            }
        }
        reaches
    }

    /// An inclusive gateway waits for each token that can get to a flow without one, and to none with one (BPMN 2.0, 13.3.3).
    pub(crate) fn may_join(
        &self,
        gateway: usize,
        is_filled: impl Fn(usize) -> bool,
        mut others: impl Iterator<Item = usize>,
    ) -> bool {
        let [empty, filled] = [false, true].map(|wanted| {
            let flows = self.nodes[gateway].incoming.iter().filter(|&&flow| is_filled(flow) == wanted);
            let sources = flows.map(|&flow| self.flows[flow].source).filter(|&source| source != gateway);
            self.upstream(sources.collect(), |flow| flow.source != gateway)
        });
        !others.any(|node| empty[node] && !filled[node])
    }

    /// By node, whether it comes before this one, without going round a loop. That includes itself, and its scopes.
    pub(crate) fn before(&self, node: usize) -> Vec<bool> {
        self.upstream(self.ancestry(node).collect(), |flow| !flow.is_back)
    }
}
