//! Stream SPARQL, which is run if it compiles.

use crate::support::seeds::{self, Seeds};
use crate::support::{apps, text};

pub fn run(input: &[u8]) -> Option<()> {
    let knowledge = apps::knowledge(include_bytes!("../seeds/sensors.ttl")).unwrap();
    apps::run(vec![apps::stream_query(knowledge, text(input)?)?], None).map(drop)
}

pub fn seeds() -> Seeds {
    [seeds::written("sparql"), seeds::documented("sparql", &["SELECT"])].concat()
}
