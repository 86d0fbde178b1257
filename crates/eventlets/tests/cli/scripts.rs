//! What a JavaScript eventlet can see and do.

use serde_json::json;

use crate::support::{Folder, START, events, numbered, run_class};

#[test]
fn keys_compare_by_canonical_text() {
    let class = "static key = 'k'; n = 0; onEvent() { this.n++; }
        onRemove(_, ctx) { ctx.publish('R', { key: ctx.key, about: [ctx.keyText, typeof ctx.key, this.n] }); }";
    let keys = [
        "42",
        "42.0",
        "\"42\"",
        "\"007\"",
        "7",
        "9007199254740993",
        "\"9007199254740993\"",
        "9007199254740992",
        "null",
    ];
    let outcome = run_class(class, keys.map(|key| format!("{{\"k\":{key}}}\n")).concat())
        .exits(0)
        .says("1 keyless")
        .says("<stdin>:9");
    let about = json!([
        ["007", "string", 1],
        ["42", "number", 3],
        ["7", "number", 1],
        ["9007199254740992", "number", 1],
        ["9007199254740993", "bigint", 2]
    ]);
    assert_eq!(outcome.column("about"), about);
    assert!(outcome.stdout.contains(r#""key":9007199254740993,"#));
}

#[test]
fn the_context_describes_the_moment() {
    let class = "static key = ['a', 'b.c'];
        onEvent(e, { publish, key, keyText, params, raw, now, eventTime }) {
            publish('R', { all: [key, keyText, params, raw, now, eventTime, Date.now(), +new Date(), new Date(2026, 6, 1).toJSON()] });
        }";
    let input = events([(5, r#""a":1,"b":{"c":"x"}"#), (3, r#""a":"1","b":{"c":"x"}"#)]);
    let (now, raw) = (START + 5000, input.lines().nth(1).unwrap());
    let outcome = run_class(class, &input).exits(0).says("1 late").says("--sort");
    assert_eq!(
        outcome.rows()[1]["all"],
        json!([[1, "x"], ["1", "x"], {}, raw, now, START + 3000, now, now, "2026-07-01T00:00:00.000Z"])
    );
}

#[test]
fn published_values_are_json() {
    let class = r#"onEvent(e, ctx) {
        for (const _ of [1, 2]) ctx.publish('T"', { type: 'lost', a: [undefined, NaN, -0, 1e21, 2n ** 64n], u: undefined, d: new Date(0), m: new Map([[1, new Set(['\n\ud800'])]]) });
        ctx.publish('Own', { time: 5 });
        ctx.publish('Bare');
    }"#;
    let line = "{\"type\":\"T\\\"\",\"time\":\"2026-01-01T00:00:00.000Z\",\"a\":[null,null,0,1e+21,18446744073709551616],\
        \"d\":\"1970-01-01T00:00:00.000Z\",\"m\":{\"1\":[\"\\n\u{fffd}\"]}}\n";
    let rest = "{\"type\":\"Own\",\"time\":5}\n{\"type\":\"Bare\",\"time\":\"2026-01-01T00:00:00.000Z\"}\n";
    assert_eq!(run_class(class, numbered(1)).without_warnings().stdout, [line, line, rest].concat());
}

#[test]
fn each_hook_gets_an_untouched_event() {
    let class = "onEvent(e, ctx) {
        ctx.publish('R', { seen: [Object.keys(e).join(), e.n, Object.isExtensible(e), e.inherited] });
        [() => e.more = 1, () => delete e.time, () => Object.freeze(e), () => Object.preventExtensions(e), () => e.n = 'x',
         () => Object.setPrototypeOf(e, { inherited: 1 }), () => Object.defineProperty(e, 'n', { get: () => -1, set() {} }), () => {}][e.n]();
    }";
    let want: Vec<_> = (0..8).map(|n| json!(["time,n", n, true, null])).collect();
    assert_eq!(run_class(class, numbered(8)).without_warnings().column("seen"), json!(want));
}

#[test]
fn odd_names_are_plain_fields() {
    let input = r#"{"__proto__":{"x":1},"constructor":2,"é":3,"Ã©":4,"0":5}"#;
    let outcome = run_class("onEvent(e, ctx) { ctx.publish('R', { e, x: e.x }); }", input).without_warnings();
    assert_eq!(
        (&outcome.rows()[0]["e"], outcome.rows()[0].get("x")),
        (&serde_json::from_str(input).unwrap(), None)
    );
}

#[test]
fn async_hooks_run_to_their_end() {
    let class = "n = 0; async onEvent(e, ctx) {
        this.n += await Promise.resolve(1);
        const error = await ctx.call('geo', {}).catch((error) => error.message);
        ctx.publish('R', { n: this.n, error });
    }";
    let outcome = run_class(class, numbered(2)).without_warnings();
    assert_eq!(outcome.column("n"), json!([1, 2]));
    assert!(outcome.stdout.contains("no service `geo`"));
}

#[test]
fn imports_and_tables() {
    let folder = Folder::new()
        .file("app/a.js", "\u{feff}import { twice } from './lib/math.js';\r\nimport c from './c.json' with { type: 'json' };\r\nexport default class A {
            onEvent(e, ctx) { console.log('saw', e.n, new Set([1n])); ctx.publish('R', { v: [twice(c.x), ctx.lookup('t', e.n), ctx.lookup('t', '007')?.limit] }); } }")
        .file("app/lib/math.js", "export const twice = (x) => 2 * x;")
        .file("app/c.json", "{\"x\": 21}\n")
        .file("app/tables/t.csv", "\u{feff}id;limit\r\n0.0;1,5\r\n007;2\r\n");
    let outcome = folder.run("run app", numbered(2)).without_warnings().says("saw 1 [\"1\"]");
    assert_eq!(outcome.column("v"), json!([[42, {"id": 0, "limit": 1.5}, 2], [42, null, 2]]));
    let folder = folder.file("app/tables/t.csv", "id,limit\n");
    folder.run("run app", numbered(1)).exits(0).says("t.csv: it holds no rows");
    folder
        .file("app/tables/t.csv", "id,x\n1,a\n1.0,b\n")
        .run("run app", "")
        .exits(2)
        .says("t.csv:3")
        .says("also on line 2");
}

#[test]
fn a_paused_instance_neither_expires_nor_gets_events() {
    let class = "static validity = { timeout: '1s' }; n = 0; onEvent(e, ctx) { this.n++; ctx.pause(); }
        onRemove(reason, ctx) { ctx.publish('R', { r: [reason, this.n] }); }";
    assert_eq!(
        run_class(class, numbered(5)).exits(0).says("4 events came for a paused").column("r"),
        json!([["end", 1]])
    );
}

#[test]
fn names_what_no_event_had() {
    let input = r#"{"type":"A","shipmentID":1,"temp":"5"}"#;
    run_class("static filter = \"temp > 1 OR tpye = 'A' OR type = 'A'\"; static key = 'shipmentId';", input)
        .exits(0)
        .says("the key of A names `shipmentId`, which no event had; did you mean `shipmentID`?")
        .says("did you mean `type`?")
        .says("needs `temp` to be a number");
    run_class("static filter = \"shipmentID = '1' OR shipmentID = 1\";", input).without_warnings();
    let xml = "<events><event><id>1</id></event></events>";
    run_class("static key = '/events/event/id';", xml).exits(0).says("did you mean `/event/id`?");
}

#[test]
fn each_turn_of_a_loop_has_its_own_variable_also_after_continue() {
    let class = "onEvent(e, ctx) {
        const [a, b, c] = [[], [], []];
        for (let i = 0; i < 4; i++) { a.push(() => i); if (i % 2) continue; else a.push(() => -i - 1); }
        x: for (let i = 0; i < 2; i++) for (const j of [1, 2, 3]) { if (j == 1) continue
            b.push(() => i * 10 + j); try { continue x } finally { b.push(() => i) } }
        for (let i = 0; c.push(() => i), i < 2; i++) switch (i) { default: continue }
        ctx.publish('R', { r: [a, b, c].map((all) => all.map((get) => get())) });
    }";
    let expected = json!([[[0, -1, 1, 2, -3, 3], [2, 0, 12, 1], [0, 1, 2]]]);
    assert_eq!(run_class(class, numbered(1)).exits(0).column("r"), expected);
}
