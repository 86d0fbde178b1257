//! Messages that point at a place in a user's file.

use std::borrow::Cow;
use std::fmt;

/// A line and column, with the line's text for display.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    pub line_text: Option<String>,
}

impl Place {
    /// The place of the byte `offset` in `source`.
    pub fn in_source(file: &str, source: &str, offset: usize) -> Self {
        let before = &source[..source.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            file: file.to_owned(),
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            line_text: source[line_start..].lines().next().map(str::to_owned),
        }
    }

    /// Two lines to append to a message: the text around the column, and a caret under it.
    pub fn snippet(&self) -> String {
        let Some(text) = &self.line_text else { return String::new() };
        let skipped = self.column.saturating_sub(81);
        let shown: String =
            text.chars().skip(skipped).take(120).map(|c| if c.is_control() { ' ' } else { c }).collect();
        format!("\n    {shown}\n    {:>width$}", "^", width = self.column - skipped)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Something wrong or doubtful in an app or a call.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Diagnostic {
    pub message: String,
    pub place: Option<Box<Place>>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None }
    }

    pub fn at(place: impl Into<Option<Place>>, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: place.into().map(Box::new) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(place) = &self.place else { return f.write_str(&self.message) };
        write!(f, "{place}: {}{}", self.message, place.snippet())
    }
}

impl std::error::Error for Diagnostic {}

/// What is left of a name when case, spaces and punctuation do not count.
pub fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| String::from_iter(folded(text).take(64));
    let leaf = |text: &str| fold(text.rsplit(['.', '/']).next().unwrap_or(text));
    let (whole, last) = (fold(name), leaf(name));
    let similarity = |candidate: &str| {
        let other = fold(candidate);
        let contained =
            whole.len().min(other.len()) >= 2 && (whole.contains(&other) || other.contains(&whole));
        strsim::normalized_damerau_levenshtein(&whole, &other)
            .max(0.9 * strsim::normalized_damerau_levenshtein(&last, &leaf(candidate)))
            .max(if contained { 0.55 } else { 0.0 })
    };
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name)
        .map(|candidate| (similarity(candidate), candidate))
        .filter(|(similarity, _)| *similarity >= 0.5)
        .min_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)))
        .map(|(_, candidate)| candidate)
}

/// "; did you mean `x`?", or nothing, to end a message with.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// The start of a user's text, short enough for a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(80) {
        Some((end, _)) => Cow::Owned(format!("{}...", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// For a terminal: control characters but those in `kept` are shown, not obeyed.
pub fn printable(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !kept.contains(&character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// `1 event`, `2 events`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_is_under_the_column() {
        let diagnostic = Diagnostic::at(Place::in_source("a.js", "one\né two\n", 7), "oops");
        assert_eq!(diagnostic.to_string(), "a.js:2:3: oops\n    é two\n      ^");
    }

    #[test]
    fn finds_likely_misspellings_only() {
        let names = ["shipmentID", "temperature", "position.lat", "MMSI"];
        assert_eq!(nearest("shipment_id", names), Some("shipmentID"));
        assert_eq!(nearest("temp", names), Some("temperature"));
        assert_eq!(nearest("lat", names), Some("position.lat"));
        assert_eq!(nearest("mmsi", names), Some("MMSI"));
        assert_eq!(nearest("weight", names), None);
    }
}
