//! What all nodes agree on, because it follows from the log. It is stored too, so that none has to read all of that.

use std::collections::{BTreeMap, VecDeque};

use eventlets_model::Millis;
use eventlets_node::{Clock, Id, Offsets};
use serde::{Deserialize, Serialize};

use crate::entry::{Checkpoint, Closing, Entry, Message, NodeId, Profile, Release, Request};

/// A node that has written nothing for so long is fenced.
const LEASE_MS: Millis = 5000;
/// A longer silence of the whole log counts as only this, so that an outage of NATS ends no lease.
const MAX_GAP_MS: Millis = 1250;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Directory {
    pub id: u64,
    /// The end of the log of the data folder that it was made from.
    pub origin: Option<u64>,
    pub kind: Clock,
    /// The last message.
    pub head: Mark,
    pub clock: Option<Millis>,
    /// The time that leases go by.
    lease_clock: Millis,
    pub members: BTreeMap<NodeId, Member>,
    pub seats: Vec<Seat>,
    pub last_epoch: u64,
    /// The epochs that some partition has not settled, each with the bytes before it.
    pub unsettled: VecDeque<Mark>,
    pub proposal: Option<Request>,
    /// The last is in service. Each with the position from which it was.
    pub releases: Vec<(u64, Release)>,
    pub given: Option<u64>,
    pub claims: BTreeMap<Vec<u8>, Request>,
    pub offsets: BTreeMap<String, Offsets>,
    /// Each with its cursor, and whether it fails.
    pub sinks: BTreeMap<String, (Id, bool)>,
    /// The last call for checkpoints, and whether they are to become an anchor.
    pub marker: (Anchor, bool),
    /// There is at least one, and history starts at the first.
    pub anchors: Vec<Anchor>,
    pub history_start: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub position: u64,
    pub time: Millis,
    /// Of the log so far.
    pub bytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub profile: Profile,
    /// The positions of its first and last message.
    pub joined: u64,
    pub last: u64,
    seen: Millis,
    pub is_draining: bool,
    pub holds: Option<Request>,
    /// The first part of the message that it has not completed.
    open_since: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub owner: Option<NodeId>,
    /// Earlier owners wrote nothing from this position on.
    pub since: u64,
    /// It follows the owner, to take over once it is ready.
    pub heir: Option<NodeId>,
    pub is_heir_ready: bool,
    pub settled: u64,
    pub checkpoint: Checkpoint,
}

impl Seat {
    fn pass_on(&mut self, position: u64) {
        (self.owner, self.since, self.is_heir_ready) = (self.heir.take(), position, false);
    }
}

/// The checkpoints of all partitions after one epoch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub mark: Mark,
    /// The first message that is needed to read on from there.
    pub keep_from: u64,
    pub checkpoints: Vec<Checkpoint>,
}

impl Directory {
    /// All `checkpoints` are as of `head`.
    pub fn new(id: u64, kind: Clock, head: Mark, checkpoints: Vec<Checkpoint>) -> Self {
        let seat = |checkpoint: &Checkpoint| Seat {
            settled: head.position,
            checkpoint: checkpoint.clone(),
            ..Seat::default()
        };
        let (seats, clock) = (checkpoints.iter().map(seat).collect(), checkpoints[0].clock);
        let anchor = Anchor { mark: head, keep_from: 1, checkpoints };
        let (members, unsettled, releases, claims, offsets, sinks) = Default::default();
        Self {
            id,
            origin: None,
            kind,
            head,
            clock,
            lease_clock: 0,
            members,
            seats,
            last_epoch: head.position,
            unsettled,
            proposal: None,
            releases,
            given: None,
            claims,
            offsets,
            sinks,
            marker: (Anchor { mark: head, ..Anchor::default() }, false),
            anchors: vec![anchor],
            history_start: 1,
        }
    }

    pub fn partitions(&self) -> u16 {
        self.seats.len() as u16
    }

    pub fn release(&self) -> Option<&Release> {
        self.releases.last().map(|(_, release)| release)
    }

    pub fn version(&self) -> u64 {
        self.release().map_or(0, |release| release.number)
    }

    /// The last epoch that all partitions have settled.
    pub fn settled(&self) -> u64 {
        self.seats.iter().map(|seat| seat.settled).min().unwrap_or(0)
    }

    /// How many bytes and milliseconds of the log follow the first epoch after `settled`.
    pub fn lag_after(&self, settled: u64) -> (u64, Millis) {
        let first = self.unsettled.get(self.unsettled.partition_point(|epoch| epoch.position <= settled));
        first.map_or((0, 0), |first| (self.head.bytes - first.bytes, (self.head.time - first.time).max(0)))
    }

    /// Whether every partition has stored its state for the last call.
    pub fn is_stored(&self) -> bool {
        self.seats.iter().all(|seat| seat.checkpoint.epoch == self.marker.0.mark.position)
    }

    pub fn expired(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.members
            .iter()
            .filter(|(_, member)| self.lease_clock - member.seen > LEASE_MS)
            .map(|(id, member)| (*id, member))
    }

    /// The member that does the chores.
    pub fn keeper(&self) -> Option<NodeId> {
        self.members.iter().min_by_key(|(_, member)| member.joined).map(|(id, _)| *id)
    }

    pub fn apply(&mut self, message: &Message) {
        let Message { position, time, author, .. } = *message;
        self.lease_clock += (time - self.head.time).clamp(0, MAX_GAP_MS);
        if message.is_epoch() {
            self.unsettled.push_back(Mark { position, time, bytes: self.head.bytes });
            self.last_epoch = position;
        }
        self.head = Mark { position, time, bytes: self.head.bytes + message.bytes as u64 };
        self.clock = message.clock_after(self.kind, self.clock);
        if let Some(member) = self.members.get_mut(&author) {
            (member.last, member.seen) = (position, self.lease_clock);
            member.open_since = message.part.as_ref().map(|_| member.open_since.unwrap_or(position));
        }
        message.entries.iter().for_each(|entry| _ = self.obey(author, entry));
        let settled = self.settled();
        while self.unsettled.pop_front_if(|epoch| epoch.position <= settled).is_some() {}
    }

    /// `None` for an entry that has been overtaken.
    fn obey(&mut self, author: NodeId, entry: &Entry) -> Option<()> {
        let position = self.head.position;
        match entry {
            Entry::Join(profile) => {
                let (profile, seen) = (profile.clone(), self.lease_clock);
                self.members.insert(
                    author,
                    Member {
                        profile,
                        joined: position,
                        last: position,
                        seen,
                        is_draining: false,
                        holds: None,
                        open_since: None,
                    },
                );
            }
            Entry::Drain => self.members.get_mut(&author)?.is_draining = true,
            Entry::Leave => self.remove(author),
            Entry::Assign { partition, to } => {
                let seat = self
                    .seats
                    .get_mut(usize::from(*partition))
                    .filter(|seat| self.members.contains_key(to) && seat.heir != Some(*to))?;
                (seat.heir, seat.is_heir_ready) = (Some(*to).filter(|_| seat.owner != Some(*to)), false);
                seat.owner.is_none().then(|| seat.pass_on(position));
            }
            Entry::Ready(partition) => {
                self.seat(*partition).filter(|seat| seat.heir == Some(author))?.is_heir_ready = true
            }
            Entry::Release(partition) => {
                self.seat(*partition).filter(|seat| seat.owner == Some(author))?.pass_on(position)
            }
            Entry::Events(received) => {
                received.idempotency.iter().for_each(|idempotency| _ = self.claims.remove(&idempotency.key));
                let (source, offsets) = received.offsets.as_ref()?;
                self.offsets.entry(source.clone()).or_default().extend(offsets.clone());
            }
            Entry::Claim { request, key } => {
                _ = self.claims.entry(key.to_vec()).or_insert((author, *request))
            }
            Entry::Unclaim { request, key } => {
                self.claims.get(&key[..]).filter(|&&holder| holder == (author, *request))?;
                self.claims.remove(&key[..]);
            }
            Entry::Work(work) => self.seat(work.partition)?.settled = work.progress.settled,
            Entry::Stored(partition, checkpoint) => {
                self.seat(*partition).filter(|seat| seat.checkpoint.epoch < checkpoint.epoch)?.checkpoint =
                    checkpoint.clone();
                if self.marker.1 && self.is_stored() {
                    self.anchors.push(self.latest());
                }
            }
            Entry::Delivered { sink, cursor, is_failing } => {
                let known = self.sinks.get_mut(sink)?;
                *known = (known.0.max(*cursor), *is_failing);
            }
            Entry::Propose(request) => _ = self.proposal.get_or_insert((author, *request)),
            Entry::Hold(proposal) => self.members.get_mut(&author)?.holds = Some(*proposal),
            Entry::Withdraw(request) => _ = self.proposal.take_if(|proposal| *proposal == (author, *request)),
            Entry::Close(Closing::Checkpoint { is_anchor }) => {
                let keep_from =
                    self.members.values().filter_map(|member| member.open_since).fold(position + 1, u64::min);
                self.marker = (Anchor { mark: self.head, keep_from, checkpoints: Vec::new() }, *is_anchor);
            }
            Entry::Close(Closing::Deploy(release)) => self.deploy(release),
            Entry::Forget(before) => {
                let first = self.anchors.iter().position(|anchor| anchor.mark.position == *before)?;
                self.anchors.drain(..first);
                self.history_start = before + 1;
                self.forget_releases();
            }
            Entry::Advance(_)
            | Entry::Tick
            | Entry::Act { .. }
            | Entry::Sweep { .. }
            | Entry::Close(Closing::Start(_))
            | Entry::Carried(_) => {}
        }
        Some(())
    }

    /// It is whole only if [`is_stored`](Self::is_stored).
    pub fn latest(&self) -> Anchor {
        Anchor {
            checkpoints: self.seats.iter().map(|seat| seat.checkpoint.clone()).collect(),
            ..self.marker.0.clone()
        }
    }

    fn seat(&mut self, partition: u16) -> Option<&mut Seat> {
        self.seats.get_mut(usize::from(partition))
    }

    fn remove(&mut self, node: NodeId) {
        self.members.remove(&node);
        self.claims.retain(|_, (holder, _)| *holder != node);
        self.proposal.take_if(|(proposer, _)| *proposer == node);
        for seat in &mut self.seats {
            seat.is_heir_ready &= seat.heir.take_if(|heir| *heir == node).is_none();
            if seat.owner == Some(node) {
                seat.pass_on(self.head.position);
            }
        }
    }

    fn deploy(&mut self, release: &Release) {
        let start = (Id::first_at(self.head.position), false);
        self.sinks = release
            .sinks
            .iter()
            .map(|(name, _)| (name.clone(), self.sinks.get(name).copied().unwrap_or(start)))
            .collect();
        (self.given, self.proposal) = (release.given.or(self.given), None);
        self.releases.push((self.head.position, release.clone()));
        self.forget_releases();
    }

    /// Beside the last ones, those stay that have run since the start of history.
    fn forget_releases(&mut self) {
        let first_needed = self
            .releases
            .partition_point(|(since, _)| *since <= self.anchors[0].mark.position)
            .saturating_sub(1);
        self.releases
            .drain(..first_needed.min(self.releases.len().saturating_sub(eventlets_node::KEPT_VERSIONS)));
    }
}
