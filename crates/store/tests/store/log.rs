//! Writing and reading frames.

use std::{fs, thread};

use eventlets_store::sim::Machine;
use eventlets_store::*;

use crate::support::*;

#[test]
fn a_reader_follows_a_writer_across_segments() {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = open(directory.path());
    let mut reader = opened.folder.log().read(FIRST_POSITION).unwrap();
    assert!(reader.next().unwrap().is_none());
    let payload = |index: usize| vec![index as u8; if index == 50 { 600_000 } else { index }];
    let writer =
        thread::spawn(move || (0..100).for_each(|i| drop(append(&mut opened, &[&payload(i)]).unwrap())));
    let mut count = 0;
    while count < 100 {
        let has_finished = writer.is_finished();
        match reader.next().unwrap() {
            Some((_, read)) => {
                assert_eq!(read, payload(count));
                count += 1;
            }
            None => assert!(!has_finished),
        }
    }
    writer.join().unwrap();
}

#[test]
fn only_the_start_of_a_frame_is_a_position() {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = open(directory.path());
    let mut log = append(&mut opened, &[b"first", b""]).unwrap();
    let real_frames = fs::read(&files(&directory.path().join("log"))[0]).unwrap();
    log.extend(append(&mut opened, &[&real_frames, &[0xff; 400]]).unwrap());
    log.extend(append(&mut opened, &[&[0; 100]]).unwrap());
    let end = opened.folder.log().end();
    for position in (0..end + 50).chain([u64::MAX]) {
        let read = records(opened.folder.log(), position);
        match log.iter().position(|record| record.0 == position) {
            Some(index) => assert_eq!(read.unwrap(), log[index..]),
            None if position == end => assert_eq!(read.unwrap(), []),
            None => drop(refusal(read, ErrorKind::BadPosition)),
        }
    }
}

#[test]
fn stepping_back_finds_frames_only_and_reaches_the_start() {
    let directory = tempfile::tempdir().unwrap();
    let mut opened = open(directory.path());
    let mut records = append(&mut opened, &[b"first", b""]).unwrap();
    let real_frames = fs::read(&files(&directory.path().join("log"))[0]).unwrap();
    for size in [0, 1, 70_000, 3, 20_000, 5] {
        records.extend(append(&mut opened, &[&real_frames, &vec![0; size]]).unwrap());
    }
    let (log, positions) = (opened.folder.log(), Vec::from_iter(records.iter().rev().map(|record| record.0)));
    let walk = |distance| -> Vec<_> {
        let back = |position| log.frame_before(position, distance).unwrap();
        std::iter::successors(back(u64::MAX), |&position| back(position)).collect()
    };
    assert_eq!(walk(0), positions);
    for distance in [100, 30_000, u64::MAX] {
        assert!(walk(distance).iter().all(|position| positions.contains(position)));
        assert_eq!(walk(distance).last(), Some(&FIRST_POSITION));
    }
}

#[test]
fn misplaced_frames_and_checkpoints_are_refused_and_do_no_harm() {
    let mut opened = Machine::new(0).open(SMALL).unwrap();
    live(&mut opened, 0..1);
    let second = append(&mut opened, &[b"record"]).unwrap()[0].0;
    let end = opened.folder.log().end();
    let mut frames = Frames::at(end + 1);
    frames.push(|_| {});
    refusal(opened.writer.commit(&mut [frames]), ErrorKind::BadPosition);
    for position in [FIRST_POSITION, second + 1, end + 1] {
        refusal(opened.folder.checkpoint(position, 0, &Changes::default()), ErrorKind::BadPosition);
    }
    opened.writer.commit(&mut [Frames::default()]).unwrap();
    live(&mut opened, 1..2);
}
