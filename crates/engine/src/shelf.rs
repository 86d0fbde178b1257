//! Where instances are when they are not in memory: an ordered map of bytes that the driver keeps.
//!
//! Each instance has a record, and one with something pending also has an entry by time. That time is
//! only a lower bound, so the entry need not move each time an event extends a timeout.

use eventlets_model::Millis;

pub const MAX_KEY_BYTES: usize = 2048;

/// A shelf that fails answers as if it were empty, and its driver then discards all that followed.
pub trait Shelf {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8]));

    /// Up to `limit` keys from `from` on and before `to`.
    fn keys(&self, from: &[u8], to: &[u8], limit: usize, each: &mut dyn FnMut(&[u8]));

    /// The engine cannot use what it read, or cannot store what it has.
    fn fail(&self, cause: String);
}

/// Takes a key with its new value, or with `None` to delete it. Of two for one key the later counts.
pub type Write<'a> = &'a mut dyn FnMut(&[u8], Option<&[u8]>);

/// The key of an instance's record is this, and the text of its key.
pub fn records_of(eventlet: &str) -> Vec<u8> {
    [b"i", eventlet.as_bytes(), b"\0"].concat()
}

pub fn dues_of(eventlet: &str) -> Vec<u8> {
    [b"t", eventlet.as_bytes(), b"\0"].concat()
}

/// The first key after all that start with a prefix from this module.
pub fn end_of(prefix: &[u8]) -> Vec<u8> {
    [&prefix[..prefix.len() - 1], &[1]].concat()
}

/// Ordered as the times are.
pub(crate) fn time_to_bytes(time: Millis) -> [u8; 8] {
    (time ^ Millis::MIN).to_be_bytes()
}

pub(crate) fn time_from_bytes(bytes: [u8; 8]) -> Millis {
    Millis::from_be_bytes(bytes) ^ Millis::MIN
}

/// The eventlet and the key's text that an entry belongs to, and whether it is the record. `None` for any other.
pub fn owner_of(entry: &[u8]) -> Option<(&str, &str, bool)> {
    let (kind @ (b'i' | b't'), rest) = entry.split_first()? else { return None };
    let (eventlet, rest) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
    let key = rest.get(if *kind == b'i' { 1 } else { 9 }..)?;
    Some((str::from_utf8(eventlet).ok()?, str::from_utf8(key).ok()?, *kind == b'i'))
}
