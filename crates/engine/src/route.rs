//! The monitors: which instances an event is for.

use std::hash::BuildHasher;

use eventlets_expr::PredicateIndex;
use eventlets_model::key::stable_name_hash;
use eventlets_model::{Block, Event, KeyBuf, ViewId, prefetch, prefetch_whole};

use crate::{App, Audience, Prototype, message};

/// How many partitions the instances of an app are spread over.
pub const PARTITIONS: u16 = 256;

/// Up to this many eventlets, trying each filter is quicker than asking the index.
const FEW_EVENTLETS: usize = 3;
/// Above this many, their filters and code do not stay in the processor's cache.
pub(crate) const MANY_EVENTLETS: usize = 512;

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
    /// The event in the eventlet's context, unless that is how it came.
    pub view: Option<ViewId>,
    /// Whether that only says why the event cannot be converted.
    pub(crate) is_unconvertible: bool,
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

    #[inline(always)]
    pub fn route_to(&self, eventlet: u32, key: Option<KeyBuf>, passes: bool, ends: bool) -> Route {
        let stable = match &key {
            Some(key) => key.as_key().stable_hash(self.name_hashes[eventlet as usize]),
            None => 0,
        };
        let partition = (stable % u64::from(PARTITIONS)) as u16;
        Route {
            key,
            eventlet,
            hash: self.hasher.hash_one(stable) as u32,
            partition,
            passes,
            ends,
            view: None,
            is_unconvertible: false,
        }
    }
}

impl App {
    /// Hands `visit` the routes of an event in eventlet order, and adds to the block the views that they name.
    /// `candidates` is scratch space.
    #[inline]
    pub fn route(
        &self,
        block: &mut Block,
        index: usize,
        candidates: &mut Vec<u32>,
        visit: impl FnMut(Route),
    ) {
        match &self.converter {
            None => self.route_as_it_is(block.event(index), candidates, |_| true, visit),
            Some(converter) => self.route_converted(converter, block, index, None, candidates, visit),
        }
    }

    /// The same for an event that the eventlet `publisher` published.
    pub fn route_published(
        &self,
        publisher: u32,
        block: &mut Block,
        index: usize,
        candidates: &mut Vec<u32>,
        visit: impl FnMut(Route),
    ) {
        let direct = |name: &str, key, passes| {
            Some(self.monitors.route_to(self.id_of(name)? as u32, key, passes, false))
        };
        if message::is_message(block.event(index)) {
            let route =
                message::address(block.event(index)).and_then(|(name, key)| direct(name, Some(key), true));
            return route.into_iter().for_each(visit);
        }
        match (&self.prototypes()[publisher as usize].audience, &self.converter) {
            (Audience::Output, _) => {}
            (Audience::Only(eventlet), _) => {
                direct(eventlet, Some(KeyBuf::default()), true).into_iter().for_each(visit)
            }
            (Audience::Monitor { eventlet, key }, _) => {
                direct(eventlet, key.key_of(block.event(index)), false).into_iter().for_each(visit)
            }
            (_, None) => {
                let is_fed = |id| self.may_feed(publisher as usize, id as usize);
                self.route_as_it_is(block.event(index), candidates, is_fed, visit)
            }
            (_, Some(converter)) => {
                self.route_converted(converter, block, index, Some(publisher), candidates, visit)
            }
        }
    }

    #[inline(never)]
    fn warm_monitor(&self, id: usize) {
        prefetch_whole(&self.prototypes()[id]);
        prefetch(self.monitors.name_hashes.get(id));
        self.prototypes()[id].filter.warm();
    }

    /// To those eventlets that are `offered` it.
    #[inline]
    pub(crate) fn route_as_it_is(
        &self,
        event: Event<'_>,
        candidates: &mut Vec<u32>,
        offered: impl Fn(u32) -> bool,
        mut visit: impl FnMut(Route),
    ) {
        let mut try_eventlet = |id: u32| {
            let prototype = &self.prototypes()[id as usize];
            let (passes, ends) = (prototype.filter.matches(event), prototype.validity.ends_on(event));
            // What comes from outside must not pass for a message.
            if (passes || ends) && !(prototype.openers.is_some() && message::is_message(event)) {
                visit(self.monitors.route_to(id, prototype.key.key_of(event), passes, ends));
            }
        };
        match &self.monitors.index {
            None => (0..self.prototypes().len() as u32).filter(|&id| offered(id)).for_each(try_eventlet),
            Some(index) => {
                index.candidates(event, candidates);
                if self.prototypes().len() > MANY_EVENTLETS {
                    candidates.iter().for_each(|&id| self.warm_monitor(id as usize));
                }
                candidates.iter().filter(|&&id| offered(id)).for_each(|&id| try_eventlet(id));
            }
        }
    }
}
