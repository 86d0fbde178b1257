//! Lets the fuzzer read any message of the log, as each node does.

use bytes::Bytes;
use eventlets_model::Block;
use eventlets_node::{Clock, Received, encoded};

use crate::compression::compress;
use crate::entry::{Checkpoint, Closing, Entry, Header, Message, Profile, Progress, Work};

/// `None` if it cannot be read.
pub fn read(payload: &[u8]) -> Option<()> {
    let ((header, body), mut entries) = (Header::read(&Bytes::copy_from_slice(payload), 1).ok()?, Vec::new());
    let bytes = Message::read_entries(&body, 1, &mut entries).ok()?;
    let message = Message { position: 1, time: 0, author: header.author, bytes, entries, part: None };
    let _ = (message.is_epoch(), message.clock_after(Clock::Event, None));
    let _ = message.receipts(Some(0), 2, |_| true).count();
    for (first, received, _) in message.batches(None) {
        received.decode_all(first, &mut Block::default()).ok()?;
    }
    for (first, _, published) in message.published() {
        for index in 0..published.parcel.count() {
            published.visit(index, first.plus(index), &mut Block::default(), &mut |_| true).ok()?;
        }
    }
    Some(())
}

/// Some to start from, plain and compressed.
pub fn messages(received: impl Fn() -> Received) -> Vec<Vec<u8>> {
    let (records, results) = (vec![vec![0].into()], Vec::new());
    let work = Work {
        partition: 0,
        progress: Progress::default(),
        start: 1,
        records,
        published: vec![Default::default()],
        results,
    };
    let entries = [
        Entry::Join(Profile { name: "a".to_owned(), url: "b".to_owned() }),
        Entry::Events(received().into()),
        Entry::Work(work),
        Entry::Stored(0, Checkpoint::default()),
        Entry::Close(Closing::Start(0)),
    ];
    let plain = entries.iter().map(encoded);
    let bodies = plain.clone().chain([compress(plain.flatten().collect())]);
    bodies.map(|body| Header::whole(1, 1).before(&body).into()).collect()
}
