//! Continuous queries in Esper's EPL. A statement compiles to an eventlet, and an eventlet can own queries.
//!
//! `syntax` reads the text, `compile` makes a `plan` of it, and `run` steps a plan's state. `statement`
//! and `owned` make that a [`Logic`](eventlets_engine::Logic).

mod attach;
mod catalog;
mod compile;
mod compiler;
#[cfg(any(test, feature = "exercise"))]
pub mod exercise;
mod owned;
mod plan;
mod run;
mod statement;
mod syntax;

pub use compiler::{Compiler, Purpose};

/// The most rows, groups, values and partial matches that one instance of a statement keeps.
pub const MAX_KEPT: usize = 5_000_000;

/// The most rows that a join tries for one event.
pub const MAX_JOINED_ROWS: usize = 1_000_000;

/// The most partial matches of one partition of `match_recognize`.
pub const MAX_PARTIAL_MATCHES: usize = 10_000;

type Parsed<T> = Result<T, eventlets_expr::SyntaxError>;

#[cfg(test)]
mod tests;
