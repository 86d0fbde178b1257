//! Logs on a simulated disk.

use std::sync::Arc;

use eventlets_store::sim::Machine;
use eventlets_store::{Folder, Frames, Log, Options};

use super::files;
use super::seeds::{self, Seeds};

pub const SERVER_BACKUP: &str = "crates/eventlets/tests/cli/server/fixtures/v1.backup";

pub fn log_of(records: &[impl AsRef<[u8]>]) -> Arc<Log> {
    let mut opened = Machine::new(0).open(Options::default()).unwrap();
    let mut frames = Frames::at(opened.folder.log().end());
    records.iter().for_each(|record| _ = frames.push(|out| out.extend_from_slice(record.as_ref())));
    opened.writer.commit(&mut [frames]).unwrap();
    opened.folder.log().clone()
}

/// As far as they can be read.
pub fn records_of(log: &Arc<Log>) -> Seeds {
    let mut reader = log.read(log.start()).ok();
    std::iter::from_fn(|| Some(reader.as_mut()?.next().ok()??.1.to_vec())).collect()
}

pub fn records_of_a_server() -> Seeds {
    let folder = files::scratch();
    Folder::restore(&mut &seeds::file(SERVER_BACKUP)[..], folder.path()).unwrap();
    records_of(Folder::open(folder.path(), Options::default()).unwrap().folder.log())
}
