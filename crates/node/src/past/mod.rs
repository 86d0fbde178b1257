//! Goes over stored history in a node of its own, on a scratch copy of the state. Nothing leaves it.

mod replay;
mod trace;

use std::sync::Arc;

use eventlets_engine::{Answer, Ask, Watch};
use eventlets_model::Millis;
use eventlets_store::{Changes, FIRST_POSITION, Folder, Frames, Log, Position, Store, View};

pub use replay::Comparison;
pub use trace::Timeline;

use crate::record::{Input, Record};
use crate::{Error, Host, Node, Notice, Result, Settings, keys};

pub struct Past<'a> {
    pub folder: &'a Arc<Folder>,
    pub settings: Settings,
    pub watch: Arc<Watch>,
    /// On the engine's clock. Without it, all that is retained.
    pub from: Option<Millis>,
    /// Whether whoever asked has gone.
    pub is_cancelled: &'a dyn Fn() -> bool,
}

struct Scratch<F> {
    store: Arc<dyn Store>,
    notice: F,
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
    /// Also returns the time at which it starts, unless that is the very beginning.
    fn open<F: FnMut(Notice<'_>)>(&self, notice: F) -> Result<(Node<Scratch<F>>, Option<Millis>)> {
        let not_after =
            self.from.map_or(Ok(0), |from| keys::checkpoint_before(&self.folder.state(), from))?;
        let past = self.folder.past(not_after)?;
        let settings =
            Settings { checkpoint_bytes: u64::MAX, checkpoint_ms: Millis::MAX, ..self.settings.clone() };
        let host = Scratch { store: past.store.clone(), notice };
        let node = Node::open(host, settings, self.watch.clone(), past.store.view(), past.position)?;
        let since = node.now().filter(|_| past.position > FIRST_POSITION);
        Ok((node, since))
    }

    fn go_on(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::Other("it was cancelled".to_owned())) } else { Ok(()) }
    }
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
