//! Turns a panic in a user's code into a failure with its file and line.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use eventlets_engine::Failure;
use eventlets_model::{Diagnostic, Place};

use crate::Error;

thread_local! {
    static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };
    static PANIC_PLACE: RefCell<Option<Place>> = const { RefCell::new(None) };
}

#[inline(always)]
pub(super) fn catching<T>(hook: impl FnOnce() -> crate::Result<T>) -> Result<T, Failure> {
    IS_IN_HOOK.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(hook));
    IS_IN_HOOK.set(false);
    result.map_err(explain_panic)?.map_err(|Error(failure)| failure)
}

#[cold]
fn explain_panic(payload: Box<dyn std::any::Any + Send>) -> Failure {
    let message =
        payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    Diagnostic::at(PANIC_PLACE.take(), format!("panicked: {}", message.unwrap_or("with no message"))).into()
}

/// A panic in a hook becomes a dead letter, so it is not printed as well.
pub(super) fn catch_panics_quietly() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_IN_HOOK.get() { PANIC_PLACE.set(info.location().map(Error::place)) } else { previous(info) }
        }));
    });
}
