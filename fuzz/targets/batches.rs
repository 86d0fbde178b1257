//! How `eventlets publish` cuts a file into requests.

pub use eventlets_client::exercise as run;

use crate::support::seeds::{self, Seeds};

pub fn seeds() -> Seeds {
    let content = |seed: Vec<u8>| Some(crate::support::reading::split(&seed)?.1);
    [seeds::written("file"), seeds::written("csv")].concat().into_iter().filter_map(content).collect()
}
