//! Matches triple patterns against the triples of one event.

use super::Overflow;
use crate::MAX_STEP_ROWS;
use crate::feed::Triple;
use crate::plan::{Scan, Slot};
use crate::term::{Row, Term};

struct Search<'a, F> {
    scan: &'a Scan,
    triples: &'a [Triple],
    bound: smallvec::SmallVec<[Option<&'a Term>; 16]>,
    tries_left: usize,
    found: F,
}

pub(super) fn matches(
    scan: &Scan,
    stream: &Term,
    triples: &[Triple],
    found: impl FnMut(Row),
) -> Result<(), Overflow> {
    let mut search = Search {
        scan,
        triples,
        bound: smallvec::smallvec![None; scan.width],
        tries_left: 10 * MAX_STEP_ROWS,
        found,
    };
    scan.stream.into_iter().for_each(|column| search.bound[column] = Some(stream));
    search.from(0)
}

impl<F: FnMut(Row)> Search<'_, F> {
    fn from(&mut self, index: usize) -> Result<(), Overflow> {
        let Some(pattern) = self.scan.patterns.get(index) else {
            self.tries_left = self.tries_left.checked_sub(10).ok_or(Overflow)?;
            let row = Row::from_iter(self.bound.iter().map(|term| term.cloned().unwrap_or_default()));
            if self.scan.conditions.iter().all(|condition| condition.holds(&row)) {
                (self.found)(row);
            }
            return Ok(());
        };
        self.tries_left = self.tries_left.checked_sub(self.triples.len()).ok_or(Overflow)?;
        let free = pattern.each_ref().map(|slot| match slot {
            Slot::Column(column) if self.bound[*column].is_none() => Some(*column),
            _ => None,
        });
        for triple in self.triples {
            // The predicate rules out the most.
            let fits = [1, 0, 2].into_iter().all(|at| match &pattern[at] {
                Slot::Constant(term) => *term == triple[at],
                Slot::Column(column) => *self.bound[*column].get_or_insert(&triple[at]) == &triple[at],
            });
            if fits {
                self.from(index + 1)?;
            }
            free.into_iter().flatten().for_each(|column| self.bound[column] = None);
        }
        Ok(())
    }
}
