//! Who feeds whom, as far as advertisements tell.

use std::collections::{BTreeSet, HashMap};

use crate::App;

/// Eventlets are named by their index in [`App::prototypes`].
pub struct Network {
    feeds: Vec<BTreeSet<usize>>,
}

impl Network {
    pub fn of(app: &App) -> Self {
        let mut consumers = HashMap::<&str, Vec<usize>>::new();
        let mut feeds = Vec::new();
        for (id, prototype) in app.prototypes().iter().enumerate() {
            let mut fed = BTreeSet::new();
            for event_type in prototype.publishes.iter().flatten() {
                fed.extend(&*consumers.entry(event_type).or_insert_with(|| Self::consumers(app, event_type)));
            }
            fed.retain(|&consumer| consumer != id || prototype.feedback);
            feeds.push(fed);
        }
        Self { feeds }
    }

    /// The eventlets whose filter or `until` an event of this type could match.
    pub fn consumers(app: &App, event_type: &str) -> Vec<usize> {
        let may_accept =
            |&id: &usize| app.prototypes()[id].subscriptions().any(|f| f.may_accept_type(event_type));
        (0..app.prototypes().len()).filter(may_accept).collect()
    }

    /// Everything that `from` feeds, directly or not.
    pub fn downstream(&self, from: usize) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut frontier = vec![from];
        while let Some(id) = frontier.pop() {
            frontier.extend(self.feeds[id].iter().filter(|&&fed| reached.insert(fed)));
        }
        reached
    }

    /// Publishers before those they feed, otherwise by name. In a cycle nobody is before another.
    pub(crate) fn removal_order(&self) -> Vec<usize> {
        let downstream: Vec<_> = (0..self.feeds.len()).map(|id| self.downstream(id)).collect();
        let downstream = &downstream;
        let after = |id: usize| downstream[id].iter().filter(move |&&fed| !downstream[fed].contains(&id));
        let mut waits = vec![0; self.feeds.len()];
        (0..waits.len()).flat_map(after).for_each(|&fed| waits[fed] += 1);

        let mut ready: BTreeSet<usize> = (0..waits.len()).filter(|&id| waits[id] == 0).collect();
        let mut order = Vec::new();
        while let Some(id) = ready.pop_first() {
            order.push(id);
            for &fed in after(id) {
                waits[fed] -= 1;
                ready.extend((waits[fed] == 0).then_some(fed));
            }
        }
        order
    }
}
