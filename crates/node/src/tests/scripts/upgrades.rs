//! The rules by which a new version takes over an instance's fields.

use eventlets_engine::{Engine, Lineage};

use super::bench::{Bench, Upset, with_each_upset};

const COUNTER: &str = "count = 0; onEvent({ n }) { this.count += n; }";

/// The state after one event and the upgrade, or the refusal, which must have changed nothing.
fn upgrade(old: &str, new: &str) -> Result<String, String> {
    let mut bench = Bench::new(old, Upset::Never);
    bench.send(&[5]);
    let before = bench.state();
    let deployed = bench.deploy(new);
    assert!(deployed.is_ok() || bench.state() == before);
    deployed.map(|()| bench.state())
}

#[test]
fn fields_that_fit_are_carried_over() {
    let nested = "of = { a: 0 }; onEvent({ n }) { this.of.a = n; }";
    let undeclared = "onEvent({ n }) { this.last = n; }";
    for (old, new, state) in [
        (COUNTER, "count = 100; added = 'new';", r#"{"count":5,"added":"new"}"#),
        (COUNTER, "count = null;", r#"{"count":5}"#),
        (nested, "of = { a: 0, b: 1 };", r#"{"of":{"a":5,"b":1}}"#),
        (undeclared, "onEvent() { this.last++; }", r#"{"last":5}"#),
        ("unset; count = 0;", "count = 0;", r#"{"count":0}"#),
        ("onEvent({ n }) { this['k' + n] = n; }", "onEvent() {}", r#"{"k5":5}"#),
        ("a = 0; onEvent() { this.a = 'text'; }", "a = 1;", r#"{"a":"text"}"#),
        (COUNTER, "total = 0; migrate(old) { this.total = old.count; }", r#"{"total":5}"#),
        (COUNTER, "count = ''; migrate(old) { this.count = `${old.count}`; }", r#"{"count":"5"}"#),
        (COUNTER, "migrate(old) { delete old.count; }", "{}"),
    ] {
        assert_eq!(upgrade(old, new).as_deref(), Ok(state), "{new}");
    }
}

#[test]
fn what_would_be_lost_or_misread_is_refused_by_name() {
    let timer = "onEvent(_, ctx) { ctx.setTimer('wake', '1h'); } onTimer() {}";
    for (old, new, refusal) in [
        (COUNTER, "total = 0;", "`count` would be dropped"),
        (COUNTER, "count = [];", "`count` would be misread: it is a number"),
        ("seen = new Set();", "seen = new Map();", "`seen` would be misread: it is a Set"),
        ("of = { a: 0 };", "of = { b: 0 };", "`of.a` would be dropped"),
        ("of = { a: 0 };", "of = { a: '' };", "`of.a` would be misread"),
        (
            "onEvent({ n }) { this.last = n; }",
            "onEvent({ n }) { this.latest = n; }",
            "`last` would be dropped",
        ),
        (COUNTER, "count() {} onEvent() { this.count(); }", "`count` would hide"),
        (COUNTER, "total = 0; migrate(old) {}", "migrate neither reads nor deletes it"),
        (COUNTER, "total = 0; migrate(old) { this.total = old.cuont; }", "leaves `total` as undefined"),
        (COUNTER, "count = 0; async migrate(old) {}", "is not async"),
        (COUNTER, "count = 0; migrate() { throw new Error('no way'); }", "no way"),
        (COUNTER, "count = 0; migrate() { this.f = () => {}; }", "a function"),
        (COUNTER, "count = 0; migrate(_, ctx) { ctx.lookup('rows', 1); }", "cannot call a service or read"),
        (COUNTER, "count = 0; static key = 'n';", "`key` of Subject changes"),
        (timer, "onEvent() {}", "timer `wake` would be dropped"),
    ] {
        let result = upgrade(old, new);
        assert!(result.as_ref().is_err_and(|error| error.contains(refusal)), "{new}: {result:?}");
    }
}

#[test]
fn a_migration_runs_once_and_not_for_a_rollback() {
    let cents = format!("{COUNTER} migrate(old) {{ this.count = old.count * 100; }}");
    with_each_upset(COUNTER, |bench| {
        bench.send(&[5]);
        bench.deploy(&cents).unwrap();
        bench.deploy(&format!("{cents} onRemove() {{}}")).unwrap();
        bench.deploy(&cents.replace("* 100;", "*100 /* It's cents. */ // Now.\n")).unwrap();
        bench.deploy(COUNTER).unwrap();
        bench.roll_back_to(&cents).unwrap();
        assert_eq!(bench.state(), r#"{"count":500}"#);
    });
}

#[test]
fn a_field_that_was_added_sleeps_through_a_rollback() {
    let later = "count = 0; last = 0; onEvent({ n }) { this.count += n; this.last = n; }";
    with_each_upset(later, |bench| {
        bench.send(&[5]);
        bench.roll_back_to(COUNTER).unwrap();
        bench.send(&[1]);
        bench.deploy(later).unwrap();
        assert_eq!(bench.state(), r#"{"count":6,"last":5}"#);
    });
}

#[test]
fn an_instance_whose_state_is_missing_or_damaged_is_refused() {
    let app = Bench::new(COUNTER, Upset::Never).node.engine().app().clone();
    let lineage = Lineage::of(&app.prototypes()[0]);
    let mut engine = Engine::new(app, Default::default(), &Default::default()).unwrap();
    let mut vet = |state: &[u8]| {
        let active = [1, 0, 0, 0, 0, state.len() as u8];
        engine.vet(&lineage, false, "1", &[&active, state].concat())
    };
    for state in [&b""[..], b"J\xff", b"J\x07\0\x01\xff\xff"] {
        assert!(vet(state).unwrap_err().contains("damaged"), "{state:?}");
    }
    assert_eq!(vet(&lineage.outline.initial), Ok(()));
}

#[test]
fn a_generated_eventlet_is_dropped_with_the_deployment_and_not_before() {
    let filter = "static filter = \"type = 'In'\";";
    let guarded = format!("{COUNTER} {filter} static instantiation = {{ once: 'pattern [A -> B]' }};");
    let send = |bench: &mut Bench, kinds: &[&str]| {
        let event = |kind| format!(r#"{{"type":"{kind}","id":1,"n":5}}"#);
        bench.send_events(&Vec::from_iter(kinds.iter().map(event)));
    };
    with_each_upset(&guarded, |bench| {
        send(bench, &["A"]);
        bench.deploy(&format!("{COUNTER} {filter}")).unwrap();
        bench.deploy(&guarded).unwrap();
        send(bench, &["B", "In", "A"]);
        assert_eq!(bench.status(), None);
        bench.crash_while_deploying(&format!("{COUNTER} {filter}"));
        send(bench, &["B", "In"]);
        assert_eq!(bench.state(), r#"{"count":5}"#);
    });
}

#[test]
fn a_migration_that_differs_only_a_little_runs() {
    let migrating = |value: &str| format!("{COUNTER} migrate(old) {{ this.count = old.count + {value}; }}");
    for [first, second] in [["[1,2].length", "[12].length"], [r"/\//.test('') + 2", r"/\//.test('') + 1"]] {
        let mut bench = Bench::new(COUNTER, Upset::Never);
        bench.send(&[5]);
        bench.deploy(&migrating(first)).unwrap();
        bench.deploy(&migrating(second)).unwrap();
        assert_eq!(bench.state(), r#"{"count":8}"#, "{second}");
    }
}
