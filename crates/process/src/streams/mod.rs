//! Stream tasks. The eventlet that does the work takes its filter and key from the task's streams. Beside each of its
//! instances stands one of a control eventlet, which starts and stops it, watches the conditions, and tells who waits.

mod control;
mod outside;
mod waiter;
mod watching;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eventlets_engine::{Hook, HookContext, Instantiation, Prototype};
use eventlets_expr::{Filter, KeyExpr};
use eventlets_model::{Diagnostic, Millis, did_you_mean};

pub use outside::{CALLBACKS, Callback, Order, Progress, Registration, SOAP_NAMESPACE};

use crate::condition::{any_of, type_is};
use crate::model::{Findings, Process, StreamTask, Topic, Trigger, key_at};
use crate::run::machine::{self, Machine};

/// The messages between a process instance and the control.
pub(crate) mod verbs {
    pub const JOIN: &str = "$join";
    pub const LEAVE: &str = "$leave";
    pub const RAISED: &str = "$raised";
    pub const DONE: &str = "$done";
}

pub fn control_of(eventlet: &str) -> String {
    format!("{eventlet}.control")
}

/// One that is held against events.
struct Condition {
    filter: Filter,
    /// Whether it names types, and so is about single events, and not about the state of the input stream.
    is_typed: bool,
}

impl Condition {
    fn new(filter: Filter) -> Self {
        Self { is_typed: !filter.named_types().is_empty(), filter }
    }
}

/// What one stream task wants to know. That of other engines has no process and no task.
#[derive(Default)]
struct Interest {
    process: String,
    task: String,
    completion: Option<Condition>,
    timeout: Option<Millis>,
    /// By the id of each conditional boundary event.
    raises: Vec<(String, Condition)>,
}

impl Interest {
    fn conditions(&self) -> impl Iterator<Item = &Filter> {
        self.completion.iter().chain(self.raises.iter().map(|(_, condition)| condition)).map(|it| &it.filter)
    }
}

/// All that is said of one eventlet.
struct Binding {
    eventlet: String,
    inputs: Vec<Topic>,
    outputs: Vec<Topic>,
    /// Beside those that its interests' conditions name.
    watched_types: BTreeSet<String>,
    is_implicit: bool,
    interests: Vec<Interest>,
    fingerprint: u64,
}

fn key_of(topics: &[&Topic], default: &str) -> KeyExpr {
    key_at(default).with_cases(
        topics.iter().filter(|it| it.key != default).map(|it| (it.filter.clone(), key_at(&it.key))).collect(),
    )
}

impl Binding {
    fn of_task(process: &Process, node: usize, task: &StreamTask) -> Self {
        let raises = process.boundaries(node).filter_map(|(_, boundary)| match &boundary.trigger {
            Trigger::Condition(filter) => Some((boundary.label.id.clone(), Condition::new(filter.clone()))),
            _ => None,
        });
        let interest = Interest {
            process: process.id().to_owned(),
            task: process.nodes[node].label.id.clone(),
            completion: task.condition.clone().map(Condition::new),
            timeout: task.timeout,
            raises: raises.collect(),
        };
        let [inputs, outputs] =
            [&task.inputs, &task.outputs].map(|streams| streams.iter().map(|it| it.topic.clone()).collect());
        let (eventlet, is_implicit, watched_types) =
            (task.eventlet.clone(), task.is_implicit, BTreeSet::new());
        Self {
            eventlet,
            inputs,
            outputs,
            watched_types,
            is_implicit,
            interests: vec![interest],
            fingerprint: process.fingerprint(),
        }
    }

    fn describe(&self) -> String {
        let inputs: BTreeSet<_> =
            self.inputs.iter().map(|topic| format!("`{}` by {}", topic.filter.text(), topic.key)).collect();
        format!(
            "{} on {}",
            if self.is_implicit { "implicitly" } else { "explicitly" },
            Vec::from_iter(inputs).join(" and ")
        )
    }

    /// An eventlet has one subscription, so all that use it must agree on that.
    fn add_to(self, all: &mut BTreeMap<String, Self>) -> Result<(), String> {
        let Some(known) = all.get_mut(&self.eventlet) else {
            all.insert(self.eventlet.clone(), self);
            return Ok(());
        };
        if known.describe() != self.describe() {
            return Err(format!(
                "starts {} {}, but elsewhere that starts {}",
                self.eventlet,
                self.describe(),
                known.describe()
            ));
        }
        known.outputs.extend(self.outputs);
        known.interests.extend(self.interests);
        known.watched_types.extend(self.watched_types);
        known.fingerprint = known.fingerprint.rotate_left(1) ^ self.fingerprint;
        Ok(())
    }

    fn input(&self) -> Filter {
        any_of(self.inputs.iter().map(|topic| topic.filter.text()))
    }

    /// Returns the control.
    fn apply(self, eventlet: &mut Prototype) -> Prototype {
        let (name, default) =
            (control_of(&self.eventlet), self.inputs.first().map_or("", |topic| &topic.key));
        (eventlet.filter, eventlet.key) = (self.input(), key_of(&Vec::from_iter(&self.inputs), default));
        eventlet.instantiation =
            if self.is_implicit { Instantiation::Implicit } else { Instantiation::Explicit };
        eventlet.supervisor = Some(name.clone());
        let mut advertised =
            self.outputs.iter().flat_map(|topic| topic.filter.named_types()).map(str::to_owned).peekable();
        if advertised.peek().is_some() && eventlet.part_of.is_none() {
            let known = eventlets_engine::Network::likely_types(eventlet);
            eventlet.publishes =
                Some(known.into_iter().chain(advertised).collect::<BTreeSet<_>>().into_iter().collect());
        }

        let named = self.interests.iter().flat_map(Interest::conditions).flat_map(Filter::named_types);
        let types: BTreeSet<_> = named.chain(self.watched_types.iter().map(String::as_str)).collect();
        let is_watched = |topic: &&Topic| types.iter().any(|name| topic.filter.may_accept_type(name));
        let topics = self.inputs.iter().chain(self.outputs.iter().filter(is_watched));
        let cases = topics
            .map(|topic| (topic.filter.clone(), key_at(&topic.key)))
            .chain([(Filter::default(), key_at(default))]);
        let input = self.input().text().to_owned();
        let openers = [verbs::JOIN, outside::INSTANTIATE, outside::COMPLETE].map(type_is).into_iter();
        Prototype {
            filter: any_of(types.iter().copied().map(type_is).chain([input.clone()])),
            // It is called the same whatever the streams, so those who wait outlast a change of them.
            key: key_at("subStreamId").with_cases(cases.collect()),
            openers: Some(any_of(openers.chain(self.is_implicit.then_some(input)))),
            publishes: Some(vec![crate::STREAM_TASK_COMPLETED.to_owned()]),
            has_timers: self.is_implicit || self.interests.iter().any(|interest| interest.timeout.is_some()),
            context: eventlet.context.clone(),
            directs: vec![self.eventlet.clone()],
            part_of: Some(self.eventlet.clone()),
            ..machine::prototype(name, control::Control::new(self))
        }
    }
}

/// The eventlet of a task that names none.
struct Idle;

impl Machine for Idle {
    type State = ();
    const KIND: u8 = 5;

    fn step(&self, (): &mut (), _: Hook<'_>, _: &mut HookContext<'_>) -> machine::Result {
        Ok(())
    }
}

fn unfitness(name: &str, prototypes: &[Prototype]) -> Option<String> {
    let is_fit = |it: &&Prototype| {
        !it.is_statement && it.part_of.is_none() && it.openers.is_none() && it.barrier.is_none()
    };
    match prototypes.iter().find(|prototype| prototype.name == name) {
        Some(found) if is_fit(&found) => None,
        Some(_) => Some(format!(
            "cannot use {name}: that must be an eventlet in JavaScript or Rust, without an `instantiation` pattern"
        )),
        None => Some(format!(
            "names the eventlet `{name}`, which the app lacks{}",
            did_you_mean(name, prototypes.iter().filter(is_fit).map(|it| it.name.as_str()))
        )),
    }
}

/// Gives the eventlets their streams, and adds their controls.
pub(crate) fn bind(
    processes: &[Arc<Process>],
    registrations: &[Registration],
    prototypes: &mut Vec<Prototype>,
    findings: &mut Findings,
) {
    let mut bindings = BTreeMap::new();
    for process in processes {
        for (node, task) in process.stream_tasks().filter(|(_, task)| !task.inputs.is_empty()) {
            if task.is_bare {
                let (place, part_of) = (Some(process.place()), Some(process.id().to_owned()));
                prototypes.push(Prototype { place, part_of, ..machine::prototype(&task.eventlet, Idle) });
            }
            let unfit = (!task.is_bare).then(|| unfitness(&task.eventlet, prototypes)).flatten();
            if let Err(predicate) =
                unfit.map_or_else(|| Binding::of_task(process, node, task).add_to(&mut bindings), Err)
            {
                findings.error(|| process.finding(node, predicate));
            }
        }
    }
    for registration in registrations {
        let about = |predicate| {
            Diagnostic::new(format!("the stream task that another engine registered {predicate}"))
        };
        match unfitness(&registration.name, prototypes) {
            Some(predicate) => findings.warn(|| about(predicate + ", so it is not used")),
            None => registration
                .binding()
                .and_then(|it| it.add_to(&mut bindings))
                .unwrap_or_else(|cause| findings.error(|| about(cause))),
        }
    }
    for binding in bindings.into_values() {
        let eventlet = prototypes.iter_mut().find(|prototype| prototype.name == binding.eventlet);
        let control = eventlet.map(|eventlet| binding.apply(eventlet));
        prototypes.extend(control);
    }
}
