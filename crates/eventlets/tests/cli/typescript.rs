//! Eventlets in TypeScript.

use serde_json::json;

use crate::support::{Folder, numbered};

const PREAMBLE: &str = r#"import type { Context } from "eventlets";
// 𝄞 and é take more bytes than columns.
interface Reading {
  n: number;
}
enum Level { Low, High }
"#;

/// Its members start on line 8.
fn with_class(members: &str) -> Folder {
    Folder::new().file("app.ts", format!("{PREAMBLE}export default class A {{\n{members}\n}}\n"))
}

#[test]
fn types_are_dropped_and_enums_and_modifiers_work() {
    let members = r#"private total: number = 0; declare absent: string; last?: Level;
        constructor(readonly step: number = 2) {}
        onEvent(event: Reading, ctx: Context): void {
            this.total += this.step * (event as Reading).n!;
            this.last = this.total > 2 ? Level.High : Level.Low;
            ctx.publish("Out", { ...this, name: Level[this.last] } satisfies object);
        }"#;
    let outcome = with_class(members).run("run app.ts", numbered(3)).without_warnings();
    assert_eq!(outcome.column("total"), json!([0, 2, 6]));
    assert_eq!(outcome.column("name"), json!(["Low", "Low", "High"]));
    assert!(!outcome.stdout.contains("absent"));
}

#[test]
fn errors_are_at_the_original_line_and_column() {
    let line =
        r#"  onEvent(event: Reading): void { const s: string = "𝄞é"; this.s = s; throw new Error("no"); }"#;
    let column = line[..line.find("Error").unwrap()].chars().count() + 1;
    let same_in_javascript =
        line.replace(": Reading", &" ".repeat(9)).replace(": void", "      ").replace(": string", "        ");
    let plain = Folder::with_class(&same_in_javascript).run("run app.js", numbered(1)).exits(1);
    plain.says(&format!("app.js:2:{column}: Error: no"));
    with_class(line).run("run app.ts", numbered(1)).exits(1).says(&format!("app.ts:8:{column}: Error: no"));

    for (members, place) in [
        ("onEvent(event: ) {}", "app.ts:8:16: syntax error"),
        (r#"static readonly filter: string = "n > > 1";"#, "app.ts:8:39: filter:"),
        ("static key: string = 'n';\n  held: Function = () => 1;", "app.ts:9:3:"),
        ("accessor x = 1;", "app.ts:8:1: `accessor` fields are not supported"),
        ("}\nimport fs = require('fs'); {", "app.ts:9:1: `import ... = require(...)` is not supported"),
        ("@logged onEvent() {}", "app.ts:8:1: decorators are not supported"),
    ] {
        with_class(members)
            .run("check app.ts", "")
            .exits(2)
            .says(place)
            .says(members.lines().last().unwrap());
    }
    let shared = "let seen: number = 0;\n\nexport default class A { onEvent(): void { seen++; } }";
    Folder::new().file("a.ts", shared).run("run a.ts", numbered(1)).says("a.ts:3:44: cannot change `seen`");
}

#[test]
fn imports_resolve_as_for_the_compiler_and_files_of_types_are_no_stray_helpers() {
    let main = r#"import { one } from "./lib/one.ts"; import { two } from "./lib/two.js";
        import { three } from "./lib/three"; import { Shape } from "./shapes"; import { Context } from "eventlets";
        export default class A { onEvent(_: Shape, ctx: Context) { ctx.publish("Out", { sum: one + two + three() }); } }"#;
    let folder = Folder::new()
        .file("app/a.ts", main)
        .file("app/shapes.ts", "export interface Shape { n: number }")
        .file("app/lib/one.ts", "export const one: number = 1;")
        .file("app/lib/two.ts", "export const two: number = 2;")
        .file("app/lib/three.ts", "type N = number;\n\nexport const three = (): N => 3;");
    assert_eq!(folder.run("run app", numbered(1)).without_warnings().column("sum"), json!([6]));

    let folder = folder
        .file("app/lib/three.ts", "type N = number;\n\nexport function three(): N { throw Error('x'); }");
    folder.run("run app", numbered(1)).exits(1).says("app/lib/three.ts:3:");
    std::fs::remove_file(folder.0.path().join("app/lib/three.ts")).unwrap();
    folder.run("check app", "").exits(2).says("app/a.ts:2:31: cannot read app/lib/three.ts");
}

#[test]
fn an_abstract_class_is_no_eventlet_and_a_missing_export_is_found_at_its_import() {
    let base = "export default abstract class Base { abstract n(): number; onEvent(_, ctx) { ctx.publish('N', { n: this.n() }); } }";
    let derived = "import Base from './base';\n\nexport default class A extends Base { n() { return 7; } }";
    let folder = Folder::new().file("base.ts", base).file("a.ts", derived);
    assert_eq!(folder.run("run .", numbered(1)).without_warnings().column("n"), json!([7]));
    folder
        .file("a.ts", derived.replace("import Base", "\nimport { Base }"))
        .run("check .", "")
        .exits(2)
        .says("a.ts:2:22:");
}
