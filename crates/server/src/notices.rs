//! Logs dead letters, and what scripts write to the console.

use std::time::{Duration, Instant};

use eventlets_model::excerpt;
use eventlets_node::{Id, Letter, LetterCause, Notice};
use parking_lot::Mutex;

const LOGGED_LETTERS_PER_SECOND: u32 = 10;

/// Holds since when how many letters were logged.
pub(crate) struct Notices(Mutex<(Instant, u32)>);

impl Default for Notices {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), 0)))
    }
}

impl Notices {
    pub fn log(&self, notice: Notice<'_>) {
        match notice {
            Notice::Letter(id, letter) if self.has_room() => log_letter(id, letter),
            Notice::Log(lines) => lines.lines().for_each(|line| tracing::info!(line, "console")),
            _ => {}
        }
    }

    fn has_room(&self) -> bool {
        let mut letters = self.0.lock();
        if letters.0.elapsed() > Duration::from_secs(1) {
            *letters = (Instant::now(), 0);
        }
        letters.1 = letters.1.saturating_add(1);
        letters.1 <= LOGGED_LETTERS_PER_SECOND
    }
}

fn log_letter(id: Id, letter: &Letter) {
    match &letter.cause {
        LetterCause::Unreadable { error, line, .. } => tracing::warn!(%id, line, error, "dead letter"),
        LetterCause::Fault(fault) => tracing::error!(%id, error = fault.message, "dead letter"),
        LetterCause::Hook(letter) => {
            let (key, at) =
                (letter.key.as_key().to_string(), letter.error.place.as_ref().map(ToString::to_string));
            let (eventlet, hook, error) = (&letter.eventlet, &letter.hook, &letter.error.message);
            tracing::warn!(%id, eventlet, hook, key = &*excerpt(&key), at, error, "dead letter");
        }
    }
}
