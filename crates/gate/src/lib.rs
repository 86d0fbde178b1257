//! Listening, TLS and access control for an Eventlets server.
//!
//! A [`Listener`] accepts connections and bounds what each can hold. [`Access`] judges requests:
//! [`Access::screen`] keeps web pages out, and [`Access::grant`] says what the caller may do.
//! Neither knows the routes.

mod access;
mod connection;
mod grant;
mod limits;
mod listener;
mod refusal;
mod screen;
mod site;
mod stall;
mod tls;
mod token_spec;

pub use access::{Access, is_same_secret};
pub use grant::{Grant, Role};
pub use listener::Listener;
pub use refusal::Refusal;
pub use tls::Tls;
pub use token_spec::TokenSpec;

#[cfg(test)]
mod tests;
