//! Which folders are taken, and by whom.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use eventlets_store::*;

use crate::support::*;

#[test]
fn a_new_folder_is_private_and_keeps_its_id() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a/data");
    let opened = open(&path);
    assert_eq!((opened.checkpoint, opened.folder.log().end()), (FIRST_POSITION, FIRST_POSITION));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o700);
    let id = opened.folder.id();
    drop(opened);
    assert_eq!(open(&path).folder.id(), id);
    assert_ne!(open(&directory.path().join("b")).folder.id(), id);
}

#[test]
fn a_second_server_is_refused_and_touches_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let mut first = open(directory.path());
    append(&mut first, &[b"record"]).unwrap();
    let before = image(directory.path());
    refusal(Folder::open(directory.path(), SMALL), ErrorKind::Locked);
    assert_eq!(image(directory.path()), before);
}

#[test]
fn foreign_and_newer_folders_are_refused() {
    for (name, text) in [("notes.txt", "mine"), ("log", "mine"), ("FORMAT", "eventlets 2\nand more\n")] {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(name), text).unwrap();
        refusal(Folder::open(directory.path(), SMALL), ErrorKind::Unsupported);
        assert_eq!(image(directory.path()), [(directory.path().join(name), text.into())]);
    }
    let volume = tempfile::tempdir().unwrap();
    fs::create_dir(volume.path().join("lost+found")).unwrap();
    open(volume.path());
}

#[test]
fn an_unfinished_creation_starts_over_but_an_unfinished_restore_does_not() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    drop(open(path));
    fs::rename(path.join("FORMAT"), path.join("FORMAT.restoring")).unwrap();
    assert!(refusal(Folder::open(path, SMALL), ErrorKind::Corrupt).contains("did not finish"));
    fs::rename(path.join("FORMAT.restoring"), path.join("FORMAT.creating")).unwrap();
    fs::remove_file(path.join("stores/version")).unwrap();
    live(&mut open(path), 0..1);
}
