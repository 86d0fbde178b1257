//! The state of a process instance. It is stored as it is declared here.

use eventlets_model::time::format_instant;
use eventlets_model::{Diagnostic, KeyBuf, Millis};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::machine::{self, Result};
use super::process::Runner;
use crate::model::{Kind, Mark, Process, ROOT, mark};

/// That of the token for the process itself.
pub(super) const ROOT_TOKEN: u32 = 0;
pub(super) const NO_SCOPE: u32 = u32::MAX;

#[derive(Default, Serialize, Deserialize)]
pub struct Instance {
    pub(super) started: Millis,
    pub(super) variables: String,
    /// In the order of their ids.
    pub(super) tokens: Vec<Token>,
    pub(super) last_token: u32,
    /// The latest activities and events that were passed.
    pub(super) path: Vec<Mark>,
    /// The activities that can be compensated, each with the token of its scope.
    pub(super) undoable: Vec<(u32, Mark)>,
    /// The messages that came before anything waited for them: each with the events that can take it, and its attributes.
    pub(super) inbox: Vec<(Vec<Mark>, String)>,
    /// The stream tasks that were stopped before their token came.
    pub(super) stopped_early: Vec<Mark>,
    /// Those for which it is listed.
    pub(super) signals: Vec<String>,
    /// Whether the event that created it is yet to be delivered, and has been handled already.
    pub(super) is_ahead: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    pub id: u32,
    /// The token of its subprocess, or of the event that it compensates for.
    pub scope: u32,
    pub at: Mark,
    /// That of the kind of element, which another version must not change under it.
    pub kind: u8,
    /// The flow by which it came to a join.
    pub via: Option<Mark>,
    pub since: Millis,
    pub armed: Vec<Armed>,
    /// The eventlet and the key of the stream task that it waits for.
    pub stream: Option<(String, KeyBuf)>,
}

/// An event that can happen to a token.
#[derive(Serialize, Deserialize)]
pub(super) struct Armed {
    pub event: Mark,
    /// How often its timer has fired, or 1 while its condition holds.
    pub count: u32,
    /// Whether an upgrade added it, and its timer is yet to be set.
    pub is_new: bool,
}

pub(super) fn code_of(kind: &Kind) -> u8 {
    match kind {
        Kind::Scope | Kind::EventScope => 0,
        Kind::Catch | Kind::Receive | Kind::EventGateway => 1,
        Kind::Parallel | Kind::Inclusive => 2,
        Kind::User(_) => 3,
        Kind::Service(_) => 4,
        Kind::Stream(_) => 5,
        Kind::Throw | Kind::End => 6,
        Kind::Start | Kind::Boundary(_) | Kind::Task | Kind::Script(_) | Kind::Send | Kind::Exclusive => 7,
    }
}

/// A user task that waits to be completed.
pub struct OpenTask<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub token: u32,
    pub since: Millis,
    /// Each name with its type.
    pub fields: &'a [(String, String)],
}

impl Instance {
    /// From the state of its eventlet's instance.
    pub fn read(state: &[u8]) -> Option<Self> {
        Self::unpack(&machine::decode::<Runner>(state).ok()?).ok()
    }

    pub(super) fn unpack(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes)
            .map_err(|error| Diagnostic::new(format!("its state cannot be read: {error}")))
    }

    pub(super) fn pack(&self) -> Result<serde_bytes::ByteBuf> {
        let bytes = postcard::to_extend(self, Vec::with_capacity(256 + self.variables.len()));
        bytes
            .map(|bytes| bytes.as_slice().to_vec().into())
            .map_err(|error| Diagnostic::new(error.to_string()))
    }

    pub(super) fn token(&self, id: u32) -> Option<&Token> {
        self.tokens.binary_search_by_key(&id, |token| token.id).ok().map(|index| &self.tokens[index])
    }

    pub(super) fn token_mut(&mut self, id: u32) -> Option<&mut Token> {
        self.tokens.binary_search_by_key(&id, |token| token.id).ok().map(|index| &mut self.tokens[index])
    }

    /// As JSON.
    pub fn variables(&self) -> &str {
        if self.variables.is_empty() { "{}" } else { &self.variables }
    }

    fn resting<'a>(&self, process: &'a Process) -> impl Iterator<Item = (&Token, &'a crate::model::Node)> {
        let placed = self
            .tokens
            .iter()
            .filter_map(|token| Some((token, process.find(token.at).filter(|&node| node != ROOT)?)));
        placed.map(|(token, node)| (token, &process.nodes[node]))
    }

    /// The id of the element of each token.
    pub fn places<'a>(&self, process: &'a Process) -> impl Iterator<Item = &'a str> {
        self.resting(process).map(|(_, node)| node.label.id.as_str())
    }

    pub fn tasks<'a>(&self, process: &'a Process) -> impl Iterator<Item = OpenTask<'a>> {
        self.resting(process).filter_map(|(token, node)| {
            let Kind::User(fields) = &node.kind else { return None };
            Some(OpenTask {
                id: &node.label.id,
                name: node.label.title(),
                token: token.id,
                since: token.since,
                fields,
            })
        })
    }

    pub(super) fn passed<'a>(&self, process: &'a Process) -> impl Iterator<Item = &'a crate::model::Label> {
        self.path.iter().filter_map(|&mark| process.find(mark)).map(|node| &process.nodes[node].label)
    }

    pub(super) fn show(&self, process: &Process) -> String {
        let rest = json!({
            "started": format_instant(self.started),
            "at": self.places(process).collect::<Vec<_>>(),
            "openTasks": self.tasks(process).count(),
            "earlyMessages": self.inbox.len(),
            "passed": self.passed(process).map(|label| &label.id).collect::<Vec<_>>(),
        });
        format!(r#"{{"variables":{},{}"#, self.variables(), &rest.to_string()[1..])
    }

    /// A token that is past a split cannot take a branch that is added to it, for which the join would wait.
    fn check_joins(&self, process: &Process, old_ids: &[String]) -> Result {
        let places = Vec::from_iter(self.tokens.iter().filter_map(|token| process.find(token.at)));
        let is_new = |flow: &&crate::model::Flow| {
            matches!(process.nodes[flow.target].kind, Kind::Parallel) && !old_ids.contains(&flow.label.id)
        };
        for flow in process.flows.iter().filter(is_new) {
            let (join, scopes) =
                (flow.target, Vec::from_iter(process.ancestry(process.nodes[flow.target].parent)));
            let comes_to = |node| {
                let before = process.before(node);
                places.iter().any(|&place| before[place] && !scopes.contains(&place))
            };
            if comes_to(join) && !comes_to(flow.source) {
                let [join, source] = [join, flow.source].map(|node| &process.nodes[node].label.id);
                return Err(Diagnostic::new(format!(
                    "it would wait for ever at {join}, as it is past the start of the new branch through {source}"
                )));
            }
        }
        Ok(())
    }

    /// `old_ids` are those of the version that it comes from.
    pub(super) fn adopt(mut self, process: &Process, old_ids: &[String]) -> Result<Self> {
        let old_id =
            |wanted: Mark| old_ids.iter().find(|id| mark(id) == wanted).map_or("an element", String::as_str);
        for token in &self.tokens {
            let scope = self
                .token(token.scope)
                .and_then(|scope| process.find(scope.at))
                .filter(|&scope| process.nodes[scope].is_scope());
            let change = match process.find(token.at).map(|node| &process.nodes[node]) {
                None => "lacks",
                Some(node) if code_of(&node.kind) != token.kind => "makes another kind of element",
                Some(node) if scope.is_some_and(|scope| scope != node.parent) => {
                    "moves to another subprocess"
                }
                Some(node)
                    if token.via.is_some_and(|via| {
                        node.incoming.iter().all(|&flow| process.flows[flow].label.mark != via)
                    }) =>
                {
                    "no longer leads to by the same flow"
                }
                Some(node)
                    if node.stream_task().map(|task| &task.eventlet)
                        != token.stream.as_ref().map(|(name, _)| name) =>
                {
                    "gives another eventlet"
                }
                Some(_) => continue,
            };
            return Err(Diagnostic::new(format!(
                "it has a token at {}, which the new version {change}",
                old_id(token.at)
            )));
        }
        self.check_joins(process, old_ids)?;
        for token in &mut self.tokens {
            let listeners = process.find(token.at).map_or(&[][..], |node| &process.nodes[node].listeners);
            let mut old = std::mem::take(&mut token.armed);
            // Once an event subprocess has interrupted its scope, none of them is armed.
            let is_spent = |id: &String, kind: &Kind| matches!(kind, Kind::Start) && old_ids.contains(id);
            token.armed.extend(listeners.iter().map(|&listener| &process.nodes[listener]).filter_map(
                |node| match old.iter().position(|armed| armed.event == node.label.mark) {
                    Some(index) => Some(old.swap_remove(index)),
                    None => (!is_spent(&node.label.id, &node.kind)).then_some(Armed {
                        event: node.label.mark,
                        count: 0,
                        is_new: true,
                    }),
                },
            ));
        }
        Ok(self)
    }
}
