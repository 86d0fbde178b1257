use std::fmt::Display;
use std::time::Duration;

use eventlets_engine::HookContext;
use eventlets_model as model;
use eventlets_model::time::MAX_DURATION;
use serde::Serialize;

use crate::native::Scratch;
use crate::{Error, Key, Object, Result, Validity, Value};

/// What a hook can see and do. What it does takes effect when the hook returns `Ok`.
pub struct Context<'hook, 'a> {
    pub(crate) inner: &'hook mut HookContext<'a>,
    pub(crate) scratch: &'hook mut Scratch,
}

impl<'a> Context<'_, 'a> {
    /// The instance's key.
    #[inline]
    pub fn key(&self) -> Key<'a> {
        Key(self.inner.key())
    }

    /// What an explicit instantiation passed.
    pub fn params(&self) -> Option<Object<'a>> {
        self.inner.params().map(Object)
    }

    /// The source text of the current event.
    pub fn raw(&self) -> Option<&'a str> {
        self.inner.event().map(model::Event::raw)
    }

    /// The engine's clock in epoch milliseconds. In a timer or expiry it is the due time.
    pub fn now(&self) -> i64 {
        self.inner.now()
    }

    /// The current event's own time in epoch milliseconds.
    pub fn event_time(&self) -> Option<i64> {
        self.inner.event_time()
    }

    /// Puts an event on the bus. The attributes serialize as an object, such as a struct or
    /// `serde_json::json!({...})`; `()` stands for none.
    #[track_caller]
    #[inline]
    pub fn publish(&mut self, event_type: &str, attributes: impl Serialize) -> Result {
        let Scratch { json, attributes: members } = self.scratch;
        json.clear();
        members.clear();
        serde_json::to_writer(&mut *json, &attributes)?;
        if json != b"null" {
            members.extend_from_json(json)?;
        }
        Ok(self.inner.publish(event_type, members)?)
    }

    /// Sets a timer, or moves the one of this name.
    #[track_caller]
    pub fn set_timer(&mut self, name: &str, delay: Duration) -> Result {
        Ok(self.inner.set_timer(name, delay.as_millis().min(MAX_DURATION as u128) as i64)?)
    }

    /// Cancels the timer of this name, if there is one.
    #[track_caller]
    pub fn cancel_timer(&mut self, name: &str) -> Result {
        Ok(self.inner.cancel_timer(name)?)
    }

    /// Replaces the validity for this instance alone, and starts it afresh.
    pub fn set_validity(&mut self, validity: Validity) -> Result {
        self.inner.set_validity(validity.compile().map_err(|diagnostic| Error(Box::new(diagnostic)))?);
        Ok(())
    }

    /// Ends the instance when the hook returns.
    pub fn complete(&mut self) {
        self.inner.complete();
    }

    /// Pauses the instance when the hook returns.
    pub fn pause(&mut self) {
        self.inner.pause();
    }

    /// In `on_expiration`: stay active, and start the validity afresh. An error in any other hook.
    #[track_caller]
    pub fn renew(&mut self) -> Result {
        Ok(self.inner.renew()?)
    }

    /// The row of a table whose key has this text. An error if the app has no such table. Pass
    /// any error on with `?`: that is also how the hook waits for a database.
    #[track_caller]
    pub fn lookup(&mut self, table: &str, key: impl Display) -> Result<Option<Object<'a>>> {
        Ok(self.inner.lookup(table, model::Value::Text(&key.to_string()))?.map(Object))
    }

    /// The reply of a service of `eventlets.toml` or of the registry. Pass any error on with `?`: until the reply is
    /// there this fails, the hook is undone, and it is run again from its start.
    #[track_caller]
    pub fn call(&mut self, service: &str, request: impl Serialize) -> Result<Value<'a>> {
        match self.inner.call(service, serde_json::to_string(&request)?)? {
            Some(reply) => Ok(Value(reply)),
            None => Err(Error::new(format!("the hook waits for `{service}`"))),
        }
    }

    /// The same from the revision that the registry chooses for a binding, such as
    /// `json!({ "category": "Porting", "where": "QoS.ResponseTime < 300" })`.
    #[track_caller]
    pub fn call_bound(&mut self, binding: impl Serialize, request: impl Serialize) -> Result<Value<'a>> {
        self.call(&serde_json::to_string(&binding)?, request)
    }

    /// The next of the instance's own repeatable random numbers, in `0.0..1.0`.
    pub fn random(&mut self) -> f64 {
        self.inner.random()
    }

    /// Writes a line to standard error, in order with the other reports.
    pub fn log(&mut self, line: impl Display) {
        self.inner.log(&line.to_string());
    }
}
