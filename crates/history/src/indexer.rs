//! Follows the log, and fills the index.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eventlets_node::{Chronicle, Entry, Error, History, Id, Kinds, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::Index;
use crate::index::Segments;
use crate::segment::{Contents, Draft, Segment, Stretch};
use crate::terms::Gatherer;

const STRETCH_EVENTS: usize = if cfg!(test) { 4 } else { 256 };
const STRETCH_BYTES: usize = 64 << 10;
/// In a cluster, a quiet log has many records without events.
const STRETCH_RECORDS: usize = 256;
const SEGMENT_TERMS: usize = if cfg!(test) { 500 } else { 1 << 20 };
/// A posting has 16 bits for its stretch. Fewer bound what a start has to read again.
const SEGMENT_STRETCHES: usize = 4096;

pub struct Indexer {
    folder: PathBuf,
    log: Arc<dyn Chronicle>,
    history: Box<dyn History>,
    filling: Filling,
}

/// The stretch in hand.
struct Filling {
    index: Arc<Index>,
    gatherer: Gatherer,
    /// With the hash of its first event.
    stretch: Option<(Stretch, u64)>,
    events: usize,
    bytes: usize,
    records: usize,
}

impl Filling {
    #[inline]
    fn add(&mut self, Entry { id, event, time, .. }: Entry<'_>) {
        let begin =
            || (Stretch { ids: id..id, earliest: time, latest: time }, xxh3_64(event.raw().as_bytes()));
        let (stretch, _) = self.stretch.get_or_insert_with(begin);
        (stretch.ids.end, stretch.earliest, stretch.latest) =
            (id.successor(), stretch.earliest.min(time), stretch.latest.max(time));
        self.gatherer.add(event);
        (self.events, self.bytes) = (self.events + 1, self.bytes + event.raw().len());
        if self.events >= STRETCH_EVENTS || self.bytes >= STRETCH_BYTES {
            self.close(id.successor());
        }
    }

    fn close(&mut self, end: Id) {
        let draft = &mut self.index.0.write().draft;
        if let Some((stretch, hash)) = self.stretch.take() {
            draft.terms.extend_from_slice(&self.gatherer.terms);
            draft.ends.push(draft.terms.len());
            draft.contents.sample = (stretch.ids.start, hash);
            draft.contents.stretches.push(stretch);
        }
        draft.contents.ids.end = end;
        self.gatherer.clear();
        (self.events, self.bytes, self.records) = (0, 0, 0);
    }
}

fn draft_at(start: Id) -> Draft {
    Draft { contents: Contents { ids: start..start, ..Contents::default() }, ..Draft::default() }
}

/// The files that are whole, follow one another and are of this log. The others are deleted.
fn load(folder: &Path, log: &dyn Chronicle) -> Vec<Arc<Segment>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "index"));
    paths.sort();
    let (mut stored, start) = (Vec::<Arc<Segment>>::new(), Id::first_at(log.start()));
    for segment in
        paths.iter().filter_map(|path| Segment::open(path)).filter(|it| it.contents.ids.end > start)
    {
        let follows = stored.last().map_or(segment.contents.ids.start <= start, |last| {
            last.contents.ids.end == segment.contents.ids.start
        });
        stored.extend(follows.then(|| Arc::new(segment)));
    }
    if let Some((id, hash)) = stored.last().map(|last| last.contents.sample) {
        let mut is_there = false;
        let _ = log.history(id, Kinds::Both).read_record(&mut |entry| {
            is_there = (entry.id, xxh3_64(entry.event.raw().as_bytes())) == (id, hash);
            false
        });
        stored.retain(|_| is_there);
    }
    paths
        .iter()
        .filter(|path| stored.iter().all(|kept| kept.path != **path))
        .for_each(|path| drop(fs::remove_file(path)));
    stored
}

impl Indexer {
    /// Takes up what the folder has.
    pub fn open(folder: &Path, log: Arc<dyn Chronicle>, index: Arc<Index>) -> Self {
        let stored = load(folder, &*log);
        let start = stored.last().map_or(Id::first_at(log.start()), |last| last.contents.ids.end);
        *index.0.write() = Segments { stored, draft: draft_at(start) };
        let filling =
            Filling { index, gatherer: Gatherer::new(), stretch: None, events: 0, bytes: 0, records: 0 };
        Self { folder: folder.to_owned(), history: log.history(start, Kinds::Both), log, filling }
    }

    /// Reads a record, and says whether there was one. After an error it takes a new indexer.
    pub fn step(&mut self) -> Result<bool> {
        let filling = &mut self.filling;
        let read = self.history.read_record(&mut |entry| {
            filling.add(entry);
            true
        });
        let had_record = read?.is_some();
        filling.records += usize::from(had_record);
        if filling.stretch.is_none() || filling.records >= STRETCH_RECORDS {
            filling.close(self.history.cursor());
        }
        self.store().map(|()| had_record)
    }

    /// How far it has read.
    pub fn cursor(&self) -> Id {
        self.history.cursor()
    }

    fn store(&mut self) -> Result<()> {
        let (segments, start) = (self.filling.index.0.read(), Id::first_at(self.log.start()));
        let is_gone = |segment: &Arc<Segment>| segment.contents.ids.end <= start;
        let Segments { stored, draft } = &*segments;
        let is_full = draft.terms.len() >= SEGMENT_TERMS || draft.ends.len() >= SEGMENT_STRETCHES;
        if !is_full && !stored.first().is_some_and(is_gone) {
            return Ok(());
        }
        let written = is_full.then(|| Segment::write(&self.folder, draft)).transpose();
        let written = written
            .map_err(|error| Error::Other(format!("cannot write in {}: {error}", self.folder.display())))?;
        stored.iter().take_while(|it| is_gone(it)).for_each(|gone| drop(fs::remove_file(&gone.path)));
        drop(segments);

        let Segments { stored, draft } = &mut *self.filling.index.0.write();
        stored.retain(|segment| !is_gone(segment));
        if let Some(segment) = written {
            draft.contents = draft_at(segment.contents.ids.end).contents;
            draft.terms.clear();
            draft.ends.clear();
            stored.push(Arc::new(segment));
        }
        Ok(())
    }
}
