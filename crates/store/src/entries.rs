//! Sorted runs of puts and deletes, streamed between memory, files and stores.

use std::io::{Read, Write};

use crate::blocks::{BlockReader, BlockWriter};
use crate::{Error, ErrorKind, MAX_KEY_BYTES, Result};

/// Keys from here on are this crate's own.
pub(crate) const RESERVED: &[u8] = &[0xff];

/// Takes a key with its value, or `None` for a delete.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8], Option<&[u8]>) -> Result<()>;

/// Feeds a sink with valid keys, each greater than the one before.
pub(crate) type Source<'a> = &'a mut dyn FnMut(Sink) -> Result<()>;

pub(crate) fn check_key(key: &[u8]) -> Result<()> {
    if key.is_empty() || key.len() > MAX_KEY_BYTES || key >= RESERVED {
        let message = format!(
            "cannot store a key of {} bytes: keys have 1 to {MAX_KEY_BYTES}, and do not start with 0xff",
            key.len()
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}

pub(crate) fn write(out: &mut BlockWriter<impl Write>, source: Source) -> Result<()> {
    let mut previous = Vec::new();
    source(&mut |key, value| {
        check_key(key)?;
        let shared = previous.iter().zip(key).take_while(|(a, b)| a == b).count();
        let suffix = &key[shared..];
        out.number(suffix.len() as u64)?;
        out.number(shared as u64)?;
        out.number(value.map_or(0, |value| value.len() as u64 + 1))?;
        out.bytes(suffix)?;
        previous.truncate(shared);
        previous.extend_from_slice(suffix);
        out.bytes(value.unwrap_or_default())
    })?;
    // Keys ascend, so no suffix is empty.
    out.number(0)
}

pub(crate) fn read(input: &mut BlockReader<impl Read>, sink: Sink) -> Result<()> {
    let (mut key, mut suffix, mut value) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        let suffix_bytes = input.number()?;
        if suffix_bytes == 0 {
            return Ok(());
        }
        let shared = input.number()? as usize;
        let value_bytes = input.number()?.checked_sub(1);
        if suffix_bytes > MAX_KEY_BYTES as u64 || value_bytes >= Some(u32::MAX.into()) {
            return Err(input.damage("an entry is too long"));
        }
        suffix.clear();
        input.append_to(&mut suffix, suffix_bytes)?;
        if key.get(shared..).is_none_or(|replaced| replaced >= &suffix[..]) {
            return Err(input.damage("keys are out of order"));
        }
        key.truncate(shared);
        key.extend_from_slice(&suffix);
        check_key(&key).map_err(|_| input.damage("a key is not valid"))?;
        value.clear();
        input.append_to(&mut value, value_bytes.unwrap_or(0))?;
        sink(&key, value_bytes.map(|_| &value[..]))?;
    }
}
