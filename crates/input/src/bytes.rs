//! From a file or pipe to bytes of text: unpacked, transcoded, and with usable line ends.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::chunk::CHUNK_BYTES;

/// How long the start of a pipe is gathered, so that its format is judged on more than a fragment.
const GATHER: Duration = Duration::from_millis(50);

const FOREIGN: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a ZIP archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"PAR1\x15", "a Parquet file; convert it to CSV or JSON Lines"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it in through `zstd -dc`"),
    (b"\xfd7zXZ", "compressed with xz; pipe it in through `xz -dc`"),
    (b"BZh91AY", "compressed with bzip2; pipe it in through `bzip2 -dc`"),
    (b"SQLite format 3", "a SQLite database; export it as CSV"),
    (b"\xff\xfe\0\0", "UTF-32 text; save it as UTF-8"),
];

pub(crate) struct Bytes {
    inner: Box<dyn Read + Send>,
    /// Read ahead, and not yet taken.
    pub ahead: Vec<u8>,
    pub at_end: bool,
    /// Why the input ended early.
    pub error: Option<io::Error>,
    pub is_live: bool,
    /// Unless it is live.
    pub size: Option<u64>,
    /// Set for a pipe until its end has come.
    may_block: Arc<AtomicBool>,
    pub is_transcoded: bool,
    pub has_bom: bool,
}

impl Bytes {
    pub fn open(path: &Path, counter: &Arc<AtomicU64>) -> io::Result<Self> {
        let may_block = Arc::new(AtomicBool::new(false));
        let (inner, size): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
            (Box::new(Live::new(io::stdin(), may_block.clone())?), None)
        } else {
            let file = File::open(path)?;
            match file.metadata()? {
                metadata if metadata.is_dir() => {
                    return Err(io::Error::other("it is a folder; name the files in it"));
                }
                metadata if metadata.is_file() => (Box::new(file), Some(metadata.len())),
                _ => (Box::new(Live::new(file, may_block.clone())?), None),
            }
        };
        Self::of(Box::new(Counted(inner, counter.clone())), size, may_block)
    }

    pub fn of(
        inner: Box<dyn Read + Send>,
        size: Option<u64>,
        may_block: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        let mut bytes = Self {
            inner,
            ahead: Vec::new(),
            at_end: false,
            error: None,
            is_live: size.is_none(),
            size,
            may_block,
            is_transcoded: false,
            has_bom: false,
        };
        bytes.look_at_start();
        if bytes.ahead.starts_with(b"\x1f\x8b") {
            bytes.wrap(|inner| Box::new(flate2::read::MultiGzDecoder::new(inner)));
        }
        match FOREIGN.iter().find(|(magic, _)| bytes.ahead.starts_with(magic)) {
            Some((_, what)) => Err(io::Error::other(format!("it is {what}"))),
            None => Ok(bytes),
        }
    }

    /// Follows a byte-order mark, else `stated`, else the pattern of zeros that UTF-16 makes.
    pub fn decode_text(&mut self, stated: Option<&'static Encoding>) {
        let (marked, bom_len) = Encoding::for_bom(&self.ahead).unzip();
        self.ahead.drain(..bom_len.unwrap_or(0));
        self.has_bom = marked.is_some();
        let zeros = match self.ahead[..] {
            [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
            [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
            _ => None,
        };
        self.transcode(marked.or(stated).or(zeros).unwrap_or(UTF_8));
        let has_lone_return = self.ahead.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'));
        if has_lone_return && !self.ahead.contains(&b'\n') {
            self.wrap(|inner| Box::new(ReturnsToNewlines(inner)));
        }
    }

    pub fn transcode(&mut self, encoding: &'static Encoding) {
        if encoding != UTF_8 && !std::mem::replace(&mut self.is_transcoded, true) {
            let decoder = encoding.new_decoder_without_bom_handling();
            self.wrap(|inner| {
                Box::new(Transcoded { inner, decoder, text: io::Cursor::default(), at_end: false })
            });
        }
    }

    fn wrap(&mut self, layer: impl FnOnce(Box<dyn Read + Send>) -> Box<dyn Read + Send>) {
        let rest = std::mem::replace(&mut self.inner, Box::new(io::empty()));
        self.inner = layer(Box::new(io::Cursor::new(std::mem::take(&mut self.ahead)).chain(rest)));
        self.at_end = false;
        self.look_at_start();
    }

    fn look_at_start(&mut self) {
        while self.ahead.len() < 4 && !self.ahead.contains(&b'\n') && self.look_ahead() {}
    }

    /// Reads more into `ahead`. `false` if the input had already ended.
    pub fn look_ahead(&mut self) -> bool {
        let was_open = !self.at_end;
        let mut more = vec![0; CHUNK_BYTES];
        let len = self.fill(&mut more);
        self.ahead.extend_from_slice(&more[..len]);
        was_open
    }

    /// Reads what follows `ahead`. From a pipe it takes what there is, and waits only for the first byte.
    pub fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let mut len = 0;
        while !self.at_end && len < buffer.len() && (len == 0 || !self.may_block.load(Ordering::Relaxed)) {
            match self.inner.read(&mut buffer[len..]) {
                Ok(0) => self.at_end = true,
                Ok(more) => len += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.at_end, self.error) = (true, Some(error)),
            }
        }
        len
    }
}

struct Counted(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len as u64, Ordering::Relaxed))
    }
}

/// A pipe, read on a thread of its own so that waiting for it can time out.
struct Live {
    pieces: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
    error: Option<io::Error>,
    patience: Duration,
    may_block: Arc<AtomicBool>,
}

impl Live {
    fn new(mut pipe: impl Read + Send + 'static, may_block: Arc<AtomicBool>) -> io::Result<Self> {
        may_block.store(true, Ordering::Relaxed);
        let (sender, pieces) = sync_channel(8);
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let piece = match pipe.read(&mut buffer) {
                    Ok(0) => return,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    result => result.map(|len| buffer[..len].to_vec()),
                };
                let is_last = piece.is_err();
                if sender.send(piece).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(Self { pieces, current: io::Cursor::default(), error: None, patience: GATHER, may_block })
    }
}

impl Read for Live {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut len = self.current.read(buffer)?;
        let mut deadline = None;
        while len < buffer.len() && self.error.is_none() {
            let piece = if len == 0 {
                self.pieces.recv().map_err(RecvTimeoutError::from)
            } else {
                let deadline =
                    *deadline.get_or_insert_with(|| Instant::now() + std::mem::take(&mut self.patience));
                self.pieces.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            };
            match piece {
                Ok(Ok(piece)) => self.current = io::Cursor::new(piece),
                Ok(Err(error)) => self.error = Some(error),
                Err(why) => {
                    self.may_block.store(why == RecvTimeoutError::Timeout, Ordering::Relaxed);
                    break;
                }
            }
            len += self.current.read(&mut buffer[len..])?;
        }
        self.error.take_if(|_| len == 0).map_or(Ok(len), Err)
    }
}

/// Converts to UTF-8. What is malformed becomes a byte that is not UTF-8, and so spoils its record,
/// where a replacement character would pass in silence.
struct Transcoded {
    inner: Box<dyn Read + Send>,
    decoder: encoding_rs::Decoder,
    text: io::Cursor<Vec<u8>>,
    at_end: bool,
}

impl Read for Transcoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.position() == self.text.get_ref().len() as u64 && !self.at_end {
            let len = self.inner.read(buffer)?;
            self.at_end = len == 0;
            let (mut rest, mut text, mut written) = (&buffer[..len], vec![0; 3 * len + 32], 0);
            loop {
                let (result, read, wrote) =
                    self.decoder.decode_to_utf8_without_replacement(rest, &mut text[written..], self.at_end);
                (rest, written) = (&rest[read..], written + wrote);
                match result {
                    DecoderResult::InputEmpty => break,
                    DecoderResult::OutputFull => text.resize(2 * text.len(), 0),
                    DecoderResult::Malformed(..) => {
                        text.push(0);
                        text[written] = 0xff;
                        written += 1;
                    }
                }
            }
            text.truncate(written);
            self.text = io::Cursor::new(text);
        }
        self.text.read(buffer)
    }
}

struct ReturnsToNewlines(Box<dyn Read + Send>);

impl Read for ReturnsToNewlines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        buffer[..len].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(len)
    }
}
