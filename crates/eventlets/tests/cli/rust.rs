//! Eventlets in Rust. The test binary runs itself as their binary.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};
use std::time::Duration;

use eventlets::{App, Context, Error, Event, Eventlet, Expiry, Removal, Result, Spec, Validity};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::queries::{stream, words};
use crate::support::{Folder, Outcome, events, numbered, repository};

#[allow(dead_code)]
#[path = "../../examples/counting.rs"]
mod counting;

/// Keeps every `n`, and fails after keeping some.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Hoarder {
    kept: Vec<i64>,
    by_pair: BTreeMap<(i64, i64), f64>,
}

impl Eventlet for Hoarder {
    fn spec() -> Spec {
        Spec::new("Hoarder")
    }

    fn on_event(&mut self, event: Event, ctx: &mut Context) -> Result {
        let n = event.i64("n").ok_or_else(|| Error::new("no n"))?;
        self.kept.push(n);
        self.by_pair.insert((n, ctx.now()), ctx.random());
        if n % 500 == 499 {
            ctx.publish("Undone", ())?;
            assert!(n < 1000, "too many");
            "x".parse::<i64>()?;
        }
        Ok(())
    }

    fn on_remove(&mut self, _: Removal, ctx: &mut Context) -> Result {
        ctx.publish("Kept", json!({ "n": self.kept, "random": self.by_pair.values().collect::<Vec<_>>() }))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tour;

impl Eventlet for Tour {
    fn spec() -> Spec {
        let filter = std::env::var("TOUR_FILTER").unwrap_or("a IS NOT NULL".into());
        Spec::new("Tour").filter(filter).key("a").key("b").publishes(["Seen"]).recreate(false)
    }

    fn on_instantiation(&mut self, ctx: &mut Context) -> Result {
        ctx.set_timer("soon", Duration::from_secs(1))?;
        ctx.set_validity(Validity::default().timeout("2s"))
    }

    fn on_event(&mut self, event: Event, ctx: &mut Context) -> Result {
        std::thread::sleep(Duration::from_millis(event.i64("sleep").unwrap_or(0) as u64));
        let row = ctx.lookup("names", ctx.key().text())?;
        let by_others = [ctx.lookup("names", event.get("a"))?, ctx.lookup("names", 1.0)?];
        assert_eq!(json!(by_others), json!([row, row]));
        assert!(ctx.lookup("names", ctx.key())?.is_none() && ctx.lookup("names", "1.0")?.is_none());
        ctx.publish(
            "Seen",
            json!({ "what": [ctx.key(), row, event.get("c")], "type": "lost", "time": "kept" }),
        )
    }

    fn on_timer(&mut self, name: &str, ctx: &mut Context) -> Result {
        ctx.publish("Seen", json!({ "what": name }))
    }

    fn on_expiration(&mut self, reason: Expiry, ctx: &mut Context) -> Result {
        ctx.publish("Seen", json!({ "what": reason }))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Asker;

impl Eventlet for Asker {
    fn spec() -> Spec {
        let spec = Spec::new("Asker").key("k").query("Sum", "select sum(v) as s from A#length(2)");
        spec.instantiate_from("pattern [o=Open]", ["o.k"])
            .validity(Validity::default().until("pattern [[2] Stop]"))
    }

    fn on_row(&mut self, row: Event, ctx: &mut Context) -> Result {
        ctx.publish("Out", json!({ "of": row.str("type"), "s": row.i64("s") }))
    }
}

#[test]
#[ignore = "the entry point of the other tests here"]
fn as_binary() {
    let Ok(arguments) = std::env::var("ARGUMENTS") else { return };
    let app = match arguments.split(' ').next() {
        Some("count") => App::new().eventlet::<counting::Count>(),
        Some("hoarder") => App::new().eventlet::<Hoarder>(),
        Some("functions") => App::new()
            .function("double", |value, _, _| Ok(value.as_f64().map(|it| 2.0 * it)))
            .function("equal", |left, right, _| Ok(left.as_f64() == right.as_f64())),
        Some("asker") => App::new().eventlet::<Asker>(),
        _ => App::new().eventlet::<Tour>(),
    };
    println!();
    let code = app.main_with(arguments.split(' '));
    std::process::exit((0..=2).find(|&known| ExitCode::from(known) == code).unwrap().into());
}

/// The first argument names the app.
fn run(folder: &Folder, arguments: &str, env: &[(&str, &str)], stdin: &str) -> Outcome {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "rust::as_binary", "--ignored", "--nocapture"]).current_dir(folder.0.path());
    let mut outcome = Outcome::of(command.env("ARGUMENTS", arguments).envs(env.iter().copied()), stdin);
    outcome.stdout = outcome.stdout.split_inclusive('\n').filter(|line| line.starts_with('{')).collect();
    outcome
}

#[test]
fn the_counting_example_agrees_with_its_twin_in_javascript() {
    let read =
        |name: &str| std::fs::read_to_string(repository().join("examples/counting").join(name)).unwrap();
    for (env, expected) in
        [(&[][..], "expected-count.jsonl"), (&[("COUNT_TIMEOUT", "120s")], "expected-timeout.jsonl")]
    {
        assert_eq!(
            run(&Folder::new(), "count run", env, &read("input.jsonl")).without_warnings().stdout,
            read(expected)
        );
    }
}

#[test]
fn functions_serve_contexts_and_relationships() {
    let settings = r#"
        contexts.root.types.In = { n = "number" }
        contexts.half = { mappings = { Half = "In" }, rules = [{ pattern = "In.n", function = "double" }] }
        concepts.thing = { key = "k", dynamic.n = { event = "In" } }
        relationships = [{ name = "like", left = "thing.n", right = "thing.n", function = "equal" }]"#;
    let folder = Folder::new()
        .file("app/eventlets.toml", settings)
        .file("app/p.dpl", "IF thing A IS LIKE thing THEN go");
    let input = events([(0, r#""type":"In","k":"a","n":3"#), (1, r#""type":"Half","k":"b","n":1.5"#)]);
    assert_eq!(run(&folder, "functions run app", &[], &input).exits(0).column("A"), json!(["a", "b"]));
}

#[test]
fn errors_and_panics_are_undone_in_large_state() {
    let outcome = run(&Folder::new(), "hoarder run", &[], &numbered(1600)).exits(1);
    let outcome = outcome.says("invalid digit").says("panicked: too many").says("3 dead letters");
    assert_eq!(outcome.stderr.matches("tests/cli/rust.rs:").count(), 3, "{}", outcome.stderr);
    let without_failures: String = numbered(1600)
        .lines()
        .filter(|l| !l.ends_with("499}") && !l.ends_with("999}"))
        .map(|l| format!("{l}\n"))
        .collect();
    assert_eq!(outcome.stdout, run(&Folder::new(), "hoarder run", &[], &without_failures).exits(0).stdout);
    assert_eq!(outcome.rows()[0]["n"].as_array().unwrap().len(), 1597);
}

#[test]
fn shares_a_bus_and_tables_with_scripts() {
    let echo = "export default class Echo { static filter = \"type = 'Seen' AND what = 'timeout'\"; onEvent(e, ctx) { ctx.publish('Echo', { what: 'echo' }); } }";
    let folder = Folder::new().file("app/echo.js", echo).file("app/tables/names.csv", "a,name\n1,one\n");
    let input = events([(0, r#""a":1,"b":"x","c":[18446744073709551615]"#), (5, r#""a":1,"b":"x""#)]);
    let outcome = run(&folder, "tour run --app app", &[], &input).exits(0).says("recreate = false");
    assert_eq!(
        outcome.column("what"),
        json!([[[1, "x"], {"a": 1, "name": "one"}, [u64::MAX]], "soon", "timeout", "echo"])
    );
    assert!(outcome.stdout.starts_with(r#"{"type":"Seen","what":"#) && outcome.rows()[0]["time"] == "kept");

    let slow = events([(0, r#""a":1,"b":1,"sleep":600"#)]);
    assert_eq!(
        run(&folder, "tour run --app app --hook-time 100ms", &[], &slow).exits(1).says("time budget").stdout,
        ""
    );
}

#[test]
fn a_bad_spec_points_at_its_line() {
    run(&Folder::new(), "tour check", &[("TOUR_FILTER", "a = = 1")], "")
        .exits(2)
        .says("rust.rs:")
        .says("a = = 1\n        ^");
}

#[test]
fn it_has_queries_and_patterns() {
    let input = stream("0:A:k=a,v=1 1:Open:k=a 2:A:k=a,v=2 3:Stop:k=a 4:A:k=a,v=4 5:Stop:k=a 6:A:k=a,v=8");
    assert_eq!(words(&run(&Folder::new(), "asker run", &[], &input).exits(0)), "2:Sum,2 4:Sum,6");
}
