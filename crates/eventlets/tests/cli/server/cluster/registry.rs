//! One node at a time keeps the registry and the subscriptions, and every node answers for them.

use serde_json::{Value, json};

use super::super::harness::{Api, Mock, Server, column, serve};
use super::super::registry::subscriptions::publish;
use super::super::registry::{Pulled, SERVICES, offer};
use super::{Nats, await_balance, node, sorted, start_all};
use crate::support::Folder;

const CALLER: &str = r#"static filter = "type = 'Ask'"; static key = "id";
    async onEvent(e, ctx) { ctx.publish("Got", { id: e.id, ...(await ctx.call("S", {})) }); }"#;

fn numbers(taken: Vec<Value>) -> Vec<String> {
    sorted(taken.into_iter().map(|event| json!({ "n": event["n"] })))
}

#[test]
fn another_node_takes_over_without_a_gap_or_a_double() {
    let (folder, nats) = (Folder::with_class(CALLER), Nats::one());
    let mock = Mock::start(|_, _| Some((200, json!({ "by": "S" }))));
    let all: [Server; 2] = start_all(|name| node(&folder, &nats, name, "app.js --partitions 4"));
    let keeper = usize::from(all[0].get("/v1/cluster")["partitions"][0]["node"] == "n1");
    let mut all = Vec::from(all);
    let (keeper, other) = (all.remove(keeper), all.remove(0));

    let mut plain = Pulled::new(&other, json!({ "filter": "type = 'R'" }));
    let mut counted = Pulled::new(&keeper, json!({ "epl": "select count(*) as n from R" }));
    let mut got = Pulled::new(&other, json!({ "filter": "type = 'Got'" }));
    offer(&other, "S", json!({}), json!({ "endpoint": mock.url() }));
    other.send("GET", &format!("{SERVICES}/T"), "").is_problem(404, "no service `T`");
    assert_eq!(other.send("POST", "/v1/invoke?service=S", "{}").is(200)["by"], "S");
    other.publish(Value::from_iter((0..20).map(|id| json!({ "type": "Ask", "id": id }))));
    assert_eq!(got.column(&keeper, "by", 20), Value::from_iter(["S"; 20]));

    publish(&other, 0..1500);
    let mut taken = plain.take(&other, 700);
    keeper.kill();
    await_balance(&other, 1);
    publish(&other, 1500..2000);
    taken.extend(plain.take(&other, 1300));
    assert_eq!(numbers(taken), sorted((0..2000).map(|n| json!({ "n": n }))));
    assert_eq!(counted.column(&other, "n", 2000), Value::from_iter(1..=2000));
    assert_eq!(other.get(&format!("{SERVICES}/S"))["revisions"][0]["endpoint"], mock.url());
    assert_eq!(other.all("/v1/events?type=ServicePublishedEvent&words=s", "events").len(), 1);
}

#[test]
fn both_move_into_a_cluster_and_out_of_its_backup() {
    let (folder, nats) = (Folder::new(), Nats::one());
    let single = Server::of(&mut serve(&folder, ""));
    let mut subscription = Pulled::new(&single, json!({ "filter": "type = 'R'" }));
    offer(&single, "S", json!({}), json!({ "endpoint": "http://127.0.0.1:9/uncalled" }));
    let mut next = 0;
    let mut go_on = |api: &Api| {
        publish(api, next..next + 1);
        assert_eq!(subscription.column(api, "n", 1), json!([next]));
        assert_eq!(column(&api.all(&format!("{SERVICES}?"), "services"), "name"), json!(["S"]));
        next += 1;
    };
    go_on(&single);
    single.stop();

    let only = Server::of(&mut node(&folder, &nats, "data", "--partitions 2"));
    go_on(&only);
    only.command(&folder, "backup cluster.backup").exits(0);
    only.kill();
    std::fs::remove_dir_all(folder.0.path().join("data")).unwrap();
    folder.call(&["restore", "cluster.backup", "--data", "data"], "").exits(0);
    go_on(&Server::of(&mut serve(&folder, "")));
}
