use std::time::Duration;

use super::*;

fn table(rows: &str) -> Result<Table, String> {
    Table::read("t.csv", format!("id,event,required,simple_cost,derived_cost,needs\n{rows}").as_bytes())
}

fn plan(table: &Table) -> Result<Plan, String> {
    solve(&Question { table, required: &table.required, horizon: 0.0, time_limit: Duration::MAX })
}

fn random_rows(random: &mut fastrand::Rng, events: usize, rows: usize) -> String {
    let row = |row: usize| {
        let id = if row < events { row } else { random.usize(..events) };
        let simple = if random.u8(..8) == 0 { String::new() } else { random.u8(..100).to_string() };
        let mut all =
            || Vec::from_iter((0..random.usize(1..4)).map(|_| random.usize(..events).to_string())).join(",");
        let needs = [all(), all()][..random.usize(..3)].join(" or ");
        let derived =
            if needs.is_empty() { String::new() } else { (f64::from(random.u8(..40)) / 2.0).to_string() };
        let required = if random.u8(..3) == 0 { "yes" } else { "no" };
        format!("{id},E{id},{required},{simple},{derived},\"{needs}\"\n")
    };
    (0..rows).map(row).collect()
}

/// Tries every order in which events can be produced.
fn brute_force(table: &Table) -> Option<f64> {
    let mut cheapest = vec![f64::INFINITY; 1 << table.ids.len()];
    cheapest[0] = 0.0;
    for set in 0..cheapest.len() {
        for way in table.ways.iter().filter(|way| way.needs.iter().all(|need| set >> need & 1 == 1)) {
            let larger = set | 1 << way.event;
            cheapest[larger] = cheapest[larger].min(cheapest[set] + way.once);
        }
    }
    let complete = (0..cheapest.len()).filter(|set| table.required.iter().all(|event| set >> event & 1 == 1));
    complete.map(|set| cheapest[set]).reduce(f64::min).filter(|cost| cost.is_finite())
}

#[track_caller]
fn assert_sound(table: &Table, plan: &Plan) {
    let mut made = std::collections::BTreeSet::new();
    for _ in &plan.choices {
        for way in plan.choices.values().map(|&way| &table.ways[way]) {
            made.extend(way.needs.iter().all(|need| made.contains(need)).then_some(way.event));
        }
    }
    assert!(plan.is_optimal && made.is_superset(&table.required) && made.len() == plan.choices.len());
    assert_eq!(plan.cost, plan.choices.values().map(|&way| table.ways[way].once).sum::<f64>());
}

#[test]
fn random_tables_agree_with_brute_force() {
    let mut impossible = 0;
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (events, repeats) = (random.usize(2..12), random.usize(..5));
        let rows = random_rows(&mut random, events, events + repeats);
        let table = table(&rows).unwrap();
        let found = plan(&table);
        assert_eq!(found.as_ref().ok().map(|plan| plan.cost), brute_force(&table), "seed {seed}:\n{rows}");
        found.iter().for_each(|plan| assert_sound(&table, plan));
        impossible += usize::from(found.is_err());
    }
    assert!((10..300).contains(&impossible), "{impossible}");
}

#[test]
fn five_hundred_events_are_solved() {
    let rows = random_rows(&mut fastrand::Rng::with_seed(1), 500, 600).replace(",yes,,", ",yes,200,");
    let table = table(&rows).unwrap();
    assert_sound(&table, &plan(&table).unwrap());
}

#[test]
fn a_circle_is_no_derivation() {
    let circle = table("a,A,yes,50,1,b\nb,B,yes,40,1,c\nc,C,no,,1,a\n").unwrap();
    assert_eq!(plan(&circle).unwrap().cost, 41.0);
    let error = plan(&table("a,A,yes,,1,b\nb,B,no,,1,a\n").unwrap()).err().unwrap();
    assert!(error.contains("a A cannot be produced") && error.ends_with("circular: b B"), "{error}");
}

#[test]
fn a_bad_row_is_named() {
    for (rows, expected) in [
        ("1,A,maybe,1,,", "t.csv:2: `required` is \"maybe\""),
        ("1,A,yes,-1,,", "t.csv:2: `simple_cost` is \"-1\""),
        ("1,A,yes,NaN,,", "t.csv:2: `simple_cost` is \"NaN\""),
        ("1,A,yes,1,,\n2,B,no,,1,3", "t.csv:3: it needs `3`"),
        ("1,A,yes,1,2,", "t.csv:2: it has a `derived_cost`"),
        ("1,A,yes,1,2,1 or", "t.csv:2: `needs` is \"1 or\""),
        (",A,yes,1,,", "t.csv:2: the row has no `id`"),
        ("1,A,yes,1,,\n2,B,no,1,1,1,1", "goes in double quotes"),
    ] {
        let error = table(rows).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_need_that_spills_into_the_scenarios_is_warned_of() {
    let rows = "id,event,required,simple_cost,derived_cost,needs,scenarios\n1,A,no,1,,,\n2,B,no,1,,,1\n3,C,yes,9,1,1,2";
    let warnings = Table::read("t.csv", rows.as_bytes()).unwrap().warnings;
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].starts_with("t.csv:4: the scenario `2` is also an id"), "{warnings:?}");
}
