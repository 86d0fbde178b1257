//! Delimited text. The splitting is our own because CSV libraries read on past a stray quote,
//! which turns one bad row into a silent misread of many.

mod cells;
mod rows;
mod sniff;

pub(crate) use cells::{Marks, Table};
pub(crate) use rows::Rows;
pub use rows::{row_cells, row_length};
pub(crate) use sniff::sniff;
