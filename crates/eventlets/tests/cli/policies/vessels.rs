//! A second domain, on recorded AIS reports, against brute force.

use std::collections::{BTreeMap, BTreeSet};

use crate::recorded::{civil_ms, shared};
use crate::support::{Folder, repository};

#[derive(Clone, Copy)]
struct Report {
    time: i64,
    radians: [f64; 2],
    knots: f64,
}

fn metres_between([lon, lat]: [f64; 2], [other_lon, other_lat]: [f64; 2]) -> f64 {
    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let chord = haversine(lat - other_lat) + lat.cos() * other_lat.cos() * haversine(lon - other_lon);
    2.0 * 6_371_008.8 * chord.sqrt().asin()
}

#[test]
fn fast_vessels_near_slow_ones_are_those_that_brute_force_finds() {
    let Some((path, text)) = shared("data/streams/ais-ny-harbor-2020-06-30.csv") else { return };
    let header: Vec<_> = text.lines().next().unwrap().split(',').collect();
    let report = |line: &'_ str| {
        let cell = |name| line.split(',').nth(header.iter().position(|it| *it == name).unwrap()).unwrap();
        let number = |name| cell(name).parse::<f64>().unwrap();
        let radians = [number("LON"), number("LAT")].map(f64::to_radians);
        (
            cell("MMSI").to_owned(),
            Report { time: civil_ms(cell("BaseDateTime")), radians, knots: number("SOG") },
        )
    };
    let mut reports: Vec<_> = text.lines().skip(1).map(report).collect();
    reports.sort_by_key(|(_, report)| report.time);

    let (mut known, mut before, mut expected) = (BTreeMap::<_, Report>::new(), BTreeSet::new(), Vec::new());
    for (vessel, report) in &reports {
        known.retain(|_, earlier| report.time < earlier.time + 180_000);
        before.retain(|(fast, slow)| known.contains_key(fast) && known.contains_key(slow));
        known.insert(vessel, *report);
        let mut now = BTreeSet::new();
        for (fast, its) in known.iter().filter(|(_, its)| its.knots > 15.0) {
            let is_near = |other: &Report| {
                other.knots * 1.852 < 2.0 && metres_between(its.radians, other.radians) <= 150.0
            };
            now.extend(known.iter().filter(|(_, other)| is_near(other)).map(|(slow, _)| (*fast, *slow)));
        }
        expected.extend(now.difference(&before).map(|(fast, slow)| format!("{fast} {slow}")));
        before = now;
    }
    let app = repository().join("examples/vessels");
    let arguments = ["run", app.to_str().unwrap(), path.to_str().unwrap(), "--time", "BaseDateTime"];
    let rows = Folder::new().call(&arguments, "").without_warnings().rows();
    assert!(expected.len() > 3);
    assert_eq!(rows.iter().map(|row| format!("{} {}", row["A"], row["B"])).collect::<Vec<_>>(), expected);
}
