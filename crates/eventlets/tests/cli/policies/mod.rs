//! Policies, from their text to their actions.

mod vessels;
pub mod walks;

use serde_json::json;

use crate::support::{Folder, Outcome, events, repository};

/// A folder whose `app` is the visitors example.
pub fn visitors() -> Folder {
    ["visitors.dpl", "eventlets.toml", "tables/persons.csv", "tables/rooms.csv"].iter().fold(
        Folder::new(),
        |folder, name| {
            let text = std::fs::read(repository().join("examples/visitors").join(name)).unwrap();
            folder.file(&format!("app/{name}"), text)
        },
    )
}

/// One a second.
pub fn positions(first_second: i64, list: &[(&str, f64, f64)]) -> String {
    let members = |(person, x, y): &(&str, f64, f64)| {
        format!(r#""type":"Position","person":"{person}","x":{x},"y":{y}"#)
    };
    events((first_second..).zip(list.iter().map(members)))
}

fn run(more_model: &str, policy: &str, input: &str) -> Outcome {
    let folder = visitors();
    let model = folder.read("app/eventlets.toml") + more_model;
    folder
        .file("app/eventlets.toml", model)
        .file("app/visitors.dpl", policy)
        .file(
            "app/tables/zones.csv",
            "id,outline\nring,\"POLYGON ((0 0, 9 0, 9 9, 0 9), (3 3, 6 3, 6 6, 3 6))\"\n",
        )
        .file("app/lib/f.js", "export const isNorth = (left, right, metres) => left.y - right.y >= metres;")
        .run("run app", input)
}

#[test]
fn mistakes_are_told_in_plain_words_at_their_place() {
    for (policy, place, said) in [
        (
            "IF person with attribute stauts = 'x' THEN go",
            "1:26",
            "person has no attribute 'stauts'; did you mean 'status'?",
        ),
        ("IF persn IS INSIDE room THEN go", "1:4", "did you mean 'person'?"),
        ("IF person\nIS INSID room THEN go", "2:4", "did you mean 'inside'?"),
        ("IF person A IS WITHIN 5 of person THEN go", "1:23", "needs a length with its unit"),
        ("IF person A IS WITHIN 5kg of person THEN go", "1:23", "is a mass"),
        ("IF room IS INSIDE person THEN go", "1:12", "does not say where a room is"),
        ("IF X IS INSIDE room THEN go", "1:4", "does not say what X is"),
        ("IF (person IS INSIDE room THEN go", "1:4", "never closed"),
        ("IF person IS INSIDE room", "1:25", "add THEN"),
        ("IF person IS INSIDE room THEN go ELSE stay", "1:34", "write a second policy"),
        ("IF person IS INSIDE room THEN go if room THEN stay", "1:34", "a line of its own"),
        ("IF person IS INSIDE room FOR 5 minutes THEN go", "1:26", "cannot wait FOR a time"),
        ("IF person IS INSIDE lab THEN go", "1:21", "room with attribute id = 'lab'"),
        ("IF person with status = 'guest' OR status = 'x' THEN go", "1:36", "say whose 'status' this is"),
        ("IF person IS WITHIN -5m of room THEN go", "1:14", "cannot be below zero"),
    ] {
        run("", policy, "").exits(2).says(said).says(&format!("visitors.dpl:{place}"));
    }
}

#[test]
fn the_comparisons_of_a_party_are_bounded() {
    let policy = |count: usize| {
        let comparisons = Vec::from_iter((0..count).map(|n| format!("pulse > {n}")));
        format!("IF patient with attribute {} THEN go", comparisons.join(", "))
    };
    let model = "[concepts.patient]\nkey = 'id'\ndynamic.pulse = {}";
    let input = events([(0, r#""id":1,"pulse":63"#), (0, r#""id":2,"pulse":64"#)]);
    assert_eq!(run(model, &policy(64), &input).exits(0).column("action"), json!(["go"]));
    run(model, &policy(1200), "").exits(2).says("at most 64 comparisons");
}

#[test]
fn no_part_of_a_policy_makes_it_panic() {
    let text = visitors().read("app/visitors.dpl");
    let words: Vec<_> = text.split_whitespace().collect();
    let folder = (0..words.len()).fold(visitors(), |folder, index| {
        let (head, tail) = (words[..index].join(" "), words[index + 1..].join(" "));
        folder
            .file(&format!("app/without{index}.dpl"), format!("{head} {tail}"))
            .file(&format!("app/upto{index}.dpl"), head)
    });
    folder.run("check app", "").exits(2).says("upto3.dpl:1:");
}

#[test]
fn a_polygon_has_holes_and_a_point_can_be_near_it() {
    let zones = "[concepts.zone]\ntable = 'zones'\nstatic.area = { polygon = 'outline' }";
    let input =
        positions(0, &[("ada", 4.0, 4.0), ("ben", 1.0, 1.0), ("gus", 11.0, 4.0), ("gina", 12.5, 4.0)]);
    let who = |condition: &str| {
        run(zones, &format!("IF person A {condition} zone THEN go"), &input).exits(0).column("A")
    };
    assert_eq!(who("IS INSIDE"), json!(["ben"]));
    assert_eq!(who("IS NOT INSIDE"), json!(["ada", "gus", "gina"]));
    assert_eq!(who("IS WITHIN 10 ft of"), json!(["ada", "ben", "gus"]));
}

#[test]
fn a_relationship_can_be_a_function_with_a_parameter() {
    let north = "[[relationships]]\nname = 'north by'\nleft = 'person.position'\nright = 'person.position'\n\
                 function = 'lib/f.js#isNorth'\nparameter = 'm'\n";
    let input = positions(0, &[("ada", 0.0, 0.0), ("ben", 0.0, 2.0), ("gus", 0.0, 4.0), ("gina", 0.0, 90.0)]);
    let policy = "IF person A IS NORTH BY 300cm OF person B THEN go";
    assert_eq!(run(north, policy, &input).exits(0).column("A"), json!(["gus", "gina", "gina", "gina"]));
    let near = run(&format!("{north}reach = '50m'"), policy, &input).exits(0);
    assert_eq!((near.column("A"), near.column("B")), (json!(["gus"]), json!(["ada"])));
}

#[test]
fn a_policy_can_delete_itself() {
    let input = positions(0, &[("ada", 1.0, 1.0), ("ben", 1.0, 1.0)]);
    let outcome = run("", "IF person A IS INSIDE room THEN greet, delete policy", &input).exits(0);
    assert_eq!(
        (outcome.column("action"), outcome.column("A")),
        (json!(["greet", "delete policy"]), json!(["ada", "ada"]))
    );
}

#[test]
fn opposite_actions_are_flagged_unless_their_conditions_exclude_each_other() {
    let model = "[concepts.office]\nkey = 'id'\ndynamic.temp = { unit = '°C' }\n\
                 [actions]\n'open window' = { opposite = 'close window' }";
    let both = |limit: &str| {
        format!(
            "POLICY hot IF office R with attribute temp > 26 THEN open window\n\
             POLICY cold IF office R with attribute temp < {limit} THEN close window"
        )
    };
    let input = events([(0, r#""id":1,"temp":27"#)]);
    assert_eq!(run(model, &both("70 °F"), &input).without_warnings().column("policy"), json!(["hot"]));
    run(model, &both("90 °F"), &input).exits(0).says("warning").says("open window").says("close window");
}

#[test]
fn explain_shows_the_tree_the_components_and_the_conversions() {
    let printed = visitors().run("explain app", "").without_warnings().stdout;
    for part in
        ["├─ AND", "query component visitors.person", "correlation component visitors", "r, theta → x, y"]
    {
        assert!(printed.contains(part), "{part} is not in:\n{printed}");
    }
}

#[test]
fn a_value_that_the_table_lacks_or_spells_in_two_ways_gets_a_warning() {
    run("", "IF person with attribute status = 'gest' THEN go", "").exits(0).says("did you mean 'guest'?");
    let folder = visitors().file("app/tables/persons.csv", "id,status\na,guest\nb,Guest.\nc,employee\n");
    folder
        .run("check app", "")
        .exits(0)
        .says("also has the status 'Guest.', which does not count as 'guest'");
}

#[test]
fn articles_are_passed_over_and_a_number_sign_is_no_comment() {
    let outcome =
        run("", "IF a person A IS INSIDE the room THEN call #5 # soon", &positions(0, &[("ada", 1.0, 1.0)]));
    assert_eq!(outcome.without_warnings().column("action"), json!(["call #5"]));
}

#[test]
fn what_can_never_hold_or_never_comes_gets_a_warning() {
    run("", "IF person with status > 5 THEN go", "").exits(0).says("never a number");
    run("", "IF person with status = 'guest' AND status = 'employee' THEN go", "").exits(0).says("at once");
    let sink = "[sinks.siren]\nwebhook = 'http://127.0.0.1:1'\nsecret_env = 'S'\nactions = ['sound alrm']";
    let outcome = run(sink, "IF person IS INSIDE room THEN sound alarm, log", "").exits(0);
    let outcome = outcome.says("no policy has the action `sound alrm`; did you mean `sound alarm`?");
    assert!(!outcome.stderr.contains("visitors.dpl"), "{}", outcome.stderr);
}

#[test]
fn one_event_about_two_concepts_is_one_change() {
    let model = "[concepts.truck]\nkey = 'truck'\ndynamic.at = { point = ['x', 'y'], event = 'Move' }\n\
                 [concepts.box]\nkey = 'box'\ndynamic.at = { point = ['x', 'y'], event = 'Move' }";
    let both = |x| format!(r#""type":"Move","truck":"t","box":"b","x":{x},"y":0"#);
    let input = events([
        (0, both(0)),
        (1, both(100)),
        (2, both(200)),
        (3, r#""type":"Move","truck":"t","x":0,"y":0"#.into()),
    ]);
    let times = |is: &str| {
        run(model, &format!("IF box B {is} WITHIN 5m of truck THEN go"), &input).exits(0).column("time")
    };
    assert_eq!(times("IS"), json!(["2026-01-01T00:00:00.000Z"]));
    assert_eq!(times("IS NOT"), json!(["2026-01-01T00:00:03.000Z"]));
}

#[test]
fn the_model_reads_events_in_the_units_of_their_root() {
    let model = |key: &str, unit: &str| {
        format!(
            "[contexts.us]\ntypes.Air = {{ office = 'text', temp = '°F', x = 'ft', y = 'ft' }}\n[concepts.office]\nkey = '{key}'\n\
             dynamic.temp = {{ event = 'Air'{unit} }}\ndynamic.at = {{ event = 'Air', point = ['x', 'y'] }}"
        )
    };
    let air = |office, temp| format!(r#""type":"Air","office":"{office}","temp":{temp},"x":100,"y":10"#);
    let input = events([(0, air("mild", 70)), (1, air("hot", 90))]);
    let policy = "IF office O with attribute temp > 26 °C IS INSIDE room with attribute id = 'lab' THEN go";
    for unit in ["", ", unit = '°C'"] {
        assert_eq!(
            run(&model("office", unit), policy, &input).without_warnings().column("O"),
            json!(["hot"])
        );
    }
    run(&model("office", ", unit = 'kg'"), policy, "").exits(2).says("the root context has `temp` in °F");
    run(&model("ofice", ""), policy, "").exits(0).says("has no `ofice`; did you mean `office`?");
}

#[test]
fn events_that_their_context_cannot_place_are_not_passed_over() {
    let twice = "[contexts.a]\nmappings.Fix = 'Position'\n[contexts.b]\nmappings.Fix = 'Position'";
    run(twice, "IF person IS INSIDE room THEN go", "").exits(0).says("a and b both map `Fix`");
    let sighting = events([(0, r#""type":"Sighting","camera":"cam1","face":"gina","x":30,"y":5"#)]);
    visitors().run("run app", sighting).exits(1).says("has neither `r` nor `theta`");
}

#[test]
fn two_aliases_are_two_entities_even_if_no_condition_relates_them() {
    let policy = "IF person A IS WITHIN 5m OF person B AND A IS WITHIN 5m OF person C THEN go";
    let input = positions(0, &[("ada", 0.0, 0.0), ("ben", 0.0, 4.0), ("gus", 0.0, 8.0)]);
    let outcome = run("", policy, &input).exits(0);
    let expected = [json!(["ben", "ben"]), json!(["ada", "gus"]), json!(["gus", "ada"])];
    assert_eq!(["A", "B", "C"].map(|alias| outcome.column(alias)), expected);
}
