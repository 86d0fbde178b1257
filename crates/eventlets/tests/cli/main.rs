//! The product as its users meet it: through the binary.

mod check;
mod clock;
mod examples;
mod failure;
mod reading;
mod recorded;
mod rust;
mod sandbox;
mod scripts;
mod state;
mod support;
mod threads;
