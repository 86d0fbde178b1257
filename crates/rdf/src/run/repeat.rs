//! `REPEAT`: a row for each run of successive events. There are only as many runs as events, unlike subsets.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Changes, Key, key, net};
use crate::plan::Repeat;
use crate::term::{Row, Stamp, Term};

/// An event with several solutions counts once, by the least.
type Line = BTreeMap<Stamp, Changes>;

#[derive(Default)]
pub(super) struct Lines {
    lines: HashMap<Key, Line>,
    pub rows: usize,
}

/// Those that an event from `first` to `last` is or would be in.
fn runs(line: &Line, repeat: &Repeat, [first, last]: [Stamp; 2], weight: i64, out: &mut Changes) {
    if line.len() < repeat.times {
        return;
    }
    let mut near = Vec::from_iter(line.range(..first).rev().take(repeat.times - 1));
    near.reverse();
    near.extend(
        line.range(first..=last)
            .chain(line.range(last..).skip_while(|(stamp, _)| **stamp == last).take(repeat.times - 1)),
    );
    for run in near.windows(repeat.times) {
        let Some(latest) = run.last().and_then(|(_, rows)| rows.iter().map(|(row, _)| row).min()) else {
            continue;
        };
        let mut row = latest.to_vec();
        row[repeat.event] = Term::Run(Arc::from_iter(run.iter().map(|(stamp, _)| **stamp)));
        out.push((row.into(), weight));
    }
}

impl Lines {
    pub fn apply(&mut self, repeat: &Repeat, changes: Changes, out: &mut Changes) {
        let mut by_key = HashMap::<Key, Vec<(Stamp, Row, i64)>>::new();
        for (row, weight) in changes {
            let stamp = row[repeat.event].stamps().last().copied();
            by_key
                .entry(key(&row, &repeat.keys))
                .or_default()
                .extend(stamp.map(|stamp| (stamp, row, weight)));
        }
        for (key, changes) in by_key {
            let stamps = || changes.iter().map(|change| change.0);
            let Some(span) = stamps().min().zip(stamps().max()).map(<[Stamp; 2]>::from) else { continue };
            let mut line = self.lines.remove(&key).unwrap_or_default();
            runs(&line, repeat, span, -1, out);
            self.rows -= line.len();
            for (stamp, row, weight) in changes {
                let rows = line.entry(stamp).or_default();
                rows.push((row, weight));
                net(rows);
                if rows.is_empty() {
                    line.remove(&stamp);
                }
            }
            self.rows += line.len();
            runs(&line, repeat, span, 1, out);
            self.lines.extend((!line.is_empty()).then_some((key, line)));
        }
        net(out);
    }
}
