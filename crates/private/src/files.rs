//! Key files: for their owner alone, written whole or not at all, and checked when read.

use std::fs::{DirBuilder, File};
use std::io::{Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;
use zeroize::Zeroizing;

use crate::Result;

const MAX_BYTES: u64 = 256 << 20;

fn heading(kind: &str) -> String {
    format!("eventlets {kind} 1\n")
}

/// With room for more. A vector that grew would leave copies behind.
pub(crate) fn encode(head: &[u8], value: &impl Serialize) -> Result<Zeroizing<Vec<u8>>> {
    let size = postcard::experimental::serialized_size(value).map_err(|error| error.to_string())?;
    let mut bytes = Zeroizing::new(Vec::with_capacity(head.len() + size + 8));
    bytes.extend(head);
    postcard::to_io(value, &mut *bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|error| format!("cannot make {}: {error}", path.display()))
}

/// A temporary file is for its owner alone from the start.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes).and_then(|()| file.as_file().sync_all())?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(|error| format!("cannot write {}: {error}", path.display()))
}

pub(crate) fn write(path: &Path, kind: &str, value: &impl Serialize) -> Result<()> {
    let mut bytes = encode(heading(kind).as_bytes(), value)?;
    let checksum = xxh3_64(&bytes);
    bytes.extend(checksum.to_le_bytes());
    replace(path, &bytes)
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path, kind: &str, is_secret: bool) -> Result<T> {
    let (shown, failed) = (path.display(), |error| format!("cannot read {}: {error}", path.display()));
    let file = File::open(path).map_err(failed)?;
    let facts = file.metadata().map_err(failed)?;
    #[cfg(unix)]
    if is_secret && std::os::unix::fs::MetadataExt::mode(&facts) & 0o077 != 0 {
        return Err(format!(
            "others than its owner have access to {shown}; if none has used that, `chmod 600` it"
        ));
    }
    let mut bytes = Zeroizing::new(Vec::with_capacity(facts.len().min(MAX_BYTES) as usize + 64));
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(failed)?;
    if !bytes.starts_with(heading(kind).as_bytes()) {
        return Err(format!("{shown} is no {kind} file that this version can read"));
    }
    let whole = bytes.split_last_chunk().filter(|(body, sum)| xxh3_64(body) == u64::from_le_bytes(**sum));
    whole
        .and_then(|(body, _)| postcard::from_bytes(body.get(heading(kind).len()..)?).ok())
        .ok_or_else(|| format!("{shown} is damaged"))
}
