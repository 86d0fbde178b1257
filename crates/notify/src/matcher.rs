//! Finds the subscriptions whose filters an event passes, at a cost that hardly depends on their number.

use eventlets_expr::{Filter, PredicateIndex};
use eventlets_markup::soap::{self, SOAP_12};
use eventlets_markup::xml::Tag;
use eventlets_model::{Block, Event, Typing, family, xml};

use crate::formats::{as_element, as_type};

/// Trying a filter costs about this much less than entering it into the index.
const TRIES_PER_ENTRY: usize = 30;
/// The whole index is built anew once one in so many slots has changed.
const SLOTS_PER_CHANGE: usize = 8;

/// The form of an event that a filter reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    Fields,
    Element,
    Envelope,
}

#[derive(Default)]
struct Group {
    /// By slot. Those of other views are empty.
    filters: Vec<Vec<Filter>>,
    count: usize,
    /// It may have slots that have changed since.
    index: PredicateIndex,
    is_outdated: bool,
    /// Those slots, unless it is outdated. The first `indexed` have a small index, which is cheap to renew.
    changed: Vec<u32>,
    indexed: usize,
    index_of_changed: PredicateIndex,
    /// How often one of the others has been tried.
    tries: usize,
    more: Vec<u32>,
}

/// An event as it is, and as each type above its own, which XPath cannot know of.
struct Forms<'a> {
    own: (&'a str, Event<'a>),
    above: &'a [(&'a str, Event<'a>)],
}

impl Forms<'_> {
    /// It reads the form of the nearest type that it names.
    fn pass(&self, filter: &Filter) -> bool {
        let named =
            || std::iter::once(&self.own).chain(self.above).find(|(name, _)| filter.text().contains(name));
        filter.matches(if self.above.is_empty() { self.own.1 } else { named().unwrap_or(&self.own).1 })
    }
}

impl Group {
    fn index_of(&self, slots: impl Iterator<Item = u32>) -> PredicateIndex {
        let filters = slots.flat_map(|slot| self.filters[slot as usize].iter().map(move |it| (slot, it)));
        PredicateIndex::new(&Vec::from_iter(filters))
    }

    fn note_change(&mut self, slot: u32) {
        self.is_outdated |= (self.changed.len() + 1) * SLOTS_PER_CHANGE > self.filters.len();
        if !self.is_outdated {
            self.changed.push(slot);
        }
    }

    fn refresh(&mut self) {
        self.tries += self.changed.len() - self.indexed;
        if std::mem::take(&mut self.is_outdated) {
            self.index = self.index_of(0..self.filters.len() as u32);
            self.changed.clear();
        } else if self.tries <= TRIES_PER_ENTRY * self.changed.len() {
            return;
        }
        self.index_of_changed = self.index_of(self.changed.iter().copied());
        (self.indexed, self.tries) = (self.changed.len(), 0);
    }

    fn find(
        &mut self,
        forms: &Forms<'_>,
        candidates: &mut Vec<u32>,
        visit: &mut impl FnMut(u32, &dyn Fn() -> bool),
    ) {
        self.refresh();
        self.index.candidates(forms.own.1, candidates);
        if !(self.changed.is_empty() && forms.above.is_empty()) {
            let above =
                forms.above.iter().flat_map(|(_, it)| [(&self.index, *it), (&self.index_of_changed, *it)]);
            for (index, event) in above.chain([(&self.index_of_changed, forms.own.1)]) {
                index.candidates(event, &mut self.more);
                candidates.append(&mut self.more);
            }
            candidates.extend(&self.changed[self.indexed..]);
            candidates.sort_unstable();
            candidates.dedup();
        }
        for &slot in candidates.iter() {
            visit(slot, &|| self.filters[slot as usize].iter().any(|filter| forms.pass(filter)));
        }
    }
}

#[derive(Default)]
pub(crate) struct Matcher {
    /// By view.
    groups: [Group; 3],
    candidates: Vec<u32>,
    rendered: Block,
}

impl Matcher {
    pub fn is_empty(&self) -> bool {
        self.groups.iter().all(|group| group.count == 0)
    }

    pub fn add(&mut self, slot: u32, view: View, filters: Vec<Filter>) {
        let group = &mut self.groups[view as usize];
        group.filters.resize_with(group.filters.len().max(slot as usize + 1), Vec::new);
        group.count += usize::from(!filters.is_empty());
        group.filters[slot as usize] = filters;
        group.note_change(slot);
    }

    pub fn remove(&mut self, slot: u32) {
        for group in &mut self.groups {
            if group.filters.get_mut(slot as usize).is_some_and(|filters| !std::mem::take(filters).is_empty())
            {
                group.count -= 1;
                group.note_change(slot);
            }
        }
    }

    /// Hands `visit` each slot that may match, with the test of whether it does.
    #[inline]
    pub fn find(&mut self, event: Event<'_>, mut visit: impl FnMut(u32, &dyn Fn() -> bool)) {
        let Self { groups, candidates, rendered } = self;
        for (view, group) in [View::Fields, View::Element, View::Envelope]
            .into_iter()
            .zip(groups)
            .filter(|(_, it)| it.count > 0)
        {
            if view == View::Fields || view == View::Element && event.tree().is_some() {
                group.find(&Forms { own: ("", event), above: &[] }, candidates, &mut visit);
                continue;
            }
            let own = event.type_name().unwrap_or_default();
            let above = || family::with_ancestors(own).skip(1);
            rendered.clear();
            let mut elements = std::iter::once(as_element(event, event.tree().map(|_| event.raw())))
                .chain(above().map(|name| as_type(event, name)));
            if elements.all(|element| render(element, view, rendered)) {
                let above = Vec::from_iter(above().zip(rendered.events().skip(1)));
                group.find(&Forms { own: (own, rendered.event(0)), above: &above }, candidates, &mut visit);
            }
        }
    }
}

/// Adds it to the block, unless it nests too deep.
fn render(element: Tag, view: View, block: &mut Block) -> bool {
    let mut text = String::new();
    if view == View::Envelope { soap::envelope_of(SOAP_12, Vec::new(), Some(element)) } else { element }
        .write(0, &mut text);
    let options = xml::Options { tree: true, ..Default::default() };
    xml::decode(text.trim_end(), &Typing::default(), &options, block).is_ok()
}

#[cfg(test)]
mod tests {
    use eventlets_model::json;

    use super::*;

    #[test]
    fn what_is_found_follows_subscribers_that_come_and_go() {
        let (mut chance, mut matcher, mut block) =
            (fastrand::Rng::with_seed(1), Matcher::default(), Block::default());
        for n in 0..20 {
            json::decode(&format!("{{\"n\":{n}}}"), &Typing::default(), &mut block).unwrap();
        }
        let mut wanted = [None; 200];
        for _ in 0..2000 {
            let slot = chance.usize(..wanted.len());
            matcher.remove(slot as u32);
            wanted[slot] = (chance.u8(..4) > 0).then(|| chance.usize(..20));
            if let Some(n) = wanted[slot] {
                matcher.add(slot as u32, View::Fields, vec![Filter::parse(&format!("n = {n}")).unwrap()]);
            }
            for _ in 0..[0, 1, 100][chance.usize(..3)] {
                let (n, mut found) = (chance.usize(..20), Vec::new());
                matcher
                    .find(block.event(n), |slot, matches| found.extend(matches().then_some(slot as usize)));
                assert_eq!(found, Vec::from_iter((0..wanted.len()).filter(|&it| wanted[it] == Some(n))));
            }
        }
    }
}
