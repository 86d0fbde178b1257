//! The monitors: which instances an event is for.

use std::hash::BuildHasher;

use eventlets_expr::PredicateIndex;
use eventlets_model::key::stable_name_hash;
use eventlets_model::{Event, KeyBuf};

use crate::{App, Audience, Prototype};

/// How many partitions the instances of an app are spread over.
pub const PARTITIONS: u16 = 256;

/// Up to this many eventlets, trying each filter is quicker than asking the index.
const FEW_EVENTLETS: usize = 3;

/// An event's way to one instance.
#[derive(Clone, Debug)]
pub struct Route {
    /// `None` if the event lacks it.
    pub(crate) key: Option<KeyBuf>,
    pub(crate) eventlet: u32,
    pub(crate) hash: u32,
    partition: u16,
    /// Whether the event passes the filter.
    pub(crate) passes: bool,
    /// Whether it matches the declared `until`.
    pub(crate) ends: bool,
}

impl Route {
    /// Depends only on the eventlet's name and the key's text.
    #[inline]
    pub fn partition(&self) -> u16 {
        self.partition
    }
}

pub(crate) struct Monitors {
    index: Option<PredicateIndex>,
    name_hashes: Vec<u64>,
    /// Seeded anew in each process, so that input cannot aim at one bucket. Results never depend on it.
    hasher: foldhash::fast::RandomState,
}

impl Monitors {
    pub fn new(prototypes: &[Prototype]) -> Self {
        let filters: Vec<_> = (0..)
            .zip(prototypes)
            .flat_map(|(id, each)| each.subscriptions().map(move |filter| (id, filter)))
            .collect();
        Self {
            index: (prototypes.len() > FEW_EVENTLETS).then(|| PredicateIndex::new(&filters)),
            name_hashes: prototypes.iter().map(|prototype| stable_name_hash(&prototype.name)).collect(),
            hasher: Default::default(),
        }
    }

    #[inline]
    pub fn route_to(&self, eventlet: u32, key: Option<KeyBuf>, passes: bool, ends: bool) -> Route {
        let stable =
            key.as_ref().map_or(0, |key| key.as_key().stable_hash(self.name_hashes[eventlet as usize]));
        let partition = (stable % u64::from(PARTITIONS)) as u16;
        Route { key, eventlet, hash: self.hasher.hash_one(stable) as u32, partition, passes, ends }
    }
}

impl App {
    /// The same as [`route`](Self::route), for an event that the eventlet `publisher` published.
    pub fn route_published(
        &self,
        publisher: u32,
        event: Event<'_>,
        candidates: &mut Vec<u32>,
        mut visit: impl FnMut(Route),
    ) {
        match &self.prototypes()[publisher as usize].audience {
            Audience::Output => {}
            Audience::Monitor { eventlet, key } => self
                .id_of(eventlet)
                .into_iter()
                .for_each(|id| visit(self.monitors.route_to(id as u32, key.key_of(event), false, false))),
            _ => self.route(event, candidates, |route| {
                if self.may_feed(publisher as usize, route.eventlet as usize) {
                    visit(route);
                }
            }),
        }
    }

    /// Hands `visit` the event's routes in eventlet order. `candidates` is scratch space.
    #[inline]
    pub fn route(&self, event: Event<'_>, candidates: &mut Vec<u32>, mut visit: impl FnMut(Route)) {
        let mut try_eventlet = |id: u32| {
            let prototype = &self.prototypes()[id as usize];
            let (passes, ends) = (prototype.filter.matches(event), prototype.validity.ends_on(event));
            if passes || ends {
                visit(self.monitors.route_to(id, prototype.key.key_of(event), passes, ends));
            }
        };
        match &self.monitors.index {
            None => (0..self.prototypes().len() as u32).for_each(try_eventlet),
            Some(index) => {
                index.candidates(event, candidates);
                candidates.iter().for_each(|&id| try_eventlet(id));
            }
        }
    }
}
