//! Producers and eventlets that disagree on names, units and coordinates.

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, events};

pub const PLANT: &str = r#"
[contexts.plant]
types.Reading = { sensor = "text", temp = "°C", at = "Point", floor = "number" }
types.Point = { x = "m", y = "m" }
"#;

pub const US: &str = r#"
[contexts.us]
mappings = { TempReport = "Reading" }
rules = [{ pattern = "Reading.sensor", name = "device" }, { pattern = "°C", name = "data.degrees", unit = "°F" }]
"#;

const ECHO: &str = r#"onEvent({ type, time, ...seen }, ctx) { if (type !== "Seen") ctx.publish("Seen", { as: type, seen }); }"#;

fn run(members: &str, settings: &str, input: &[&str]) -> Outcome {
    Folder::with_class(members)
        .file("eventlets.toml", format!("{PLANT}{US}{settings}"))
        .file("tables/poles.csv", "id,x,y,heading,level\np1,10,20,90,3\n")
        .file("lib/f.js", "export const tenth = (raw, event, { bias }) => raw / 10 + bias;")
        .run("run app.js", events((0..).zip(input)))
}

fn seen(settings: &str, event: &str) -> Value {
    run(ECHO, settings, &[event]).exits(0).column("seen")[0].take()
}

#[test]
fn filter_key_and_hook_see_the_subscribers_context() {
    let input = [
        r#""type":"TempReport","device":"a","data":{"degrees":46.4}"#,
        r#""type":"TempReport","device":"a","data":{"degrees":50}"#,
        r#""type":"Reading","sensor":"b","temp":20"#,
    ];
    let in_root = r#"static filter = "type = 'Reading' AND temp > 8"; static key = "sensor";
        onEvent(e, ctx) { ctx.publish("Out", { got: [ctx.key, e.temp] }); }"#;
    assert_eq!(run(in_root, "", &input).exits(0).column("got"), json!([["a", 10], ["b", 20]]));
    let in_us = r#"static context = "us"; static filter = "type = 'TempReport' AND data.degrees > 47"; static key = "device";
        onEvent(e, ctx) { ctx.publish("Out", { got: [ctx.key, e.data.degrees] }); }"#;
    assert_eq!(run(in_us, "", &input).exits(0).column("got"), json!([["a", 50], ["b", 68]]));
}

#[test]
fn what_an_eventlet_publishes_is_in_its_context() {
    let writer = r#"export default class B { static context = "us"; static filter = "type = 'Go'";
        onEvent(e, ctx) { ctx.publish("TempReport", { data: { degrees: 212 } }); } }"#;
    let reader =
        r#"static filter = "type = 'Reading'"; onEvent({ temp }, ctx) { ctx.publish("Out", { temp }); }"#;
    let folder =
        Folder::with_class(reader).file("b.js", writer).file("eventlets.toml", format!("{PLANT}{US}"));
    let outcome = folder.run("run .", events([(0, r#""type":"Go""#)])).exits(0);
    assert_eq!(outcome.column("temp"), json!([null, 100]));
}

#[test]
fn coordinates_and_values_come_from_a_sensors_metadata() {
    let pole = |rule: &str| {
        format!(
            "[contexts.pole]\nrules = [{rule}, {{ pattern = 'Reading.floor', metadata = 'level' }}]\n\
             [producers.poles]\ncontext = 'pole'\ntable = 'poles'\nkey = 'sensor'"
        )
    };
    for (rule, at, expected) in [
        ("{ pattern = 'Point', local = true }", r#"{"x":2,"y":1}"#, [9, 22]),
        ("{ pattern = 'Point', polar = { distance = 'r', angle = 'a' } }", r#"{"r":2,"a":90}"#, [8, 20]),
        (
            "{ pattern = 'Point', polar = { distance = 'r', angle = 'a', unit = 'cm', clockwise = true } }",
            r#"{"r":200,"a":90}"#,
            [12, 20],
        ),
    ] {
        assert_eq!(
            seen(&pole(rule), &format!(r#""type":"Reading","sensor":"p1","at":{at}"#)),
            json!({ "sensor": "p1", "floor": 3, "at": { "x": expected[0], "y": expected[1] } }),
            "{rule}"
        );
    }
}

#[test]
fn a_specialised_context_inherits_and_its_own_rule_wins() {
    let old = "[contexts.old]\nextends = 'us'\nrules = [{ pattern = 'Reading.temp', function = 'lib/f.js#tenth' }]\n\
               [producers.old]\nfilter = 'old = 1'\ncontext = 'old'\nmetadata = { bias = 1 }";
    let converted = seen(old, r#""type":"TempReport","old":1,"device":"a","data":{"degrees":70}"#);
    assert_eq!((&converted["sensor"], &converted["temp"]), (&json!("a"), &json!(8)));
}

#[test]
fn a_value_that_cannot_be_converted_is_a_dead_letter_only_if_it_is_needed() {
    let input = [r#""type":"TempReport","device":"a","data":{"degrees":"hot"}"#];
    run(ECHO, "", &input).exits(1).says("`data.degrees` is \"hot\", and not a number");
    run(&format!("static filter = \"sensor = 'b'\"; {ECHO}"), "", &input).exits(0);
}

#[test]
fn a_wrong_context_is_refused_by_name() {
    for (rules, said) in [
        ("{ pattern = 'Reading.temp', function = 'lib/f.js#tent' }", "tent"),
        ("{ pattern = 'Reading.temp', function = 'nowhere' }", "nowhere"),
        ("{ pattern = 'Reading.temp', unit = 'km' }", "km is a length, but °C is a temperature"),
        (
            "{ pattern = 'Reading.temp', unit = 'K' }, { pattern = 'Reading.temp', unit = '°F' }",
            "tie for Reading.temp",
        ),
        ("{ pattern = 'Reading.temp', name = 'sensor' }", "would both be at `sensor`"),
    ] {
        run(ECHO, &format!("[contexts.bad]\nrules = [{rules}]"), &[])
            .exits(2)
            .says(said)
            .says("eventlets.toml:");
    }
    run(&format!("static context = 'uk'; {ECHO}"), "", &[]).exits(2).says("uk");
}
