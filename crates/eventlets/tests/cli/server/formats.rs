//! Data that each format version stored must open whole. The store's own tests do the same for its files.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::harness::{Mock, Server, class, column, serve};
use super::registry::{Pulled, SERVICES, offer};
use crate::queries::stream;
use crate::support::{Folder, repository};

const SCRIPT: &str = r#"static key = "k"; static filter = "type = 'In'"; static validity = { timeout: "1h" };
    static queries = { Sum: "select sum(v) as s from In#length(2)" };
    kinds = { at: new Date(5), big: 2n ** 70n, map: new Map([[1, new Set(["é"])]]), list: [null, 1.5, true] }; seen = [];
    async onEvent({ v, calls }, ctx) {
        if (v < 0) throw new Error("negative");
        this.seen.push(calls ? await ctx.call("double", v) : v);
        ctx.setTimer("later", "1m");
    }
    onRow({ s }) { this.sum = s; }
    onTimer(name, ctx) { ctx.publish("Later", { k: ctx.key, seen: this.seen, sum: this.sum, of: ctx.params.of }); }"#;

const STATEMENTS: &str = "
    @name('Window') select k, sum(v) as s, median(v) as m, max(v) as x, count(distinct v) as n from Q#time(10 min) group by k;
    @name('Join') select q.v as q, r.v as r from Q#unique(k) q, R#length(3) r where q.k = r.k;
    @name('Pattern') select q.v as q from pattern [every q=Q -> R(k = q.k) where timer:within(10 min)];
    @name('Paced') select k, count(*) as n from Q group by k output last every 30 sec;
    @name('Rising') select * from Q match_recognize (measures P.v as p, N.v as n pattern (P N) define N as N.v > 5)";

pub const KEEPS_ALL: &str = "--retain 36500d";

fn start(folder: &Folder, arguments: &str, service: &Mock) -> Server {
    Server::of(serve(folder, &format!("{arguments} {KEEPS_ALL}")).env("SERVICE", service.url()))
}

pub fn fixture(name: &str) -> PathBuf {
    repository().join("crates/eventlets/tests/cli/server/fixtures").join(name)
}

#[test]
fn version_1_opens_whole() {
    let folder = Folder::new();
    folder.call(&["restore", fixture("v1.backup").to_str().unwrap(), "--data", "data"], "").exits(0);
    check(|service| start(&folder, "", service), |_| {});
}

/// `arrange` puts the events that are expected, and those that were published, into an order that can be compared.
pub fn check(start: impl FnOnce(&Mock) -> Server, arrange: fn(&mut [Value])) {
    let service = Mock::start(|_, _| Some((200, json!(8))));
    let server = start(&service);
    assert_eq!(
        server.state("a")["kinds"],
        json!({ "at": "1970-01-01T00:00:00.005Z", "big": 2f64.powi(70), "list": [null, 1.5, true], "map": { "1": ["é"] } })
    );
    assert_eq!(
        (&server.instance("paused")["kept"], column(&server.dead_letters(), "error")),
        (&json!(1), json!(["Error: negative"]))
    );
    assert_eq!(server.get("/v1/eventlets/A/instances/a/trace")["steps"][0]["hook"], "onInstantiation");
    super::harness::wait_for("the reply", || server.instance("waiting")["status"] == "active");

    let before = server.published().len();
    server.post("/v1/eventlets/A/instances/paused/resume");
    server.publish(stream("10:In:k=a,v=4 10:Q:k=a,v=9 11:R:k=a,v=0 100:End"));
    let brief = |mut event: Value| {
        event.as_object_mut().unwrap().retain(|name, _| !name.starts_with('$') && name != "time");
        event
    };
    let mut published: Vec<_> = server.published().into_iter().skip(before).map(brief).collect();
    let mut expected = json!([
        { "type": "Rising", "p": 2, "n": 9 },
        { "type": "Window", "k": "a", "s": 12, "m": 2, "x": 9, "n": 3 },
        { "type": "Join", "q": 9, "r": 0 },
        { "type": "Pattern", "q": 1 },
        { "type": "Pattern", "q": 2 },
        { "type": "Pattern", "q": 9 },
        { "type": "Paced", "k": "a", "n": 3 },
        { "type": "Later", "k": "waiting", "seen": [8], "sum": 4 },
        { "type": "Later", "k": "paused", "seen": [3], "sum": 3, "of": "ours" },
        { "type": "Later", "k": "a", "seen": [1, 2, 4], "sum": 6 },
    ]);
    arrange(&mut published);
    arrange(expected.as_array_mut().unwrap());
    assert_eq!(json!(published), expected);

    let revision = &server.get(&format!("{SERVICES}/Kept"))["revisions"][0];
    assert_eq!((&revision["metadata"], &revision["tags"][0]), (&json!({ "price": 3 }), &json!("stable")));
    let mut sums = Pulled::existing(&server.all("/v1/subscriptions?", "subscriptions")[0]);
    assert_eq!(sums.column(&server, "s", 3), json!([1, 3, 12]));
}

/// Gives the server, which has more in its log than in its checkpoint. The service never answers.
pub fn fill(start: impl Fn(&Folder, &str, &Mock) -> Server) -> (Server, Folder, Mock) {
    let folder = Folder::new()
        .file("app/a.js", class(SCRIPT))
        .file("app/q.epl", STATEMENTS)
        .file("app/eventlets.toml", "[services.double]\nurl_env = 'SERVICE'\ntimeout = '10m'");
    let service = Mock::start(|_, is_mended| is_mended.then(|| (200, json!(0))));
    let server = start(&folder, "app --clock event", &service);
    Pulled::new(&server, json!({ "epl": "select sum(v) as s from Q" }));
    let revision =
        json!({ "endpoint": "http://127.0.0.1:9/uncalled", "tags": ["stable"], "metadata": { "price": 3 } });
    offer(&server, "Kept", json!({}), revision);
    server.publish(stream("0:In:k=a,v=1 0:Q:k=a,v=1 1:In:k=a,v=-1 1:In:k=waiting,v=4,calls=true"));
    server.send("PUT", "/v1/eventlets/A/instances/paused", r#"{"params":{"of":"ours"}}"#).is(201);
    server.post("/v1/eventlets/A/instances/paused/pause");
    server.publish(stream("2:In:k=paused,v=3"));
    // The rest is only in the log, after the checkpoint of the stop.
    server.stop();
    let server = start(&folder, "", &service);
    server.publish(stream("3:In:k=a,v=2 3:Q:k=a,v=2"));
    (server, folder, service)
}

#[test]
#[ignore = "writes the fixture of a new version"]
fn write_fixture() {
    let (server, folder, _service) = fill(start);
    server.command(&folder, "backup new.backup").exits(0);
    std::fs::copy(folder.0.path().join("new.backup"), fixture("new.backup")).unwrap();
}
