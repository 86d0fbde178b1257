//! Hands the steps of a run to its threads.

use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask, Config, Engine, Outside, PARTITIONS, Progress, Stats, Watch};
use eventlets_input::{Chunk, Decoder, Input, Reader, StrayRule};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::batch::Batch;
use crate::board::Board;
use crate::sequencer::Sequencer;
use crate::shard::{Roaming, Shard};
use crate::writer::{Parcel, Writer};
use crate::{Answers, Census, Halt, Observer, Settings, Summary, Watchdog};

/// It bounds a run's memory, whatever the length of its input.
const BATCHES_PER_THREAD: usize = 3;

const STACK_BYTES: usize = 16 << 20;

struct Shared {
    board: Mutex<Board>,
    changed: Condvar,
}

struct Pipeline<'a> {
    shared: Arc<Shared>,
    writer: Mutex<Writer<'a>>,
    app: &'a Arc<App>,
    decoder: &'a Decoder,
    census: &'a Census,
    answers: &'a Answers,
    shards: usize,
    max_in_flight: usize,
}

type Guard<'a> = MutexGuard<'a, Board>;

/// Runs the app over the input to its end. The census sees every event, published ones too.
pub fn replay(
    app: &Arc<App>,
    input: Input,
    census: &Census,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Summary, Halt> {
    let threads = settings.threads.clamp(1, PARTITIONS.into());
    let shards = if app.is_network() || app.has_remotes() { 1 } else { threads };
    let sequencer = Sequencer::new(StrayRule { max_jump: settings.max_jump }, &settings.moves);
    let board = Board::new(sequencer, shards);
    let shared = Arc::new(Shared { board: Mutex::new(board), changed: Condvar::new() });
    if input.is_live {
        // It is never joined: when the run halts, it may be waiting for input that never comes.
        let shared = shared.clone();
        std::thread::Builder::new().name("reader".into()).spawn(move || read_live(input.reader, &shared))?;
    } else {
        shared.board.lock().reader = Some(input.reader);
    }

    let writer = Mutex::new(Writer::new(shards, observer, app.is_network().then_some(census)));
    let max_in_flight = BATCHES_PER_THREAD * threads;
    let pipeline = Pipeline {
        shared,
        writer,
        app,
        decoder: &input.decoder,
        census,
        answers: &settings.answers,
        shards,
        max_in_flight,
    };
    let watches: Vec<Arc<Watch>> = (0..shards).map(|_| Arc::default()).collect();
    let _watchdog = Watchdog::start(watches.clone(), settings.hook_time, settings.on_stuck)?;
    let stats = pipeline.run_threads(threads, &watches);

    let mut board = pipeline.shared.board.lock();
    board.outcome.replace(Ok(())).unwrap_or(Ok(()))?;
    Ok(Summary { timing: board.sequencer.timing.clone(), published: pipeline.writer.lock().published, stats })
}

/// A worker that waited for a pipe would hold up its shard, so a pipe gets a thread of its own.
fn read_live(mut reader: Reader, shared: &Shared) {
    loop {
        let mut chunk = Chunk::default();
        let read = reader.read(&mut chunk);
        let mut board = shared.board.lock();
        shared.changed.wait_while(&mut board, |board| board.arrived.is_some() && board.outcome.is_none());
        match read {
            Ok(true) => board.arrived = Some(chunk),
            _ => board.end_input(read.err()),
        }
        shared.changed.notify_all();
        if board.is_input_over || board.outcome.is_some() {
            return;
        }
    }
}

/// A run has no instance wait: the whole engine does.
struct Immediate(Answers);

impl Outside for Immediate {
    fn answer(&mut self, ask: &Ask) -> Option<Answer> {
        Some(self.0(ask))
    }
}

/// Stops the other threads if this one panics.
struct HaltOnPanic<'a>(&'a Shared);

impl Drop for HaltOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.board.lock().halt(std::io::Error::other("a thread of the engine panicked").into());
        }
        self.0.changed.notify_all();
    }
}

impl Pipeline<'_> {
    fn run_threads(&self, threads: usize, watches: &[Arc<Watch>]) -> Vec<Stats> {
        let mut totals = vec![Stats::default(); self.app.prototypes().len()];
        std::thread::scope(|scope| {
            let spawn = |index: usize| {
                let builder =
                    std::thread::Builder::new().name(format!("worker {index}")).stack_size(STACK_BYTES);
                let worker = builder.spawn_scoped(scope, move || self.work(index, watches.get(index)));
                worker.map_err(|error| self.shared.board.lock().halt(error.into())).ok()
            };
            let workers: Vec<_> = (0..threads).map_while(spawn).collect();
            self.shared.changed.notify_all();
            for stats in workers.into_iter().filter_map(|worker| worker.join().ok()) {
                totals.iter_mut().zip(&stats).for_each(|(total, stats)| total.absorb(stats));
            }
        });
        for roaming in self.shared.board.lock().roaming.drain(..) {
            totals
                .iter_mut()
                .zip(roaming.shard.engine.stats())
                .for_each(|(total, stats)| total.absorb(stats));
        }
        totals
    }

    /// A thread with a watch makes the shard of its index. Later steps go first, to free memory.
    fn work(&self, index: usize, watch: Option<&Arc<Watch>>) -> Vec<Stats> {
        let _halt_on_panic = HaltOnPanic(&self.shared);
        let config =
            Config { mailbox_events: None, has_clock: self.decoder.has_times(), ..Config::default() };
        let engine = watch.map(|watch| Engine::new(self.app.clone(), config, watch)).transpose();
        let mut shard = engine
            .unwrap_or_else(|error| {
                self.shared.board.lock().halt(error.into());
                None
            })
            .map(|mut engine| {
                if self.app.has_remotes() {
                    engine.connect(Box::new(Immediate(self.answers.clone())));
                }
                Shard::new(engine, index)
            });
        let mut chunk = Chunk::default();

        let mut board = self.shared.board.lock();
        board.roaming.extend(Roaming::take(&mut shard));
        while board.outcome.is_none() {
            let stepped = self.write(&mut board)
                || shard.as_mut().is_some_and(|shard| self.execute(&mut board, shard, index))
                || self.execute_roaming(&mut board, index, |batch| batch.thread == index)
                || self.decode(&mut board, &mut chunk, index)
                || self.execute_roaming(&mut board, index, |_| true);
            if stepped {
                self.shared.changed.notify_all();
            } else {
                self.shared.changed.wait(&mut board);
            }
        }
        drop(board);
        shard.iter().flat_map(|shard| shard.engine.stats().cloned()).collect()
    }

    fn write(&self, board: &mut Guard<'_>) -> bool {
        if board.is_writing || board.parcels.is_empty() {
            return false;
        }
        board.is_writing = true;
        let mut parcels = std::mem::take(&mut board.parcels);
        let completed = Guard::unlocked(board, || {
            let completed = self.writer.lock().write(&mut parcels);
            parcels.iter_mut().for_each(|parcel| parcel.effects.clear());
            completed
        });
        board.is_writing = false;
        for parcel in parcels {
            board.unwritten_parcels[parcel.shard] -= 1;
            board.spare_effects.put(parcel.thread, parcel.effects);
        }
        for _ in 0..completed.map_err(|halt| board.halt(halt)).unwrap_or(0) {
            board.written += 1;
            match board.ready.pop_front() {
                Some(batch) => Arc::into_inner(batch)
                    .into_iter()
                    .for_each(|batch| board.spare_batches.put(batch.thread, batch)),
                None => _ = board.outcome.get_or_insert(Ok(())),
            }
        }
        true
    }

    /// Runs the shard that is furthest behind among those whose next batch is `wanted`.
    fn execute_roaming(&self, board: &mut Guard<'_>, thread: usize, wanted: impl Fn(&Batch) -> bool) -> bool {
        let can_go_on = |(_, Roaming { shard, home }): &(usize, &Roaming)| {
            let is_for_it = |next: Option<&Arc<Batch>>| match home {
                Some(home) => *home == thread,
                None => next.is_none_or(|batch| wanted(batch)),
            };
            board.next_for(shard).is_some_and(is_for_it)
        };
        let ready = board.roaming.iter().enumerate().filter(can_go_on);
        let Some((at, _)) = ready.min_by_key(|(_, it)| (it.shard.batches_run, it.shard.lane)) else {
            return false;
        };
        let mut roaming = board.roaming.swap_remove(at);
        self.execute(board, &mut roaming.shard, thread);
        // The run waits for an only shard, so that should not leave much state behind in a cache.
        roaming.home = (self.shards == 1 && roaming.shard.engine.is_crowded()).then_some(thread);
        board.roaming.push(roaming);
        true
    }

    fn execute(&self, board: &mut Guard<'_>, shard: &mut Shard, thread: usize) -> bool {
        let Some(batch) = board.next_for(shard).map(Option::<&_>::cloned) else { return false };
        if shard.engine.effects().is_empty() {
            *shard.engine.effects() = board.spare_effects.take(thread);
        }
        let progress = Guard::unlocked(board, || match &batch {
            Some(batch) => shard.run(batch, batch.thread != thread),
            None => shard.engine.finish(),
        });
        let is_last = progress == Progress::Done;
        let effects = std::mem::take(shard.engine.effects());
        shard.batches_run += u64::from(is_last);
        board.unwritten_parcels[shard.lane] += 1;
        board.parcels.push(Parcel { thread, shard: shard.lane, batch, effects, is_last });
        true
    }

    fn decode(&self, board: &mut Guard<'_>, chunk: &mut Chunk, thread: usize) -> bool {
        if board.in_flight() >= self.max_in_flight {
            return false;
        }
        if let Some(arrived) = board.arrived.take() {
            *chunk = arrived;
        } else {
            let Some(mut reader) = board.reader.take() else { return false };
            match Guard::unlocked(board, || reader.read(chunk)) {
                Ok(true) => board.reader = Some(reader),
                over => {
                    board.end_input(over.err());
                    return true;
                }
            }
        }
        let number = board.chunks_read;
        board.chunks_read += 1;
        let mut batch = Batch { thread, ..board.spare_batches.take(thread) };
        self.shared.changed.notify_all();
        Guard::unlocked(board, || {
            self.decoder.decode(chunk, &mut batch.decoded);
            batch.route(self.app, self.shards);
            self.census.observe(&batch.decoded.block);
        });
        board.decoded.insert(number, batch);
        board.sequence();
        true
    }
}
