use std::collections::BTreeMap;
use std::path::PathBuf;

use eventlets_expr::Filter;
use eventlets_model::time::wall_time;
use eventlets_model::{Block, Typing, json};
use fastrand::Rng;

use super::*;

const CHANNEL: &str = r#"
    [routes]
    kind = "equality"
    id = "equality"
    t = { min = -5, max = 5, step = 0.1 }
    "p.x" = { min = -1000, max = 1000, step = 7 }
    [[policies]]
    name = "secret"
    readers = "role = 'doctor' AND ward = 3"
    events = "kind = 'secret'"
    [[policies]]
    name = "care"
    readers = "role IN ('doctor', 'nurse')"
"#;

struct World(tempfile::TempDir, Authority);

impl World {
    fn new(head: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("c.toml"), [head, CHANNEL].concat()).unwrap();
        let authority = Authority::create(&folder.path().join("a"), &folder.path().join("c.toml")).unwrap();
        Self(folder, authority)
    }

    fn enrol(&mut self, name: &str, role: Role, attributes: &str) -> PathBuf {
        let out = self.0.path().join(name);
        self.1
            .enrol(name, role, &Vec::from_iter(attributes.split_whitespace().map(str::to_owned)), &out)
            .unwrap();
        out
    }

    fn publisher(&mut self, name: &str) -> Publisher {
        Publisher::open(&self.enrol(name, Role::Publisher, ""), None).unwrap()
    }

    fn subscriber(&mut self, name: &str, attributes: &str) -> Subscriber {
        Subscriber::open(&self.enrol(name, Role::Subscriber, attributes)).unwrap()
    }

    fn renewed(&self, name: &str) -> PathBuf {
        std::fs::copy(self.1.grants().join(name), self.0.path().join(name).join("grant")).unwrap();
        self.0.path().join(name)
    }
}

fn decoded(json: &str) -> Block {
    let mut block = Block::default();
    json::decode(json, &Typing::default(), &mut block).unwrap();
    block
}

fn sealed(publisher: &mut Publisher, json: &str) -> Block {
    decoded(&publisher.event(decoded(json).event(0)).unwrap())
}

fn opened(subscriber: &mut Subscriber, sealed: &Block) -> Result<String> {
    subscriber.open_event(sealed.event(0)).map(|json| String::from_utf8(json).unwrap())
}

const NUMBERS: [&str; 24] = [
    "0",
    "-0.0",
    "0.1",
    "0.3",
    "0.30000000000000004",
    "-0.1",
    "-5",
    "-5.0000001",
    "5",
    "5.0",
    "4.9999999",
    "5.1",
    "-1",
    "2.7",
    "-993",
    "-994",
    "1000",
    "1001",
    "1e300",
    "9007199254740992",
    "9007199254740993",
    "9007199254740992.0",
    "12345678901234567890123",
    "1.2345678901234568e22",
];

fn value(random: &mut Rng, quote: char) -> String {
    match random.u8(..8) {
        0 => format!("{quote}{}{quote}", random.choice(["5", "a", "true", ""]).unwrap()),
        1 => "true".to_owned(),
        _ => random.choice(NUMBERS).unwrap().to_owned(),
    }
}

fn condition(random: &mut Rng, depth: usize) -> String {
    let (name, number) =
        (random.choice(["id", "id", "t", "t", "p.x", "other"]).unwrap(), random.choice(NUMBERS).unwrap());
    match random.u8(..if depth == 0 { 8 } else { 18 }) {
        0..=1 => format!("{name} = {}", value(random, '\'')),
        2..=3 => format!("{name} {} {number}", random.choice(["<", "<=", ">", ">=", "<>"]).unwrap()),
        4 => format!("{number} {} {name}", random.choice(["<", ">=", "="]).unwrap()),
        5 => format!(
            "{name} {} {number} AND {}",
            random.choice(["BETWEEN", "NOT BETWEEN"]).unwrap(),
            random.choice(NUMBERS).unwrap()
        ),
        6..=7 => random
            .choice(["kind = 'a'", "kind IN ('a', 'b')", "kind = 'b'", "id", "t IS NULL", "id IN ('5', 'a')"])
            .unwrap()
            .to_owned(),
        8 => format!("NOT ({})", condition(random, depth - 1)),
        choice => format!(
            "({} {} {})",
            condition(random, depth - 1),
            if choice < 13 { "AND" } else { "OR" },
            condition(random, depth - 1)
        ),
    }
}

#[test]
fn both_schemes_deliver_exactly_what_plain_matching_does() {
    for head in ["", "scheme = 'paillier'", "instance = 'id'"] {
        let (mut world, mut random) = (World::new(head), Rng::with_seed(11));
        let (mut publisher, mut subscriber) = (world.publisher("p"), world.subscriber("s", "role=nurse"));
        let mut events = Vec::new();
        for _ in 0..150 {
            let (kind, [id, t, x]) =
                (random.choice(["a", "b", "c"]).unwrap(), [(); 3].map(|()| value(&mut random, '"')));
            let name = random.choice(["t", "t", "t", "other"]).unwrap();
            let plain = decoded(&format!(r#"{{"kind":"{kind}","id":{id},"{name}":{t},"p":{{"x":{x}}}}}"#));
            let (event, (parts, record)) = (
                decoded(&publisher.event(plain.event(0)).unwrap()),
                publisher.message(plain.event(0)).unwrap(),
            );
            let received = opened(&mut subscriber, &event).unwrap();
            assert_eq!(
                subscriber.open_message(&Vec::from_iter(parts.iter().map(String::as_str)), &record).unwrap(),
                received.as_bytes()
            );
            events.push((plain, event, parts, decoded(&received)));
        }
        let (mut wanted, mut routed, mut exact) = (0, 0, 0);
        for _ in 0..200 {
            let filters = [Filter::parse(&condition(&mut random, 2)).unwrap()];
            let (selector, subjects) =
                (Filter::parse(&subscriber.selector(&filters)).unwrap(), subscriber.subjects(&filters));
            let is_exact =
                [Wire::Events, Wire::Subjects].map(|wire| subscriber.widenings(&filters, wire).is_empty());
            for (plain, event, parts, received) in &events {
                let fits = |subject: &&Vec<Option<String>>| {
                    subject.len() == parts.len()
                        && subject.iter().zip(parts).all(|(a, b)| a.as_ref().is_none_or(|a| a == b))
                };
                let (passes, copies) = (
                    filters[0].matches(plain.event(0)),
                    [usize::from(selector.matches(event.event(0))), subjects.iter().filter(fits).count()],
                );
                for (copies, is_exact) in copies.into_iter().zip(is_exact) {
                    let delivered = copies * usize::from(filters[0].matches(received.event(0)));
                    assert_eq!(
                        delivered,
                        usize::from(passes),
                        "{head}: {} on {}",
                        filters[0].text(),
                        plain.event(0).raw()
                    );
                    let is_huge =
                        filters[0].text().contains("90071992") || filters[0].text().contains("2345678");
                    assert!(
                        !is_exact || is_huge || copies == delivered,
                        "{head}: {} on {}",
                        filters[0].text(),
                        plain.event(0).raw()
                    );
                }
                (wanted, routed) = (wanted + usize::from(passes), routed + copies[0]);
            }
            exact += usize::from(is_exact[0]);
        }
        assert!(wanted > 5_000 && routed < 20_000 && exact > 15, "{wanted} {routed} {exact}");
    }
}

#[test]
fn a_range_is_routed_to_the_step_by_at_most_two_tokens_a_bit() {
    for (first, last) in (0..32).flat_map(|first| (first..32).map(move |last| (first, last))) {
        let blocks = Vec::from_iter(scheme::dyadic([first, last], 5));
        assert!(blocks.len() <= 8 && blocks.iter().all(|(code, dropped)| code % (1 << dropped) == 0));
        assert!(blocks.iter().flat_map(|&(code, dropped)| code..code + (1 << dropped)).eq(first..=last));
    }
    for head in ["", "scheme = 'paillier'"] {
        let mut world = World::new(head);
        let (mut publisher, subscriber) = (world.publisher("p"), world.subscriber("s", "role=nurse"));
        let selector =
            Filter::parse(&subscriber.selector(&[Filter::parse("p.x >= -6 AND p.x <= 7").unwrap()])).unwrap();
        let routed = (-20..20).filter(|x| {
            selector.matches(sealed(&mut publisher, &format!(r#"{{"p":{{"x":{x}}}}}"#)).event(0))
        });
        assert_eq!(Vec::from_iter(routed), Vec::from_iter(-6..8));
    }
}

#[test]
fn only_eligible_members_read_and_the_revoked_read_no_further() {
    for seed in 0..6 {
        let (mut world, mut random) =
            (World::new(if seed == 0 { "scheme = 'paillier'" } else { "" }), Rng::with_seed(seed));
        let mut publisher = world.publisher("p");
        let mut members = BTreeMap::from_iter((0..6).map(|index| {
            let (name, role, ward) =
                (format!("s{index}"), random.choice(["doctor", "nurse"]).unwrap(), random.u8(2..4));
            (
                name.clone(),
                (
                    world.subscriber(&name, &format!("role={role} ward={ward}")),
                    (role, ward) == ("doctor", 3),
                    true,
                ),
            )
        }));
        for round in 0..4 {
            let old = [r#"{"kind":"secret"}"#, r#"{"kind":"a"}"#].map(|json| sealed(&mut publisher, json));
            let (name, was_member) = (
                format!("s{round}"),
                BTreeMap::from_iter(members.iter().map(|(name, it)| (name.clone(), it.2))),
            );
            world.1.revoke(&name).unwrap();
            members.get_mut(&name).unwrap().2 = false;
            publisher = Publisher::open(&world.renewed("p"), None).unwrap();
            let new = [r#"{"kind":"secret"}"#, r#"{"kind":"a"}"#].map(|json| sealed(&mut publisher, json));
            for (name, (subscriber, is_eligible, is_member)) in &mut members {
                if *is_member {
                    *subscriber = Subscriber::open(&world.renewed(name)).unwrap();
                }
                for (events, may) in [(&old, was_member[name]), (&new, *is_member)] {
                    let selector = Filter::parse(&subscriber.selector(&[Filter::default()])).unwrap();
                    assert_eq!(
                        events.each_ref().map(|it| selector.matches(it.event(0))),
                        [*is_eligible, true]
                    );
                    assert_eq!(
                        events.each_ref().map(|it| opened(subscriber, it).is_ok()),
                        [may && *is_eligible, may]
                    );
                }
            }
        }
        let (own, other) = (world.0.path().join("s0"), world.1.grants().join("s5"));
        std::fs::copy(other, own.join("grant")).unwrap();
        assert!(Subscriber::open(&own).err().unwrap().contains("another member's"));
        assert!(
            Subscriber::open(&world.enrol("clerk", Role::Subscriber, "role=clerk ward=3"))
                .err()
                .unwrap()
                .contains("no policy admits")
        );
    }
}

#[test]
fn a_revoked_publisher_is_not_believed_and_the_others_are() {
    let mut world = World::new("");
    let (mut lost, mut good, _) =
        (world.publisher("lost"), world.publisher("good"), world.subscriber("s", "role=nurse"));
    world.1.revoke("lost").unwrap();
    let mut subscriber = Subscriber::open(&world.renewed("s")).unwrap();
    assert!(opened(&mut subscriber, &sealed(&mut lost, "{}")).unwrap_err().contains("was revoked"));
    assert_eq!(opened(&mut subscriber, &sealed(&mut good, "{}")).unwrap(), "{}");

    // With all that it holds, it cannot pass as another.
    let [own, other] = ["lost", "good"]
        .map(|name| grant::Holder::open(&world.0.path().join(name), Role::Publisher).unwrap().1);
    let (grant::Part::Writes { key, .. }, grant::Part::Writes { id, .. }) =
        (own.epochs[0].part.clone(), &other.epochs[0].part)
    else {
        panic!()
    };
    let (care, header) = (
        &own.epochs[0].keys[1],
        envelope::Header { sealed_at: wall_time(), session: [1; 16], count: 1, publisher: *id, tag: None },
    );
    let routing = [secret::text_of(&care.id)];
    let forged = header.seal(&care.secret, &key, &routing, b"{}".to_vec()).unwrap();
    assert!(subscriber.open_message(&[&routing[0]], &forged).unwrap_err().contains("tampered"));
}

#[test]
fn a_publisher_is_heard_through_many_epochs_in_one_day() {
    let mut world = World::new("");
    let (mut publisher, _) = (world.publisher("p"), world.subscriber("s", "role=nurse"));
    for (keep, is_heard) in [(None, true); 11].into_iter().chain([(Some(2), false)]) {
        world.1.rotate(keep).unwrap();
        let mut subscriber = Subscriber::open(&world.renewed("s")).unwrap();
        assert_eq!(opened(&mut subscriber, &sealed(&mut publisher, "{}")).is_ok(), is_heard);
    }
    assert_eq!([world.1.oldest_epoch(), world.1.epoch()], [12, 13]);
}

#[test]
fn an_event_never_falls_to_a_laxer_policy() {
    let (mut world, strict) = (World::new(""), "events = \"kind = 'secret'\"");
    let rewrite = |world: &mut World, text: String| {
        std::fs::write(world.0.path().join("a/channel.toml"), text).unwrap();
        world.1.rotate(None)
    };
    rewrite(&mut world, CHANNEL.replace(strict, &format!("{strict}\nwriters = 'ward = 3'"))).unwrap();
    let mut publisher = world.publisher("p");
    let results = [r#"{"kind":"secret"}"#, "{}"].map(|json| publisher.event(decoded(json).event(0)).err());
    assert_eq!(
        results,
        [
            Some(
                "it belongs under the policy `secret`, whose `writers` do not admit this publisher"
                    .to_owned()
            ),
            None
        ]
    );
    let shadowed = rewrite(&mut world, format!("{}{strict}", CHANNEL.replace(strict, "")));
    assert!(shadowed.unwrap_err().contains("put this policy before it"));
}

#[test]
fn an_instance_gets_and_opens_only_its_own_events() {
    for head in ["instance = 'id'", "instance = 'id'\nscheme = 'paillier'"] {
        let mut world = World::new(head);
        let (mut publisher, monitor) = (world.publisher("p"), world.subscriber("s", "role=nurse"));
        let out = world.0.path().join("42");
        std::fs::remove_dir_all(world.0.path().join("a")).unwrap();
        monitor.delegate("42", &out).unwrap();
        let mut instance = Subscriber::open(&out).unwrap();
        let selector = Filter::parse(&instance.selector(&[Filter::default()])).unwrap();
        for (id, is_own) in [("42", true), ("\"42\"", true), ("42.0", true), ("43", false), ("null", false)] {
            let event = sealed(&mut publisher, &format!(r#"{{"id":{id}}}"#));
            assert_eq!(
                [selector.matches(event.event(0)), opened(&mut instance, &event).is_ok()],
                [is_own; 2],
                "{id}"
            );
        }
        assert!(instance.delegate("43", &world.0.path().join("43")).is_err());
        assert!(monitor.delegate("42", &world.0.path().join("s")).unwrap_err().contains("has keys already"));
    }
}

#[test]
fn any_change_to_a_message_and_any_replay_is_refused() {
    let mut world = World::new("instance = 'id'");
    let (mut publisher, mut subscriber) = (world.publisher("p"), world.subscriber("s", "role=nurse"));
    let messages = [(); 100].map(|()| publisher.message(decoded(r#"{"id":1}"#).event(0)).unwrap());
    let open = |subscriber: &mut Subscriber, (parts, record): &(Vec<String>, Vec<u8>)| {
        subscriber.open_message(&Vec::from_iter(parts.iter().map(String::as_str)), record)
    };
    let (parts, record) = &messages[0];
    for at in 0..record.len() {
        let mut changed = record.clone();
        changed[at] ^= 1;
        assert!(
            open(&mut subscriber, &(parts.clone(), changed)).is_err()
                && open(&mut subscriber, &(parts.clone(), record[..at].to_vec())).is_err()
        );
    }
    assert!(
        open(&mut subscriber, &([&parts[..2], &parts[1..2]].concat(), record.clone()))
            .unwrap_err()
            .contains("tampered")
    );
    assert_eq!(
        [1, 0, 1, 0, 99, 40, 40, 2].map(|index| open(&mut subscriber, &messages[index]).is_ok()),
        [true, true, false, false, true, true, false, false]
    );

    let mut saved = subscriber.take_seen();
    let folder = world.0.path().join("p");
    for _ in 0..1030 {
        let message = Publisher::open(&folder, None).unwrap().message(decoded("{}").event(0)).unwrap();
        open(&mut subscriber, &message).unwrap();
    }
    saved.extend(subscriber.take_seen());
    assert!(saved.len() <= 5 * 1024 + 1);
    let mut later = Subscriber::open(&world.0.path().join("s")).unwrap();
    later.restore_seen(&saved);
    assert!(open(&mut later, &publisher.message(decoded("{}").event(0)).unwrap()).is_ok());
    assert!(open(&mut later, &messages[99]).unwrap_err().contains("replay"));
}
