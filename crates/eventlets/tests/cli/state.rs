//! What state can hold, and that a failed hook leaves it as it was, at every size.

use serde_json::json;

use crate::support::{Folder, numbered, run_class};

#[test]
fn state_keeps_its_values_and_their_identity() {
    let class = r"a = { list: [] }; b = this.a; u; odd = [NaN, -0, -Infinity, 2n ** 70n, '\ud800é', new Date(5)]; bare = Object.create(null);
        map = new Map([[this.a, new Set([1])]]);
        #twice(x) { return 2 * x; }
        onEvent(e) { this.b.list.push(this.#twice(e.n)); if (e.n % 2) delete this.sometimes; else this.sometimes = e; }
        onRemove(_, ctx) {
            const [nan, zero, low, big, text, date] = this.odd;
            ctx.publish('R', { ok: [this.a === this.b, 'u' in this, nan !== nan, 1 / zero === low, big === 2n ** 70n, text === '\ud800é',
                +date === 5, !('toString' in this.bare), this.map.get(this.a).has(1), !('sometimes' in this)], last: this.a.list.at(-1) });
        }";
    for count in [2, 40, 1000] {
        let row = &run_class(class, numbered(count)).without_warnings().rows()[0];
        assert_eq!((&row["ok"], &row["last"]), (&json!(vec![true; 10]), &json!(2 * (count - 1))));
    }
}

#[test]
fn what_cannot_be_stored_is_named() {
    for (statement, message) in [
        ("this.f = () => 1", "this.f: it is a function"),
        ("this.a = { b: [1, /x/] }", "this.a.b[1]: it is an instance of RegExp"),
        ("this.m = new Map([['k', new (class Point {})()]])", "this.m.get(k): it is an instance of Point"),
        ("this.s = Symbol()", "this.s: it is a symbol"),
        ("this.me = [this]", "this.me[0]: it refers to an object that contains it"),
        ("this.o = { get x() { return 1; } }", "this.o.x: it is a getter"),
        (
            "this.l = Object.assign([1], { extra: 1 })",
            "this.l: it is an array, Map or Set that also has named",
        ),
        ("for (let i = 0; i < 999; i++) this.deep = [this.deep]", "128 levels"),
        ("this.t = 'x'; for (let i = 0; i < 28; i++) this.t += this.t", "MiB (--hook-memory)"),
    ] {
        let outcome =
            run_class(&format!("onEvent(e, ctx) {{ ctx.publish('R'); {statement}; }}"), numbered(1));
        assert_eq!(outcome.exits(1).says(message).says("app.js:2:").stdout, "");
    }
    run_class("n = 0;\n#count = 0;", "").exits(2).says("app.js:3:1: cannot store this.#count");
    Folder::new()
        .file("a.js", "export default class A extends Map {}")
        .run("check a.js", "")
        .exits(2)
        .says("built-in class");
}

#[test]
fn failing_hooks_leave_no_trace() {
    let class = |guard: &str| {
        format!(
            "static key = 'k'; list = []; map = new Map(); sum = 0;
            onEvent(e, ctx) {{
                {guard}
                this.list.push(Math.random()); this.map.set(e.n % 97, {{ at: ctx.now }}); this.sum += e.n;
                ctx.setTimer('t', e.n % 3 ? '1d' : '1s');
                if (e.n % 41 === 40) {{ this.list.length = 0; ctx.publish('Undone'); ctx.complete(); throw new Error('no'); }}
            }}
            onTimer(name, ctx) {{ this.sum += ctx.now % 1000003; }}
            onRemove(_, ctx) {{ ctx.publish('R', this); }}"
        )
    };
    let input = crate::support::events(
        (0..3000).map(|n| (n, format!("\"n\":{n},\"k\":{}", i32::from(n % 10 == 0) * (n as i32 % 300)))),
    );
    let failing = run_class(&class(""), &input).exits(1).says("73 dead letters");
    assert_eq!(
        failing.stdout,
        run_class(&class("if (e.n % 41 === 40) return;"), &input).without_warnings().stdout
    );
}

#[test]
fn large_state_is_checked_wherever_a_hook_stores() {
    for statement in [
        "this.list[7] = () => 1",
        "this.list.splice(7, 0, ...[{ f: /x/ }])",
        "this.map.get(3).inner ??= Symbol()",
        "Object.assign(this.map.get(3), { f() {} })",
        "this.map.set(3, [this, 1, 2, 3, 4])",
    ] {
        let class = format!(
            "list = Array(5000).fill(0); map = new Map(this.list.map((_, i) => [i, {{}}])); n = 0;
            onEvent(e, ctx) {{ this.n++; [].push(() => 1); ctx.publish('R', {{ n: this.n }}); if (e.n === 3) {statement}; }}"
        );
        let outcome = run_class(&class, numbered(6)).exits(1).says("<stdin>:4").says(", 1 dead letter");
        assert_eq!(outcome.says("cannot store").column("n"), json!([1, 2, 3, 4, 5]), "{statement}");
    }
}

#[test]
fn what_slips_into_large_state_is_laid_to_the_hook_that_stored_it() {
    let class = "list = Array(5000).fill(0); n = 0;
        onEvent(e) { this.n++; if (e.n === 5) [this.list[7]] = [() => 1]; if (e.n === 900) throw 'no'; }
        onRemove(_, ctx) { ctx.publish('R', { r: [this.n, this.list[7]] }); }";
    for (events, hooks_kept, letters) in [(7, 6, ", 1 dead letter"), (2000, 1998, ", 2 dead letters")] {
        let outcome = run_class(class, numbered(events)).exits(1).says(letters).says("<stdin>:6");
        assert_eq!(outcome.says("this.list[7]: it is a function").column("r"), json!([[hooks_kept, 0]]));
    }
}

#[test]
fn large_state_owns_its_constants_and_keeps_its_limit() {
    let class = "static EMPTY = { n: 0 }; list = Array(5000).fill(0);
        onEvent(e) { if (e.n === 2) this.list[7] = A.EMPTY; else if (e.n > 2) this.list[7].n++; }
        onRemove(_, ctx) { ctx.publish('R', this.list[7]); }";
    assert_eq!(run_class(class, numbered(5)).without_warnings().column("n"), json!([2]));
    let class = "list = Array(5000).fill(0); onEvent(e) { this.list.push(`${e.n}`.repeat(100000)); }
        onRemove(_, ctx) { ctx.publish('R', { n: this.list.length - 5000 }); }";
    let outcome = Folder::with_class(class).run("run app.js --hook-memory 1MiB", numbered(20));
    assert_eq!(outcome.exits(1).says("limit of 1 MiB").column("n"), json!([10]));
}

#[test]
fn random_numbers_are_each_instances_own() {
    let class = "static key = 'k'; first = Math.random(); onEvent(e, ctx) { ctx.publish('R', { r: [ctx.key, this.first, Math.random()] }); }";
    let both = run_class(class, "{\"k\":1}\n{\"k\":2}\n{\"k\":2}\n").column("r");
    let alone = run_class(class, "{\"k\":2}\n{\"k\":2}\n").column("r");
    assert_eq!((&both[1], &both[2]), (&alone[0], &alone[1]));
    assert!(both[0][1] != both[1][1] && both[1][2] != both[2][2]);
}
