//! Things of one kind, by id and by name, which remembers those that have changed.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_model::{did_you_mean, excerpt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Cause, PREFIX, Refusal, Result, invalid};

const MAX_ENTITIES: usize = 100_000;

/// Stored as JSON.
pub(crate) trait Entity: Serialize + DeserializeOwned {
    const KIND: &str;

    /// No two have the same.
    fn name(&self) -> Option<String> {
        None
    }
}

pub(crate) struct Table<T> {
    by_id: BTreeMap<u64, T>,
    by_name: BTreeMap<String, u64>,
    changed: BTreeSet<u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { by_id: BTreeMap::new(), by_name: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<T: Entity> Table<T> {
    pub fn get(&self, id: u64) -> Option<&T> {
        self.by_id.get(&id)
    }

    /// Its name must stay.
    pub fn change(&mut self, id: u64) -> Option<&mut T> {
        self.by_id.get_mut(&id).inspect(|_| _ = self.changed.insert(id))
    }

    pub fn put(&mut self, id: u64, entity: T) {
        self.remove(id);
        self.by_name.extend(entity.name().map(|name| (name, id)));
        self.by_id.insert(id, entity);
        self.changed.insert(id);
    }

    pub fn remove(&mut self, id: u64) -> Option<T> {
        let entity = self.by_id.remove(&id)?;
        entity.name().inspect(|name| _ = self.by_name.remove(name));
        self.changed.insert(id);
        Some(entity)
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.after(0)
    }

    pub fn after(&self, id: u64) -> impl Iterator<Item = (u64, &T)> {
        self.by_id.range(id.saturating_add(1)..).map(|(id, entity)| (*id, entity))
    }

    pub fn named(&self, name: &str) -> Option<u64> {
        self.by_name.get(name).copied()
    }

    /// By its id or its name.
    pub fn find(&self, text: &str) -> Result<(u64, &T)> {
        let id = text.parse().ok().or_else(|| self.named(text));
        id.and_then(|id| Some((id, self.get(id)?))).ok_or_else(|| {
            let hint = did_you_mean(
                text,
                self.by_name.keys().take(1000).map(String::as_str).filter(|name| !name.starts_with('(')),
            );
            Refusal(Cause::NotFound, format!("the registry has no {} `{}`{hint}", T::KIND, excerpt(text)))
        })
    }

    pub fn check_room(&self) -> Result<()> {
        match self.len() < MAX_ENTITIES {
            true => Ok(()),
            false => Err(Refusal(
                Cause::Conflict,
                format!("the registry takes at most {MAX_ENTITIES} of the kind {}", T::KIND),
            )),
        }
    }

    /// For the one with this id, or for a new one.
    pub fn check_name(&self, name: &str, id: Option<u64>) -> Result<()> {
        crate::given::check_label("name", name)?;
        if name.parse::<u64>().is_ok() || name.starts_with(['(', '{']) {
            return Err(invalid("a `name` cannot be a number, or start with a bracket"));
        }
        if self.named(name).is_some_and(|other| Some(other) != id) {
            return Err(Refusal(Cause::Conflict, format!("another {} is named `{name}`", T::KIND)));
        }
        id.map_or_else(|| self.check_room(), |_| Ok(()))
    }
}

pub(crate) trait Stored {
    fn kind(&self) -> &'static str;

    fn load(&mut self, id: u64, json: &[u8]) -> serde_json::Result<()>;

    fn take_changes(&mut self, entries: &mut Vec<(String, Option<Vec<u8>>)>);
}

impl<T: Entity> Stored for Table<T> {
    fn kind(&self) -> &'static str {
        T::KIND
    }

    fn load(&mut self, id: u64, json: &[u8]) -> serde_json::Result<()> {
        self.put(id, serde_json::from_slice(json)?);
        self.changed.clear();
        Ok(())
    }

    fn take_changes(&mut self, entries: &mut Vec<(String, Option<Vec<u8>>)>) {
        let entry = |id| {
            (
                format!("{PREFIX}{}/{id}", T::KIND),
                self.by_id.get(&id).and_then(|it| serde_json::to_vec(it).ok()),
            )
        };
        entries.extend(std::mem::take(&mut self.changed).into_iter().map(entry));
    }
}
