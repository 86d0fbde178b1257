//! Plays the token game with every outcome of every decision, and looks at where tokens get stuck.
//!
//! Tokens that do not depend on each other move in one order only, the latest first. So one branch runs to its join before
//! the next begins, and their states do not multiply.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use crate::model::{Findings, Kind, Process, ROOT, Trigger};

const MAX_STATES: usize = 50_000;
const MAX_PIECES: usize = 200;
/// Beyond so many conditions at one node, only each alone and all together are tried.
const MAX_COMBINED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Piece {
    /// At a node, by a flow.
    Arriving(usize, Option<usize>),
    Resting(usize),
    Joining(usize, usize),
    /// The stop signal of this task has been thrown.
    Stopped(usize),
}

impl Piece {
    fn node(self) -> usize {
        let (Self::Arriving(node, _) | Self::Resting(node) | Self::Joining(node, _) | Self::Stopped(node)) =
            self;
        node
    }

    fn is_token(&self) -> bool {
        !matches!(self, Self::Stopped(_))
    }
}

type State = Vec<Piece>;

struct Game<'a> {
    process: &'a Process,
    ends_itself: &'a dyn Fn(&str) -> bool,
}

fn without(state: &[Piece], gone: &[Piece]) -> State {
    let mut rest = state.to_vec();
    gone.iter().for_each(|piece| _ = rest.iter().position(|it| it == piece).map(|index| rest.remove(index)));
    rest
}

fn with(state: &[Piece], more: impl IntoIterator<Item = Piece>) -> State {
    state.iter().copied().chain(more).collect()
}

impl Game<'_> {
    /// Each way in which a token can leave.
    fn leave(&self, state: &[Piece], node: usize) -> Vec<State> {
        let (process, its) = (self.process, &self.process.nodes[node]);
        let is_inclusive = matches!(its.kind, Kind::Inclusive);
        let is_free = |&&flow: &&usize| {
            (is_inclusive || process.flows[flow].condition.is_some()) && !process.flows[flow].is_default
        };
        let (free, fixed): (Vec<usize>, Vec<usize>) = its.outgoing.iter().partition(is_free);
        let (default, always): (Vec<usize>, Vec<usize>) =
            fixed.iter().partition(|&&flow| process.flows[flow].is_default);
        let choices: Vec<Vec<usize>> = match its.kind {
            _ if its.outgoing.is_empty() => vec![Vec::new()],
            Kind::Exclusive | Kind::EventGateway => its.outgoing.iter().map(|&flow| vec![flow]).collect(),
            Kind::Parallel => vec![its.outgoing.clone()],
            _ => {
                let subsets: Vec<Vec<usize>> = match free.len() {
                    count @ ..=MAX_COMBINED => (0..1 << count)
                        .map(|bits| {
                            (0..count).filter(|bit| bits >> bit & 1 == 1).map(|bit| free[bit]).collect()
                        })
                        .collect(),
                    _ => free.iter().map(|&flow| vec![flow]).chain([free.clone(), Vec::new()]).collect(),
                };
                let taken = subsets.into_iter().map(|subset| [subset, always.clone()].concat());
                taken
                    .map(|flows| if flows.is_empty() { default.clone() } else { flows })
                    .filter(|flows| !flows.is_empty())
                    .collect()
            }
        };
        let go = |flows: Vec<usize>| {
            with(state, flows.into_iter().map(|flow| Piece::Arriving(process.flows[flow].target, Some(flow))))
        };
        choices.into_iter().map(go).collect()
    }

    fn is_within(&self, piece: &Piece, scope: usize) -> bool {
        self.process.ancestry(piece.node()).skip(1).any(|it| it == scope)
    }

    fn enter(&self, rest: &[Piece], index: usize, via: Option<usize>) -> Vec<State> {
        let (process, node) = (self.process, &self.process.nodes[index]);
        match (&node.kind, &node.trigger, via) {
            (Kind::Parallel | Kind::Inclusive, _, Some(flow)) if node.incoming.len() > 1 => {
                vec![with(rest, [Piece::Joining(index, flow)])]
            }
            (Kind::End, Trigger::Terminate, _) => {
                vec![rest.iter().copied().filter(|piece| !self.is_within(piece, node.parent)).collect()]
            }
            // What catches it was tried when its subprocess was entered.
            (Kind::End, Trigger::Error(_), _) => Vec::new(),
            (Kind::Throw | Kind::End, Trigger::Stop(name), _) => {
                let is_due = |&task: &usize| {
                    let before = process.before(task);
                    let is_its_scope = |piece: &Piece| matches!(piece, Piece::Resting(it) if *it != task && process.ancestry(task).any(|scope| scope == *it));
                    !rest.contains(&Piece::Stopped(task))
                        && rest
                            .iter()
                            .any(|piece| piece.is_token() && before[piece.node()] && !is_its_scope(piece))
                };
                let tasks = process
                    .stream_tasks()
                    .map(|(task, _)| task)
                    .filter(|&task| process.is_stopped_by(task, name));
                self.leave(&with(rest, tasks.filter(is_due).map(Piece::Stopped)), index)
            }
            _ => {
                let events = || {
                    process.boundaries(index).filter(|(_, it)| {
                        !process.is_stop_boundary(it) && !matches!(it.trigger, Trigger::Compensation(_))
                    })
                };
                let raised =
                    events().filter(|(_, it)| !it.interrupts).flat_map(|(event, _)| self.leave(rest, event));
                let carry_on = |state: State| match node.kind {
                    Kind::Scope => vec![with(
                        &state,
                        node.starts
                            .iter()
                            .map(|&start| Piece::Arriving(start, None))
                            .chain([Piece::Resting(index)]),
                    )],
                    Kind::Stream(_) => vec![with(&state, [Piece::Resting(index)])],
                    _ => self.leave(&state, index),
                };
                let interrupted =
                    events().filter(|(_, it)| it.interrupts).flat_map(|(event, _)| self.leave(rest, event));
                [rest.to_vec()].into_iter().chain(raised).flat_map(carry_on).chain(interrupted).collect()
            }
        }
    }

    /// `None` if this piece cannot move. What is `patient` waits until nothing else can.
    fn advance(&self, state: &[Piece], piece: Piece, is_patient: bool) -> Option<Vec<State>> {
        let (process, node) = (self.process, &self.process.nodes[piece.node()]);
        let (index, gone) = match piece {
            Piece::Arriving(index, via) => return Some(self.enter(&without(state, &[piece]), index, via)),
            Piece::Stopped(task) if state.contains(&Piece::Resting(task)) => {
                (task, vec![piece, Piece::Resting(task)])
            }
            Piece::Resting(index) => match node.stream_task() {
                None if !state.iter().any(|other| other.is_token() && self.is_within(other, index)) => {
                    (index, vec![piece])
                }
                Some(task)
                    if is_patient
                        && (task.condition.is_some()
                            || task.timeout.is_some()
                            || (self.ends_itself)(&task.eventlet)) =>
                {
                    (index, vec![piece])
                }
                // It was let be interrupted when it was entered.
                _ if is_patient
                    && process.boundaries(index).any(|(_, it)| {
                        it.interrupts
                            && !matches!(
                                it.trigger,
                                Trigger::Error(_) | Trigger::Escalation(_) | Trigger::Compensation(_)
                            )
                    })
                    && (node.stream_task().is_some()
                        || state.iter().any(|other| {
                            self.is_within(other, index)
                                && process.nodes[other.node()].stream_task().is_some()
                        })) =>
                {
                    return Some(Vec::new());
                }
                _ => return None,
            },
            Piece::Joining(index, _) => {
                let is_filled = |flow| state.contains(&Piece::Joining(index, flow));
                let others = state.iter().filter(|it| it.is_token()).map(|it| it.node());
                let may_join = || {
                    is_patient
                        && matches!(node.kind, Kind::Inclusive)
                        && process.may_join(index, is_filled, others)
                };
                if !node.incoming.iter().all(|&flow| is_filled(flow)) && !may_join() {
                    return None;
                }
                (index, node.incoming.iter().map(|&flow| Piece::Joining(index, flow)).collect())
            }
            Piece::Stopped(_) => return None,
        };
        Some(self.leave(&without(state, &gone), index))
    }
}

/// `ends_itself` says whether an eventlet has a validity.
pub(super) fn play(process: &Process, ends_itself: &dyn Fn(&str) -> bool, findings: &mut Findings) {
    let can_stick = |node: &crate::model::Node| {
        node.stream_task().is_some()
            || matches!(node.kind, Kind::Parallel | Kind::Inclusive) && node.incoming.len() > 1
    };
    if !process.nodes.iter().any(can_stick) {
        return;
    }
    let (game, starts) = (Game { process, ends_itself }, &process.nodes[ROOT].starts);
    let is_event = |&start: &usize| matches!(process.nodes[start].kind, Kind::Start);
    let beginnings = starts.chunks(if starts.iter().all(is_event) { 1 } else { starts.len() });
    let mut open: Vec<State> =
        beginnings.map(|nodes| nodes.iter().map(|&node| Piece::Arriving(node, None)).collect()).collect();
    let (mut seen, mut endless, mut deadlocks, mut is_whole) =
        (HashSet::new(), BTreeSet::new(), std::collections::BTreeMap::new(), true);
    while let Some(state) = open.pop() {
        let mut sorted = state.clone();
        sorted.sort_unstable();
        if seen.len() + open.len() > MAX_STATES
            || state.len() > MAX_PIECES
            || sorted.chunk_by(|a, b| a == b).any(|same| same.len() > 3)
        {
            is_whole = false;
        } else if seen.insert(sorted) {
            let next = [false, true].into_iter().find_map(|is_patient| {
                state.iter().rev().find_map(|&piece| game.advance(&state, piece, is_patient))
            });
            let Some(next) = next else {
                let tasks: Vec<_> = state
                    .iter()
                    .filter(|it| it.is_token())
                    .map(|it| it.node())
                    .filter(|&it| process.nodes[it].stream_task().is_some())
                    .collect();
                for join in state
                    .iter()
                    .filter(|piece| tasks.is_empty() && matches!(piece, Piece::Joining(..)))
                    .map(|piece| piece.node())
                {
                    let lacking = process.nodes[join]
                        .incoming
                        .iter()
                        .find(|&&flow| !state.contains(&Piece::Joining(join, flow)));
                    deadlocks.entry(join).or_insert(lacking.map_or(join, |&flow| process.flows[flow].source));
                }
                endless.extend(tasks);
                continue;
            };
            open.extend(next);
        }
    }
    for task in endless {
        let has_signal = process.boundaries(task).any(|(_, boundary)| process.is_stop_boundary(boundary));
        let why = if has_signal { "its stop signal is not thrown there" } else { "it has no stop signal" };
        findings.warn(|| {
            process.finding(
                task,
                format!(
                    "is a stream task that some path never stops: {why}, and it has no completion condition"
                ),
            )
        });
    }
    for (join, source) in deadlocks {
        findings.warn(|| {
            process.finding(
                join,
                format!(
                    "can deadlock: on some path it waits for a token from {}, which never comes",
                    process.nodes[source].label
                ),
            )
        });
    }
    if !is_whole {
        findings.warn(|| {
            process.finding(
                ROOT,
                "has too many states, or tokens that keep multiplying, so not all its paths were checked",
            )
        });
    }
}
