//! Lines such as `{"$clock": "+10m"}`, by which a test moves the clock without an event.

use std::io::Read;
use std::path::Path;

use eventlets_input::{Input, Options, Order, UTF_8};
use eventlets_model::time::{parse_duration, parse_instant};
use eventlets_replay::{ClockMove, ClockTarget};
use flate2::read::MultiGzDecoder;
use serde::Deserialize;

use super::MAX_TEST_BYTES;
use crate::cli::{Stop, read_file};

const FORMS: &str = "the clock moves by a duration like +10m, or to a time like 2026-01-31T12:00:00Z";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(rename = "$clock")]
    clock: String,
}

pub(super) fn target(text: &str) -> Result<ClockTarget, String> {
    let target = match text.strip_prefix('+') {
        Some(span) => parse_duration(span).ok().map(ClockTarget::Ahead),
        None => parse_instant(text, None).ok().map(ClockTarget::Instant),
    };
    target.ok_or_else(|| FORMS.to_owned())
}

/// The input without its moves, whose lines stay as blank ones.
pub(super) fn open(
    path: &Path,
    options: &Options,
    at_end: Option<ClockTarget>,
) -> Result<(Input, Vec<ClockMove>), Stop> {
    let (mut moves, mut events, name) = (Vec::new(), String::new(), path.display().to_string());
    if let Some(bytes) = json_in(path)? {
        let text = options.encoding.unwrap_or(UTF_8).decode(&bytes).0;
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
        for (line, text) in (1..).zip(text.lines()) {
            match move_in(text).transpose().map_err(|cause| format!("{name}:{line}: {cause}"))? {
                Some(to) => moves.push(ClockMove { line, to }),
                None => events += text,
            }
            events.push('\n');
        }
    }
    let input = match (moves.first(), options.order) {
        (None, _) => Input::open(&[path.to_owned()], options)?,
        (_, Order::AsGiven) => {
            Input::of_bytes(&name, events, &Options { encoding: None, ..options.clone() })?
        }
        (Some(ClockMove { line, .. }), _) => {
            let remedy = "the option --clock moves it after the last event";
            return Err(
                format!("{name}:{line}: $clock has no place in input that is reordered; {remedy}").into()
            );
        }
    };
    moves.extend(at_end.map(|to| ClockMove { line: u64::MAX - 1, to }));
    Ok((input, moves))
}

/// `None` for another format.
fn json_in(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let name = path.to_string_lossy().to_lowercase();
    if ![".jsonl", ".ndjson", ".json"].iter().any(|json| name.trim_end_matches(".gz").ends_with(json)) {
        return Ok(None);
    }
    let (bytes, mut unpacked) = (read_file(path, MAX_TEST_BYTES)?, Vec::new());
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(Some(bytes));
    }
    let read = MultiGzDecoder::new(&bytes[..]).take(MAX_TEST_BYTES as u64 + 1).read_to_end(&mut unpacked);
    match read.map_err(|error| format!("cannot read {}: {error}", path.display()))? {
        ..=MAX_TEST_BYTES => Ok(Some(unpacked)),
        _ => {
            Err(format!("{} unpacks to more than the limit of {} MiB", path.display(), MAX_TEST_BYTES >> 20))
        }
    }
}

fn move_in(line: &str) -> Option<Result<ClockTarget, String>> {
    let has_it = |fields: serde_json::Map<_, _>| fields.contains_key("$clock");
    (line.contains("\"$clock\"") && serde_json::from_str(line).is_ok_and(has_it)).then(|| {
        let alone = serde_json::from_str::<Line>(line)
            .map_err(|_| format!("$clock stands alone, with text: {FORMS}"));
        target(&alone?.clock)
    })
}
