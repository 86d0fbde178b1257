//! Which of a node's open questions to put next.
//!
//! Only those in flight are in memory. The others wait in the node's store, however many they are.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_engine::{Question, Target};

use crate::{Host, Node, Result};

#[derive(Default)]
struct Line {
    /// The id of the last question that was put.
    after: u64,
    in_flight: BTreeSet<u64>,
    has_backlog: bool,
}

/// By service or table.
pub struct Calls(BTreeMap<(Target, String), Line>);

impl Calls {
    pub fn new(node: &Node<impl Host>) -> Result<Self> {
        let line = |name| (name, Line { has_backlog: true, ..Line::default() });
        Ok(Self(node.questioned()?.into_iter().map(line).collect()))
    }

    /// Those to put now. `asked` have new questions, and `concurrency` says how many each takes at once.
    pub fn take_due(
        &mut self,
        node: &Node<impl Host>,
        asked: BTreeSet<(Target, String)>,
        concurrency: impl Fn(Target, &str) -> usize,
    ) -> Result<Vec<Question>> {
        asked.into_iter().for_each(|name| self.0.entry(name).or_default().has_backlog = true);
        // Hooks can make up any number of bindings.
        self.0.retain(|_, line| line.has_backlog || !line.in_flight.is_empty());
        let mut due = Vec::new();
        for ((target, name), line) in self.0.iter_mut().filter(|(_, line)| line.has_backlog) {
            let room = concurrency(*target, name).saturating_sub(line.in_flight.len());
            if room > 0 {
                let questions = node.questions(*target, name, line.after, room)?;
                (line.has_backlog, line.after) =
                    (questions.len() == room, questions.last().map_or(line.after, |last| last.id));
                line.in_flight.extend(questions.iter().map(|question| question.id));
                due.extend(questions);
            }
        }
        Ok(due)
    }

    pub fn note_answer(&mut self, Question { id, ask, .. }: &Question) {
        self.0
            .get_mut(&(ask.target, ask.name.clone()))
            .into_iter()
            .for_each(|line| _ = line.in_flight.remove(id));
    }
}
