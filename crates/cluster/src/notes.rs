//! The notes are kept by the first partition. Only its owner writes them, and other nodes send it their errands.

use std::sync::Arc;

use eventlets_model::Block;
use eventlets_node::{Action, Notes, Offsets};

use crate::entry::Entry;
use crate::outbox::Guard;
use crate::queries::{Query, Question};
use crate::{Cluster, Duty, Error, Result};

const HOME: u16 = 0;
/// No source has this name, so it never has offsets.
const WRITER: &str = "";

impl Cluster {
    /// `None` unless this node is to write the notes.
    pub fn duty_of_notes(&self) -> Option<Duty> {
        self.duty_at(HOME)
    }

    /// Tells its log from that of another cluster that came of the same server.
    pub fn origin(&self) -> u64 {
        self.session().directory.read().origin.unwrap_or(0)
    }

    pub async fn notes(&self, Duty { session, .. }: &Duty) -> Result<Notes> {
        let after = session.directory.read().last_epoch;
        session.unless_over(session.ask(HOME, after, &Query::Notes)).await
    }

    /// Logs both or neither, for as long as the partition is here.
    pub async fn note(&self, Duty { session, .. }: &Duty, notes: Notes, mut events: Block) -> Result<()> {
        loop {
            let (block, version, received) = self.prepare(events).into_parts();
            let note = Entry::Act {
                request: 0,
                partition: HOME,
                eventlet: String::new(),
                action: Action::Note(notes.clone()),
            };
            let entries = Vec::from_iter(
                [note].into_iter().chain((!block.is_empty()).then(|| Entry::Events(Arc::new(received)))),
            );
            let guard =
                Guard { version: Some(version), source: Some((HOME, WRITER.to_owned(), Offsets::new())) };
            if session.write_guarded(&entries, guard).await?.is_some() {
                return Ok(());
            }
            let present = session.directory.read().version();
            if present == version {
                return Err(Error::Unavailable("another node has taken the registry over".to_owned()));
            }
            session.unless_over(async { Ok(self.common.repository.at_least(present).await) }).await?;
            events = block;
        }
    }

    /// One attempt to reach the host of the node that writes the notes. Without an answer it may or may not have been done.
    pub async fn send_errand(&self, errand: Vec<u8>) -> Result<Vec<u8>> {
        let session = self.session();
        let send = async {
            let owner = session.until(|directory| directory.seats[usize::from(HOME)].owner).await;
            session.ask_node(owner, Question::Errand(errand.into())).await?.ok_or_else(|| {
                Error::Unavailable("the node that has the registry did not answer; what it was asked may or may not have been done".to_owned())
            })
        };
        session.patiently("the node that has the registry", send).await
    }
}
