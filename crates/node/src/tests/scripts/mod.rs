//! Real JavaScript and EPL in a node.

mod bench;
mod queries;
mod seams;
mod state;
mod upgrades;
mod waiting;
