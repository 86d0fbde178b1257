//! XML input: one document of many events, or one event a line.

mod elements;
mod sniff;
mod tags;

pub(crate) use sniff::{declared_encoding, sniff};
