//! A small application whose state follows from its log, and ways to look at folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eventlets_store::*;

pub type Map = BTreeMap<Vec<u8>, Vec<u8>>;
pub type Record = (Position, Vec<u8>);

pub const SMALL: Options = Options { segment_bytes: 400, cache_bytes: 1 << 20 };
pub const NOTHING: Retention = Retention { age_ms: 0, bytes: 0 };
pub const HEADER_BYTES: u64 = 24;

pub fn open(path: &Path) -> Opened {
    Folder::open(path, SMALL).unwrap()
}

#[track_caller]
pub fn refusal<T>(result: Result<T>, kind: ErrorKind) -> String {
    let error = result.err().expect("it should fail");
    assert_eq!(error.kind, kind, "{error}");
    error.message
}

/// Commits one group, and returns its records.
pub fn append(opened: &mut Opened, payloads: &[&[u8]]) -> Result<Vec<Record>> {
    let mut frames = Frames::at(opened.folder.log().end());
    let push = |payload: &&[u8]| (frames.push(|out| out.extend_from_slice(payload)), payload.to_vec());
    let records = payloads.iter().map(push).collect();
    opened.writer.commit(&mut [frames]).map(|()| records)
}

pub fn records(log: &Arc<Log>, from: Position) -> Result<Vec<Record>> {
    let (mut reader, mut records) = (log.read(from)?, Vec::new());
    while let Some((position, payload)) = reader.next()? {
        records.push((position, payload.to_vec()));
    }
    Ok(records)
}

pub fn scan(view: &View, from: &[u8], to: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    view.scan(from, to).map(|entry| entry.map(|(key, value)| (key.to_vec(), value.to_vec()))).collect()
}

pub fn contents(view: &View) -> Map {
    scan(view, b"", b"\xff\xff").unwrap().into_iter().collect()
}

/// Each record sets one of a few keys to itself, or deletes it.
pub fn changes_of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Changes {
    let mut changes = Changes::default();
    for (position, payload) in records {
        let key = format!("key/{}", position % 13);
        if payload.len() % 4 == 0 {
            changes.delete(key.as_bytes())
        } else {
            changes.put(key.as_bytes(), payload)
        }
    }
    changes.sort();
    changes
}

pub fn state_at(log: &[Record], position: Position) -> Map {
    let changes = changes_of(log.iter().filter(|record| record.0 < position));
    changes.iter().filter_map(|(key, value)| Some((key.to_vec(), value?.to_vec()))).collect()
}

/// Commits a group and a checkpoint for each time.
pub fn live(opened: &mut Opened, times_ms: std::ops::Range<i64>) -> Vec<Record> {
    let mut log = Vec::new();
    for wall_ms in times_ms {
        let payload = format!("{wall_ms:-<0$}", 60 + wall_ms as usize % 7);
        let group = append(opened, &[payload.as_bytes(), b"second"]).unwrap();
        opened.folder.checkpoint(opened.folder.log().end(), wall_ms, &changes_of(&group)).unwrap();
        log.extend(group);
    }
    log
}

/// Holds the state, the start of history and the log to `log`, which may go on further.
#[track_caller]
pub fn assert_consistent(opened: &Opened, log: &[Record]) {
    let folder = &opened.folder;
    assert_eq!(contents(&folder.state()), state_at(log, opened.checkpoint));
    let retained = folder.log().start()..folder.log().end();
    let past = folder.past(0).unwrap();
    assert_eq!(past.position, retained.start);
    assert_eq!(contents(&past.store.view()), state_at(log, retained.start));
    let expected: Vec<_> = log.iter().filter(|record| retained.contains(&record.0)).cloned().collect();
    assert_eq!(records(folder.log(), retained.start).unwrap(), expected);
}

/// Every file under `path`, in order.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// fjall's journal is 64 MiB of nothing, so only its name counts.
pub fn image(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |file: &Path| if file.ends_with("0.jnl") { Vec::new() } else { fs::read(file).unwrap() };
    files(path).into_iter().map(|file| (file.clone(), read(&file))).collect()
}

/// Puts the files under `path` back as they were.
pub fn revert(path: &Path, image: &[(PathBuf, Vec<u8>)]) {
    files(path).into_iter().for_each(|file| fs::remove_file(file).unwrap());
    image.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
}

pub fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}
