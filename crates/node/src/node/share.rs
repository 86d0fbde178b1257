//! A lane's share of one message of a cluster's log, with what earlier stages published because of it.

use std::sync::Arc;

use eventlets_engine::{Lane, Layout, Progress};
use eventlets_model::{Block, Millis};

use super::Node;
use super::routed::Routed;
use crate::record::Input;
use crate::{Host, Id, Letter, LetterCause, Published, Receipt, Received, Result, keys};

/// All of it follows from the log, so a record only says that it was taken.
#[derive(Default)]
pub struct Share {
    /// Among events of the same time, cause and order, an earlier piece goes first.
    pub pieces: Vec<Piece>,
    /// The clock before and after it, once that has started.
    pub from: Option<Millis>,
    pub to: Option<Millis>,
    /// What this partition keeps for the whole cluster: receipts by key, and unreadable records.
    pub receipts: Vec<(Vec<u8>, Receipt)>,
    pub unreadable: Vec<LetterCause>,
}

pub struct Piece {
    pub first: Id,
    pub content: Content,
}

pub enum Content {
    /// With the clock before it.
    Received(Arc<Received>, Option<Millis>),
    /// By an earlier stage, so it is delivered at the time of its publication.
    Forward(Arc<Published>),
    /// By this stage or a later one, so it is delivered at this clock.
    Back(Arc<Published>, Option<Millis>),
}

#[derive(Clone, Copy)]
pub(super) struct Item {
    time: Millis,
    pub cause: u32,
    piece: u32,
    index: u32,
    pub laps: u32,
    publisher: Option<u32>,
}

impl Share {
    /// In the order of delivery. Unless `is_wide`, only those that the lane has routes for.
    fn items(&self, lane: Lane, is_wide: bool) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for (piece, Piece { first, content }) in (0..).zip(&self.pieces) {
            let parcel = match content {
                Content::Received(received, _) => &received.parcel,
                Content::Forward(published) | Content::Back(published, _) => &published.parcel,
            };
            let (all, own) = (is_wide.then(|| 0..parcel.count()), (!is_wide).then(|| parcel.indexes(lane)));
            for index in all.into_iter().flatten().chain(own.into_iter().flatten()) {
                let (time, cause, laps, publisher) = match content {
                    Content::Received(received, before) => {
                        (received.clock_at(index).max(*before), first.index + index + 1, 0, None)
                    }
                    Content::Forward(published) | Content::Back(published, _) => {
                        let post = published.post(index)?;
                        match content {
                            _ if post.publisher.is_none() => continue,
                            Content::Back(_, clock) => (*clock, 0, post.laps + 1, post.publisher),
                            _ => (self.to.and(Some(post.output.time)), post.cause, post.laps, post.publisher),
                        }
                    }
                };
                items.push(Item { time: time.unwrap_or(Millis::MIN), cause, piece, index, laps, publisher });
            }
        }
        items.sort_by(|first, second| self.compare(first, second));
        Ok(items)
    }

    fn compare(&self, first: &Item, second: &Item) -> std::cmp::Ordering {
        (first.time, first.cause)
            .cmp(&(second.time, second.cause))
            .then_with(|| self.order_of(first).cmp(self.order_of(second)))
            .then((first.piece, first.index).cmp(&(second.piece, second.index)))
    }

    fn order_of(&self, item: &Item) -> &[u8] {
        match &self.pieces[item.piece as usize].content {
            Content::Forward(published) => published.post(item.index).map_or(&[], |post| post.order),
            _ => &[],
        }
    }
}

pub(super) struct ShareInHand {
    share: Share,
    /// Those that have been delivered stay, as what is published refers to them by index.
    pub items: Vec<Item>,
    /// Of the items from `first` on.
    routed: Routed,
    first: usize,
    next: usize,
    /// Whether it has the events without a route too, which an `until` of an instance's own may match.
    is_wide: bool,
}

impl ShareInHand {
    pub fn order_of(&self, item: &Item) -> &[u8] {
        self.share.order_of(item)
    }

    /// Makes ready the items that have not been delivered, but for those without a route from before a time.
    fn open(&mut self, layout: &Layout, lane: Lane, is_wide: bool, not_before: Millis) -> Result<()> {
        let mut rest = self.share.items(lane, is_wide)?;
        let not_before = not_before.min(self.items.get(self.next).map_or(Millis::MAX, |next| next.time));
        self.items.truncate(self.next);
        rest.retain(|item| {
            item.time >= not_before
                && self.items.last().is_none_or(|last| self.share.compare(item, last).is_gt())
        });
        let (routed, app, mut candidates) = (&mut self.routed, layout.app(), Vec::new());
        routed.clear();
        for item in rest {
            let Piece { first, content } = &self.share.pieces[item.piece as usize];
            match content {
                Content::Received(received, _) => {
                    received.decode(item.index, first.plus(item.index), &mut routed.block)?
                }
                Content::Forward(published) | Content::Back(published, _) => {
                    if !published.post(item.index)?.decode(first.plus(item.index), &mut routed.block) {
                        continue;
                    }
                }
            }
            let (index, reaches_all) =
                (routed.ends.len(), item.publisher.is_some_and(|id| layout.reaches_all(id)));
            let take = |route| {
                let its = layout.lane(&route);
                routed
                    .routes
                    .extend((its == lane || reaches_all && its.stage == lane.stage).then_some(route));
            };
            match item.publisher {
                Some(publisher) => {
                    app.route_published(publisher, &mut routed.block, index, &mut candidates, take)
                }
                None => app.route(&mut routed.block, index, &mut candidates, take),
            }
            routed.ends.push(routed.routes.len() as u32);
            self.items.push(item);
        }
        (self.first, self.is_wide) = (self.next, is_wide);
        Ok(())
    }
}

impl<H: Host> Node<H> {
    /// Starts on the share of the present turn. That takes a record only if anything happens. The node must not be busy.
    pub fn take_share(&mut self, share: Share, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        let is_empty = share.receipts.is_empty() && share.unreadable.is_empty();
        let (to, time) = (share.to, share.to.unwrap_or(0));
        if self.hold(share)? == 0 && is_empty && self.engine.skip_to(to.unwrap_or(Millis::MIN)) {
            self.put_share_away();
            return Ok(());
        }
        let unreadable = self.share.iter_mut().flat_map(|held| std::mem::take(&mut held.share.unreadable));
        self.outcome.letters.extend(unreadable.map(|cause| Letter { time, cause }));
        self.log_within(Input::Share, is_time_up)
    }

    /// Returns the number of its events.
    pub(super) fn hold(&mut self, share: Share) -> Result<usize> {
        let Some(seat) = &self.seat else { return Ok(0) };
        let routed = Routed::empty(self.engine.app(), self.spare_blocks.pop().unwrap_or_default());
        let mut held = ShareInHand { share, items: Vec::new(), routed, first: 0, next: 0, is_wide: false };
        held.open(&seat.layout, seat.lane, self.engine.stage_wants_every_event(), Millis::MIN)?;
        Ok(self.share.insert(held).items.len())
    }

    pub(super) fn begin_share(&mut self) {
        for (key, receipt) in self.share.iter_mut().flat_map(|held| std::mem::take(&mut held.share.receipts))
        {
            self.ledger.put(keys::receipt(&key), &receipt);
            self.ledger.put(keys::receipt_expiry(receipt.expiry, &key), &());
        }
    }

    pub(super) fn work_on_share(&mut self, limit: u64) -> Result<Progress> {
        let (Some(held), Some(seat), engine) = (&mut self.share, &self.seat, &mut self.engine) else {
            return Ok(Progress::Done);
        };
        let is_crowded = held.items.len() > 8 && engine.is_crowded();
        loop {
            // An instance may have set an `until` in the last step, also in a timer before the next event.
            if !held.is_wide && engine.stage_wants_every_event() {
                held.open(
                    &seat.layout,
                    seat.lane,
                    true,
                    held.share.to.map_or(Millis::MIN, |_| engine.now()),
                )?;
            }
            let (item, index) = (held.items.get(held.next), held.next - held.first);
            let clock =
                item.map(|item| item.time).or(held.share.to).max(held.share.from).unwrap_or(Millis::MIN);
            let steps = engine.steps();
            if steps >= limit || engine.effects().is_full() {
                return Ok(Progress::More);
            }
            // One step at a time, so that the clock stops where an `until` is set.
            engine.limit_steps(steps + 1);
            if engine.advance(clock) == Progress::More || engine.steps() > steps {
                continue;
            }
            let Some(item) = item else { return Ok(Progress::Done) };
            held.routed.warm(engine, index, is_crowded);
            let (event, routes) = held.routed.get(index);
            match item.publisher {
                Some(publisher) => engine.deliver_published(held.next as u64, publisher, event, routes),
                None => engine.deliver(held.next as u64, event, routes),
            }
            held.next += 1;
        }
    }

    pub(super) fn put_share_away(&mut self) {
        self.share.take().into_iter().for_each(|held| self.keep_spare(held.routed.block));
    }

    pub(super) fn keep_spare(&mut self, block: Block) {
        const MAX_SPARE_BLOCKS: usize = 16;
        const MAX_SPARE_BYTES: usize = 1 << 20;
        if block.text_len() < MAX_SPARE_BYTES && self.spare_blocks.len() < MAX_SPARE_BLOCKS {
            self.spare_blocks.push(block);
        }
    }
}
