//! Archives, and the stored formats.

use std::path::Path;
use std::{fs, io, thread};

use eventlets_store::sim::Machine;
use eventlets_store::*;

use crate::support::*;

/// Lets the server go on at every write of the archive.
struct Busy<F>(Vec<u8>, F);

impl<F: FnMut()> io::Write for Busy<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn restore(archive: &[u8], path: &Path) -> Opened {
    Folder::verify_backup(&mut &archive[..]).unwrap();
    Folder::restore(&mut &archive[..], path).unwrap();
    open(path)
}

/// Checkpoints at 0 to 5 ms, of which two are folded, and a record after them.
fn short_life(opened: &mut Opened) -> Vec<Record> {
    let mut log = live(opened, 0..6);
    opened.folder.retain(2, Retention { age_ms: 0, bytes: u64::MAX }, u64::MAX).unwrap();
    log.extend(append(opened, &[b"after the checkpoint"]).unwrap());
    log
}

#[test]
fn backups_of_a_busy_server_are_consistent_and_complete() {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = open(&directory.path().join("source"));
    let folder = opened.folder.clone();
    let server = thread::spawn(move || {
        let step = |wall_ms| {
            opened.folder.retain(wall_ms, Retention { age_ms: 5, bytes: u64::MAX }, u64::MAX).unwrap();
            live(&mut opened, wall_ms..wall_ms + 1)
        };
        (0..60).flat_map(step).collect::<Vec<_>>()
    });
    let mut archives = Vec::new();
    while !server.is_finished() {
        let (promised, mut archive) = (folder.log().end(), Vec::new());
        folder.backup(&mut archive).unwrap();
        archives.push((promised, archive));
    }
    let log = server.join().unwrap();
    for (index, (promised, archive)) in archives.iter().enumerate().step_by(archives.len() / 8 + 1) {
        let restored = restore(archive, &directory.path().join(index.to_string()));
        assert!(restored.folder.log().end() >= *promised && restored.repairs.is_empty());
        assert_eq!(restored.folder.id(), folder.id());
        assert_consistent(&restored, &log);
    }
}

#[test]
fn retention_waits_for_a_slow_backup() {
    let mut opened = Machine::new(0).open(SMALL).unwrap();
    let mut log = short_life(&mut opened);
    log.extend(append(&mut opened, &[&[1; 700_000], b""]).unwrap());
    let (folder, start) = (opened.folder.clone(), opened.folder.log().start());
    let mut out = Busy(Vec::new(), || folder.retain(100, NOTHING, u64::MAX).unwrap());
    folder.backup(&mut out).unwrap();

    let directory = tempfile::tempdir().unwrap();
    let restored = restore(&out.0, directory.path());
    assert_eq!((restored.folder.log().start(), restored.folder.log().end()), (start, folder.log().end()));
    assert_consistent(&restored, &log);
    let past = restored.folder.past(log[8].0).unwrap();
    assert_eq!((past.position, contents(&past.store.view())), (log[8].0, state_at(&log, log[8].0)));
}

#[test]
fn a_damaged_archive_is_refused_and_leaves_nothing() {
    let mut opened = Machine::new(0).open(SMALL).unwrap();
    short_life(&mut opened);
    append(&mut opened, &[&[1; 300_000]]).unwrap();
    let mut archive = Vec::new();
    opened.folder.backup(&mut archive).unwrap();

    let directory = tempfile::tempdir().unwrap();
    let check = |damaged: &[u8]| {
        refusal(Folder::verify_backup(&mut &damaged[..]), ErrorKind::Corrupt);
        for path in [directory.path(), &directory.path().join("new/folder")] {
            refusal(Folder::restore(&mut &damaged[..], path), ErrorKind::Corrupt);
            assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
        }
    };
    let length = archive.len();
    for offset in [0, 8, 11, 12, 500, 262_164, length - 100, length - 12, length - 1] {
        check(&archive[..offset]);
        let mut flipped = archive.clone();
        flipped[offset] ^= 0x10;
        check(&flipped);
    }
    check(&[&archive[..], b"x"].concat());

    fs::write(directory.path().join("FORMAT"), "mine").unwrap();
    refusal(Folder::restore(&mut &archive[..], directory.path()), ErrorKind::Unsupported);
    assert_eq!(image(directory.path()), [(directory.path().join("FORMAT"), "mine".into())]);
}

#[test]
fn version_1_of_the_formats_is_still_read() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/fixtures");
    let log = short_life(&mut Machine::new(0).open(SMALL).unwrap());
    let directory = tempfile::tempdir().unwrap();
    let restored =
        restore(&fs::read(fixtures.join("v1.backup")).unwrap(), &directory.path().join("restored"));

    let (stored, copy) = (fixtures.join("v1"), directory.path().join("copy"));
    for (file, bytes) in image(&stored) {
        let file = copy.join(file.strip_prefix(&stored).unwrap());
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }
    for opened in [restored, open(&copy)] {
        assert_eq!((opened.folder.log().start(), opened.checkpoint), (log[4].0, log[12].0));
        assert!(opened.folder.log().end() > opened.checkpoint && opened.repairs.is_empty());
        assert_consistent(&opened, &log);
        assert_eq!(contents(&opened.folder.past(u64::MAX).unwrap().store.view()), state_at(&log, log[12].0));
    }
}

#[test]
#[ignore = "writes the fixtures of a new version"]
fn write_fixtures() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/fixtures");
    let path = fixtures.join("new");
    let mut opened = open(&path);
    short_life(&mut opened);
    opened.folder.backup(&mut fs::File::create(fixtures.join("new.backup")).unwrap()).unwrap();
    drop(opened);
    // Opening again shrinks fjall's empty journal, and clears away obsolete tables.
    open(&path);
}
