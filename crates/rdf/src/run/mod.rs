//! Incremental evaluation. Operators exchange changes: rows with how many more or fewer there are of each.

mod aggregate;
mod group;
mod join;
mod matcher;
mod network;
mod oldest;
mod repeat;
mod scan;
mod windows;

pub(crate) use matcher::Matcher;
pub(crate) use windows::Kept;

use hashbrown::HashMap;

use crate::MAX_STEP_ROWS;
use crate::term::{Row, Term};

type Changes = Vec<(Row, i64)>;

/// A step made more rows than the limit. The operators are then in no usable state.
pub(crate) struct Overflow;

fn check(changes: &Changes) -> Result<(), Overflow> {
    if changes.len() > MAX_STEP_ROWS { Err(Overflow) } else { Ok(()) }
}

type Key = smallvec::SmallVec<[Term; 3]>;

fn key(row: &[Term], columns: &[usize]) -> Key {
    columns.iter().map(|&column| row[column].clone()).collect()
}

/// Each row once, and none whose changes cancel out.
fn net(changes: &mut Changes) {
    if changes.len() > 1 {
        let mut sums = HashMap::<Row, i64>::with_capacity(changes.len());
        changes.drain(..).for_each(|(row, weight)| *sums.entry(row).or_default() += weight);
        changes.extend(sums.into_iter().filter(|(_, weight)| *weight != 0));
    }
}
