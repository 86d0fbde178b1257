//! A day of trips through a toll zone, as its cameras see them. Some exits are missed.

use eventlets_model::time::format_instant;

use crate::{START, by_time};

const MINUTE: i64 = 60_000;

pub fn files() -> [(&'static str, String); 2] {
    let mut rng = fastrand::Rng::with_seed(3);
    let (mut events, mut register) = (Vec::new(), "plate,category\n".to_owned());
    for number in 1..=8 {
        let plate = format!("EV-{:03}", number * 37);
        if number != 5 {
            register += &format!("{plate},{}\n", ["car", "truck", "electric", "car"][number % 4]);
        }
        let mut time = START + rng.i64(5 * 60..9 * 60) * MINUTE;
        for _ in 0..rng.u8(1..=3) {
            let mut gates = vec![("Entry", "ring")];
            gates.extend((0..rng.u8(..4)).map(|_| ("Detection", if rng.bool() { "ring" } else { "centre" })));
            gates.extend((rng.u8(..5) > 0).then_some(("Exit", "ring")));
            for (kind, zone) in gates {
                time += rng.i64(2..15) * MINUTE;
                events.push((time, format!("{kind},{},{plate},{zone}", format_instant(time))));
            }
            time += rng.i64(3 * 60..5 * 60) * MINUTE;
        }
    }
    [
        ("tolls/input.csv", format!("type,time,plate,zone\n{}", by_time(events))),
        ("tolls/tables/vehicles.csv", register),
    ]
}
