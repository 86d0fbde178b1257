//! Reads the body of a request, which is a whole input of its own.

use eventlets_model::MAX_RECORD_BYTES;

use crate::chunk::{Frame, Mark};
use crate::decode::{Plan, Syntax, reject};
use crate::frame::{Found, Framer, Lines};
use crate::source::type_path;
use crate::times::Times;
use crate::{Chunk, Decoded, Format, Input, InputError, Options, json};

/// How much text a body may unpack to.
const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_RECORDS: usize = 1_000_000;

/// A body, read.
pub struct Body {
    pub decoded: Decoded,
    /// What was assumed about it.
    pub notes: Vec<String>,
    /// For the next part of the same table.
    pub layout: Option<String>,
}

pub struct BodyReader {
    options: Options,
    json: Plan,
}

impl BodyReader {
    pub fn new(options: Options) -> Self {
        let json = Plan {
            name: String::new(),
            syntax: Syntax::Json,
            typing: options.typing(),
            times: Times::unsampled(&options),
            type_field: type_path(&options),
            falls_back: false,
        };
        Self { options, json }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// `format` is what the sender says it is. `spare` lends its buffers.
    pub fn read(
        &self,
        body: impl AsRef<[u8]> + Send + 'static,
        format: Option<Format>,
        mut spare: Decoded,
    ) -> Result<Body, InputError> {
        spare.clear();
        let may_be_json = matches!(format, None | Some(Format::Json | Format::JsonLines))
            && self.options.encoding.is_none();
        let text = simdutf8::basic::from_utf8(body.as_ref()).ok().filter(|text| {
            // Lines that end in a lone CR need the general reader.
            let has_cr_lines = || !text.contains('\n') && text.trim_ascii().contains('\r');
            may_be_json
                && !has_cr_lines()
                && matches!(text.trim_ascii_start().as_bytes(), [b'{' | b'[', 1..=255, ..])
        });
        if let Some(text) = text
            && self.read_json(text, format, &mut spare).is_some()
        {
            return check_size(&spare).map(|()| Body { decoded: spare, notes: Vec::new(), layout: None });
        }
        spare.clear();
        let is_unexplained = format.is_none() && !body.as_ref().trim_ascii().is_empty();
        let mut input = Input::of_bytes("the body", body, &Options { format, ..self.options.clone() })?;
        let (mut chunk, mut read_bytes) = (Chunk::default(), 0);
        while input.reader.read(&mut chunk)? {
            let (text, plan) = (chunk.text(), &input.decoder.plans[0]);
            chunk.frames.iter().for_each(|&frame| plan.decode(frame, &text, &mut spare));
            read_bytes += chunk.used;
            if read_bytes > MAX_TEXT_BYTES || spare.block.text_len() > 4 * MAX_TEXT_BYTES {
                return Err(InputError(format!(
                    "the body unpacks to more than the limit of {} MiB",
                    MAX_TEXT_BYTES >> 20
                )));
            }
            check_size(&spare)?;
        }
        // Whoever sends it again intact would have its first part counted twice.
        if let Some(cause) = input.reader.break_off().filter(|_| !spare.block.is_empty()) {
            return Err(InputError(format!("the body is cut short, so none of it was taken: {cause}")));
        }
        if is_unexplained && spare.block.is_empty() && spare.rejects.is_empty() {
            return Err(InputError("the body holds no event of JSON, CSV or XML".to_owned()));
        }
        Ok(Body { decoded: spare, notes: input.notes, layout: input.decoder.plans[0].layout() })
    }

    /// The usual body needs no sample, and is read where it lies. `None` for one that is broken as a whole.
    fn read_json(&self, text: &str, format: Option<Format>, out: &mut Decoded) -> Option<()> {
        let bytes = text.as_bytes();
        let is_lines = format == Some(Format::JsonLines) && !text.trim_ascii_start().starts_with('[');
        let mut framer: Box<dyn Framer> = match bytes.trim_ascii() {
            _ if is_lines => Box::new(Lines),
            // Most often it is one event. Anything after that fails here, and is cut apart below.
            [b'{', .., b'}']
                if bytes.len() <= MAX_RECORD_BYTES
                    && self.json.event(text.trim_ascii(), frame(1).origin(), out).is_ok() =>
            {
                return Some(());
            }
            _ => json::framer(bytes, true)?,
        };
        let (mut at, mut line) = (0, 1);
        while at < bytes.len() && out.block.len() + out.rejects.len() <= MAX_RECORDS {
            let (len, is_record, lines) = match framer.find(&bytes[at..], true) {
                Found::Line(len) => (len, true, 1),
                found @ (Found::Record(len) | Found::Gap(len)) => (
                    len,
                    found == Found::Record(len),
                    memchr::memchr_iter(b'\n', &bytes[at..at + len]).count() as u64,
                ),
                Found::Broken(..) | Found::Incomplete => return None,
            };
            let raw = text.get(at..at + len)?.trim_ascii_end();
            if raw.len() > MAX_RECORD_BYTES {
                return None;
            }
            if is_record
                && !raw.is_empty()
                && let Err(error) = self.json.event(raw, frame(line).origin(), out)
            {
                out.rejects.push(reject(frame(line), raw.as_bytes(), error));
            }
            (at, line) = (at + len, line + lines);
        }
        (at < bytes.len() || framer.unfinished().is_none()).then_some(())
    }
}

fn frame(line: u64) -> Frame {
    Frame { start: 0, end: 0, line, source: 0, mark: Mark::None }
}

fn check_size(decoded: &Decoded) -> Result<(), InputError> {
    if decoded.block.len() + decoded.rejects.len() > MAX_RECORDS {
        return Err(InputError(format!("the body has more than the limit of {MAX_RECORDS} records")));
    }
    Ok(())
}
