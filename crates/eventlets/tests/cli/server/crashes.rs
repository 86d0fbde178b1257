//! `kill -9` under load changes nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::harness::{Api, Server, lines, scale, wait_for, without_ids};
use crate::support::Folder;

const SOURCES: usize = 3;
const EVENTS_PER_BATCH: usize = 100;

/// The ballast makes the instances outgrow their memory.
const FIRST: &str = r#"export default class First {
  static filter = "type = 'In'"; static key = ["source", "id"];
  hash = 1; count = 0; ballast = "x".repeat(600);
  onEvent(e, ctx) {
    this.hash = (this.hash * 31 + e.n) % 1000000007;
    ctx.publish("Hop", { source: e.source, bucket: this.hash % 50, hash: this.hash });
    if (++this.count === 5) ctx.complete();
  }
}"#;

const SECOND: &str = r#"export default class Second {
  static filter = "type = 'Hop'"; static key = ["source", "bucket"];
  hash = 1;
  onEvent(e, ctx) {
    this.hash = (this.hash * 31 + e.hash) % 1000000007;
    if (this.hash % 4 === 0) ctx.publish("Out", { source: e.source, hash: this.hash });
  }
}"#;

/// Sources share no keys, so how they interleave does not matter.
struct Source {
    number: usize,
    acknowledged: AtomicUsize,
}

impl Source {
    fn all() -> Vec<Self> {
        (0..SOURCES).map(|number| Self { number, acknowledged: 0.into() }).collect()
    }

    fn batch(&self, index: usize) -> String {
        let mut random = fastrand::Rng::with_seed((index * SOURCES + self.number) as u64);
        let event = |_| json!({ "type": "In", "source": self.number, "id": random.usize(..1000 * scale()), "n": random.u16(..) });
        lines((0..EVENTS_PER_BATCH).map(event))
    }

    /// Until it is done or the server has gone. It repeats its last acknowledged batch too.
    fn send(&self, api: &Api) {
        let mut index = self.acknowledged.load(Ordering::SeqCst).saturating_sub(1);
        while index < batches_per_source() {
            let keyed = api.with("idempotency-key", &format!("{}-{index}", self.number));
            let Ok(reply) = keyed.try_send("POST", "/v1/events", self.batch(index)) else { return };
            if reply.status != 429 {
                assert_eq!(reply.is(200)["accepted"], EVENTS_PER_BATCH);
                index += 1;
                self.acknowledged.store(index, Ordering::SeqCst);
            }
        }
    }
}

fn batches_per_source() -> usize {
    30 * scale()
}

fn app() -> Folder {
    Folder::new().file("app/first.js", FIRST).file("app/second.js", SECOND)
}

fn by_source(mut events: Vec<Value>) -> Vec<Value> {
    events.sort_by_key(|event| event["source"].as_u64());
    events.into_iter().map(without_ids).collect()
}

/// Returns the events that a subscriber saw before the server was killed.
fn load_and_kill(server: Server, sources: &[Source], batches: usize) -> Vec<Value> {
    let progress = || sources.iter().map(|source| source.acknowledged.load(Ordering::SeqCst)).sum::<usize>();
    let (api, stream) = (Api::clone(&server), server.stream("kind=published"));
    let target = (progress() + batches).min(SOURCES * batches_per_source());
    std::thread::scope(|scope| {
        let subscriber = scope.spawn(|| stream.collect());
        sources.iter().for_each(|source| _ = scope.spawn(|| source.send(&api)));
        wait_for("batches to be acknowledged", || progress() >= target);
        assert!(!server.log().contains("came out otherwise"));
        server.kill();
        subscriber.join().unwrap()
    })
}

#[test]
fn states_and_events_equal_those_of_an_undisturbed_run() {
    let (calm_folder, folder, sources) = (app(), app(), Source::all());
    let calm = Server::start(&calm_folder, "app --clock event --hook-time 1m");
    Source::all().iter().for_each(|source| source.send(&calm));

    let start = || {
        Server::start(&folder, "app --clock event --hook-time 1m --state-memory 1MiB --checkpoint-size 1MiB")
    };
    let mut seen = Vec::new();
    while sources.iter().any(|source| source.acknowledged.load(Ordering::SeqCst) < batches_per_source()) {
        seen.extend(load_and_kill(start(), &sources, fastrand::usize(1..20 * scale().isqrt())));
    }

    let server = start();
    assert!(
        std::fs::read_dir(folder.0.path().join("data/deltas")).unwrap().count() > 3,
        "too few checkpoints"
    );
    assert!(
        server.metric("state_memory_bytes") < calm.metric("state_memory_bytes"),
        "nothing is left on disk"
    );
    for eventlet in ["First", "Second"] {
        assert!(server.instances(eventlet) == calm.instances(eventlet), "the instances of {eventlet} differ");
    }
    let published = server.published();
    let by_id: BTreeMap<_, _> = published.iter().map(|event| (event["$id"].as_str(), event)).collect();
    assert!(by_id.len() == published.len() && !seen.is_empty());
    seen.iter().for_each(|event| assert_eq!(by_id.get(&event["$id"].as_str()), Some(&event)));
    assert!(published.len() > SOURCES * batches_per_source() * EVENTS_PER_BATCH);
    assert!(by_source(published) == by_source(calm.published()), "the published events differ");
}
