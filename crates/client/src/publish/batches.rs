//! Cuts an input into requests that each stand for themselves.

use std::io;
use std::time::{Duration, Instant};

use eventlets_input::row_length;

use super::feed::Feed;
use super::layout::{Layout, line_length};

/// What the server takes in one request.
const MAX_BODY_BYTES: usize = 16 << 20;
/// A batch is closed at this size. With one more record, it still fits a request.
pub(super) const FULL_BATCH_BYTES: usize = 4 << 20;
/// Shorter ones are left for the server to judge.
const MAX_SENT_RECORD_BYTES: usize = 8 << 20;
const SAMPLE_BYTES: usize = 64 << 10;

pub(super) enum Piece {
    Batch(Batch),
    TooLong { line: u64 },
}

pub(super) struct Batch {
    pub media_type: &'static str,
    /// The header, and then lines that follow each other in the input.
    pub body: Vec<u8>,
    pub header_lines: u64,
    /// The input's line that comes after the header here.
    pub first_line: u64,
}

impl Batch {
    pub fn line_in_input(&self, line_in_body: u64) -> u64 {
        let after_header = line_in_body.checked_sub(self.header_lines + 1);
        after_header.map_or(line_in_body, |lines| self.first_line.saturating_add(lines))
    }
}

pub(super) struct Batches<'a> {
    feed: Feed,
    name: &'a str,
    most_records: u32,
    /// How long a batch waits to be filled. Without a limit, the input's bytes alone decide the batches.
    linger: Option<Duration>,
    layout: Option<Layout>,
    header: Vec<u8>,
    /// That of the first byte not yet cut.
    line: u64,
    /// Kept back until the whole records before it are sent.
    read_error: Option<io::Error>,
}

impl<'a> Batches<'a> {
    pub fn new(feed: Feed, name: &'a str, most_records: u32, linger: Option<Duration>) -> Self {
        Self { feed, name, most_records, linger, layout: None, header: Vec::new(), line: 1, read_error: None }
    }

    pub fn next(&mut self) -> Result<Option<Piece>, String> {
        let layout = match self.layout {
            Some(layout) => layout,
            None => self.find_layout(),
        };
        let piece = match layout {
            Layout::Whole => self.whole()?,
            _ => self.cut(layout),
        };
        match (piece, &self.read_error) {
            (None, Some(error)) => Err(format!("cannot read from line {} on: {error}", self.line)),
            (piece, _) => Ok(piece),
        }
    }

    /// What was taken for a header has turned out to be data, and must not be sent again.
    pub fn forget_header(&mut self) {
        self.header.clear();
    }

    /// `false` if nothing more came: not in time, or never again.
    fn fill(&mut self, deadline: Option<Instant>) -> bool {
        if self.feed.is_at_end || self.read_error.is_some() {
            return false;
        }
        self.feed.fill(deadline).map_err(|error| self.read_error = Some(error)).unwrap_or(false)
    }

    fn find_layout(&mut self) -> Layout {
        let mut sample_size = SAMPLE_BYTES;
        let layout = loop {
            let deadline = self.linger.map(|linger| Instant::now() + linger);
            while self.feed.ahead().len() <= sample_size && self.fill(deadline) {}
            let ahead = self.feed.ahead();
            let sample = &ahead[..ahead.len().min(sample_size)];
            let has_more = ahead.len() > sample_size;
            if let Some(layout) = Layout::of(self.name, sample, self.feed.is_at_end && !has_more) {
                break layout;
            }
            if has_more && sample_size < FULL_BATCH_BYTES {
                sample_size *= 2;
            } else if has_more || !self.fill(None) {
                break Layout::Whole;
            }
        };
        if let Layout::Delimited { header_length, .. } = layout {
            let mut header = Vec::new();
            self.take(header_length, &mut header);
            self.header = header;
        }
        *self.layout.insert(layout)
    }

    fn whole(&mut self) -> Result<Option<Piece>, String> {
        while self.feed.ahead().len() <= MAX_BODY_BYTES && self.fill(None) {}
        let length = self.feed.ahead().len();
        if length > MAX_BODY_BYTES {
            return Err(format!(
                "this is longer than the {} MiB of one request, and only JSON Lines and plain CSV go in \
                 batches; convert it with `eventlets filter '' FILE | eventlets publish`",
                MAX_BODY_BYTES >> 20
            ));
        }
        if self.read_error.is_some() || self.feed.ahead().trim_ascii().is_empty() {
            return Ok(None);
        }
        let mut batch = self.empty_batch(Layout::Whole);
        self.take(length, &mut batch.body);
        Ok(Some(Piece::Batch(batch)))
    }

    fn cut(&mut self, layout: Layout) -> Option<Piece> {
        let (mut batch, mut records, mut deadline) = (self.empty_batch(layout), 0, None);
        while records == 0 || (records < self.most_records && batch.body.len() < FULL_BATCH_BYTES) {
            let (ahead, is_at_end) = (self.feed.ahead(), self.feed.is_at_end);
            let length = match layout {
                Layout::Delimited { delimiter, .. } => row_length(ahead, delimiter, is_at_end),
                _ => line_length(ahead, is_at_end),
            };
            match length {
                _ if length.unwrap_or(ahead.len()) > MAX_SENT_RECORD_BYTES => match records {
                    0 => return Some(self.skip_line()),
                    _ => break,
                },
                Some(length) if !ahead[..length].trim_ascii().is_empty() => {
                    self.take(length, &mut batch.body);
                    records += 1;
                    deadline = deadline.or_else(|| self.linger.map(|linger| Instant::now() + linger));
                }
                // Blank lines stay between records, so that the server counts lines as the input has them.
                Some(length) if records > 0 => self.take(length, &mut batch.body),
                Some(length) => {
                    self.take(length, &mut Vec::new());
                    batch.first_line = self.line;
                }
                None if self.fill(deadline) => {}
                None => break,
            }
        }
        (records > 0).then_some(Piece::Batch(batch))
    }

    fn empty_batch(&self, layout: Layout) -> Batch {
        let (body, first_line) = (self.header.clone(), self.line);
        Batch { media_type: layout.media_type(), header_lines: line_ends(&body), body, first_line }
    }

    fn take(&mut self, length: usize, into: &mut Vec<u8>) {
        let bytes = &self.feed.ahead()[..length];
        into.extend_from_slice(bytes);
        self.line += line_ends(bytes);
        self.feed.consume(length);
    }

    fn skip_line(&mut self) -> Piece {
        let line = self.line;
        loop {
            let length = line_length(self.feed.ahead(), false);
            self.feed.consume(length.unwrap_or(self.feed.ahead().len()));
            if length.is_some() || !self.fill(None) {
                self.line += 1;
                return Piece::TooLong { line };
            }
        }
    }
}

fn line_ends(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|&&byte| byte == b'\n').count() as u64
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    /// Each piece as `LINE: BODY`, and any error last.
    fn pieces(input: impl Into<Vec<u8>>, most_records: u32) -> Vec<String> {
        let mut batches =
            Batches::new(Feed::start(Cursor::new(input.into())).unwrap(), "-", most_records, None);
        let mut pieces = Vec::new();
        loop {
            match batches.next() {
                Ok(Some(piece)) => pieces.push(describe(piece)),
                Ok(None) => return pieces,
                Err(cause) => return [pieces, vec![cause]].concat(),
            }
        }
    }

    fn describe(piece: Piece) -> String {
        match piece {
            Piece::Batch(batch) => format!("{}: {}", batch.first_line, String::from_utf8_lossy(&batch.body)),
            Piece::TooLong { line } => format!("{line}: too long"),
        }
    }

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn lines_keep_their_numbers() {
        assert_eq!(pieces("\n{}\n\n{}\n\n{}", 2), ["2: {}\n\n{}\n", "6: {}"]);
        assert!(pieces("", 2).is_empty() && pieces(" \n\n", 2).is_empty());
    }

    #[test]
    fn rows_get_the_header_and_keep_quoted_line_ends() {
        assert_eq!(
            pieces("a,b\n1,\"x\"\"\ny\"\n2,5\" nail\n3,\"open\n4,z", 1),
            ["2: a,b\n1,\"x\"\"\ny\"\n", "4: a,b\n2,5\" nail\n", "5: a,b\n3,\"open\n", "6: a,b\n4,z"]
        );
    }

    #[test]
    fn gzip_is_unpacked_as_far_as_it_is_whole() {
        assert_eq!(pieces([gzip("{}\n"), gzip("{}\n")].concat(), 9), ["1: {}\n{}\n"]);
        let packed = gzip("{}\n{\"cut");
        let found = pieces(&packed[..packed.len() - 4], 9);
        assert!(found[0] == "1: {}\n" && found[1].starts_with("cannot read from line 2 on"), "{found:?}");
    }

    #[test]
    fn sizes_are_bounded() {
        let long = "x".repeat(MAX_SENT_RECORD_BYTES + 1);
        assert_eq!(pieces(format!("{{}}\n{long}\n{{}}\n"), 9), ["1: {}\n", "2: too long", "3: {}\n"]);
        assert!(pieces(format!("[\n{long}{long}"), 9)[0].contains("longer than the 16 MiB"));
        let record = format!("{{\"a\":\"{}\"}}\n", &long[..FULL_BATCH_BYTES / 2]);
        assert_eq!(pieces(record.repeat(3), 9).len(), 2);
    }

    #[test]
    fn a_pipe_is_sent_as_it_arrives() {
        let (reader, mut writer) = io::pipe().unwrap();
        let mut batches = Batches::new(Feed::start(reader).unwrap(), "-", 9, Some(Duration::from_millis(5)));
        writer.write_all(b"a,b\n1,2\n3,").unwrap();
        assert_eq!(describe(batches.next().unwrap().unwrap()), "2: a,b\n1,2\n");
        writer.write_all(b"4\n").unwrap();
        assert_eq!(describe(batches.next().unwrap().unwrap()), "3: a,b\n3,4\n");
    }

    #[test]
    fn any_bytes_are_cut_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = ["\"", ",", ";", "\t", "\n", "\r\n", " ", "1", "a", "{", "}", "sep=", "\u{feff}", "é"];
        for _ in 0..3000 {
            let text: String = (0..random.usize(..24)).map(|_| parts[random.usize(..parts.len())]).collect();
            pieces(text, 2);
        }
    }
}
