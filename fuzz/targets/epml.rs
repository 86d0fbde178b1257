//! EPCs, which are converted, checked and run.

use crate::support::seeds::{self, Seeds};

pub fn run(input: &[u8]) -> Option<()> {
    super::process::run(input);
    super::bpel::run(input)
}

pub fn seeds() -> Seeds {
    seeds::examples(".epml")
}
