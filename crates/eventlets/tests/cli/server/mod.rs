//! `eventlets serve`, through the real binary and the real store.
//!
//! `EVENTLETS_TEST_SCALE=50` makes the tests under load fifty times as large, which is a million timers.

mod access;
mod brokers;
mod client;
mod cluster;
mod console;
mod control;
mod crashes;
mod disk;
mod espt;
mod examples;
mod formats;
mod harness;
mod history;
mod instances;
mod intake;
mod letters;
mod manual;
mod operation;
mod overload;
mod past;
mod patterns;
mod policies;
mod processes;
mod queries;
mod registry;
mod rust;
mod services;
mod sinks;
mod time;
mod upgrades;
mod watching;
