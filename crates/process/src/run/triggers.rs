//! Events: arming them, throwing them, and what happens when one comes.

use eventlets_model::{Diagnostic, Event, Path, Value};

use super::instance::Armed;
use super::machine::{Result, refused};
use super::turn::{Arrival, Turn};
use super::variables::{Outgoing, payload, payload_text};
use crate::model::{Kind, Mark, Node, Trigger, key_at, mark};
use crate::timing::{Schedule, Timer};

const MAX_INBOX: usize = 100;
const MAX_INBOX_BYTES: usize = 4 << 20;

fn timer_name(token: u32, event: &Node) -> String {
    format!("{token}:{}", event.label.id)
}

impl<'a> Turn<'a, '_> {
    pub fn arm(&mut self, token: u32, event: usize) -> Result {
        let armed = Armed { event: self.node(event).label.mark, count: 0, is_new: false };
        self.state
            .token_mut(token)
            .into_iter()
            .zip([armed])
            .for_each(|(token, armed)| token.armed.push(armed));
        self.is_stirred = true;
        self.wind(token, event, 0)
    }

    /// Arms what an upgrade has added.
    pub fn arm_new(&mut self) -> Result {
        for (token, event) in self.armed(|_| true) {
            if self.entry(token, event).is_some_and(|armed| std::mem::take(&mut armed.is_new)) {
                self.wind(token, event, 0)?;
            }
        }
        self.is_stirred = true;
        Ok(())
    }

    fn wind(&mut self, token: u32, event: usize, fired: u32) -> Result {
        let Trigger::Timer(Timer { form, text, is_variable }) = &self.node(event).trigger else {
            return Ok(());
        };
        let value = match is_variable {
            false => Some(text.clone()),
            true => {
                Path::dotted(text).get(self.variables()?.fields()).and_then(Value::as_text).map(str::to_owned)
            }
        };
        let schedule = value
            .ok_or_else(|| format!("the variable `{text}` is not set, or is not text"))
            .and_then(|value| Schedule::parse(*form, &value));
        let (schedule, now) =
            (schedule.map_err(|cause| self.failure(event, format!("has no time: {cause}")))?, self.ctx.now());
        let name = timer_name(token, self.node(event));
        match schedule.next(now, fired) {
            Some(due) => self.ctx.set_timer(&name, due - now).map_err(refused),
            None if fired == 0 && matches!(self.node(event).kind, Kind::Catch) => {
                Err(self.failure(event, "has a cycle whose turns have all passed"))
            }
            None => Ok(()),
        }
    }

    pub fn disarm(&mut self, token: u32, which: impl Fn(&Node) -> bool) -> Result {
        let (process, Some(its)) = (self.process, self.state.token_mut(token)) else { return Ok(()) };
        let node_of = |armed: &Armed| process.find(armed.event).map(|event| &process.nodes[event]);
        let gone = its.armed.extract_if(.., |armed| node_of(armed).is_none_or(&which));
        let timers = gone
            .filter_map(|armed| node_of(&armed))
            .filter(|event| matches!(event.trigger, Trigger::Timer(_)));
        timers
            .collect::<Vec<_>>()
            .iter()
            .try_for_each(|event| self.ctx.cancel_timer(&timer_name(token, event)).map_err(refused))
    }

    /// Each token with each of its events that is wanted, the oldest first.
    pub fn armed(&self, is_wanted: impl Fn(&'a Node) -> bool) -> Vec<(u32, usize)> {
        let all = self
            .state
            .tokens
            .iter()
            .flat_map(|token| token.armed.iter().map(|armed| (token.id, armed.event)));
        all.filter_map(|(token, event)| {
            Some((token, self.process.find(event).filter(|&event| is_wanted(self.node(event)))?))
        })
        .collect()
    }

    pub fn entry(&mut self, token: u32, event: usize) -> Option<&mut Armed> {
        let mark = self.node(event).label.mark;
        self.state.token_mut(token)?.armed.iter_mut().find(|armed| armed.event == mark)
    }

    /// Nothing happens unless it is still armed.
    pub fn fire(&mut self, token: u32, event: usize) -> Result {
        let is_armed = self.entry(token, event).is_some();
        let (node, Some(scope)) =
            (self.node(event), self.state.token(token).filter(|_| is_armed).map(|token| token.scope))
        else {
            return Ok(());
        };
        match node.kind {
            Kind::Boundary(_) if self.process.is_stop_boundary(node) => self.stop_stream(token),
            Kind::Boundary(_) if !node.interrupts => self.leave(event, scope),
            Kind::Start => {
                if node.interrupts {
                    self.clear(token)?;
                    self.disarm(token, |other| matches!(other.kind, Kind::Start))?;
                }
                let inner = self.rest(Arrival { scope: token, node: node.parent, via: None })?;
                self.leave(event, inner)
            }
            _ => self.cancel(token).and_then(|()| self.leave(event, scope)),
        }
    }

    pub fn take_timer(&mut self, name: &str) -> Result {
        let read = |(token, id): (&str, &str)| Some((token.parse().ok()?, self.process.find(mark(id))?));
        let Some((token, event)) = name.split_once(':').and_then(read) else { return Ok(()) };
        if !matches!(self.node(event).trigger, Trigger::Timer(_)) {
            return Ok(());
        }
        self.fire(token, event)?;
        let Some(armed) = self.entry(token, event) else { return Ok(()) };
        armed.count += 1;
        let fired = armed.count;
        self.wind(token, event, fired)
    }

    /// Fires one whose condition has turned true. Those on a stream task are about its events.
    pub fn raise_condition(&mut self) -> Result<bool> {
        for (token, event) in self.armed(|node| matches!(node.trigger, Trigger::Condition(_))) {
            let (Trigger::Condition(condition), None) =
                (&self.node(event).trigger, self.node(self.node_of(token)).stream_task())
            else {
                continue;
            };
            let holds = u32::from(condition.matches(self.variables()?));
            if self
                .entry(token, event)
                .is_some_and(|armed| std::mem::replace(&mut armed.count, holds) < holds)
            {
                return self.fire(token, event).map(|()| true);
            }
        }
        Ok(false)
    }

    /// The events that this is the message of, for this instance.
    pub fn catchers(&self, event: Event<'_>) -> impl Iterator<Item = usize> {
        let is_for_it = move |key: &str| {
            key_at(key)
                .key_of(event)
                .or_else(|| key_at(&self.process.key).key_of(event))
                .is_some_and(|key| key.text == self.ctx.key().text)
        };
        let catches = move |node: &Node| matches!(&node.trigger, Trigger::Message(topic) if !node.throws() && topic.filter.matches(event) && is_for_it(&topic.key));
        (0..self.process.nodes.len()).filter(move |&node| catches(&self.process.nodes[node]))
    }

    /// A message goes to one event, which may be yet to be reached.
    pub fn take_message(&mut self, event: Event<'_>, catchers: Vec<Mark>) -> Result {
        if let Some(&(token, catcher)) = self.armed(|node| catchers.contains(&node.label.mark)).first() {
            return self.set(payload(event.fields())).and_then(|()| self.fire(token, catcher));
        }
        let inbox = &mut self.state.inbox;
        if inbox.len() >= MAX_INBOX
            || inbox.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_INBOX_BYTES
        {
            let limit = format!("{MAX_INBOX} such messages or {} MiB", MAX_INBOX_BYTES >> 20);
            return Err(Diagnostic::new(format!(
                "nothing waits for this message, and the instance already keeps {limit}"
            )));
        }
        inbox.push((catchers, payload_text(event)?));
        Ok(())
    }

    pub fn take_from_inbox(&mut self) -> Result<bool> {
        for index in 0..self.state.inbox.len() {
            if let Some(&(token, catcher)) =
                self.armed(|node| self.state.inbox[index].0.contains(&node.label.mark)).first()
            {
                let (_, attributes) = self.state.inbox.remove(index);
                return self.set_all(&attributes).and_then(|()| self.fire(token, catcher)).map(|()| true);
            }
        }
        Ok(false)
    }

    pub fn listeners_of(&self, signal: &str) -> Vec<(u32, usize)> {
        self.armed(
            |node| matches!(&node.trigger, Trigger::Signal(name) | Trigger::Stop(name) if name == signal),
        )
    }

    /// A signal goes to all that wait for it.
    pub fn take_signal(&mut self, signal: &str) -> Result {
        self.listeners_of(signal).into_iter().try_for_each(|(token, event)| self.fire(token, event))
    }

    pub fn throw(&mut self, arrival @ Arrival { scope, node: index, .. }: Arrival) -> Result {
        match &self.node(index).trigger {
            Trigger::Message(topic) => {
                let event = if topic.key == crate::INSTANCE {
                    Outgoing::new().key(crate::INSTANCE, self.ctx.key())
                } else {
                    Outgoing::new()
                };
                self.publish_variables(event, &topic.name, &topic.key, topic.attributes.as_ref())?;
            }
            Trigger::Signal(name) => {
                self.publish_variables(self.signed(), name, &self.process.key, None)?;
                return self.leave(index, scope).and_then(|()| self.take_signal(name));
            }
            Trigger::Stop(name) => {
                self.stop_early(name);
                return self.leave(index, scope).and_then(|()| self.take_signal(name));
            }
            Trigger::Error(code) => {
                self.note_passed(index);
                return self.end_in_error(scope, code.as_deref().unwrap_or_default());
            }
            Trigger::Escalation(code) => {
                return self.leave(index, scope).and_then(|()| self.escalate(scope, code.as_deref()));
            }
            Trigger::Compensation(activity) => return self.compensate(arrival, activity.as_deref()),
            Trigger::Terminate => {
                self.note_passed(index);
                return self.terminate(scope);
            }
            _ => {}
        }
        self.leave(index, scope)
    }

    /// Which of two parallel branches is quicker must not decide whether a task ever stops.
    fn stop_early(&mut self, signal: &str) {
        let process = self.process;
        for (task, _) in process.stream_tasks().filter(|(task, _)| process.is_stopped_by(*task, signal)) {
            let (before, mark) = (process.before(task), process.nodes[task].label.mark);
            let resting = self.state.tokens.iter().map(|token| self.node_of(token.id));
            let mut coming = resting
                .filter(|&node| process.ancestry(task).all(|own| own != node))
                .chain(self.arrivals.iter().map(|it| it.node));
            let is_running = self.state.tokens.iter().any(|token| token.at == mark);
            if !is_running && coming.any(|node| before[node]) && !self.state.stopped_early.contains(&mark) {
                self.state.stopped_early.push(mark);
            }
        }
    }
}
