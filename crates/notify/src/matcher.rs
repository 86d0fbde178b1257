//! Finds the subscriptions whose filters an event passes, at a cost that hardly depends on their number.

use eventlets_expr::{Filter, PredicateIndex};
use eventlets_markup::soap::{self, SOAP_12};
use eventlets_markup::xml::Tag;
use eventlets_model::{Block, Event, Typing, family, xml};

use crate::formats::{as_element, as_type};

/// Trying a filter costs about this much less than entering it into the index.
const TRIES_PER_ENTRY: usize = 30;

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
    /// It may have slots that have been freed since.
    index: PredicateIndex,
    /// The slots that it lacks, and how often one of those or a freed one may have been tried.
    loose: Vec<u32>,
    freed: usize,
    tries: usize,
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
    fn find(
        &mut self,
        forms: &Forms<'_>,
        candidates: &mut Vec<u32>,
        visit: &mut impl FnMut(u32, &dyn Fn() -> bool),
    ) {
        self.tries += self.loose.len() + self.freed.min(1);
        if self.tries > TRIES_PER_ENTRY * self.count {
            let all = (0..)
                .zip(&self.filters)
                .flat_map(|(slot, filters)| filters.iter().map(move |filter| (slot, filter)));
            (self.index, self.freed, self.tries) = (PredicateIndex::new(&Vec::from_iter(all)), 0, 0);
            self.loose.clear();
        }
        self.index.candidates(forms.own.1, candidates);
        if !(self.loose.is_empty() && forms.above.is_empty()) {
            for (_, event) in forms.above {
                let mut more = Vec::new();
                self.index.candidates(*event, &mut more);
                candidates.append(&mut more);
            }
            candidates.extend(&self.loose);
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
        group.loose.push(slot);
    }

    pub fn remove(&mut self, slot: u32) {
        for group in &mut self.groups {
            if group.filters.get_mut(slot as usize).is_some_and(|filters| !std::mem::take(filters).is_empty())
            {
                (group.count, group.freed) = (group.count - 1, group.freed + 1);
                group.loose.retain(|other| *other != slot);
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
