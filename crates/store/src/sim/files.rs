//! Files and names in memory, each with what of it is durable.

use std::collections::BTreeMap;

use fastrand::Rng;

pub(super) type Inode = usize;

#[derive(Default)]
pub(super) struct Files {
    pub contents: Vec<Content>,
    pub names: BTreeMap<String, Inode>,
    durable_names: BTreeMap<String, Inode>,
    unsynced: Vec<Naming>,
}

/// One atomic change of a directory: a creation, a removal, or both for a rename.
pub(super) struct Naming {
    pub removed: Option<String>,
    pub added: Option<(String, Inode)>,
}

impl Naming {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }

    fn is_in(&self, directory: &str) -> bool {
        let name = self.removed.as_ref().or(self.added.as_ref().map(|(name, _)| name));
        name.is_some_and(|name| split(name).0 == directory)
    }
}

/// A name's directory and its last part.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

impl Files {
    pub fn create(&mut self, name: &str) -> Inode {
        let inode = self.contents.len();
        self.contents.push(Content::default());
        self.change(Naming { removed: None, added: Some((name.into(), inode)) });
        inode
    }

    pub fn change(&mut self, naming: Naming) {
        naming.apply(&mut self.names);
        self.unsynced.push(naming);
    }

    pub fn sync_directory(&mut self, directory: &str) {
        for naming in self.unsynced.extract_if(.., |naming| naming.is_in(directory)) {
            naming.apply(&mut self.durable_names);
        }
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        // None, about half, or all of them, and not only the earliest.
        let kept_halves = rng.u8(0..=2);
        for naming in self.unsynced.drain(..).filter(|_| rng.u8(0..2) < kept_halves) {
            naming.apply(&mut self.durable_names);
        }
        self.names = self.durable_names.clone();
        for &inode in self.names.values() {
            self.contents[inode].lose_power(rng);
        }
    }
}

#[derive(Default)]
pub(super) struct Content {
    pub bytes: Vec<u8>,
    synced_bytes: usize,
    /// The durable bytes, while a truncation of them is unsynced.
    before_truncation: Option<Vec<u8>>,
}

impl Content {
    pub fn truncate(&mut self, length: usize) {
        if length < self.synced_bytes {
            self.before_truncation.get_or_insert_with(|| self.bytes[..self.synced_bytes].to_vec());
            self.synced_bytes = length;
        }
        self.bytes.truncate(length);
    }

    pub fn sync(&mut self) {
        self.synced_bytes = self.bytes.len();
        self.before_truncation = None;
    }

    fn lose_power(&mut self, rng: &mut Rng) {
        let (synced, length) = (self.synced_bytes, self.bytes.len());
        if let Some(bytes) = self.before_truncation.take().filter(|_| rng.bool()) {
            self.bytes = bytes;
        } else if synced < length {
            match rng.u8(0..4) {
                0 => self.bytes.truncate(synced),
                1 => self.bytes.truncate(rng.usize(synced..length)),
                2 => (0..rng.u8(1..=3)).for_each(|_| punch_hole(&mut self.bytes[synced..], rng)),
                _ => {}
            }
        }
        self.sync();
    }
}

fn punch_hole(bytes: &mut [u8], rng: &mut Rng) {
    let start = rng.usize(..bytes.len());
    let end = rng.usize(start + 1..=bytes.len());
    if rng.bool() { bytes[start..end].fill(0) } else { rng.fill(&mut bytes[start..end]) }
}
