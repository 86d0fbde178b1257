//! Real JavaScript in a node.

mod bench;
mod seams;
mod state;
mod upgrades;
mod waiting;
