//! What can go wrong, in words for the operator.

use std::fmt::Display;
use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The disk or a quota is full.
    Full,
    /// Stored data is damaged or missing.
    Corrupt,
    /// Another process has the folder open.
    Locked,
    /// Retention has dropped that part of the log.
    Gone,
    /// No frame starts at that position.
    BadPosition,
    /// A newer format, a folder that is not ours, or something that the formats cannot hold.
    Unsupported,
    Io,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn corrupt(file: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{file}: {cause}; restore from an intact backup"))
    }

    pub(crate) fn io(action: &str, file: impl Display, cause: &io::Error) -> Self {
        let (kind, advice) = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                (ErrorKind::Full, "; free some space and start again")
            }
            _ => (ErrorKind::Io, ""),
        };
        Self::new(kind, format!("cannot {action} {file}: {cause}{advice}"))
    }

    pub(crate) fn locked(folder: impl Display) -> Self {
        let message = format!("{folder} is in use by another server; stop it, or choose another folder");
        Self::new(ErrorKind::Locked, message)
    }
}
