//! Events to try things on, and what must hold of any event.

use eventlets_model::{Block, Event, Typing, Value, json, xml};

pub fn block_of(lines: &str) -> Block {
    let (mut block, typing) = (Block::default(), Typing::default());
    let options = xml::Options { tree: true, ..Default::default() };
    for line in lines.lines() {
        match line.starts_with('<') {
            true => xml::decode(line, &typing, &options, &mut block),
            false => json::decode(line, &typing, &mut block),
        }
        .unwrap();
    }
    block
}

/// Values of each kind, and extreme ones.
pub fn assorted() -> Block {
    block_of(include_str!("../seeds/events.txt"))
}

/// With any typing, the shortcuts stand back. No input that is tried has this field.
pub fn without_shortcuts() -> Typing {
    Typing { text: vec!["-".repeat(20_000)], ..Typing::default() }
}

pub fn as_json(event: Event<'_>) -> String {
    Value::Object(event.fields()).to_string()
}

/// All that can be seen of it.
pub fn describe(event: Event<'_>) -> String {
    let nodes = event.tree().map(|tree| {
        let describe =
            |id| (tree.kind(id), tree.name(id), tree.string_value(id), tree.parent(id), tree.within(id));
        format!("{:?}", Vec::from_iter(tree.within(0).map(describe)))
    });
    format!("{:?} {nodes:?} {:?} {:?}", event.fields(), event.time(), event.raw())
}

pub fn stored(event: Event<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    event.store(&mut bytes);
    bytes
}

/// An event that was taken must come back from the log as it was.
pub fn assert_survives_storage(event: Event<'_>) {
    let mut block = Block::default();
    block.push_stored(&mut &stored(event)[..]).unwrap();
    assert_eq!(describe(block.event(0)), describe(event));
}
