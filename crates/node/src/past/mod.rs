//! Goes over stored history in a node of its own, on a scratch copy of the state. Nothing leaves it.

mod replay;
mod tally;
mod trace;

use std::sync::Arc;

use eventlets_engine::{Answer, Ask, Watch};
use eventlets_model::Millis;
use eventlets_store::{Changes, Folder, Frames, Log, Position, Store, View};

pub use replay::{Replies, Trial};
pub use tally::Comparison;
pub use trace::Timeline;

use crate::record::{Input, Record};
use crate::{Error, Host, Node, Notice, Result, Settings, keys};

pub struct Past<'a> {
    pub settings: Settings,
    pub watch: Arc<Watch>,
    /// On the engine's clock. Without it, all that is retained.
    pub from: Option<Millis>,
    /// Where a trace ends, exclusively.
    pub to: Option<Millis>,
    /// Whether whoever asked has gone.
    pub is_cancelled: &'a dyn Fn() -> bool,
}

/// The host of a node that logs nothing.
pub struct Scratch<F> {
    pub store: Arc<dyn Store>,
    pub notice: F,
}

impl<F: FnMut(Notice<'_>)> Host for Scratch<F> {
    fn checkpoint(&mut self, _: Frames, _: Millis, changes: Changes) -> Result<View> {
        self.store.commit(&changes)?;
        Ok(self.store.view())
    }

    fn notice(&mut self, notice: Notice<'_>) {
        (self.notice)(notice);
    }
}

impl Past<'_> {
    /// The state to start from.
    fn checkpoint(&self, folder: &Arc<Folder>) -> Result<eventlets_store::Past> {
        let not_after = self.from.map_or(Ok(0), |from| keys::checkpoint_before(&folder.state(), from))?;
        Ok(folder.past(not_after)?)
    }

    /// Opens a node on a copy of the state as of `position`.
    pub fn open<F: FnMut(Notice<'_>)>(
        &self,
        store: Arc<dyn Store>,
        position: Position,
        seat: Option<(u16, u16)>,
        notice: F,
    ) -> Result<Node<Scratch<F>>> {
        let settings =
            Settings { checkpoint_bytes: u64::MAX, checkpoint_ms: Millis::MAX, ..self.settings.clone() };
        let state = (store.view(), position);
        Node::open_as(Scratch { store, notice }, settings, self.watch.clone(), state, seat)
    }

    pub fn go_on(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::Other("it was cancelled".to_owned())) } else { Ok(()) }
    }
}

/// Hands `visit` the rows that the hooks of a record read, until that says `false`.
pub fn rows_read(record: &[u8], visit: &mut dyn FnMut(Ask, Answer) -> bool) -> Result<bool> {
    Ok(Record::read(0, record)?.outcome.reads.into_iter().all(|(ask, answer)| visit(ask, answer)))
}

/// Hands `visit` every logged reply and row from `from` on, until that says `false`.
pub fn logged_replies(
    log: &Arc<Log>,
    from: Position,
    mut visit: impl FnMut(Ask, Answer) -> bool,
) -> Result<()> {
    let (mut reader, end) = (log.read(from)?, log.end());
    while let Some((position, bytes)) = reader.next()?.filter(|(position, _)| *position < end) {
        let Record { input, outcome, .. } = Record::read(position, bytes)?;
        let reply =
            if let Input::Reply { question, answer } = input { Some((question.ask, answer)) } else { None };
        if !reply.into_iter().chain(outcome.reads).all(|(ask, answer)| visit(ask, answer)) {
            break;
        }
    }
    Ok(())
}
