//! Puts the node's open questions to services and databases, each on threads of its own.
//!
//! Only those in flight are in memory. The others wait in the node's store, however many they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{Answer, Question, Target};
use eventlets_node::{Node, Result};

use super::{Job, ServerHost, Turn};
use crate::shared::Shared;

#[derive(Default)]
struct Lane {
    /// The id of the last question that was put.
    after: u64,
    in_flight: usize,
    has_backlog: bool,
}

pub(super) struct Calls(BTreeMap<(Target, String), Lane>);

fn target_of(target: Target) -> eventlets_connect::Target {
    match target {
        Target::Service => eventlets_connect::Target::Service,
        Target::Table => eventlets_connect::Target::Table,
    }
}

impl Calls {
    pub fn new(node: &Node<ServerHost>) -> Result<Self> {
        let lane = |name| (name, Lane { has_backlog: true, ..Lane::default() });
        Ok(Self(node.questioned()?.into_iter().map(lane).collect()))
    }

    pub fn dispatch(&mut self, node: &mut Node<ServerHost>, shared: &Arc<Shared>) -> Result<()> {
        for name in std::mem::take(&mut node.host.asked) {
            self.0.entry(name).or_default().has_backlog = true;
        }
        for ((target, name), lane) in self.0.iter_mut().filter(|(_, lane)| lane.has_backlog) {
            let room = shared
                .deployed()
                .connections
                .concurrency(target_of(*target), name)
                .saturating_sub(lane.in_flight);
            if room == 0 || shared.ending.is_stopping() {
                continue;
            }
            let questions = node.questions(*target, name, lane.after, room)?;
            lane.has_backlog = questions.len() == room;
            for question in questions {
                (lane.after, lane.in_flight) = (question.id, lane.in_flight + 1);
                let shared = shared.clone();
                node.host.once_synced(move || {
                    drop(shared.runtime.clone().spawn_blocking(move || put(question, &shared)))
                });
            }
        }
        Ok(())
    }
}

fn put(question: Question, shared: &Shared) {
    let ask = &question.ask;
    // After a restore, ids are used again; the hash keeps other requests from passing for repeats.
    let hash = xxhash_rust::xxh3::xxh3_64_with_seed(
        ask.request.as_bytes(),
        xxhash_rust::xxh3::xxh3_64(question.key.text.as_bytes()),
    );
    let idempotency_key = &format!("{:016x}-{}-{:08x}", shared.folder.id(), question.id, hash as u32);
    let put = eventlets_connect::Question {
        target: target_of(ask.target),
        name: &ask.name,
        request: &ask.request,
        idempotency_key,
    };
    let answer: Answer = shared.deployed().connections.answer(&put);
    shared.metrics.count_call(&ask.name, answer.is_ok());
    let _ = shared.jobs.send(Job::new(Turn::Command, move |driver| {
        let lane = driver.calls.0.get_mut(&(question.ask.target, question.ask.name.clone()));
        lane.into_iter().for_each(|lane| lane.in_flight -= 1);
        driver.node.reply(question, answer)
    }));
}
