//! Writing to the standard streams. Control characters from the server are shown, not obeyed.

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) use eventlets_model::count;
use serde_json::value::RawValue;

use crate::Stop;

fn escape(text: &str) -> String {
    eventlets_model::printable(text, &['\t'])
}

pub(crate) fn escape_lines(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

/// Writes to standard error.
pub(crate) fn say(message: impl Display) {
    // There is nowhere left to report that standard error is closed.
    let _ = io::stderr().write_all((escape_lines(&message.to_string()) + "\n").as_bytes());
}

pub(crate) fn warning(message: impl Display) {
    say(format_args!("warning: {message}"));
}

pub(crate) fn error(message: impl Display) {
    say(format_args!("error: {message}"));
}

/// Writes to standard output, at once.
pub(crate) fn print(bytes: &[u8]) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::OutputClosed,
        _ => format!("cannot write the output: {error}").into(),
    })
}

pub(crate) fn print_json(values: &[Box<RawValue>]) -> Result<(), Stop> {
    // In JSON, a line break can only be spacing.
    let lines: String = values.iter().map(|value| value.get().replace(['\n', '\r'], "") + "\n").collect();
    print(lines.as_bytes())
}

/// Prints what is meant for people.
pub(crate) fn print_lines(lines: &[String]) -> Result<(), Stop> {
    print(lines.iter().map(|line| escape(line) + "\n").collect::<String>().as_bytes())
}

pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let escaped = rows.map(|row| row.map(|cell| escape(&cell)));
    let rows: Vec<[String; N]> = std::iter::once(header.map(str::to_owned)).chain(escaped).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded =
            |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.chars().count() + 2);
        row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_what_it_shows() {
        let rows = [["a\u{1b}[2J\n", "1"], ["é", ""]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["NAME", "N"], rows.into_iter()), ["NAME          N", r"a\u{1b}[2J\n  1", "é"]);
    }
}
