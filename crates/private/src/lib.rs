//! Event streams through a broker that cannot read them.
//!
//! ```text
//!                      the authority ── grants, wrapped with HPKE ──┐
//!                            ▼                                      ▼
//! an event ─► a publisher: routing values, sealed payload ─► a broker ─► a subscriber: opens it, and filters again
//!                                                               ▲────────── its filter, as tokens or thresholds
//! ```

mod authority;
mod channel;
mod cover;
mod envelope;
mod files;
mod grant;
mod publisher;
mod replays;
mod scheme;
mod secret;
mod subscriber;
mod subscription;

pub use authority::{Authority, MAX_EPOCHS, Member, Role};
pub use channel::PAILLIER_LEAKS;
pub use envelope::{id_of, order_of};
pub use publisher::Publisher;
pub use subscriber::{OF_A_LATER_EPOCH, Subscriber};
pub use subscription::{Subjects, Wire};

/// It names the cause, and has no secret in it.
pub type Result<T> = std::result::Result<T, String>;

#[cfg(test)]
mod tests;
