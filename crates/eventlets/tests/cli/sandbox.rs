//! Instances share nothing, and scripts reach nothing outside their app.

use serde_json::json;

use crate::support::{Folder, numbered, run_class};

#[test]
fn module_and_static_values_are_read_only() {
    let module = "let count = 0; const list = [], map = new Map([['k', {}]]), date = new Date(0), bytes = new Uint8Array(1);
        const next = (() => { let n = 0; return () => ++n; })(), memo = ((seen) => (x) => seen.add(x).size)(new Set());
        const box = new (class { #v = 0; bump() { return ++this.#v; } })(), ids = (function* () { yield 1; yield 2; })();
        const from = {}; for (const held of [{ n: 0 }]) from.of = () => ++held.n
        switch (1) { case 0: case 1: let n = 0; from.case = () => ++n; }
        for (let n = 0; n < 1; n++) for (const key in { a: 1 }) { from.count = () => key + ++n; }";
    for change in [
        "count++",
        "list.push(1)",
        "map.set(1, 1)",
        "map.get('k').x = 1",
        "date.setTime(1)",
        "next()",
        "memo(e.n)",
        "from.of()",
        "from.case()",
        "from.count()",
        "box.bump()",
        "ids.next()",
        "bytes.fill(1)",
        "A.total++",
        "A.#hidden++",
        "A.nested.x = 1",
        "globalThis.x = 1",
        "Array.prototype.x = 1",
        "ctx.x = 1",
        "try { count = 5; } catch {}",
    ] {
        let class = format!(
            "static total = 0; static #hidden = 0; static nested = {{}};\nonEvent(e, ctx) {{ {change}; ctx.publish('R'); }}"
        );
        let outcome = Folder::new()
            .file("a.js", format!("{module}\nexport default class A {{ {class} }}"))
            .run("run a.js", numbered(2));
        assert_eq!(outcome.stdout, "", "{change}");
        outcome.exits(1).says("2 dead letters").says("a.js:");
    }
}

#[test]
fn ordinary_code_works_on_frozen_modules() {
    let module = "let table = new Map(); for (const x of [1, 2]) table.set(x, [x]);
        const WORD = /\\w+/g, DEFAULTS = { tags: [] }, make = n => () => n
        class Problem extends Error { constructor() { super('m'); this.name = 'Problem'; } }
        export default class A { own = DEFAULTS;
            onEvent(e, ctx) {
                let sum = 0; [1, 2].forEach((x) => { sum += table.get(x)[0]; });
                const words = {}; words.constructor = 1; words.toString = 2;
                this.own.tags.push(e.n);
                ctx.publish('R', { r: [sum, make(4)(), WORD.test('a'), WORD.exec('b c')[0], words, new Problem().name, this.own.tags, new Date(0) instanceof Date] });
            } }";
    let outcome = Folder::new().file("a.js", module).run("run a.js", numbered(2)).without_warnings();
    assert_eq!(
        outcome.rows()[1]["r"],
        json!([3, 4, true, "c", {"constructor": 1, "toString": 2}, "Problem", [0, 1], true])
    );
}

#[test]
fn there_is_no_way_out() {
    let names = "['require', 'process', 'fetch', 'std', 'os', 'setTimeout', 'performance', 'WeakRef']";
    let outcome = run_class(
        &format!(
            "onEvent(e, ctx) {{ ctx.publish('R', {{ found: {names}.filter((n) => n in globalThis) }}); }}"
        ),
        "{}",
    );
    assert_eq!(outcome.without_warnings().column("found"), json!([[]]));

    let folder = Folder::new().file("outside.js", "export default 1;").file("app/inside.js", "");
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.js", folder.0.path().join("app/link.js")).unwrap();
    let mut folder = folder;
    for (import, cause) in [
        ("fs", "only files of its app"),
        ("../outside.js", "outside the app"),
        ("./link.js", "link.js"),
        ("./inside", ".js"),
    ] {
        folder = folder.file("app/a.js", format!("\nimport x from '{import}';\nexport default class A {{}}"));
        folder.run("check app/a.js", "").exits(2).says("a.js:2:15").says(cause);
    }
    folder
        .file("app/a.js", "export default class A { async onEvent() { await import('./inside.js'); } }")
        .run("run app/a.js", "{}")
        .exits(1);
}

#[test]
fn an_imported_json_file_is_only_data() {
    let script = "import data from './d.json' with { type: 'json' };
        export default class A { onEvent(e, ctx) { ctx.publish('R', { r: [Object.keys(data), data.x ?? 0] }); } }
        for (const x of [1]) [].push(() => x)";
    let run = |json| Folder::new().file("a.js", script).file("d.json", json).run("run a.js", numbered(1));
    assert_eq!(run(r#"{"__proto__": {"x": 1}}"#).exits(0).column("r"), json!([[["__proto__"], 0]]));
    run("{\n\"x\": 1 + 1}").exits(2).says("d.json:2:8").says("invalid JSON");
}
