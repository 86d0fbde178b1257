//! Moves instances between memory and the shelf.

use std::collections::VecDeque;

use compact_str::CompactString;
use eventlets_model::{KeyBuf, Millis};
use hashbrown::HashMap;

use super::instances::{Instance, flag};
use super::record::Record;
use super::{Population, Standing, World};
use crate::shelf::{self, MAX_KEY_BYTES, Write};
use crate::{Hook, Lineage, Slot};

const DUES_READ_AHEAD: usize = 1024;
const FEW_INSTANCES: usize = 16;
const SAMPLED_SLOTS: usize = 64;
/// An instance, its place in the table, and its entry in `listed`.
const INSTANCE_BYTES: usize = size_of::<Instance>() + 20;

pub(super) type Due = (Millis, CompactString);

pub(super) struct Shelving {
    records: Vec<u8>,
    dues: Vec<u8>,
    /// By slot, the time of a shelved instance's entry among the dues.
    listed: Vec<Millis>,
    /// The instances that are gone but still on the shelf, each with its `listed`.
    buried: HashMap<CompactString, Millis>,
    upcoming: VecDeque<Due>,
    pub next_due: Millis,
    first_due: Option<Due>,
    /// The memory of mailboxes and large records, which a sample of the instances could miss.
    pub bulk_bytes: usize,
    scratch: Vec<u8>,
}

impl Shelving {
    pub fn new(eventlet: &str) -> Self {
        let (records, dues) = (shelf::records_of(eventlet), shelf::dues_of(eventlet));
        let (listed, buried, upcoming, scratch) = Default::default();
        Self {
            records,
            dues,
            listed,
            buried,
            upcoming,
            next_due: Millis::MAX,
            first_due: None,
            bulk_bytes: 0,
            scratch,
        }
    }

    #[cold]
    pub fn bury(&mut self, slot: Slot, key: &str) {
        self.buried.insert(key.into(), self.listed[slot as usize]);
    }

    fn list(&mut self, slot: Slot, due: Option<Millis>) {
        if self.listed.len() <= slot as usize {
            self.listed.resize(slot as usize + 1, Millis::MAX);
        }
        self.listed[slot as usize] = due.unwrap_or(Millis::MAX);
    }

    fn record_key(&mut self, key: &str) -> &[u8] {
        self.scratch.clone_from(&self.records);
        self.scratch.extend_from_slice(key.as_bytes());
        &self.scratch
    }

    fn due_key(&mut self, due: Millis, key: &str) -> &[u8] {
        self.scratch.clone_from(&self.dues);
        self.scratch.extend(shelf::time_to_bytes(due));
        self.scratch.extend_from_slice(key.as_bytes());
        &self.scratch
    }

    /// Refills `upcoming`, from that entry on or from the one after it.
    fn read_dues(&mut self, (due, key): &Due, is_after: bool, world: &World) {
        self.due_key(*due, key);
        self.scratch.extend(is_after.then_some(0));
        let Self { scratch, dues, upcoming, .. } = self;
        let mut add = |entry: &[u8]| {
            if let Some((time, key)) = entry[dues.len()..].split_first_chunk() {
                upcoming.push_back((shelf::time_from_bytes(*time), CompactString::from_utf8_lossy(key)));
            }
        };
        world
            .shelf
            .iter()
            .for_each(|from| from.keys(scratch, &shelf::end_of(dues), DUES_READ_AHEAD, &mut add));
    }

    fn note_next_due(&mut self) {
        self.next_due = self.upcoming.front().map_or(Millis::MAX, |(due, _)| *due);
    }
}

impl Population {
    /// Takes up a population that is all on the shelf.
    pub fn take_up(&mut self, standing: &Standing) {
        (self.instances.census, self.instances.absent) = (standing.census, standing.census.total());
        (self.monitor, self.kept_events, self.own_untils) =
            (standing.monitor, standing.kept_events, standing.own_untils);
        self.is_admitting = standing.is_admitting;
        self.shelving.first_due = standing.first_due.clone();
    }

    /// As of the last [`shelve`](Self::shelve).
    pub fn standing(&self) -> Standing {
        let Self { monitor, kept_events, own_untils, is_admitting, .. } = *self;
        Standing {
            census: self.census(),
            monitor,
            kept_events,
            own_untils,
            is_admitting,
            first_due: self.shelving.first_due.clone(),
        }
    }

    /// The shelf now has all that `shelve` wrote.
    pub fn reopen_shelf(&mut self, world: &World) {
        self.shelving.upcoming.clear();
        self.shelving.first_due.clone().inspect(|first| self.shelving.read_dues(first, false, world));
        self.shelving.note_next_due();
    }

    #[inline(never)]
    pub(super) fn fetch(
        &mut self,
        hash: u32,
        key: &str,
        from: Option<(&Lineage, bool)>,
        world: &mut World,
    ) -> Option<Slot> {
        let mut bytes = Vec::new();
        self.read_record(key, &mut bytes, world)?;
        self.unshelve(hash, key, &bytes, from, world)
            .map_err(|cause| world.fail(&self.prototype.name, KeyBuf::of_text(key).as_key(), cause))
            .ok()
    }

    fn read_record(&mut self, key: &str, out: &mut Vec<u8>, world: &World) -> Option<()> {
        if key.len() > MAX_KEY_BYTES || self.shelving.buried.contains_key(key) {
            return None;
        }
        world.shelf.as_ref()?.get(self.shelving.record_key(key), &mut |record| out.extend_from_slice(record));
        (!out.is_empty()).then_some(())
    }

    /// With `from`, the record is that version's, and is upgraded. The slot stays taken on failure.
    pub(super) fn unshelve(
        &mut self,
        hash: u32,
        key: &str,
        bytes: &[u8],
        from: Option<(&Lineage, bool)>,
        world: &mut World,
    ) -> Result<Slot, String> {
        let Record { shape, status, listed, deadline, extras, state } = Record::read(bytes)?;
        let slot = self.instances.adopt(hash, &KeyBuf { text: key.into(), shape }, status);
        self.shelving.list(slot, listed);
        self.shelving.bulk_bytes += bytes.len().saturating_sub(256);
        deadline.inspect(|&deadline| self.timeouts.set(&mut self.instances, slot, deadline));
        if let Some(extras) = extras {
            self.extras.put(slot, extras);
        }
        match from.filter(|_| !state.is_empty()) {
            _ if !self.has_state(slot) => Ok(()),
            Some((lineage, migrates)) => self.take_over(slot, state, lineage, migrates, world),
            None => self.logic.restore(slot, state).map_err(|failure| failure.to_string()),
        }
        // No hook may find a slot that the logic has not filled.
        .inspect_err(|_| self.leave_to_shelf(slot))?;
        self.reschedule(slot, world);
        Ok(slot)
    }

    /// The next instance to fire in a turn: that of `resident`, or one with a lesser key from the
    /// shelf. `Some(None)` for an entry that has outlived its instance.
    #[inline]
    pub fn next_in_turn(&mut self, resident: &mut Vec<Slot>, world: &mut World) -> Option<Option<Slot>> {
        let is_shelved_next = self.shelving.next_due <= world.now
            && resident
                .last()
                .is_none_or(|&slot| self.shelving.upcoming[0].1.as_str() < self.instances[slot].key().text);
        if is_shelved_next { Some(self.fetch_next_due(world)) } else { resident.pop().map(Some) }
    }

    /// Fetches the instances whose entries the clock has jumped over.
    pub fn fetch_overdue(&mut self, world: &mut World) {
        while self.shelving.next_due < world.now {
            self.fetch_next_due(world);
        }
    }

    #[inline(never)]
    fn fetch_next_due(&mut self, world: &mut World) -> Option<Slot> {
        let entry = self.shelving.upcoming.pop_front()?;
        if self.shelving.upcoming.is_empty() {
            self.shelving.read_dues(&entry, true, world);
        }
        self.shelving.note_next_due();
        let route = world.app.monitors.route_to(self.id, Some(KeyBuf::of_text(&entry.1)), false, false);
        self.find(&route, world)
    }

    fn has_state(&self, slot: Slot) -> bool {
        let wait = self.extras.get(slot).and_then(|extras| extras.wait.as_ref());
        self.instances[slot].is_live() && !wait.is_some_and(|wait| wait.is_instantiation())
    }

    pub(super) fn save_state(&mut self, slot: Slot, out: &mut Vec<u8>, world: &mut World) {
        if !self.has_state(slot) {
            return;
        }
        let saved = self
            .with_context(slot, Hook::Instantiation, None, world, |logic, ctx| logic.save(slot, ctx, out));
        if world.staged.is_dirty && world.exchanges.is_empty() {
            self.discard_staged(slot, world);
        }
        if let Err(failure) = saved {
            world.fail(&self.prototype.name, self.instances[slot].key(), failure);
        }
    }

    /// The state as JSON.
    pub(super) fn show(&mut self, slot: Slot, world: &mut World) -> Option<Vec<u8>> {
        let (mut state, mut json) = (Vec::new(), Vec::new());
        self.save_state(slot, &mut state, world);
        self.prototype.program.show(&state, &mut json).map(|()| json)
    }

    fn write_record(
        &mut self,
        slot: Slot,
        listed: Option<Millis>,
        buffers: &mut [Vec<u8>; 2],
        world: &mut World,
    ) {
        let [state, out] = buffers;
        state.clear();
        out.clear();
        self.save_state(slot, state, world);
        let instance = &self.instances[slot];
        let Some(status) = instance.status() else { return };
        let deadline = Some(instance.deadline).filter(|&due| due != Instance::NOT_QUEUED);
        let record = Record {
            shape: instance.key().shape,
            status,
            listed,
            deadline,
            extras: self.extras.get(slot),
            state,
        };
        if let Err(error) = postcard::to_io(&record, out) {
            world.fail(&self.prototype.name, instance.key(), error);
        }
    }

    /// The instance's record, wherever it is. Nothing changes.
    pub fn peek(&mut self, hash: u32, key: &KeyBuf, world: &mut World) -> Option<Vec<u8>> {
        let mut buffers = <[Vec<u8>; 2]>::default();
        match self.instances.find(hash, key) {
            Some(slot) => self.write_record(slot, None, &mut buffers, world),
            None => self.read_record(&key.text, &mut buffers[1], world)?,
        }
        let [_, record] = buffers;
        Some(record)
    }

    pub fn changed_count(&self) -> usize {
        self.instances.slots().filter(|&slot| self.instances[slot].has(flag::CHANGED)).count()
            + self.shelving.buried.len()
    }

    /// Writes the records that the shelf lacks, for a reader. Nothing changes.
    pub fn peek_changes(&mut self, write: Write<'_>, world: &mut World) {
        let mut buffers = Default::default();
        self.shelving
            .buried
            .keys()
            .for_each(|key| write(&[&self.shelving.records, key.as_bytes()].concat(), None));
        for slot in self.instances.slots() {
            if self.instances[slot].has(flag::CHANGED) {
                self.write_record(slot, None, &mut buffers, world);
                write(self.shelving.record_key(self.instances[slot].key().text), Some(&buffers[1]));
            }
        }
    }

    /// Writes all that the shelf lacks, and takes it as stored.
    pub fn shelve(&mut self, write: Write<'_>, world: &mut World) {
        for (key, listed) in std::mem::take(&mut self.shelving.buried) {
            write(self.shelving.record_key(&key), None);
            if listed != Millis::MAX {
                write(self.shelving.due_key(listed, &key), None);
            }
        }
        self.shelving.first_due = self.shelving.upcoming.front().cloned();
        let mut buffers = Default::default();
        for slot in self.instances.slots() {
            if self.instances[slot].has(flag::CHANGED) {
                let listed = self.relist(slot, world.now, write);
                self.write_record(slot, listed, &mut buffers, world);
                write(self.shelving.record_key(self.instances[slot].key().text), Some(&buffers[1]));
                self.shelving.list(slot, listed);
                self.instances[slot].flags = self.instances[slot].flags & !flag::CHANGED | flag::SHELVED;
            }
        }
    }

    /// An entry stays as long as it is ahead and not too late.
    fn relist(&mut self, slot: Slot, now: Millis, write: Write<'_>) -> Option<Millis> {
        let (instance, shelving) = (&self.instances[slot], &mut self.shelving);
        let scheduled = self.extras.get(slot).and_then(|extras| extras.scheduled);
        let due = instance.deadline.min(scheduled.unwrap_or(Millis::MAX));
        let listed = if instance.has(flag::SHELVED) { shelving.listed[slot as usize] } else { Millis::MAX };
        if listed != Millis::MAX {
            if now < listed && listed <= due && due != Millis::MAX {
                return Some(listed);
            }
            write(shelving.due_key(listed, instance.key().text), None);
        }
        let (due, key) = (Some(due).filter(|&due| due != Millis::MAX)?.max(now), instance.key().text);
        write(shelving.due_key(due, key), Some(&[]));
        if shelving.first_due.as_ref().is_none_or(|(first, first_key)| (due, key) < (*first, first_key)) {
            shelving.first_due = Some((due, key.into()));
        }
        Some(due)
    }

    /// Drops unchanged instances from memory: all of them, or those not used since the last time.
    pub fn evict(&mut self, spares_used: bool) {
        // A few large instances in constant use would only be loaded again at once.
        let spares_used = spares_used || self.len() <= FEW_INSTANCES && self.held_bytes() > self.len() << 20;
        for slot in self.instances.slots() {
            let instance = &mut self.instances[slot];
            let is_spared = instance.has(flag::CHANGED) || spares_used && instance.has(flag::USED);
            instance.flags &= !flag::USED;
            if instance.status().is_some() && !is_spared {
                self.drop_from_memory(slot);
            }
        }
        if !spares_used {
            self.shelving.bulk_bytes = 0;
        }
    }

    pub(super) fn drop_from_memory(&mut self, slot: Slot) {
        if self.has_state(slot) {
            self.logic.discard(slot);
        }
        self.leave_to_shelf(slot);
    }

    fn leave_to_shelf(&mut self, slot: Slot) {
        self.unschedule(slot);
        self.extras.take(slot);
        self.instances.evict(slot);
    }

    /// About how much memory the instances take.
    pub fn held_bytes(&self) -> usize {
        let slots = self.instances.slots();
        if slots.is_empty() {
            return 0;
        }
        let spread = slots.clone().step_by(slots.len() / SAMPLED_SLOTS + 1);
        let sample: Vec<Slot> = spread.filter(|&slot| self.instances[slot].status().is_some()).collect();
        let beside = |&slot: &Slot| {
            let key_bytes =
                Some(self.instances[slot].key().text.len()).filter(|&len| len > size_of::<CompactString>());
            key_bytes.unwrap_or(0) + self.extras.get(slot).map_or(0, |extras| extras.held_bytes())
        };
        let each = INSTANCE_BYTES + sample.iter().map(beside).sum::<usize>() / sample.len().max(1);
        let with_state: Vec<Slot> = sample.into_iter().filter(|&slot| self.has_state(slot)).collect();
        let shelving = 64 * self.shelving.buried.len() + self.shelving.bulk_bytes;
        self.len() * each
            + shelving
            + self.timeouts.held_bytes()
            + self.logic.held_bytes(self.len(), &with_state)
    }
}
