//! A request's body, for which JSON has a shortcut.

use eventlets_input::{BodyReader, Decoded, Format, Options, TimeUse};

use crate::support::seeds::{self, Seeds};
use crate::support::{events, reading};

pub fn run(input: &[u8]) -> Option<()> {
    let (options, content) = reading::split(input)?;
    let read = |options: Options| {
        let format = options.format;
        BodyReader::new(options)
            .read(content.clone(), format, Decoded::default())
            .ok()
            .map(|body| body.decoded)
    };
    // The general reader also learns from a sample how times are written.
    let untimed = Options { time_use: TimeUse::Ignored, ..options.clone() };
    if matches!(options.format, Some(Format::Json | Format::JsonLines))
        && options.encoding.is_none()
        && str::from_utf8(&content).is_ok_and(|text| text.starts_with(['{', '[']) && !text.contains('\0'))
    {
        let whole = |decoded: Decoded| {
            decoded.rejects.is_empty().then(|| Vec::from_iter(decoded.block.events().map(events::as_json)))
        };
        let general = Options { encoding: eventlets_input::encoding("utf-8").ok(), ..untimed.clone() };
        assert_eq!(read(untimed).and_then(whole), read(general).and_then(whole));
    }
    read(options)?.block.last().map(drop)
}

pub fn seeds() -> Seeds {
    [seeds::written("file"), seeds::written("csv")].concat()
}
