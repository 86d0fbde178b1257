//! Statements, which are run if they compile.

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    eventlets_epl::exercise::exercise(text(input)?).then_some(())
}

pub fn seeds() -> Seeds {
    seeds::written("epl")
}
