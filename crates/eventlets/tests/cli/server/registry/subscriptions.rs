//! What a subscription gets, from when, and until when.

use std::ops::Range;

use serde_json::{Value, json};

use super::super::harness::{Api, KEEPER, Server, column, lines, wait_for};
use super::{Pulled, guarded, secret};
use crate::support::Folder;

const ALL: &str = "/v1/subscriptions";

pub fn publish(api: &Api, numbers: Range<i64>) -> Value {
    api.publish(lines(numbers.map(|n| json!({ "type": "R", "id": n % 3, "n": n }))))
}

#[test]
fn selectors_xpath_and_epl_pick_from_received_and_published_events() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    publish(&server, 0..9);
    let mut all = [
        json!({ "filter": "type = 'Seen' AND id = 1" }),
        json!({ "filter": "/R[n > 15 and id != 0]" }),
        json!({ "epl": "select sum(n) as n from R#length_batch(3)" }),
        json!({ "epl": "insert into Big select n * 2 as n from R where n > 15; select n from Big where n != 34" }),
    ]
    .map(|given| Pulled::new(&server, given));
    let mut xml = Pulled::new(&server, json!({ "filter": "/order[@id = 5]/item = 'b'" }));
    publish(&server, 9..20);
    server
        .with("content-type", "application/xml")
        .publish("<order id='5'><item>a</item><item>b</item></order>");
    let expected = [json!([10, 13, 16]), json!([16, 17, 19]), json!([30, 39, 48]), json!([32, 36, 38])];
    for (subscription, expected) in all.iter_mut().zip(expected) {
        assert_eq!(subscription.column(&server, "n", 3), expected);
    }
    assert_eq!(xml.take(&server, 1)[0]["item"], json!(["a", "b"]));

    for (given, said) in [
        (json!({}), "give either `filter`"),
        (json!({ "filter": "a = " }), "the filter: expected"),
        (json!({ "epl": "select from" }), "<query>:1:8"),
        (json!({ "filter": "", "expires": "2001-01-01T00:00:00Z" }), "in the future"),
        (json!({ "filter": "", "delivery": { "mode": "pigeon" } }), "unknown variant `pigeon`"),
        (json!({ "filter": "", "delivery": { "mode": "webhook", "url": "ftp://x" } }), "not an http"),
        (json!({ "filter": "", "after": "3-0" }), "not one that this server gave"),
    ] {
        server.send("POST", ALL, given.to_string()).is_problem(400, said);
    }
}

#[test]
fn many_subscriptions_each_get_their_own_while_others_come_and_go() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let wish = |n: i64| {
        if n % 2 == 0 {
            json!({ "filter": format!("n = {n}") })
        } else {
            json!({ "epl": format!("select n from R(n = {n})") })
        }
    };
    let mut all: Vec<_> = (0..40).map(|n| (n, Pulled::new(&server, wish(n)))).collect();
    for round in 1..4 {
        publish(&server, 0..100);
        for (n, subscription) in &mut all {
            assert_eq!(subscription.column(&server, "n", 1), json!([n]));
        }
        all.drain(..7).for_each(|(_, gone)| drop(server.send("DELETE", &gone.path, "").is(204)));
        all.extend((0..5).map(|n| 40 + 10 * round + n).map(|n| (n, Pulled::new(&server, wish(n)))));
    }
    assert_eq!(server.all(&format!("{ALL}?limit=7"), "subscriptions").len(), all.len());
}

#[test]
fn from_the_past_into_the_present_nothing_is_lost_or_doubled_across_crashes() {
    let folder = Folder::new();
    let mut server = Server::start(&folder, "--clock event");
    let timed = |api: &Api, numbers: Range<i64>| {
        api.publish(lines(
            numbers.map(|n| json!({ "type": "R", "n": n, "time": 1_767_225_600_000 + 1000 * n })),
        ))
    };
    let first = timed(&server, 0..3000)["firstId"].take();
    let mut plain = Pulled::new(&server, json!({ "filter": "type = 'R'", "from": "2026-01-01T00:08:20Z" }));
    let mut after = Pulled::new(&server, json!({ "filter": "n < 4", "after": first }));
    let mut windowed = Pulled::new(
        &server,
        json!({ "epl": "select sum(n) as n from R#time(10 sec)", "from": "2026-01-01T00:00:00Z" }),
    );
    wait_for("its queue to fill", || {
        server.get(&plain.path)["status"] == "behind" && server.get(&plain.path)["waiting"].as_u64() > Some(0)
    });

    let (mut random, mut published, mut got, mut sums) =
        (fastrand::Rng::with_seed(9), 3000, Vec::new(), Vec::new());
    for round in 0..4 {
        timed(&server, published..published + 300);
        published += 300;
        got.extend(plain.take(&server, random.usize(300..900)));
        sums.extend(windowed.take(&server, random.usize(900..1900)));
        if round == 2 {
            drop(server.stop())
        } else {
            server.kill()
        }
        server = Server::start(&folder, "");
    }
    got.extend(plain.take(&server, 3700 - got.len()));
    assert_eq!(column(&got, "n"), Value::from_iter(500..published));
    assert_eq!(after.column(&server, "n", 3), json!([1, 2, 3]));
    let input =
        lines((0..published).map(|n| json!({ "type": "R", "n": n, "time": 1_767_225_600_000 + 1000 * n })));
    let expected = crate::support::Outcome::of(
        crate::support::binary().args(["query", "select sum(n) as n from R#time(10 sec)"]),
        input,
    )
    .exits(0)
    .rows();
    sums.extend(windowed.take(&server, expected.len() - sums.len()));
    assert_eq!(
        (column(&sums, "n"), column(&sums, "time")),
        (column(&expected, "n"), column(&expected, "time"))
    );
    assert_eq!(server.get(&plain.path)["status"], "active");
}

#[test]
fn a_pattern_that_waits_fires_by_the_clock_after_a_restart() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let epl = "select a.n as n from pattern [every a=R -> (timer:interval(2 sec) and not Done(n = a.n))]";
    let mut silent = Pulled::new(&server, json!({ "epl": epl }));
    server.publish(json!([{ "type": "R", "n": 1 }, { "type": "R", "n": 2 }, { "type": "Done", "n": 1 }]));
    server.stop();
    assert_eq!(silent.column(&Server::start(&folder, ""), "n", 1), json!([2]));
}

#[test]
fn it_expires_with_a_notice_unless_it_is_renewed() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let mut subscription = Pulled::new(&server, json!({ "filter": "", "expires": "1h" }));
    let renew = format!("{}/renew", subscription.path);
    assert_eq!(server.send("POST", &renew, "").is(200)["expires"], Value::Null);
    publish(&server, 0..1);
    server.send("POST", &renew, r#"{"expires":"200ms"}"#).is(200);
    wait_for("its end", || server.get(&subscription.path)["status"] == "ended");
    publish(&server, 1..2);
    server.kill();
    let server = Server::start(&folder, "");
    let [event, notice] = &subscription.take(&server, 2)[..] else { unreachable!() };
    assert_eq!(
        (&event["n"], &notice["type"], &notice["reason"]),
        (&json!(0), &json!("SubscriptionEnd"), &json!("expired"))
    );
    server.send("POST", &renew, "").is_problem(409, "has ended");
    server
        .send("GET", &format!("{}/notifications?after=7", subscription.path), "")
        .is_problem(409, "no notification 7");
    server.send("DELETE", &subscription.path, "").is(204);
    server.send("GET", &subscription.path, "").is_problem(404, "no such subscription");
}

#[test]
fn one_that_retention_has_overtaken_is_told_so() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--retain 1s");
    let mut slow = Pulled::new(&server, json!({ "filter": "" }));
    publish(&server, 0..1500);
    wait_for("the history to go", || server.get("/v1/events?limit=1")["events"] == json!([]));
    let last = slow.take(&server, 1001).pop().unwrap();
    assert_eq!(last["reason"], "historyGone");
}

#[test]
fn the_subscribers_rights_of_the_day_decide_what_is_seen() {
    let (folder, tokens) = (Folder::new(), ["OPS=admin", "ALL=read", "FEW=read:R"]);
    let server = guarded(&folder, "", &tokens);
    let holders = |server: &Server| ["OPS", "ALL", "FEW"].map(|name| server.holding(&secret(name)));
    let [ops, all, few] = holders(&server);
    let [mut of_all, mut of_few] = [&all, &few].map(|api| Pulled::new(api, json!({ "filter": "" })));
    let mut counted = Pulled::new(&few, json!({ "epl": "select count(*) as n from *" }));
    let round = |ops: &Api, name: &str| {
        ops.create("/v1/registry/users", json!({ "name": name }));
        ops.publish(json!([{ "type": "Secret" }, { "type": "R" }]));
    };
    round(&ops, "ann");
    assert_eq!(of_all.column(&all, "type", 2), json!(["Secret", "R"]));
    assert_eq!((of_few.column(&few, "type", 1), counted.column(&few, "n", 1)), (json!(["R"]), json!([1])));
    assert_eq!(
        few.send("POST", "/v1/query", "select count(*) as n from *").is(200)["rows"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    all.send("GET", &of_few.path, "").is_problem(404, "no such subscription");
    assert_eq!([&ops, &few].map(|api| api.all(&format!("{ALL}?"), "subscriptions").len()), [3, 2]);
    few.send("POST", ALL, r#"{"filter":"","delivery":{"mode":"webhook","url":"http://127.0.0.1:9/"}}"#)
        .is_problem(403, "only an admin");
    server.stop();

    let server = guarded(&folder, "", &["OPS=admin", "FEW=read:Secret"]);
    let [ops, _, few] = holders(&server);
    round(&ops, "bob");
    assert_eq!(
        (of_few.column(&few, "type", 1), &ops.get(&of_all.path)["status"]),
        (json!(["Secret"]), &json!("suspended"))
    );
    ops.send("DELETE", &of_few.path, "").is(204);
    assert_eq!(of_few.column(&few, "reason", 1), json!(["cancelled"]));
    server.stop();

    let server = guarded(&folder, "", &tokens);
    assert_eq!(of_all.column(&holders(&server)[1], "type", 2), json!(["Secret", "R"]));
}

#[test]
fn xpath_on_a_parent_type_gets_its_children() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let filters =
        ["/VersioningEvent[Revision/Name = 'b']", "/*[type = 'VersioningEvent' and Revision/Name = 'b']"];
    let mut parents = filters.map(|filter| Pulled::new(&server, json!({ "filter": filter })));
    let mut others = Pulled::new(&server, json!({ "filter": "/*[not(self::VersioningEvent)]" }));
    for name in ["a", "b"] {
        super::offer(&server, name, json!({}), json!({ "name": name, "endpoint": super::UNCALLED }));
    }
    for parent in &mut parents {
        let first = parent.take(&server, 1).remove(0);
        assert_eq!(
            (&first["type"], &first["Revision"]["Name"]),
            (&json!("RevisionPublishedEvent"), &json!("b"))
        );
    }
    assert_eq!(others.column(&server, "type", 2), json!(["ServicePublishedEvent", "ServicePublishedEvent"]));
}

#[test]
fn a_publisher_cannot_pass_for_the_registry() {
    let folder = Folder::new();
    let server = guarded(&folder, "", &["SENDER=publish"]);
    let sender = server.holding(&secret("SENDER"));
    sender
        .send("POST", "/v1/events", r#"{"type":"ServiceInvokedEvent","SeqNum":1}"#)
        .is_problem(403, "`SeqNum`");
    sender.publish(json!([{ "type": "ServiceInvokedEvent" }, { "type": "OwnEvent", "SeqNum": 1 }]));
}
