//! One hook of a process instance: tokens move until all of them rest.

use std::collections::VecDeque;

use eventlets_engine::HookContext;
use eventlets_model::{Block, Diagnostic, Event, Value};

use super::instance::{Instance, ROOT_TOKEN};
use super::machine::Result;
use super::variables::{self, Outgoing, member};
use crate::model::{Node, Process, ROOT};

const MAX_STEPS: usize = 100_000;
const KEPT_PATH: usize = 1000;

/// A token on its way.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub scope: u32,
    pub node: usize,
    pub via: Option<usize>,
}

pub(super) struct Turn<'a, 'c> {
    pub process: &'a Process,
    pub state: Instance,
    pub ctx: &'a mut HookContext<'c>,
    pub arrivals: VecDeque<Arrival>,
    /// Whether variables have changed or events were armed, so that a condition or an early message may be due.
    pub is_stirred: bool,
    /// How it ends, unless it completes, with the code of its error.
    pub outcome: Option<(&'static str, Option<String>)>,
    decoded: Option<Block>,
}

impl<'a, 'c> Turn<'a, 'c> {
    pub fn new(process: &'a Process, state: Instance, ctx: &'a mut HookContext<'c>) -> Self {
        Self {
            process,
            state,
            ctx,
            arrivals: VecDeque::new(),
            is_stirred: false,
            outcome: None,
            decoded: None,
        }
    }

    pub fn node(&self, index: usize) -> &'a Node {
        &self.process.nodes[index]
    }

    /// Where that token rests. An upgrade has made sure that the node exists.
    pub fn node_of(&self, token: u32) -> usize {
        self.state.token(token).and_then(|token| self.process.find(token.at)).unwrap_or(ROOT)
    }

    pub fn failure(&self, node: usize, predicate: impl std::fmt::Display) -> Diagnostic {
        self.process.finding(node, predicate)
    }

    pub fn variables(&mut self) -> Result<Event<'_>> {
        let block = self.decoded.take().map_or_else(|| variables::decoded(&self.state.variables), Ok)?;
        Ok(self.decoded.insert(block).event(0))
    }

    pub fn replace_variables(&mut self, text: String) {
        (self.state.variables, self.decoded, self.is_stirred) = (text, None, true);
    }

    pub fn set<'v>(&mut self, members: impl IntoIterator<Item = (&'v str, Value<'v>)>) -> Result {
        let new: Vec<_> = members.into_iter().collect();
        if !new.is_empty() {
            let old = if self.state.variables.is_empty() { None } else { Some(self.variables()?.fields()) };
            let text = variables::object(old.iter().flat_map(|old| old.iter().map(member)).chain(new))?;
            self.replace_variables(text);
        }
        Ok(())
    }

    /// From the JSON of an object.
    pub fn set_all(&mut self, text: &str) -> Result {
        self.set(variables::decoded(text)?.event(0).fields().iter().map(member))
    }

    /// Names a token to another eventlet, such that no later instance with this key takes the answer.
    pub fn ticket(&self, token: u32) -> String {
        format!("{}.{token}", self.state.started)
    }

    pub fn token_of(&self, ticket: &str) -> Option<u32> {
        let token = ticket.rsplit_once('.')?.1.parse().ok()?;
        (self.ticket(token) == ticket && self.state.token(token).is_some()).then_some(token)
    }

    pub fn signed(&self) -> Outgoing {
        Outgoing::new().put("process", self.process.id()).key(crate::INSTANCE, self.ctx.key())
    }

    pub fn note_passed(&mut self, node: usize) {
        if self.state.path.len() >= 2 * KEPT_PATH {
            self.state.path.drain(..KEPT_PATH);
        }
        self.state.path.push(self.node(node).label.mark);
    }

    /// An inclusive gateway decides last, when it can tell where all other tokens are.
    pub fn settle(&mut self) -> Result {
        for _ in 0..MAX_STEPS {
            if std::mem::take(&mut self.is_stirred) {
                self.is_stirred = self.raise_condition()? || self.take_from_inbox()?;
            } else if let Some(arrival) = self.arrivals.pop_front() {
                self.enter(arrival)?;
            } else if !(self.finish_scope()? || self.join_inclusive()?) {
                return Ok(());
            }
        }
        let last = self.arrivals.front().map_or(ROOT, |arrival| arrival.node);
        Err(self.failure(last, format!("is in a loop that has not ended or waited in {MAX_STEPS} steps")))
    }

    pub fn has_ended(&self) -> bool {
        self.state.token(ROOT_TOKEN).is_none()
    }

    pub fn publish_end(&mut self, status: &str, error: Option<&str>) -> Result {
        let (state, process) = (&self.state, self.process);
        let waiting = Some(state.places(process).collect::<Vec<_>>()).filter(|places| !places.is_empty());
        let passed = state.passed(process).skip(state.path.len().saturating_sub(KEPT_PATH));
        let end = state.path.last().and_then(|&last| process.find(last)).map(|node| &process.nodes[node]);
        let ending = self
            .signed()
            .put("status", status)
            .put_some(
                "end",
                end.filter(|node| matches!(node.kind, crate::model::Kind::End) && waiting.is_none())
                    .map(|node| &node.label.id),
            )
            .put_some("error", error)
            .put_some("at", waiting)
            .put("path", passed.map(|label| label.title()).collect::<Vec<_>>());
        ending.object("variables", &state.variables).publish(crate::PROCESS_ENDED, self.ctx)
    }
}
