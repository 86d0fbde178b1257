//! Tells from an input's start whether it can be cut into batches, and how. In doubt, it cannot.

use std::collections::BTreeMap;

use eventlets_input::{row_cells, row_length};
use eventlets_model::Number;
use eventlets_model::time::{DateOrder, parse_instant};

/// Of two that fit alike the later wins: commas are often decimal marks.
const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLED_ROWS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    JsonLines,
    /// The header comes with any title rows above it.
    Delimited {
        delimiter: u8,
        header_length: usize,
    },
    Whole,
}

struct Row {
    cells: Vec<String>,
    /// The byte after it.
    end: usize,
}

impl Layout {
    /// `None` if it takes more of the input to tell.
    pub fn of(name: &str, sample: &[u8], is_whole: bool) -> Option<Self> {
        let start = if sample.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let text = sample[start..].trim_ascii_start();
        let first_line = text[..line_length(text, is_whole)?].trim_ascii();
        let is_utf16 = matches!(sample, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || first_line.contains(&0);
        if is_utf16 || first_line.contains(&b'\r') {
            return Some(Self::Whole);
        }
        let name = name.to_lowercase();
        let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_object = |line: &[u8]| line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}");
        let objects_follow = || text.split(|&byte| byte == b'\n').nth(1).is_some_and(is_object);
        match (extension, first_line.first()) {
            ("csv", _) => delimited(sample, start, &DELIMITERS, is_whole),
            ("tsv", _) => delimited(sample, start, b"\t", is_whole),
            _ if is_object(first_line) => Some(Self::JsonLines),
            (_, Some(b'<')) => Some(Self::Whole),
            (_, Some(b'[')) if !first_line.ends_with(b"]") => Some(Self::Whole),
            _ if objects_follow() => Some(Self::JsonLines),
            (_, Some(b'[' | b'{')) => Some(Self::Whole),
            ("jsonl" | "ndjson", _) => Some(Self::JsonLines),
            _ => delimited(sample, start, &DELIMITERS, is_whole),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::JsonLines => "application/x-ndjson",
            Self::Delimited { delimiter: b'\t', .. } => "text/tab-separated-values",
            Self::Delimited { .. } => "text/csv",
            // The server tells the format by the content.
            Self::Whole => "application/octet-stream",
        }
    }
}

/// The length of the first line with its line end. `None` if it takes more input, or there is none.
pub(super) fn line_length(bytes: &[u8], is_at_end: bool) -> Option<usize> {
    let last = (is_at_end && !bytes.is_empty()).then_some(bytes.len());
    bytes.iter().position(|&byte| byte == b'\n').map(|end| end + 1).or(last)
}

fn delimited(sample: &[u8], start: usize, delimiters: &[u8], is_whole: bool) -> Option<Layout> {
    let (start, delimiters) = match &sample[start..] {
        [b's', b'e', b'p', b'=', stated, b'\r' | b'\n', ..] => (start + 5, std::slice::from_ref(stated)),
        _ => (start, delimiters),
    };
    let readings = delimiters.iter().map(|&delimiter| (delimiter, split(sample, start, delimiter, is_whole)));
    let fit = |rows: &[Row]| usual_width(rows.iter().filter(|row| row.cells.len() > 1)).1;
    let (delimiter, rows) =
        readings.max_by_key(|(delimiter, rows)| (fit(rows), fit(rows) == 0 && *delimiter == b','))?;

    let (width, _) = usual_width(rows.iter());
    // The first column may be unnamed, as a data frame's index is.
    let is_header = |row: &Row| {
        let named = row.cells.iter().skip(1).filter(|cell| !cell.is_empty()).count() + 1;
        row.cells.len() >= width && 2 * named > width
    };
    let Some([header, first, rest @ ..]) = rows.iter().position(is_header).map(|index| &rows[index..]) else {
        return is_whole.then_some(Layout::Whole);
    };
    // A row of only names above rows with numbers may be the real header, below a title as wide.
    let is_names = first.cells.iter().all(|cell| !cell.is_empty() && !is_value(cell));
    if is_names && rest.first().is_some_and(|second| second.cells.iter().any(|cell| is_value(cell))) {
        return Some(Layout::Whole);
    }
    Some(Layout::Delimited { delimiter, header_length: header.end })
}

/// The first rows that are whole and not blank.
fn split(sample: &[u8], mut at: usize, delimiter: u8, is_whole: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    while rows.len() < SAMPLED_ROWS {
        let Some(length) = row_length(&sample[at..], delimiter, is_whole) else { break };
        let cells = row_cells(&sample[at..at + length], delimiter);
        at += length;
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { cells, end: at });
        }
    }
    rows
}

/// The most common number of cells, and how many rows have it. Of two as common, the greater.
fn usual_width<'a>(rows: impl Iterator<Item = &'a Row>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn is_value(cell: &str) -> bool {
    Number::infer(&cell.replace(',', ".")).is_some()
        || [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&order| parse_instant(cell, Some(order)).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_lines_are_told_from_what_goes_whole() {
        for text in ["{\"a\":1}\n", "\u{feff}\n {}\r\n", "oops\n{}\n", "{\"a\":\n{}\n", "[1]\n{}\n"] {
            assert_eq!(Layout::of("-", text.as_bytes(), false), Some(Layout::JsonLines), "{text}");
        }
        for bytes in
            [&b"[\n{}\n]\n"[..], b"{\n \"a\": 1\n}\n", b"<a/>\n", b"\xff\xfe{\0}\0\n\0", b"a,b\r1,2\r"]
        {
            assert_eq!(Layout::of("-", bytes, true), Some(Layout::Whole), "{bytes:?}");
        }
        assert_eq!(Layout::of("-", b"{\"a\":1}", false), None);
        assert_eq!(Layout::of("-", b"a,b\n", false), None);
    }

    #[test]
    fn the_header_includes_what_is_above_it() {
        for (header, data, delimiter) in [
            ("a,b\n", "1,2\n", b','),
            ("\u{feff}\"a\nx\";b\r\n", "1,5;2,5\r\n", b';'),
            ("sep=|\na|b\n", "1|2\n", b'|'),
            ("Report,,\nMade,today\n\na,b,c\n", "1,2,3\n4,5,6\n", b','),
            ("\ta\n", "0\t\"x\ny\"\n", b'\t'),
            ("name\n", "x\ny\n", b','),
        ] {
            let layout = Layout::of("-", format!("{header}{data}").as_bytes(), false);
            assert_eq!(
                layout,
                Some(Layout::Delimited { delimiter, header_length: header.len() }),
                "{header}"
            );
        }
        assert_eq!(Layout::of("a.csv", b"My,report\ntime,temp\n1,2\n", true), Some(Layout::Whole));
    }
}
