//! The product as its users meet it: through the binary.

mod check;
mod clock;
mod contexts;
mod examples;
mod failure;
mod patterns;
mod planning;
mod policies;
mod processes;
mod queries;
mod reading;
mod recorded;
mod rust;
mod sandbox;
mod scripts;
#[cfg(feature = "server")]
mod server;
mod starter;
mod state;
mod support;
mod testing;
mod threads;
mod typescript;
