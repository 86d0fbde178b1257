//! Each target has `run`, which is `None` if it refuses the input, and `seeds`.

mod access;
mod address;
mod backup;
mod batches;
mod body;
mod bpel;
mod channel;
mod cluster;
mod csv;
mod domain;
mod dpl;
mod epl;
mod epml;
mod file;
mod folder;
mod index;
mod instance;
mod json;
mod key_file;
mod knowledge;
mod number;
mod openapi;
mod parameter;
mod pattern;
mod plan;
mod process;
mod record;
mod script;
mod sealed;
mod selector;
mod service;
mod settings;
mod soap;
mod sparql;
mod stored_event;
mod threshold;
mod time;
mod wsdl;
mod xml;
mod xpath;

use crate::support::seeds::Seeds;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]) -> Option<()>,
    pub seeds: fn() -> Seeds,
}

macro_rules! targets {
    ($($name:ident)*) => {
        pub const ALL: &[Target] = &[$(Target { name: stringify!($name), run: $name::run, seeds: $name::seeds }),*];
    };
}

targets! {
    access address backup batches body bpel channel cluster csv domain dpl epl epml file folder index
    instance json key_file knowledge number openapi parameter pattern plan process record script sealed
    selector service settings soap sparql stored_event threshold time wsdl xml xpath
}
