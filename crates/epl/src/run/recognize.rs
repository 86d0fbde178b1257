//! Runs `match_recognize`: every partial match of a partition goes on with each row, or ends.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::datum::{Datum, Key, Row, Shared};
use super::env::{Env, tuple_of};
use super::window::Change;
use crate::MAX_PARTIAL_MATCHES;
use crate::plan::Recognize;
use crate::syntax::tree::Skip;

#[derive(Clone, Serialize, Deserialize)]
struct Thread {
    /// The place that took the last row.
    place: usize,
    /// The number of its first row, and how many it has.
    first: u64,
    #[serde(deserialize_with = "super::stored_count")]
    rows: usize,
    variables: Shared,
}

#[derive(Default, Serialize, Deserialize)]
struct Partition {
    /// By their first row.
    threads: Vec<Thread>,
    history: VecDeque<Shared>,
}

impl Partition {
    fn len(&self) -> usize {
        self.history.len() + self.threads.iter().map(|thread| thread.rows).sum::<usize>()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recognizer {
    partitions: HashMap<Key, Partition>,
    #[serde(deserialize_with = "super::stored_count")]
    pub len: usize,
}

impl Recognizer {
    /// What the rows of its partial matches hold, going by one of those.
    pub fn held_bytes(&self) -> usize {
        let thread = self.partitions.values().take(8).find_map(|partition| partition.threads.last());
        self.len * thread.map_or(0, |thread| thread.variables.held_bytes() / thread.rows.max(1))
    }

    /// Returns the measures of each match. `is_cut_short` is set if partial matches had to be dropped.
    pub fn take<'a>(
        &mut self,
        plan: &'a Recognize,
        change: &'a Change,
        env: Env<'a>,
        is_cut_short: &mut bool,
    ) -> Vec<Box<[Datum]>> {
        let mut measured = Vec::new();
        for (row, is_new) in
            change.old.iter().map(|row| (row, false)).chain(change.new.iter().map(|row| (row, true)))
        {
            let key = env.on(plan.of, row).key(&plan.partition);
            let mut partition = self.partitions.remove(&key).unwrap_or_default();
            self.len -= partition.len();
            if is_new {
                let matches = partition.advance(plan, row, env);
                *is_cut_short |= partition.threads.len() > MAX_PARTIAL_MATCHES;
                partition.threads.truncate(MAX_PARTIAL_MATCHES);
                for thread in matches {
                    let tuple = tuple_of(plan.holder, thread.variables);
                    let env = Env { tuple: &tuple, ..env };
                    measured.push(plan.measures.iter().map(|measure| env.value(measure).into()).collect());
                }
            } else {
                // A match has every row of its partition since its first.
                partition.threads.retain(|thread| thread.first > row.number);
            }
            self.len += partition.len();
            if partition.len() > 0 {
                self.partitions.insert(key, partition);
            }
        }
        measured
    }
}

impl Partition {
    /// Returns the matches that end with the row.
    fn advance<'a>(&mut self, plan: &'a Recognize, row: &'a Shared, env: Env<'a>) -> Vec<Thread> {
        let blank =
            Arc::new(Row { number: 0, values: plan.definitions.iter().map(|_| Datum::Null).collect() });
        let fresh = Thread { place: usize::MAX, first: row.number, rows: 0, variables: blank };
        let (mut matches, before) = (Vec::new(), std::mem::take(&mut self.threads));
        for thread in before.into_iter().chain([fresh]) {
            let tuple = tuple_of(plan.holder, thread.variables.clone());
            let env = Env { tuple: &tuple, history: Some(&self.history), ..env }.on(plan.of, row);
            for &place in plan.places.get(thread.place).map_or(&plan.first, |place| &place.next) {
                let variable = plan.places[place].variable;
                if !env.holds(plan.definitions[variable].as_ref()) {
                    continue;
                }
                let mut values = thread.variables.values.clone();
                values[variable] =
                    Datum::Rows(Arc::new(values[variable].rows().iter().chain([row]).cloned().collect()));
                let next = Thread {
                    place,
                    rows: thread.rows + 1,
                    variables: Arc::new(Row { number: 0, values }),
                    ..thread
                };
                matches.extend(plan.places[place].is_last.then(|| next.clone()));
                self.threads.extend((!plan.places[place].next.is_empty()).then_some(next));
            }
        }
        self.history.push_back(row.clone());
        self.history.drain(..self.history.len().saturating_sub(plan.history));

        if !plan.gives_all {
            matches = matches
                .chunk_by(|one, other| one.first == other.first)
                .filter_map(|rivals| best(rivals, plan))
                .cloned()
                .collect();
            matches.truncate(if plan.skip == Skip::PastLastRow { 1 } else { usize::MAX });
        }
        if let Some(last) = matches.last() {
            self.threads.retain(|thread| match plan.skip {
                Skip::PastLastRow => false,
                Skip::ToNextRow => thread.first > last.first,
                Skip::ToCurrentRow => true,
            });
        }
        matches
    }
}

/// Of matches over the same rows.
fn best<'t>(rivals: &'t [Thread], plan: &Recognize) -> Option<&'t Thread> {
    let lengths = |thread: &Thread| -> Vec<usize> {
        plan.greedy.iter().map(|&variable| thread.variables.values[variable].rows().len()).collect()
    };
    rivals.iter().min_by_key(|thread| std::cmp::Reverse(lengths(thread)))
}
