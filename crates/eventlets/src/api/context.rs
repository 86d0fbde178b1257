use std::fmt::{self, Display};
use std::time::Duration;

use eventlets_engine::{Attributes, HookContext};
use eventlets_model::time::MAX_DURATION;
use eventlets_model::{self as model, Number};
use serde::Serialize;

use crate::{Error, Key, Object, Result, Validity, Value};

/// What a hook can see and do. What it does takes effect when the hook returns `Ok`.
pub struct Context<'a> {
    pub(crate) inner: HookContext<'a>,
    pub(crate) scratch: &'a mut Attributes,
}

impl<'a> Context<'a> {
    /// The instance's key.
    #[inline]
    pub fn key(&self) -> Key<'a> {
        Key(self.inner.key())
    }

    /// What an explicit instantiation passed.
    pub fn params(&self) -> Option<Object<'a>> {
        self.inner.params().map(Object)
    }

    /// The source text of the current event. A hook that runs for no event has none.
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
    ///
    /// ```
    /// # fn hook(ctx: &mut eventlets::Context<'_>) -> eventlets::Result {
    /// ctx.publish("TooWarm", serde_json::json!({ "shipmentID": ctx.key(), "temp": 9.5 }))?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the type is empty, the attributes are no object, a name starts with `$`, or the event or
    /// the hook's whole output is beyond its limit.
    #[track_caller]
    #[inline]
    pub fn publish(&mut self, event_type: &str, attributes: impl Serialize) -> Result {
        let mut written = Ok(());
        let filled = self.scratch.fill(|json| written = serde_json::to_writer(json, &attributes));
        written?;
        filled?;
        Ok(self.inner.publish(event_type, self.scratch)?)
    }

    /// Sets a timer, or moves the one of this name. The delay is in whole milliseconds from [`now`](Self::now).
    ///
    /// # Errors
    ///
    /// If the name is longer than 1024 bytes, or the instance has too many timers.
    #[track_caller]
    pub fn set_timer(&mut self, name: &str, delay: Duration) -> Result {
        Ok(self.inner.set_timer(name, delay.as_millis().min(MAX_DURATION as u128) as i64)?)
    }

    /// Cancels the timer of this name, if there is one.
    ///
    /// # Errors
    ///
    /// If the name is longer than 1024 bytes.
    #[track_caller]
    pub fn cancel_timer(&mut self, name: &str) -> Result {
        Ok(self.inner.cancel_timer(name)?)
    }

    /// Replaces the validity for this instance alone, and starts it afresh.
    ///
    /// # Errors
    ///
    /// If a part of it cannot be read.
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

    /// In [`on_expiration`](crate::Eventlet::on_expiration): stay active, and start the validity afresh.
    ///
    /// # Errors
    ///
    /// In any other hook.
    #[track_caller]
    pub fn renew(&mut self) -> Result {
        Ok(self.inner.renew()?)
    }

    /// The row of a table that has this key. That is text or a number, be it a [`Key`], a [`Value`] or
    /// one of your own. Keys compare by canonical text, so `42`, `42.0` and `"42"` find the same row.
    /// A compound key finds none.
    ///
    /// ```
    /// # fn hook(ctx: &mut eventlets::Context<'_>) -> eventlets::Result {
    /// let limit = ctx.lookup("shipments", ctx.key())?.and_then(|row| row.f64("limit")).unwrap_or(8.0);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the app has no such table, or its database fails. Pass any error on with `?`: that is also
    /// how the hook waits for a database.
    #[track_caller]
    pub fn lookup(&mut self, table: &str, key: impl Serialize) -> Result<Option<Object<'a>>> {
        // By way of JSON text, a number of any length stays exact.
        let json = serde_json::to_string(&key)?;
        let text: String;
        let key = match json.as_bytes() {
            [b'"', ..] => {
                text = serde_json::from_str(&json)?;
                model::Value::Text(&text)
            }
            b"true" | b"false" => model::Value::Text(&json),
            _ => Number::parse(&json).map_or(model::Value::Null, Into::into),
        };
        Ok(self.inner.lookup(table, key)?.map(Object))
    }

    /// The reply of a service of `eventlets.toml` or of the registry.
    ///
    /// # Errors
    ///
    /// Until the reply is there. The hook is then undone, and later run again from its start, so pass
    /// any error on with `?`. Also if there is no such service, or the call has failed for good.
    #[track_caller]
    pub fn call(&mut self, service: &str, request: impl Serialize) -> Result<Value<'a>> {
        match self.inner.call(service, serde_json::to_string(&request)?)? {
            Some(reply) => Ok(Value(reply)),
            None => Err(Error::new(format!("the hook waits for `{service}`"))),
        }
    }

    /// Like [`call`](Self::call), to the revision that the registry chooses for a binding, such as
    /// `json!({ "category": "Porting", "where": "QoS.ResponseTime < 300" })`.
    ///
    /// # Errors
    ///
    /// As for `call`, and if no revision fits.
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

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("key", &self.key()).field("now", &self.now()).finish_non_exhaustive()
    }
}
