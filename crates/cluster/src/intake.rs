//! Logs a batch of events.

use std::sync::Arc;
use std::time::Duration;

use eventlets_model::{Block, Millis};
use eventlets_node::{
    Action, Clock, Done, Idempotency, LetterCause, Offsets, Receipt, Received, partition_of_receipt,
};

use crate::directory::Directory;
use crate::entry::{Closing, Entry};
use crate::outbox::Guard;
use crate::session::Session;
use crate::{Cluster, Duty, Error, Result};

/// Input waits while a partition is further behind than this, and is refused if that goes on.
const MAX_LAG_BYTES: u64 = 32 << 20;
const MAX_LAG_MS: Millis = 15_000;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(2);

/// A batch with its index, which is made on the thread that decoded it.
pub struct Intake {
    block: Block,
    version: u64,
    received: Received,
}

impl Intake {
    pub(crate) fn into_parts(self) -> (Block, u64, Received) {
        (self.block, self.version, self.received)
    }

    pub fn set(
        &mut self,
        unreadable: Vec<LetterCause>,
        idempotency: Option<Idempotency>,
        offsets: Option<(String, Offsets)>,
    ) {
        (self.received.unreadable, self.received.idempotency, self.received.offsets) =
            (unreadable, idempotency, offsets);
    }
}

/// Gives an idempotency key up again, unless the events have done that.
struct Claim<'a> {
    session: &'a Session,
    request: u64,
    key: Option<Vec<u8>>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.key.take().into_iter().for_each(|key| {
            self.session.outbox.push(&Entry::Unclaim { request: self.request, key: key.into() }, true)
        });
    }
}

impl Session {
    /// Makes this the only request with the key, and finds the receipt of an earlier one.
    async fn claim(&self, key: &[u8]) -> Result<(Claim<'_>, Option<Receipt>)> {
        loop {
            let partitions = self
                .until(|directory| (!directory.claims.contains_key(key)).then(|| directory.partitions()))
                .await;
            let expectation = self.expect();
            let (request, partition) = (expectation.request, partition_of_receipt(key, partitions));
            let claim = Claim { session: self, request, key: Some(key.to_vec()) };
            let find = Entry::Act {
                request,
                partition,
                eventlet: String::new(),
                action: Action::FindReceipt(key.to_vec().into()),
            };
            self.write(&[Entry::Claim { request, key: key.to_vec().into() }, find]).await?;
            if self.directory.read().claims.get(key) == Some(&(self.id, request)) {
                let found = self.until(|_| expectation.take().pop()).await;
                return Ok((claim, if let Done::Receipt(receipt) = found { receipt } else { None }));
            }
        }
    }

    /// Gives an event clock its first time, unless it has one.
    pub(crate) async fn start_clock(&self, time: Millis) -> Result<()> {
        let is_started = self.directory.read().clock.is_some();
        if is_started { Ok(()) } else { self.write(&[Entry::Close(Closing::Start(time))]).await.map(drop) }
    }

    async fn await_room(&self) -> Result<()> {
        let has_room = |directory: &Directory| {
            let (bytes, ms) = directory.lag_after(directory.settled());
            (bytes <= MAX_LAG_BYTES && ms <= MAX_LAG_MS).then_some(())
        };
        if has_room(&self.directory.read()).is_some() {
            return Ok(());
        }
        let refusal =
            |_| Error::Overloaded("a partition is behind; none of these events was taken".to_owned());
        tokio::time::timeout(WAIT_FOR_ROOM, self.until(has_room)).await.map_err(refusal)
    }
}

impl Cluster {
    pub fn prepare(&self, mut block: Block) -> Intake {
        let (current, session) = (self.current(), self.session());
        let horizon =
            (self.clock() == Clock::Event).then(|| session.wall() + self.common.config.settings.max_jump);
        let mut received = Received::pack(&current.layout, &mut block, horizon);
        received.clock = self.now().unwrap_or(0);
        Intake { block, version: current.version, received }
    }

    /// Answers once the batch is in the log, with whether an earlier one had its idempotency key. The block can be used again.
    pub async fn publish(&self, intake: Intake) -> Result<(Receipt, bool, Block)> {
        let session = self.session();
        session.await_room().await?;
        let publish = async {
            let mut claim = None;
            if let Some(Idempotency { key, .. }) = &intake.received.idempotency {
                let (held, earlier) = session.claim(key).await?;
                if let Some(earlier) = earlier {
                    return Ok((earlier, true, intake.block));
                }
                claim = Some(held);
            }
            let (receipt, block) = self.log_batch(&session, intake, None).await?;
            claim.iter_mut().for_each(|claim| claim.key = None);
            Ok((receipt, false, block))
        };
        session.patiently("the log, so these events may or may not have been taken", publish).await
    }

    /// The same for a source, whose offsets must still be `before`. It waits for as long as the duty is held.
    pub async fn publish_for(
        &self,
        duty: &Duty,
        source: &str,
        before: Offsets,
        intake: Intake,
    ) -> Result<Receipt> {
        let session = &duty.session;
        while session.await_room().await.is_err() && duty.is_held() {}
        let source = Some((duty.partition, source.to_owned(), before));
        session.unless_over(self.log_batch(session, intake, source)).await.map(|(receipt, _)| receipt)
    }

    async fn log_batch(
        &self,
        session: &Session,
        mut intake: Intake,
        source: Option<(u16, String, Offsets)>,
    ) -> Result<(Receipt, Block)> {
        if let Some(first) =
            intake.received.last_clock().and_then(|_| (0..).find_map(|index| intake.received.clock_at(index)))
        {
            session.start_clock(first).await?;
        }
        loop {
            let (received, guard) =
                (Arc::new(intake.received), Guard { version: Some(intake.version), source: source.clone() });
            if let Some(receipt) = session
                .write_guarded(&[Entry::Events(received.clone())], guard)
                .await?
                .and_then(|written| written.receipt)
            {
                return Ok((receipt, intake.block));
            }
            let version = session.directory.read().version();
            if version == intake.version {
                return Err(Error::Unavailable("another node has taken the source over".to_owned()));
            }
            self.common.repository.at_least(version).await;
            intake = self.prepare(intake.block);
            intake.set(received.unreadable.clone(), received.idempotency.clone(), received.offsets.clone());
        }
    }
}
