//! Timer start events. One instance of this eventlet keeps their times.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{Hook, HookContext, Prototype};
use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, KeyBuf};

use super::machine::{self, Machine, Result, refused};
use super::variables::Outgoing;
use super::verbs::BEGIN;
use crate::condition::any_of;
use crate::model::{Kind, Process, ROOT, Trigger};
use crate::timing::{Schedule, Timer};

/// Each with its event's id.
fn timers(process: &Process) -> impl Iterator<Item = (&str, &Timer)> {
    process.nodes[ROOT].starts.iter().map(|&start| &process.nodes[start]).filter_map(|node| {
        match (&node.kind, &node.trigger) {
            (Kind::Start, Trigger::Timer(timer)) => Some((node.label.id.as_str(), timer)),
            _ => None,
        }
    })
}

pub(super) fn prototype(process: &Arc<Process>) -> Option<Prototype> {
    timers(process).next().map(|_| Prototype {
        filter: any_of([""; 0]),
        has_timers: true,
        starts_at_once: true,
        ..machine::prototype(format!("{}.timers", process.id()), Starter(process.clone()))
    })
}

struct Starter(Arc<Process>);

impl Machine for Starter {
    /// By event, the text of its timer and how often that has fired.
    type State = BTreeMap<String, (String, u32)>;
    const KIND: u8 = 4;
    const WAKES_AFTER_UPGRADE: bool = true;

    fn step(&self, state: &mut Self::State, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result {
        if !matches!(hook, Hook::Instantiation | Hook::Timer(_)) {
            return Ok(());
        }
        let mut next = Self::State::new();
        for (id, Timer { form, text, .. }) in timers(&self.0) {
            let (name, known) = (format!("start:{id}"), state.get(id).filter(|(old, _)| old == text));
            let is_due = matches!(hook, Hook::Timer(due) if due == name);
            let fired = known.map_or(0, |(_, fired)| *fired) + u32::from(is_due);
            if is_due {
                let suffix = if timers(&self.0).count() > 1 { format!("-{id}") } else { String::new() };
                let key = KeyBuf::of_text(&(format_instant(ctx.now()) + &suffix));
                Outgoing::new().put("start", id).send((self.0.id(), key.as_key()), BEGIN, ctx)?;
            }
            if is_due || known.is_none() {
                match Schedule::parse(*form, text).map_err(Diagnostic::new)?.next(ctx.now(), fired) {
                    Some(due) => ctx.set_timer(&name, due - ctx.now()),
                    None => ctx.cancel_timer(&name),
                }
                .map_err(refused)?;
            }
            next.insert(id.to_owned(), (text.clone(), fired));
        }
        *state = next;
        Ok(())
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }

    fn show(&self, state: &Self::State) -> Option<String> {
        let fired = state.iter().map(|(id, (_, fired))| (id, fired));
        serde_json::to_string(&fired.collect::<BTreeMap<_, _>>()).ok()
    }
}
