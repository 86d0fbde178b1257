//! What each node becomes, with the handlers of its events.

use eventlets_markup::duration::Period;
use eventlets_model::time::format_instant;

use super::variables::{assign, copy, merge, to_variable};
use super::{CLIENT, ESPT, Exporter, sequence, xpath};
use crate::model::{Kind, Node, Trigger};
use crate::timing::{Form, Schedule, Timer};
use crate::xml::{Tag, as_name};

fn note_interruption(id: &str) -> Tag {
    assign([copy(Tag::new("from").text(xpath::literal(id)), to_variable("interruption"))])
}

fn fault(code: &str) -> String {
    format!("tns:{}", as_name(if code.is_empty() { "error" } else { code }))
}

fn duration(Period { months, millis }: Period) -> String {
    format!(
        "'P{}T{}S'",
        if months > 0 { format!("{months}M") } else { String::new() },
        millis as f64 / 1000.0
    )
}

impl Exporter<'_> {
    pub(super) fn named(&self, tag: &str, node: usize) -> Tag {
        Tag::new(tag).with("name", as_name(self.process.nodes[node].label.title()))
    }

    fn operation_of(&self, index: usize) -> String {
        match &self.process.nodes[index] {
            node if matches!(node.kind, Kind::Start | Kind::Scope)
                && matches!(node.trigger, Trigger::None) =>
            {
                as_name(&format!("start {}", node.label.name))
            }
            node => as_name(if let Trigger::Message(topic) = &node.trigger {
                &topic.name
            } else {
                node.label.title()
            }),
        }
    }

    pub(super) fn inbound(&mut self, tag: &str, node: usize, initiates: &str) -> Tag {
        let correlation = Tag::new("correlations")
            .holding([Tag::new("correlation").with("set", "instance").with("initiate", initiates)]);
        let own = if tag == "receive" { self.named(tag, node) } else { Tag::new(tag) };
        let own = if tag == "onEvent" {
            own.with("variable", "event").with("element", "tns:data")
        } else {
            own.with("variable", if initiates == "yes" { "data".to_owned() } else { self.inbox(node) })
        };
        own.with("partnerLink", CLIENT).with("operation", self.operation_of(node)).holding([correlation])
    }

    /// A `reply` becomes variables, or the one of that name.
    fn invoke(&mut self, node: usize, partner: &str, reply: Option<Option<&str>>) -> Tag {
        let partner = as_name(&if [CLIENT, ESPT].contains(&partner) {
            format!("{partner}_service")
        } else {
            partner.to_owned()
        });
        let invoke = self
            .named("invoke", node)
            .with("partnerLink", &partner)
            .with("operation", self.operation_of(node));
        self.partners.insert(partner);
        let (invoke, inbox) = (invoke.with("inputVariable", "data"), reply.map(|_| self.inbox(node)));
        let merged = inbox.as_ref().map(|inbox| merge(inbox, reply.flatten()));
        sequence([invoke.with_some("outputVariable", inbox)].into_iter().chain(merged).collect())
    }

    /// What waits for an event, under one of these names.
    pub(super) fn awaited(&mut self, node: usize, for_message: &str, for_timer: &str) -> Tag {
        let its = &self.process.nodes[node];
        let Trigger::Timer(Timer { form, text, is_variable }) = &its.trigger else {
            return match its.trigger {
                Trigger::Message(_) => self.inbound(for_message, node, "no"),
                _ => self.refuse(node, "BPEL can wait only for a message or a time"),
            };
        };
        let (tag, time) = match (form, Schedule::parse(*form, text).ok().filter(|_| !is_variable)) {
            (Form::Date, schedule) => (
                "until",
                schedule.and_then(|it| it.start).map(|start| format!("'{}'", format_instant(start))),
            ),
            (Form::Duration, schedule) => ("for", schedule.map(|it| duration(it.period))),
            (Form::Cycle, Some(Schedule { start: None, period, .. })) if its.interrupts => {
                ("for", Some(duration(period)))
            }
            (Form::Cycle, Some(Schedule { start: None, period, .. })) if text.starts_with("R/") => {
                ("repeatEvery", Some(duration(period)))
            }
            (Form::Cycle, _) => return self.refuse(node, "a cycle in BPEL has no start and no count"),
        };
        let own = if for_timer == "wait" { self.named(for_timer, node) } else { Tag::new(for_timer) };
        own.holding([Tag::new(tag).text(time.unwrap_or_else(|| xpath::variable(text)))])
    }

    fn take_message(&mut self, node: usize) -> Option<Tag> {
        matches!(self.process.nodes[node].trigger, Trigger::Message(_))
            .then(|| merge(&self.inbox(node), None))
    }

    pub(super) fn activity(&mut self, index: usize) -> Vec<Tag> {
        let (process, node) = (self.process, &self.process.nodes[index]);
        let is_picked = node
            .incoming
            .iter()
            .any(|&flow| matches!(process.nodes[process.flows[flow].source].kind, Kind::EventGateway));
        let own = match (&node.kind, &node.trigger) {
            (Kind::Catch | Kind::Receive, _) if is_picked && node.incoming.len() > 1 => {
                self.refuse(index, "it follows an event-based gateway, and something else")
            }
            (Kind::Catch | Kind::Receive, _) if is_picked => return Vec::from_iter(self.take_message(index)),
            (Kind::EventGateway, _)
                if process
                    .successors(index)
                    .all(|it| !matches!(process.nodes[it].trigger, Trigger::Message(_))) =>
            {
                self.refuse(index, "a `pick` needs a message to wait for")
            }
            (Kind::Start | Kind::Boundary(_), _)
            | (_, Trigger::Link(_))
            | (Kind::End | Kind::Throw, Trigger::None) => return Vec::new(),
            _ if node.is_gateway() => return Vec::new(),
            (Kind::Catch | Kind::Receive, _) => sequence(
                [self.awaited(index, "receive", "wait")]
                    .into_iter()
                    .chain(self.take_message(index))
                    .collect(),
            ),
            (Kind::Scope, _) => sequence(self.blocks(&node.starts)),
            (Kind::User(_), _) => self.invoke(index, "people", Some(None)),
            (Kind::Service(call), _) => self.invoke(index, &call.service, Some(call.result.as_deref())),
            (Kind::Script(script), _) => {
                self.remark(index, "has a script, which BPEL lacks; it becomes an extension activity that the engine must understand");
                self.has_scripts = true;
                Tag::new("extensionActivity").holding([self.named("ev:script", index).text(&script.text)])
            }
            (Kind::Stream(task), _) => self.stream_task(index, task),
            (_, Trigger::Message(_)) => self.invoke(index, "messages", None),
            (_, Trigger::Stop(name)) => {
                let tasks = process.stream_tasks().filter(|(task, _)| process.is_stopped_by(*task, name));
                sequence(tasks.flat_map(|task| self.command("EsptComplete", index, task)).collect())
            }
            (_, Trigger::Error(code)) => {
                self.named("throw", index).with("faultName", fault(code.as_deref().unwrap_or_default()))
            }
            (_, Trigger::Terminate) if node.parent == crate::model::ROOT => self.named("exit", index),
            (_, Trigger::Terminate) => self.refuse(index, "`exit` would end the whole process"),
            (_, Trigger::Compensation(_)) => {
                self.refuse(index, "BPEL compensates only within a fault handler")
            }
            (_, Trigger::Signal(_)) => self.refuse(index, "BPEL has no signals"),
            (_, Trigger::Escalation(code)) => {
                let catches = |(_, it): &(usize, &Node)| matches!(&it.trigger, Trigger::Escalation(its) if its.is_none() || its == code);
                match process.ancestry(node.parent).find_map(|scope| process.boundaries(scope).find(catches))
                {
                    Some((_, catcher)) if catcher.interrupts => {
                        self.named("throw", index).with("faultName", fault(&catcher.label.id))
                    }
                    _ => self.refuse(
                        index,
                        "a fault can stand only for an escalation that interrupts a subprocess",
                    ),
                }
            }
            _ => self.named("empty", index),
        };
        self.with_handlers(index, own)
    }

    fn handler_body(&mut self, event: usize) -> Tag {
        if self.open_handlers.contains(&event) || self.open_handlers.len() > 16 {
            return self.refuse(event, "what follows it leads back to its own activity");
        }
        self.open_handlers.push(event);
        let body = self.blocks(&[event]);
        self.open_handlers.pop();
        sequence(body)
    }

    /// Those that interrupt throw a fault, which their scope catches.
    pub(super) fn event_handlers(&mut self, index: usize) -> Option<Tag> {
        let (process, mut handlers) = (self.process, Vec::new());
        for (event, node) in process.nodes[index]
            .listeners
            .iter()
            .map(|&it| (it, &process.nodes[it]))
            .filter(|(it, _)| *it != index)
        {
            let handler = match (&node.kind, &node.trigger) {
                (Kind::Boundary(_), Trigger::Error(_) | Trigger::Compensation(_)) => continue,
                (Kind::Boundary(_), Trigger::Escalation(_)) if node.interrupts => continue,
                _ if process.is_stop_boundary(node) => continue,
                (Kind::Start, _) if node.interrupts => {
                    self.refuse(node.parent, "BPEL has no event subprocess that interrupts")
                }
                (_, Trigger::Condition(filter)) if process.nodes[index].stream_task().is_some() => {
                    let operation = self.operation_of(event);
                    self.remark(event, &format!("has a condition, which BPEL cannot watch; something must call `{operation}` when `{}` holds", filter.text()));
                    self.inbound("onEvent", event, "no")
                }
                _ => self.awaited(event, "onEvent", "onAlarm"),
            };
            let body = if node.interrupts {
                Tag::new("throw").with("faultName", fault(&node.label.id))
            } else {
                self.handler_body(event)
            };
            let name = matches!(node.trigger, Trigger::Condition(_)).then_some("event");
            let steps = (handler.name == "onEvent").then(|| merge("event", name)).into_iter().chain([body]);
            handlers.push(handler.holding([Tag::new("scope").holding([sequence(steps.collect())])]));
        }
        handlers.sort_by_key(|handler| handler.name == "onAlarm");
        (!handlers.is_empty()).then(|| Tag::new("eventHandlers").holding(handlers))
    }

    fn with_handlers(&mut self, index: usize, own: Tag) -> Vec<Tag> {
        let (process, mut catches) = (self.process, Vec::new());
        for event in self.interruptions(index) {
            let (node, stop) = (
                &process.nodes[event],
                process.nodes[index].stream_task().map(|task| {
                    self.command("EsptComplete", event, (index, task))
                        .into_iter()
                        .chain([self.next_round(index)])
                }),
            );
            let catch = match &node.trigger {
                Trigger::Error(None) => Tag::new("catchAll"),
                Trigger::Error(Some(code)) => Tag::new("catch").with("faultName", fault(code)),
                _ => Tag::new("catch").with("faultName", fault(&node.label.id)),
            };
            catches.push(catch.holding([sequence(
                stop.into_iter().flatten().chain([note_interruption(&node.label.id)]).collect(),
            )]));
        }
        catches.sort_by_key(|catch| catch.name == "catchAll");
        catches.dedup_by(|later, earlier| later.name == "catchAll" && earlier.name == "catchAll");
        let own = if catches.is_empty() { own } else { sequence(vec![own, note_interruption("")]) };
        let faults = (!catches.is_empty()).then(|| Tag::new("faultHandlers").holding(catches));
        let undoing = process.nodes[index]
            .handler
            .map(|handler| Tag::new("compensationHandler").holding([self.handler_body(handler)]));
        let handlers: Vec<_> = faults.into_iter().chain(undoing).chain(self.event_handlers(index)).collect();
        match handlers.is_empty() && !process.nodes[index].is_scope() {
            true if own.name == "sequence" => own.children,
            true => vec![own],
            false => vec![
                Tag::new("scope")
                    .with("name", as_name(&process.nodes[index].label.id))
                    .holding(handlers)
                    .holding([own]),
            ],
        }
    }
}
