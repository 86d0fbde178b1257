//! A single server's data moves into a cluster, and a cluster's backup opens as a single server.

use serde_json::{Value, json};

use super::super::harness::{
    Api, Mock, Server, app_with, class, column, lines, serve, wait_for, without_ids,
};
use super::{Nats, await_balance, node};
use crate::queries::stream;
use crate::support::START;

const MEMBERS: &str = r#"static key = "id"; static validity = { timeout: "1h" }; seen = [];
    onEvent(e, ctx) {
      if (e.n < 0) throw new Error("negative");
      this.seen.push(e.n);
      ctx.setTimer("later", "1m");
      ctx.publish("Seen", { id: ctx.key, n: e.n });
    }
    onTimer(name, ctx) { ctx.publish("Later", { id: ctx.key }); }"#;

fn picture(api: &Api) -> Value {
    let letters: Vec<_> = api.dead_letters().into_iter().map(|letter| letter["error"].clone()).collect();
    json!([
        api.instances("A"),
        api.get("/v1/eventlets/A")["kept"],
        api.get("/v1/clock"),
        api.get("/v1/app"),
        api.get("/v1/app/versions"),
        letters
    ])
}

#[test]
fn all_that_was_stored_comes_along_both_ways() {
    let (nats, mock) = (
        Nats::start(1, "max_payload: 16384"),
        Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 500 }, json!(null)))),
    );
    let folder =
        app_with(MEMBERS, &format!("[sinks.out]\nwebhook = '{}'\nsecret_env = 'SECRET'", mock.url()));
    let start = |mut command: std::process::Command| {
        Server::of(command.env("SECRET", "whsec_dGhlIHNpZ25pbmcgc2VjcmV0IG9mIHRoaXMgdGVzdA=="))
    };
    let batch = |n: i64| lines((0..200).map(|id| json!({ "id": id, "n": n, "time": START + n })));
    let keyed = |api: &Api| api.with("idempotency-key", "first").publish(batch(1))["accepted"].take();
    let single = start(serve(&folder, "app --clock event"));
    keyed(&single);
    single.post("/v1/eventlets/A/instances/5/pause");
    single.publish(batch(2));
    single.publish(json!({ "id": 9, "n": -1, "time": START + 3 }));
    let (before, history) = (picture(&single), single.all("/v1/events?limit=1000", "events"));
    single.kill();

    let first = start(node(&folder, &nats, "data", "app --partitions 4"));
    let second = start(node(&folder, &nats, "second", "app"));
    await_balance(&second, 2);
    assert_eq!((keyed(&second), picture(&second)), (json!(200), before));
    let moved = second.all("/v1/events?limit=1000", "events");
    let cause = moved.iter().find(|event| event["$id"] == moved[777]["$cause"]).unwrap();
    assert_eq!([&cause["id"], &cause["n"]], [&moved[777]["id"], &moved[777]["n"]]);
    assert!(moved.into_iter().map(without_ids).eq(history.into_iter().map(without_ids)));
    first.stop();
    let first = start(node(&folder, &nats, "data", ""));
    first.advance("2m");
    assert_eq!(second.published().iter().filter(|event| event["type"] == "Later").count(), 199);

    second.command(&folder, "backup cluster.backup").exits(0);
    let (before, published) = (picture(&first), first.published());
    [first, second].into_iter().for_each(Server::kill);
    std::fs::remove_dir_all(folder.0.path().join("data")).unwrap();
    folder.call(&["restore", "cluster.backup", "--data", "data"], "").exits(0);
    mock.mend();
    let (refused, single) = (mock.requests().len(), start(serve(&folder, "app")));
    assert_eq!((keyed(&single), picture(&single)), (json!(200), before));
    wait_for("the deliveries", || mock.requests().len() >= refused + published.len());
    assert_eq!(
        column(&mock.requests()[refused..].iter().map(|request| request.json()).collect::<Vec<_>>(), "id"),
        column(&published, "id")
    );
    single.post("/v1/eventlets/A/instances/5/resume");
    assert_eq!(
        single.get("/v1/eventlets/A/instances/5/trace")["steps"][0]["changes"]["seen"]["to"],
        json!([1, 2])
    );
    single.advance("2h");
    assert!(single.instances("A").is_empty() && !single.stop().stderr.contains("came out otherwise"));
    Server::refused(&mut node(&folder, &nats, "data", "")).says("only a new cluster can take");
}

#[test]
fn a_used_barrier_stays_shut_and_letters_can_be_retried_after_both_moves() {
    let members = "static key = 'k'; static filter = \"type = 'A'\"; static instantiation = { each: 'pattern [every Open]' };
        seen = []; onEvent({ n }) { if (n < 0) throw new Error('negative'); this.seen.push(n); }";
    let (nats, folder) = (Nats::one(), app_with(members, ""));
    let single = Server::start(&folder, "app --clock event");
    single.publish(stream("0:Open"));
    single.stop();
    let cluster = Server::of(&mut node(&folder, &nats, "data", "app --partitions 2"));
    cluster.publish(stream("1:A:k=a,n=1 2:A:k=a,n=-1 3:A:k=a,n=-2"));
    wait_for("the letters", || cluster.dead_letters().len() == 2);
    cluster.command(&folder, "backup cluster.backup").exits(0);
    cluster.kill();
    std::fs::remove_dir_all(folder.0.path().join("data")).unwrap();
    folder.call(&["restore", "cluster.backup", "--data", "data"], "").exits(0);

    Server::start(&folder, "app").stop();
    let single = Server::start(&folder, "app");
    single.publish(stream("4:A:k=c,n=1"));
    assert_eq!(column(&single.instances("A"), "key"), json!(["a"]));
    single.send("PUT", "/v1/eventlets/A", class(&members.replace("n < 0", "false"))).is(200);
    single.command(&folder, "retry --all").exits(0);
    assert_eq!((single.state("a")["seen"].take(), single.dead_letters().len()), (json!([1, -1, -2]), 0));
}
