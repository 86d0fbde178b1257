//! Queries across checkpoints.

use eventlets_engine::Command;
use eventlets_model::time::format_instant;
use serde_json::Value;

use super::bench::{Bench, Upset, with_each_upset};

fn agrees(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Object(members), _) => members.iter().all(|(name, value)| agrees(value, &found[name])),
        (Value::Number(one), Value::Number(other)) => {
            (one.as_f64().unwrap() - other.as_f64().unwrap()).abs() < 1e-6
        }
        _ => expected == found,
    }
}

#[test]
fn each_conformance_case_gives_espers_rows_when_restored_after_every_event() {
    let Ok(cases) = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/conformance/epl.jsonl"
    )) else {
        return eprintln!("skipped: there is no folder `shared` beside the checkout");
    };
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let epl = case["query"].as_str().unwrap();
        let [mut rows, restored] = [Upset::Never, Upset::RecoveryFromCheckpoint].map(|upset| {
            let mut bench = Bench::of_statements(epl, upset);
            case["events"].as_array().unwrap().iter().for_each(|event| bench.send_timed(event));
            bench.rows()
        });
        assert_eq!(rows, restored, "{epl}");
        for expected in case["expected"].as_array().unwrap() {
            let (time, mut columns) =
                (format_instant(expected["at"].as_i64().unwrap()), expected["row"].clone());
            columns.as_object_mut().unwrap().retain(|name, _| name != "type" && name != "time");
            let found = rows.iter().position(|row| {
                (row["time"] == time || row["time"] == expected["at"]) && agrees(&columns, row)
            });
            rows.remove(found.unwrap_or_else(|| panic!("{epl} lacks {expected}")));
        }
        assert!(rows.is_empty(), "{epl} also gives {rows:?}");
    }
}

#[test]
fn rows_wait_their_turn_behind_a_call_and_a_pause() {
    let members = r#"static queries = { Pair: "select n from *#length_batch(2)" };
        async onRow({ n }, ctx) { ctx.publish("Out", { v: await ctx.call("echo", n) }); }"#;
    with_each_upset(members, |bench| {
        bench.send(&[1, 2, 3]);
        assert_eq!(bench.requests(), ["1"]);
        bench.reply("1", Ok("10"));
        bench.reply("2", Ok("20"));
        bench.command(Command::Pause);
        bench.send(&[4]);
        assert!(bench.requests().is_empty());
        bench.command(Command::Resume);
        bench.reply("3", Ok("30"));
        bench.reply("4", Ok("40"));
        assert_eq!(bench.published(), ["10", "20", "30", "40"]);
    });
}
