//! Subscriptions: who is to be told of which events, and how far each has got.
//!
//! ```text
//! the log ─► the dispatcher ─► a queue for each subscription ─► a courier, a feed, or a subscriber who pulls
//! ```
//!
//! A subscription's notifications follow from the log alone, and are numbered. So a checkpoint of the dispatcher and the last
//! number that was delivered are all that is stored: after a crash the same are made again, and those up to that number dropped.

mod dispatcher;
pub mod eventing;
mod follower;
pub mod formats;
mod matcher;
pub mod notification;
mod queue;
mod subscription;
mod terms;

pub use dispatcher::Dispatcher;
pub use queue::{Notification, Queue};
pub use subscription::{Host, Subscription};
pub use terms::{Delivery, Dialect, End, Endpoint, Past, Reason, Rights, Terms, Wish};

/// The name of each note on a subscription is one of these and its id.
pub const TERMS: &str = "subscription/";
pub const PROGRESS: &str = "progress/";
pub const DELIVERED: &str = "delivered/";
/// That of the dispatcher's own.
pub const CURSOR: &str = "dispatcher";
