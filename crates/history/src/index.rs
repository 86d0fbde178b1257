//! Says which parts of the log a search has to read.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use eventlets_model::Millis;
use eventlets_node::Id;
use parking_lot::RwLock;

use crate::Need;
use crate::segment::{Contents, Draft, Segment};

/// Neighbouring stretches are read in one go, up to so many.
const MAX_JOINED: usize = 16;

/// It covers nothing until an [`Indexer`](crate::Indexer) fills it.
#[derive(Default)]
pub struct Index(pub(crate) RwLock<Segments>);

/// Each starts where the one before ends.
#[derive(Default)]
pub(crate) struct Segments {
    pub stored: Vec<Arc<Segment>>,
    pub draft: Draft,
}

/// A part of the log.
pub(crate) struct Part {
    pub ids: Range<Id>,
    /// Whether it is known to have few events.
    pub is_short: bool,
}

fn add_parts(contents: &Contents, met: &[bool], period: &Range<Millis>, parts: &mut Vec<Part>) {
    let mut joined = 0;
    for (stretch, &is_met) in contents.stretches.iter().zip(met) {
        let is_wanted = is_met && stretch.latest >= period.start && stretch.earliest < period.end;
        match parts.last_mut().filter(|_| joined % MAX_JOINED > 0) {
            _ if !is_wanted => {}
            Some(last) => last.ids.end = stretch.ids.end,
            None => parts.push(Part { ids: stretch.ids.clone(), is_short: true }),
        }
        joined = if is_wanted { joined + 1 } else { 0 };
    }
}

impl Index {
    /// Where the part of the log that it does not cover begins.
    pub fn end(&self) -> Id {
        self.0.read().draft.contents.ids.end
    }

    /// In order, all within `ids` that may hold a match.
    pub(crate) fn parts(
        &self,
        ids: &Range<Id>,
        need: &Need,
        period: &Range<Millis>,
    ) -> io::Result<Vec<Part>> {
        let (segments, mut parts, mut latest) = (self.0.read(), Vec::new(), Vec::new());
        let (stored, draft) = (segments.stored.clone(), &segments.draft);
        let covered =
            stored.first().map_or(&draft.contents, |first| &first.contents).ids.start..draft.contents.ids.end;
        let mark = |term, met: &mut [bool]| {
            draft.mark(term, met);
            io::Result::Ok(())
        };
        add_parts(&draft.contents, &need.met(draft.ends.len(), &mark)?, period, &mut latest);
        drop(segments);

        parts.push(Part { ids: Id::default()..covered.start, is_short: false });
        for segment in
            stored.iter().filter(|it| it.contents.ids.end > ids.start && it.contents.ids.start < ids.end)
        {
            let met = need.met(segment.contents.stretches.len(), &|term, met| segment.mark(term, met))?;
            add_parts(&segment.contents, &met, period, &mut parts);
        }
        parts.extend(latest.into_iter().chain([Part { ids: covered.end..ids.end, is_short: false }]));
        parts.retain_mut(|part| {
            part.ids = part.ids.start.max(ids.start)..part.ids.end.min(ids.end);
            !part.ids.is_empty()
        });
        Ok(parts)
    }
}
