use eventlets_model::Diagnostic;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::native::stored;
use crate::{Context, Error, Event, Expiry, Removal, Result, Spec};

/// The state and logic of one entity. An instance starts as the `Default`.
///
/// A hook that returns an error or panics is undone: the state is as before, nothing is published,
/// and its event becomes a dead letter. To undo large state, earlier hooks are run again on a copy.
/// So a hook must depend only on `self` and its arguments, and a clone must share nothing mutable.
#[allow(unused_variables)]
pub trait Eventlet: Clone + Default + Serialize + DeserializeOwned + Send + 'static {
    /// The name, and which events make which instances for how long.
    fn spec() -> Spec;

    /// Runs before the first event. If it fails, no instance is created.
    fn on_instantiation(&mut self, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Runs for each event of this key that passes the filter.
    fn on_event(&mut self, event: Event<'_>, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Runs for each row of a [`Spec::query`]. The row's `type` is the query's name.
    fn on_row(&mut self, row: Event<'_>, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Runs when a timer of [`Context::set_timer`] is due.
    fn on_timer(&mut self, name: &str, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Runs when the validity runs out. The instance is then removed, unless this renews or pauses it.
    fn on_expiration(&mut self, reason: Expiry, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Runs last. The instance is removed even if it fails.
    fn on_remove(&mut self, reason: Removal, ctx: &mut Context<'_>) -> Result {
        Ok(())
    }

    /// Converts the state of an earlier binary, where reading it as `Self` would fail or drop a
    /// field. By default it refuses.
    ///
    /// ```
    /// # use eventlets::{Eventlet, OldState, Result, Spec};
    /// # use serde::{Deserialize, Serialize};
    /// # #[derive(Clone, Default, Serialize, Deserialize)]
    /// # struct Counter { total: u64 }
    /// # impl Eventlet for Counter {
    /// # fn spec() -> Spec { Spec::new("Counter") }
    /// fn migrate(old: OldState<'_>) -> Result<Self> {
    ///     #[derive(Deserialize)]
    ///     struct Before { count: u64 }
    ///     Ok(Self { total: old.read::<Before>()?.count })
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// With an error the server refuses to start, and changes nothing.
    fn migrate(old: OldState<'_>) -> Result<Self> {
        Err(old.refusal())
    }
}

/// An instance's state as an earlier version of its eventlet left it.
#[derive(Clone, Copy, Debug)]
pub struct OldState<'a> {
    pub(crate) stored: &'a [u8],
    /// Why the new version cannot take it as it is.
    pub(crate) misfit: &'a str,
}

impl OldState<'_> {
    /// Reads it into a type with the fields that it had.
    ///
    /// # Errors
    ///
    /// If it does not fit that type. The message names the field.
    #[track_caller]
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        match stored::restore(self.stored) {
            Ok(state) => Ok(state),
            Err(cause) => Err(Error::new(cause)),
        }
    }

    /// An error that says why the state cannot be taken over as it is.
    pub fn refusal(self) -> Error {
        Error(Diagnostic::new(format!("{}; Eventlet::migrate can convert it", self.misfit)).into())
    }
}
