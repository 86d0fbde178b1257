//! The events in the log, received and published alike.

use std::sync::Arc;

use eventlets_engine::Trigger;
use eventlets_model::{Block, Event, Millis, Typing, json};
use eventlets_store::{Log, Position, Reader};

use crate::record::{Input, Record};
use crate::{Error, Id, Output, Result};

/// A reader may be idle for long, so it keeps no buffer that a larger record or event has grown.
const KEPT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kinds {
    Both,
    Received,
    Published,
}

pub struct Entry<'a> {
    pub id: Id,
    pub event: Event<'a>,
    /// The event's own time, or else the clock's.
    pub time: Millis,
    /// The engine's clock when it took or published the event, but for what earlier events of the batch did to that.
    pub clock: Millis,
    /// `None` for a received event.
    pub output: Option<&'a Output<'a>>,
}

impl Entry<'_> {
    /// Appends the event as JSON on one line, with `$id` and `$cause`.
    pub fn write(&self, out: &mut Vec<u8>) {
        Self::write_event(self.event, self.output.map(|output| &output.trigger), out);
    }

    /// The same for an event that has its id as its origin.
    pub fn write_event(event: Event<'_>, trigger: Option<&Trigger>, out: &mut Vec<u8>) {
        let (raw, is_ours) = (event.raw().trim_ascii(), |name: &str| {
            matches!(name, "$id" | "$cause" | "$subscription" | "$sequence" | "$score")
        });
        let fields = || event.fields().iter();
        if event.is_plain()
            && fields().len() > 0
            && !raw.contains(['\n', '\r'])
            && !fields().any(|field| is_ours(field.name()))
        {
            out.extend_from_slice(&raw.as_bytes()[..raw.len() - 1]);
            out.push(b',');
        } else {
            out.push(b'{');
            for field in fields().filter(|field| !is_ours(field.name())) {
                json::write_text(out, field.name());
                out.push(b':');
                json::write_value(out, field.value());
                out.push(b',');
            }
        }
        out.extend_from_slice(format!("\"$id\":\"{}\"", Id::from(event.origin())).as_bytes());
        if let Some(trigger) = trigger {
            out.extend_from_slice(b",\"$cause\":");
            match trigger {
                Trigger::Event(origin) => json::write_text(out, &Id::from(*origin).to_string()),
                Trigger::Hook(label) => json::write_text(out, label),
            }
        }
        out.push(b'}');
    }
}

/// A log with events in it: that of a server, or that of a cluster.
pub trait Chronicle: Send + Sync {
    /// Where retained history begins.
    fn start(&self) -> Position;

    /// All before this position is durable.
    fn end(&self) -> Position;

    /// Where a record starts, a short way before `position`. `None` if nothing before that is retained.
    fn step_back(&self, position: Position) -> Result<Option<Position>>;

    /// Starts at `cursor`, which is checked by the first read.
    fn history(&self, cursor: Id, kinds: Kinds) -> Box<dyn History>;
}

pub trait History: Send {
    /// Where reading goes on.
    fn cursor(&self) -> Id;

    fn is_at_end(&self) -> bool;

    /// Hands the events of the next record to `visit`, until that says `false`. Returns about how large the
    /// record is, or `None` at the end of the log.
    fn read_record(&mut self, visit: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<Option<usize>>;
}

impl Chronicle for Arc<Log> {
    fn start(&self) -> Position {
        Log::start(self)
    }

    fn end(&self) -> Position {
        Log::end(self)
    }

    fn step_back(&self, position: Position) -> Result<Option<Position>> {
        Ok(self.frame_before(position, 256 << 10)?)
    }

    fn history(&self, cursor: Id, kinds: Kinds) -> Box<dyn History> {
        Box::new(Records { log: self.clone(), reader: None, cursor, kinds, block: Block::default() })
    }
}

struct Records {
    log: Arc<Log>,
    /// `None` where the cursor is within a record, or after a large one.
    reader: Option<Reader>,
    cursor: Id,
    kinds: Kinds,
    block: Block,
}

impl History for Records {
    fn cursor(&self) -> Id {
        self.cursor
    }

    fn is_at_end(&self) -> bool {
        self.cursor.position >= self.log.end()
    }

    fn read_record(&mut self, visit: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<Option<usize>> {
        let size = self.visit_record(visit)?;
        if size.is_some_and(|size| size > KEPT_BYTES) {
            (self.reader, self.block) = (None, Block::default());
        }
        Ok(size)
    }
}

impl Records {
    fn visit_record(&mut self, visit: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<Option<usize>> {
        let mut reader = self.reader.take().map_or_else(|| self.log.read(self.cursor.position), Ok)?;
        let Some((position, bytes)) = reader.next()? else {
            self.reader = Some(reader);
            return Ok(None);
        };
        let (record, size) = (Record::read(position, bytes)?, Some(bytes.len()));
        let (first, received) = (self.cursor.index, record.input.event_count());
        if let Input::Events(batch) = &record.input
            && self.kinds != Kinds::Published
            && first < received
        {
            let (clock, mut rest) = (batch.timing.clock_for(None).unwrap_or(record.from), &batch.events[..]);
            let damaged =
                |error| Error::Other(format!("cannot read the log's record at {position}: {error}"));
            (0..first).try_for_each(|_| self.block.skip_stored(&mut rest)).map_err(damaged)?;
            for id in (first..received).map(|index| Id { position, index }) {
                self.block.clear();
                self.block.push_stored(&mut rest).map_err(damaged)?;
                self.block.number_from(id.into());
                self.cursor = id.successor();
                let event = self.block.event(0);
                let (time, clock) = (
                    event.time().unwrap_or(clock),
                    batch.timing.clock_for(event.time()).map_or(clock, |own| own.max(clock)),
                );
                if !visit(Entry { id, event, time, clock, output: None }) {
                    return Ok(size);
                }
            }
        }
        if self.kinds != Kinds::Received && first <= received {
            record.outcome.check_outputs(position)?;
        }
        let outputs =
            (received..).zip(record.outcome.outputs()).take_while(|_| self.kinds != Kinds::Received);
        for (index, output) in outputs.filter(|(index, _)| *index >= first) {
            let id = Id { position, index };
            self.cursor = id.successor();
            self.block.clear();
            if json::decode(&String::from_utf8_lossy(output.line), &Typing::default(), &mut self.block)
                .is_err()
            {
                continue;
            }
            self.block.number_from(id.into());
            if !visit(Entry {
                id,
                event: self.block.event(0),
                time: output.time,
                clock: output.time,
                output: Some(&output),
            }) {
                return Ok(size);
            }
        }
        self.cursor = Id::first_at(reader.position());
        self.reader = Some(reader);
        Ok(size)
    }
}
