//! All that can be seen of a node's state, as lines to compare.

use eventlets_engine::{Portrait, Prototype, Status};

use super::witness::{describe_letter, describe_question};
use crate::tests::support::Backlog;
use crate::{Id, Node, instances, letters};

pub fn visit_portraits(node: &mut Node<Backlog>, mut visit: impl FnMut(&Prototype, Portrait<'_>)) {
    let view = node.instances().unwrap();
    for prototype in node.engine().app().prototypes() {
        let each = |key: &str, record: &[u8]| {
            visit(prototype, Portrait::read(prototype, key, record).unwrap());
            true
        };
        instances(&view, &prototype.name, None, each).unwrap();
    }
}

pub fn snapshot(node: &mut Node<Backlog>) -> Vec<String> {
    let (mut lines, mut counted, mut kept) = (Vec::new(), [0; Status::ALL.len()], 0);
    visit_portraits(node, |prototype, portrait| {
        let Portrait { key, status, state, params, own_validity, expires, timers, kept_events, waits_for } =
            portrait;
        counted[status as usize] += 1;
        kept += kept_events as u64;
        let (params, validity) =
            (params.map(|params| params.event().raw().to_owned()), own_validity.map(|own| own.to_string()));
        let rest = (status, state, params, validity, expires, timers, kept_events, waits_for);
        lines.push(format!("{} {} {rest:?}", prototype.name, key.as_key()));
    });
    let standings: Vec<_> = node.engine().standings().collect();
    let census =
        Status::ALL.map(|status| standings.iter().map(|standing| standing.census.of(status)).sum::<u64>());
    assert_eq!((census, standings.iter().map(|standing| standing.kept_events).sum::<u64>()), (counted, kept));
    lines.extend(standings.iter().map(|standing| format!("{:?}", standing.monitor)));
    lines.extend(node.open_questions().iter().map(describe_question));
    lines.push(format!("version {}, unfinished {}", node.version(), node.has_unfinished_input()));
    lines
}

pub fn kept_letters(node: &Node<Backlog>) -> Vec<String> {
    letters(&node.papers(), Id::default()).map(|letter| describe_letter(&letter.unwrap().1)).collect()
}

/// Shows only the first difference.
#[track_caller]
pub fn assert_same(what: &str, found: &[String], expected: &[String]) {
    for index in 0..found.len().max(expected.len()) {
        assert_eq!(found.get(index), expected.get(index), "{what} differ at {index}");
    }
}
