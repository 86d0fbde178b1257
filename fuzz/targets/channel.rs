//! A `channel.toml`, by which events are then sealed and a filter is routed.

use eventlets_expr::Filter;
use eventlets_private::{Authority, Publisher, Role, Subscriber};

use crate::support::seeds::{self, Seeds};
use crate::support::{events, files, text};

pub fn run(input: &[u8]) -> Option<()> {
    // Finding its primes takes seconds.
    text(input).filter(|text| !text.contains("paillier"))?;
    let folder = files::scratch();
    let [channel, authority, publisher, subscriber] =
        ["c.toml", "a", "p", "s"].map(|it| folder.path().join(it));
    files::write(&channel, input);
    let mut authority = Authority::create(&authority, &channel).ok()?;
    let attributes = ["role=doctor".to_owned(), "ward=7".to_owned()];
    authority.enrol("p", Role::Publisher, &attributes, &publisher).ok()?;
    authority.enrol("s", Role::Subscriber, &attributes, &subscriber).ok()?;
    let filters = [Filter::parse("type = 'A' AND (pulse > 7.5 OR pulse BETWEEN -1e300 AND 2)").unwrap()];
    let subscriber = Subscriber::open(&subscriber).ok()?;
    let _ = (subscriber.selector(&filters), subscriber.subjects(&filters));
    let mut publisher = Publisher::open(&publisher, None).ok()?;
    events::assorted().events().take(4).for_each(|event| _ = publisher.event(event));
    Some(())
}

pub fn seeds() -> Seeds {
    [seeds::examples("channel.toml"), seeds::documented("toml", &["[routes]"])].concat()
}
