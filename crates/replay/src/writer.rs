//! Merges the effects of the shards into the order of one engine, and hands them to the observer.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_engine::{Effect, Effects, Report};

use crate::batch::Batch;
use crate::{Census, Halt, Notice, Observer};

const OUTPUT_BYTES: usize = 128 << 10;

/// Some of one shard's effects.
pub(crate) struct Parcel {
    pub shard: usize,
    pub thread: usize,
    /// `None` at the end of input.
    pub batch: Option<Arc<Batch>>,
    pub effects: Effects,
    /// Whether they are the shard's last for the batch.
    pub is_last: bool,
}

#[derive(Default)]
struct Queue {
    parcels: VecDeque<Parcel>,
    /// The next effect of the first parcel.
    next: usize,
    /// Whether the shard has no more effects for the batch being merged.
    is_through: bool,
}

pub(crate) struct Writer<'a> {
    observer: &'a mut dyn Observer,
    /// Set where published events can reach an eventlet.
    census: Option<&'a Census>,
    queues: Vec<Queue>,
    has_announced_batch: bool,
    lines: Vec<u8>,
    pub published: u64,
}

impl<'a> Writer<'a> {
    pub fn new(shards: usize, observer: &'a mut dyn Observer, census: Option<&'a Census>) -> Self {
        let queues = (0..shards).map(|_| Queue::default()).collect();
        Self { observer, census, queues, has_announced_batch: false, lines: Vec::new(), published: 0 }
    }

    /// Writes as far as the order is certain. `parcels` brings new ones, and takes the spent ones
    /// away. Returns how many batches that completed, counting the end of input as one.
    pub fn write(&mut self, parcels: &mut Vec<Parcel>) -> Result<u64, Halt> {
        parcels.drain(..).for_each(|parcel| self.queues[parcel.shard].parcels.push_back(parcel));
        let completed = self.merge(parcels);
        self.flush()?;
        completed
    }

    fn merge(&mut self, spent: &mut Vec<Parcel>) -> Result<u64, Halt> {
        let mut completed = 0;
        loop {
            if !self.has_announced_batch {
                let Some(parcel) = self.queues[0].parcels.front() else { return Ok(completed) };
                parcel.batch.iter().try_for_each(|batch| announce(batch, self.observer))?;
                self.has_announced_batch = true;
            }
            self.queues.iter_mut().for_each(|queue| queue.drop_spent(spent));
            if self.queues.iter().all(|queue| queue.is_through) {
                self.queues.iter_mut().for_each(|queue| queue.is_through = false);
                self.has_announced_batch = false;
                completed += 1;
            } else if self.queues.iter().any(|queue| !queue.is_through && queue.parcels.is_empty()) {
                return Ok(completed);
            } else {
                self.merge_until_a_parcel_is_spent()?;
            }
        }
    }

    fn merge_until_a_parcel_is_spent(&mut self) -> Result<(), Halt> {
        let Self { queues, observer, census, lines, published, .. } = self;
        let open = queues.iter_mut().filter(|queue| !queue.is_through);
        let mut heads: Vec<(&Effects, &mut usize)> =
            open.map(|queue| (&queue.parcels[0].effects, &mut queue.next)).collect();
        while let Some((effects, next)) = heads.iter_mut().min_by(|a, b| a.0.stamp(*a.1).cmp(b.0.stamp(*b.1)))
        {
            match effects.get(**next) {
                Effect::Published(line) => {
                    census.iter().for_each(|census| census.observe_published(line));
                    lines.extend_from_slice(line);
                    *published += 1;
                }
                Effect::Internal(line) => census.iter().for_each(|census| census.observe_published(line)),
                Effect::Report(Report::Fault(fault)) => return Err(fault.clone().into()),
                Effect::Report(Report::Log(line)) => observer.notice(Notice::Log(line))?,
                Effect::Report(Report::DeadLetter(letter)) => {
                    observer.notice(Notice::Failed { letter, clock: effects.stamp(**next).time() })?;
                }
            }
            **next += 1;
            if **next == effects.len() {
                break;
            }
        }
        if self.lines.len() >= OUTPUT_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Halt> {
        if !self.lines.is_empty() {
            self.observer.output(&self.lines)?;
            self.lines.clear();
        }
        Ok(())
    }
}

impl Queue {
    fn drop_spent(&mut self, spent: &mut Vec<Parcel>) {
        while !self.is_through
            && let Some(parcel) = self.parcels.pop_front_if(|parcel| self.next == parcel.effects.len())
        {
            (self.next, self.is_through) = (0, parcel.is_last);
            spent.push(parcel);
        }
    }
}

/// Reports what reading the batch brought up.
fn announce(batch: &Batch, observer: &mut dyn Observer) -> std::io::Result<()> {
    observer.progress(batch.first_position + batch.clocks.len() as u64);
    let strays = batch.strays.iter().map(|&(origin, time, clock)| Notice::Stray { origin, time, clock });
    Notice::of_reading(&batch.decoded).chain(strays).try_for_each(|notice| observer.notice(notice))
}
