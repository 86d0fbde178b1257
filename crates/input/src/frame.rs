//! Finding where records end, without decoding them.

/// What lies at the start of the bytes that a framer is shown.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Found {
    /// A record that is one line of this length, with its line end if it has one.
    Line(usize),
    Record(usize),
    /// Bytes between records.
    Gap(usize),
    /// Bytes that are no record, and why.
    Broken(usize, &'static str),
    /// The start of something. Show it again with more.
    Incomplete,
}

pub(crate) trait Framer: Send {
    /// `bytes` is not empty. With `at_end` no more will come, and the answer is not `Incomplete`.
    fn find(&mut self, bytes: &[u8], at_end: bool) -> Found;

    /// How many of the first bytes are sure to hold one record a line, so that `find` can be spared.
    fn plain_lines_len(&self, _bytes: &[u8]) -> usize {
        0
    }

    /// Gives up an incomplete record that is too long. Returns how many of its bytes to drop; the
    /// next answer of `find` is about the rest of it.
    fn shed(&mut self, bytes: &[u8]) -> usize {
        bytes.len()
    }

    /// Why the input cannot end here, if so.
    fn unfinished(&self) -> Option<&'static str> {
        None
    }
}

pub(crate) struct Lines;

impl Framer for Lines {
    fn plain_lines_len(&self, bytes: &[u8]) -> usize {
        bytes.len()
    }

    #[inline]
    fn find(&mut self, bytes: &[u8], at_end: bool) -> Found {
        match memchr::memchr(b'\n', bytes) {
            Some(newline) => Found::Line(newline + 1),
            None if at_end => Found::Line(bytes.len()),
            None => Found::Incomplete,
        }
    }
}

/// The complete lines of a sample that are not blank, trimmed at the end.
pub(crate) fn sample_lines(sample: &[u8], at_end: bool) -> impl Iterator<Item = &[u8]> {
    let lines =
        sample.split_inclusive(|&byte| byte == b'\n').filter(move |line| at_end || line.ends_with(b"\n"));
    lines.map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()).take(200)
}
