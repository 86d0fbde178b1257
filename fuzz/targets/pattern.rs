//! Drawn patterns, whose queries are compiled and run.

use crate::support::apps;
use crate::support::seeds::{self, Seeds};

pub fn run(input: &[u8]) -> Option<()> {
    let pattern = eventlets_pattern::translate("a", input, None).ok()?.pop()?;
    apps::run(vec![apps::stream_query(Default::default(), &pattern.query)?], None).map(drop)
}

pub fn seeds() -> Seeds {
    [seeds::written("pattern"), seeds::examples("restock.bpmn"), seeds::documented("xml", &["ev:pattern"])]
        .concat()
}
