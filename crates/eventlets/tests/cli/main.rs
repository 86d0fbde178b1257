//! The product as its users meet it: through the binary.

mod check;
mod clock;
mod examples;
mod failure;
mod queries;
mod reading;
mod recorded;
mod rust;
mod sandbox;
mod scripts;
#[cfg(feature = "server")]
mod server;
mod state;
mod support;
mod threads;
