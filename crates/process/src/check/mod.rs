//! What is doubtful in processes that can be executed.

mod game;

use std::collections::BTreeSet;
use std::sync::Arc;

use eventlets_engine::{Network, Prototype};
use eventlets_expr::Filter;
use eventlets_model::did_you_mean;

use crate::model::{Findings, Kind, Node, Process, ROOT, Trigger};

/// What the rest of the app has.
pub struct Surroundings<'a> {
    pub services: Vec<&'a str>,
    /// The types that root contexts and sources declare.
    pub incoming_types: Vec<&'a str>,
    /// Those of the sinks.
    pub outgoing_filters: Vec<Filter>,
}

pub(crate) fn check(
    processes: &[Arc<Process>],
    prototypes: &[Prototype],
    around: &Surroundings<'_>,
    findings: &mut Findings,
) {
    let published = prototypes.iter().flat_map(Network::likely_types);
    let advertised: BTreeSet<_> =
        published.chain(around.incoming_types.iter().map(|&name| name.to_owned())).collect();
    let filters = prototypes.iter().flat_map(Prototype::subscriptions).chain(&around.outgoing_filters);
    let taken: BTreeSet<_> = filters.flat_map(Filter::named_types).collect();
    for process in processes {
        let is_reached = reached(process);
        for (index, node) in process.nodes.iter().enumerate() {
            if let Kind::Service(call) = &node.kind
                && !around.services.contains(&call.service.as_str())
            {
                let (name, hint) =
                    (&call.service, did_you_mean(&call.service, around.services.iter().copied()));
                findings.error(|| {
                    process.finding(
                        index,
                        format!("calls `{name}`, but eventlets.toml has no [services.{name}]{hint}"),
                    )
                });
            }
            let is_cut_off = !is_reached[index]
                && is_reached[node.parent]
                && node.incoming.is_empty()
                && !matches!(node.kind, Kind::Boundary(_));
            let doubt = if is_cut_off {
                Some("is never reached: nothing leads to it".to_owned())
            } else {
                doubt(process, node, &taken)
            };
            doubt.into_iter().for_each(|predicate| findings.warn(|| process.finding(index, predicate)));
        }
        let mut streams: Vec<_> =
            process.stream_tasks().flat_map(|(_, task)| &task.inputs).filter(|it| !it.is_external).collect();
        streams.sort_by_key(|stream| stream.label.offset);
        streams.dedup_by_key(|stream| stream.label.offset);
        for stream in streams.into_iter().filter(|it| {
            !advertised.iter().any(|name| it.topic.filter.named_types().contains(&name.as_str()))
        }) {
            let hint = did_you_mean(&stream.topic.name, advertised.iter().map(String::as_str));
            let predicate = format!(
                "takes `{}`, which nothing advertises; if it comes from outside the app, mark it external=\"true\"{hint}",
                stream.topic.filter.text()
            );
            findings.warn(|| stream.label.finding(&process.file, predicate));
        }
        let ends_itself = |name: &str| {
            prototypes
                .iter()
                .any(|it| it.name == name && (it.validity.needs_clock() || it.validity.until.is_some()))
        };
        game::play(process, &ends_itself, findings);
    }
}

fn reached(process: &Process) -> Vec<bool> {
    let (mut is_reached, mut open) = (vec![false; process.nodes.len()], vec![ROOT]);
    while let Some(index) = open.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            let node = &process.nodes[index];
            open.extend(
                process
                    .successors(index)
                    .chain(node.starts.iter().chain(&node.listeners).copied())
                    .chain(node.handler)
                    .chain([node.parent]),
            );
        }
    }
    is_reached
}

fn doubt(process: &Process, node: &Node, taken: &BTreeSet<&str>) -> Option<String> {
    let is_caught = |fits: &dyn Fn(&Trigger) -> bool| {
        process
            .ancestry(node.parent)
            .flat_map(|scope| &process.nodes[scope].listeners)
            .any(|&it| fits(&process.nodes[it].trigger))
    };
    let throws = |name: &String| {
        process
            .nodes
            .iter()
            .any(|it| it.throws() && matches!(&it.trigger, Trigger::Signal(its) if its == name))
    };
    let flows = || node.outgoing.iter().map(|&flow| &process.flows[flow]);
    Some(match (&node.kind, &node.trigger) {
        (Kind::Throw | Kind::End, Trigger::Signal(name)) if !taken.contains(name.as_str()) => {
            let stops = process.nodes.iter().filter_map(|it| if let Trigger::Stop(name) = &it.trigger { Some(name.as_str()) } else { None });
            format!("throws the signal `{name}`, which nothing catches{}", did_you_mean(name, stops.chain(taken.iter().copied())))
        }
        (Kind::Throw | Kind::End, Trigger::Escalation(code)) if !is_caught(&|it| matches!(it, Trigger::Escalation(its) if its.is_none() || its == code)) => {
            "throws an escalation that nothing catches".to_owned()
        }
        (Kind::Boundary(_), Trigger::Compensation(_)) => return None,
        (Kind::Boundary(_), _) if node.outgoing.is_empty() && !node.interrupts && !process.is_stop_boundary(node) => {
            "is raised, but no flow leaves it, so nothing handles that".to_owned()
        }
        (&Kind::Boundary(host), Trigger::Signal(_)) if !node.interrupts && process.nodes[host].stream_task().is_some() => {
            "does not stop its stream task, as a flow leaves it; a stop signal adds no token".to_owned()
        }
        (Kind::Exclusive, _) if flows().filter(|flow| flow.condition.is_none() && !flow.is_default).count() > 1 => {
            match flows().all(|flow| flow.condition.is_none()) {
                true => "has no conditions, so it takes the flow that the variable `outcome` names, or else the first".to_owned(),
                false => "has several flows without a condition, of which it takes only the first".to_owned(),
            }
        }
        (Kind::Exclusive, _) if flows().filter(|flow| !flow.is_default).skip_while(|flow| flow.condition.is_some()).count() > 1 => {
            "has a flow without a condition before others, which it thus never takes; make that its default".to_owned()
        }
        (&Kind::Boundary(host), Trigger::Signal(name)) if process.nodes[host].stream_task().is_some() && throws(name) => {
            format!("is interrupted by the signal `{name}` of every process instance; a stop signal does not interrupt, and has no outgoing flow")
        }
        _ => return None,
    })
}
