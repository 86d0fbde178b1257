//! Gives each event its position and the clock at which it is delivered.

use std::collections::VecDeque;

use eventlets_input::StrayRule;
use eventlets_model::time::INSTANTS;
use eventlets_model::{Event, Millis};

use crate::batch::Batch;
use crate::{ClockMove, ClockTarget, Timing};

pub(crate) struct Sequencer {
    rule: StrayRule,
    /// `None` until an event has had a time.
    clock: Option<Millis>,
    /// One event, far ahead, whose successor is not known yet.
    undecided: Option<Batch>,
    moves: VecDeque<ClockMove>,
    pub timing: Timing,
}

impl Sequencer {
    pub fn new(rule: StrayRule, moves: &[ClockMove]) -> Self {
        Self { rule, clock: None, undecided: None, moves: moves.to_vec().into(), timing: Timing::default() }
    }

    /// Takes batches in input order, and hands them on in that order once their clocks are known.
    pub fn push(&mut self, mut batch: Batch, ready: &mut impl FnMut(Batch)) {
        if !batch.decoded.block.is_empty() {
            self.decide(batch.decoded.block.events().find_map(Event::time), ready);
        }
        if !self.set_clocks(&mut batch, None) {
            self.undecided = Some(batch.split_off_last());
        }
        ready(batch);
    }

    pub fn finish(&mut self, ready: &mut impl FnMut(Batch)) {
        self.decide(None, ready);
        if !self.moves.is_empty() {
            self.make_moves_before(u64::MAX);
            ready(Batch {
                first_position: self.timing.events,
                closing_clock: self.clock,
                ..Batch::default()
            });
        }
    }

    fn make_moves_before(&mut self, line: u64) {
        while let Some(ClockMove { to, .. }) = self.moves.pop_front_if(|next| next.line < line) {
            self.clock = self.clock.max(Some(match to {
                ClockTarget::Instant(time) => time,
                ClockTarget::Ahead(span) => self.clock.unwrap_or(0).saturating_add(span).min(*INSTANTS.end()),
            }));
        }
    }

    /// Lets the undecided event go, given the time of its successor if it has one.
    fn decide(&mut self, successor: Option<Millis>, ready: &mut impl FnMut(Batch)) {
        if let Some(mut batch) = self.undecided.take() {
            self.set_clocks(&mut batch, Some(successor));
            ready(batch);
        }
    }

    /// `false` if the last event has to wait, as `after_last` does not tell its successor.
    fn set_clocks(&mut self, batch: &mut Batch, after_last: Option<Option<Millis>>) -> bool {
        batch.first_position = self.timing.events;
        batch.clocks.clear();
        batch.strays.clear();
        let mut is_whole = true;
        while is_whole && batch.clocks.len() < batch.decoded.block.len() {
            let is_plain = batch.decoded.strays.is_empty() && self.moves.is_empty();
            if let Some(clock) = self.clock.as_mut().filter(|_| is_plain) {
                // Most events move the clock a little, and need no second look.
                let times = batch.decoded.block.events_from(batch.clocks.len()).map_while(Event::time);
                let is_next = |&time: &Millis| {
                    *clock <= time && !self.rule.is_ahead(time, *clock) && {
                        *clock = time;
                        true
                    }
                };
                batch.clocks.extend(times.take_while(is_next));
            }
            is_whole =
                batch.clocks.len() == batch.decoded.block.len() || self.set_next_clock(batch, after_last);
        }
        self.timing.events += batch.clocks.len() as u64;
        is_whole
    }

    fn set_next_clock(&mut self, batch: &mut Batch, after_last: Option<Option<Millis>>) -> bool {
        let (block, index) = (&batch.decoded.block, batch.clocks.len());
        let event = block.event(index);
        self.make_moves_before(event.origin().line);
        let mut following = block.events_from(index + 1).filter_map(Event::time);
        let stray_at = match (event.time(), self.clock) {
            (None, _) => None,
            (Some(time), None) => self.rule.start_before(time, following),
            (Some(_), Some(clock)) if batch.decoded.strays.binary_search(&index).is_ok() => Some(clock),
            (Some(time), Some(clock)) if !self.rule.is_ahead(time, clock) => None,
            _ if index + 1 == block.len() && after_last.is_none() => return false,
            (_, Some(clock)) => following
                .next()
                .or(after_last.flatten())
                .filter(|&next| !self.rule.is_ahead(next, clock))
                .map(|_| clock),
        };
        match (event.time(), stray_at) {
            (Some(time), Some(clock)) => {
                self.clock = Some(clock);
                self.timing.strays += 1;
                batch.strays.push((event.origin(), time, clock));
            }
            (Some(time), None) => self.move_clock(time, event),
            (None, _) => self.timing.untimed += 1,
        }
        batch.clocks.push(self.clock.unwrap_or(0));
        true
    }

    #[inline]
    fn move_clock(&mut self, time: Millis, event: Event<'_>) {
        match self.clock {
            Some(clock) if time < clock => {
                self.timing.late += 1;
                self.timing.first_late.get_or_insert(event.origin());
                self.timing.worst_lateness = self.timing.worst_lateness.max(clock - time);
            }
            _ => self.clock = Some(time),
        }
    }
}
