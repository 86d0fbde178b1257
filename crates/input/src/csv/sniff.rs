//! Works out a table's delimiter, header and decimal mark from its first rows.

use std::collections::{BTreeMap, HashSet};

use eventlets_model::key::stable_name_hash;
use eventlets_model::number::Decimal;
use eventlets_model::time::{DateOrder, is_time_name, parse_instant};
use eventlets_model::{Number, excerpt};

use super::Rows;
use super::cells::{Column, Marks, Table, could_be_formatted_number};
use crate::frame::{Found, Framer};
use crate::{Format, Header, Options};

const SAMPLED_ROWS: usize = 1000;
const MAX_TITLE_ROWS: usize = 40;

struct Row {
    cells: Vec<String>,
    text: String,
    /// The byte after it.
    end: usize,
    follows_blank: bool,
}

/// Returns the table, and how many bytes come before its first data row. `None` if it takes more input.
pub(crate) fn sniff(
    sample: &[u8],
    is_whole: bool,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<(Table, usize)>, String> {
    let skip_rows = options.skip_rows.filter(|_| options.assumed.headless.is_none()).unwrap_or(0);
    let mut start: usize = sample.split_inclusive(|&b| b == b'\n').take(skip_rows).map(<[u8]>::len).sum();
    let mut delimiter = options.delimiter.or((options.format == Some(Format::Tsv)).then_some(b'\t'));
    if let [b's', b'e', b'p', b'=', stated @ ..0x80, b'\r' | b'\n', ..] = sample[start..] {
        delimiter = delimiter.or(Some(stated));
        start += 5;
    }
    let split = |delimiter| split_rows(sample, start, Rows { delimiter }, is_whole);
    let delimiter = delimiter.or(options.assumed.delimiter).unwrap_or_else(|| find_delimiter(split));
    let rows = split(delimiter);
    let has_data = rows.len() > 1 || (!rows.is_empty() && matches!(options.header, Header::Absent(_)));
    if !has_data && !is_whole {
        return Ok(None);
    }

    let (names, header, data) = match &options.header {
        Header::Absent(names) => (
            unnamed_columns(names, options.assumed.headless.unwrap_or_else(|| usual_width(&rows).0)),
            None,
            &rows[..],
        ),
        _ if rows.is_empty() => (Vec::new(), None, &rows[..]),
        stated => {
            let known = options
                .assumed
                .header
                .and_then(|hash| rows.iter().position(|row| stable_name_hash(&row.text) == hash));
            let index = match known {
                _ if *stated == Header::Present => 0,
                Some(index) => index,
                None => find_header(&rows, options.skip_rows.is_some())?,
            };
            if index > 0 {
                let (first, header) = (excerpt(&rows[0].text), excerpt(&rows[index].text));
                notes.push(format!("skipped {first:?} and what else is above the header {header:?}; --skip-rows overrides this"));
            }
            if *stated == Header::Detect && options.skip_rows.is_none() && known.is_none() {
                notes.extend(doubt_header(sample, &rows, index));
            }
            start = rows[index].end;
            (rows[index].cells.clone(), Some(rows[index].text.clone()), &rows[index + 1..])
        }
    };
    let marks = options
        .decimal
        .map(Marks::Stated)
        .or(options.assumed.marks)
        .unwrap_or_else(|| find_marks(data, delimiter, notes));
    let required_cells = names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |last| last + 1);
    let column = |(index, name): (usize, String)| {
        let cells: Vec<&String> =
            data.iter().filter_map(|row| row.cells.get(index)).filter(|cell| !cell.is_empty()).collect();
        let is_number = |cell: &str| Number::infer(marks.respell(cell).as_deref().unwrap_or(cell)).is_some();
        let is_numeric = cells.iter().filter(|cell| is_number(cell)).count() * 3 >= cells.len().max(1) * 2;
        Column { is_typed_by_user: false, is_numeric, name }
    };
    let columns = distinct_names(names, notes).into_iter().enumerate().map(column).collect();
    Ok(Some((Table { rows: Rows { delimiter }, columns, required_cells, header, marks }, start)))
}

/// Leaves out blank rows and those with bad quotes.
fn split_rows(sample: &[u8], mut at: usize, mut splitter: Rows, is_whole: bool) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    while at < sample.len() && rows.len() < SAMPLED_ROWS {
        let (Found::Line(len) | Found::Record(len)) = splitter.find(&sample[at..], is_whole) else { break };
        let bytes = &sample[at..at + len];
        let text =
            std::str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(bytes).0, Into::into);
        let text = text.trim_end_matches(['\r', '\n']);
        at += len;
        let mut cells = Vec::new();
        let split = splitter.cells(text, |cell| {
            cells.push(cell.trim().to_owned());
            Ok(())
        });
        if split.is_ok() && cells.iter().any(|cell| !cell.is_empty()) {
            let follows_blank = rows.last().is_some_and(|last| last.end + len < at);
            rows.push(Row { cells, text: text.to_owned(), end: at, follows_blank });
        }
    }
    rows
}

/// The most common number of cells, and how many rows have it. Of two as common, the greater.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn find_delimiter(split: impl Fn(u8) -> Vec<Row>) -> u8 {
    let fit = |delimiter: u8| {
        let mut rows = split(delimiter);
        let total = rows.len();
        rows.retain(|row| row.cells.len() > 1);
        let (width, count) = usual_width(&rows);
        // Title rows can outnumber those of a short table, but they do not come last.
        let reaches_end = rows.len() > 1 && total - rows.len() <= MAX_TITLE_ROWS;
        (width > 1 && (2 * count >= total || reaches_end)).then_some(count)
    };
    // Of two that fit alike the later wins: commas are often decimal marks.
    let best = [b',', b'|', b';', b'\t']
        .into_iter()
        .filter_map(|d| Some((fit(d)?, d)))
        .max_by_key(|(count, _)| *count);
    let spaced = split(b' ');
    let (width, count) = usual_width(&spaced);
    let commas_are_marks =
        || spaced.iter().flat_map(|row| &row.cells).all(|cell| !cell.contains(',') || is_comma_number(cell));
    // Without numbers or times, it is one column of phrases.
    let is_spaced = width > 1
        && spaced[0].cells.len() == width
        && 10 * count >= 9 * spaced.len()
        && spaced.iter().flat_map(|row| &row.cells).any(|cell| is_value(cell));
    match best {
        Some((_, b',')) | None if is_spaced && commas_are_marks() => b' ',
        _ => best.map_or(b',', |(_, delimiter)| delimiter),
    }
}

fn is_comma_number(cell: &str) -> bool {
    cell.contains(',') && could_be_formatted_number(cell) && Decimal::Comma.unformat(cell).is_some()
}

fn is_value(cell: &str) -> bool {
    Number::infer(cell).is_some()
        || is_comma_number(cell)
        || parse_instant(cell, Some(DateOrder::DayFirst)).is_ok()
        || parse_instant(cell, Some(DateOrder::MonthFirst)).is_ok()
}

/// A row is data if it has numbers or times wherever the next row does.
fn looks_like_data(rows: &[Row], index: usize) -> bool {
    let row = &rows[index].cells;
    let fits = |(cell, below): (&String, &String)| cell.is_empty() || is_value(cell) || !is_value(below);
    row.iter().any(|cell| is_value(cell))
        && rows.get(index + 1).is_none_or(|next| row.iter().zip(&next.cells).all(fits))
}

fn find_header(rows: &[Row], is_first: bool) -> Result<usize, String> {
    let (usual, _) = usual_width(rows);
    let usual_rows = || rows.iter().filter(move |row| row.cells.len() == usual);
    let used: Vec<usize> =
        (0..usual).filter(|&column| usual_rows().any(|row| !row.cells[column].is_empty())).collect();
    let named = |index: usize| {
        used.iter().filter(|&&c| rows[index].cells.get(c).is_some_and(|cell| !cell.is_empty())).count()
    };
    let is_wide = |index: &usize| used.last().is_none_or(|&last| rows[*index].cells.len() > last);
    // The first column may be unnamed, as a data frame's index is.
    let is_full = |index: &usize| named(*index) + usize::from(rows[*index].cells[0].is_empty()) >= used.len();

    let first = &rows[0].cells;
    let has_peers = rows[1..].iter().any(|row| row.cells.len() == first.len());
    let is_plain = first.len() > 1
        && first.len() + 1 >= usual
        && has_peers
        && first.iter().all(|c| !c.is_empty() && !is_value(c));
    let above_data = |index: &usize| usual <= 2 || !is_wide(index) || !looks_like_data(rows, *index);
    let candidates = || {
        (0..rows.len().min(MAX_TITLE_ROWS))
            .take_while(above_data)
            .filter(|&i| !looks_like_data(rows, i))
            .filter(is_wide)
    };
    // A title can be as wide as the table. The header then is the row of names right above the data.
    let below_title = (1..rows.len().min(MAX_TITLE_ROWS))
        .find(|&index| looks_like_data(rows, index) && is_wide(&index))
        .map(|data| data - 1)
        .filter(|&index| index > 0 && !is_first && is_full(&index) && !looks_like_data(rows, 0))
        .filter(|&index| {
            let has_time = |row: &Row| row.cells.iter().any(|cell| is_time_name(cell));
            !rows[index].cells.iter().any(|cell| is_value(cell))
                && !rows[..index].iter().any(has_time)
                && (has_time(&rows[index]) || rows[index].follows_blank || rows[0].text.starts_with('#'))
        });
    let found = match is_first || is_plain {
        _ if below_title.is_some() => below_title,
        true => Some(0).filter(|_| !looks_like_data(rows, 0)),
        false => candidates()
            .find(is_full)
            .or_else(|| candidates().max_by_key(|&index| (named(index), usize::MAX - index))),
    };
    found.ok_or_else(|| match first.len() {
        width if width < usual && !looks_like_data(rows, 0) => format!(
            "its first row has {width} cells, but most have {usual}; if that is the header, cells that hold the delimiter \
             need quotes; otherwise see --delimiter, --skip-rows and --columns"
        ),
        _ => format!(
            "it seems to have no header, as its first row is {:?}; name its {} columns with --columns a,b,c, or pass \
             --no-header to call them c1, c2, ..., or --header if that row does hold the names",
            excerpt(&rows[0].text),
            first.len()
        ),
    })
}

/// A second row of only names above rows with numbers may be the real header, or hold units.
fn doubt_header(sample: &[u8], rows: &[Row], header: usize) -> Option<String> {
    let (next, data) = (rows.get(header + 1)?, rows.get(header + 2)?);
    let is_names = next.cells.iter().all(|cell| !cell.is_empty() && !is_value(cell));
    (is_names && next.text != rows[header].text && data.cells.iter().any(|cell| is_value(cell))).then(|| {
        let lines = memchr::memchr_iter(b'\n', &sample[..rows[header].end]).count();
        format!(
            "the header is taken to be {:?}; if it is {:?}, pass --skip-rows {lines}",
            excerpt(&rows[header].text),
            excerpt(&next.text)
        )
    })
}

fn unnamed_columns(names: &[String], width: usize) -> Vec<String> {
    let further = (names.len()..width).map(|index| format!("c{}", index + 1));
    names.iter().cloned().chain(further).collect()
}

fn distinct_names(names: Vec<String>, notes: &mut Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut distinct = |(number, name): (usize, String)| {
        if !name.is_empty() && seen.insert(name.clone()) {
            return name;
        }
        let mut other = if name.is_empty() { format!("c{number}") } else { format!("{name}_{number}") };
        while !taken.insert(other.clone()) {
            other.push('_');
        }
        if !name.is_empty() && notes.len() < 10 {
            notes.push(format!(
                "two columns are named {:?}; the later is read as {:?}",
                excerpt(&name),
                excerpt(&other)
            ));
        }
        other
    };
    (1..).zip(names).map(&mut distinct).collect()
}

fn find_marks(data: &[Row], delimiter: u8, notes: &mut Vec<String>) -> Marks {
    if delimiter == b',' {
        return Marks::Point;
    }
    let cells = || data.iter().flat_map(|row| &row.cells).filter(|cell| could_be_formatted_number(cell));
    let reads =
        |cell: &str| (Decimal::Point.unformat(cell).is_some(), Decimal::Comma.unformat(cell).is_some());
    let [has_points, has_commas] =
        [(true, false), (false, true)].map(|only| cells().any(|cell| reads(cell) == only));
    let ambiguous = |mark: char| cells().find(|cell| cell.contains(mark) && reads(cell) == (true, true));
    let comma_cell = || cells().find(|cell| is_comma_number(cell));
    let (marks, doubt) = match (has_points, has_commas, ambiguous(',')) {
        // Only with semicolons are decimal commas the rule. Elsewhere `1,2` may well be a list.
        (false, true, _) if delimiter != b';' => (Marks::Comma, comma_cell()),
        _ if delimiter != b';' => (Marks::Point, None),
        (true, true, cell) => (Marks::Either, cell),
        (true, false, _) => (Marks::Point, None),
        (false, true, _) => (Marks::Comma, None),
        (false, false, Some(cell)) => (Marks::Comma, Some(cell)),
        (false, false, None) => (Marks::Either, ambiguous('.')),
    };
    notes.extend(doubt.map(|cell| {
        let (mark, other) = if cell.contains(',') { ("comma", "point") } else { ("point", "comma") };
        format!(
            "{cell} and its like are read with a decimal {mark}; if that is wrong, pass --decimal {other}"
        )
    }));
    marks
}
