//! What a hook can see and do. What it does is staged, and takes effect only if it succeeds.

use std::ops::Range;

use compact_str::CompactString;
use eventlets_model::key::stable_name_hash;
use eventlets_model::time::InstantWriter;
use eventlets_model::{
    Diagnostic, Event, Fields, Key, KeyBuf, MAX_RECORD_BYTES, Millis, Value, did_you_mean, excerpt,
};
use hashbrown::HashMap;

use crate::outside::{Exchange, check_room};
use crate::{
    App, Ask, Attributes, DeadLetter, Hook, MAX_HOOK_ASKS, MAX_HOOK_OUTPUT_BYTES, MAX_TIMERS, Prototype,
    Target, Validity,
};

const MAX_TARGET_BYTES: usize = 2048;
const MAX_LOG_BYTES: usize = 1 << 20;

/// Why the context did not do what a hook asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub fn event_too_large() -> Self {
        Self(format!("the published event is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
    }
}

/// What a hook asked to become of its instance. The greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wish {
    #[default]
    None,
    Renew,
    Expire,
    Pause,
    Complete,
}

#[derive(Default)]
pub(crate) struct Staged {
    /// Whether anything below is set.
    pub is_dirty: bool,
    pub published: Vec<Range<usize>>,
    /// How many of those are messages.
    pub messages: usize,
    pub unadvertised: Vec<String>,
    /// Lines of JSON, for the instance itself.
    pub rows: Vec<u8>,
    /// Names with their new due time, or `None` to cancel.
    pub timers: HashMap<CompactString, Option<Millis>>,
    /// By how much `timers` changes the number pending.
    pub timer_growth: isize,
    pub validity: Option<Box<Validity>>,
    pub wish: Wish,
    pub random: Option<u64>,
    pub log: String,
    /// The exchanges that the hook has used, by index, and what it asked beyond them.
    pub answered: Vec<usize>,
    pub unanswered: Vec<Ask>,
    /// Earlier hooks that turned out to have failed. Like the log, they outlast a failure.
    pub disowned: Vec<DeadLetter>,
    pub instants: InstantWriter,
}

impl Staged {
    pub fn reset(&mut self) {
        self.is_dirty = false;
        self.published.clear();
        self.messages = 0;
        self.unadvertised.clear();
        self.rows.clear();
        self.timers.clear();
        self.timer_growth = 0;
        self.validity = None;
        self.wish = Wish::None;
        self.random = None;
        self.log.clear();
        self.answered.clear();
        self.unanswered.clear();
    }
}

/// The facts of an instance that do not change while a hook runs.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub prototype: &'a Prototype,
    pub app: &'a App,
    pub exchanges: &'a [Exchange],
    pub key: Key<'a>,
    pub params: Option<Fields<'a>>,
    pub timers: &'a [(Millis, CompactString)],
    pub now: Millis,
    pub event: Option<Event<'a>>,
    pub random: Option<u64>,
    pub is_expiring: bool,
}

pub struct HookContext<'a> {
    pub(crate) situation: &'a Situation<'a>,
    pub(crate) staged: &'a mut Staged,
    pub(crate) lines: &'a mut Vec<u8>,
}

impl<'a> HookContext<'a> {
    #[inline]
    pub fn key(&self) -> Key<'a> {
        self.situation.key
    }

    /// What an explicit instantiation passed.
    pub fn params(&self) -> Option<Fields<'a>> {
        self.situation.params
    }

    /// The event that the hook runs for, directly or by creating or ending the instance.
    pub fn event(&self) -> Option<Event<'a>> {
        self.situation.event
    }

    pub fn now(&self) -> Millis {
        self.situation.now
    }

    pub fn event_time(&self) -> Option<Millis> {
        self.event().map(|event| event.time().unwrap_or(self.now()))
    }

    /// A row that is yet to be fetched is a refusal, and leaves the hook [waiting](Self::is_waiting).
    pub fn lookup(&mut self, table: &str, key: Value<'_>) -> Result<Option<Fields<'a>>, Refusal> {
        let app = self.situation.app;
        if let Some(found) = app.tables().get(table) {
            return Ok(found.get(key));
        }
        if !app.remotes.tables.contains(table) {
            let known = app.tables().keys().chain(&app.remotes.tables).map(String::as_str);
            let (name, hint) = (excerpt(table), did_you_mean(table, known));
            return Err(Refusal(format!(
                "there is no table `{name}` (a file tables/{name}.csv in the app, or [tables.{name}] in its eventlets.toml){hint}"
            )));
        }
        let Some(key) = KeyBuf::single(key) else { return Ok(None) };
        match self.ask(Ask { target: Target::Table, name: table.to_owned(), request: key.text.into() })? {
            Some(Value::Object(row)) => Ok(Some(row)),
            Some(_) => Ok(None),
            None => Err(Refusal(format!("the hook waits for a row of `{table}`"))),
        }
    }

    /// The reply to a request in JSON. `None` leaves the hook [waiting](Self::is_waiting).
    pub fn call(&mut self, service: &str, request: String) -> Result<Option<Value<'a>>, Refusal> {
        let services = &self.situation.app.remotes.services;
        // Those in brackets are the server's own, and can reach any address.
        let is_allowed = |name: &&str| !name.starts_with('(') || !self.situation.prototype.directs.is_empty();
        let may_be_registered = self.situation.app.remotes.has_registry
            && !service.starts_with('(')
            && (1..=MAX_TARGET_BYTES).contains(&service.len())
            && !service.contains(char::is_control);
        if !(may_be_registered || services.contains(service) && is_allowed(&service)) {
            if service.starts_with('{') {
                return Err(Refusal(match service.len() {
                    ..=MAX_TARGET_BYTES => {
                        "only a server has a registry to choose a service from; `run` needs --replies"
                            .to_owned()
                    }
                    _ => format!("what to call is longer than the limit of {MAX_TARGET_BYTES} bytes"),
                }));
            }
            let (name, hint) = (
                excerpt(service),
                did_you_mean(service, services.iter().map(String::as_str).filter(is_allowed)),
            );
            return Err(Refusal(format!(
                "there is no service `{name}` ([services.{name}] in eventlets.toml){hint}"
            )));
        }
        if request.len() > MAX_RECORD_BYTES {
            return Err(Refusal(format!(
                "the request is larger than the limit of {} MiB",
                MAX_RECORD_BYTES >> 20
            )));
        }
        self.ask(Ask { target: Target::Service, name: service.to_owned(), request })
    }

    /// Asks are matched by content, as those of concurrent branches can come in another order next time.
    fn ask(&mut self, ask: Ask) -> Result<Option<Value<'a>>, Refusal> {
        let (exchanges, staged) = (self.situation.exchanges, self.stage());
        let is_call = ask.target == Target::Service;
        let fits = |(index, known): &(usize, &Exchange)| {
            known.ask == ask && !(is_call && staged.answered.contains(index))
        };
        if let Some((index, Exchange { decoded: Some(decoded), .. })) =
            exchanges.iter().enumerate().find(fits)
        {
            staged.answered.extend(is_call.then_some(index));
            return decoded
                .as_ref()
                .map(|reply| reply.event().get(""))
                .map_err(|cause| Refusal(cause.clone()));
        }
        if exchanges.len() + staged.unanswered.len() >= MAX_HOOK_ASKS {
            return Err(Refusal(format!(
                "one hook can make at most {MAX_HOOK_ASKS} calls and database look-ups"
            )));
        }
        if is_call || !staged.unanswered.contains(&ask) {
            let asked_bytes = staged.unanswered.iter().chain([&ask]).map(|ask| ask.request.len()).sum();
            check_room(exchanges, asked_bytes).map_err(Refusal)?;
            staged.unanswered.push(ask);
        }
        Ok(None)
    }

    /// Whether the hook lacks a reply. However it ends, it must be undone, and will be run again.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        !self.staged.unanswered.is_empty()
    }

    #[inline]
    pub fn may_wait(&self) -> bool {
        self.situation.app.has_remotes()
    }

    /// Makes the hook's failure final. One that overran a budget might never end when run again.
    pub fn stop_waiting(&mut self) {
        self.staged.unanswered.clear();
    }

    /// Whether a [`Journal`](crate::Journal) has all that it takes to run the hook again.
    pub fn is_repeatable(&self) -> bool {
        self.situation.exchanges.is_empty()
    }

    #[inline]
    pub fn publish(&mut self, event_type: &str, attributes: &Attributes) -> Result<(), Refusal> {
        if event_type.is_empty() {
            return Err(Refusal("the type of a published event cannot be empty".to_owned()));
        }
        let start = self.lines.len();
        let limit = self.situation.prototype.output_bytes;
        if self.staged.published.first().is_some_and(|first| start - first.start > limit) {
            return Err(Refusal(format!("one hook can publish at most {} MiB", limit >> 20)));
        }
        attributes.write_event(event_type, self.situation.now, &mut self.staged.instants, self.lines);
        let line = start..self.lines.len();
        if line.len() > MAX_RECORD_BYTES {
            self.lines.truncate(start);
            return Err(Refusal::event_too_large());
        }
        self.stage().published.push(line);
        let advertised = self.situation.prototype.publishes.as_ref();
        if advertised.is_some_and(|types| !types.iter().any(|each| each == event_type)) {
            self.staged.unadvertised.push(event_type.to_owned());
        }
        Ok(())
    }

    /// Sends a [message](crate::message) to an instance of the eventlet and the key.
    pub fn send(&mut self, to: (&str, Key<'_>), verb: &str, attributes: &Attributes) -> Result<(), Refusal> {
        let (start, limit) = (self.lines.len(), 4 * MAX_HOOK_OUTPUT_BYTES);
        if self.staged.published.first().is_some_and(|first| start - first.start > limit) {
            return Err(Refusal(format!("one hook can send at most {} MiB", limit >> 20)));
        }
        crate::message::write(to, verb, attributes, self.situation.now, self.lines);
        let line = start..self.lines.len();
        if line.len() > MAX_RECORD_BYTES {
            self.lines.truncate(start);
            return Err(Refusal::event_too_large());
        }
        self.stage().published.push(line);
        self.staged.messages += 1;
        Ok(())
    }

    /// Has [`Hook::Row`] run for this instance, once this hook has succeeded.
    pub fn hand_row(&mut self, name: &str, attributes: &Attributes) -> Result<(), Refusal> {
        let (now, staged) = (self.now(), self.stage());
        if staged.rows.len() > MAX_HOOK_OUTPUT_BYTES {
            return Err(Refusal(format!("one hook can give at most {} MiB", MAX_HOOK_OUTPUT_BYTES >> 20)));
        }
        attributes.write_event(name, now, &mut staged.instants, &mut staged.rows);
        Ok(())
    }

    /// Leaves a dead letter without failing the hook.
    pub fn complain(&mut self, hook: Hook<'_>, error: Diagnostic) {
        let letter = DeadLetter::new(&self.situation.prototype.name, self.key(), hook, self.event(), error);
        self.stage().disowned.push(letter);
    }

    /// Says that the declared `until` has been met.
    pub fn expire(&mut self) {
        self.wish(Wish::Expire);
    }

    pub fn set_timer(&mut self, name: &str, delay: Millis) -> Result<(), Refusal> {
        self.stage_timer(name, Some(self.now().saturating_add(delay.max(0))))
    }

    pub fn cancel_timer(&mut self, name: &str) -> Result<(), Refusal> {
        self.stage_timer(name, None)
    }

    fn stage_timer(&mut self, name: &str, due: Option<Millis>) -> Result<(), Refusal> {
        if name.len() > 1024 {
            return Err(Refusal("the name of a timer is longer than the limit of 1024 bytes".to_owned()));
        }
        let pending = self.situation.timers;
        let existed = pending.iter().any(|(_, other)| other == name);
        let exists = self.staged.timers.get(name).map_or(existed, Option::is_some);
        let growth = self.staged.timer_growth + isize::from(due.is_some()) - isize::from(exists);
        if pending.len().saturating_add_signed(growth) > MAX_TIMERS {
            return Err(Refusal(format!("an instance can have at most {MAX_TIMERS} timers pending")));
        }
        self.stage().timer_growth = growth;
        if existed || due.is_some() {
            self.staged.timers.insert(name.into(), due);
        } else {
            self.staged.timers.remove(name);
        }
        Ok(())
    }

    /// Replaces the instance's validity, and starts it afresh.
    pub fn set_validity(&mut self, validity: Validity) {
        self.stage().validity = Some(Box::new(validity));
    }

    pub fn complete(&mut self) {
        self.wish(Wish::Complete);
    }

    pub fn pause(&mut self) {
        self.wish(Wish::Pause);
    }

    pub fn renew(&mut self) -> Result<(), Refusal> {
        if !self.situation.is_expiring {
            return Err(Refusal("renew() can only be called in onExpiration".to_owned()));
        }
        self.wish(Wish::Renew);
        Ok(())
    }

    /// The next of the instance's own random numbers (SplitMix64), in `0.0..1.0`.
    pub fn random(&mut self) -> f64 {
        let Situation { prototype, key, now, random, .. } = *self.situation;
        let seed = || key.stable_hash(stable_name_hash(&prototype.name) ^ now as u64);
        let state = self.staged.random.or(random).unwrap_or_else(seed).wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.stage().random = Some(state);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Reports a line to the operator, even if the hook fails. One hook's log is cut at 1 MiB.
    pub fn log(&mut self, line: &str) {
        let log = &mut self.stage().log;
        if log.len() < MAX_LOG_BYTES {
            log.push_str(&line[..line.floor_char_boundary(MAX_LOG_BYTES - log.len())]);
            log.push('\n');
        }
    }

    /// Forgets what the hook has asked for, so that it can be run again.
    pub fn start_over(&mut self) {
        if let Some(first) = self.staged.published.first() {
            self.lines.truncate(first.start);
        }
        self.staged.reset();
        self.staged.is_dirty = true;
    }

    fn wish(&mut self, wish: Wish) {
        self.stage().wish = self.staged.wish.max(wish);
    }

    pub(crate) fn stage(&mut self) -> &mut Staged {
        self.staged.is_dirty = true;
        self.staged
    }
}
