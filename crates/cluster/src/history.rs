//! The events in the cluster's log, received and published alike.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_model::Block;
use eventlets_node::{Chronicle, Entry, History, Id, Kinds};
use eventlets_store::{ErrorKind, Position};

use crate::entry::{self, Message};
use crate::session::Session;
use crate::{Cluster, Result};

/// Reads the log in order, on a thread that may block.
pub(crate) struct Messages {
    next: Position,
    ahead: VecDeque<Arc<Message>>,
    size: usize,
}

impl Messages {
    pub fn from(next: Position) -> Self {
        Self { next, ahead: VecDeque::new(), size: usize::MAX }
    }

    /// `None` at the end.
    pub fn next(&mut self, session: &Session) -> Result<Option<Arc<Message>>> {
        if self.ahead.is_empty() {
            let fetch = || {
                session
                    .common
                    .runtime
                    .block_on(session.patiently("JetStream", session.log.read(self.next, self.size)))
            };
            // Those in memory are taken one by one, so that an idle reader keeps none alive.
            self.ahead = session.log.recent(self.next, 1).map_or_else(fetch, Ok)?.into();
        }
        Ok(self
            .ahead
            .pop_front()
            .inspect(|message| (self.next, self.size) = (message.position + 1, message.bytes)))
    }
}

impl Cluster {
    pub fn chronicle(self: &Arc<Self>) -> Arc<dyn Chronicle> {
        Arc::new(Annals(self.clone()))
    }
}

#[derive(Clone)]
struct Annals(Arc<Cluster>);

impl Chronicle for Annals {
    fn start(&self) -> Position {
        self.0.session().directory.read().history_start
    }

    fn end(&self) -> Position {
        self.0.session().log.end()
    }

    fn step_back(&self, position: Position) -> eventlets_node::Result<Option<Position>> {
        let (start, position) = (self.start().max(1), position.min(self.end()));
        Ok((position > start).then(|| position.saturating_sub(32).max(start)))
    }

    fn history(&self, cursor: Id, kinds: Kinds) -> Box<dyn History> {
        Box::new(Events {
            annals: self.clone(),
            messages: Messages::from(cursor.position),
            current: None,
            cursor,
            kinds,
            block: Block::default(),
        })
    }
}

struct Events {
    annals: Annals,
    messages: Messages,
    /// The message that the cursor is within.
    current: Option<Arc<Message>>,
    cursor: Id,
    kinds: Kinds,
    block: Block,
}

impl History for Events {
    fn cursor(&self) -> Id {
        self.cursor
    }

    fn is_at_end(&self) -> bool {
        self.cursor.position >= self.annals.end()
    }

    fn read_record(
        &mut self,
        visit: &mut dyn FnMut(Entry<'_>) -> bool,
    ) -> eventlets_node::Result<Option<usize>> {
        let (position, session) = (self.cursor.position, self.annals.0.session());
        if position == 0 || position > session.log.end() || position < self.annals.start() {
            let kind = if position == 0 || position > session.log.end() {
                ErrorKind::BadPosition
            } else {
                ErrorKind::Gone
            };
            return Err(eventlets_store::Error::new(
                kind,
                format!("the cluster's log has no message {position}"),
            )
            .into());
        }
        let Some(message) =
            self.current.take().map_or_else(|| self.messages.next(&session), |current| Ok(Some(current)))?
        else {
            return Ok(None);
        };
        let mut published = message.published().peekable();
        let (start, size) = (self.cursor, Some(message.bytes + 1024));
        let mut each =
            |first: Id,
             count: u32,
             read: &mut dyn FnMut(u32, Id, &mut Block) -> eventlets_node::Result<bool>| {
                for index in start.index.saturating_sub(first.index)..count {
                    self.cursor = first.plus(index + 1);
                    if !read(index, first.plus(index), &mut self.block)? {
                        return Ok(false);
                    }
                }
                Ok::<_, eventlets_node::Error>(true)
            };
        for batch in message
            .numbered()
            .filter_map(|(first, entry)| {
                if let entry::Entry::Events(received) = entry { Some(Some((first, received))) } else { None }
            })
            .chain([None])
        {
            let mut goes_on = true;
            while let Some((first, _, events)) =
                published.next_if(|(first, ..)| goes_on && batch.is_none_or(|(next, _)| *first < next))
            {
                goes_on = self.kinds == Kinds::Received
                    || each(first, events.parcel.count(), &mut |index, id, block| {
                        events.visit(index, id, block, visit)
                    })?;
            }
            if let Some((first, events)) = batch.filter(|_| goes_on && self.kinds != Kinds::Published) {
                goes_on = each(first, events.parcel.count(), &mut |index, id, block| {
                    events.visit(index, id, block, visit)
                })?;
            }
            if !goes_on {
                self.current = Some(message.clone());
                return Ok(size);
            }
        }
        self.cursor = Id::first_at(position + 1);
        Ok(size)
    }
}
