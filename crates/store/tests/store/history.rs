//! Retention, and state in the past.

use eventlets_store::sim::Machine;
use eventlets_store::*;

use crate::support::*;

#[test]
fn history_goes_by_age_and_by_size_but_not_past_a_hold() {
    let mut opened = Machine::new(0).open(SMALL).unwrap();
    let log = live(&mut opened, 0..40);
    let (folder, after) = (opened.folder.clone(), |wall_ms: usize| log[2 * wall_ms + 2].0);
    let mut overtaken = folder.log().read(FIRST_POSITION).unwrap();

    folder.retain(40, Retention { age_ms: 35, bytes: u64::MAX }, u64::MAX).unwrap();
    assert_eq!(folder.log().start(), after(4));
    refusal(folder.log().read(after(3)), ErrorKind::Gone);
    refusal(overtaken.next(), ErrorKind::Gone);
    folder.retain(40, NOTHING, after(9) + 1).unwrap();
    assert_eq!(folder.log().start(), after(9));
    folder.retain(40, Retention { age_ms: i64::MAX, bytes: 2000 }, u64::MAX).unwrap();
    assert!((1700..2000 + 2 * SMALL.segment_bytes).contains(&folder.disk_bytes().0));
    opened.checkpoint = folder.log().end();
    assert_consistent(&opened, &log);
}

#[test]
fn a_past_is_exact_writable_and_holds_the_log() {
    let mut opened = Machine::new(0).open(SMALL).unwrap();
    let log = live(&mut opened, 0..20);
    let folder = &opened.folder;
    let past = folder.past(log[21].0).unwrap();
    assert_eq!(past.position, log[20].0);
    assert_eq!(contents(&past.store.view()), state_at(&log, past.position));

    folder.retain(100, NOTHING, u64::MAX).unwrap();
    assert_eq!(folder.log().start(), past.position);
    past.store.commit(&changes_of(&records(folder.log(), past.position).unwrap())).unwrap();
    assert_eq!(contents(&past.store.view()), contents(&folder.state()));
    drop(past);
    folder.retain(100, NOTHING, u64::MAX).unwrap();
    assert_eq!(folder.log().start(), folder.log().end());
}

#[test]
fn a_quiet_server_ends_up_with_no_history() {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = Folder::open(directory.path(), Options::default()).unwrap();
    let mut log = live(&mut opened, 0..5);
    let mut tail = opened.folder.log().read(opened.folder.log().end()).unwrap();
    opened.folder.retain(100, NOTHING, u64::MAX).unwrap();
    assert_eq!(opened.folder.disk_bytes().0, 0);
    assert!(image(&directory.path().join("log")).iter().map(|(_, bytes)| bytes.len()).eq([0]));
    assert!(files(&directory.path().join("deltas")).is_empty());

    log.extend(live(&mut opened, 100..101));
    assert_eq!(tail.next().unwrap().unwrap().0, log[10].0);
    drop((opened, tail));
    assert_consistent(&open(directory.path()), &log);
}

#[test]
fn a_large_past_is_on_disk_until_it_is_dropped() {
    let directory = tempfile::tempdir().unwrap();
    let folder = open(directory.path()).folder;
    for (round, value_bytes) in [10, 3 << 20, 20, 30, 2 << 20].into_iter().enumerate() {
        let mut changes = Changes::default();
        changes.put(format!("own/{round}").as_bytes(), &vec![round as u8; value_bytes]);
        changes.put(b"shared", &[round as u8]);
        folder.checkpoint(FIRST_POSITION, round as i64, &changes).unwrap();
    }
    folder.retain(2, Retention { age_ms: 0, bytes: u64::MAX }, u64::MAX).unwrap();
    let view = folder.past(FIRST_POSITION).unwrap().store.view();
    assert!(contents(&view) == contents(&folder.state()));
    assert!(!files(&directory.path().join("scratch")).is_empty());
    drop(view);
    assert!(files(&directory.path().join("scratch")).is_empty());
}
