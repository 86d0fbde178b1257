//! Searches the events in the log, through an index that is only a cache of it.
//!
//! The index cuts the log into *stretches* of a few hundred events, and knows which *terms* and times each has. A search
//! reads the stretches that may match, and whatever the index does not cover yet, and tests each event itself.

mod correlation;
mod index;
mod indexer;
mod rank;
mod search;
mod segment;
mod statements;
mod terms;
mod words;

pub use correlation::CorrelationSet;
pub use index::Index;
pub use indexer::Indexer;
pub use rank::{Rank, Ranking};
pub use search::Search;
pub use statements::{Compiled, Statements};
pub use terms::Need;
pub use words::Words;

#[cfg(test)]
mod tests;
