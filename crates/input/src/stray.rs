//! Tells a stray date from a real gap.

use eventlets_model::Millis;

/// An event is stray if it is more than `max_jump` ahead of the clock and its successor is not.
#[derive(Clone, Copy, Debug)]
pub struct StrayRule {
    pub max_jump: Millis,
}

impl StrayRule {
    /// Whether the event's successor decides about it.
    #[inline]
    pub fn is_ahead(self, time: Millis, clock: Millis) -> bool {
        time - clock > self.max_jump
    }

    /// The first event has no clock to be ahead of, so it is held against those that follow: the
    /// next two, if there are so many, must be far behind it. Returns the time to start the clock at if it is stray.
    pub fn start_before(self, first: Millis, following: impl Iterator<Item = Millis>) -> Option<Millis> {
        let next: Vec<Millis> = following.take(2).collect();
        next.first().copied().filter(|_| next.iter().all(|&time| self.is_ahead(first, time)))
    }
}
