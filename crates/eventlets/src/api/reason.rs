use eventlets_engine as engine;
use serde::{Deserialize, Serialize};

/// Which part of its [`Validity`](crate::Validity) an instance ran out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Expiry {
    /// No event came for the `timeout`.
    Timeout,
    /// Fewer events came than the `rate`.
    Rate,
    /// The clock reached `at`.
    At,
    /// An event matched `until`.
    Until,
}

impl Expiry {
    /// The name that scripts get, such as `"timeout"`. It serializes as this too.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Rate => "rate",
            Self::At => "at",
            Self::Until => "until",
        }
    }

    pub(crate) fn of(reason: engine::Expiry) -> Self {
        match reason {
            engine::Expiry::Timeout => Self::Timeout,
            engine::Expiry::Rate => Self::Rate,
            engine::Expiry::At => Self::At,
            engine::Expiry::Until => Self::Until,
        }
    }
}

/// Why an instance is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Removal {
    /// Its validity ran out.
    Expired,
    /// Its work is done: it called [`Context::complete`](crate::Context::complete), or was told to complete.
    Completed,
    /// A command removed it.
    Removed,
    /// The input ended.
    End,
}

impl Removal {
    /// The name that scripts get, such as `"expired"`. It serializes as this too.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Completed => "completed",
            Self::Removed => "removed",
            Self::End => "end",
        }
    }

    pub(crate) fn of(reason: engine::Removal) -> Self {
        match reason {
            engine::Removal::Expired => Self::Expired,
            engine::Removal::Completed => Self::Completed,
            engine::Removal::Removed => Self::Removed,
            engine::Removal::End => Self::End,
        }
    }
}
