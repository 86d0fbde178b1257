//! Which records a subscriber has had, in bounded memory, as numbers that a server logs together with the events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use eventlets_model::Millis;

use crate::envelope::Header;

const MAX_SESSIONS: usize = 1024;
const FLOOR: &str = "sessions.floor";

#[derive(Clone, Copy, Default)]
struct Session {
    id: u64,
    highest: u64,
    /// A bit for the highest count, and for each of the 63 before it.
    recent: u64,
    sealed_at: Millis,
    /// What is no later may have been had, and forgotten.
    floor: Millis,
}

#[derive(Default)]
pub(crate) struct Replays {
    sessions: Vec<Session>,
    slots: HashMap<u64, usize>,
    /// The latest time in any session that was forgotten.
    floor: Millis,
    changed: BTreeSet<usize>,
}

fn names(slot: usize) -> [String; 5] {
    ["id", "highest", "recent", "time", "floor"].map(|name| format!("sessions.{slot}.{name}"))
}

impl Replays {
    pub fn restore(saved: &BTreeMap<String, u64>) -> Self {
        let read = |slot| {
            let [id, highest, recent, time, floor] = names(slot).map(|name| saved.get(&name).copied());
            Some(Session {
                id: id?,
                highest: highest?,
                recent: recent?,
                sealed_at: time? as i64,
                floor: floor? as i64,
            })
        };
        let sessions = Vec::from_iter((0..MAX_SESSIONS).map_while(read));
        let slots = sessions.iter().map(|session| session.id).zip(0..).collect();
        Self {
            sessions,
            slots,
            floor: saved.get(FLOOR).map_or(0, |&time| time as i64),
            changed: BTreeSet::new(),
        }
    }

    /// The numbers that have changed since the last call.
    pub fn take_changes(&mut self) -> BTreeMap<String, u64> {
        let floor = (!self.changed.is_empty()).then(|| (FLOOR.to_owned(), self.floor as u64));
        let numbers = |slot: usize| {
            let Session { id, highest, recent, sealed_at, floor } = self.sessions[slot];
            names(slot).into_iter().zip([id, highest, recent, sealed_at as u64, floor as u64])
        };
        std::mem::take(&mut self.changed).into_iter().flat_map(numbers).chain(floor).collect()
    }

    fn make_room(&mut self) -> usize {
        let oldest = (0..self.sessions.len()).min_by_key(|&slot| self.sessions[slot].sealed_at);
        let Some(slot) = oldest.filter(|_| self.sessions.len() == MAX_SESSIONS) else {
            self.sessions.push(Session::default());
            return self.sessions.len() - 1;
        };
        self.slots.remove(&self.sessions[slot].id);
        self.floor = self.floor.max(self.sessions[slot].sealed_at);
        slot
    }

    /// Of a record that is known to be genuine.
    pub fn admit(&mut self, header: &Header) -> Result<(), &'static str> {
        let id = u128::from_be_bytes(header.session) as u64;
        let (known, floor) = (self.slots.get(&id).copied(), self.floor);
        if header.sealed_at <= known.map_or(floor, |slot| self.sessions[slot].floor) {
            return Err(
                "it may be a replay: it is older than the sessions of publishers that are remembered",
            );
        }
        let slot = known.unwrap_or_else(|| self.make_room());
        if known.is_none() {
            self.sessions[slot] = Session { id, floor, ..Session::default() };
            self.slots.insert(id, slot);
        }
        let session = &mut self.sessions[slot];
        match session.highest.checked_sub(header.count) {
            None => {
                let ahead = (header.count - session.highest).min(64) as u32;
                (session.highest, session.recent) = (header.count, session.recent.unbounded_shl(ahead) | 1);
            }
            Some(behind @ ..64) if session.recent >> behind & 1 == 0 => session.recent |= 1 << behind,
            Some(..64) => return Err("it is a replay"),
            Some(_) => return Err("it is a replay, or far out of its publisher's order"),
        }
        session.sealed_at = session.sealed_at.max(header.sealed_at);
        self.changed.insert(slot);
        Ok(())
    }
}
