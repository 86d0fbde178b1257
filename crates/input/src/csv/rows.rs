//! Splits delimited text into rows and cells.

use std::borrow::Cow;

use eventlets_model::Malformed;

use crate::frame::{Found, Framer, Lines};

/// A quoted cell may hold line ends, but after this many bytes its quote is taken for a stray one.
const MAX_MULTILINE_BYTES: usize = 1 << 20;

/// A space as delimiter stands for any run of spaces and tabs.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub delimiter: u8,
}

impl Rows {
    #[inline]
    fn is_delimiter(self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == b' ' && byte == b'\t')
    }

    #[inline]
    fn padding(self, bytes: &[u8]) -> usize {
        let is_padding =
            |byte: u8| matches!(byte, b' ' | b'\t' | b'\r') && (byte != self.delimiter || byte == b' ');
        bytes.iter().take_while(|byte| is_padding(**byte)).count()
    }

    /// Where the quoted cell that opens at `open` is closed.
    fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
        let mut at = open + 1;
        loop {
            at += memchr::memchr(b'"', &bytes[at..])?;
            if bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Whether a cell may end at the start of `rest`.
    fn ends_cell(self, rest: &[u8]) -> bool {
        let padding = self.padding(rest);
        (padding > 0 && self.delimiter == b' ')
            || rest.get(padding).is_none_or(|&b| b == b'\n' || self.is_delimiter(b))
    }

    /// The length of a row with quotes. `Err` if they are unbalanced, `Ok(None)` if it goes on.
    fn quoted_row(self, bytes: &[u8]) -> Result<Option<usize>, ()> {
        let mut at = 0;
        loop {
            at += self.padding(&bytes[at..]);
            if bytes.get(at) == Some(&b'"') {
                at = Self::closing_quote(bytes, at).ok_or(())? + 1;
                if !self.ends_cell(&bytes[at..]) {
                    return Ok(Some(0));
                }
            }
            let Some(len) = bytes[at..].iter().position(|&byte| byte == b'\n' || self.is_delimiter(byte))
            else {
                return Ok(None);
            };
            at += len + 1;
            if bytes[at - 1] == b'\n' {
                return Ok(Some(at));
            }
        }
    }

    /// Hands each cell to `visit`, without its quotes or the spaces around it.
    #[inline]
    pub fn cells<'a>(
        self,
        row: &'a str,
        mut visit: impl FnMut(Cow<'a, str>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let bytes = row.as_bytes();
        let mut at = 0;
        loop {
            at += self.padding(&bytes[at..]);
            if at == bytes.len() && self.delimiter == b' ' {
                return Ok(());
            }
            let mut quoted = None;
            if bytes.get(at) == Some(&b'"') {
                let close =
                    Self::closing_quote(bytes, at).filter(|close| self.ends_cell(&bytes[close + 1..]));
                let close = close.ok_or_else(|| {
                    Malformed::at(
                        at,
                        "this quote is not closed at the end of its cell; within quotes, write \"\"",
                    )
                })?;
                quoted = Some(&row[at + 1..close]);
                at = close + 1;
            }
            let end = bytes[at..]
                .iter()
                .position(|&byte| self.is_delimiter(byte))
                .map_or(bytes.len(), |len| at + len);
            visit(match quoted {
                Some(text) if text.contains(['"', '\r']) => {
                    text.replace("\"\"", "\"").replace("\r\n", "\n").into()
                }
                Some(text) => text.into(),
                None => row[at..end].trim_ascii_end().into(),
            })?;
            if end == bytes.len() {
                return Ok(());
            }
            at = end + 1;
        }
    }
}

impl Framer for Rows {
    fn plain_lines_len(&self, bytes: &[u8]) -> usize {
        memchr::memchr(b'"', bytes).unwrap_or(bytes.len())
    }

    fn find(&mut self, bytes: &[u8], at_end: bool) -> Found {
        let has_quote = memchr::memchr2(b'\n', b'"', bytes).map(|at| (at, bytes[at] == b'"'));
        match has_quote {
            Some((newline, false)) => return Found::Line(newline + 1),
            None => return Lines.find(bytes, at_end),
            Some((_, true)) => {}
        }
        match self.quoted_row(bytes) {
            Ok(Some(len @ 1..)) => Found::Record(len),
            Ok(None) if at_end => Found::Record(bytes.len()),
            Ok(None) => Found::Incomplete,
            Err(()) if !at_end && bytes.len() < MAX_MULTILINE_BYTES => Found::Incomplete,
            // The decoder will refuse this line, and the following ones are read for themselves.
            Ok(Some(0)) | Err(()) => Lines.find(bytes, at_end),
        }
    }
}

/// The length of the first row with its line end, for one who cuts an input that a reader will get in parts.
/// `None` if it takes more input, or there is none.
pub fn row_length(bytes: &[u8], delimiter: u8, at_end: bool) -> Option<usize> {
    match (Rows { delimiter }).find(bytes, at_end) {
        Found::Line(len @ 1..) | Found::Record(len) => Some(len),
        _ => None,
    }
}

/// The cells of a row, as far as its quotes are in order.
pub fn row_cells(row: &[u8], delimiter: u8) -> Vec<String> {
    let (row, mut cells) = (String::from_utf8_lossy(row), Vec::new());
    let _ = Rows { delimiter }.cells(row.trim_end_matches(['\r', '\n']), |cell| {
        cells.push(cell.into_owned());
        Ok(())
    });
    cells
}
