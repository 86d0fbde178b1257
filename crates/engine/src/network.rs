//! Who feeds whom, as far as advertisements tell.

use std::collections::{BTreeSet, HashMap};

use crate::{App, Audience, Prototype};

/// Eventlets are named by their index in [`App::prototypes`].
pub struct Network<'a> {
    app: &'a App,
    /// Those that take only some types, by type, and the others.
    by_type: HashMap<&'a str, Vec<usize>>,
    of_any_type: Vec<usize>,
    feeds: Vec<BTreeSet<usize>>,
}

impl<'a> Network<'a> {
    pub fn of(app: &'a App) -> Self {
        Self::by(app, |prototype| prototype.publishes.clone().unwrap_or_default())
    }

    /// Without an advertisement it goes by the types that the source visibly publishes.
    pub fn likely(app: &'a App) -> Self {
        Self::by(app, |prototype| match prototype.audience {
            Audience::Output | Audience::Monitor { .. } => Vec::new(),
            _ => Self::likely_types(prototype),
        })
    }

    pub fn likely_types(prototype: &Prototype) -> Vec<String> {
        let visible = || prototype.program.published_types().into_iter().map(|(name, _)| name).collect();
        prototype.publishes.clone().unwrap_or_else(visible)
    }

    fn by(app: &'a App, published: impl Fn(&Prototype) -> Vec<String>) -> Self {
        let mut network = Self { app, by_type: HashMap::new(), of_any_type: Vec::new(), feeds: Vec::new() };
        for (id, prototype) in app.prototypes().iter().enumerate() {
            match prototype.subscriptions().map(|filter| filter.required_types()).collect::<Option<Vec<_>>>()
            {
                Some(types) => types
                    .concat()
                    .into_iter()
                    .for_each(|name| network.by_type.entry(name).or_default().push(id)),
                None => network.of_any_type.push(id),
            }
        }
        let mut consumers = HashMap::<_, Vec<usize>>::new();
        for (id, prototype) in app.prototypes().iter().enumerate() {
            let mut fed = BTreeSet::new();
            let types =
                published(prototype).into_iter().chain(prototype.lifecycle_types().map(str::to_owned));
            for event_type in types.filter(|_| !matches!(prototype.audience, Audience::Only(_))) {
                fed.extend(
                    &*consumers
                        .entry((event_type, &prototype.context))
                        .or_insert_with_key(|(name, _)| network.consumers(name, Some(id))),
                );
            }
            if let Audience::Only(eventlet) | Audience::Monitor { eventlet, .. } = &prototype.audience {
                fed.extend(app.id_of(eventlet));
            }
            fed.extend(prototype.directs.iter().filter_map(|eventlet| app.id_of(eventlet)));
            fed.retain(|&consumer| {
                app.may_feed(id, consumer) && !app.prototypes()[consumer].directs.contains(&prototype.name)
            });
            network.feeds.push(fed);
        }
        network
    }

    /// The eventlets whose filter or `until` an event of this type could match, from that eventlet or from outside.
    pub fn consumers(&self, event_type: &str, publisher: Option<usize>) -> Vec<usize> {
        let may_accept = |&id: &usize| {
            let seen = self.app.type_as_seen(event_type, publisher, id);
            self.app.prototypes()[id].subscriptions().any(|filter| filter.may_accept_type(seen))
        };
        let names = self.app.types_as_seen(event_type, publisher);
        let candidates =
            names.into_iter().filter_map(|name| self.by_type.get(name)).flatten().chain(&self.of_any_type);
        candidates.copied().filter(may_accept).collect::<BTreeSet<_>>().into_iter().collect()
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

    /// By eventlet, the length of the longest chain that feeds it. The link that closes a cycle does not count.
    pub(crate) fn levels(&self) -> Vec<usize> {
        let (count, mut finished) = (self.feeds.len(), Vec::new());
        let (mut is_seen, mut levels) = (vec![false; count], vec![0; count]);
        // A cycle is cut where it comes back to its root, which must not be the way of an order.
        let mut roots = Vec::from_iter(0..count);
        roots.sort_by_key(|&id| {
            let prototype = &self.app.prototypes()[id];
            (prototype.directs.is_empty(), prototype.part_of.is_some() && !prototype.directs.is_empty())
        });
        for root in roots {
            let mut path = Vec::from_iter(
                (!std::mem::replace(&mut is_seen[root], true)).then(|| (root, self.feeds[root].iter())),
            );
            while let Some((id, rest)) = path.last_mut() {
                match rest.find(|&&fed| !std::mem::replace(&mut is_seen[fed], true)) {
                    Some(&fed) => path.push((fed, self.feeds[fed].iter())),
                    None => {
                        finished.push(*id);
                        path.pop();
                    }
                }
            }
        }
        let mut is_settled = vec![false; count];
        for &id in finished.iter().rev() {
            is_settled[id] = true;
            self.feeds[id]
                .iter()
                .filter(|&&fed| !is_settled[fed])
                .for_each(|&fed| levels[fed] = levels[fed].max(levels[id] + 1));
        }
        levels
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
