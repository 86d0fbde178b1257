//! Random walks through the site of the visitors example, and the alarms that brute force finds in them.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_model::time::format_instant;
use serde_json::{Value, json};

use super::visitors;
use crate::support::{Folder, START};

const PEOPLE: usize = 14;
const STALE_MS: i64 = 60_000;
/// It does not divide the time to go stale, so no two things happen at once.
const STEP_MS: i64 = 1300;
/// Whether each is restricted, and its corners. The lobby is public.
const ROOMS: [(bool, [f64; 4]); 3] =
    [(false, [10.5, 0.0, 25.0, 20.0]), (true, [25.5, 0.0, 40.0, 10.0]), (false, [25.5, 10.5, 40.0, 20.0])];

type Known = BTreeMap<usize, (i64, [f64; 2])>;

fn is_guest(person: usize) -> bool {
    person.is_multiple_of(2)
}

pub fn app() -> Folder {
    let row = |person| format!("p{person},{}\n", if is_guest(person) { "guest" } else { "employee" });
    visitors()
        .file("app/tables/persons.csv", format!("id,status\n{}", (0..PEOPLE).map(row).collect::<String>()))
}

fn in_breach(known: &Known) -> BTreeSet<usize> {
    let breaches = |&[x, y]: &[f64; 2]| {
        let is_escorted =
            known.iter().any(|(&other, (_, at))| !is_guest(other) && (at[0] - x).hypot(at[1] - y) <= 5.0);
        ROOMS.iter().any(|&(is_restricted, [x1, y1, x2, y2])| {
            (x1..=x2).contains(&x) && (y1..=y2).contains(&y) && (is_restricted || !is_escorted)
        })
    };
    known
        .iter()
        .filter(|(person, (_, at))| is_guest(**person) && breaches(at))
        .map(|(person, _)| *person)
        .collect()
}

/// The events, and the alarms as [`alarms`] gives them.
pub fn walk(seed: u64, steps: i64) -> (Vec<Value>, Vec<String>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut places = [(); PEOPLE].map(|()| [rng.u8(..40), rng.u8(..20)].map(f64::from));
    let (mut events, mut alarms, mut known, mut before) =
        (Vec::new(), Vec::new(), Known::new(), BTreeSet::new());
    let mut judge = |time: i64, known: &Known| {
        let now = in_breach(known);
        alarms.extend(now.difference(&before).map(|person| format!("{} p{person}", format_instant(time))));
        before = now;
    };
    for time in (0..steps).map(|step| START + step * STEP_MS) {
        while let Some((seen, person)) = known
            .iter()
            .map(|(person, (seen, _))| (*seen, *person))
            .min()
            .filter(|(seen, _)| seen + STALE_MS < time)
        {
            known.remove(&person);
            judge(seen + STALE_MS, &known);
        }
        // Some report seldom, and so go stale. Whole metres put some on a border, or just 5 m apart.
        let person = rng.usize(..PEOPLE).min(rng.usize(..PEOPLE + 2));
        for (axis, size) in [40.0, 20.0].into_iter().enumerate() {
            places[person][axis] = (places[person][axis] + f64::from(rng.i8(-4..=4))).clamp(0.0, size);
        }
        let [x, y] = places[person];
        events.push(
            json!({ "type": "Position", "time": time, "person": format!("p{person}"), "x": x, "y": y }),
        );
        known.insert(person, (time, [x, y]));
        judge(time, &known);
    }
    alarms.sort();
    assert!(alarms.len() > 10);
    (events, alarms)
}

pub fn alarms(published: &[Value]) -> Vec<String> {
    let line =
        |event: &Value| format!("{} {}", event["time"].as_str().unwrap(), event["A"].as_str().unwrap());
    let mut lines: Vec<_> = published.iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn they_agree_with_brute_force() {
    for seed in 0..8 {
        let (events, expected) = walk(seed, 1500);
        let input: String = events.iter().map(|event| format!("{event}\n")).collect();
        assert_eq!(alarms(&app().run("run app", input).without_warnings().rows()), expected, "seed {seed}");
    }
}
