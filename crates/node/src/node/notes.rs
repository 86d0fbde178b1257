//! What the driver has the node keep: the registry, and the subscriptions.

use eventlets_store::View;

use super::Node;
use crate::record::Input;
use crate::{Host, Notes, Result, keys};

impl<H: Host> Node<H> {
    /// All or none, between any two records.
    pub fn note(&mut self, notes: Notes) -> Result<()> {
        self.log(Input::Note(notes))
    }

    /// A snapshot for [`notes`](crate::notes).
    pub fn notebook(&self) -> View {
        self.ledger.view_of(&[keys::NOTES])
    }

    pub(super) fn keep_notes(&mut self, notes: &Notes) {
        for (name, value) in notes {
            let key = [&[keys::NOTES], name.as_bytes()].concat();
            match value {
                Some(value) => self.ledger.put(key, value),
                None => self.ledger.delete(key),
            }
        }
    }
}
