//! On event time, a cluster publishes what a single server does, times included.

use serde_json::json;

use super::super::harness::{Api, Server, lines, serve};
use super::{Nats, await_balance, node, sorted, start_all};
use crate::support::{Folder, Outcome, START, repository};

#[test]
fn each_example_publishes_what_run_prints() {
    let (examples, nats) = (repository().join("examples"), Nats::one());
    for (name, app, input, by_publishers_first) in [
        ("chain", "cold-chain", "cold-chain/input.jsonl", &["Shipment", "Vehicle"][..]),
        ("tolls", "tolls", "tolls/input.csv", &["Trip", "Account"]),
        ("restock", "restock", "restock/input.jsonl", &[]),
        ("count", "counting/timeout.js", "counting/input.jsonl", &["CountWithTimeout"]),
    ] {
        let (folder, [app, input]) =
            (Folder::new(), [app, input].map(|path| examples.join(path).to_str().unwrap().to_owned()));
        let printed = folder.call(&["run", &app, &input], "").exits(0).rows();
        let [first, second] = start_all(|node_name| {
            let mut command = node(
                &folder,
                &nats,
                node_name,
                &format!("--clock event --partitions 4 --cluster-name {name}"),
            );
            command.arg(&app);
            command
        });
        Outcome::of(first.client(&folder, "publish --batch 370").arg(&input), "").exits(0);
        first.stop();
        by_publishers_first
            .iter()
            .for_each(|eventlet| _ = second.post(&format!("/v1/eventlets/{eventlet}/remove")));
        let as_at_the_end =
            |event: serde_json::Value| event.to_string().replace("\"removed\"", "\"end\"").parse().unwrap();
        let [served, printed] =
            [second.published(), printed].map(|events| sorted(events.into_iter().map(as_at_the_end)));
        assert_eq!(served, printed, "{app}");
    }
}

/// Timers in two stages, an `until` of an instance's own, barriers of each kind, and a query over raw and derived events.
fn intricate() -> Folder {
    let guarded = |name: &str, instantiation: &str| {
        format!(
            r#"export default class {name} {{
              static filter = "type = 'A'"; static key = "id"; static validity = {{ timeout: "3s" }}; static instantiation = {instantiation};
              n = 0; onEvent() {{ this.n++; }} onRemove(reason, ctx) {{ ctx.publish("Guarded", {{ by: "{name}", id: ctx.key, n: this.n }}); }}
            }}"#
        )
    };
    Folder::new()
        .file(
            "app/up.js",
            r#"export default class Up {
              static filter = "type = 'A'"; static key = "id";
              sum = 0;
              onInstantiation(ctx) { ctx.setValidity({ timeout: "9s", until: `type = 'B' AND n < ${ctx.key}` }); }
              onEvent(e, ctx) { this.sum += e.n; ctx.publish("Sum", { group: e.n % 5, sum: this.sum }); ctx.setTimer("quiet", "2s"); }
              onTimer(name, ctx) { ctx.publish("Quiet", { group: ctx.key % 5 }); }
              onRemove(reason, ctx) { ctx.publish("Gone", { id: ctx.key, reason }); }
            }"#,
        )
        .file(
            "app/down.js",
            r#"export default class Down {
              static filter = "type IN ('Sum', 'Quiet', 'B')"; static key = "group"; static validity = { timeout: "700ms" };
              hash = 1;
              onEvent(e, ctx) { this.hash = (this.hash * 31 + (e.sum ?? 7) + ctx.now % 1000) % 1000000007; }
              onRemove(reason, ctx) { ctx.publish("Hash", { group: ctx.key, hash: this.hash }); }
            }"#,
        )
        .file("app/once.js", guarded("Once", r#"{ once: "pattern [B(n > 90) -> B(n > 90)]" }"#))
        .file("app/each.js", guarded("Each", r#"{ each: "pattern [every B(n > 70)]" }"#))
        .file("app/source.js", guarded("Source", r#"{ from: "pattern [every b=B(n > 80)]", key: "b.id" }"#))
        .file("app/pairs.epl", "@name('Pairs') select b.n as n, s.sum as sum from pattern [every b=B -> s=Sum where timer:within(150 msec)]")
}

#[test]
fn stages_keep_the_order_and_the_times_of_one_engine() {
    let (folder, nats, mut random) = (intricate(), Nats::one(), fastrand::Rng::with_seed(5));
    let start =
        |name: &str| node(&folder, &nats, name, "app --clock event --partitions 5 --checkpoint-every 1s");
    let (single, [first, second]) =
        (Server::of(&mut serve(&folder, "app --clock event --hook-time 1m")), start_all(start));
    let mut time = START;
    let mut send = |cluster: &Api| {
        for _ in 0..6 {
            let batch = lines((0..random.usize(1..150)).map(|_| {
                // Coarse, so that timers and timeouts of different partitions fall due together.
 time += 50 * random.i64(0..3);
                json!({ "type": random.choice(["A", "A", "B"]), "time": time, "id": random.u8(..40), "group": random.u8(..5), "n": random.u8(..100) })
            }));
            let [ours, theirs] = [cluster, &single].map(|api| api.publish(&batch)["accepted"].take());
            assert_eq!(ours, theirs);
        }
    };
    send(&first);
    first.kill();
    let first = Server::of(&mut start("n0"));
    send(&second);
    await_balance(&first, 2);
    send(&first);
    [&first, &single].into_iter().for_each(|server| server.advance("1m"));

    let (published, expected) = (sorted(second.published()), sorted(single.published()));
    for kind in ["\"Hash\"", "\"Quiet\"", "\"Pairs\"", "\"expired\"", "\"Once\"", "\"Each\"", "\"Source\""] {
        assert!(expected.iter().any(|event| event.contains(kind)), "no event has {kind}");
    }
    assert_eq!(published, expected);
}

#[test]
fn what_partitions_publish_at_one_instant_keeps_the_order_of_one_queue() {
    let eventlet = |name: &str, takes: &str, key: &str, members: &str| {
        format!(r#"export default class {name} {{ static filter = "type IN ({takes})"; {key} {members} }}"#)
    };
    let fan_out = r#"onEvent(e, ctx) { ctx.setTimer("t", "1s"); this.fan(ctx); } onTimer(_, ctx) { this.fan(ctx); }
        onRemove(_, ctx) { ctx.publish("Last", { k: ctx.key }); }
        fan(ctx) { for (const part of "zxy") ctx.publish("Part", { k: part + ctx.key }); ctx.publish("Last", { k: ctx.key }); }"#;
    let folder = Folder::new()
        .file("app/a.js", eventlet("A", "'In'", "static key = 'k';", fan_out))
        .file(
            "app/b.js",
            eventlet("B", "'Part'", "static key = 'k';", r#"onEvent(e, ctx) { ctx.publish("Last", e); }"#),
        )
        .file("app/c.js", eventlet("C", "'Last'", "", "seen = []; onEvent(e) { this.seen.push(e.k); }"));
    let nats = Nats::one();
    let seen = |server: Server| {
        server.publish(lines("hbgcfdea".chars().map(|k| json!({ "type": "In", "time": START, "k": k }))));
        server.advance("5s");
        server.post("/v1/eventlets/A/remove");
        server.get("/v1/eventlets/C/instances/-")["state"]["seen"].take()
    };
    let expected = seen(Server::start(&folder, "app --clock event"));
    assert_eq!(expected.as_array().unwrap().len(), 72);
    assert_eq!(seen(Server::of(&mut node(&folder, &nats, "only", "app --clock event"))), expected);
}

#[test]
fn a_policy_agrees_with_brute_force_while_a_node_leaves() {
    use crate::policies::walks;
    let (folder, nats, (events, expected)) = (walks::app(), Nats::one(), walks::walk(7, 900));
    let [first, second] = start_all(|name| node(&folder, &nats, name, "app --clock event --partitions 4"));
    let (early, late) = events.split_at(450);
    first.publish(lines(early.to_vec()));
    first.stop();
    second.publish(lines(late.to_vec()));
    assert_eq!(walks::alarms(&second.await_published(expected.len())), expected);
}

#[test]
fn processes_and_their_stream_tasks_spread_over_the_nodes() {
    let nats = Nats::one();
    // What a task tells its process closes a cycle, and so comes after the batch.
    let untimed = |mut event: serde_json::Value| {
        event["time"].take();
        event
    };
    for name in ["explicit", "interacting", "violation"] {
        let (folder, app) = (Folder::new(), repository().join("examples/orders").join(name));
        let nodes: [Server; 2] = start_all(|node_name| {
            let mut command = node(
                &folder,
                &nats,
                node_name,
                &format!("--clock event --partitions 4 --cluster-name {name}"),
            );
            command.arg(&app);
            command
        });
        let read = |file| std::fs::read_to_string(app.join(file)).unwrap();
        let events = |file| -> Vec<serde_json::Value> {
            read(file).lines().map(|line| line.parse().unwrap()).collect()
        };
        let (input, expected) = (events("input.jsonl"), events("expected.jsonl"));
        let second = |event: &serde_json::Value| event["time"].as_str().unwrap()[..19].to_owned();
        // A task's first events can be in the batch that starts it.
        for (node, batch) in nodes.iter().cycle().zip([&input[..7]].into_iter().chain(input[7..].chunks(1))) {
            // Like a person, who completes a task only once it is open.
            node.await_published(expected.iter().filter(|event| second(event) < second(&batch[0])).count());
            node.publish(lines(batch.to_vec()));
        }
        let expected = sorted(expected.into_iter().map(untimed));
        assert_eq!(
            sorted(nodes[0].await_published(expected.len()).into_iter().map(untimed)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn another_engine_can_ask_any_node() {
    let (folder, nats) = (super::super::espt::counter(), Nats::one());
    let [first, second] = start_all(|name| node(&folder, &nats, name, "app --clock event --partitions 4"));
    super::super::espt::commands_can_be_repeated(&first, || Api::clone(&second));
}
