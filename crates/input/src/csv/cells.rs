//! Turns a row into an event.

use eventlets_model::number::Decimal;
use eventlets_model::{Block, Draft, Malformed, Name, Number, Typing, excerpt};

use super::Rows;
use crate::decode::Doubts;

pub(crate) struct Column {
    pub name: String,
    /// Whether nearly all its cells in the sample were numbers.
    pub is_numeric: bool,
    pub is_typed_by_user: bool,
}

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marks {
    Point,
    /// Nothing in the sample told: `1.5` and `1,5` are both read.
    Either,
    /// The sample showed decimal commas, which makes `1.234` ambiguous.
    Comma,
    /// The user said so.
    Stated(Decimal),
}

pub(crate) struct Table {
    pub rows: Rows,
    pub columns: Vec<Column>,
    /// A row may end before the header's unnamed last columns.
    pub required_cells: usize,
    pub header: Option<String>,
    pub marks: Marks,
}

impl Table {
    /// Says whether the row was an event, as a blank row or the header again is not.
    pub fn decode(
        &self,
        raw: &str,
        typing: &Typing,
        block: &mut Block,
        doubts: &mut Doubts<'_>,
    ) -> Result<bool, Malformed> {
        // In one column, the header's word can as well be a value.
        if self.columns.len() > 1 && self.header.as_deref() == Some(raw.trim_start_matches('\u{feff}')) {
            return Ok(false);
        }
        let mut draft = Draft::new(block, raw);
        let (mut cells, mut filled) = (0, 0);
        self.rows.cells(raw, |cell| {
            cells += 1;
            if cell.trim_ascii().is_empty() {
                return Ok(());
            }
            filled = cells;
            let Some(column) = self.columns.get(cells - 1) else { return Ok(()) };
            let name = draft.name(&column.name);
            if column.is_typed_by_user {
                return typing.push(&mut draft, name, &column.name, &cell);
            }
            match Number::infer(&cell) {
                Some(number) if !self.marks.has_grouping_points() || !cell.contains('.') => {
                    draft.number(name, number)
                }
                _ => self.push_other(&mut draft, name, column, &cell, doubts),
            }
            Ok(())
        })?;
        if filled > self.columns.len() || (filled > 0 && cells < self.required_cells) {
            let hint = if filled > self.columns.len() {
                "; a cell that holds the delimiter needs quotes"
            } else {
                ""
            };
            return Err(Malformed::new(format!(
                "the row has {}, but the table has {}{hint}",
                eventlets_model::count(cells as u64, "cell"),
                eventlets_model::count(self.required_cells as u64, "column")
            )));
        }
        if filled > 0 {
            draft.finish();
        }
        Ok(filled > 0)
    }

    fn holds_rows(&self, cell: &str) -> bool {
        let delimiters = || cell.bytes().filter(|&byte| byte == self.rows.delimiter).count();
        cell.contains('\n') && self.columns.len() > 1 && delimiters() + 1 >= self.columns.len()
    }

    /// Adds a cell that is not a plain number.
    fn push_other(
        &self,
        draft: &mut Draft<'_>,
        name: Name,
        column: &Column,
        cell: &str,
        doubts: &mut Doubts<'_>,
    ) {
        let field = &column.name;
        let could_be_number = could_be_formatted_number(cell);
        let respelled = could_be_number.then(|| self.marks.respell(cell)).flatten();
        if let Some(number) = respelled.as_deref().and_then(Number::infer) {
            return draft.number(name, number);
        }
        draft.text(name, cell);
        if cell.len() > self.columns.len() && self.holds_rows(cell) {
            doubts.add("\"", || {
                format!("`{field}` is quoted over lines that look like rows; if they are, its quote is a stray one")
            });
        }
        let is_formatted = |decimal: Decimal| {
            decimal.unformat(cell).is_some_and(|plain| plain != cell || cell.contains('.'))
        };
        if could_be_number
            && !doubts.has(field)
            && (is_formatted(Decimal::Point) || is_formatted(Decimal::Comma))
        {
            doubts.add(field, || {
                format!(
                    "`{field}` is {cell:?}, which is read as text; for a number, pass --number {field:?}, \
                     with --decimal comma or --decimal point; for text, --text {field:?}"
                )
            });
        } else if column.is_numeric {
            doubts.add(field, || {
                format!(
                    "`{field}` is {:?}, which is read as text, in a column of numbers; \
                     --number {field:?} makes it a number or refuses its row, --text {field:?} makes them all text",
                    excerpt(cell)
                )
            });
        }
    }
}

impl Marks {
    #[inline]
    fn has_grouping_points(self) -> bool {
        matches!(self, Self::Comma | Self::Stated(Decimal::Comma))
    }

    /// The cell with a decimal point and no groups, if there is one way to read it.
    pub fn respell(self, cell: &str) -> Option<String> {
        let is_grouped = cell.bytes().any(|byte| !byte.is_ascii_digit() && !b"+-,eE".contains(&byte));
        let is_decorated = cell.contains(['(', '$', '%', '€', '£', '¥']) || cell.ends_with('-');
        let has_comma = cell.bytes().filter(|&byte| byte == b',').count() == 1;
        match self {
            _ if is_decorated => None,
            Self::Point => None,
            Self::Stated(Decimal::Point) => Decimal::Point.unformat(cell),
            _ if has_comma && !is_grouped => Some(cell.replace(',', ".")),
            Self::Either => None,
            _ if has_comma => Decimal::Comma.unformat(cell),
            // What cannot be groups of thousands can only be a decimal point.
            Self::Comma => Decimal::Comma.unformat(cell).is_none().then(|| cell.to_owned()),
            Self::Stated(Decimal::Comma) => Decimal::Comma.unformat(cell).or_else(|| Some(cell.to_owned())),
        }
    }
}

/// A quick test that spares words, dates and codes a closer look.
#[inline]
pub(super) fn could_be_formatted_number(cell: &str) -> bool {
    let bytes = cell.as_bytes();
    let fits = |(at, &byte): (usize, &u8)| match byte {
        b'0'..=b'9' | b'.' | b',' | b' ' | b'\'' | b'(' | b')' | b'$' | b'%' | b'+' | 0x80.. => true,
        b'-' => at <= 1 || at + 1 == bytes.len() || matches!(bytes[at - 1], b'e' | b'E'),
        b'e' | b'E' => at > 0 && bytes[..at].iter().any(|byte| matches!(byte, b',' | b'.')),
        _ => false,
    };
    bytes.len() <= 48 && bytes.iter().enumerate().all(fits)
}
