//! The partitions that this node has, or is about to get.

mod agenda;
mod answers;
mod counts;
mod replica;
mod steps;
mod storing;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::thread::Thread;

use eventlets_engine::{Ask, Target, Watch};
use eventlets_replay::Watchdog;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

pub(crate) use replica::{Replica, fetch};

use crate::fault;
use crate::queries::Query;
use crate::session::{End, Session};

/// Scripts run on these threads.
const STACK_BYTES: usize = 16 << 20;

struct Job {
    /// The epoch that the answer must include.
    after: u64,
    query: Query,
    reply: oneshot::Sender<Vec<u8>>,
}

#[derive(Default)]
struct Inbox(Mutex<Vec<Job>>);

impl Inbox {
    fn take(&self) -> Vec<Job> {
        std::mem::take(&mut self.0.lock())
    }
}

/// The version of the app, and the calls that the node may still make at once.
type Line = (u64, Arc<Semaphore>);

#[derive(Default)]
pub(crate) struct Workers {
    running: Mutex<BTreeMap<u16, (Thread, Arc<Inbox>)>>,
    /// One for each partition, and the one thread that watches them all.
    watches: Mutex<Option<(Vec<Arc<Watch>>, Watchdog)>>,
    /// By service or table.
    lines: Mutex<HashMap<(Target, String), Line>>,
}

/// Ends the node if a partition's thread panics, so that another takes over.
struct FailOnPanic<'a>(&'a Session);

impl Drop for FailOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.finish(End::Failed(fault("the engine panicked")));
        }
    }
}

impl Workers {
    pub fn count(&self) -> usize {
        self.running.lock().len()
    }

    pub fn wake_all(&self) {
        self.running.lock().values().for_each(|(thread, _)| thread.unpark());
    }

    /// The reply is dropped if the partition is not here, or leaves.
    pub fn ask(&self, partition: u16, after: u64, query: Query) -> oneshot::Receiver<Vec<u8>> {
        let (reply, answer) = oneshot::channel();
        if let Some((thread, inbox)) = self.running.lock().get(&partition) {
            inbox.0.lock().push(Job { after, query, reply });
            thread.unpark();
        }
        answer
    }

    fn line(&self, ask: &Ask, version: u64, concurrency: usize) -> Arc<Semaphore> {
        let (mut lines, fresh) = (self.lines.lock(), (version, Arc::new(Semaphore::new(concurrency))));
        // Hooks can make up any number of bindings.
        if lines.len() > 10_000 {
            lines.retain(|_, (_, line)| Arc::strong_count(line) > 1);
        }
        let line = lines.entry((ask.target, ask.name.clone())).or_insert_with(|| fresh.clone());
        if line.0 < version {
            *line = fresh;
        }
        line.1.clone()
    }

    /// Starts those that are meant for this node. The others end by themselves.
    pub fn start_new(&self, session: &Arc<Session>) {
        if let Err(error) = self.try_to_start(session) {
            session.finish(End::Failed(fault(format!("cannot start threads: {error}"))));
        }
    }

    fn try_to_start(&self, session: &Arc<Session>) -> std::io::Result<()> {
        let (directory, config) = (session.directory.read(), &session.common.config);
        let (mut running, mut watches) = (self.running.lock(), self.watches.lock());
        let wanted = (0..)
            .zip(&directory.seats)
            .filter(|(_, seat)| [seat.owner, seat.heir].contains(&Some(session.id)) && !session.is_over());
        for partition in wanted
            .map(|(partition, _)| partition)
            .filter(|partition| !running.contains_key(partition))
            .collect::<Vec<u16>>()
        {
            let (all, _) = match &mut *watches {
                Some(watches) => watches,
                none => {
                    let all: Vec<Arc<Watch>> = directory.seats.iter().map(|_| Arc::default()).collect();
                    none.insert((all.clone(), Watchdog::start(all, config.hook_time, config.on_stuck)?))
                }
            };
            let (session, watch, inbox) =
                (session.clone(), all[usize::from(partition)].clone(), Arc::<Inbox>::default());
            let its_inbox = inbox.clone();
            let run = move || {
                let _guard = FailOnPanic(&session);
                let result = worker::Worker::open(&session, partition, watch)
                    .and_then(|mut worker| worker.run(&its_inbox));
                result.unwrap_or_else(|error| session.finish(error.into()));
                session.held_bytes[usize::from(partition)].store(0, std::sync::atomic::Ordering::Relaxed);
                session.workers.running.lock().remove(&partition);
                // It may have come back in the meantime.
                session.workers.start_new(&session);
            };
            let thread = std::thread::Builder::new()
                .name(format!("partition {partition}"))
                .stack_size(STACK_BYTES)
                .spawn(run)?;
            running.insert(partition, (thread.thread().clone(), inbox));
        }
        Ok(())
    }
}
