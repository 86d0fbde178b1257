//! Descriptions of sensors, which are searched and read by a query.

use eventlets_rdf::{Near, Search};

use crate::support::apps;
use crate::support::seeds::{self, Seeds};

const QUERY: &str = "SELECT * { ?s sosa:observes ?p STREAM ?s [NOW] { ?e sosa:hasSimpleResult ?v } }";

pub fn run(input: &[u8]) -> Option<()> {
    let knowledge = apps::knowledge(input)?;
    knowledge.discover(&Search { observes: Some("Temperature"), at: Some("store"), near: None });
    knowledge.discover(&Search { observes: None, at: None, near: Near::parse("56,10").ok() });
    apps::run(Vec::from_iter(apps::stream_query(knowledge, QUERY)), None).map(drop)
}

pub fn seeds() -> Seeds {
    [vec![seeds::file("fuzz/seeds/sensors.ttl")], seeds::examples(".ttl")].concat()
}
