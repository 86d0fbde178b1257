//! A filter, which is also tried as a key expression.

use eventlets_expr::{Filter, KeyExpr, PredicateIndex};

use crate::support::seeds::{self, Seeds};
use crate::support::{events, located, text};

pub fn run(input: &[u8]) -> Option<()> {
    let (text, mut key) = (text(input)?, KeyExpr::default());
    let is_key = located(text, key.push(text)).is_some();
    let Some(filter) = located(text, Filter::parse(text)) else { return is_key.then_some(()) };
    assert!(filter.doubts().iter().all(|doubt| text.is_char_boundary(doubt.offset)));
    let _ =
        (filter.references(), filter.named_types(), key.references(), eventlets_history::Need::of(&filter));
    let (index, mut candidates) = (PredicateIndex::new(&[(0, &filter)]), Vec::new());
    for event in events::assorted().events() {
        key.key_of(event);
        candidates.clear();
        index.candidates(event, &mut candidates);
        if filter.matches(event) {
            assert_eq!(candidates, [0], "the index misses {event:?}");
            let name = event.type_name().filter(|_| !filter.is_xpath());
            assert!(name.is_none_or(|name| filter.may_accept_type(name)), "{event:?}");
        }
    }
    Some(())
}

pub fn seeds() -> Seeds {
    seeds::written("selector")
}
