//! Three refrigerated vehicles for half an hour. V2's cooling fails, and V3's sensor falls silent.

use eventlets_model::time::format_instant;

use crate::{START, by_time};

const MINUTE: i64 = 60_000;

/// Shipment, vehicle, goods, limit in °C, and the minute of delivery.
const SHIPMENTS: [(&str, &str, &str, i32, Option<i64>); 6] = [
    ("S-101", "V1", "vaccines", 8, Some(12)),
    ("S-102", "V1", "cheese", 10, None),
    ("S-201", "V2", "fish", 6, Some(26)),
    ("S-202", "V2", "flowers", 9, Some(28)),
    ("S-203", "V2", "wine", 18, None),
    ("S-301", "V3", "insulin", 8, None),
];

pub fn files() -> [(&'static str, String); 3] {
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut events, mut vehicles) = (Vec::new(), "vehicleID,shipments\n".to_owned());
    for (offset, vehicle) in (0..).zip(["V1", "V2", "V3"]) {
        let load: Vec<&str> =
            SHIPMENTS.iter().filter(|shipment| shipment.1 == vehicle).map(|shipment| shipment.0).collect();
        vehicles += &format!("{vehicle},{}\n", load.join(" "));
        for minute in 0..if vehicle == "V3" { 15 } else { 30 } {
            let warming = if vehicle == "V2" { (minute - 15).max(0) * 5 } else { 0 };
            let (time, temp) =
                (START + minute * MINUTE + offset * 7000, (40 + rng.i64(-5..=5) + warming) as f64 / 10.0);
            let at = format_instant(time);
            events.push((
                time,
                format!(r#"{{"type":"VehicleReading","time":"{at}","vehicleID":"{vehicle}","temp":{temp}}}"#),
            ));
        }
    }
    let mut shipments = "shipmentID,goods,limit\n".to_owned();
    for (shipment, vehicle, goods, limit, delivery) in SHIPMENTS {
        shipments += &format!("{shipment},{goods},{limit}\n");
        events.extend(delivery.map(|minute| START + minute * MINUTE + 30_000).map(|time| {
            let at = format_instant(time);
            (time, format!(r#"{{"type":"Delivered","time":"{at}","vehicleID":"{vehicle}","shipmentID":"{shipment}"}}"#))
        }));
    }
    [
        ("cold-chain/input.jsonl", by_time(events)),
        ("cold-chain/tables/vehicles.csv", vehicles),
        ("cold-chain/tables/shipments.csv", shipments),
    ]
}
