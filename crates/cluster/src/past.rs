//! Traces and replays, on any node: from the checkpoints of an anchor, and the log after it. All of it blocks.

use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask};
use eventlets_model::Millis;
use eventlets_node::{
    Action, Belongings, Comparison, Past, Replies, Settings, Timeline, Trial, Version, rehouse, rows_read,
};
use eventlets_store::{CachedStore, FIRST_POSITION, Store};

use crate::directory::Anchor;
use crate::entry::{Entry, Message};
use crate::history::Messages;
use crate::partition::{Replica, fetch};
use crate::repository::reference_to;
use crate::session::Session;
use crate::{Cluster, Error, Result};

impl Session {
    /// The latest whose clock is before `from`, or else the first.
    fn anchor_before(&self, from: Option<Millis>) -> Anchor {
        let directory = self.directory.read();
        let latest = directory.is_stored().then(|| directory.latest());
        let is_before = |anchor: &&Anchor| from.is_some() && anchor.checkpoints[0].clock < from;
        directory.anchors.iter().chain(&latest).rfind(is_before).unwrap_or(&directory.anchors[0]).clone()
    }

    /// Hands `visit` the messages after a position and before `end`, until that says `false`.
    pub(crate) fn scan(
        &self,
        after: u64,
        end: u64,
        mut visit: impl FnMut(&Arc<Message>) -> Result<bool>,
    ) -> Result<()> {
        let mut messages = Messages::from(after + 1);
        while let Some(message) = messages.next(self)?.filter(|message| message.position < end)
            && visit(&message)?
        {}
        Ok(())
    }

    /// Joins the partitions' states into that of a single server.
    pub(crate) fn join_states(&self, anchor: &Anchor, mut belongings: Belongings) -> Result<CachedStore> {
        let kind = self.directory.read().kind;
        let views = anchor
            .checkpoints
            .iter()
            .map(|checkpoint| Ok(fetch(self, checkpoint, kind)?.view()))
            .collect::<Result<Vec<_>>>()?;
        (belongings.clock, belongings.now) = (Some(kind), anchor.checkpoints[0].clock);
        let store = self.common.cache.store()?;
        rehouse(&views, belongings, None, &store)?;
        Ok(store)
    }

    fn replies(&self, after: u64, end: u64, visit: &mut dyn FnMut(Ask, Answer) -> bool) -> Result<()> {
        // A question that moved with its partition was put twice, and only its first answer counts.
        let mut answered = std::collections::HashSet::new();
        self.scan(after, end, |message| {
            for entry in &message.entries {
                let goes_on = match entry {
                    Entry::Act { action: Action::Reply(question, answer), .. } => {
                        !answered.insert(question.id) || visit(question.ask.clone(), answer.clone())
                    }
                    Entry::Work(work) => work.records.iter().try_fold(true, |goes_on, record| {
                        Ok::<_, Error>(goes_on && rows_read(record, visit)?)
                    })?,
                    _ => true,
                };
                if !goes_on {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }
}

fn since(anchor: &Anchor, from: Option<Millis>) -> Option<Millis> {
    anchor.checkpoints[0].clock.filter(|_| anchor.mark.position > 0).max(from)
}

impl Cluster {
    fn with_repository<'a>(&self, past: &Past<'a>) -> Past<'a> {
        let settings = Settings { builder: self.common.repository.builder(), ..past.settings.clone() };
        Past {
            settings,
            watch: past.watch.clone(),
            from: past.from,
            to: past.to,
            is_cancelled: past.is_cancelled,
        }
    }

    pub fn trace(&self, past: &Past<'_>, eventlet: &str, key: &str, limit: usize) -> Result<Timeline> {
        let (session, layout, past) = (self.session(), self.current().layout, self.with_repository(past));
        let (anchor, partition, mut timeline) =
            (session.anchor_before(past.from), layout.partition_of(eventlet, key), Timeline::default());
        let checkpoint = &anchor.checkpoints[usize::from(partition)];
        let (store, seat) =
            (Arc::new(fetch(&session, checkpoint, self.clock())?), Some((partition, layout.partitions())));
        let mut node =
            past.open(store, checkpoint.position, seat, |notice| timeline.note(notice, &past, limit))?;
        node.set_focus(eventlet, key);
        let mut replica = Replica::new(partition, node, self.clock(), checkpoint);
        session.scan(checkpoint.epoch, session.log.end(), |message| {
            past.go_on()?;
            replica.follow(message)?;
            Ok(message.position % 64 != 0 || replica.node.maintain_following().map(|()| true)?)
        })?;
        drop(replica);
        timeline.since = since(&anchor, past.from);
        Ok(timeline)
    }

    /// Hands `visit` every logged reply and row, until that says `false`.
    pub fn replies(&self, visit: &mut dyn FnMut(Ask, Answer) -> bool) -> Result<()> {
        let session = self.session();
        let start = session.directory.read().history_start;
        session.replies(start - 1, session.log.end(), visit)
    }

    /// Gives the inputs to one engine with the state of all partitions. `Error::Refused` says why it cannot.
    pub fn replay(&self, past: &Past<'_>, app: Arc<App>, limit: usize) -> Result<Comparison> {
        let (session, past) = (self.session(), self.with_repository(past));
        let (anchor, directory) = (session.anchor_before(past.from), session.directory.read());
        let (start, last, end) = (anchor.mark.position, directory.settled(), directory.head.position + 1);
        let release =
            directory.releases.iter().rfind(|(since, _)| *since <= start).map(|(_, release)| release);
        let versions = Vec::from_iter(release.map(|it| {
            (
                Version { number: it.number, wall: it.wall, eventlets: Vec::new(), fingerprints: Vec::new() },
                reference_to(&it.files),
            )
        }));
        drop(directory);
        let (store, mut replies) = (
            session.join_states(&anchor, Belongings { versions, ..Belongings::default() })?,
            Replies::default(),
        );
        session.replies(start, end, &mut |ask, answer| replies.add(ask, answer))?;
        let (mut clock, mut counted_from) =
            (anchor.checkpoints[0].clock, past.from.is_none().then_some(start + 1));
        // An arrival clock had no time before its first input, and the code under trial must not start in 1970.
        let mut begin = Some((Arc::new(store), app, replies));
        let mut trial = None::<Trial<'_>>;
        session.scan(start, end, |message| {
            let arrival = message.arrival(self.clock(), clock);
            clock = message.clock_after(self.clock(), clock);
            if let Some((store, app, replies)) = begin.take_if(|_| message.is_epoch()) {
                trial = Some(
                    Trial::begin(
                        &past,
                        store,
                        (FIRST_POSITION, arrival.filter(|_| start == 0)),
                        app,
                        replies,
                    )?
                    .map_err(Error::Refused)?,
                );
            }
            let Some(trial) = &mut trial else { return Ok(true) };
            if counted_from.is_none() && message.position <= last && clock >= past.from {
                trial.count_afresh();
                counted_from = Some(message.position);
            }
            if message.position <= last {
                feed(trial, message, arrival)?;
            }
            expect(trial, message, counted_from.unwrap_or(u64::MAX)..=last)?;
            trial.refusal().map_or(Ok(true), |refusal| Err(Error::Refused(refusal)))
        })?;
        let mut comparison =
            trial.filter(|_| counted_from.is_some()).map(|trial| trial.conclude(limit)).unwrap_or_default();
        comparison.since = since(&anchor, past.from);
        Ok(comparison)
    }
}

/// In the order in which partitions take them: the events and the time, then the commands.
fn feed(trial: &mut Trial<'_>, message: &Message, arrival: Option<Millis>) -> Result<()> {
    let advance = |trial: &mut Trial<'_>, time: Option<Millis>| {
        time.filter(|&time| trial.node.now() < Some(time))
            .map_or(Ok(()), |time| trial.node.advance(time, &mut || true))?;
        trial.finish()
    };
    trial.node.set_wall(message.time);
    advance(trial, arrival)?;
    for (first, entry) in message.numbered() {
        match entry {
            Entry::Events(received) => trial.take_events(|block| received.decode_all(first, block))?,
            Entry::Advance(time) => advance(trial, Some(*time))?,
            _ => continue,
        }
        trial.finish()?;
    }
    for entry in &message.entries {
        match entry {
            Entry::Act { action: action @ (Action::Put { .. } | Action::Command { .. }), .. } => {
                _ = trial.node.act(action.clone())?
            }
            Entry::Sweep { orders, .. } => trial.sweep(orders.clone())?,
            _ => continue,
        }
        trial.finish()?;
    }
    Ok(())
}

/// Counts what the partitions published for these epochs.
fn expect(trial: &Trial<'_>, message: &Message, epochs: std::ops::RangeInclusive<u64>) -> Result<()> {
    for (_, _, published) in message.published().filter(|(.., published)| epochs.contains(&published.epoch)) {
        for index in 0..published.parcel.count() {
            Some(published.post(index)?)
                .filter(|post| post.is_output)
                .inspect(|post| trial.expect(post.output.line));
        }
    }
    for entry in &message.entries {
        if let Entry::Work(work) = entry {
            work.records.iter().try_for_each(|record| trial.expect_letters(record, &epochs))?;
        }
    }
    Ok(())
}
