//! Which events to detect with simple publishers, and which to derive from others.

mod drawing;
mod report;
mod solve;
mod table;

pub use drawing::draw;
pub use report::{Outcome, to_json, to_text};
pub use solve::{Plan, Question, solve};
pub use table::{Kind, MAX_TABLE_BYTES, Table, Way};

#[cfg(test)]
mod tests;
