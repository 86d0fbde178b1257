//! The output does not depend on the number of threads.

use crate::support::{Folder, events};

const BUSY: &str = "static key = 'k'; static filter = 'v > 0'; static validity = { timeout: '3s', until: 'v = 9' }; hash = 0;
    #note(what, ctx) {
        this.hash = (this.hash * 31 + Math.floor(Math.random() * 1000)) % 1000003;
        ctx.publish('R', { key: ctx.key, what, hash: this.hash });
        if (this.hash % 53 === 0) throw new Error('unlucky');
    }
    onEvent({ v }, ctx) { this.#note(v, ctx); if (v < 4) ctx.setTimer('t' + v, (v - 1) * 1000); if (v === 4) ctx.complete(); }
    onTimer(name, ctx) { this.#note(name, ctx); if (name === 't2') ctx.setValidity({ until: 'v = 0', rate: '2/9s' }); }
    onExpiration(reason, ctx) { this.#note(reason, ctx); if (this.hash % 3 === 0) ctx.renew(); }
    onRemove(reason, ctx) { this.#note(reason, ctx); }";

#[test]
fn output_and_dead_letters_are_the_same_for_any_number() {
    let mut rng = fastrand::Rng::with_seed(4);
    let input = events((0..12_000).map(|n| {
        (n / 150 - i64::from(rng.u8(..20) == 0), format!("\"k\":{},\"v\":{}", rng.u16(..700), rng.u8(..10)))
    }));
    let follower = "export default class B { static key = 'hash'; static filter = \"what = 'until'\"; onEvent(e, ctx) { ctx.publish('S', e); } }";
    let folder = Folder::with_class(BUSY).file("in.jsonl", &input).file("b.js", follower);
    for app in ["app.js", "."] {
        let run = |input_file: &str, threads: u8| {
            let outcome = folder
                .run(&format!("run {app} {input_file} --threads {threads} --dead-letters dead"), &input)
                .exits(1);
            (outcome.stdout, folder.read("dead").replace("<stdin>", "in.jsonl"))
        };
        let one = run("in.jsonl", 1);
        assert!(one.0.lines().count() > 20_000 && one.0.contains("\"rate\""));
        assert!([run("in.jsonl", 2), run("-", 7)].iter().all(|many| *many == one), "{app}");
    }
}

/// Statements go to the thread that decoded a chunk, as one shard or as several, and with much state settle down.
#[test]
fn an_engine_goes_on_in_another_thread() {
    let padding = "x".repeat(200);
    for keys in [7, 6000] {
        let fields = |n| format!("\"k\":{},\"v\":{n},\"p\":\"{padding}\"", n % keys);
        let folder = Folder::new().file("in.jsonl", events((0..12_000).map(|n| (n, fields(n)))));
        let sums = (0..12_000).map(|n| (n % keys..=n).step_by(keys as usize).sum::<i64>());
        let expected = serde_json::json!(sums.collect::<Vec<_>>());
        let grouped = "select sum(v) as s from * group by k";
        for epl in [grouped.to_owned(), format!("select * from Other; {grouped}")] {
            let outcome = folder.call(&["query", &epl, "in.jsonl", "--threads", "5"], "");
            assert_eq!(outcome.exits(0).column("s"), expected, "{epl}");
        }
    }
}
