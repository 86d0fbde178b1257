//! Two guests on a site with badges and a camera. One strays from her escort, and is later seen in the lab.

use eventlets_model::time::format_instant;

use crate::{START, by_time};

/// A second, and a position.
type Stop = (i64, f64, f64);

/// For each person, where they are at some seconds. They walk straight between those.
const WALKS: [(&str, &[Stop]); 4] = [
    ("ada", &[(0, 3.0, 5.0), (60, 15.0, 5.0), (120, 15.0, 5.0), (180, 22.0, 17.0), (300, 22.0, 17.0)]),
    ("ben", &[(0, 5.0, 15.0), (90, 30.0, 15.0), (150, 32.0, 15.0)]),
    ("gina", &[(0, 2.0, 4.0), (60, 14.0, 4.0), (180, 14.0, 4.0), (220, 5.0, 4.0)]),
    ("gus", &[(0, 4.0, 16.0), (90, 29.0, 16.0), (240, 31.0, 16.0), (300, 5.0, 16.0)]),
];

pub fn files() -> [(&'static str, String); 1] {
    let mut events = Vec::new();
    let mut add = |second: i64, kind: &str, members: String| {
        let time = format_instant(START + 1000 * second);
        events.push((second, format!(r#"{{"type":"{kind}","time":"{time}",{members}}}"#)));
    };
    for (person, stops) in WALKS {
        for &[(start, x, y), (end, next_x, next_y)] in stops.array_windows() {
            for second in (start..end).step_by(10) {
                let share = (second - start) as f64 / (end - start) as f64;
                let (x, y) = (x + share * (next_x - x), y + share * (next_y - y));
                add(second, "Position", format!(r#""person":"{person}","x":{x:.1},"y":{y:.1}"#));
            }
        }
    }
    add(280, "Sighting", r#""camera":"cam1","face":"gina","r":6,"theta":-30"#.to_owned());
    [("visitors/input.jsonl", by_time(events))]
}
