//! A process as it runs: nodes and flows by index, with all references resolved.

mod definitions;
mod events;
mod graph;
mod read;
mod tasks;

use std::sync::Arc;

use eventlets_expr::{Filter, KeyExpr};
use eventlets_model::{Diagnostic, Function, Millis, Place};
use hashbrown::HashMap;

pub(crate) use definitions::{Definitions, root_of};

pub(crate) use tasks::timeout;

use crate::timing::Timer;

pub(crate) use eventlets_markup::bpmn::{BPMN, OURS};

/// The node that is the process itself.
pub(crate) const ROOT: usize = 0;

/// Stands for an element in stored state: a hash of its id, so that it outlasts changes to the model.
pub(crate) type Mark = u64;

pub(crate) fn mark(id: &str) -> Mark {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// A file of BPMN.
pub struct File {
    pub path: String,
    pub text: String,
    /// If it was converted: the user's own text, and where the element with each id is in that.
    pub(crate) origin: Option<(String, HashMap<String, usize>)>,
}

impl File {
    /// A file that was saved on one line would make each message as large as itself.
    pub(crate) fn place(&self, id: &str, offset: usize) -> Place {
        let mut place = match &self.origin {
            None => Place::in_source(&self.path, &self.text, offset),
            Some((text, offsets)) => {
                Place::in_source(&self.path, text, offsets.get(id).copied().unwrap_or(0))
            }
        };
        place.line_text.take_if(|line| line.len() > 2000);
        place
    }
}

/// What is wrong, and what is only doubtful.
#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

const MAX_FINDINGS: usize = 200;

impl Findings {
    pub(crate) fn error(&mut self, finding: impl FnOnce() -> Diagnostic) {
        note(&mut self.errors, finding);
    }

    pub(crate) fn warn(&mut self, finding: impl FnOnce() -> Diagnostic) {
        note(&mut self.warnings, finding);
    }
}

fn note(all: &mut Vec<Diagnostic>, finding: impl FnOnce() -> Diagnostic) {
    match all.len() {
        ..MAX_FINDINGS => all.push(finding()),
        MAX_FINDINGS => all.push(Diagnostic::new(format!("there are more than these {MAX_FINDINGS}"))),
        _ => {}
    }
}

/// What every element has.
#[derive(Clone, Default)]
pub(crate) struct Label {
    /// Such as `userTask`.
    pub tag: String,
    pub id: String,
    pub name: String,
    pub mark: Mark,
    pub offset: usize,
}

impl Label {
    pub fn title(&self) -> &str {
        if self.name.is_empty() { &self.id } else { &self.name }
    }

    pub fn is_called(&self, text: &str) -> bool {
        self.id == text || !self.name.is_empty() && self.name == text
    }

    pub fn finding(&self, file: &File, predicate: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::at(file.place(&self.id, self.offset), format!("{self} {predicate}"))
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&eventlets_markup::bpmn::title(&self.tag, &self.id, &self.name))
    }
}

/// The events that are one message, or one stream.
#[derive(Clone)]
pub(crate) struct Topic {
    /// The type of the events, if they have one.
    pub name: String,
    pub filter: Filter,
    /// The attribute that says whom they are for.
    pub key: String,
    /// The variables that go out with a message. By default, all.
    pub attributes: Option<Vec<String>>,
}

pub(crate) fn key_at(attribute: &str) -> KeyExpr {
    let mut key = KeyExpr::default();
    // Reading the model has refused one that is wrong.
    let _ = key.push(attribute);
    key
}

/// What an event waits for, or throws.
#[derive(Clone, Default)]
pub(crate) enum Trigger {
    #[default]
    None,
    Message(Topic),
    Signal(String),
    /// A signal that stops stream tasks, and stays within its process instance.
    Stop(String),
    Timer(Timer),
    Condition(Filter),
    /// Each with its code. One without catches all.
    Error(Option<String>),
    Escalation(Option<String>),
    /// With the id of the one activity to compensate.
    Compensation(Option<String>),
    Link(String),
    Terminate,
}

#[derive(Clone)]
pub(crate) struct Stream {
    pub label: Label,
    pub topic: Topic,
    pub is_external: bool,
}

#[derive(Clone)]
pub(crate) struct StreamTask {
    pub eventlet: String,
    /// Whether the model names no eventlet, so that one without hooks is generated.
    pub is_bare: bool,
    pub is_implicit: bool,
    /// The variable that has the key. By default it is that of the process instance.
    pub sub_stream: Option<String>,
    pub condition: Option<Filter>,
    pub timeout: Option<Millis>,
    pub inputs: Vec<Stream>,
    pub outputs: Vec<Stream>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub service: String,
    /// The variables that make up the request. By default, all.
    pub attributes: Option<Vec<String>>,
    /// The variable that gets the reply. Without it, the reply's members become variables.
    pub result: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Script {
    pub text: String,
    pub offset: usize,
    /// Once it is compiled.
    pub function: Option<Arc<dyn Function>>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// The process, or a subprocess.
    Scope,
    EventScope,
    Start,
    End,
    Catch,
    Throw,
    /// With its activity.
    Boundary(usize),
    /// One that takes no time, and does nothing.
    Task,
    /// With the name and type of each field of its form.
    User(Vec<(String, String)>),
    Service(Call),
    Script(Script),
    Send,
    Receive,
    Stream(Box<StreamTask>),
    Exclusive,
    Parallel,
    Inclusive,
    EventGateway,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub label: Label,
    pub kind: Kind,
    pub trigger: Trigger,
    pub interrupts: bool,
    pub parent: usize,
    pub incoming: Vec<usize>,
    pub outgoing: Vec<usize>,
    /// The events that can happen while a token rests here.
    pub listeners: Vec<usize>,
    /// Of a scope, where its tokens begin.
    pub starts: Vec<usize>,
    /// The activity that compensates it.
    pub handler: Option<usize>,
    pub is_handler: bool,
}

impl Node {
    pub fn is_gateway(&self) -> bool {
        matches!(self.kind, Kind::Exclusive | Kind::Parallel | Kind::Inclusive | Kind::EventGateway)
    }

    pub fn is_event(&self) -> bool {
        matches!(self.kind, Kind::Start | Kind::End | Kind::Catch | Kind::Throw | Kind::Boundary(_))
    }

    pub fn is_scope(&self) -> bool {
        matches!(self.kind, Kind::Scope | Kind::EventScope)
    }

    pub fn throws(&self) -> bool {
        matches!(self.kind, Kind::End | Kind::Throw | Kind::Send)
    }

    pub fn stream_task(&self) -> Option<&StreamTask> {
        if let Kind::Stream(task) = &self.kind { Some(task) } else { None }
    }
}

#[derive(Clone)]
pub(crate) struct Flow {
    /// One that stands for a pair of link events has no tag.
    pub label: Label,
    pub source: usize,
    pub target: usize,
    pub condition: Option<Filter>,
    pub is_default: bool,
    /// Whether it closes a loop.
    pub is_back: bool,
}

/// A line that is only drawn: from or to a data object, or to a compensation handler.
#[derive(Clone)]
pub(crate) struct Association {
    pub id: String,
    pub node: usize,
    pub other: String,
    pub is_outgoing: bool,
}

pub struct Process {
    pub file: Arc<File>,
    /// The attribute of events that says which instance they are for.
    pub(crate) key: String,
    pub(crate) nodes: Vec<Node>,
    pub(crate) flows: Vec<Flow>,
    pub(crate) associations: Vec<Association>,
    by_mark: HashMap<Mark, usize>,
}

impl Process {
    /// Also the name of its eventlet.
    pub fn id(&self) -> &str {
        &self.nodes[ROOT].label.id
    }

    pub fn title(&self) -> &str {
        self.nodes[ROOT].label.title()
    }

    pub(crate) fn place(&self) -> Place {
        self.file.place(self.id(), self.nodes[ROOT].label.offset)
    }

    pub(crate) fn find(&self, mark: Mark) -> Option<usize> {
        self.by_mark.get(&mark).copied()
    }

    pub(crate) fn finding(&self, node: usize, predicate: impl std::fmt::Display) -> Diagnostic {
        self.nodes[node].label.finding(&self.file, predicate)
    }

    pub(crate) fn stream_tasks(&self) -> impl Iterator<Item = (usize, &StreamTask)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.stream_task()?)))
    }

    pub(crate) fn boundaries(&self, node: usize) -> impl Iterator<Item = (usize, &Node)> {
        let listeners = self.nodes[node].listeners.iter().map(|&index| (index, &self.nodes[index]));
        listeners.filter(|(_, listener)| matches!(listener.kind, Kind::Boundary(_)))
    }

    /// Whether that signal stops this node.
    pub(crate) fn is_stopped_by(&self, node: usize, signal: &str) -> bool {
        self.boundaries(node).any(|(_, boundary)| {
            self.is_stop_boundary(boundary)
                && matches!(&boundary.trigger, Trigger::Stop(name) if name == signal)
        })
    }

    pub(crate) fn is_stop_boundary(&self, node: &Node) -> bool {
        matches!(node.kind, Kind::Boundary(host) if self.nodes[host].stream_task().is_some())
            && matches!(node.trigger, Trigger::Signal(_) | Trigger::Stop(_))
            && !node.interrupts
            && node.outgoing.is_empty()
    }

    /// Itself, its scope, and so on up to the process.
    pub(crate) fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node != ROOT).then(|| self.nodes[node].parent))
    }
}
