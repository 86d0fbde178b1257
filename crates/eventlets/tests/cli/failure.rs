//! Failing hooks, budgets, and cycles.

use serde_json::{Value, json};

use crate::support::{Folder, numbered, run_class};

#[test]
fn a_dead_letter_has_both_places() {
    let folder = Folder::with_class("static key = 'n';\nonEvent(e) { const f = () => e;   f().a.b; }");
    let input = [&b"{\"n\":1}\n{\"n\":\"\xff\"}\n{\"n\" 2}\n"[..], &b"x\n".repeat(30)].concat();
    let outcome = folder
        .run("run app.js --dead-letters dead.jsonl", &input)
        .exits(1)
        .says("<stdin>:3:6")
        .says("33 dead letters");
    let letters: Vec<Value> =
        folder.read("dead.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(letters.len(), 33, "{}", outcome.stderr);
    let on_line = |line: u64| letters.iter().find(|letter| letter["line"] == line).unwrap();
    assert_eq!(on_line(2)["rawBase64"], "eyJuIjoi/yJ9");
    let failed = on_line(1);
    assert_eq!(
        json!([failed["eventlet"], failed["hook"], failed["key"], failed["raw"]]),
        json!(["A", "onEvent", 1, "{\"n\":1}"])
    );
    let column: usize = failed["at"].as_str().unwrap().strip_prefix("app.js:3:").unwrap().parse().unwrap();
    assert!((35..=41).contains(&column), "{failed}");
}

#[test]
fn each_hook_fails_in_its_own_way() {
    let class = "static validity = { timeout: '1500ms' }; static filter = 'n < 3';
        onInstantiation(ctx) { if (JSON.parse(ctx.raw).n === 0) throw 'not yet'; }
        onEvent(e, ctx) { ctx.publish('R', { r: e.n }); }
        onExpiration(_, ctx) { ctx.renew(); throw new Error('no renewal'); }
        onRemove(reason, ctx) { ctx.publish('R', { r: reason }); }";
    let outcome = run_class(class, numbered(9)).exits(1).says("threw not yet").says("1 instance (1 expired)");
    assert_eq!(outcome.column("r"), json!([1, 2, "expired"]));
}

#[test]
fn an_overrun_fails_only_its_own_hook() {
    for (body, cause) in [
        ("while (true) {}", "time budget of 200ms"),
        ("while (true) try { while (true) {} } catch {}", "time budget"),
        ("const big = Array(1e5).fill(0); while (true) try { big.indexOf(1); } catch {}", "time budget"),
        ("const spin = () => Promise.resolve().then(spin); spin()", "budget"),
        ("/(a+)+b/.test('a'.repeat(60))", "time budget"),
        ("const all = []; while (true) all.push(new ArrayBuffer(1e5))", "memory budget of 8 MiB"),
        ("try { new ArrayBuffer(1e9); } catch {}", "memory budget"),
        ("(function f() { f(); })()", "stack"),
        ("return new Promise(() => {})", "nothing will settle"),
        ("Promise.reject(new Error('floating'))", "floating"),
        ("ctx.publish('R', { $id: 1 })", "reserved"),
        ("const o = {}; o.o = o; ctx.publish('R', { o })", "`o`: it holds itself"),
        ("ctx.setTimer('t', '5 minutes')", "not a duration"),
        ("for (let i = 0; i <= 10000; i++) ctx.setTimer('t' + i, 1)", "at most 10000 timers"),
        ("ctx.lookup('missing', 1)", "no table `missing`"),
        ("ctx.renew()", "only be called in onExpiration"),
    ] {
        let folder = Folder::with_class(&format!(
            "n = 0; onEvent(e, ctx) {{ ctx.publish('R', {{ n: ++this.n }}); if (e.n === 1) {{ {body}; }} }}"
        ));
        let time = if cause.contains("time budget") || cause == "budget" { "200ms" } else { "20s" };
        let outcome = folder.run(&format!("run app.js --hook-time {time} --hook-memory 8MiB"), numbered(3));
        assert_eq!(
            outcome.exits(1).says(cause).says("app.js:2:").says(" 1 dead letter in").column("n"),
            json!([1, 2]),
            "{body}"
        );
    }
}

#[test]
fn a_leaking_instance_does_not_take_the_others_down() {
    let class = "static key = 'k'; all = []; onEvent(e, ctx) { if (ctx.key) this.all.push('x'.repeat(300000)); else ctx.publish('R'); }";
    let outcome =
        Folder::with_class(class).run("run app.js --hook-memory 2MiB", "{\"k\":1}\n{\"k\":0}\n".repeat(60));
    assert_eq!(outcome.exits(1).says("the state is larger than the limit of 2 MiB").rows().len(), 60);
}

#[test]
fn an_endless_cycle_stops_the_run() {
    let relay = |name: &str, takes: &str, body: &str| {
        format!(
            "export default class {name} {{ static filter = \"type = '{takes}'\"; onEvent(e, ctx) {{ {body} }} }}"
        )
    };
    let folder = Folder::new()
        .file("a.js", relay("Ping", "A", "ctx.publish('B', e); ctx.publish('B', e);"))
        .file("b.js", relay("Pong", "B", "ctx.publish('A', e);"));
    folder.run("run .", r#"{"type":"A"}"#).exits(2).says("cycle never ends").says("Ping and Pong");

    run_class(
        "onEvent(e, ctx) { ctx.setTimer('t', 0); } onTimer(_, ctx) { ctx.setTimer('t', 0); }",
        numbered(1),
    )
    .exits(2)
    .says("cycle never ends");
    let countdown =
        "static feedback = true; onEvent({ n }, ctx) { if (n > 0) ctx.publish('R', { n: n - 1 }); }";
    assert_eq!(run_class(countdown, r#"{"n":5000}"#).without_warnings().rows().len(), 5000);
}
