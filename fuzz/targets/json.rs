//! Lines of JSON, in one block, so that each can take the shortcut of the one before.

use eventlets_model::{Block, Typing, json};
use serde_json::value::RawValue;

use crate::support::seeds::{self, Seeds};
use crate::support::{events, text};

pub fn run(input: &[u8]) -> Option<()> {
    let (mut quick, plain, slow) = (Block::default(), Typing::default(), events::without_shortcuts());
    for line in text(input)?.lines() {
        let mut general = Block::default();
        let result = json::decode(line, &plain, &mut quick);
        assert_eq!(result, json::decode(line, &slow, &mut general));
        if let Err(error) = result {
            assert!(error.offset.is_none_or(|offset| offset <= line.len()), "{error:?}");
            continue;
        }
        serde_json::from_str::<&RawValue>(line).expect("we took what is not JSON");
        let (event, expected) = (quick.last().unwrap(), general.event(0));
        assert_eq!(events::describe(event), events::describe(expected));
        for name in expected.fields().iter().map(|field| field.name()) {
            assert_eq!(format!("{:?}", event.get(name)), format!("{:?}", expected.get(name)));
        }
        let written = events::as_json(event);
        assert_eq!(events::as_json(events::block_of(&written).event(0)), written);
        events::assert_survives_storage(expected);
    }
    quick.last().map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("json")
}
