//! The same as `selector`, from seeds in XPath.

pub use super::selector::run;
use crate::support::seeds::{self, Seeds};

pub fn seeds() -> Seeds {
    seeds::written("xpath")
}
