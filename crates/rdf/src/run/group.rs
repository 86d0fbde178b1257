//! `GROUP BY`, and `DISTINCT` as a group without aggregates.

use hashbrown::HashMap;

use super::aggregate::Accumulator;
use super::{Changes, Key, key};
use crate::plan::Group;
use crate::term::Row;

struct Members {
    count: i64,
    accumulators: Box<[Accumulator]>,
    given: Option<Row>,
    is_touched: bool,
}

#[derive(Default)]
pub(super) struct Groups(HashMap<Key, Members>);

impl Groups {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn apply(&mut self, group: &Group, changes: Changes, out: &mut Changes) {
        // Aggregates without GROUP BY have a row even for no solutions.
        let is_lasting = group.keys.is_empty() && !group.aggregates.is_empty();
        let accumulators = || group.aggregates.iter().map(|_| Accumulator::default()).collect();
        let fresh = || Members { count: 0, accumulators: accumulators(), given: None, is_touched: false };
        let mut touched = smallvec::SmallVec::<[Key; 2]>::new();
        if is_lasting && self.0.is_empty() {
            self.0.insert(Key::new(), Members { is_touched: true, ..fresh() });
            touched.push(Key::new());
        }
        for (row, weight) in changes {
            let key = key(&row, &group.keys);
            let members = self.0.entry_ref(&key).or_insert_with(fresh);
            members.count += weight;
            members
                .accumulators
                .iter_mut()
                .zip(&group.aggregates)
                .for_each(|(it, aggregate)| it.change(aggregate, &row, weight));
            touched.extend((!std::mem::replace(&mut members.is_touched, true)).then_some(key));
        }
        for key in touched {
            let Some(members) = self.0.get_mut(&key) else { continue };
            let results = members
                .accumulators
                .iter()
                .zip(&group.aggregates)
                .map(|(it, of)| it.result(of).unwrap_or_default());
            let row = (members.count != 0 || is_lasting)
                .then(|| key.iter().cloned().chain(results).collect::<Row>());
            members.is_touched = false;
            if row != members.given {
                out.extend(std::mem::replace(&mut members.given, row.clone()).map(|old| (old, -1)));
                out.extend(row.map(|new| (new, 1)));
            }
            if members.given.is_none() {
                self.0.remove(&key);
            }
        }
    }
}
