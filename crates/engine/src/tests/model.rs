//! The contract, written as plainly as possible: no index, no queue, and a clock that ticks each millisecond.

use std::collections::{BTreeMap, VecDeque};

use super::scenario::{Action, Command, Event, Eventlet, Input, Scenario, Validity, behave};
use crate::Status;

type Id = (usize, Vec<String>);

#[derive(Clone)]
struct Instance {
    status: Status,
    state: u64,
    validity: Validity,
    /// When the validity started, and each event's arrival since.
    since: i64,
    arrivals: Vec<i64>,
    passed_at: Option<i64>,
    timers: BTreeMap<&'static str, i64>,
    kept: Vec<(i64, Event)>,
    is_ending: bool,
}

struct Model<'a> {
    eventlets: &'a [Eventlet],
    now: i64,
    instances: BTreeMap<Id, Instance>,
    bus: VecDeque<(usize, Event)>,
    lines: Vec<String>,
}

pub fn run(scenario: &Scenario) -> Vec<String> {
    let (instances, bus, lines) = Default::default();
    let mut model =
        Model { eventlets: &scenario.eventlets, now: scenario.inputs[0].0, instances, bus, lines };
    for (time, input) in &scenario.inputs {
        while model.now < *time {
            model.now += 1;
            model.fire_all();
            model.settle();
        }
        match input {
            Input::Event(event) => model.broadcast(event, None),
            Input::Command { eventlet, key, command } => {
                let id = (*eventlet, key.clone());
                let obeyed = model.obey(&id, command);
                model.lines.push(format!("obeyed {obeyed} {:?}", model.status(&id)));
            }
        }
        model.settle();
    }
    model.end();
    model.lines
}

impl Model<'_> {
    fn status(&self, id: &Id) -> Option<Status> {
        self.instances.get(id).map(|instance| instance.status)
    }

    fn is_active(&self, id: &Id) -> bool {
        self.status(id) == Some(Status::Active)
    }

    fn get(&mut self, id: &Id) -> &mut Instance {
        self.instances.get_mut(id).unwrap()
    }

    /// Published events first in, first out; then whatever they made due at once.
    fn settle(&mut self) {
        loop {
            assert!(self.lines.len() < 100_000, "the scenario never ends");
            while let Some((publisher, event)) = self.bus.pop_front() {
                self.broadcast(&event, Some(publisher));
            }
            if !self.fire_all() {
                return;
            }
        }
    }

    fn fire_all(&mut self) -> bool {
        let before = self.lines.len();
        for id in self.instances.keys().cloned().collect::<Vec<_>>() {
            while self.is_active(&id) {
                if self.fire_timer(&id, self.now) {
                    continue;
                }
                let Some(reason) = self.expiry(&id) else { break };
                self.expire(&id, reason, None);
            }
        }
        self.lines.len() > before
    }

    fn fire_timer(&mut self, id: &Id, by: i64) -> bool {
        let timers = &mut self.get(id).timers;
        let Some((_, name)) =
            timers.iter().map(|(name, due)| (*due, *name)).filter(|(due, _)| *due <= by).min()
        else {
            return false;
        };
        timers.remove(name);
        self.hook(id, &format!("onTimer:{name}"), None);
        true
    }

    fn expiry(&mut self, id: &Id) -> Option<&'static str> {
        let now = self.now;
        let Instance { validity, since, arrivals, passed_at, .. } = self.get(id);
        let within = |window: i64| arrivals.iter().filter(|&&arrival| arrival > now - window).count();
        if validity.timeout.is_some_and(|timeout| now - *since >= timeout && within(timeout) == 0) {
            return Some("timeout");
        }
        if validity.rate.is_some_and(|(events, window)| now - *since >= window && within(window) < events) {
            return Some("rate");
        }
        if validity.at.is_some_and(|at| at <= now) && *passed_at != validity.at {
            *passed_at = validity.at;
            return Some("at");
        }
        None
    }

    fn expire(&mut self, id: &Id, reason: &str, event: Option<&Event>) {
        let is_spared = self.hook(id, &format!("onExpiration:{reason}"), event);
        if is_spared != Some(true) {
            self.remove(id, "expired", event);
        }
    }

    fn broadcast(&mut self, event: &Event, publisher: Option<usize>) {
        for (index, eventlet) in self.eventlets.iter().enumerate() {
            let key: Option<Vec<String>> =
                eventlet.key.iter().map(|&part| event.attributes[part].clone()).collect();
            if let Some(key) = key.filter(|_| publisher != Some(index) || eventlet.feedback) {
                self.deliver(&(index, key), event, self.now);
            }
        }
    }

    fn deliver(&mut self, id: &Id, event: &Event, arrival: i64) {
        let eventlet = &self.eventlets[id.0];
        let passes = eventlet.takes.contains(&event.kind.as_str());
        if passes && !eventlet.is_explicit && self.status(id).is_none() {
            self.create(id, eventlet.validity.clone(), Some(event));
        }
        let ends = |model: &mut Self| model.get(id).validity.until == Some(event.kind.as_str());
        if self.status(id) == Some(Status::Paused) && (passes || ends(self)) {
            self.get(id).kept.push((arrival, event.clone()));
        }
        if self.is_active(id) && passes {
            let now = self.now;
            self.get(id).arrivals.push(now);
            self.hook(id, "onEvent", Some(event));
        }
        if self.is_active(id) && ends(self) {
            self.expire(id, "until", Some(event));
        }
    }

    fn create(&mut self, id: &Id, validity: Validity, event: Option<&Event>) -> bool {
        let (state, arrivals, passed_at, timers, kept, is_ending) = Default::default();
        let instance = Instance {
            status: Status::Active,
            state,
            validity,
            since: self.now,
            arrivals,
            passed_at,
            timers,
            kept,
            is_ending,
        };
        let before = self.instances.insert(id.clone(), instance);
        let is_created = self.hook(id, "onInstantiation", event).is_some();
        if !is_created {
            self.instances.remove(id);
            self.instances.extend(before.map(|barred| (id.clone(), barred)));
        }
        is_created
    }

    fn remove(&mut self, id: &Id, reason: &str, event: Option<&Event>) {
        self.hook(id, &format!("onRemove:{reason}"), event);
        self.get(id).status = Status::Barred;
        if self.eventlets[id.0].recreate {
            self.instances.remove(id);
        }
    }

    fn restart_validity(&mut self, id: &Id) {
        self.get(id).since = self.now;
        self.get(id).arrivals.clear();
    }

    /// `None` if it fails; else whether it decided what becomes of the instance.
    fn hook(&mut self, id: &Id, hook: &str, event: Option<&Event>) -> Option<bool> {
        let (eventlet, now) = (&self.eventlets[id.0], self.now);
        let outcome = behave(eventlet, &id.1, hook, event, now, self.get(id).state);
        if outcome.fails {
            self.lines.push(format!("failed {}", outcome.trace));
            return None;
        }
        self.lines.push(outcome.trace);
        self.get(id).state = outcome.state;
        let (mut completes, mut pauses, mut renews, mut validity) = (false, false, false, None);
        for action in outcome.actions {
            match action {
                Action::Publish(event) => {
                    self.lines.push(format!("{event:?}"));
                    self.bus.push_back((id.0, event));
                }
                Action::SetTimer(name, delay) => _ = self.get(id).timers.insert(name, now + delay),
                Action::CancelTimer(name) => _ = self.get(id).timers.remove(name),
                Action::SetValidity(own) => validity = Some(own),
                Action::Complete => completes = true,
                Action::Pause => pauses = true,
                Action::Renew => renews = true,
            }
        }
        if let Some(validity) = validity {
            self.get(id).validity = validity;
            self.restart_validity(id);
        }
        match hook.starts_with("onRemove") {
            false if completes => self.remove(id, "completed", event),
            false if pauses => self.get(id).status = Status::Paused,
            false if renews => self.restart_validity(id),
            _ => return Some(false),
        }
        Some(true)
    }

    fn obey(&mut self, id: &Id, command: &Command) -> bool {
        let is_live = matches!(self.status(id), Some(Status::Active | Status::Paused));
        match command {
            Command::Instantiate(own) => {
                return !is_live
                    && self.create(id, own.as_ref().unwrap_or(&self.eventlets[id.0].validity).clone(), None);
            }
            _ if !is_live => {}
            Command::Complete => self.remove(id, "completed", None),
            Command::Remove => self.remove(id, "removed", None),
            Command::Pause => self.get(id).status = Status::Paused,
            Command::Resume if self.is_active(id) => {}
            Command::Resume => {
                self.get(id).status = Status::Active;
                self.restart_validity(id);
                for (arrival, event) in std::mem::take(&mut self.get(id).kept) {
                    while self.is_active(id) && self.fire_timer(id, arrival) {}
                    self.deliver(id, &event, arrival);
                }
            }
        }
        is_live
    }

    fn feeds(&self, from: usize, to: usize, steps: usize) -> bool {
        let (publisher, all) = (&self.eventlets[from], 0..self.eventlets.len());
        let takes =
            |other: &Eventlet, kind: &&str| other.takes.contains(kind) || other.validity.until == Some(*kind);
        let fed =
            all.filter(|&next| publisher.publishes.iter().any(|kind| takes(&self.eventlets[next], kind)));
        steps > 0 && fed.into_iter().any(|next| next == to || self.feeds(next, to, steps - 1))
    }

    fn end(&mut self) {
        let count = self.eventlets.len();
        let mut waiting: Vec<usize> = (0..count).collect();
        while !waiting.is_empty() {
            let is_behind = |one: usize| {
                waiting.iter().any(|&other| self.feeds(other, one, count) && !self.feeds(one, other, count))
            };
            let eventlet = waiting.remove(waiting.iter().position(|&one| !is_behind(one)).unwrap());
            let ids: Vec<Id> = self.instances.keys().filter(|id| id.0 == eventlet).cloned().collect();
            ids.iter().for_each(|id| self.get(id).is_ending = true);
            for id in &ids {
                if self
                    .instances
                    .get(id)
                    .is_some_and(|instance| instance.is_ending && instance.status != Status::Barred)
                {
                    self.remove(id, "end", None);
                    self.settle();
                }
            }
        }
    }
}
