//! BPMN, which is checked, and run if it passes.

use crate::support::apps;
use crate::support::seeds::{self, Seeds};

pub fn run(input: &[u8]) -> Option<()> {
    let monitor = super::instance::statement("MonitorShipment", "select * from Reading");
    let unbound = eventlets_engine::Prototype::new("MonitorShipment", monitor.program);
    apps::run(apps::processes(input, vec![unbound])?, None).map(drop)
}

pub fn seeds() -> Seeds {
    [seeds::written("process"), seeds::examples(".bpmn")].concat()
}
