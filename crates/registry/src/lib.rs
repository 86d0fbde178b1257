//! The registry of services: who offers what, in which revisions, how well each does, and which one a call goes to.
//!
//! A [`Registry`] has no I/O or clock. Each change either is refused, or leaves an [`Outcome`]: the entries to store, and
//! the events to publish with them.

mod binding;
mod calling;
mod categories;
mod description;
mod eventlets;
mod events;
mod feed;
mod given;
mod quality;
mod query;
mod revisions;
mod services;
mod table;
mod users;

use std::collections::BTreeMap;

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};

pub use binding::{Binding, Bound};
pub use calling::{Blame, Failure};
pub use description::{Description, MAX_DOCUMENT_BYTES};
pub use given::read;
pub use quality::{Invocation, Probe};
pub use revisions::NewRevision;
pub use services::NewService;

use categories::Category;
use quality::Quality;
use revisions::Revision;
use services::Service;
use table::Table;
use users::User;

/// All its entries start so.
pub const PREFIX: &str = "registry/";
const HEAD: &str = "registry/head";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Invalid,
    Forbidden,
    NotFound,
    Conflict,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal(pub Cause, pub String);

pub type Result<T> = std::result::Result<T, Refusal>;

fn invalid(message: impl ToString) -> Refusal {
    Refusal(Cause::Invalid, message.to_string())
}

/// Who asks for a change.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub token: &'a str,
    pub is_admin: bool,
    /// Whether one who is no admin may name that address.
    pub may_reach: &'a dyn Fn(&str) -> bool,
}

impl Actor<'_> {
    pub fn check_reach(&self, what: &str, address: &str) -> Result<()> {
        eventlets_connect::check_address(address).map_err(|cause| invalid(format!("{what} {cause}")))?;
        match self.is_admin || (self.may_reach)(address) {
            true => Ok(()),
            false => Err(Refusal(
                Cause::Forbidden,
                format!("{what} is not in `allow` of [outbound], so only an admin may name it"),
            )),
        }
    }
}

#[derive(Default)]
pub struct Outcome {
    /// JSON by name, or `None` to delete one.
    pub entries: Vec<(String, Option<Vec<u8>>)>,
    /// Each a JSON object.
    pub events: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    /// Until then it publishes nothing, so that an app which does not know of it sees nothing of it.
    is_in_use: bool,
    last_event: u64,
    /// The last version of the app whose eventlets it lists.
    app_version: u64,
    /// The last id of each kind. None is used twice.
    last_ids: BTreeMap<String, u64>,
}

#[derive(Default)]
pub struct Registry {
    head: Head,
    stored_head: Head,
    users: Table<User>,
    categories: Table<Category>,
    services: Table<Service>,
    revisions: Table<Revision>,
    /// These two go by the id of their revision.
    descriptions: Table<Description>,
    qualities: Table<Quality>,
    /// By a hash of what was asked for.
    bindings: Table<binding::Choice>,
    /// The time of day.
    now: Millis,
    /// The engine's clock, which is the time of the events.
    clock: Millis,
    events: Vec<String>,
}

impl Registry {
    /// From the entries of all earlier outcomes.
    pub fn open<'a>(entries: impl Iterator<Item = (&'a str, &'a [u8])>) -> std::result::Result<Self, String> {
        let mut it = Self::default();
        for (name, json) in entries.filter(|(name, _)| name.starts_with(PREFIX)) {
            let (kind, id) = name[PREFIX.len()..]
                .split_once('/')
                .map_or(("", 0), |(kind, id)| (kind, id.parse().unwrap_or(0)));
            let loaded = match name {
                HEAD => serde_json::from_slice(json).map(|head| it.head = head),
                _ => it
                    .tables()
                    .into_iter()
                    .filter(|table| table.kind() == kind)
                    .try_for_each(|table| table.load(id, json)),
            };
            loaded.map_err(|error| format!("cannot read {name}: {error}; did a later version write it?"))?;
        }
        it.stored_head = it.head.clone();
        Ok(it)
    }

    fn tables(&mut self) -> [&mut dyn table::Stored; 7] {
        let Self { users, categories, services, revisions, descriptions, qualities, bindings, .. } = self;
        [users, categories, services, revisions, descriptions, qualities, bindings]
    }

    pub fn set_time(&mut self, now: Millis, clock: Millis) {
        (self.now, self.clock) = (now, clock);
    }

    pub fn is_in_use(&self) -> bool {
        self.head.is_in_use
    }

    /// Has it publish events from now on, as each change by a user does.
    pub fn begin_use(&mut self) {
        self.head.is_in_use = true;
    }

    /// Before it is in use, all that it has can be made again, and stays unwritten.
    pub fn take_outcome(&mut self) -> Outcome {
        let mut outcome = Outcome { entries: Vec::new(), events: std::mem::take(&mut self.events) };
        if self.is_in_use() {
            self.tables().into_iter().for_each(|table| table.take_changes(&mut outcome.entries));
            if self.stored_head != self.head {
                self.stored_head = self.head.clone();
                outcome.entries.push((HEAD.to_owned(), serde_json::to_vec(&self.head).ok()));
            }
        }
        outcome
    }

    fn next_id<T: table::Entity>(&mut self) -> u64 {
        let last = self.head.last_ids.entry(T::KIND.to_owned()).or_default();
        *last += 1;
        *last
    }
}
