//! The store through its public API, on real files and on the simulated machine.

mod backup;
mod crashes;
mod damage;
mod history;
mod log;
mod opening;
mod state;
mod support;
