//! Where an event stands among all that any partition publishes at one time, as if one engine had queued them.
//!
//! That engine delivers first in, first out. So an event's place is its generation, and then the way to it: for each hook
//! on the way its eventlet, and which of that hook's events it was. A hook that no event caused goes by its key too.

use eventlets_engine::Source;
use eventlets_model::Millis;

const SERIAL_BYTES: usize = 4;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sequence {
    pub time: Millis,
    pub cause: u32,
    pub order: Vec<u8>,
}

impl Sequence {
    /// Becomes the place of the lane's next event. `parent` is the order of the event that its hook ran for.
    pub fn advance(&mut self, source: &Source, cause: u32, parent: Option<&[u8]>) {
        let (generation, way) =
            parent.and_then(<[u8]>::split_first).map_or((0, &[][..]), |(it, way)| (*it, way));
        let mut order = [&[generation.saturating_add(1)], way, &source.eventlet.to_be_bytes()].concat();
        if parent.is_none() {
            order.extend(source.key.text.bytes().flat_map(|byte| [1, byte]).chain([0]));
        }
        let same_hook = self.order.split_last_chunk::<SERIAL_BYTES>().filter(|(hook, _)| *hook == order);
        let serial = same_hook.filter(|_| (self.time, self.cause) == (source.time, cause));
        order.extend(serial.map_or(0, |(_, last)| u32::from_be_bytes(*last).saturating_add(1)).to_be_bytes());
        // Whatever else happens, an instance's events must keep their order when they are sorted.
        let next = Self { time: source.time, cause, order };
        if next > *self {
            *self = next;
        }
    }
}
