//! Reads the log once for all subscriptions that are *live*. One that is new, or whose queue is full, is *behind*: it keeps its
//! own place, reads on from there when it has room, and is live again once it has reached the others.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use eventlets_model::Millis;
use eventlets_model::time::DAY;
use eventlets_model::time::wall_time;
use eventlets_node::{Chronicle, Error, History, Id, Kinds, Result, decode, encoded};
use eventlets_store::{ErrorKind, Position};

use crate::follower::{Follower, Place};
use crate::matcher::Matcher;
use crate::{CURSOR, End, Host, PROGRESS, Past, Reason, Subscription};

const BYTES_PER_TURN: usize = 1 << 20;
/// A subscription that has ended can be looked at for so long.
const KEPT_MS: Millis = DAY;

pub struct Dispatcher {
    log: Arc<dyn Chronicle>,
    /// Positions mean nothing in a log of another name.
    log_name: String,
    is_arrival: bool,
    host: Arc<dyn Host>,
    /// That of the live ones.
    place: Place,
    history: Option<Box<dyn History>>,
    matcher: Matcher,
    followers: Vec<Option<Follower>>,
    slots: HashMap<String, u32>,
    free: Vec<u32>,
    behind: BTreeSet<u32>,
    /// The last that led a reading of those behind.
    leader: u32,
    /// Those that have ended, and have yet to be closed.
    ending: BTreeSet<u32>,
    /// When the statements of each live one have something due, by the engine's clock.
    dues: BTreeSet<(Millis, u32)>,
    /// When each may expire or be dropped, by the time of day.
    deadlines: BTreeSet<(Millis, u32)>,
    /// Those that have changed in this turn, and since the last checkpoint.
    touched: Vec<u32>,
    unsaved: BTreeSet<u32>,
    has_read_events: bool,
}

impl Dispatcher {
    /// `saved` is its own note, and each subscription comes with that of its progress.
    pub fn open<'a>(
        (log, log_name): (Arc<dyn Chronicle>, String),
        is_arrival: bool,
        host: Arc<dyn Host>,
        saved: Option<&[u8]>,
        subscriptions: impl Iterator<Item = (Arc<Subscription>, Option<&'a [u8]>)>,
    ) -> Result<Self> {
        let end = Id::first_at(log.end());
        let saved: Option<(String, Place)> =
            saved.map(|bytes| decode(bytes, || "the progress of subscriptions".to_owned())).transpose()?;
        let (is_moved, place) = saved
            .map_or((false, Place { cursor: end, clock: Millis::MIN }), |(name, place)| {
                (name != log_name, place)
            });
        let (matcher, followers, slots, free, behind, ending, dues, deadlines, touched, unsaved) =
            Default::default();
        let mut it = Self {
            log,
            log_name,
            is_arrival,
            host,
            place,
            history: None,
            matcher,
            followers,
            slots,
            free,
            behind,
            leader: 0,
            ending,
            dues,
            deadlines,
            touched,
            unsaved,
            has_read_events: is_moved,
        };
        subscriptions.for_each(|(subscription, saved)| it.add(subscription, saved));
        if is_moved {
            it.relocate(end);
        }
        Ok(it)
    }

    /// After a move into a cluster or out of one, each finds its place in the new log by the clock.
    fn relocate(&mut self, end: Id) {
        for slot in Vec::from_iter(self.slots.values().copied()) {
            self.fall_behind(slot);
            let Some(follower) = self.followers[slot as usize].as_mut().filter(|it| !it.is_closed) else {
                continue;
            };
            {
                // What was delivered since the checkpoint may not be in this log, and its numbers must not be used again.
                let mut queue = follower.subscription.queue();
                queue.produced = queue.produced.max(queue.delivered);
            }
            let had_past = follower.past.filter(|_| follower.place.clock == Millis::MIN);
            let clock = follower
                .place
                .clock
                .max(follower.terms.clock.filter(|_| follower.past.is_none()).unwrap_or(Millis::MIN));
            follower.past = Some(Past {
                until: end,
                ..had_past.unwrap_or(Past { since: clock + 1, until: end, is_by_clock: true })
            });
            follower.place.cursor = Id::first_at(self.log.start());
            follower.subscription.change(|terms| {
                terms.end.as_mut().filter(|it| it.until != Id::default()).map(|it| it.until = end).is_some()
            });
        }
        self.place.cursor = end;
    }

    fn add(&mut self, subscription: Arc<Subscription>, saved: Option<&[u8]>) {
        let slot = self.free.pop().unwrap_or(self.followers.len() as u32);
        self.followers.resize_with(self.followers.len().max(slot as usize + 1), || None);
        self.slots.insert(subscription.id.clone(), slot);
        let follower = Follower::new(subscription, saved, slot, &mut self.matcher);
        let stands_still = follower.subscription.rights.is_none();
        self.behind.extend((!follower.is_live && !follower.is_closed).then_some(slot));
        self.followers[slot as usize] = Some(follower);
        if stands_still {
            self.fall_behind(slot);
        }
        self.take_terms(slot);
    }

    /// One that is new, has other terms or has been removed.
    pub fn update(&mut self, subscription: Arc<Subscription>) {
        match (self.slots.get(&subscription.id).copied(), subscription.is_removed()) {
            (None, false) => {
                // While there is none, the log is not read.
                if self.matcher.is_empty() {
                    (self.place.cursor, self.history, self.has_read_events) =
                        (Id::first_at(self.log.end()), None, true);
                }
                self.add(subscription, None);
            }
            (Some(slot), false) => self.take_terms(slot),
            (Some(slot), true) => {
                self.retire(slot);
                self.slots.remove(&subscription.id);
                self.followers[slot as usize] = None;
                self.free.push(slot);
            }
            (None, true) => {}
        }
    }

    fn take_terms(&mut self, slot: u32) {
        let Some(follower) = &mut self.followers[slot as usize] else { return };
        follower.terms = follower.subscription.terms();
        let (end, expires) = (follower.terms.end.as_ref(), follower.terms.expires);
        self.ending.extend(end.filter(|_| !follower.is_closed).map(|_| slot));
        self.deadlines.extend(end.map(|end| end.time + KEPT_MS).or(expires).map(|time| (time, slot)));
        self.touched.push(slot);
    }

    fn retire(&mut self, slot: u32) {
        self.matcher.remove(slot);
        [&mut self.behind, &mut self.ending].into_iter().for_each(|set| _ = set.remove(&slot));
    }

    fn fall_behind(&mut self, slot: u32) {
        let Some(follower) = self.followers[slot as usize].as_mut().filter(|it| it.is_live && !it.is_closed)
        else {
            return;
        };
        follower.place = Place {
            cursor: follower.place.cursor.max(self.place.cursor),
            clock: follower.place.clock.max(self.place.clock),
        };
        follower.is_live = false;
        self.behind.insert(slot);
        self.touched.push(slot);
    }

    /// Retention should spare the log from here on.
    pub fn position(&self) -> Position {
        if self.matcher.is_empty() { Position::MAX } else { self.place.cursor.position }
    }

    /// The earliest clock at which a statement has something due.
    pub fn next_due(&self) -> Millis {
        self.dues.first().map_or(Millis::MAX, |(due, _)| *due)
    }

    /// Takes one turn, and says whether there is more to do. `now` is a clock that the engine had reached before this call.
    pub fn work(&mut self, now: Option<Millis>) -> Result<bool> {
        let end = self.log.end();
        self.reap(Id::first_at(end));
        let is_caught_up = self.matcher.is_empty() || self.read_live(end)?;
        self.settle();
        self.fire(now.filter(|_| is_caught_up).map_or(self.place.clock, |now| now.max(self.place.clock)));
        let has_led = self.read_behind()?;
        self.settle();
        self.close_ended();
        Ok(!is_caught_up || has_led)
    }

    /// Ends those that have expired, and drops those that ended long ago.
    fn reap(&mut self, until: Id) {
        let now = wall_time();
        while let Some((_, slot)) = self.deadlines.first().copied().filter(|(time, _)| *time <= now) {
            self.deadlines.pop_first();
            let Some(Follower { subscription, .. }) = &self.followers[slot as usize] else { continue };
            if subscription.terms().end.as_ref().is_some_and(|end| end.time + KEPT_MS <= now) {
                subscription.remove();
                continue;
            }
            subscription.change(|terms| {
                let expired = terms.expires.filter(|&time| time <= now && terms.end.is_none());
                expired
                    .map(|time| {
                        terms.end = Some(End {
                            reason: Reason::Expired,
                            detail: "it has expired".to_owned(),
                            time,
                            until,
                        })
                    })
                    .is_some()
            });
            self.take_terms(slot);
        }
    }

    /// Reads on from `place` for a group of those behind, or else for the live ones. One that has to stop leaves it.
    fn read(
        &mut self,
        history: &mut dyn History,
        place: &mut Place,
        end: Id,
        group: &mut Option<BTreeSet<u32>>,
    ) -> Result<()> {
        let (Self { matcher, followers, touched, behind, is_arrival, has_read_events, .. }, mut bytes) =
            (self, 0);
        while bytes < BYTES_PER_TURN
            && place.cursor < end
            && group.as_ref().is_none_or(|group| !group.is_empty())
        {
            let read = history.read_record(&mut |entry| {
                (place.clock, *has_read_events) = (place.clock.max(entry.clock), true);
                matcher.find(entry.event, |slot, matches| {
                    let Some(follower) = &mut followers[slot as usize] else { return };
                    if group.as_ref().map_or(follower.is_live, |group| group.contains(&slot))
                        && matches()
                        && follower.wants(&entry, *is_arrival)
                    {
                        touched.extend((touched.last() != Some(&slot)).then_some(slot));
                        if !follower.take(&entry, place.clock.max(follower.place.clock)) {
                            follower.is_live = false;
                            behind.insert(slot);
                            group.iter_mut().for_each(|group| _ = group.remove(&slot));
                        }
                    }
                });
                true
            });
            let Some(size) = read? else { break };
            (bytes, place.cursor) = (bytes + size + 64, history.cursor());
        }
        Ok(())
    }

    /// Says whether it has reached `end`.
    fn read_live(&mut self, end: Position) -> Result<bool> {
        let mut place = self.place;
        let mut history = self.history.take().unwrap_or_else(|| self.log.history(place.cursor, Kinds::Both));
        let read = self.read(&mut *history, &mut place, Id::first_at(end), &mut None);
        self.place = place;
        match read {
            Ok(()) => self.history = Some(history),
            Err(error) if is_gone(&error) => {
                Vec::from_iter(self.slots.values().copied())
                    .into_iter()
                    .for_each(|slot| self.fall_behind(slot));
                self.place.cursor = Id::first_at(end);
            }
            Err(error) => return Err(error),
        }
        Ok(self.place.cursor.position >= end)
    }

    /// The next of those behind that has room reads on, and takes along all that it passes. Says whether there was one.
    fn read_behind(&mut self) -> Result<bool> {
        let place_of = |slot: &u32| {
            let Follower { subscription, place, .. } = self.followers[*slot as usize].as_ref()?;
            (subscription.rights.is_some() && subscription.queue().has_ample_room())
                .then_some((*slot, *place))
        };
        let ready: Vec<_> = self.behind.iter().filter_map(place_of).collect();
        let Some(&(leader, mut place)) = ready.iter().find(|(slot, _)| *slot > self.leader).or(ready.first())
        else {
            return Ok(false);
        };
        let mut group =
            Some(ready.iter().filter(|(_, its)| its.cursor >= place.cursor).map(|(slot, _)| *slot).collect());
        self.leader = leader;
        match self.read(
            &mut *self.log.history(place.cursor, Kinds::Both),
            &mut place,
            self.place.cursor,
            &mut group,
        ) {
            Err(error) if is_gone(&error) => {
                let detail = "retention has dropped events that it had yet to get".to_owned();
                self.followers[leader as usize]
                    .iter()
                    .for_each(|it| _ = it.subscription.end(Reason::HistoryGone, detail.clone(), wall_time()));
                self.take_terms(leader);
                return Ok(true);
            }
            other => other?,
        }
        for slot in group.unwrap_or_default() {
            let Some(follower) = &mut self.followers[slot as usize] else { continue };
            if follower.place.cursor < place.cursor {
                follower.place = Place { cursor: place.cursor, clock: place.clock.max(follower.place.clock) };
            }
            if follower.place.cursor >= self.place.cursor {
                (follower.is_live, follower.due) = (true, Millis::MIN);
                self.behind.remove(&slot);
                self.dues.insert((Millis::MIN, slot));
            }
            self.touched.push(slot);
        }
        Ok(true)
    }

    /// Lets the statements of the live ones reach the clock.
    fn fire(&mut self, clock: Millis) {
        let due = Vec::from_iter(self.dues.range(..=(clock, u32::MAX)).copied());
        for (time, slot) in due {
            self.dues.remove(&(time, slot));
            let Some(follower) = self.followers[slot as usize]
                .as_mut()
                .filter(|it| it.is_live && !it.is_closed && it.due == time)
            else {
                continue;
            };
            let clock = clock.min(follower.terms.expires.filter(|_| self.is_arrival).unwrap_or(clock));
            if !follower.may_start(clock) {
                follower.due = follower.terms.clock.unwrap_or(Millis::MIN + 1);
                self.dues.insert((follower.due, slot));
                continue;
            }
            follower.due = Millis::MAX;
            self.touched.push(slot);
            if !follower.pass_time(clock) {
                self.fall_behind(slot);
            }
        }
    }

    /// Sees to all that follows from what has been done to some.
    fn settle(&mut self) {
        let mut touched = std::mem::take(&mut self.touched);
        touched.sort_unstable();
        touched.dedup();
        for slot in touched {
            let Some(follower) = &mut self.followers[slot as usize] else { continue };
            follower.report_failure();
            self.ending.extend(follower.terms.end.as_ref().filter(|_| !follower.is_closed).map(|_| slot));
            if follower.is_live && follower.next_due() < follower.due {
                self.dues.remove(&(follower.due, slot));
                follower.due = follower.next_due();
                self.dues.insert((follower.due, slot));
            }
            follower.subscription.queue().is_behind = !follower.is_live && !follower.is_closed;
            self.host.posted(&follower.subscription);
            self.unsaved.insert(slot);
        }
    }

    fn close_ended(&mut self) {
        for slot in self.ending.clone() {
            let Some(follower) = &mut self.followers[slot as usize] else { continue };
            let (terms, cursor) = (
                follower.subscription.terms(),
                follower.place.cursor.max(if follower.is_live { self.place.cursor } else { Id::default() }),
            );
            if let Some(end) = terms.end.as_ref().filter(|end| cursor >= end.until) {
                follower.close(end);
                self.retire(slot);
                self.take_terms(slot);
            }
        }
        self.settle();
    }

    /// Whether a start from the last checkpoint would have to read events again.
    pub fn has_news(&self) -> bool {
        self.has_read_events || !self.unsaved.is_empty()
    }

    /// Returns its size.
    pub fn checkpoint(&mut self) -> usize {
        let mut notes = vec![(CURSOR.to_owned(), Some(encoded(&(&self.log_name, self.place))))];
        for slot in std::mem::take(&mut self.unsaved) {
            let follower = self.followers[slot as usize].as_mut().filter(|it| !it.subscription.is_removed());
            notes.extend(follower.map(|it| (format!("{PROGRESS}{}", it.subscription.id), Some(it.save()))));
        }
        let bytes = notes.iter().flat_map(|(_, value)| value).map(Vec::len).sum();
        self.has_read_events = false;
        self.host.note(notes);
        bytes
    }
}

fn is_gone(error: &Error) -> bool {
    matches!(error, Error::Store(error) if matches!(error.kind, ErrorKind::Gone | ErrorKind::BadPosition))
}
