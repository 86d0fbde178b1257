//! Reads event files as people have them.
//!
//! Reading is split so that most of it runs in parallel. A [`Reader`] only cuts the input into
//! [`Chunk`]s of raw records, in the order to run them. A [`Decoder`] turns a chunk into events, on
//! any thread. What cannot be read becomes a [`Reject`], and what may be misread a [`Doubt`].

mod body;
mod bytes;
mod choices;
mod chunk;
mod csv;
mod decode;
mod frame;
mod hints;
mod json;
mod options;
mod order;
mod source;
mod stray;
mod text;
mod times;
mod xml;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use body::{Body, BodyReader};
pub use choices::{Assumed, encoding};
pub use chunk::Chunk;
pub use csv::{row_cells, row_length};
pub use decode::{Decoded, Decoder, Doubt, Reject};
pub use encoding_rs::{Encoding, UTF_8};
pub use options::{Format, Header, Options, Order, TimeUnit, TimeUse};
pub use stray::StrayRule;
pub use text::decode_text;

use bytes::Bytes;
use order::Ordered;
use source::Source;

/// Input that cannot be read at all, or not without a choice by the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(pub String);

/// The inputs of a run, opened and understood.
pub struct Input {
    pub reader: Reader,
    pub decoder: Arc<Decoder>,
    /// What was assumed about them, for the user to check.
    pub notes: Vec<String>,
    /// Whether reading can block for as long as someone else likes, as with a pipe.
    pub is_live: bool,
    /// The size of the files, unless live, and how much of that has been read.
    pub total_bytes: u64,
    pub read_bytes: Arc<AtomicU64>,
}

impl Input {
    /// The path `-` is standard input. This waits for the first record of each input.
    pub fn open(paths: &[PathBuf], options: &Options) -> Result<Self, InputError> {
        let read_bytes = Arc::default();
        let (mut sources, mut decoder, mut notes) = (Vec::new(), Decoder::default(), Vec::new());
        for (index, path) in (0..).zip(paths) {
            let name = if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() };
            let bytes = Bytes::open(path, &read_bytes)
                .map_err(|error| InputError(format!("cannot read {name}: {error}")))?;
            let (source, plan) = Source::open(bytes, &name, index, options, &mut notes)?;
            sources.push(source);
            decoder.add(plan);
        }
        let is_live = sources.iter().any(Source::is_live);
        let total_bytes = sources.iter().filter_map(|source| source.size).sum();
        let decoder = Arc::new(decoder);
        let reader = Reader(match (sources.len(), options.order) {
            (1, Order::AsGiven) => Feed::One(sources.remove(0)),
            _ => Feed::Ordered(Box::new(Ordered::new(sources, decoder.clone(), options))),
        });
        Ok(Self { reader, decoder, notes, is_live, total_bytes, read_bytes })
    }

    /// One input that is in memory. Its name hints at the format, as that of a file does.
    pub fn of_bytes(
        name: &str,
        content: impl AsRef<[u8]> + Send + 'static,
        options: &Options,
    ) -> Result<Self, InputError> {
        let (total_bytes, mut decoder, mut notes) =
            (content.as_ref().len() as u64, Decoder::default(), Vec::new());
        let bytes = Bytes::of(Box::new(std::io::Cursor::new(content)), Some(total_bytes), Arc::default())
            .map_err(|error| InputError(format!("cannot read {name}: {error}")))?;
        let (source, plan) = Source::open(bytes, name, 0, options, &mut notes)?;
        decoder.add(plan);
        let (reader, decoder) = (Reader(Feed::One(source)), Arc::new(decoder));
        Ok(Self { reader, decoder, notes, is_live: false, total_bytes, read_bytes: Arc::default() })
    }
}

enum Feed {
    One(Source),
    Ordered(Box<Ordered>),
}

pub struct Reader(Feed);

impl Reader {
    /// Why an only input ended before its end, if it did.
    fn break_off(&self) -> Option<&str> {
        if let Feed::One(source) = &self.0 { source.break_off.as_deref() } else { None }
    }

    /// Replaces the chunk's records with the next ones. `false` at the end of input.
    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool, InputError> {
        match &mut self.0 {
            Feed::One(source) => Ok(source.read(chunk)),
            Feed::Ordered(ordered) => ordered.read(chunk),
        }
    }
}

#[cfg(test)]
mod tests;
