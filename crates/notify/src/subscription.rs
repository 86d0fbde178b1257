//! What the dispatcher, the couriers and the API share of one subscription.

use std::sync::Arc;

use eventlets_model::Millis;
use eventlets_node::Id;
use parking_lot::{Mutex, MutexGuard};

use crate::{DELIVERED, Delivery, End, Notification, PROGRESS, Queue, Reason, Rights, TERMS, Terms};

/// What subscriptions need of the server.
pub trait Host: Send + Sync {
    /// Stores them soon, all or none, and after any earlier ones. `None` deletes one.
    fn note(&self, notes: Vec<(String, Option<Vec<u8>>)>);

    /// Its queue has more.
    fn posted(&self, subscription: &Arc<Subscription>);

    /// Its terms have changed, or it has been removed.
    fn changed(&self, subscription: &Arc<Subscription>);

    /// One that was behind has room again.
    fn wake(&self);
}

pub struct Subscription {
    pub id: String,
    /// `None` while its token is not one of the server's, or may not read. It then stands still.
    pub rights: Option<Rights>,
    /// With whether it has been removed. It is locked before the queue.
    terms: Mutex<(Arc<Terms>, bool)>,
    queue: Mutex<Queue>,
    host: Arc<dyn Host>,
}

impl Subscription {
    pub fn new(
        id: String,
        terms: Terms,
        rights: Option<Rights>,
        delivered: u64,
        host: Arc<dyn Host>,
    ) -> Arc<Self> {
        let mut queue = Queue::default();
        (queue.delivered, queue.is_ring) = (delivered, matches!(terms.delivery, Delivery::Atom { .. }));
        Arc::new(Self { id, rights, terms: Mutex::new((Arc::new(terms), false)), queue: queue.into(), host })
    }

    pub fn terms(&self) -> Arc<Terms> {
        self.terms.lock().0.clone()
    }

    pub fn is_removed(&self) -> bool {
        self.terms.lock().1
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock()
    }

    /// Stores its terms as `change` leaves them, if that says `true`.
    pub fn change(self: &Arc<Self>, change: impl FnOnce(&mut Terms) -> bool) -> bool {
        let mut held = self.terms.lock();
        let is_changed = !held.1 && change(Arc::make_mut(&mut held.0));
        if is_changed {
            self.host.note(vec![(format!("{TERMS}{}", self.id), serde_json::to_vec(&held.0).ok())]);
            drop(held);
            self.host.changed(self);
        }
        is_changed
    }

    /// At once. Another reason takes the place of its expiry, unless the notice of that has been queued.
    pub fn end(self: &Arc<Self>, reason: Reason, detail: String, time: Millis) -> bool {
        let is_closed = self.queue().is_closed;
        let may_end =
            |terms: &Terms| !is_closed && terms.end.as_ref().is_none_or(|end| end.reason == Reason::Expired);
        self.change(|terms| {
            may_end(terms)
                .then(|| terms.end = Some(End { reason, detail, time, until: Id::default() }))
                .is_some()
        })
    }

    pub fn remove(self: &Arc<Self>) {
        let mut held = self.terms.lock();
        held.1 = true;
        self.host.note([TERMS, PROGRESS, DELIVERED].map(|kind| (format!("{kind}{}", self.id), None)).into());
        drop(held);
        self.host.changed(self);
    }

    /// Its receiver has had all up to this one. `false` if there has been no such.
    pub fn acknowledge(&self, sequence: u64) -> bool {
        let (held, mut queue) = (self.terms.lock(), self.queue());
        if sequence > queue.delivered && sequence <= queue.produced && !held.1 {
            let lacked_room = !queue.has_ample_room();
            queue.drop_through(sequence);
            (queue.delivered, queue.failure) = (sequence, None);
            self.host.note(vec![(format!("{DELIVERED}{}", self.id), Some(sequence.to_string().into()))]);
            if lacked_room && queue.is_behind && queue.has_ample_room() {
                self.host.wake();
            }
        }
        sequence <= queue.delivered
    }

    /// `object` is JSON. Says whether the queue is full.
    pub(crate) fn post(&self, object: &[u8], time: Millis, xml: Option<&str>, is_end: bool) -> bool {
        let mut queue = self.queue();
        // The notice of the end must not pass for one that was delivered before a crash.
        let sequence = if is_end { queue.produced.max(queue.delivered) } else { queue.produced } + 1;
        let members = String::from_utf8_lossy(&object[..object.len() - 1]);
        let json = format!("{members},\"$subscription\":\"{}\",\"$sequence\":{sequence}}}", self.id);
        (queue.produced, queue.is_closed) = (sequence, is_end);
        queue.push(Arc::new(Notification { sequence, time, json, xml: xml.map(str::to_owned), is_end }));
        queue.is_full()
    }
}
