//! Compares what other code publishes with what was published.

use std::collections::{BTreeMap, HashMap};

use eventlets_model::Millis;

use super::replay::MAX_HELD_BYTES;
use crate::{Letter, LetterCause, Notice};

const MAX_ERRORS: usize = 10;

#[derive(Default)]
pub struct Comparison {
    pub same: u64,
    pub removed: u64,
    pub added: u64,
    /// The first few in the order of the log: whether the event is added, and its JSON.
    pub differences: Vec<(bool, Vec<u8>)>,
    /// Those that the history does not have, and their first few errors.
    pub dead_letters: u64,
    pub errors: Vec<String>,
    pub since: Option<Millis>,
}

/// Equal events cancel out, however far apart the two sides have them.
#[derive(Default)]
pub(super) struct Tally {
    comparison: Comparison,
    /// By event: its turn, and how many more the new code has.
    unmatched: HashMap<Vec<u8>, (u64, i64)>,
    /// By time and place: how many more the new code has, and its error.
    letters: BTreeMap<(Millis, String), (i64, String)>,
    unmatched_bytes: usize,
    turn: u64,
}

impl Tally {
    /// Then it counts no more, since one input can go on to publish any amount.
    pub fn is_full(&self) -> bool {
        self.unmatched_bytes > MAX_HELD_BYTES
    }

    pub fn count(&mut self, line: &[u8], side: i64) {
        if self.is_full() {
            return;
        }
        self.turn += 1;
        let Some((_, surplus)) = self.unmatched.get_mut(line) else {
            self.unmatched_bytes += line.len() + 64;
            self.unmatched.insert(line.to_vec(), (self.turn, side));
            return;
        };
        self.comparison.same += u64::from(surplus.signum() != side);
        *surplus += side;
        if *surplus == 0 {
            self.unmatched_bytes -= line.len() + 64;
            self.unmatched.remove(line);
        }
    }

    pub fn notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Published(line) => self.count(line, 1),
            Notice::Letter(_, letter) => self.count_letter(letter, 1),
            _ => {}
        }
    }

    pub fn count_letter(&mut self, letter: &Letter, side: i64) {
        if self.is_full() {
            return;
        }
        let (place, error) = match &letter.cause {
            LetterCause::Hook(failed) => {
                (format!("{} {} {}", failed.eventlet, failed.hook, failed.key.text), &failed.error)
            }
            LetterCause::Fault(fault) => (String::new(), fault),
            LetterCause::Unreadable { .. } => return,
        };
        let (key, bytes) = ((letter.time, place), |(_, place): &(Millis, String), error: &str| {
            96 + place.len() + error.len()
        });
        let (surplus, kept) = self
            .letters
            .remove(&key)
            .inspect(|(_, kept)| self.unmatched_bytes -= bytes(&key, kept))
            .unwrap_or_default();
        if surplus + side != 0 {
            let error = if side > 0 { error.to_string() } else { kept };
            self.unmatched_bytes += bytes(&key, &error);
            self.letters.insert(key, (surplus + side, error));
        }
    }

    pub fn conclude(mut self, limit: usize) -> Comparison {
        for (surplus, error) in self.letters.into_values().filter(|(surplus, _)| *surplus > 0) {
            let Comparison { dead_letters, errors, .. } = &mut self.comparison;
            *dead_letters += surplus.unsigned_abs();
            errors.extend((errors.len() < MAX_ERRORS && !errors.contains(&error)).then_some(error));
        }
        let mut unmatched: Vec<_> = self.unmatched.into_iter().collect();
        unmatched.sort_unstable_by_key(|(_, (turn, _))| *turn);
        for (line, (_, surplus)) in unmatched {
            let Comparison { added, removed, differences, .. } = &mut self.comparison;
            *(if surplus > 0 { added } else { removed }) += surplus.unsigned_abs();
            let shown = (surplus.unsigned_abs() as usize).min(limit - differences.len());
            differences.extend(std::iter::repeat_n((surplus > 0, line), shown));
        }
        self.comparison
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_tally_holds_no_more_and_stays_full() {
        let mut tally = Tally { unmatched_bytes: MAX_HELD_BYTES - 1, ..Tally::default() };
        for (line, side) in [("first", 1), ("second", 1), ("first", -1)] {
            tally.count(line.as_bytes(), side);
        }
        assert!(tally.is_full());
        assert_eq!(Vec::from_iter(tally.unmatched.into_keys()), [b"first"]);
    }
}
