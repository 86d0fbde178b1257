//! Writes this node's entries to the log, many in one message, and one message at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use eventlets_node::{Offsets, Receipt, encode, encoded};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::compression::compress;
use crate::directory::Directory;
use crate::entry::{Entry, Header, NodeId};
use crate::nats::Appended;
use crate::session::{End, Session};

/// A message, if only an empty one, renews the node's lease.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// An entry that nobody waits for may wait so long for company.
const LINGER: Duration = Duration::from_millis(20);
/// Room for the header.
const SPARE_BYTES: usize = 32;
/// However well they compress, every node must hold a message's entries at once.
const MAX_PLAIN_BYTES: usize = 8 << 20;

type Release = Box<dyn FnOnce() + Send>;

/// What must still hold when an input is written.
#[derive(Default)]
pub(crate) struct Guard {
    /// That of the app by which it was routed.
    pub version: Option<u64>,
    /// The source that it is from: its partition, its name and the offsets before it.
    pub source: Option<(u16, String, Offsets)>,
}

impl Guard {
    fn source_name(&self) -> Option<&str> {
        self.source.as_ref().map(|(_, name, _)| name.as_str())
    }

    fn holds(&self, directory: &Directory, node: NodeId) -> bool {
        let is_in_step = |(partition, name, before): &(u16, String, Offsets)| {
            directory.seats[usize::from(*partition)].owner == Some(node)
                && directory.offsets.get(name).map_or(before.is_empty(), |known| known == before)
        };
        self.version.is_none_or(|version| version == directory.version())
            && self.source.as_ref().is_none_or(is_in_step)
    }
}

pub(crate) struct Written {
    pub position: u64,
    /// For events.
    pub receipt: Option<Receipt>,
}

/// Entries that go into one message together.
struct Queued {
    bytes: Vec<u8>,
    /// Without compression.
    plain_bytes: usize,
    guard: Guard,
    is_batch: bool,
    ends_message: bool,
    is_last: bool,
    /// Gets `None` if the guard did not hold. An input whose sender has gone is dropped.
    reply: Option<oneshot::Sender<Option<Written>>>,
    releases: Vec<Release>,
}

#[derive(Default)]
struct Queues {
    inputs: VecDeque<Queued>,
    others: VecDeque<Queued>,
    other_bytes: usize,
    /// When the next message is due.
    deadline: Option<Instant>,
    is_writing: bool,
    takes_input: bool,
    wants_tick: bool,
    has_left: bool,
}

#[derive(Default)]
pub(crate) struct Outbox {
    queues: Mutex<Queues>,
    changed: Notify,
    last_written: Mutex<Option<Instant>>,
}

impl Queued {
    fn of(entries: &[Entry], guard: Guard) -> Self {
        let mut bytes = Vec::with_capacity(if let [Entry::Events(received)] = entries {
            received.parcel.len_bytes() + 1024
        } else {
            0
        });
        entries.iter().for_each(|entry| encode(entry, &mut bytes));
        let (is_batch, is_last) =
            (matches!(entries, [.., Entry::Events(_)]), matches!(entries, [Entry::Leave]));
        let ends_message = is_last || matches!(entries, [.., Entry::Close(_)]);
        let (plain_bytes, bytes) = (bytes.len(), compress(bytes));
        Self { bytes, plain_bytes, guard, is_batch, ends_message, is_last, reply: None, releases: Vec::new() }
    }
}

impl Outbox {
    fn change(&self, within: Duration, change: impl FnOnce(&mut Queues)) {
        let (mut queues, deadline) = (self.queues.lock(), Instant::now() + within);
        change(&mut queues);
        if queues.deadline.is_none_or(|known| deadline < known) {
            queues.deadline = Some(deadline);
            self.changed.notify_one();
        }
    }

    fn push_queued(&self, queued: Queued, is_input: bool, within: Duration) {
        self.change(within, |queues| match is_input {
            true => queues.inputs.push_back(queued),
            false => {
                queues.other_bytes += queued.bytes.len();
                queues.others.push_back(queued);
            }
        });
    }

    pub fn push(&self, entry: &Entry, is_urgent: bool) {
        let queued = Queued::of(std::slice::from_ref(entry), Guard::default());
        self.push_queued(queued, entry.is_input(), if is_urgent { Duration::ZERO } else { LINGER });
    }

    /// The answer comes once the directory has had them.
    pub fn submit(&self, entries: &[Entry], guard: Guard) -> oneshot::Receiver<Option<Written>> {
        let (reply, written) = oneshot::channel();
        self.push_queued(
            Queued { reply: Some(reply), ..Queued::of(entries, guard) },
            entries.iter().any(Entry::is_input),
            Duration::ZERO,
        );
        written
    }

    /// Calls `release` once all entries so far that are not input have been written, which may be now or never.
    pub fn after_all(&self, release: impl FnOnce() + Send + 'static) {
        let mut queues = self.queues.lock();
        if queues.others.is_empty() && !queues.is_writing {
            drop(queues);
            return release();
        }
        queues
            .others
            .push_back(Queued { releases: vec![Box::new(release)], ..Queued::of(&[], Guard::default()) });
        drop(queues);
        self.wake();
    }

    /// Has it look again at what it may write.
    pub fn wake(&self) {
        self.change(Duration::ZERO, |_| {});
    }

    pub fn ask_for_tick(&self) {
        self.change(Duration::ZERO, |queues| queues.wants_tick = true);
    }

    pub fn take_input(&self, takes_input: bool) {
        self.change(Duration::ZERO, |queues| queues.takes_input = takes_input);
    }

    pub fn takes_input(&self) -> bool {
        self.queues.lock().takes_input
    }

    /// Whether it has sent the node's own last message.
    pub fn has_left(&self) -> bool {
        self.queues.lock().has_left
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.queues.lock().other_bytes
    }

    pub fn silence(&self) -> Duration {
        self.last_written.lock().map_or(Duration::MAX, |written| written.elapsed())
    }

    /// Drops all that waits, once nothing more can be written.
    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.queues.lock()));
    }

    /// The body of the next message, and what it holds.
    fn pack(&self, directory: &Directory, node: NodeId, room: usize) -> (Vec<u8>, Vec<Queued>) {
        let (queues, mut body, mut taken) = (&mut *self.queues.lock(), Vec::new(), Vec::<Queued>::new());
        let member = directory.members.get(&node);
        let unheard =
            directory.proposal.filter(|_| member.is_some_and(|member| member.holds != directory.proposal));
        unheard.into_iter().for_each(|proposal| encode(&Entry::Hold(proposal), &mut body));
        let is_open = queues.takes_input && directory.proposal.is_none();
        if is_open && std::mem::take(&mut queues.wants_tick) {
            body.extend(encoded(&Entry::Tick));
        }
        // Inputs come first, as a source's must precede the release of its partition. They leave room for the others.
        let kept_free = queues.other_bytes.min(room / 2);
        let (mut is_first_other, mut plain_bytes) = (true, 0);
        for (queue, room, is_input) in
            [(&mut queues.inputs, room - kept_free, true), (&mut queues.others, room, false)]
        {
            while let Some(mut next) = queue.pop_front_if(|next| {
                // The guard of a source's batch goes by the directory, which must have had the batch before.
                let clashes = |earlier: &Queued| earlier.guard.source_name() == next.guard.source_name();
                let has_room = body.len() + next.bytes.len() <= room
                    && plain_bytes + next.plain_bytes <= MAX_PLAIN_BYTES;
                let fits = taken.is_empty() || has_room || !is_input && is_first_other;
                (is_open || !is_input)
                    && fits
                    && !taken.last().is_some_and(|last| last.ends_message)
                    && !(next.guard.source.is_some() && taken.iter().any(clashes))
            }) {
                if is_input
                    && (next.reply.as_ref().is_some_and(oneshot::Sender::is_closed)
                        || !next.guard.holds(directory, node))
                {
                    next.reply.into_iter().for_each(|reply| drop(reply.send(None)));
                    continue;
                }
                queues.other_bytes -= if is_input { 0 } else { next.bytes.len() };
                is_first_other &= is_input;
                plain_bytes += next.plain_bytes;
                body.extend(std::mem::take(&mut next.bytes));
                taken.push(next);
            }
        }
        queues.has_left = taken.last().is_some_and(|last| last.is_last);
        let has_more = !queues.others.is_empty() || is_open && !queues.inputs.is_empty();
        (queues.deadline, queues.is_writing) = (has_more.then(Instant::now), !body.is_empty());
        (body, taken)
    }
}

/// The node's own subject, on which each message must follow the last.
struct Chain<'a> {
    session: &'a Session,
    last: u64,
    serial: u64,
}

impl Chain<'_> {
    async fn append(&mut self, is_part: bool, parts: Vec<u64>, body: &[u8]) -> Result<u64, End> {
        self.serial += 1;
        let (stream, subject) = (&self.session.log.stream, subject_of(self.session.id));
        let payload = Header { is_part, parts, ..Header::whole(self.session.id, self.serial) }.before(body);
        // A leader that has just been elected may not know of the last message yet.
        for _ in 0..100 {
            let found = match stream.append(&subject, Some(self.last), payload.clone()).await {
                Appended::At(sequence) => Some(sequence),
                Appended::Unexpected => {
                    match stream.last(&subject).await.filter(|stored| stored.sequence > self.last) {
                        Some(stored) if stored.payload == payload => Some(stored.sequence),
                        Some(_) => return Err(End::fenced()),
                        None => None,
                    }
                }
            };
            if let Some(sequence) = found {
                self.last = sequence;
                *self.session.outbox.last_written.lock() = Some(Instant::now());
                return Ok(sequence);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(End::Rejoin("JetStream no longer has this node's last message".to_owned()))
    }

    async fn write(&mut self, mut body: &[u8], room: usize) -> Result<u64, End> {
        let mut parts = Vec::new();
        // The last names all the others, in at most 10 bytes each.
        while body.len() + 10 * parts.len() > room && !body.is_empty() {
            let part;
            (part, body) = body.split_at(room.min(body.len()));
            parts.push(self.append(true, Vec::new(), part).await?);
        }
        self.append(false, parts, body).await
    }
}

pub(crate) fn subject_of(node: NodeId) -> String {
    format!("{node:016x}")
}

/// Until the node has left, or has been fenced.
pub(crate) async fn write_all(session: Arc<Session>) -> End {
    let (outbox, mut chain, mut heartbeat) =
        (&session.outbox, Chain { session: &session, last: 0, serial: 0 }, Instant::now());
    loop {
        let deadline = outbox.queues.lock().deadline.map_or(heartbeat, |deadline| deadline.min(heartbeat));
        if deadline > Instant::now() {
            tokio::select! {
                () = sleep_until(deadline) => {}
                () = outbox.changed.notified() => continue,
            }
        }
        let room = session.common.nats.max_payload() - SPARE_BYTES;
        let (body, taken) = outbox.pack(&session.directory.read(), session.id, room);
        let (mut position, mut receipts) = (0, VecDeque::new());
        if !body.is_empty() || Instant::now() >= heartbeat {
            heartbeat = Instant::now() + HEARTBEAT;
            position = match chain.write(&body, room).await {
                Ok(position) => position,
                Err(end) => return end,
            };
            // The next is packed by a directory that has had this one.
            session.reach(position).await;
            receipts = std::mem::take(&mut *session.receipts.lock());
        }
        outbox.queues.lock().is_writing = false;
        for queued in taken {
            let receipt = queued.is_batch.then(|| receipts.pop_front()).flatten();
            queued.reply.into_iter().for_each(|reply| drop(reply.send(Some(Written { position, receipt }))));
            queued.releases.into_iter().for_each(|release| release());
            if queued.is_last {
                return End::Left;
            }
        }
    }
}
