//! A line of options, then records of XML between blank lines. Each can take the template of those before.

use eventlets_model::{Block, Typing, xml};

use crate::support::seeds::{self, Seeds};
use crate::support::{events, text};

pub fn run(input: &[u8]) -> Option<()> {
    let (flags, records) = text(input)?.split_once('\n')?;
    let options = xml::Options {
        tree: flags.contains("tree"),
        namespaces: Vec::from_iter(flags.contains("namespace").then(|| ("n".into(), "urn:n".into()))),
        element_field: flags.contains("type").then(|| "type".into()),
    };
    let (mut quick, plain, slow) = (Block::default(), Typing::default(), events::without_shortcuts());
    for record in records.split("\n\n") {
        let mut general = Block::default();
        let result = xml::decode(record, &plain, &options, &mut quick);
        assert_eq!(result, xml::decode(record, &slow, &options, &mut general));
        if let Err(error) = result {
            assert!(error.offset.is_none_or(|offset| offset <= record.len()), "{error:?}");
            continue;
        }
        let event = quick.last().unwrap();
        assert_eq!(events::describe(event), events::describe(general.event(0)));
        events::assert_survives_storage(event);
    }
    quick.last().map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("xml")
}
