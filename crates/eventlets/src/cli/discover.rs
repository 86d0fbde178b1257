//! `eventlets discover`: the sensors that observe something, somewhere.

use std::path::PathBuf;

use eventlets_rdf::{Near, Search};

use super::terminal::{self, count};
use super::{Stop, load};

#[derive(clap::Args)]
pub(super) struct DiscoverArgs {
    /// An app, or a file of Turtle or RDF/XML
    #[arg(value_name = "APP")]
    app: PathBuf,
    /// A property or a kind of them, by its IRI, its last part or a label
    #[arg(long, value_name = "WHAT")]
    observes: Option<String>,
    /// A place, a platform or a feature of interest, or a kind of them
    #[arg(long, value_name = "WHERE")]
    at: Option<String>,
    /// List the nearest first, and none beyond so many metres
    #[arg(long, value_name = "LAT,LON[,METRES]", value_parser = Near::parse, allow_hyphen_values = true)]
    near: Option<Near>,
}

pub(super) fn discover(args: &DiscoverArgs) -> Result<(), Stop> {
    let knowledge = load::knowledge(&args.app)?;
    let found = knowledge.discover(&Search {
        observes: args.observes.as_deref(),
        at: args.at.as_deref(),
        near: args.near,
    });
    let lines = found.iter().map(|sensor| serde_json::to_string(sensor).unwrap_or_default() + "\n");
    terminal::print(String::from_iter(lines).as_bytes())?;
    terminal::say(format!(
        "{} of {}",
        found.len(),
        count(knowledge.sensors().len() as u64, "described sensor")
    ));
    Ok(())
}
