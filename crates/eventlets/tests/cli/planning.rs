//! `eventlets plan`.

use serde_json::{Value, json};

use crate::support::{Folder, repository};

fn logistics() -> Folder {
    Folder::new().file("t.csv", std::fs::read(repository().join("examples/planning/logistics.csv")).unwrap())
}

fn derived(plan: &Value) -> Value {
    let events = plan["events"].as_array().unwrap().iter();
    events.filter(|it| it["choice"] == "derived").map(|it| json!([it["id"], it["needs"]])).collect()
}

#[test]
fn the_table_of_the_dissertation_costs_180() {
    let folder = logistics();
    let plan = folder.run("plan t.csv --json --scenario env=9,13", "").without_warnings().rows().remove(0);
    assert_eq!(
        (&plan["cost"], &plan["allSimpleCost"], &plan["optimal"]),
        (&json!(180), &json!(190), &json!(true))
    );
    assert_eq!(derived(&plan), json!([[9, [15]], [11, [6]], [13, [15]]]));
    let costs =
        ["OD-TEMP", "FM", "OD-ENV", "env"].map(|name| plan["scenarios"][name]["cost"].as_i64().unwrap());
    assert_eq!(costs, [65, 25, 140, 120]);

    let text = folder.run("plan t.csv --draw g.svg", "").without_warnings().stdout;
    for part in [
        "The cheapest plan costs 180.",
        "alone cost 190, so it saves 10.",
        "Deriving 9 Temperature Violation, 13 Environmental Data, with 15 Temp/Humidity Measurement added, costs 120 instead of 125.",
        "Deriving 11 Capacity Report costs 10 instead of 15.",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(folder.read("g.svg").matches("class=\"used\"").count(), 3);
    folder.run("plan t.csv --draw t.csv", "").exits(2).says("would overwrite");
}

#[test]
fn what_an_app_advertises_is_paid_for() {
    let folder =
        logistics().file("app/a.js", "export default class A { static publishes = ['VehiclePosition']; }");
    let plan = folder.run("plan t.csv --json --app app", "").without_warnings().rows().remove(0);
    assert_eq!((&plan["cost"], &plan["events"][6]["choice"]), (&json!(175), &json!("existing")));
}

#[test]
fn recurring_costs_turn_the_choice_over_a_horizon() {
    let table = "\u{feff}ID;Event;Required;Simple cost;Derived cost;Needs;Simple recurring;Derived recurring\r\n\
        1;<Mileage>;Yes;10;5;2,3;2,5;0\r\n2;Position;no;100;-;;0,1;\r\n3;Map;no;0;;;;\r\n";
    let folder = Folder::new().file("t.csv", table);
    let cost = |horizon| {
        let outcome = folder.run(&format!("plan t.csv --json --draw g.svg --horizon {horizon}"), "");
        outcome.without_warnings().rows()[0]["cost"].clone()
    };
    assert_eq!([cost(12), cost(63)], [json!(40), json!(111.3)]);
    assert!(folder.read("g.svg").contains("&lt;Mileage&gt;"));
    folder.run("plan t.csv", "").exits(0).says("recurring costs are left out");
}

#[test]
fn a_very_long_name_is_printed() {
    let (table, name) = (logistics().read("t.csv"), "x".repeat(70_000));
    let folder = Folder::new().file("t.csv", table.replace("Capacity Report", &name));
    assert!(folder.run("plan t.csv", "").exits(0).stdout.contains(&name));
}
