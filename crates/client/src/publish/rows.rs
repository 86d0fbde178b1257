//! Where a record ends. This must agree with the server's reader, or a batch would end within one.

/// A quoted cell may hold line ends, but after this many bytes its quote is taken for a stray one.
const MAX_MULTILINE_BYTES: usize = 1 << 20;

/// The length of the first line with its line end. `None` if it takes more input, or there is none.
pub(super) fn line_length(bytes: &[u8], is_at_end: bool) -> Option<usize> {
    let last = (is_at_end && !bytes.is_empty()).then_some(bytes.len());
    bytes.iter().position(|&byte| byte == b'\n').map(|end| end + 1).or(last)
}

/// Likewise for a row of CSV, whose cells go to `visit` with their quotes.
pub(super) fn row_length<'a>(
    bytes: &'a [u8],
    delimiter: u8,
    is_at_end: bool,
    mut visit: impl FnMut(&'a [u8]),
) -> Option<usize> {
    let ends_cell = |byte: &u8| *byte == b'\n' || *byte == delimiter;
    let after_padding = |at: usize| {
        at + bytes[at..]
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r') && !ends_cell(byte))
            .count()
    };
    let mut start = 0;
    loop {
        let mut at = after_padding(start);
        if bytes.get(at) == Some(&b'"') {
            match closing_quote(bytes, at).map(|close| after_padding(close + 1)) {
                Some(end) if bytes.get(end).is_none_or(ends_cell) => at = end,
                None if !is_at_end && bytes.len() < MAX_MULTILINE_BYTES => return None,
                // The server refuses this line, and reads the following ones for themselves.
                _ => return line_length(bytes, is_at_end),
            }
        }
        let end = bytes[at..].iter().position(ends_cell).map_or(bytes.len(), |length| at + length);
        visit(bytes[start..end].trim_ascii());
        match bytes.get(end) {
            Some(b'\n') => return Some(end + 1),
            Some(_) => start = end + 1,
            None => return (is_at_end && end > 0).then_some(end),
        }
    }
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += bytes[at..].iter().position(|&byte| byte == b'"')?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}
