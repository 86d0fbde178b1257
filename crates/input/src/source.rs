//! One input: finding out what it holds, and cutting it into records.

use std::path::Path;

use eventlets_model::MAX_RECORD_BYTES;
use eventlets_model::number::Decimal;

use crate::bytes::Bytes;
use crate::chunk::{CHUNK_BYTES, Frame, Mark};
use crate::csv::Marks;
use crate::decode::{Plan, Syntax};
use crate::frame::{Found, Framer, Lines, sample_lines};
use crate::times::Times;
use crate::{Chunk, Decoded, Format, InputError, Options, csv, hints, json, xml};

/// How much of a record that is too long its dead letter keeps.
const KEPT_BYTES: usize = 4096;

pub(crate) struct Source {
    bytes: Bytes,
    framer: Box<dyn Framer>,
    index: u32,
    /// That of the first byte not yet cut.
    line: u64,
    /// The first chunk, which was read to plan by.
    first: Option<Chunk>,
    /// Whether the rest of a record that was too long is still to come.
    is_shedding: bool,
    is_finished: bool,
    pub break_off: Option<String>,
    pub size: Option<u64>,
}

impl Source {
    pub fn open(
        mut bytes: Bytes,
        name: &str,
        index: u32,
        options: &Options,
        all_notes: &mut Vec<String>,
    ) -> Result<(Self, Plan), InputError> {
        let (path, size) = (Path::new(name), bytes.size);
        bytes.decode_text(options.encoding);
        let mut notes = Vec::new();
        let failed = |cause: String| InputError(format!("{name}: {cause}"));
        let (framer, syntax, skipped) = loop {
            match sniff(&mut bytes, path, options, &mut notes).map_err(failed)? {
                Some(layout) => break layout,
                None => _ = bytes.look_ahead(),
            }
        };
        let mut plan = plan(name.to_owned(), syntax, &bytes, options);
        let line = 1 + bytes.ahead.drain(..skipped).filter(|&byte| byte == b'\n').count() as u64;
        let mut source = Self {
            bytes,
            framer,
            index,
            line,
            first: None,
            is_shedding: false,
            is_finished: false,
            break_off: None,
            size,
        };

        let (mut chunk, mut sample) = (Chunk::default(), Decoded::default());
        let has_records = source.read(&mut chunk);
        let text = chunk.text();
        chunk.frames.iter().for_each(|&frame| plan.decode(frame, &text, &mut sample));
        source.first = has_records.then_some(chunk);
        hints::about_sample(&sample.block, options, &mut notes);
        plan.times = Times::plan(&sample.block, options, &mut notes).map_err(|cause| {
            failed(notes.iter().fold(cause, |message, note| format!("{message}\n  note: {note}")))
        })?;
        if !has_records {
            notes.push("it holds no events".to_owned());
        }
        all_notes.extend(notes.iter().map(|note| format!("{name}: {note}")));
        Ok((source, plan))
    }

    pub fn is_live(&self) -> bool {
        self.bytes.is_live
    }

    /// Replaces the chunk's records with the next ones. `false` at the end.
    pub fn read(&mut self, chunk: &mut Chunk) -> bool {
        if let Some(first) = self.first.take() {
            *chunk = first;
            return true;
        }
        chunk.clear();
        // What was read ahead to plan by is cut before a pipe is waited for again.
        let mut needs_more = self.line > 1 && !self.bytes.is_live;
        while chunk.frames.is_empty() && !self.is_finished {
            chunk.clear();
            chunk.append(&self.bytes.ahead);
            if std::mem::replace(&mut needs_more, true) {
                let wanted = CHUNK_BYTES.max(chunk.used);
                chunk.used += self.bytes.fill(chunk.spare(wanted));
            }
            self.cut(chunk);
        }
        !chunk.frames.is_empty()
    }

    /// Frames the chunk's bytes, and keeps an incomplete rest for the next.
    fn cut(&mut self, chunk: &mut Chunk) {
        let (end, at_end) = (chunk.used, self.bytes.at_end);
        let mut at = if self.is_shedding { 0 } else { self.cut_plain_lines(chunk) };
        while at < end {
            let rest = &chunk.bytes[at..end];
            // What is cut off by an error is no whole record.
            let found = self.framer.find(rest, at_end && self.bytes.error.is_none());
            let len = match found {
                Found::Incomplete if rest.len() <= MAX_RECORD_BYTES => break,
                Found::Incomplete => self.framer.shed(rest),
                Found::Line(len) | Found::Record(len) | Found::Gap(len) | Found::Broken(len, _) => len,
            };
            let lines = match found {
                Found::Line(_) => u64::from(rest[len - 1] == b'\n'),
                Found::Gap(1) => u64::from(rest[0] == b'\n'),
                _ => memchr::memchr_iter(b'\n', &rest[..len]).count() as u64,
            };
            let text_len =
                len - rest[..len].iter().rev().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
            match found {
                _ if self.is_shedding => {}
                Found::Gap(_) => {}
                _ if text_len > MAX_RECORD_BYTES || found == Found::Incomplete => {
                    let reason =
                        format!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
                    self.push_broken(chunk, &reason, at..at + KEPT_BYTES.min(len));
                }
                Found::Broken(_, reason) => self.push_broken(chunk, reason, at..at + text_len),
                _ if rest[..text_len].iter().all(u8::is_ascii_whitespace) => {}
                _ => chunk.frames.push(self.frame(at, at + text_len, Mark::None)),
            }
            self.is_shedding = found == Found::Incomplete;
            self.line += lines;
            at += len;
        }
        self.bytes.ahead.clear();
        self.bytes.ahead.extend_from_slice(&chunk.bytes[at..end]);
        if at_end {
            self.is_finished = true;
            let error =
                self.bytes.error.take().map(|error| format!("the file cannot be read past here: {error}"));
            if let Some(reason) = error.as_deref().or(self.framer.unfinished()) {
                self.push_broken(chunk, reason, at..end.min(at + KEPT_BYTES));
                self.break_off = Some(reason.to_owned());
            }
        }
    }

    /// The quick way through the lines at the start of the chunk. Returns where it stopped.
    fn cut_plain_lines(&mut self, chunk: &mut Chunk) -> usize {
        let bytes = &chunk.bytes[..chunk.used.min(MAX_RECORD_BYTES)];
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', &bytes[..self.framer.plain_lines_len(bytes)]) {
            let line = &bytes[start..newline];
            if !line.iter().all(u8::is_ascii_whitespace) {
                chunk.frames.push(self.frame(
                    start,
                    newline - usize::from(line.ends_with(b"\r")),
                    Mark::None,
                ));
            }
            self.line += 1;
            start = newline + 1;
        }
        start
    }

    #[inline]
    fn frame(&self, start: usize, end: usize, mark: Mark) -> Frame {
        Frame { start: start as u32, end: end as u32, line: self.line, source: self.index, mark }
    }

    #[cold]
    fn push_broken(&self, chunk: &mut Chunk, reason: &str, raw: std::ops::Range<usize>) {
        let bytes = [reason.as_bytes(), b"\0", &chunk.bytes[raw]].concat();
        chunk.push(self.frame(0, 0, Mark::Broken), &bytes);
    }
}

type Layout = (Box<dyn Framer>, Syntax, usize);

/// Returns the framer, the syntax, and how many bytes to skip. `None` if it takes more input.
fn sniff(
    bytes: &mut Bytes,
    path: &Path,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Layout>, String> {
    let is_whole = bytes.at_end || bytes.ahead.len() > MAX_RECORD_BYTES;
    if bytes.ahead.trim_ascii().is_empty() {
        return Ok(is_whole.then(|| (Box::new(Lines) as _, Syntax::Json, 0)));
    }
    let format = options.format.unwrap_or_else(|| guess_format(path, &bytes.ahead));
    if format == Format::Xml && !bytes.has_bom && options.encoding.is_none() {
        xml::declared_encoding(&bytes.ahead).into_iter().for_each(|encoding| bytes.transcode(encoding));
    }
    let sample = &bytes.ahead[..];
    Ok(match format {
        Format::JsonLines => Some((Box::new(Lines), Syntax::Json, 0)),
        Format::Json => json::framer(sample, is_whole).map(|framer| (framer, Syntax::Json, 0)),
        Format::Xml => {
            xml::sniff(sample, is_whole, options.xml_event.as_deref(), notes).map(|(framer, namespaces)| {
                let element_field =
                    options.type_field.as_ref().filter(|field| *field == ELEMENT).map(|_| "type".to_owned());
                (
                    framer,
                    Syntax::Xml(eventlets_model::xml::Options {
                        tree: options.xml_tree,
                        namespaces,
                        element_field,
                    }),
                    0,
                )
            })
        }
        Format::Csv | Format::Tsv if sample.iter().take(1024).filter(|&&byte| byte == 0).count() > 8 => {
            return Err("it is not a text file of events: JSON, CSV or XML, gzipped or not".to_owned());
        }
        Format::Csv | Format::Tsv => csv::sniff(sample, is_whole, options, notes)?
            .map(|(table, skipped)| (Box::new(table.rows) as _, Syntax::Csv(table), skipped)),
    })
}

/// As `--type`, it stands for the name of an XML event's element.
pub(crate) const ELEMENT: &str = "#element";

fn guess_format(path: &Path, sample: &[u8]) -> Format {
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or("");
    let has_object_line = || sample_lines(sample, true).take(5).any(|line| line.starts_with(b"{\""));
    match (sample.trim_ascii_start(), extension) {
        ([b'{', b'"', ..] | [b'<', b'?', ..], "csv" | "tsv") => guess_format(Path::new(""), sample),
        (_, "csv" | "tsv") => Format::Csv,
        ([b'{' | b'[', ..], _) | (_, "json" | "jsonl" | "ndjson") => Format::Json,
        ([b'<', ..], _) | (_, "xml") => Format::Xml,
        _ if has_object_line() => Format::Json,
        _ => Format::Csv,
    }
}

/// The plan, as yet without times.
fn plan(name: String, mut syntax: Syntax, bytes: &Bytes, options: &Options) -> Plan {
    let mut typing = options.typing();
    if let Syntax::Csv(table) = &mut syntax {
        table.columns.iter_mut().for_each(|column| column.is_typed_by_user = typing.covers(&column.name));
        if table.marks == Marks::Comma {
            typing.decimal = Decimal::Comma;
        }
    }
    let is_known = bytes.is_transcoded || bytes.has_bom || options.encoding.is_some();
    let shows_utf8 = || {
        bytes
            .ahead
            .split(|&byte| byte == b'\n')
            .any(|line| !line.is_ascii() && std::str::from_utf8(line).is_ok())
    };
    let falls_back = !matches!(syntax, Syntax::Json) && !is_known && !shows_utf8();
    Plan { name, syntax, typing, times: Times::default(), type_field: type_path(options), falls_back }
}

pub(crate) fn type_path(options: &Options) -> Option<eventlets_model::Path> {
    let field = options.type_field.as_deref().filter(|field| !["type", ELEMENT].contains(field));
    field.map(eventlets_model::Path::dotted)
}
