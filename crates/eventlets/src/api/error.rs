use std::fmt;
use std::panic::Location;

use eventlets_model::{Diagnostic, Place};

/// What a hook returns.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a hook failed, and where. `?` makes one of any standard error, at the line of the `?`.
///
/// For that it cannot be a [`std::error::Error`] itself, but it converts into a boxed one.
///
/// ```
/// # use eventlets::{Error, Event, Result};
/// fn berth(event: Event<'_>) -> Result<u32> {
///     Ok(event.str("berth").ok_or_else(|| Error::new("it has no berth"))?.parse()?)
/// }
/// ```
#[derive(Clone)]
pub struct Error(pub(crate) Box<Diagnostic>);

impl Error {
    /// An error at the caller's line.
    #[track_caller]
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Diagnostic::at(Self::place(Location::caller()), message.to_string())))
    }

    pub(crate) fn place(location: &Location<'_>) -> Place {
        let (line, column) = (location.line() as usize, location.column() as usize);
        Place { file: location.file().to_owned(), line, column, line_text: None }
    }
}

impl<E: std::error::Error> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::new(causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}
