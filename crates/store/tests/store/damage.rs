//! Torn tails are repaired. All other damage is refused.

use std::fs;
use std::path::{Path, PathBuf};

use eventlets_store::*;
use tempfile::TempDir;

use crate::support::*;

/// Some history is dropped, some is retained, and the last three segments follow the checkpoint.
/// The last has a group of one record, then one of two.
fn used_folder() -> (TempDir, Vec<Record>) {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = open(directory.path());
    let mut log = live(&mut opened, 0..12);
    opened.folder.retain(12, Retention { age_ms: 9, bytes: u64::MAX }, u64::MAX).unwrap();
    for group in [&[&[1; 400][..]][..], &[&[2; 400]], &[&[3; 400]], &[b"early"], &[b"late", b"last"]] {
        log.extend(append(&mut opened, group).unwrap());
    }
    (directory, log)
}

fn from_end(path: &Path, directory: &str, index: usize) -> PathBuf {
    files(&path.join(directory)).into_iter().nth_back(index).unwrap()
}

#[test]
fn a_torn_tail_is_saved_and_cut_off() {
    let (directory, log) = used_folder();
    let (path, intact) = (directory.path(), image(directory.path()));
    type Tear = fn(&mut Vec<u8>);
    let tears: [(Tear, usize); 4] = [
        (|bytes| bytes.truncate(bytes.len() - 1), 1),
        (|bytes| bytes.truncate(bytes.len() - 20), 1),
        (|bytes| bytes.extend([0; 4096]), 0),
        // A hole before an intact frame of the same commit.
        (|bytes| bytes[30..40].fill(0), 2),
    ];
    for (tear, lost) in tears {
        revert(path, &intact);
        let segment = from_end(path, "log", 0);
        edit(&segment, tear);
        let torn = fs::read(&segment).unwrap();
        let mut opened = open(path);
        assert_eq!(opened.repairs.len(), 1);
        assert_eq!([&segment, &from_end(path, "torn", 0)].map(|file| fs::read(file).unwrap()).concat(), torn);
        let mut expected = log[..log.len() - lost].to_vec();
        expected.extend(append(&mut opened, &[b"after"]).unwrap());
        drop(opened);
        let opened = open(path);
        assert!(opened.repairs.is_empty());
        assert_consistent(&opened, &expected);
    }
}

#[test]
fn other_damage_is_refused_and_changes_no_file() {
    let (directory, _) = used_folder();
    let (path, intact) = (directory.path(), image(directory.path()));
    let flip = |file: PathBuf, offset: u64| edit(&file, |bytes| bytes[offset as usize] ^= 1);
    let remove = |file: PathBuf| fs::remove_file(file).unwrap();
    let segment = |index| from_end(path, "log", index);
    let cut_log = || {
        (0..4).for_each(|_| remove(segment(0)));
        edit(&segment(0), |bytes| bytes.truncate(10));
    };
    let cases: [(&dyn Fn(), &str); 14] = [
        (&|| flip(segment(0), 0), "offset 0 is damaged, and later commits follow"),
        (&|| flip(segment(0), HEADER_BYTES), "offset 0 is damaged, and later commits follow"),
        (&|| flip(segment(1), 100), "later segments follow"),
        (&|| edit(&segment(1), |bytes| bytes.truncate(100)), "is missing"),
        (&|| remove(segment(0)), "is missing"),
        (&|| remove(segment(1)), "is missing"),
        (&|| remove(files(&path.join("log")).remove(0)), "is missing"),
        (&cut_log, "before the checkpoint"),
        (&|| remove(from_end(path, "deltas", 1)), "checkpoint 11 is missing"),
        (&|| remove(from_end(path, "deltas", 0)), "checkpoint 12 is missing"),
        (&|| flip(path.join("FORMAT"), 16), "FORMAT: it is damaged"),
        (&|| remove(path.join("FORMAT")), "FORMAT: it is missing"),
        (&|| flip(path.join("START"), 9), "START: it is damaged"),
        (&|| remove(path.join("stores/version")), "the stores are missing"),
    ];
    // Opening the stores clears away their obsolete files.
    let ours = || image(path).into_iter().filter(|(file, _)| !file.starts_with(path.join("stores")));
    for (damage, expected) in cases {
        revert(path, &intact);
        damage();
        let (before, ours_before) = (image(path), ours().collect::<Vec<_>>());
        let message = refusal(Folder::open(path, SMALL), ErrorKind::Corrupt);
        assert!(message.contains(expected), "{message}");
        assert!(ours().eq(ours_before), "{message}");
        assert!(expected.starts_with("checkpoint 12") || image(path) == before, "{message}");
    }
}

#[test]
fn damaged_history_does_not_hinder_a_start_but_is_never_read() {
    let (directory, _) = used_folder();
    let path = directory.path();
    edit(&files(&path.join("log"))[1], |bytes| bytes[30] ^= 1);
    edit(&from_end(path, "deltas", 0), |bytes| bytes[40] ^= 1);
    let folder = open(path).folder;
    refusal(records(folder.log(), folder.log().start()), ErrorKind::Corrupt);
    refusal(folder.past(u64::MAX), ErrorKind::Corrupt);
    refusal(folder.backup(&mut Vec::new()), ErrorKind::Corrupt);
    refusal(folder.retain(100, NOTHING, u64::MAX), ErrorKind::Corrupt);
}

#[test]
fn stores_that_went_back_in_time_catch_up_or_are_refused() {
    let (directory, mut log) = used_folder();
    let (path, stores) = (directory.path(), directory.path().join("stores"));
    let old = image(&stores);
    let mut opened = open(path);
    let changes = changes_of(&records(opened.folder.log(), opened.checkpoint).unwrap());
    opened.folder.checkpoint(opened.folder.log().end(), 12, &changes).unwrap();
    log.extend(live(&mut opened, 13..16));
    drop(opened);

    revert(&stores, &old);
    let opened = open(path);
    assert!(opened.repairs[0].contains("4 checkpoints behind"));
    assert_consistent(&opened, &log);
    opened.folder.retain(100, NOTHING, u64::MAX).unwrap();
    drop(opened);

    revert(&stores, &old);
    refusal(Folder::open(path, SMALL), ErrorKind::Corrupt);
}

#[test]
fn damage_in_the_stores_never_passes_for_state() {
    let (directory, log) = used_folder();
    let (path, stores) = (directory.path(), directory.path().join("stores"));
    drop(open(path));
    let intact = image(&stores);
    for (file, bytes) in intact.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let offsets = (0..bytes.len()).step_by(bytes.len() / 15 + 1);
        for offset in offsets.map(Some).chain([None]) {
            revert(&stores, &intact);
            match offset {
                Some(offset) => edit(file, |bytes| bytes[offset] ^= 1),
                None => fs::remove_file(file).unwrap(),
            }
            let before = files(&stores);
            let read = Folder::open(path, SMALL).and_then(|opened| {
                let state = scan(&opened.folder.state(), b"", b"z")?;
                assert!(state.into_iter().eq(state_at(&log, opened.checkpoint)), "{file:?} at {offset:?}");
                let past = opened.folder.past(0)?;
                assert_eq!(contents(&past.store.view()), state_at(&log, past.position));
                Ok(())
            });
            if let Err(error) = read {
                assert_eq!(error.kind, ErrorKind::Corrupt, "{file:?} at {offset:?}: {error}");
                assert_eq!(files(&stores), before, "{file:?} at {offset:?}: {error}");
            }
        }
    }
}
