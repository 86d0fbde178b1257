//! An event as the log has it.

use eventlets_expr::Filter;
use eventlets_model::{Block, Event};

use crate::support::events;
use crate::support::seeds::Seeds;

pub fn run(input: &[u8]) -> Option<()> {
    let (mut block, mut rest, mut skipped) = (Block::default(), input, input);
    let is_skipped = Block::default().skip_stored(&mut skipped).is_ok();
    block.push_stored(&mut rest).ok()?;
    assert!(is_skipped && skipped == rest);
    let event = block.event(0);
    assert_eq!(Event::stored_time(input), event.time());
    events::assert_survives_storage(event);
    Filter::parse("//node()[ancestor::* or preceding::* or following-sibling::*]/@* = .")
        .unwrap()
        .matches(event);
    Some(())
}

pub fn seeds() -> Seeds {
    events::assorted().events().map(events::stored).collect()
}
