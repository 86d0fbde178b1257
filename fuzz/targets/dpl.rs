//! Policies, which are run if they compile.

use crate::support::seeds::{self, Seeds};
use crate::support::{apps, text};

pub fn run(input: &[u8]) -> Option<()> {
    apps::run(compile(text(input)?)?, None).map(drop)
}

pub fn compile(text: &str) -> Option<Vec<eventlets_engine::Prototype>> {
    let (_, model) = apps::domain(include_str!("../seeds/model.toml"), &apps::tables()).unwrap();
    apps::policies(model, text)
}

pub fn seeds() -> Seeds {
    [seeds::written("dpl"), seeds::examples(".dpl"), seeds::documented("text", &["THEN"])].concat()
}
