//! `eventlets check`, and errors in an app.

use crate::support::Folder;

#[test]
fn errors_point_at_their_place() {
    for (members, message) in [
        ("  static filter = \"a = 1 AND AND b\";", "app.js:2:30: filter: expected a name or a value"),
        ("static filter = 'a = \\'x\\' b';", "app.js:2:28: filter"),
        ("static filter = 'a = 1 ' + 'AND AND b';", "\n    a = 1 AND AND b\n              ^"),
        ("static key = ['a', '/e/['];", "app.js:2:24: key"),
        ("static validity = {\n  until: 'x >' };", "app.js:3:14: validity"),
        ("static validity = { timeout: '2 weeks' };", "app.js:2:31: validity: \"2 weeks\" is not a duration"),
        ("static validity = { timout: '2m' };", "did you mean `timeout`?"),
        ("static validity = { rate: '0/1m' };", "is not a rate"),
        ("static validity = { at: 'noon' };", "is not an instant"),
        ("static publishes = 'A';", "expected an array"),
        ("static recreate = 'false';", "expected true or false"),
        ("onEvent() { let = ; }", "app.js:2:"),
        ("static x = missing;", "app.js:2:12: cannot load app.js: ReferenceError"),
    ] {
        Folder::with_class(members).run("check app.js", "").exits(2).says(message);
    }
}

#[test]
fn an_app_that_is_none_is_refused() {
    let class = "export default class A {}";
    for (folder, message) in [
        (Folder::new(), "has no eventlet"),
        (Folder::new().file("a.js", "export class A {}"), "export default class"),
        (Folder::new().file("a.js", "export default class {}"), "the class needs one"),
        (Folder::new().file("a.js", class).file("b.js", class), "two eventlets are named A"),
        (Folder::new().file("a.js", class).file("p.rq", ""), "p.rq:1:1: the query ends too early"),
        (Folder::new().file("a.js", "(".repeat(100_000)), "syntax error"),
    ] {
        folder.run("check .", "").exits(2).says(message);
    }
    Folder::new().run("run nowhere", "").exits(2).says("cannot read the app nowhere");
}

#[test]
fn compares_subscriptions_with_advertisements() {
    let folder = Folder::with_class("static filter = \"type = 'In'\"; static publishes = ['TooWarm', 'Fine'];\nonEvent(e, ctx) { ctx.publish('Other'); } onRemoved() {} key = 'k';")
        .file("b.js", "export default class B { static filter = \"type IN ('ToWarm', 'Fine')\"; static publishes = ['In']; static keys = 'k'; }");
    let outcome = folder
        .run("check .", "")
        .exits(0)
        .says("B takes `ToWarm`, which no eventlet advertises; did you mean `TooWarm`?")
        .says("app.js:3:31: A publishes `Other`, which it does not advertise")
        .says("what A publishes can come back to it")
        .says("did you mean `onRemove`?")
        .says("write `static key`")
        .says("`static keys` has no effect; did you mean `key`?");
    assert!(
        outcome.stdout.contains("Fine from A") && outcome.stdout.contains("TooWarm to the output only"),
        "{}",
        outcome.stdout
    );
}
