//! Writing to the standard streams.

use std::fmt::Display;
use std::io::{self, Write};

/// Control characters from users' data are shown, not obeyed.
pub(super) fn printable(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        match character {
            '\n' | '\t' => line.push(character),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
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

/// `1 event`, `2 events`.
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
