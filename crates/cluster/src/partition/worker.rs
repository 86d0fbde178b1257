//! The thread of one partition. It follows the log until the partition is this node's, and then runs it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use eventlets_engine::{PARTITIONS, Question, Watch};
use eventlets_model::Millis;
use eventlets_node::{Action, Calls, Clock, Done, Node, Settings};
use eventlets_store::Store;

use super::counts::Counts;
use super::replica::{Replica, fetch};
use super::storing::PartitionHost;
use super::{Inbox, Job};
use crate::Result;
use crate::blobs::Wait;
use crate::entry::{Entry, Progress, Request, Work};
use crate::repository::Current;
use crate::session::Session;

/// Work is handed to the log, and queries are looked for, at least this often.
const SLICE: Duration = Duration::from_millis(5);
const MAINTAIN_EVERY: Duration = Duration::from_millis(20);
const MAX_SLEEP: Duration = Duration::from_millis(250);
const BETWEEN_TICKS: Duration = Duration::from_millis(5);
/// Partitions wait for the log once the node is so far ahead of it.
const MAX_UNWRITTEN_BYTES: usize = 8 << 20;
/// How long sources and sinks have to stop before their partition moves.
const DUTIES_END_WITHIN: Duration = Duration::from_secs(5);

pub(super) struct Worker {
    pub session: Arc<Session>,
    pub replica: Replica<PartitionHost>,
    pub kind: Clock,
    /// `None` until it is the owner.
    pub calls: Option<Calls>,
    pub counts: Counts,
    /// What has not been handed over yet, and when the oldest epoch in that was logged.
    pub results: Vec<(Request, Done)>,
    pub oldest_settled: Option<Millis>,
    pub waiting: Vec<Job>,
    reported: Progress,
    current: Option<Current>,
    maintained: Instant,
    ticked: Instant,
    /// Since when the heir has been ready, and whether this node has said so of itself.
    heir_ready: Option<Instant>,
    said_ready: Option<Instant>,
}

impl Worker {
    pub fn open(session: &Arc<Session>, partition: u16, watch: Arc<Watch>) -> Result<Self> {
        let directory = session.directory.read();
        let (checkpoint, kind, partitions) = (
            directory.seats[usize::from(partition)].checkpoint.clone(),
            directory.kind,
            directory.partitions(),
        );
        drop(directory);
        let (common, store) = (&session.common, fetch(session, &checkpoint, kind)?);
        // Checkpoints are called for through the log.
        let settings = Settings {
            builder: common.repository.builder(),
            checkpoint_bytes: u64::MAX,
            checkpoint_ms: Millis::MAX,
            ..common.config.settings.clone()
        };
        let state = (store.view(), checkpoint.position);
        let node = Node::open_as(
            PartitionHost::start(session, partition, store)?,
            settings,
            watch,
            state,
            Some((partition, partitions)),
        )?;
        let (counts, results, waiting, reported) = Default::default();
        let (replica, now) = (Replica::new(partition, node, kind, &checkpoint), Instant::now());
        Ok(Self {
            session: session.clone(),
            replica,
            kind,
            calls: None,
            counts,
            results,
            oldest_settled: None,
            waiting,
            reported,
            current: None,
            maintained: now,
            ticked: now,
            heir_ready: None,
            said_ready: None,
        })
    }

    /// Until the partition is no longer meant for this node.
    pub fn run(&mut self, inbox: &Inbox) -> Result<()> {
        let (me, partition, start) = (Some(self.session.id), self.replica.partition, Instant::now());
        while !self.session.is_over() {
            let directory = self.session.directory.read();
            let seat = &directory.seats[usize::from(partition)];
            let (is_owner, is_heir, since, is_heir_ready) =
                (seat.owner == me, seat.heir == me, seat.since, seat.is_heir_ready);
            drop(directory);
            if !is_owner && !is_heir {
                break;
            }
            let mut has_more = self.read_log()?;
            if is_owner && self.calls.is_none() && self.replica.agenda.position >= since {
                tracing::info!(partition, ms = start.elapsed().as_millis() as u64, "took a partition over");
                (self.calls, self.reported) =
                    (Some(Calls::new(&self.replica.node)?), self.replica.progress.clone());
            }
            if self.calls.is_some() {
                has_more |= self.work_a_slice()?;
                self.waiting.extend(inbox.take());
                self.answer_queries()?;
                self.heir_ready = self.heir_ready.or(Some(Instant::now())).filter(|_| is_heir_ready);
                if self.heir_ready.is_some_and(|since| {
                    since.elapsed() > DUTIES_END_WITHIN
                        || self.session.duties[usize::from(partition)].load(Ordering::SeqCst) == 0
                }) {
                    self.hand_over()?;
                    tracing::info!(partition, "handing a partition over");
                    return self.session.wait(self.session.write(&[Entry::Release(partition)])).map(drop);
                }
            } else if is_heir
                && !has_more
                && !is_heir_ready
                && self.said_ready.is_none_or(|said| said.elapsed() > MAX_SLEEP)
            {
                self.session.outbox.push(&Entry::Ready(partition), true);
                self.said_ready = Some(Instant::now());
            }
            self.maintain()?;
            if !has_more {
                std::thread::park_timeout(self.sleep_time());
            }
        }
        Ok(())
    }

    /// Says whether there may be more.
    fn read_log(&mut self) -> Result<bool> {
        let (log, next) = (&self.session.log, self.replica.agenda.position + 1);
        let messages = log
            .recent(next, crate::log::MAX_READ_MESSAGES)
            .map_or_else(|| self.session.wait(log.read(next, 256 << 10)), Ok)?;
        for message in &messages {
            match self.calls {
                Some(_) => self.replica.agenda.read(message),
                None => {
                    self.replica.follow(message)?;
                    self.maintain()?;
                }
            }
        }
        Ok(self.replica.agenda.position + 1 < self.session.log.end())
    }

    /// Says whether there is more to do.
    fn work_a_slice(&mut self) -> Result<bool> {
        if self.session.outbox.unwritten_bytes() > MAX_UNWRITTEN_BYTES {
            std::thread::sleep(Duration::from_millis(1));
            return Ok(true);
        }
        self.put_into_service();
        let (start, mut has_more) = (Instant::now(), true);
        let mut is_time_up = || start.elapsed() >= SLICE;
        while has_more && !is_time_up() {
            has_more = self.step(&mut is_time_up)?;
        }
        self.hand_over().map(|()| has_more)
    }

    fn put_into_service(&mut self) {
        let known = self.current.as_ref().map(|current| current.version);
        let Some(current) = self
            .session
            .common
            .repository
            .current
            .borrow()
            .as_ref()
            .filter(|it| Some(it.version) != known)
            .cloned()
        else {
            return;
        };
        let served = self.current.insert(current).served.clone();
        self.replica.node.set_oracle(Box::new(move |ask| served.cached(ask)));
    }

    /// Logs all that has happened since the last call, as one entry.
    pub fn hand_over(&mut self) -> Result<()> {
        let (node, progress) = (&mut self.replica.node, &self.replica.progress);
        let mut frames = std::mem::take(&mut node.host.frames);
        frames.push(node.take_frames());
        node.host.epoch = progress.settled;
        let records: Vec<_> =
            frames.iter().flat_map(|frames| frames.payloads()).map(|record| record.to_vec().into()).collect();
        let (published, results) = (node.take_published(), std::mem::take(&mut self.results));
        if !records.is_empty() || *progress != self.reported {
            let is_awaited = !published.is_empty() || !results.is_empty() || progress.done.len() > 1;
            self.reported.clone_from(progress);
            let work = Work {
                partition: self.replica.partition,
                progress: progress.clone(),
                start: frames[0].start(),
                records,
                published,
                results,
            };
            self.session.outbox.push(&Entry::Work(work), is_awaited);
        }
        if let Some(logged) = self.oldest_settled.take() {
            let latency = Duration::from_millis((self.session.wall() - logged).max(0) as u64);
            self.counts
                .busy(node.engine())
                .for_each(|eventlet| self.session.common.host.note_latency(eventlet, latency));
        }
        let (Some(calls), Some(current)) = (&mut self.calls, &self.current) else { return Ok(()) };
        let asked = std::mem::take(&mut node.host.asked);
        for question in
            calls.take_due(node, asked, |target, name| current.served.concurrency(target, name))?
        {
            let (session, partition) = (self.session.clone(), self.replica.partition);
            self.session.outbox.after_all(move || {
                drop(session.common.runtime.clone().spawn(put(session, partition, question)))
            });
        }
        Ok(())
    }

    fn maintain(&mut self) -> Result<()> {
        if self.maintained.elapsed() < MAINTAIN_EVERY {
            return Ok(());
        }
        let (node, session, start) = (&mut self.replica.node, &self.session, Instant::now());
        node.host.finished_checkpoint().into_iter().for_each(|view| node.refresh(view));
        node.set_history_start(
            session.directory.read().history_start.saturating_sub(1) * u64::from(PARTITIONS),
        );
        node.set_memory_bytes(session.common.config.settings.memory_bytes / session.workers.count().max(1));
        let held_bytes = node.held_bytes();
        session.held_bytes[usize::from(self.replica.partition)].store(held_bytes, Ordering::Relaxed);
        if self.calls.is_some() { node.maintain_at(held_bytes) } else { node.maintain_following() }?;
        // It visits every eventlet, and must take a small share of the time however many there are.
        self.maintained = Instant::now() + (20 * start.elapsed()).min(MAX_SLEEP);
        if self.calls.is_some() { self.hand_over() } else { Ok(()) }
    }

    /// Also asks for the time to be logged, if something is due.
    fn sleep_time(&mut self) -> Duration {
        let (replica, is_waiting) = (&self.replica, !self.waiting.is_empty() || self.heir_ready.is_some());
        let longest = if is_waiting || self.calls.is_none() { MAINTAIN_EVERY } else { MAX_SLEEP };
        let now = if self.kind == Clock::Arrival { Some(self.session.wall()) } else { replica.agenda.clock };
        let Some(now) =
            now.filter(|_| self.calls.is_some() && replica.agenda.after(replica.progress.done[0]).is_none())
        else {
            return longest;
        };
        let due = replica.node.engine().next_due_anywhere();
        // What a later stage has due may lie within an epoch that it has yet to take.
        let is_covered =
            Some(due) <= replica.agenda.clock && replica.agenda.after(replica.progress.settled).is_some();
        match Duration::from_millis(due.saturating_sub(now).max(0) as u64) {
            _ if is_covered => longest,
            Duration::ZERO => {
                if self.ticked.elapsed() >= BETWEEN_TICKS {
                    self.session.outbox.ask_for_tick();
                    self.ticked = Instant::now();
                }
                BETWEEN_TICKS
            }
            until_due if self.kind == Clock::Arrival => until_due.min(longest),
            _ => longest,
        }
    }
}

/// Asks a service or a database, and logs its answer for whoever has the partition by then.
async fn put(session: Arc<Session>, partition: u16, question: Question) {
    let version = session.directory.read().version();
    let served = session.common.repository.at_least(version).await.served;
    let line = session.workers.line(
        &question.ask,
        version,
        served.concurrency(question.ask.target, &question.ask.name),
    );
    let Ok(permit) = line.acquire_owned().await else { return };
    tokio::task::spawn_blocking(move || {
        if !session.is_over() {
            let (answer, eventlet) = (served.answer(&question), question.eventlet.clone());
            session.outbox.push(
                &Entry::Act {
                    request: 0,
                    partition,
                    eventlet,
                    action: Action::Reply(question.into(), answer),
                },
                true,
            );
        }
        drop(permit);
    });
}
