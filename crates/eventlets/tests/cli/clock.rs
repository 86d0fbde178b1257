//! The clock of a run: strays, gaps, merging, ordering, and streams.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::support::{Folder, START, binary, events, numbered, run_class};

const YEAR: i64 = 365 * 86_400;

/// Publishes each event's `n` or the expiry, with the seconds on the clock.
const TRACER: &str = "static validity = { timeout: '1m' };
    #trace(what, ctx) { ctx.publish('R', { r: [what, (ctx.now - 1767225600000) / 1000] }); }
    onEvent(e, ctx) { this.#trace(e.n, ctx); }
    onExpiration(reason, ctx) { this.#trace(reason, ctx); }";

fn at(seconds: &[i64]) -> String {
    events(seconds.iter().zip(0..).map(|(&second, n)| (second, format!("\"n\":{n}"))))
}

#[test]
fn a_stray_date_does_not_move_the_clock() {
    for options in ["", " --max-delay 0s"] {
        let run =
            |seconds: &[i64]| Folder::with_class(TRACER).run(&format!("run app.js{options}"), at(seconds));
        let outcome = run(&[0, YEAR, 1]).exits(0).says("<stdin>:2: the stray date 2027").says("0 late");
        assert_eq!(outcome.column("r"), json!([[0, 0], [1, 0], [2, 1]]));
        assert_eq!(run(&[YEAR, 1, 2]).says("stray").column("r"), json!([[0, 1], [1, 1], [2, 2]]));
        assert_eq!(
            run(&[0, YEAR, YEAR + 60]).without_warnings().column("r"),
            json!([[0, 0], ["timeout", 60], [1, YEAR], ["timeout", YEAR + 60], [2, YEAR + 60]])
        );
        assert_eq!(
            run(&[0, YEAR]).without_warnings().column("r"),
            json!([[0, 0], ["timeout", 60], [1, YEAR]])
        );
    }
}

#[test]
fn strays_are_found_at_the_edge_of_a_chunk() {
    // Every other event is one, so some chunk ends with one.
    let padding = format!("\"padding\":\"{}\"", "x".repeat(900));
    let input = events((0..1001).map(|n| (if n % 2 == 1 { YEAR } else { n }, &padding)));
    let folder = Folder::with_class("static validity = { timeout: '1m' };").file("in.jsonl", input);
    folder
        .run("run app.js in.jsonl", "")
        .says("500 events had a stray date")
        .says("1001 events, 1 instance (0 expired), 0 published, 0 late");
}

#[test]
fn files_are_merged_by_time() {
    let csv = format!("ts,n\n{},b\n2026-01-01 00:00:03,c\n", START / 1000);
    let folder = Folder::with_class(TRACER).file("a.jsonl", at(&[0, 2, YEAR, 4])).file("b.csv", csv);
    let outcome = folder.run("run app.js a.jsonl b.csv", "").says("a.jsonl:3: the stray").says("0 late");
    assert_eq!(outcome.column("r"), json!([[0, 0], ["b", 0], [1, 2], [2, 2], ["c", 3], [3, 4]]));
}

#[test]
fn sorting_and_delaying() {
    let (folder, input) = (Folder::with_class(TRACER), at(&[5, 3, 5, 9, 1]));
    folder
        .run("run app.js", &input)
        .exits(0)
        .says("2 events came late, by up to 8s, the first at <stdin>:2")
        .says("--sort");
    assert_eq!(
        folder.run("run app.js --sort", &input).without_warnings().column("r"),
        json!([[4, 1], [1, 3], [0, 5], [2, 5], [3, 9]])
    );
    assert_eq!(
        folder.run("run app.js --max-delay 2s", &input).says("1 late").column("r"),
        json!([[1, 3], [0, 5], [2, 5], [4, 5], [3, 9]])
    );
}

#[test]
fn only_an_app_that_needs_no_clock_runs_without_one() {
    let input = r#"{"when":"2026-01-01T00:00:00Z"}"#;
    assert_eq!(
        run_class("onEvent(e, ctx) { ctx.publish('R'); }", input).without_warnings().column("time"),
        json!(["1970-01-01T00:00:00.000Z"])
    );
    run_class(TRACER, input).exits(2).says("--time FIELD: it could be `when`");
    run_class("onEvent(e, ctx) { ctx.setValidity({ timeout: '1m' }); }", input).exits(2).says("--time");
    Folder::with_class(TRACER).run("run app.js --time wen", input).exits(2).says("did you mean `when`?");
    run_class(TRACER, numbered(1) + "{}\n{\"time\":\"soon\"}\n")
        .exits(1)
        .says("<stdin>:2: the event has no time")
        .says("<stdin>:3: `time` is \"soon\"");
}

#[test]
fn every_unit_and_spelling_gives_the_same_instant() {
    let folder = Folder::with_class("onEvent(e, ctx) { ctx.publish('R', { t: ctx.eventTime }); }");
    for (input, options) in [
        ("TimeStamp\n1767225600.147", ""),
        ("TS\n1767225600147", ""),
        ("time\n1767225600147999", ""),
        ("time\n1767225600147000001", ""),
        ("time\n2026-01-01T01:00:00.147+01:00", ""),
        ("{\"time\":\"1767225600147\"}", ""),
        ("time\n46023.0000017014", " --time-unit days"),
        ("Date,Time\n2026-01-01,00:00:00.147", ""),
        ("time\n20260101000000147", " --time-format %Y%m%d%H%M%S%3f"),
        ("day,at\n01/01/2026,00:00:00.147", " --time day+at"),
        ("time\n26|001|00:00:00.147", " --time-format %y|%j|%T%.f --delimiter ,"),
    ] {
        assert_eq!(
            folder.run(&format!("run app.js{options}"), input).without_warnings().column("t"),
            json!([START + 147]),
            "{input}"
        );
    }
    assert_eq!(folder.run("run app.js", "time\n02/01/2026\n13/01/2026").column("t")[0], START + 86_400_000);
    assert_eq!(folder.run("run app.js", "time\n0\n1500").says("--time-unit").column("t"), json!([0, 1500]));
    let relative = folder.run("run app.js", "time\n0\n60000\n172800000").says("--time-unit");
    assert_eq!(relative.column("t"), json!([0, 60_000, 172_800_000]));
    let timed = Folder::with_class(TRACER);
    for compact in ["20260131", "2026013112", "202601311205", "260131120559", "20260131120559123"] {
        let input = format!("time\n{compact}");
        let refusal = timed.run("run app.js", &input).exits(2).stderr;
        let format = refusal.split(' ').find(|word| word.starts_with('%')).unwrap();
        let outcome = folder.run(&format!("run app.js --time-format {format}"), &input);
        assert!(outcome.stdout.contains("2026-01-31"), "{compact}: {outcome:?}");
    }
    timed.run("run app.js", "time\n02/01/2026\n03/01/2026").exits(2).says("--date-order");
    timed.run("run app.js", "time\n46023.5").exits(2).says("--time-unit days");
}

#[test]
fn standard_input_is_worked_off_as_it_arrives() {
    let folder = Folder::with_class("static key = 'n'; onEvent(e, ctx) { ctx.publish('R', { n: e.n }); }");
    for (header, record) in [
        ("", "{\"n\":#}\n"),
        ("n,x\n", "#,y\n"),
        ("[", "{\"n\":#},\n"),
        ("<events>\n", "<event n='#'/>\n"),
        ("", "<e><n>#</n></e>\n"),
    ] {
        let mut command = binary();
        command.current_dir(folder.0.path()).args(["run", "app.js", "--threads", "2"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        write!(stdin, "{header}").unwrap();
        for n in 0..4 {
            write!(stdin, "{}", record.replace('#', &n.to_string())).unwrap();
            assert!(
                lines.recv_timeout(Duration::from_secs(30)).expect(record).ends_with(&format!("\"n\":{n}}}"))
            );
        }
        drop(stdin);
        child.wait().unwrap();
    }
}
