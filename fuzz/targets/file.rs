//! A file of JSON or XML: its compression, encoding, format, framing and times.

use std::io::Write;

pub use crate::support::reading::read_file as run;
use crate::support::seeds::{self, Seeds};

pub fn seeds() -> Seeds {
    let (mut all, record) = (seeds::written("file"), "<es><e a='é'/><e a='1'/></es>");
    let mut zipped = flate2::write::GzEncoder::new(vec![b'\n'], flate2::Compression::none());
    zipped.write_all(record.as_bytes()).unwrap();
    all.push(zipped.finish().unwrap());
    all.push(
        [b'\n', 0xff, 0xfe].into_iter().chain(record.encode_utf16().flat_map(u16::to_le_bytes)).collect(),
    );
    all
}
