//! The control of a stream task's eventlet.

use eventlets_engine::message::{self, is_message};
use eventlets_engine::{Hook, HookContext};
use eventlets_expr::Filter;
use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, Event, KeyBuf, Millis, Value};
use serde_json::json;

use super::waiter::{Waiter, Watchers};
use super::watching::{may_name_variables, named_in};
use super::{Binding, Interest, outside, verbs};
use crate::run::machine::{Machine, Result, refused, text_in};
use crate::run::variables::{self, Outgoing, member, object_in};

const TIMER: &str = "due";
/// How long an end is remembered for a token or a caller that is yet to come, or to come again.
pub(super) const KEPT_MS: Millis = 7 * 86_400_000;
const MAX_WAITERS: usize = 1000;
const MAX_EARLY_RAISES: usize = 100;
const MAX_UNDECIDED: usize = 32;
pub(super) const STOPPED: &str = "stopped";

pub(super) struct Control {
    pub binding: Binding,
    input: Filter,
}

impl Control {
    pub fn new(binding: Binding) -> Self {
        Self { input: binding.input(), binding }
    }

    pub fn interest(&self, waiter: &Waiter) -> Option<&Interest> {
        self.binding.interests.iter().find(|it| it.process == waiter.process && it.task == waiter.task)
    }

    fn take_event(&self, state: &mut Watchers, event: Event<'_>, ctx: &mut HookContext<'_>) -> Result {
        let is_input = self.input.matches(event);
        state.last_event = is_input.then(|| ctx.now()).or(state.last_event);
        if is_input
            && self.binding.is_implicit
            && !state.is_stopping
            && !std::mem::replace(&mut state.is_running, true)
        {
            for Interest { process, task, .. } in &self.binding.interests {
                if !state
                    .waiters
                    .iter()
                    .any(|it| it.process == *process && it.task == *task && it.ending.is_none())
                {
                    state.waiters.push(Waiter {
                        process: process.clone(),
                        task: task.clone(),
                        since: ctx.now(),
                        ..Waiter::default()
                    });
                }
            }
        }
        for waiter in state.waiters.iter_mut().filter(|waiter| waiter.ending.is_none()) {
            let Some(interest) = self.interest(waiter) else { continue };
            interest.watch(waiter, event, is_input, false)?;
            if waiter.raised.len() > MAX_EARLY_RAISES {
                waiter.raised.truncate(MAX_EARLY_RAISES);
                let cause = format!(
                    "{} has raised over {MAX_EARLY_RAISES} events before its token came, so this one is not kept for it",
                    waiter.task
                );
                ctx.complain(Hook::Event(event), Diagnostic::new(cause));
            }
            if waiter.token.is_none()
                && !waiter.process.is_empty()
                && interest.conditions().any(|it| may_name_variables(it, event))
            {
                waiter.undecided.push((variables::object(event.fields().iter().map(member))?, is_input));
                waiter.undecided.drain(..waiter.undecided.len().saturating_sub(MAX_UNDECIDED));
            }
        }
        Ok(())
    }

    /// Adds one who waits, and starts the eventlet if that is up to us.
    pub fn admit(
        &self,
        state: &mut Watchers,
        waiter: Waiter,
        params: Option<Value<'_>>,
        ctx: &mut HookContext<'_>,
    ) -> Result<usize> {
        if state.waiters.len() >= MAX_WAITERS {
            return Err(Diagnostic::new(format!(
                "{MAX_WAITERS} already wait for this instance of {}",
                self.binding.eventlet
            )));
        }
        state.waiters.push(Waiter { since: ctx.now(), ..waiter });
        if !self.binding.is_implicit {
            state.is_running = true;
            Outgoing::new().value("params", params.unwrap_or(Value::Null)).send(
                (&self.binding.eventlet, ctx.key()),
                message::START,
                ctx,
            )?;
        }
        Ok(state.waiters.len() - 1)
    }

    fn join(&self, state: &mut Watchers, request: Event<'_>, ctx: &mut HookContext<'_>) -> Result {
        let (process, task) = (text_in(request, "process"), text_in(request, "task"));
        let new = || Waiter { process: process.to_owned(), task: task.to_owned(), ..Waiter::default() };
        let index = match state.unclaimed(process, task) {
            Some(index) => index,
            None => self.admit(state, new(), request.get("variables"), ctx)?,
        };
        let waiter = &mut state.waiters[index];
        waiter.token = Some(token_in(request));
        let Some(interest) = self.interest(waiter) else { return Ok(()) };
        waiter.variables = named_in(interest.conditions(), object_in(request.fields(), "variables"))?;
        for (event, is_input) in std::mem::take(&mut waiter.undecided) {
            if waiter.ending.is_none() {
                interest.watch(waiter, variables::decoded(&event)?.event(0), is_input, true)?;
            }
        }
        Ok(())
    }

    fn take_message(&self, state: &mut Watchers, message: Event<'_>, ctx: &mut HookContext<'_>) -> Result {
        match text_in(message, "type") {
            verbs::JOIN => self.join(state, message, ctx),
            verbs::LEAVE => {
                let (process, (instance, ticket)) = (text_in(message, "process"), token_in(message));
                let is_its = |it: &&mut Waiter| {
                    it.process == process
                        && it
                            .token
                            .as_ref()
                            .is_some_and(|(key, its)| key.text == instance.text && *its == ticket)
                };
                state.waiters.iter_mut().filter(is_its).for_each(|waiter| waiter.end(STOPPED, String::new()));
                Ok(())
            }
            message::ENDED => self.take_end(state, text_in(message, "reason"), ctx),
            outside::INSTANTIATE | outside::COMPLETE => self.take_order(state, message, ctx),
            _ => Ok(()),
        }
    }

    fn take_end(&self, state: &mut Watchers, reason: &str, ctx: &mut HookContext<'_>) -> Result {
        let was_told = std::mem::take(&mut state.is_stopping);
        if !was_told && reason == message::ABSENT {
            return Ok(());
        }
        // Whoever came while it was stopping waits for the next instance.
        state.waiters.iter_mut().filter(|_| !was_told).for_each(|waiter| waiter.end(reason, String::new()));
        state.is_running =
            !self.binding.is_implicit && state.waiters.iter().any(|waiter| waiter.ending.is_none());
        let mut endings =
            state.waiters.iter().flat_map(|waiter| &waiter.ending).filter(|ending| ending.time.is_none());
        let reason = endings.next().map_or(reason, |ending| &ending.reason);
        let event = Outgoing::new()
            .put("task", &self.binding.eventlet)
            .key("subStreamId", ctx.key())
            .put("reason", reason);
        event.publish(crate::STREAM_TASK_COMPLETED, ctx)?;
        release(state, ctx.now());
        Ok(())
    }

    fn timeout_of(&self, waiter: &Waiter, state: &Watchers) -> Option<Millis> {
        let timeout = waiter
            .caller
            .as_ref()
            .and_then(|caller| caller.timeout)
            .or_else(|| self.interest(waiter)?.timeout)?;
        waiter
            .ending
            .is_none()
            .then(|| state.last_event.map_or(waiter.since, |last| last.max(waiter.since)) + timeout)
    }

    fn take_timer(&self, state: &mut Watchers, ctx: &mut HookContext<'_>) -> Result {
        let now = ctx.now();
        for index in 0..state.waiters.len() {
            if self.timeout_of(&state.waiters[index], state).is_some_and(|due| due <= now) {
                state.waiters[index].end("timeout", String::new());
            }
            self.call_back(&mut state.waiters[index], ctx)?;
        }
        state.former.retain(|waiter| waiter.ended().is_none_or(|time| time + KEPT_MS > now));
        state.waiters.retain(|waiter| match waiter.ended() {
            Some(time) => time + KEPT_MS > now,
            None => waiter.token.is_some() || self.interest(waiter).is_some(),
        });
        Ok(())
    }

    /// The eventlet stops when the last one has left. Tokens hear what there is to hear.
    fn conclude(&self, state: &mut Watchers, ctx: &mut HookContext<'_>) -> Result {
        if !state.is_stopping && state.waiters.iter().any(|it| it.ending.is_some() && it.ended().is_none()) {
            if state.waiters.iter().any(|waiter| waiter.ending.is_none()) {
                release(state, ctx.now());
            } else {
                state.is_stopping = true;
                Outgoing::new().send((&self.binding.eventlet, ctx.key()), message::STOP, ctx)?;
            }
        }
        for waiter in &mut state.waiters {
            let Some((instance, ticket)) = &waiter.token else { continue };
            let (to, addressed) =
                ((waiter.process.as_str(), instance.as_key()), || Outgoing::new().put("ticket", ticket));
            for (event, data) in waiter.raised.drain(..) {
                addressed().put("boundary", event).object("event", &data).send(to, verbs::RAISED, ctx)?;
            }
            if let Some(ending) = waiter.ending.as_ref().filter(|ending| ending.time.is_some()) {
                let has_failed = ending.reason == message::FAILED;
                let done = addressed()
                    .put("reason", &ending.reason)
                    .put_some("errorCode", has_failed.then_some("StreamTaskFailed"));
                let cause = has_failed
                    .then(|| format!("the instance of {} could not be created", self.binding.eventlet));
                let done = if ending.data.is_empty() { done } else { done.object("event", &ending.data) };
                done.put_some("errorMessage", cause).send(to, verbs::DONE, ctx)?;
            }
        }
        state.waiters.retain(|waiter| waiter.token.is_none() || waiter.ended().is_none());
        if state.waiters.is_empty() && !state.is_stopping {
            ctx.complete();
        }
        let dues = state.waiters.iter().flat_map(|it| {
            [self.timeout_of(it, state), it.ended().map(|time| time + KEPT_MS), it.callback_due()]
        });
        // A timer that comes too early costs less than moving it for each event.
        if let Some(due) = dues.flatten().min().filter(|&due| state.armed.is_none_or(|armed| due < armed)) {
            ctx.set_timer(TIMER, due - ctx.now()).map_err(refused)?;
            state.armed = Some(due);
        }
        Ok(())
    }
}

fn token_in(message: Event<'_>) -> (KeyBuf, String) {
    (
        message.get(crate::INSTANCE).and_then(KeyBuf::single).unwrap_or_default(),
        text_in(message, "ticket").to_owned(),
    )
}

/// Of several ends that nobody has claimed, the first is kept.
fn release(state: &mut Watchers, now: Millis) {
    state
        .waiters
        .iter_mut()
        .flat_map(|waiter| &mut waiter.ending)
        .for_each(|ending| _ = ending.time.get_or_insert(now));
    for index in (0..state.waiters.len()).rev() {
        let it = &state.waiters[index];
        if it.token.is_none()
            && it.caller.is_none()
            && it.ending.is_some()
            && state.unclaimed(&it.process, &it.task) != Some(index)
        {
            state.waiters.remove(index);
        }
    }
}

impl Machine for Control {
    type State = Watchers;
    const KIND: u8 = 6;
    const WAKES_AFTER_UPGRADE: bool = true;

    fn step(&self, state: &mut Watchers, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result {
        let mut next = state.clone();
        match hook {
            Hook::Event(event) if is_message(event) => self.take_message(&mut next, event, ctx)?,
            Hook::Event(event) => self.take_event(&mut next, event, ctx)?,
            Hook::Timer(_) => {
                next.armed = None;
                self.take_timer(&mut next, ctx)?;
            }
            _ => return Ok(()),
        }
        self.conclude(&mut next, ctx).map(|()| *state = next)
    }

    fn fingerprint(&self) -> u64 {
        self.binding.fingerprint
    }

    fn show(&self, state: &Watchers) -> Option<String> {
        let waiter = |it: &Waiter| {
            json!({
                "process": Some(&it.process).filter(|name| !name.is_empty()),
                "instance": it.token.as_ref().map(|(key, _)| &key.text),
                "since": format_instant(it.since),
                "reason": it.ending.as_ref().map(|ending| &ending.reason),
            })
        };
        Some(json!({ "running": state.is_running, "waiters": state.waiters.iter().map(waiter).collect::<Vec<_>>() }).to_string())
    }
}
