//! The eventlets that a process becomes: its own, with an instance for each of its instances, and those that serve it.

mod calls;
mod flow;
mod instance;
pub(crate) mod machine;
mod process;
mod scopes;
mod signals;
mod starter;
mod triggers;
mod turn;
pub(crate) mod variables;

use std::sync::Arc;

use eventlets_engine::Prototype;

pub use instance::{Instance, OpenTask};

use crate::model::Process;

/// The messages that a process instance takes, beside those of [stream tasks](crate::streams::verbs).
mod verbs {
    pub const BEGIN: &str = "$begin";
    pub const SIGNAL: &str = "$signal";
    pub const REPLY: &str = "$reply";
}

pub(crate) fn prototypes(process: &Arc<Process>, is_alone: bool) -> impl Iterator<Item = Prototype> {
    let helpers = [calls::prototype(process), signals::prototype(process), starter::prototype(process)];
    let mut own = process::prototype(process, is_alone);
    own.directs.extend(
        helpers.iter().flatten().filter(|helper| !helper.starts_at_once).map(|helper| helper.name.clone()),
    );
    let serve =
        |helper| Prototype { place: Some(process.place()), part_of: Some(process.id().to_owned()), ..helper };
    [own].into_iter().chain(helpers.into_iter().flatten().map(serve))
}
