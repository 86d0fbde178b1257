//! Recorded public data and results of other programs, from the folder `shared` beside the checkout.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Folder, repository};

pub fn shared(name: &str) -> Option<(PathBuf, String)> {
    let path = repository().join("../shared").join(name);
    let text = std::fs::read_to_string(&path).ok();
    if text.is_none() {
        // Past the test harness, which would keep it to itself.
        std::io::stderr().write_all(format!("skipped: ../shared/{name} is absent\n").as_bytes()).unwrap();
    }
    Some((path, text?))
}

#[test]
fn selectors_agree_with_activemq() {
    let Some((_, cases)) = shared("conformance/selectors.jsonl") else { return };
    let folder = Folder::new();
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let outcome =
            folder.call(&["filter", "--", case["selector"].as_str().unwrap()], case["event"].to_string());
        let result =
            if outcome.code == 2 { json!("error") } else { json!(outcome.exits(0).rows().len() == 1) };
        assert_eq!(result, case["expected"], "{case}");
    }
}

pub fn civil_ms(text: &str) -> i64 {
    jiff::tz::Offset::UTC.to_timestamp(text.parse().unwrap()).unwrap().as_millisecond()
}

/// Compares the sessions of each key with those worked out from `key_and_time` of each line.
fn check_sessions(
    file: &str,
    key: &str,
    timeout_ms: i64,
    options: &[&str],
    key_and_time: impl Fn(&str) -> Option<(String, i64)>,
) {
    let Some((path, text)) = shared(&format!("data/streams/{file}")) else { return };
    let mut by_key = BTreeMap::<String, Vec<i64>>::new();
    text.lines().filter_map(key_and_time).for_each(|(key, time)| by_key.entry(key).or_default().push(time));
    let end = *by_key.values().flatten().max().unwrap();
    let mut sessions = Vec::new();
    for (key, times) in &by_key {
        for session in times.chunk_by(|earlier, later| later - earlier < timeout_ms) {
            let due = session[session.len() - 1] + timeout_ms;
            sessions.push((due.min(end), due > end, key, session.len()));
        }
    }
    sessions.sort();
    assert!(sessions.iter().filter(|session| !session.1).count() > 5, "{file} has too few timeouts to tell");

    let class = format!(
        "static key = '{key}'; static validity = {{ timeout: {timeout_ms} }}; n = 0; onEvent() {{ this.n++; }}
        onRemove(reason, ctx) {{ ctx.publish('Session', {{ s: [ctx.now, reason === 'end', ctx.keyText, this.n] }}); }}"
    );
    let outcome =
        Folder::with_class(&class).call(&[&["run", "app.js", path.to_str().unwrap()], options].concat(), "");
    assert_eq!(outcome.exits(0).says(" 0 late, 0 keyless").column("s"), json!(sessions));
}

#[test]
fn vessels_that_fall_silent() {
    check_sessions("ais-ny-harbor-2020-06-30.csv", "MMSI", 600_000, &["--time", "BaseDateTime"], |line| {
        let cells: Vec<&str> = line.split(',').collect();
        (cells[3] != "MMSI").then(|| (cells[3].to_owned(), civil_ms(cells[0])))
    });
}

#[test]
fn car_parks() {
    check_sessions("aarhus-parking.csv", "garagecode", 2_700_000, &["--time", "updatetime"], |line| {
        let cells: Vec<&str> = line.split(',').collect();
        (cells[4] != "garagecode").then(|| (cells[4].to_owned(), civil_ms(cells[1])))
    });
}

#[test]
fn aircraft() {
    check_sessions("adsb-messages.jsonl", "icao24", 10_000, &[], |line| {
        let message: Value = serde_json::from_str(line).unwrap();
        let (seconds, rest) = line.strip_prefix("{\"timestamp\":").unwrap().split_once('.').unwrap();
        let millis = format!("{seconds}{:0<3.3}", rest.split(',').next().unwrap());
        Some((message["icao24"].as_str().unwrap().to_owned(), millis.parse().unwrap()))
    });
}

#[test]
fn library_sensors() {
    check_sessions("ulb-library-sensors.txt", "node", 120_000, &["--columns", "time,node"], |line| {
        let cells: Vec<&str> = line.split(' ').collect();
        Some((cells[1].to_owned(), cells[0].parse().unwrap()))
    });
}
