//! Three nodes on three NATS servers go through every fault under load, and end like an undisturbed single server.

use std::collections::BTreeMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::super::harness::{Api, Server, lines, scale, wait_for};
use super::{Nats, await_balance, node, sorted, start_all};
use crate::support::Folder;

const PRODUCERS: usize = 3;
const EVENTS_PER_BATCH: usize = 40;

/// Its timers must each fire once. The ballast makes the instances outgrow their memory.
const FIRST: &str = r#"export default class First {
  static filter = "type = 'In'"; static key = ["producer", "id"];
  hash = 1; fired = 0; ballast = "x".repeat(600);
  onInstantiation(ctx) { ctx.setTimer("once", "2s"); }
  onTimer(name, ctx) { ctx.publish("Fired", { key: ctx.key, times: ++this.fired }); }
  onEvent(e, ctx) {
    this.hash = (this.hash * 31 + e.n) % 1000000007;
    ctx.publish("Hop", { producer: e.producer, bucket: this.hash % 50, hash: this.hash });
  }
}"#;

/// It has another key over the same events.
const BESIDE: &str = r#"export default class Beside {
  static filter = "type = 'In'"; static key = "group";
  hashes = [1, 1, 1];
  onEvent(e) { this.hashes[e.producer] = (this.hashes[e.producer] * 31 + e.n) % 1000000007; }
}"#;

/// What it sends to its own kind goes back through the log, in order only for each sender.
const SECOND: &str = r#"export default class Second {
  static filter = "type IN ('Hop', 'Echo')"; static key = ["producer", "bucket"]; static feedback = true;
  hash = 1; echoes = {};
  onEvent(e, ctx) {
    if (e.type === "Echo") return void (this.echoes[e.from] = ((this.echoes[e.from] ?? 1) * 31 + e.hash) % 1000000007);
    this.hash = (this.hash * 31 + e.hash) % 1000000007;
    if (this.hash % 4 === 0) ctx.publish("Echo", { producer: e.producer, bucket: this.hash % 7, from: e.bucket, hash: this.hash });
  }
}"#;

fn batch(producer: usize, index: usize) -> String {
    let mut random = fastrand::Rng::with_seed((index * PRODUCERS + producer) as u64);
    let event = |_| json!({ "type": "In", "producer": producer, "id": random.usize(..500 * scale()), "group": random.u8(..20), "n": random.u16(..) });
    lines((0..EVENTS_PER_BATCH * scale()).map(event))
}

#[derive(Default)]
struct Load {
    nodes: RwLock<Vec<Api>>,
    acknowledged: [AtomicUsize; PRODUCERS],
    is_over: AtomicBool,
}

impl Load {
    /// Each attempt goes to any node. Some acknowledged batches are sent again too.
    fn produce(&self, producer: usize) {
        let (acknowledged, mut random) =
            (&self.acknowledged[producer], fastrand::Rng::with_seed(producer as u64));
        let mut is_in_doubt = false;
        while is_in_doubt || !self.is_over.load(Ordering::SeqCst) {
            let (next, api) = (
                acknowledged.load(Ordering::SeqCst),
                random.choice(self.nodes.read().unwrap().clone()).unwrap(),
            );
            let index = if random.u8(..10) == 0 { next.saturating_sub(1) } else { next };
            let reply = api.with("idempotency-key", &format!("{producer}-{index}")).try_send(
                "POST",
                "/v1/events",
                batch(producer, index),
            );
            let is_taken = reply.is_ok_and(|reply| {
                ![429, 503].contains(&reply.status) && reply.is(200)["accepted"] == EVENTS_PER_BATCH * scale()
            });
            if index == next {
                is_in_doubt = !is_taken;
                acknowledged.store(next + usize::from(is_taken), Ordering::SeqCst);
            }
            std::thread::sleep(Duration::from_millis(40));
        }
    }

    fn aim_at(&self, servers: &[Server]) {
        *self.nodes.write().unwrap() = servers.iter().map(|server| Api::clone(server)).collect();
    }

    #[track_caller]
    fn await_more(&self) {
        let progress = || self.acknowledged.iter().map(|count| count.load(Ordering::SeqCst)).sum::<usize>();
        let before = progress();
        wait_for("batches to be acknowledged", || progress() >= before + 15);
    }
}

struct EndsLoad<'a>(&'a Load);

impl Drop for EndsLoad<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::SeqCst);
        if std::thread::panicking() {
            // Producers that are in doubt would go on for ever.
            self.0.nodes.write().unwrap().clear();
        }
    }
}

fn states(api: &Api) -> BTreeMap<String, Value> {
    let of = |name: &'static str| {
        api.instances(name)
            .into_iter()
            .map(move |mut instance| (format!("{name} {}", instance["key"]), instance["state"].take()))
    };
    ["First", "Beside", "Second"].into_iter().flat_map(of).collect()
}

/// Waits for the last timers.
fn outcome(api: &Api) -> (BTreeMap<String, Value>, Vec<Value>) {
    wait_for("the timers", || {
        api.get("/v1/eventlets/First/instances?filter=fired%3D0&limit=1")["instances"] == json!([])
    });
    // This look waits for what is published, and the next for what that leads to.
    let published = api.published();
    (states(api), published)
}

#[test]
fn states_and_events_equal_those_of_an_undisturbed_run() {
    let folder =
        Folder::new().file("app/first.js", FIRST).file("app/beside.js", BESIDE).file("app/second.js", SECOND);
    let mut nats = Nats::start(3, "");
    let options = "app --partitions 6 --checkpoint-every 3s --state-memory 1MiB";
    let mut servers = Vec::from(start_all::<3>(|name| node(&folder, &nats, name, options)));
    let (load, mut logs) = (Load::default(), String::new());
    load.aim_at(&servers);
    let seen = std::thread::scope(|scope| {
        let (load, _ends_load) = (&load, EndsLoad(&load));
        (0..PRODUCERS).for_each(|producer| _ = scope.spawn(move || load.produce(producer)));
        let stream = servers[0].stream("kind=published");
        let subscriber = scope.spawn(|| stream.collect::<Vec<_>>());
        let recover = |servers: &[Server]| {
            load.aim_at(servers);
            await_balance(&servers[0], servers.len());
            load.await_more();
        };
        load.await_more();

        // A node is killed, and comes back after its lease.
        logs += &servers.remove(0).log();
        recover(&servers);
        servers.push(Server::of(&mut node(&folder, &nats, "n0", options)));
        recover(&servers);

        let leader = nats.leader();
        nats.kill(leader);
        load.await_more();
        nats.revive(leader);
        recover(&servers);

        // A node is frozen with requests and work in hand, and thawed once its partitions have moved.
        servers[2].signal("STOP");
        await_balance(&servers[0], 2);
        servers[2].signal("CONT");
        recover(&servers);
        assert!(servers[2].log().contains("joins again"));

        // A node is killed, and loses its disk.
        logs += &servers.remove(0).log();
        std::fs::remove_dir_all(folder.0.path().join("n1")).unwrap();
        servers.push(Server::of(&mut node(&folder, &nats, "n1", options)));
        recover(&servers);

        for name in ["n2", "n0", "n1"] {
            logs += &servers.remove(0).stop().stderr;
            servers.push(Server::of(&mut node(&folder, &nats, name, options)));
            recover(&servers);
        }
        subscriber.join().unwrap()
    });
    assert!(!servers.iter().fold(logs, |logs, server| logs + &server.log()).contains("came out otherwise"));

    let calm = Server::start(&folder, "app --hook-time 1m");
    for (producer, count) in load.acknowledged.iter().enumerate() {
        (0..count.load(Ordering::SeqCst)).for_each(|index| _ = calm.publish(batch(producer, index)));
    }
    let [(states, published), (calm_states, calm_published)] =
        [&servers[1], &calm].map(|server| outcome(server));
    let differing: Vec<_> =
        calm_states.iter().filter(|(key, state)| states.get(*key) != Some(state)).take(3).collect();
    assert!(
        differing.is_empty() && states.len() == calm_states.len(),
        "the states differ, as in {differing:?}"
    );
    let by_id: BTreeMap<_, _> = published.iter().map(|event| (event["$id"].as_str(), event)).collect();
    assert!(by_id.len() == published.len() && !seen.is_empty());
    seen.iter().for_each(|event| assert_eq!(by_id.get(&event["$id"].as_str()), Some(&event)));
    let timeless =
        |mut event: Value| event.as_object_mut().unwrap().shift_remove("time").map(|_| event).unwrap();
    let [published, calm_published] =
        [published, calm_published].map(|events| sorted(events.into_iter().map(timeless)));
    assert!(
        published.len() > 5000 && published == calm_published,
        "{} events differ from {}",
        published.len(),
        calm_published.len()
    );
}
