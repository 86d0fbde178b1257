//! A stable sort in bounded memory: sorted runs in one temporary file, then a merge of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use super::Held;
use super::merge::{Merge, Next};
use crate::chunk::{Frame, Mark};

pub(super) struct Sorter {
    limit_bytes: usize,
    is_loaded: bool,
    /// The last run, which stays in memory.
    resident: std::vec::IntoIter<Held>,
    runs: Vec<BufReader<Run>>,
    /// The next record of each run, with the run's index; the resident run has the one after the last.
    heads: BinaryHeap<Reverse<(Held, usize)>>,
}

impl Sorter {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            limit_bytes,
            is_loaded: false,
            resident: Vec::new().into_iter(),
            runs: Vec::new(),
            heads: BinaryHeap::new(),
        }
    }

    pub fn next(&mut self, input: &mut Merge) -> io::Result<Next> {
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.load(input)?;
        }
        let Some(Reverse((held, run))) = self.heads.pop() else { return Ok(Next::End) };
        self.advance(run)?;
        Ok(Next::Record(held))
    }

    fn load(&mut self, input: &mut Merge) -> io::Result<()> {
        let (mut batch, mut bytes, mut file) = (Vec::new(), 0, None);
        loop {
            match input.next() {
                Next::Record(held) => {
                    bytes += held.size();
                    batch.push(held);
                }
                Next::Wait => {}
                Next::End => break,
            }
            if bytes >= self.limit_bytes {
                let file = match &file {
                    Some(file) => file,
                    None => file.insert(Arc::new(tempfile::tempfile()?)),
                };
                self.runs.push(BufReader::with_capacity(32 << 10, spill(&mut batch, file)?));
                bytes = 0;
            }
        }
        batch.sort_unstable();
        self.resident = batch.into_iter();
        (0..=self.runs.len()).try_for_each(|run| self.advance(run))
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        let next = match self.runs.get_mut(run) {
            Some(reader) => read_record(reader)?,
            None => self.resident.next(),
        };
        self.heads.extend(next.map(|held| Reverse((held, run))));
        Ok(())
    }
}

fn spill(batch: &mut Vec<Held>, file: &Arc<File>) -> io::Result<Run> {
    batch.sort_unstable();
    let mut writer = BufWriter::with_capacity(256 << 10, &**file);
    let start = writer.stream_position()?;
    for Held { time, position, frame, bytes } in batch.drain(..) {
        let source = u64::from(frame.source) << 1 | u64::from(frame.mark == Mark::Broken);
        writer.write_all(
            [time as u64, position, frame.line, source, bytes.len() as u64]
                .map(u64::to_ne_bytes)
                .as_flattened(),
        )?;
        writer.write_all(&bytes)?;
    }
    Ok(Run { file: file.clone(), unread: start..writer.stream_position()? })
}

fn read_record(reader: &mut BufReader<Run>) -> io::Result<Option<Held>> {
    if reader.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut words = [[0; 8]; 5];
    reader.read_exact(words.as_flattened_mut())?;
    let [time, position, line, source, len] = words.map(u64::from_ne_bytes);
    let mut bytes = vec![0; len as usize];
    reader.read_exact(&mut bytes)?;
    let mark = if source & 1 == 1 { Mark::Broken } else { Mark::None };
    Ok(Some(Held {
        time: time as i64,
        position,
        frame: Frame { start: 0, end: 0, line, source: (source >> 1) as u32, mark },
        bytes,
    }))
}

/// One run's part of the file.
struct Run {
    file: Arc<File>,
    unread: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.unread.start))?;
        let len = file.take(self.unread.end - self.unread.start).read(buffer)?;
        self.unread.start += len as u64;
        Ok(len)
    }
}
