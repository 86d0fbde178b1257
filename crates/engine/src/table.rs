//! Rows that hooks look up by key.

use std::collections::BTreeMap;

use compact_str::CompactString;
use eventlets_model::{Block, Event, Fields, KeyBuf, Value};
use hashbrown::HashMap;

pub type Tables = BTreeMap<String, Table>;

#[derive(Debug, Default)]
pub struct Table {
    rows: Block,
    /// Those of its header.
    pub columns: Vec<String>,
    by_key: HashMap<CompactString, usize>,
}

impl Table {
    /// Adds a row, or returns the one that already has its key.
    pub fn insert(&mut self, key: KeyBuf, row: Event<'_>) -> Result<(), Event<'_>> {
        let index = *self.by_key.entry(key.text).or_insert(self.rows.len());
        if index < self.rows.len() {
            return Err(self.rows.event(index));
        }
        self.rows.push(row);
        Ok(())
    }

    /// Keys compare by canonical text, as those of instances do.
    pub fn get(&self, key: Value<'_>) -> Option<Fields<'_>> {
        Some(self.rows.event(*self.by_key.get(&KeyBuf::single(key)?.text)?).fields())
    }

    pub fn rows(&self) -> impl Iterator<Item = Fields<'_>> {
        self.rows.events().map(Event::fields)
    }

    pub fn text_len(&self) -> usize {
        self.rows.text_len()
    }
}
