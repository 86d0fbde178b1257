//! Runs a plan. [`State`] is all that one instance keeps, and is stored as it is declared here.
//!
//! Nothing in a step can fail once it has begun to change the state, so there is nothing to undo.

mod aggregate;
mod datum;
mod env;
mod groups;
mod index;
mod join;
mod pattern;
mod recognize;
mod results;
mod step;
mod stream;
mod subquery;
mod sums;
mod table;
mod window;
mod writer;

use eventlets_model::{Fields, Millis, Value, json};
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use datum::{Datum, Row};
pub(crate) use env::Moment;
pub(crate) use index::Index;
pub(crate) use step::{Looked, Step};

use crate::plan::{Feed, Plan};
use aggregate::Accumulator;
use groups::Groups;
use results::Pace;
use stream::Stream;

/// So many stay in the processor's cache unaided.
const FEW_KEYS: usize = 4096;

/// Counts are added up and multiplied, so one that no state can have is damage.
fn stored_count<'de, D: Deserializer<'de>>(stored: D) -> Result<usize, D::Error> {
    let count = Some(usize::deserialize(stored)?).filter(|&count| u32::try_from(count).is_ok());
    count.ok_or_else(|| serde::de::Error::custom("a count is out of range"))
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// By source. Empty before the first step, and for a statement that has no use for them.
    streams: Vec<Stream>,
    groups: Groups,
    pace: Option<Box<Pace>>,
    last_row: u64,
}

impl State {
    fn prepare(&mut self, plan: &Plan) {
        self.streams = plan.sources.iter().map(Stream::new).collect();
        for subquery in plan.subqueries.iter().filter(|subquery| subquery.is_incremental) {
            self.streams[subquery.source].accumulators =
                subquery.aggregates.iter().map(Accumulator::new).collect();
        }
    }

    /// Rebuilds what is not stored. `false` if the state is not of this plan.
    pub fn reopen(&mut self, plan: &Plan) -> bool {
        if self.streams.len() != plan.sources.len() {
            return self.streams.is_empty();
        }
        let moment = Moment::new(plan, 0, Default::default());
        self.streams.iter_mut().enumerate().for_each(|(id, stream)| stream.rebuild_indexes(id, &moment));
        true
    }

    /// How many rows, groups, values and partial matches it keeps.
    #[inline]
    pub fn len(&self) -> usize {
        let paced = self.pace.as_ref().map_or(0, |pace| pace.buffer.len());
        self.streams.iter().map(Stream::len).sum::<usize>()
            + self.groups.len()
            + self.groups.accumulated
            + paced
    }

    /// Whether a new instance would do the same from here on.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.len() == 0
            && self.pace.is_none()
            && self.streams.iter().all(|stream| stream.accumulators.is_empty())
    }

    #[inline]
    pub fn next_due(&self, plan: &Plan) -> Option<Millis> {
        let of_streams =
            self.streams.iter().zip(&plan.sources).filter_map(|(stream, source)| stream.next_due(source));
        of_streams.chain(self.pace.as_ref().and_then(|pace| pace.due)).min()
    }

    /// Whether its groups or its join are too large for the processor's cache.
    pub fn wants_foresight(&self, plan: &Plan) -> bool {
        let indexes = self.streams.iter().flat_map(|stream| &stream.indexes);
        match plan.is_direct {
            true => self.groups.len() > FEW_KEYS,
            false => plan.levels.len() > 1 && indexes.map(Index::key_count).sum::<usize>() > FEW_KEYS,
        }
    }

    pub fn foresee<'e>(&self, plan: &Plan, events: impl Iterator<Item = Fields<'e>>) {
        let moment = Moment::new(plan, 0, Default::default());
        if plan.is_direct {
            let key = |event| env::Env { event: Some(event), ..moment.bare() }.key(&plan.groups);
            self.groups.warm(events.map(key));
        } else {
            join::foresee(moment.with(&self.streams), &events.collect::<smallvec::SmallVec<[_; 32]>>());
        }
    }

    pub fn held_bytes(&self) -> usize {
        let of_streams = self.streams.iter().map(Stream::held_bytes).sum::<usize>();
        size_of::<Self>() + 160 * self.len() + of_streams + self.groups.held_bytes()
    }

    /// Appends a summary as JSON: the aggregates if there is just one group, and how much is kept.
    pub fn show(&self, plan: &Plan, out: &mut Vec<u8>) {
        let (moment, groups) = (Moment::new(plan, 0, Default::default()), self.groups.in_order());
        let mut members = Vec::new();
        match groups[..] {
            [(_, group)] => members.extend(
                plan.aggregates
                    .iter()
                    .zip(&group.accumulators)
                    .map(|(aggregate, each)| (aggregate.label.clone(), each.value(&moment.bare()))),
            ),
            _ if plan.groups.is_empty() => {}
            _ => members.push(("$groups".to_owned(), Value::Int(groups.len() as i64))),
        }
        for (stream, source) in self
            .streams
            .iter()
            .zip(&plan.sources)
            .filter(|(stream, source)| stream.len() > 0 && !matches!(source.feed, Feed::Attached))
        {
            members.push((format!("${}", source.name), Value::Int(stream.len() as i64)));
        }
        out.push(b'{');
        for (name, value) in members {
            json::write_text(out, &name);
            out.push(b':');
            json::write_value(out, value);
            out.push(b',');
        }
        json::close(out, b'}');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_count_that_cannot_be_is_refused() {
        let reads = |count| {
            let mut state = State::default();
            state.groups.accumulated = count;
            postcard::from_bytes::<State>(&postcard::to_allocvec(&state).unwrap()).is_ok()
        };
        assert_eq!([5_000_000, usize::MAX].map(reads), [true, false]);
    }
}
