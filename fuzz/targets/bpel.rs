//! BPMN, which is given a diagram and converted to BPEL.

use eventlets_process::{Findings, convert};

pub use super::process::seeds;
use crate::support::assert_well_formed;

pub fn run(input: &[u8]) -> Option<()> {
    let mut findings = Findings::default();
    let bpel = convert::to_bpel("a", input, None, &mut findings).ok().filter(|_| findings.errors.is_empty());
    bpel.inspect(|bpel| assert_well_formed(bpel));
    convert::to_bpmn("a", input, &mut Findings::default()).ok().map(|bpmn| assert_well_formed(&bpmn))
}
