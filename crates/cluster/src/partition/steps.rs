//! What the owner of a partition does next.

use eventlets_engine::Lane;
use eventlets_node::{Action, Done, Order, Turn};

use super::agenda::Epoch;
use super::worker::Worker;
use crate::Result;
use crate::blobs::Wait;
use crate::entry::{Closing, Entry};
use crate::repository::{Outline, reference_to};

impl Worker {
    /// Says whether there was anything to do.
    pub(super) fn step(&mut self, is_time_up: &mut dyn FnMut() -> bool) -> Result<bool> {
        let Some((turn, begun)) = self.replica.progress.open else { return self.open_turn(is_time_up) };
        let Some(epoch) = self.replica.agenda.after(turn.epoch - 1).cloned() else { return Ok(false) };
        let node = &mut self.replica.node;
        node.enter(turn);
        node.set_wall(epoch.message.time);
        if node.is_busy() {
            return Ok(node.proceed(is_time_up).map(|()| true)?);
        }
        node.catch_up(epoch.to, is_time_up)?;
        match turn.is_closing {
            _ if node.is_busy() => {}
            true if begun == 0 => self.close(turn, &epoch, is_time_up)?,
            true => self.settle(turn.epoch),
            false => self.next_entry(turn, begun as usize, &epoch)?,
        }
        Ok(true)
    }

    /// Later stages go first, so that little waits for them.
    fn open_turn(&mut self, is_time_up: &mut dyn FnMut() -> bool) -> Result<bool> {
        let (agenda, progress) = (&self.replica.agenda, &mut self.replica.progress);
        let Some(oldest) = agenda.after(progress.settled).map(|epoch| &epoch.message) else {
            return Ok(false);
        };
        if progress.done.iter().all(|&done| done >= oldest.position) {
            let (epoch, is_closing) = (oldest.position, oldest.closing().is_some());
            if is_closing {
                progress.open = Some((Turn { stage: 0, epoch, is_closing }, 0))
            } else {
                self.settle(epoch)
            }
            return Ok(true);
        }
        let is_open = |stage: u16, epoch: &Epoch| {
            agenda.is_fed(stage, epoch.message.position)
                && (!epoch.before.1 || progress.settled >= epoch.before.0)
        };
        let next = |stage: u16| {
            Some((
                stage,
                agenda.after(progress.done[usize::from(stage)]).filter(|epoch| is_open(stage, epoch))?,
            ))
        };
        let Some((stage, epoch)) = (0..progress.done.len() as u16).rev().find_map(next) else {
            return Ok(false);
        };
        let (turn, node) =
            (Turn { stage, epoch: epoch.message.position, is_closing: false }, &mut self.replica.node);
        progress.open = Some((turn, 0));
        node.enter(turn);
        node.set_wall(epoch.message.time);
        node.take_share(agenda.share(Lane { stage, partition: self.replica.partition }, epoch), is_time_up)?;
        Ok(true)
    }

    fn settle(&mut self, epoch: u64) {
        self.oldest_settled =
            self.oldest_settled.or(self.replica.agenda.after(epoch - 1).map(|epoch| epoch.message.time));
        (self.replica.progress.settled, self.replica.progress.open) = (epoch, None);
        self.replica.agenda.forget(epoch);
    }

    /// Goes on to the next command of the message that is for this lane, or else ends the turn.
    fn next_entry(&mut self, turn: Turn, begun: usize, Epoch { message, .. }: &Epoch) -> Result<()> {
        let (node, progress, own) =
            (&mut self.replica.node, &mut self.replica.progress, self.replica.partition);
        let layout = node.layout().cloned();
        let is_in_stage =
            |eventlet: &str| layout.as_ref().is_some_and(|layout| layout.stage_named(eventlet) == turn.stage);
        if let Some(Entry::Sweep { request, .. }) = begun.checked_sub(1).map(|last| &message.entries[last]) {
            self.results.push(((message.author, *request), Done::Swept(node.swept())));
        }
        for (index, entry) in (1..).zip(&message.entries).skip(begun) {
            match entry {
                Entry::Act { request, partition, eventlet, action }
                    if *partition == own && is_in_stage(eventlet) =>
                {
                    let done = node.act(action.clone())?;
                    match (action, &mut self.calls) {
                        (Action::Reply(question, _), Some(calls)) => calls.note_answer(question),
                        (Action::Note(_), _) => {}
                        _ => self.results.push(((message.author, *request), done)),
                    }
                }
                Entry::Sweep { orders, .. } if orders.iter().any(|order| is_in_stage(&order.eventlet)) => {
                    node.sweep(
                        orders
                            .iter()
                            .filter(|order| is_in_stage(&order.eventlet))
                            .cloned()
                            .collect::<Vec<Order>>(),
                    )?;
                }
                _ => continue,
            }
            progress.open = Some((turn, index));
            return Ok(());
        }
        (progress.done[usize::from(turn.stage)], progress.open) = (turn.epoch, None);
        Ok(())
    }

    fn close(&mut self, turn: Turn, epoch: &Epoch, is_time_up: &mut dyn FnMut() -> bool) -> Result<()> {
        let (common, node) = (&self.session.common, &mut self.replica.node);
        self.replica.progress.open = Some((turn, 1));
        match epoch.message.closing() {
            Some(Closing::Start(time)) if node.now().is_none() => node.advance(*time, is_time_up)?,
            Some(Closing::Deploy(release)) => {
                let Outline { stages, .. } = self.session.wait(release.outline.get(&common.state))?;
                self.counts.carry_over(node.engine());
                node.adopt(
                    common.repository.load(&release.files)?.1.clone(),
                    &reference_to(&release.files),
                    stages,
                    release.migrates,
                )?;
                self.replica.progress.done =
                    vec![turn.epoch; node.layout().map_or(1, |layout| layout.stage_count()).into()];
            }
            Some(Closing::Checkpoint { .. }) => {
                node.host.epoch = turn.epoch;
                node.checkpoint()?;
                self.settle(turn.epoch);
                self.hand_over()?;
                let node = &self.replica.node;
                node.host.publish(turn.epoch, epoch.to, node.position());
            }
            _ => {}
        }
        Ok(())
    }
}
