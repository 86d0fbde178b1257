//! What a request's path and query hold: keys, cursors, ids, words, weights and positions.

use eventlets_history::{Rank, Ranking, Words};
use eventlets_node::Id;

use crate::support::seeds::{self, Seeds};
use crate::support::{events, text};

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    text.parse::<Id>().iter().for_each(|id| assert_eq!(id.to_string().parse(), Ok(*id)));
    let _ =
        (eventlets_rdf::Near::parse(text), Ranking::new(Rank::Priority, Some(text), &Words::default(), 1));
    let source = super::instance::statement("Keyed", "select * from A");
    eventlets_server::exercise::key_and_cursor(source, text);
    let words = Words::parse(text).ok()?;
    let event = events::block_of(&serde_json::json!({ "text": text }).to_string());
    assert!(words.are_in(event.event(0)) && !words.need().is_nothing());
    Some(())
}

pub fn seeds() -> Seeds {
    seeds::written("parameter")
}
