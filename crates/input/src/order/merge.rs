//! Merges inputs by time. Each keeps its own order, and the earlier input wins a tie.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use eventlets_model::Millis;

use super::Held;
use crate::chunk::Mark;
use crate::source::Source;
use crate::{Chunk, Decoded, Decoder, StrayRule};

pub(super) enum Next {
    Record(Held),
    /// The next call may block: pass on what there is first.
    Wait,
    End,
}

struct Cursor {
    source: Source,
    /// Each with its own time, if it has one.
    ahead: VecDeque<(Option<Millis>, Held)>,
    clock: Option<Millis>,
    position: u64,
    has_warned: bool,
}

pub(super) struct Merge {
    cursors: Vec<Cursor>,
    /// The next record of each input, but for those in `empty`.
    heads: BinaryHeap<Reverse<Held>>,
    empty: Vec<usize>,
    decoder: Arc<Decoder>,
    rule: Option<StrayRule>,
    scratch: (Chunk, Decoded),
}

impl Merge {
    pub fn new(sources: Vec<Source>, decoder: Arc<Decoder>, rule: Option<StrayRule>) -> Self {
        let cursor =
            |source| Cursor { source, ahead: VecDeque::new(), clock: None, position: 0, has_warned: false };
        let empty = (0..sources.len()).collect();
        Self {
            cursors: sources.into_iter().map(cursor).collect(),
            heads: BinaryHeap::new(),
            empty,
            decoder,
            rule,
            scratch: Default::default(),
        }
    }

    pub fn next(&mut self) -> Next {
        while let Some(&index) = self.empty.last() {
            let cursor = &mut self.cursors[index];
            if !cursor.is_ready(self.rule) {
                if cursor.source.is_live() && !std::mem::replace(&mut cursor.has_warned, true) {
                    return Next::Wait;
                }
                cursor.has_warned = false;
                if cursor.refill(&self.decoder, &mut self.scratch) {
                    continue;
                }
            }
            self.heads.extend(cursor.take(self.rule).map(Reverse));
            self.empty.pop();
        }
        let Some(Reverse(held)) = self.heads.pop() else { return Next::End };
        self.empty.push(held.frame.source as usize);
        Next::Record(held)
    }
}

impl Cursor {
    /// Whether there is a record, and its successor if that decides about it.
    fn is_ready(&self, rule: Option<StrayRule>) -> bool {
        let Some((time, _)) = self.ahead.front() else { return false };
        let is_ahead =
            rule.zip(time.zip(self.clock)).is_some_and(|(rule, (time, clock))| rule.is_ahead(time, clock));
        !is_ahead || self.ahead.len() > 100_000 || self.ahead.iter().skip(1).any(|(time, _)| time.is_some())
    }

    fn refill(&mut self, decoder: &Decoder, (chunk, decoded): &mut (Chunk, Decoded)) -> bool {
        if !self.source.read(chunk) {
            return false;
        }
        let text = chunk.text();
        for &frame in &chunk.frames {
            let bytes = chunk.bytes_of(frame);
            decoded.clear();
            decoder.plans[frame.source as usize].decode(frame, &text, decoded);
            self.position += 1;
            let held = Held { time: Millis::MIN, position: self.position, frame, bytes: bytes.to_vec() };
            self.ahead.push_back((decoded.block.last().and_then(|event| event.time()), held));
        }
        true
    }

    fn take(&mut self, rule: Option<StrayRule>) -> Option<Held> {
        let (mut time, mut held) = self.ahead.pop_front()?;
        if let (Some(rule), Some(own)) = (rule, time) {
            let mut following = self.ahead.iter().filter_map(|(time, _)| *time);
            let stray_from = match self.clock {
                None => rule.start_before(own, following),
                Some(clock) if rule.is_ahead(own, clock) => {
                    following.next().filter(|&next| !rule.is_ahead(next, clock)).map(|_| clock)
                }
                Some(_) => None,
            };
            if stray_from.is_some() {
                (time, held.frame.mark) = (stray_from, Mark::Stray);
            }
        }
        self.clock = self.clock.max(time);
        held.time = time.or(self.clock).unwrap_or(Millis::MIN);
        Some(held)
    }
}
