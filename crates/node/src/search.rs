//! Finds instances and dead letters in a snapshot, a stretch at a time.

use std::time::{Duration, Instant};

use eventlets_engine::{App, Portrait, Status};
use eventlets_expr::Filter;
use eventlets_model::{Block, Typing, json};
use eventlets_store::View;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::record::encoded;
use crate::{Error, Id, Letter, LetterCause, Result, keys};

/// A stretch ends early once it is this large or slow.
const MAX_BYTES: usize = 4 << 20;
const MAX_TIME: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Found<K, V> {
    /// In the order of their keys.
    pub rows: Vec<(K, V)>,
    /// The last key that was looked at, unless the search came to the end.
    pub reached: Option<K>,
}

impl<K: Ord + Clone, V> Found<K, V> {
    /// Joins the stretches of several partitions, as far as all of them go.
    pub fn join(stretches: Vec<Self>) -> Self {
        let reached = stretches.iter().filter_map(|stretch| stretch.reached.clone()).min();
        let mut rows: Vec<_> = stretches.into_iter().flat_map(|stretch| stretch.rows).collect();
        rows.retain(|(key, _)| reached.as_ref().is_none_or(|reached| key <= reached));
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        Self { rows, reached }
    }
}

struct Stretch<K, V> {
    found: Found<K, V>,
    limit: usize,
    bytes: usize,
    seen: u64,
    start: Instant,
}

impl<K, V> Stretch<K, V> {
    fn new(limit: usize) -> Self {
        Self {
            found: Found { rows: Vec::new(), reached: None },
            limit,
            bytes: 0,
            seen: 0,
            start: Instant::now(),
        }
    }

    /// Notes an entry, with its size if it is wanted. Says whether to go on.
    fn note(&mut self, key: impl Fn() -> K, wanted: Option<(V, usize)>) -> bool {
        self.seen += 1;
        if let Some((value, bytes)) = wanted {
            self.found.rows.push((key(), value));
            self.bytes += bytes;
        }
        let is_over = self.found.rows.len() >= self.limit
            || self.bytes > MAX_BYTES
            || self.seen.is_multiple_of(1024) && self.start.elapsed() > MAX_TIME;
        self.found.reached = is_over.then(key);
        !is_over
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InstanceSearch {
    pub eventlet: String,
    /// Without it, those that are live.
    pub status: Option<Status>,
    /// The text of a filter over the state.
    pub filter: String,
    /// How the key begins, or the first part of a compound one.
    pub prefix: String,
    pub after: Option<String>,
    pub limit: usize,
}

impl InstanceSearch {
    /// Gives each instance's key and record.
    pub fn run(&self, view: &View, app: &App) -> Result<Found<String, ByteBuf>> {
        let Some(prototype) = app.prototype(&self.eventlet) else { return Ok(Stretch::new(0).found) };
        let (mut stretch, mut block, mut state, mut failure) =
            (Stretch::new(self.limit), Block::default(), Vec::new(), None);
        let filter = Filter::parse(&self.filter).map_err(|error| Error::Other(error.to_string()))?;
        keys::instances_starting(
            view,
            &self.eventlet,
            &self.prefix,
            self.after.as_deref(),
            |key, record| {
                let Ok(portrait) =
                    Portrait::read(prototype, key, record).map_err(|cause| failure = Some(cause))
                else {
                    return false;
                };
                let mut matches = || {
                    block.clear();
                    state.clear();
                    prototype.program.show(portrait.state, &mut state).is_some()
                        && json::decode(&String::from_utf8_lossy(&state), &Typing::default(), &mut block)
                            .is_ok()
                        && filter.matches(block.event(0))
                };
                let is_wanted =
                    self.status.map_or(portrait.status.is_live(), |status| status == portrait.status)
                        && (self.filter.is_empty() || matches());
                stretch.note(|| key.to_owned(), is_wanted.then(|| (record.to_vec().into(), record.len())))
            },
        )?;
        failure.map_or(Ok(stretch.found), |cause| Err(Error::Other(cause)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LetterSearch {
    pub eventlet: Option<String>,
    pub after: Option<Id>,
    pub limit: usize,
}

impl LetterSearch {
    pub fn run(&self, papers: &View) -> Result<Found<Id, Letter>> {
        let mut stretch = Stretch::new(self.limit);
        for entry in keys::letters(papers, self.after.map(Id::successor).unwrap_or_default()) {
            let (id, letter) = entry?;
            let is_wanted = self.eventlet.as_ref().is_none_or(
                |name| matches!(&letter.cause, LetterCause::Hook(letter) if letter.eventlet == *name),
            );
            let bytes = is_wanted.then(|| encoded(&letter).len());
            if !stretch.note(|| id, bytes.map(|bytes| (letter, bytes))) {
                break;
            }
        }
        Ok(stretch.found)
    }
}
