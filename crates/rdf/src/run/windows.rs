//! The events that a window holds, with what they matched.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::network::Network;
use super::{Overflow, scan};
use crate::feed::Triple;
use crate::plan::{Id, Operator, Plan, Window};
use crate::syntax::Extent;
use crate::term::{Row, Term};

/// An event, from which all else can be worked out again. Stored as it is declared here.
#[derive(Serialize, Deserialize)]
pub(crate) struct Kept {
    pub number: u64,
    pub arrival: Millis,
    pub time: Millis,
    pub is_consumed: Cell<bool>,
    #[serde(with = "serde_bytes")]
    pub json: Box<[u8]>,
}

pub(super) type Matches = SmallVec<[(Id, Row); 1]>;

pub(super) struct Entry {
    pub event: Rc<Kept>,
    pub matches: Matches,
    /// In a window that counts them: the stream's name, and the triples that are still in.
    pub triples: Option<Box<(Term, Vec<Triple>)>>,
}

pub(super) fn matches(
    plan: &Plan,
    window: &Window,
    stream: &Term,
    triples: &[Triple],
) -> Result<Matches, Overflow> {
    let mut all = Matches::new();
    for &id in &window.scans {
        if let Operator::Scan(scan) = &plan.operators[id] {
            scan::matches(scan, stream, triples, |row| all.push((id, row)))?;
        }
    }
    Ok(all)
}

/// Both lists are oldest first.
#[derive(Default)]
pub(super) struct Contents {
    pub inside: VecDeque<Entry>,
    /// Until a delay is over, or the window slides.
    pub waiting: VecDeque<Entry>,
    triples: usize,
}

impl Contents {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.inside.iter().chain(&self.waiting)
    }

    pub fn len(&self) -> usize {
        self.inside.len() + self.waiting.len()
    }

    pub fn next_entry(&self, extent: Extent) -> Option<Millis> {
        Some(extent.entry(self.waiting.front()?.event.arrival))
    }

    pub fn next_exit(&self, extent: Extent) -> Option<Millis> {
        extent.exit(self.inside.front()?.event.arrival)
    }

    pub fn admit(&mut self, entry: Entry, network: &mut Network) {
        network.feed(&entry.matches, 1);
        self.triples += entry.triples.as_ref().map_or(0, |it| it.1.len());
        self.inside.push_back(entry);
    }

    pub fn drop_while(&mut self, network: &mut Network, leaves: impl Fn(&Kept) -> bool) {
        while let Some(entry) = self.inside.pop_front_if(|entry| leaves(&entry.event)) {
            network.feed(&entry.matches, -1);
        }
    }

    pub fn remove(&mut self, number: u64, network: &mut Network) {
        let start = self.inside.partition_point(|entry| entry.event.number < number);
        let end = self.inside.partition_point(|entry| entry.event.number <= number);
        for entry in self.inside.drain(start..end) {
            entry.event.is_consumed.set(true);
            self.triples -= entry.triples.map_or(0, |it| it.1.len());
            network.feed(&entry.matches, -1);
        }
    }

    /// The oldest event may stay in part.
    pub fn keep_triples(&mut self, most: usize, plan: &Plan, window: &Window, network: &mut Network) {
        while let Some(mut entry) = self.inside.pop_front_if(|_| self.triples > most) {
            network.feed(&entry.matches, -1);
            let Some((stream, triples)) = entry.triples.as_deref_mut() else { continue };
            self.triples -= triples.drain(..triples.len().min(self.triples - most)).len();
            if !triples.is_empty() {
                // Fewer triples cannot overflow where more did not.
                entry.matches = matches(plan, window, stream, triples).unwrap_or_default();
                network.feed(&entry.matches, 1);
                self.inside.push_front(entry);
            }
        }
    }
}
