//! The thresholds of a blinded filter and, after a space, a blinded value. Keys may be small, for speed.

use eventlets_blinding::Among;

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    let (thresholds, value) = text(input)?.split_once(' ')?;
    Among::parse(thresholds);
    Among::parse_any_size(thresholds)?.holds(value).map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("threshold")
}
