//! A table: its delimiter, header, cells, numbers and times.

pub use crate::support::reading::read_file as run;
use crate::support::seeds::{self, Seeds};

pub fn seeds() -> Seeds {
    seeds::written("csv")
}
