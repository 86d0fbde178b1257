//! A file of the index. Its layout is in `docs/storage.md`.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use eventlets_model::Millis;
use eventlets_node::Id;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Seeds the checksum, so that a file of another version passes for damaged, and is made anew.
const FORMAT: u64 = 1;
const BUCKETS: usize = 1 << 16;
const POSTINGS_START: usize = 4 * (BUCKETS + 1);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub ids: Range<Id>,
    pub earliest: Millis,
    pub latest: Millis,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// The part of the log that it covers. There are no events between the stretches.
    pub ids: Range<Id>,
    pub stretches: Vec<Stretch>,
    /// The first event of the last stretch with a hash of its text, which tells this log from another.
    pub sample: (Id, u64),
}

/// The segment that is being filled, in memory.
#[derive(Default)]
pub(crate) struct Draft {
    pub contents: Contents,
    pub terms: Vec<u32>,
    /// Where those of each stretch end.
    pub ends: Vec<usize>,
}

impl Draft {
    fn by_stretch(&self) -> impl Iterator<Item = &[u32]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.terms[start..end])
    }

    pub fn mark(&self, term: u32, met: &mut [bool]) {
        met.iter_mut().zip(self.by_stretch()).for_each(|(is_met, terms)| *is_met |= terms.contains(&term));
    }

    /// A counting sort by the upper half of each term.
    fn encode(&self) -> Vec<u8> {
        let mut starts = vec![0_u32; BUCKETS + 1];
        self.terms.iter().for_each(|term| starts[(term >> 16) as usize + 1] += 1);
        (0..BUCKETS).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        let mut bytes: Vec<u8> = starts.iter().flat_map(|start| start.to_le_bytes()).collect();
        bytes.resize(POSTINGS_START + 4 * self.terms.len(), 0);
        let postings = bytes[POSTINGS_START..].as_chunks_mut().0;
        for (stretch, terms) in (0_u32..).zip(self.by_stretch()) {
            for term in terms {
                let next = &mut starts[(term >> 16) as usize];
                postings[*next as usize] = (term << 16 | stretch).to_le_bytes();
                *next += 1;
            }
        }
        eventlets_node::encode(&self.contents, &mut bytes);
        bytes.extend(xxh3_64_with_seed(&bytes, FORMAT).to_le_bytes());
        bytes
    }
}

pub(crate) struct Segment {
    pub contents: Contents,
    pub path: PathBuf,
    file: File,
}

impl Segment {
    /// Nothing is synced, as each start checks every file.
    pub fn write(folder: &Path, draft: &Draft) -> io::Result<Self> {
        let Id { position, index } = draft.contents.ids.start;
        let path = folder.join(format!("{position:020}-{index:010}.index"));
        fs::create_dir_all(folder)?;
        fs::write(&path, draft.encode()).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self { contents: draft.contents.clone(), file: File::open(&path)?, path })
    }

    /// `None` if it is damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (body, _) = bytes
            .split_last_chunk()
            .filter(|(body, sum)| xxh3_64_with_seed(body, FORMAT).to_le_bytes() == **sum)?;
        let postings = u32::from_le_bytes(*body.get(..POSTINGS_START)?.last_chunk()?) as usize;
        let contents = postcard::from_bytes(body.get(POSTINGS_START + 4 * postings..)?).ok()?;
        Some(Self { contents, path: path.to_owned(), file: File::open(path).ok()? })
    }

    pub fn mark(&self, term: u32, met: &mut [bool]) -> io::Result<()> {
        let mut bounds = [[0; 4]; 2];
        self.file.read_exact_at(bounds.as_flattened_mut(), 4 * u64::from(term >> 16))?;
        let [start, end] = bounds.map(u32::from_le_bytes);
        let mut postings = vec![[0; 4]; end.saturating_sub(start) as usize];
        self.file.read_exact_at(postings.as_flattened_mut(), POSTINGS_START as u64 + 4 * u64::from(start))?;
        for posting in
            postings.into_iter().map(u32::from_le_bytes).filter(|posting| posting >> 16 == term & 0xffff)
        {
            met.get_mut(posting as usize & 0xffff).into_iter().for_each(|is_met| *is_met = true);
        }
        Ok(())
    }
}
