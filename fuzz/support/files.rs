//! For readers that take only a path.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::seeds;

/// In memory where there is such a place, as the readers sync.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// For its owner alone, as a key file must be.
pub fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.unwrap().write_all(content).unwrap();
}

pub fn copy_of(folder: &str) -> TempDir {
    let (original, copy) = (seeds::repository().join(folder), scratch());
    for path in seeds::files_in(&original) {
        write(&copy.path().join(path.strip_prefix(&original).unwrap()), &fs::read(&path).unwrap());
    }
    copy
}
