//! The services, tables, sources and sinks in `eventlets.toml`.

use eventlets_connect::Settings;

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let settings = Settings::parse(text);
    settings.map_err(|mistake| assert!(mistake.offset <= text.len(), "{}", mistake.message)).ok().map(drop)
}

pub fn seeds() -> Seeds {
    seeds::documented("toml", &["[services.", "[tables.", "[sources.", "[sinks.", "[mail]", "[correlations."])
}
