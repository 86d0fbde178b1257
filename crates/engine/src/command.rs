//! What an operator or a driver can tell an instance. Commands are logged: variants are only ever appended.

use compact_str::CompactString;
use eventlets_model::{Millis, OwnedEvent};
use serde::{Deserialize, Serialize};

use crate::{Answer, Lineage, Validity};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Also lifts a bar from recreation.
    Instantiate {
        params: Option<OwnedEvent>,
        validity: Option<Box<Validity>>,
    },
    /// Replaces what it gives.
    Update {
        params: Option<OwnedEvent>,
        validity: Option<Box<Validity>>,
    },
    Complete,
    Remove,
    Pause,
    Resume,
    /// Creates the instance that a paused monitor kept events for.
    Admit,
    /// Drops a bar, or the events kept for an instance that was never created.
    Forget,
    Reply {
        id: u64,
        answer: Answer,
    },
    /// Delivers an event again.
    RetryEvent(OwnedEvent),
    /// Makes a timer due now.
    RetryTimer(CompactString),
    /// Moves all that is pending, which was set before the clock started.
    Postpone(Millis),
    /// Takes over an instance that is on the shelf as that version left it.
    Upgrade {
        from: Box<Lineage>,
        migrates: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum CommandError {
    #[error("there is no such eventlet")]
    NoEventlet,
    #[error("there is no such instance")]
    NoInstance,
    #[error("the instance exists")]
    Exists,
    #[error("onInstantiation failed")]
    HookFailed,
    #[error("the eventlet is being removed")]
    Closed,
    #[error("the key is longer than the limit of {} bytes", crate::shelf::MAX_KEY_BYTES)]
    KeyTooLong,
    #[error("the timer has been set again, which a retry would undo")]
    TimerIsSet,
}

/// What becomes of an event whose key has no instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Monitor {
    #[default]
    Open,
    /// It is kept by the delivery policy, until an [`Admit`](Command::Admit) or a resume.
    Paused,
    /// It is dropped: the eventlet is being removed.
    Closed,
}
