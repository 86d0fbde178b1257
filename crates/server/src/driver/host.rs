//! What the node hands to the server.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use eventlets_engine::Target;
use eventlets_model::Millis;
use eventlets_node::{Error, Host, Notice, Result};
use eventlets_store::{Changes, Folder, Frames, View};

use super::disk::{Checkpoint, Commit, Disk, Release};
use crate::notices::Notices;

pub(crate) struct ServerHost {
    folder: Arc<Folder>,
    disk: Disk,
    releases: Vec<Release>,
    /// Tells of the end of the checkpoint that is being stored.
    storing: Option<Receiver<()>>,
    /// The services and tables that have new questions.
    pub(super) asked: BTreeSet<(Target, String)>,
    notices: Notices,
}

impl ServerHost {
    pub fn new(folder: Arc<Folder>, disk: Disk) -> Self {
        Self {
            folder,
            disk,
            releases: Vec::new(),
            storing: None,
            asked: BTreeSet::new(),
            notices: Notices::default(),
        }
    }

    pub fn once_synced(&mut self, release: impl FnOnce() + Send + 'static) {
        self.releases.push(Box::new(release));
    }

    /// If the writer has failed, it has said why.
    pub fn commit(&mut self, frames: Frames) {
        if !frames.is_empty() || !self.releases.is_empty() {
            let _ = self.disk.commits.send(Commit { frames, releases: std::mem::take(&mut self.releases) });
        }
    }

    pub fn await_checkpoint(&mut self) -> Result<()> {
        let stored = self.storing.take().map_or(Ok(()), |storing| storing.recv());
        stored.map_err(|_| Error::Other("a checkpoint could not be stored".to_owned()))
    }

    /// The state without the changes laid over it, once the store has them.
    pub fn finished_checkpoint(&mut self) -> Option<View> {
        self.storing.take_if(|storing| storing.try_recv().is_ok()).map(|_| self.folder.state())
    }
}

impl Host for ServerHost {
    fn checkpoint(&mut self, frames: Frames, wall: Millis, changes: Changes) -> Result<View> {
        self.await_checkpoint()?;
        let (changes, (done, storing)) = (Arc::new(changes), sync_channel(1));
        let view = self.folder.state().with(changes.clone());
        let (checkpoint, checkpoints) =
            (Checkpoint { position: frames.end(), wall, changes, done }, self.disk.checkpoints.clone());
        let _ = self
            .disk
            .commits
            .send(Commit { frames, releases: vec![Box::new(move || drop(checkpoints.send(checkpoint)))] });
        self.storing = Some(storing);
        Ok(view)
    }

    fn notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Asked(question) => {
                _ = self.asked.insert((question.ask.target, question.ask.name.clone()))
            }
            other => self.notices.log(other),
        }
    }
}
