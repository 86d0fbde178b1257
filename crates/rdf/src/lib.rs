//! A knowledge base of sensors, their events as triples, and stream SPARQL as eventlets.
//!
//! ```text
//! Turtle, RDF/XML ─► knowledge ─► sensors and their mappings ─► feeds
//!                        └─► static parts, evaluated once ─┐      │
//! .rq ─► syntax ─► SPARQL's algebra ─► compile ─► plan ◄───┴──────┘
//! ```

mod compile;
mod eventlet;
mod expression;
mod feed;
mod knowledge;
mod plan;
mod run;
mod syntax;
mod term;
mod vocabulary;

pub use eventlet::{Sensing, Source};
pub use knowledge::{Found, Knowledge, Near, Producer, Search, Sensor, is_knowledge};
pub use vocabulary::{attribute_name, stream_name};

pub const MAX_KNOWLEDGE_BYTES: usize = 64 << 20;
pub const MAX_QUERY_BYTES: usize = 1 << 20;

/// The most solutions of a part of a query over the knowledge base.
const MAX_STATIC_ROWS: usize = 1_000_000;
/// The most values that its evaluation holds at once, to join, sort or group them.
const MAX_STATIC_VALUES: usize = 10_000_000;
/// The most partial solutions that one event, or one instant, can make or undo.
const MAX_STEP_ROWS: usize = 2_000_000;
/// The most events and partial solutions that an instance keeps.
const MAX_KEPT: usize = 10_000_000;

#[cfg(test)]
mod tests;
