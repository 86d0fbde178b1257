//! Commands to one instance, replies, dead letters and the progress of sinks.

use eventlets_engine::{Answer, Command, CommandError, DeadLetter, Question, Target};
use eventlets_model::KeyBuf;
use eventlets_store::View;

use super::Node;
use crate::record::{Input, decode};
use crate::{Host, Id, Letter, LetterCause, Result, keys};

type Obeyed = std::result::Result<(), CommandError>;

impl<H: Host> Node<H> {
    /// The node must not be sweeping.
    pub fn command(&mut self, eventlet: &str, key: KeyBuf, command: Command) -> Result<Obeyed> {
        self.log(Input::Command { eventlet: eventlet.to_owned(), key, command, retried: None })?;
        Ok(self.obeyed)
    }

    /// The record of an instance, for a [`Portrait`](eventlets_engine::Portrait).
    pub fn peek(&mut self, eventlet: &str, key: KeyBuf) -> Result<Option<Vec<u8>>> {
        let record = self.unbudgeted(|node| node.engine.peek(eventlet, key));
        self.ledger.check().map(|()| record)
    }

    /// A second answer to a question is ignored. The node must not be sweeping.
    pub fn reply(&mut self, question: Question, answer: Answer) -> Result<()> {
        let is_open = self.ledger.get::<Question>(&keys::question_of(&question.ask, question.id))?.is_some();
        if is_open { self.log(Input::Reply { question, answer }) } else { Ok(()) }
    }

    /// The open questions to one service or table, in order.
    pub fn questions(&self, target: Target, name: &str, after: u64, limit: usize) -> Result<Vec<Question>> {
        let [from, to] = [after + 1, u64::MAX].map(|id| keys::question(target, name, id));
        self.ledger
            .first(&from, &to, limit)?
            .iter()
            .map(|(_, value)| decode(value, || "a call".to_owned()))
            .collect()
    }

    /// The services and tables that have open questions.
    pub fn questioned(&self) -> Result<Vec<(Target, String)>> {
        let (mut found, mut from) = (Vec::new(), vec![keys::QUESTIONS]);
        while let Some((_, value)) = self.ledger.first(&from, &[keys::QUESTIONS + 1], 1)?.pop() {
            let Question { ask, .. } = decode(&value, || "a call".to_owned())?;
            from = keys::question_of(&ask, u64::MAX);
            found.push((ask.target, ask.name));
        }
        Ok(found)
    }

    /// A snapshot for [`letters`](crate::letters), [`versions`](crate::versions) and [`version`](crate::version).
    pub fn papers(&self) -> View {
        self.ledger.view_of(&[keys::LETTERS, keys::VERSIONS, keys::DEPLOYMENTS])
    }

    pub fn letter(&self, id: Id) -> Result<Option<Letter>> {
        self.ledger.get(&keys::letter(id))
    }

    pub fn discard(&mut self, id: Id) -> Result<()> {
        self.log(Input::Discard(id))
    }

    /// Runs a letter's hook again with today's code, for its eventlet alone. If that fails, a new
    /// letter takes its place. The node must not be sweeping.
    pub fn retry(&mut self, id: Id, letter: Letter) -> Result<std::result::Result<(), String>> {
        let (eventlet, key, command) = match self.command_for(letter.cause) {
            Ok(command) => command,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (first_letter, is_timer) = (self.next_letter(), matches!(command, Command::RetryTimer(_)));
        self.log(Input::Command {
            eventlet: eventlet.clone(),
            key: key.clone(),
            command,
            retried: Some(id),
        })?;
        if is_timer && self.obeyed.is_ok() && !self.has_unfinished_input() {
            self.log(Input::Proceed)?;
        }
        let after = self.ledger.first(&keys::letter(first_letter), &[keys::LETTERS + 1], 100)?;
        for (_, value) in after {
            if let LetterCause::Hook(again) = decode::<Letter>(&value, || "a dead letter".to_owned())?.cause
                && again.eventlet == eventlet
                && again.key.text == key.text
            {
                return Ok(Err(format!("it failed again, and is a new dead letter: {}", again.error)));
            }
        }
        Ok(self.obeyed.map_err(|error| error.to_string()))
    }

    fn command_for(&self, cause: LetterCause) -> std::result::Result<(String, KeyBuf, Command), String> {
        let DeadLetter { eventlet, key, hook, event, .. } = match cause {
            LetterCause::Hook(letter) => letter,
            LetterCause::Unreadable { .. } => {
                return Err("the record cannot be read; publish it corrected, and discard this".to_owned());
            }
            LetterCause::Fault(_) => return Err("a broken cycle has no event to deliver again".to_owned()),
        };
        let prototype = self
            .engine
            .app()
            .prototype(&eventlet)
            .ok_or_else(|| format!("{eventlet} is no longer deployed"))?;
        let (hook, event) = match (hook.strip_prefix(eventlets_engine::CONVERSION), event) {
            (Some(publisher), Some(event)) => {
                let app = self.engine.app();
                let publisher = publisher.strip_prefix(':').and_then(|name| app.id_of(name));
                let seen =
                    app.event_as_seen(event.event(), publisher, app.id_of(&eventlet).unwrap_or_default());
                (String::new(), Some(seen.map_err(|error| error.message)?))
            }
            (_, event) => (hook, event),
        };
        match (hook.split_once(':'), event) {
            (Some(("onTimer", name)), _) => Ok((eventlet, key, Command::RetryTimer(name.into()))),
            (None, Some(event))
                if prototype.openers.is_some() && eventlets_engine::message::is_message(event.event()) =>
            {
                Ok((eventlet, key, Command::RetryEvent(event)))
            }
            (None, Some(event)) if prototype.filter.matches(event.event()) => {
                let key = prototype
                    .key
                    .key_of(event.event())
                    .ok_or("the event lacks the eventlet's present key")?;
                Ok((eventlet, key, Command::RetryEvent(event)))
            }
            (None, Some(_)) => Err("the event does not pass the eventlet's present filter".to_owned()),
            (None, None) => Err("a command caused it; give that again".to_owned()),
            (Some(("onRow", _)), _) => Err("a row of a query cannot be given again".to_owned()),
            (Some(_), _) => {
                Err("the instance was removed in spite of the failure, and its state with it".to_owned())
            }
        }
    }

    /// Where each sink goes on.
    pub fn sinks(&self) -> impl Iterator<Item = (&str, (Id, bool))> {
        self.meta.sinks.iter().map(|(name, cursor)| (name.as_str(), *cursor))
    }

    pub fn note_delivered(&mut self, sink: String, cursor: Id, is_failing: bool) -> Result<()> {
        self.log(Input::Delivered { sink, cursor, is_failing })
    }

    /// Takes an input that needs the engine at rest.
    pub(super) fn obey(&mut self, input: &Input) -> Result<()> {
        let position = self.position();
        match input {
            Input::Command { eventlet, key, command, retried } => {
                self.obeyed = self.engine.command(position, eventlet, key.clone(), command);
                retried
                    .iter()
                    .filter(|_| self.obeyed.is_ok())
                    .for_each(|id| self.ledger.delete(keys::letter(*id)));
            }
            Input::Reply { question: Question { id, eventlet, key, ask }, answer } => {
                self.ledger.delete(keys::question_of(ask, *id));
                self.obeyed = self.engine.command(
                    position,
                    eventlet,
                    key.clone(),
                    &Command::Reply { id: *id, answer: answer.clone() },
                );
            }
            Input::Sweep(orders) => self.begin_sweep(orders),
            Input::Swept { keys, is_last } => self.sweep_over(keys, *is_last),
            Input::Deploy(deployment) => self.switch_to(deployment)?,
            _ => {}
        }
        // Not before an upgrade has taken over those that exist.
        if matches!(input, Input::Deploy(_) | Input::Swept { .. })
            && self.meta.is_started
            && !self.is_sweeping()
        {
            self.engine.start_all(position);
        }
        Ok(())
    }

    /// For work that runs again only what has kept to its budgets before.
    pub(super) fn unbudgeted<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_lenient = self.watch.is_lenient();
        self.watch.set_lenient(true);
        let result = work(self);
        self.watch.set_lenient(was_lenient);
        result
    }
}
