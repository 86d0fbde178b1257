//! The counting workloads as a loop that is written for them alone: what the engine is measured against.
//!
//! It has the quickest JSON parser that we know, typed fields and a table of integers. It parses a
//! stretch of lines before it looks their ids up, which lets the cache misses overlap.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use eventlets_model::Millis;
use eventlets_model::time::InstantWriter;
use foldhash::HashMap;
use jiter::{Jiter, JiterError, NumberInt};

#[derive(Default)]
struct Reading {
    id: i64,
    time: Millis,
    counts: bool,
}

fn parse(line: &[u8]) -> Result<Reading, JiterError> {
    let (mut json, mut reading, mut kind, mut value) = (Jiter::new(line), Reading::default(), 0, 0.5);
    let whole =
        |json: &mut Jiter<'_>| json.next_int().map(|int| if let NumberInt::Int(int) = int { int } else { 0 });
    let mut key = json.next_object_bytes()?;
    while let Some(name) = key {
        match name {
            b"type" => {
                kind = match json.next_bytes()? {
                    b"TypeA" => 1,
                    b"TypeB" => 2,
                    _ => 0,
                }
            }
            b"time" => reading.time = whole(&mut json)?,
            b"id" => reading.id = whole(&mut json)?,
            b"value" => value = json.next_float()?,
            _ => json.next_skip()?,
        }
        key = json.next_key_bytes()?;
    }
    Ok(Reading { counts: (kind == 1 && value > 0.5) || (kind == 2 && value < 0.5), ..reading })
}

fn for_each_stretch(path: &Path, mut take: impl FnMut(&[Reading]) -> io::Result<()>) -> io::Result<()> {
    let (mut file, mut buffer, mut filled, mut readings) =
        (File::open(path)?, vec![0; 128 << 10], 0, Vec::new());
    while let read @ 1.. = file.read(&mut buffer[filled..])? {
        let mut start = 0;
        filled += read;
        readings.clear();
        for end in memchr::memchr_iter(b'\n', &buffer[..filled]) {
            readings.push(parse(&buffer[start..end]).map_err(|error| io::Error::other(error.to_string()))?);
            start = end + 1;
        }
        take(&readings)?;
        buffer.copy_within(start..filled, 0);
        filled -= start;
    }
    Ok(())
}

struct Printer<W> {
    out: W,
    line: Vec<u8>,
    times: InstantWriter,
}

impl<W: Write> Printer<W> {
    fn print(&mut self, time: Millis, id: i64, count: u64) -> io::Result<()> {
        let Self { out, line, times } = self;
        line.clear();
        line.extend_from_slice(br#"{"type":"Count","time":""#);
        times.write(line, time);
        line.extend_from_slice(br#"","id":"#);
        line.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
        line.extend_from_slice(br#","count":"#);
        line.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
        line.extend_from_slice(b"}\n");
        out.write_all(line)
    }
}

/// Prints the lines that the eventlet does, but those at the end in no order.
pub fn count(path: &Path, timeout_ms: Option<Millis>) -> io::Result<()> {
    let out = BufWriter::with_capacity(128 << 10, io::stdout().lock());
    let mut printer = Printer { out, line: Vec::new(), times: InstantWriter::default() };
    match timeout_ms {
        None => count_all(path, &mut printer)?,
        Some(timeout_ms) => count_until_silent(path, timeout_ms, &mut printer)?,
    }
    printer.out.flush()
}

fn count_all(path: &Path, printer: &mut Printer<impl Write>) -> io::Result<()> {
    let (mut counts, mut now) = (HashMap::<i64, u64>::default(), 0);
    for_each_stretch(path, |readings| {
        readings
            .iter()
            .for_each(|reading| *counts.entry(reading.id).or_default() += u64::from(reading.counts));
        now = readings.last().map_or(now, |last| last.time);
        Ok(())
    })?;
    counts.into_iter().try_for_each(|(id, count)| printer.print(now, id, count))
}

fn count_until_silent(path: &Path, timeout_ms: Millis, printer: &mut Printer<impl Write>) -> io::Result<()> {
    let (mut counts, mut dues, mut now) = (HashMap::<i64, (u64, Millis)>::default(), VecDeque::new(), 0);
    for_each_stretch(path, |readings| {
        for reading in readings {
            now = reading.time;
            while let Some((due, id)) = dues.pop_front_if(|(due, _)| *due <= now) {
                if let Entry::Occupied(entry) = counts.entry(id)
                    && entry.get().1 == due
                {
                    printer.print(due, id, entry.remove().0)?;
                }
            }
            let (count, due) = counts.entry(reading.id).or_default();
            (*count, *due) = (*count + u64::from(reading.counts), now + timeout_ms);
            dues.push_back((*due, reading.id));
        }
        Ok(())
    })?;
    counts.into_iter().try_for_each(|(id, (count, _))| printer.print(now, id, count))
}
