//! A signal reaches every instance that waits for it. For each signal, one instance of this eventlet lists those.

use std::collections::BTreeSet;
use std::sync::Arc;

use eventlets_engine::message::is_message;
use eventlets_engine::{Hook, HookContext, Prototype};
use eventlets_model::time::format_instant;
use eventlets_model::{Event, KeyBuf, Value};
use serde::{Deserialize, Serialize};

use super::machine::{self, Machine, Result, refused, text_in};
use super::turn::Turn;
use super::variables::{self, Outgoing, payload};
use super::verbs::{BEGIN, SIGNAL};
use crate::INSTANCE;
use crate::condition::{any_of, type_is};
use crate::model::{Kind, Node, Process, ROOT, Trigger, key_at};

const LISTEN: &str = "$listen";
const IGNORE: &str = "$ignore";

fn name(process: &Process) -> String {
    format!("{}.signals", process.id())
}

fn awaited(node: &Node) -> Option<&str> {
    if let (Trigger::Signal(name), false) = (&node.trigger, node.throws()) { Some(name) } else { None }
}

fn starts(process: &Process) -> impl Iterator<Item = (&Node, &str)> {
    let all = process.nodes[ROOT].starts.iter().map(|&start| &process.nodes[start]);
    all.filter(|node| matches!(node.kind, Kind::Start)).filter_map(|node| Some((node, awaited(node)?)))
}

pub(super) fn prototype(process: &Arc<Process>) -> Option<Prototype> {
    let types: Vec<_> = process.nodes.iter().filter_map(awaited).map(type_is).collect();
    (!types.is_empty()).then(|| Prototype {
        filter: any_of(types),
        key: key_at("type"),
        openers: Some(any_of(starts(process).map(|(_, name)| name).chain([LISTEN]).map(type_is))),
        ..machine::prototype(name(process), Mast(process.clone()))
    })
}

impl Turn<'_, '_> {
    /// Has the instance listed for just those that it now waits for.
    pub fn update_signals(&mut self) -> Result {
        let armed = self.armed(|node| awaited(node).is_some());
        let now: BTreeSet<_> = armed.into_iter().filter_map(|(_, event)| awaited(self.node(event))).collect();
        let before =
            std::mem::replace(&mut self.state.signals, now.iter().map(|&name| name.to_owned()).collect());
        let gone =
            before.iter().map(String::as_str).filter(|name| !now.contains(name)).map(|name| (name, IGNORE));
        let new =
            now.iter().filter(|name| before.iter().all(|old| old != **name)).map(|&name| (name, LISTEN));
        gone.chain(new).try_for_each(|(signal, verb)| {
            let key = KeyBuf::of_text(signal);
            self.signed().send((&name(self.process), key.as_key()), verb, self.ctx)
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Listeners {
    /// The texts of their keys.
    instances: BTreeSet<String>,
    started: u64,
}

struct Mast(Arc<Process>);

impl Mast {
    fn broadcast(&self, state: &mut Listeners, signal: Event<'_>, ctx: &mut HookContext<'_>) -> Result {
        let (process, name) = (&self.0, ctx.key().text);
        // The instance that threw it has had it at once.
        let thrower = signal
            .get(INSTANCE)
            .filter(|_| text_in(signal, "process") == process.id())
            .and_then(KeyBuf::single);
        let data = variables::object(payload(signal.fields()).filter(|(name, _)| *name != process.key))?;
        let message = Outgoing::new().put("signal", name).object("data", &data);
        for instance in
            state.instances.iter().filter(|key| thrower.as_ref().is_none_or(|own| own.text != **key))
        {
            let key = KeyBuf::of_text(instance);
            ctx.send((process.id(), key.as_key()), SIGNAL, &message.0).map_err(refused)?;
        }
        if let Some((start, _)) = starts(process).find(|(_, its)| *its == name) {
            let made_up = || {
                KeyBuf::single(Value::Text(&format!(
                    "{name}-{}-{}",
                    format_instant(ctx.now()),
                    state.started
                )))
            };
            let key = key_at(&process.key)
                .key_of(signal)
                .filter(|_| thrower.is_none())
                .or_else(made_up)
                .unwrap_or_default();
            let order = Outgoing::new()
                .put("start", &start.label.id)
                .object("data", &variables::payload_text(signal)?);
            order.send((process.id(), key.as_key()), BEGIN, ctx)?;
            state.started += 1;
        }
        Ok(())
    }
}

impl Machine for Mast {
    type State = Listeners;
    const KIND: u8 = 3;

    fn step(&self, state: &mut Listeners, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result {
        let Hook::Event(event) = hook else { return Ok(()) };
        let instance = || event.get(INSTANCE).and_then(KeyBuf::single).unwrap_or_default().text.into_string();
        match is_message(event).then(|| text_in(event, "type")) {
            Some(LISTEN) => _ = state.instances.insert(instance()),
            Some(_) => _ = state.instances.remove(&instance()),
            None => self.broadcast(state, event, ctx)?,
        }
        Ok(())
    }

    fn show(&self, state: &Listeners) -> Option<String> {
        Some(serde_json::json!({ "listeners": state.instances.len(), "started": state.started }).to_string())
    }
}
