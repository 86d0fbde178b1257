//! `eventlets test`.

use crate::support::{Folder, Outcome, events};

const SILENCE: &str = r#"static key = "id"; static validity = { timeout: "10m" };
    onEvent(e) { if (e.bad) throw new Error("it is bad"); console.log("saw", e.id); }
    onExpiration(_, ctx) { ctx.publish("Silent", { id: ctx.key, ratio: 1 }); }"#;

fn test(input: impl AsRef<[u8]>, expected: &str) -> Folder {
    Folder::with_class(SILENCE).file("tests/t.jsonl", input).file("tests/t.expected.jsonl", expected)
}

fn silent(id: &str) -> String {
    format!("{{\"ratio\":1.0,\"id\":{id},\"type\":\"Silent\"}}\n")
}

#[track_caller]
fn prints(outcome: Outcome, code: i32, texts: &[&str]) {
    let stdout = outcome.exits(code).stdout;
    texts.iter().for_each(|text| assert!(stdout.contains(text), "{text:?} is not in:\n{stdout}"));
}

#[test]
fn the_clock_moves_between_events_and_after_the_last() {
    let first = events([(0, r#""id":1"#)]);
    let moved = |to: &str| format!("{first}{{\"$clock\": \"{to}\"}}\n");
    for (input, expected) in [
        (first.clone(), String::new()),
        (moved("+599999ms"), String::new()),
        (moved("+10m"), silent("1")),
        (moved("2026-03-01T00:00:00Z"), silent("1")),
        (moved("2020-01-01T00:00:00Z"), String::new()),
        (moved("+5m") + "{\"$clock\":\"+5m\"}", silent("1")),
        // The second event is late, so it counts from the moved clock.
        (moved("+30d") + &events([(1, r#""id":1"#)]) + "{\"$clock\":\"+9m\"}", silent("1")),
    ] {
        prints(test(&input, &expected).run("test .", ""), 0, &["ok t\n", "1 passed, 0 failed\n"]);
    }
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut packed, moved("+10m").replace('\n', "\r").as_bytes()).unwrap();
    let folder = Folder::with_class(SILENCE).file("tests/t.jsonl.gz", packed.finish().unwrap());
    let in_berlin = silent("1").replace('{', r#"{"time":"2026-01-01T01:10:00+01:00","$id":"1-0","#);
    prints(folder.file("tests/t.expected.jsonl", in_berlin).run("test .", ""), 0, &["ok t"]);
    Folder::with_class(SILENCE).run("run .", moved("+10m")).exits(1).says("$clock is for `eventlets test`");
    prints(test(moved("soon"), "").run("test .", ""), 1, &["t.jsonl:2: the clock moves by a duration"]);
    let sorted = test(moved("+10m"), "").file("tests/t.options", "--sort");
    prints(sorted.run("test .", ""), 1, &["t.jsonl:2: $clock has no place"]);
}

#[test]
fn options_say_how_an_input_is_read() {
    let folder = Folder::with_class(SILENCE)
        .file("tests/c.csv", "seen at,id\n2026-01-01 00:00:05,2\n2026-01-01 00:00:00,1\n")
        .file("tests/c.expected.jsonl", format!("\u{feff}{}\r\n{}", silent("1"), silent("2")))
        .file("tests/c.options", "# the export\r\n--time 'seen at' --sort\r\n--clock +1h\r\n");
    prints(folder.run("test app.js", ""), 0, &["ok c"]);
    let misspelt = folder.file("tests/c.options", "--srot");
    prints(misspelt.run("test .", ""), 1, &["c.options: unexpected argument '--srot'"]);
}

#[test]
fn a_failure_shows_the_difference_and_update_accepts_it() {
    let input = events([(0, r#""id":1"#), (1, r#""id":12345678901234567890123"#), (9000, r#""id":3"#)]);
    let folder = test(input, &(silent("1") + &silent("12345678901234567890124")));
    let shown =
        ["FAILED t", "t.expected.jsonl:2:", "- {\"ratio\"", "+ {\"type\"", "saw 3", "0 passed, 1 failed"];
    prints(folder.run("test .", ""), 1, &shown);
    prints(folder.run("test . --update", ""), 0, &["updated t"]);
    assert_eq!(folder.read("tests/t.expected.jsonl"), folder.run("run . tests/t.jsonl", "").stdout);
    prints(folder.run("test .", ""), 0, &["ok t"]);

    let wrong_time = folder.read("tests/t.expected.jsonl").replace(":10:00", ":11:00");
    prints(folder.file("tests/t.expected.jsonl", wrong_time).run("test .", ""), 1, &["t.expected.jsonl:1:"]);
}

#[test]
fn a_dead_letter_fails_a_test_unless_it_is_expected() {
    let input = format!("{{\"$clock\":\"2026-01-01\"}}\n{}", events([(0, r#""id":1,"bad":true"#)]));
    prints(test(&input, "").run("test .", ""), 1, &["+ dead letter: ./app.js:3:", "it is bad", "t.jsonl:2"]);
    prints(test(&input, "").run("test . --update", ""), 1, &["to expect a dead letter"]);
    prints(test(&input, r#"{"$error":"is bad"}"#).run("test .", ""), 0, &["ok t"]);
    prints(test("", r#"{"$error":"is bad"}"#).run("test .", ""), 1, &["- dead letter: is bad"]);
}

#[test]
fn services_answer_only_from_recorded_replies() {
    let calls = r#"async onEvent(e, ctx) { ctx.publish("Got", await ctx.call("routes", { id: e.id })); }"#;
    let folder = Folder::with_class(calls)
        .file("tests/t.jsonl", r#"{"id":1}"#)
        .file("tests/t.expected.jsonl", r#"{"type":"Got","depot":"Aarhus"}"#);
    prints(folder.run("test .", ""), 1, &["t.replies.jsonl has no reply of `routes`"]);
    let reply = r#"{"service":"routes","request":{"id":1},"reply":{"depot":"Aarhus"}}"#;
    prints(folder.file("tests/t.replies.jsonl", reply).run("test .", ""), 0, &["ok t"]);
}

#[test]
fn no_test_is_passed_over_in_silence() {
    Folder::with_class(SILENCE).run("test .", "").exits(2).says("there are no tests in ./tests");
    prints(test(events([(0, r#""ID":1"#)]), "").run("test .", ""), 0, &["without the key (id)"]);
    let unused = test("", "").file("tests/t.option", "").file("tests/more/u.expected.jsonl", "");
    unused.run("test .", "").exits(0).says("t.option is not used").says("--tests ./tests/more runs them");
    let folder = test("", "").file("tests/second.jsonl", "");
    prints(folder.run("test .", ""), 1, &["there is no ./tests/second.expected.jsonl", "1 passed, 1 failed"]);
    prints(folder.run("test . t", ""), 0, &["1 passed, 0 failed"]);
    folder.run("test . secnod", "").exits(2).says("did you mean `second`?");
    test("", "").file("tests/u.expected.jsonl", "").run("test .", "").exits(2).says("has no input");
    test("", "").file("tests/t.csv", "").run("test .", "").exits(2).says("inputs of one test");
    prints(
        test("", "\n[1]").run("test .", ""),
        1,
        &["t.expected.jsonl:2: each line must be one JSON object"],
    );
}
