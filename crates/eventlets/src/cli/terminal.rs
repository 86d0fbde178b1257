//! Writing to the standard streams.

use std::fmt::Display;
use std::io::{self, Write};

pub(super) use eventlets_model::count;

/// Control characters from users' data are shown, not obeyed.
pub(super) fn printable(text: &str) -> String {
    eventlets_model::printable(text, &['\n', '\t'])
}

/// Writes to standard error.
pub(super) fn say(message: impl Display) {
    // There is nowhere left to report that standard error is closed.
    let _ = io::stderr().write_all((printable(&message.to_string()) + "\n").as_bytes());
}

pub(super) fn warning(message: impl Display) {
    say(format_args!("warning: {message}"));
}

pub(super) fn error(message: impl Display) {
    say(format_args!("error: {message}"));
}

/// Writes whole lines to standard output, at once.
pub(super) fn print(lines: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(lines).and_then(|()| stdout.flush());
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write the output: {error}")))
}
