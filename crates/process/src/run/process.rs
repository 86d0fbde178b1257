//! The eventlet of a process: which events it takes, and what each of them does to an instance.

use std::sync::Arc;

use eventlets_engine::message::is_message;
use eventlets_engine::{Hook, HookContext, Prototype, Removal};
use eventlets_expr::Filter;
use eventlets_model::{Diagnostic, Event, Value, did_you_mean, excerpt};
use serde_bytes::ByteBuf;

use super::instance::{Instance, NO_SCOPE, ROOT_TOKEN};
use super::machine::{self, Machine, Result, UPGRADED, text_in};
use super::turn::{Arrival, Turn};
use super::variables::{member, object_in, payload};
use super::verbs::{BEGIN, REPLY, SIGNAL};
use crate::condition::{any_of, type_is};
use crate::model::{Kind, Node, Process, ROOT, Trigger, key_at, mark};
use crate::streams::{control_of, verbs};
use crate::{COMPLETE_TASK, INSTANCE, PROCESS_ENDED, SET_VARIABLES, START_PROCESS, TASK_OPENED};

pub(super) struct Runner {
    process: Arc<Process>,
    /// The events that tell it what to do, and are none of its messages.
    orders: Filter,
}

pub(super) fn prototype(process: &Arc<Process>, is_alone: bool) -> Prototype {
    let unnamed = if is_alone { " OR process IS NULL" } else { "" };
    let order =
        |types: &str| format!("{types} AND (process = {}{unnamed})", eventlets_expr::quoted(process.id()));
    let orders = order(&format!("type IN ('{START_PROCESS}', '{COMPLETE_TASK}', '{SET_VARIABLES}')"));
    let is_start = |node: &Node| matches!(node.kind, Kind::Start) && node.parent == ROOT;
    let taken = process.nodes.iter().filter_map(|node| match &node.trigger {
        Trigger::Message(topic) if !node.throws() => Some((node, &topic.filter, &topic.key)),
        Trigger::Condition(condition) if is_start(node) => Some((node, condition, &process.key)),
        _ => None,
    });
    let taken: Vec<_> = taken.collect();
    let thrown = process.nodes.iter().filter(|node| node.throws()).filter_map(|node| match &node.trigger {
        Trigger::Message(topic) => Some(topic.name.clone()),
        Trigger::Signal(name) => Some(name.clone()),
        _ => None,
    });
    let has_tasks = process.nodes.iter().any(|node| matches!(node.kind, Kind::User(_)));
    let publishes: std::collections::BTreeSet<_> = thrown.collect();
    let starters =
        taken.iter().filter(|(node, ..)| is_start(node)).map(|(_, filter, _)| filter.text().to_owned());
    let own_keys = taken
        .iter()
        .filter(|(.., key)| **key != process.key)
        .map(|(_, filter, key)| ((*filter).clone(), key_at(key)));
    let orders = Filter::parse(&orders).unwrap_or_default();
    let by_instance = (process.key != INSTANCE).then(|| (orders.clone(), key_at(INSTANCE)));
    Prototype {
        place: Some(process.place()),
        filter: any_of(taken.iter().map(|(_, filter, _)| filter.text()).chain([orders.text()])),
        key: key_at(&process.key).with_cases(by_instance.into_iter().chain(own_keys).collect()),
        openers: Some(any_of(starters.chain([type_is(BEGIN), order(&type_is(START_PROCESS))]))),
        feedback: taken.iter().any(|(node, filter, _)| {
            matches!(node.trigger, Trigger::Message(_))
                && publishes.iter().any(|name| filter.named_types().contains(&name.as_str()))
        }),
        publishes: Some(
            publishes
                .into_iter()
                .chain([PROCESS_ENDED.to_owned()])
                .chain(has_tasks.then(|| TASK_OPENED.to_owned()))
                .collect(),
        ),
        has_timers: process.nodes.iter().any(|node| matches!(node.trigger, Trigger::Timer(_))),
        directs: process.stream_tasks().map(|(_, task)| control_of(&task.eventlet)).collect(),
        ..machine::prototype(process.id(), Runner { process: process.clone(), orders })
    }
}

impl Machine for Runner {
    /// An [`Instance`], packed: that is smaller, and a hook that fails leaves it as it was.
    type State = ByteBuf;
    const KIND: u8 = 1;
    const WAKES_AFTER_UPGRADE: bool = true;

    fn step(&self, state: &mut ByteBuf, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result {
        let instance = match hook {
            Hook::Instantiation => {
                Instance { started: ctx.now(), is_ahead: ctx.event().is_some(), ..Instance::default() }
            }
            _ if state.is_empty() => return Ok(()),
            _ => Instance::unpack(state)?,
        };
        let mut turn = Turn::new(&self.process, instance, ctx);
        let result = match hook {
            Hook::Instantiation => self.begin(&mut turn),
            Hook::Event(_) if std::mem::take(&mut turn.state.is_ahead) => {
                return turn.state.pack().map(|packed| *state = packed);
            }
            Hook::Event(event) if is_message(event) => take_answer(&mut turn, event),
            Hook::Event(event) if self.orders.matches(event) => take_order(&mut turn, event),
            Hook::Event(event) => take_message(&mut turn, event),
            Hook::Timer(UPGRADED) => turn.arm_new(),
            Hook::Timer(name) => turn.take_timer(name),
            Hook::Remove(Removal::End) => return turn.publish_end("unfinished", None),
            Hook::Remove(_) => {
                turn.publish_end("cancelled", None)?;
                return turn.cancel(ROOT_TOKEN).and_then(|()| turn.update_signals());
            }
            _ => Ok(()),
        };
        *state = result.and_then(|()| conclude(turn)).map_err(|error| Diagnostic {
            place: error.place.or_else(|| Some(self.process.place().into())),
            ..error
        })?;
        Ok(())
    }

    fn fingerprint(&self) -> u64 {
        self.process.fingerprint()
    }

    fn show(&self, state: &ByteBuf) -> Option<String> {
        Some(Instance::unpack(state).ok()?.show(&self.process))
    }

    fn outline(&self) -> Vec<String> {
        let (nodes, flows) =
            (self.process.nodes.iter().map(|it| &it.label), self.process.flows.iter().map(|it| &it.label));
        nodes.chain(flows).map(|label| label.id.clone()).collect()
    }

    fn adopt(&self, state: ByteBuf, from: &[String]) -> Result<ByteBuf> {
        Instance::unpack(&state)?.adopt(&self.process, from)?.pack()
    }
}

fn conclude(mut turn: Turn<'_, '_>) -> Result<ByteBuf> {
    turn.settle()?;
    turn.update_signals()?;
    if !turn.has_ended() {
        return turn.state.pack();
    }
    let (status, error) = turn.outcome.take().unwrap_or(("completed", None));
    turn.publish_end(status, error.as_deref())?;
    turn.ctx.complete();
    Ok(ByteBuf::new())
}

impl Process {
    pub(crate) fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.file.text.as_bytes())
    }
}

impl Runner {
    fn begin(&self, turn: &mut Turn<'_, '_>) -> Result {
        let (process, event) = (turn.process, turn.ctx.event());
        let (starts, fields) = (&process.nodes[ROOT].starts, event.map(Event::fields).or(turn.ctx.params()));
        let is_told = event.is_none_or(|event| is_message(event) || self.orders.matches(event));
        let named = fields.filter(|_| is_told).and_then(|fields| fields.get("start")?.as_text());
        let data = fields.and_then(|fields| {
            if event.is_some_and(is_message) { object_in(fields, "data") } else { Some(fields) }
        });
        turn.set(data.into_iter().flat_map(payload).filter(|(name, _)| named.is_none() || *name != "start"))?;
        let fits = |start: &&usize| match (&process.nodes[**start], named, event.filter(|_| !is_told)) {
            (node, Some(name), _) => node.label.is_called(name),
            (Node { trigger: Trigger::Message(topic), .. }, _, Some(event)) => topic.filter.matches(event),
            (Node { trigger: Trigger::Condition(condition), .. }, _, Some(event)) => condition.matches(event),
            (node, _, event) => event.is_none() && matches!(node.trigger, Trigger::None),
        };
        let has_events =
            starts.first().is_some_and(|&first| matches!(process.nodes[first].kind, Kind::Start));
        let chosen = match (starts.iter().find(fits), named) {
            (None, Some(name)) => {
                let hint = did_you_mean(name, starts.iter().map(|&start| process.nodes[start].label.title()));
                return Err(turn.failure(ROOT, format!("has no start event `{}`{hint}", excerpt(name))));
            }
            _ if !has_events => &starts[..],
            (found, _) => found.map_or(&starts[..1], std::slice::from_ref),
        };
        let scope = turn.rest(Arrival { scope: NO_SCOPE, node: ROOT, via: None })?;
        turn.arrivals.extend(chosen.iter().map(|&node| Arrival { scope, node, via: None }));
        Ok(())
    }
}

fn started_already(turn: &Turn<'_, '_>) -> Diagnostic {
    turn.failure(ROOT, format!("already has the instance {}, so this event starts none", turn.ctx.key()))
}

fn take_message(turn: &mut Turn<'_, '_>, event: Event<'_>) -> Result {
    let (starts, others): (Vec<_>, Vec<_>) = turn.catchers(event).partition(|node| {
        turn.node(ROOT).starts.contains(node) && matches!(turn.node(*node).kind, Kind::Start)
    });
    match (starts.is_empty(), others.is_empty()) {
        (_, false) => {
            turn.take_message(event, others.into_iter().map(|node| turn.node(node).label.mark).collect())
        }
        (false, true) => Err(started_already(turn)),
        // The condition of a start event holds again.
        (true, true) => Ok(()),
    }
}

fn take_order(turn: &mut Turn<'_, '_>, event: Event<'_>) -> Result {
    match text_in(event, "type") {
        START_PROCESS => Err(started_already(turn)),
        SET_VARIABLES => turn.set(payload(event.fields())),
        _ => {
            let (name, token) = (event.get("task").and_then(Value::as_text), event.get("token"));
            let open: Vec<_> = turn.state.tasks(turn.process).collect();
            let mut fitting = open.iter().filter(|task| {
                name.is_none_or(|name| [task.id, task.name].contains(&name))
                    && token.is_none_or(|token| token.to_string() == task.token.to_string())
            });
            let (Some(task), true) = (fitting.next(), name.is_some() || fitting.next().is_none()) else {
                let list = open.iter().map(|task| format!("`{}`", task.name)).collect::<Vec<_>>().join(", ");
                let wanted = name
                    .map_or("that this event could mean".to_owned(), |name| format!("`{}`", excerpt(name)));
                return Err(Diagnostic::new(format!(
                    "the instance has no open task {wanted}; it has {}",
                    if list.is_empty() { "none" } else { &list }
                )));
            };
            turn.set(payload(event.fields()).filter(|(name, _)| !["task", "token"].contains(name)))?;
            turn.complete(task.token)
        }
    }
}

/// What the eventlets that serve it send. An answer for a token that is gone is dropped.
fn take_answer(turn: &mut Turn<'_, '_>, answer: Event<'_>) -> Result {
    let data = || object_in(answer.fields(), "data").into_iter().flat_map(|data| data.iter().map(member));
    // As variables of their own, its attributes would stand in for those that later events lack.
    let event_of_stream = answer.get("event").map(|event| ("event", event));
    let (verb, token) = (text_in(answer, "type"), turn.token_of(text_in(answer, "ticket")));
    match (verb, token) {
        (BEGIN, _) => Err(started_already(turn)),
        (SIGNAL, _) if !turn.listeners_of(text_in(answer, "signal")).is_empty() => {
            turn.set(data()).and_then(|()| turn.take_signal(text_in(answer, "signal")))
        }
        (verbs::RAISED, Some(token)) => match turn.process.find(mark(text_in(answer, "boundary"))) {
            Some(event) => turn.set(event_of_stream).and_then(|()| turn.fire(token, event)),
            None => Ok(()),
        },
        (REPLY | verbs::DONE, Some(token)) => {
            turn.set(
                data()
                    .chain(event_of_stream)
                    .chain(answer.get("reason").map(|reason| ("completion", reason))),
            )?;
            let (code, message) = (text_in(answer, "errorCode"), text_in(answer, "errorMessage"));
            match code.is_empty() {
                true => turn.complete(token),
                false if turn.raise_error(token, code, message)? => Ok(()),
                false => Err(turn.failure(
                    turn.node_of(token),
                    format!("failed, and nothing catches the error `{code}`: {message}"),
                )),
            }
        }
        _ => Ok(()),
    }
}
