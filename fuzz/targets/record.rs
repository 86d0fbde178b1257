//! A record of a server's log, read as history.

use eventlets_node::{Chronicle, Id, Kinds};

use crate::support::logs;
pub use crate::support::logs::records_of_a_server as seeds;

pub fn run(input: &[u8]) -> Option<()> {
    let log = logs::log_of(&[input]);
    // From the second event on, the first is skipped without being decoded.
    let read = |index| {
        log.history(Id { position: log.start(), index }, Kinds::Both).read_record(&mut |entry| {
            entry.write(&mut Vec::new());
            entry.output.inspect(|output| _ = output.key().to_string());
            true
        })
    };
    read(1).and(read(0)).ok().map(drop)
}
