use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Event, Expiry, OldState, Removal, Result, Spec};

/// The state and logic of one entity. An instance starts as the `Default`.
///
/// A hook that returns an error or panics is undone: the state is as before, nothing is published,
/// and its event becomes a dead letter. To undo large state, earlier hooks are run again on a copy.
/// So a hook must depend only on `self` and its arguments, and a clone must share nothing mutable.
#[allow(unused_variables)]
pub trait Eventlet: Clone + Default + Serialize + DeserializeOwned + 'static {
    /// The name, and which events make which instances for how long.
    fn spec() -> Spec;

    /// Runs before the first event. If it fails, no instance is created.
    fn on_instantiation(&mut self, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Runs for each event of this key that passes the filter.
    fn on_event(&mut self, event: Event<'_>, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Runs for each row of a [`Spec::query`]. The row's `type` is the query's name.
    fn on_row(&mut self, row: Event<'_>, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Runs when a timer of [`Context::set_timer`] is due.
    fn on_timer(&mut self, name: &str, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Runs when the validity runs out. The instance is then removed, unless this renews or pauses it.
    fn on_expiration(&mut self, reason: Expiry, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Runs last.
    fn on_remove(&mut self, reason: Removal, ctx: &mut Context<'_, '_>) -> Result {
        Ok(())
    }

    /// Converts the state of an earlier binary, where reading it as `Self` would fail or drop a
    /// field. With `None` or an error, the server refuses to start, and changes nothing.
    fn migrate(old: OldState<'_>) -> Option<Result<Self>> {
        None
    }
}
