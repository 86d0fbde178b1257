//! Refrigerated vehicles that load, report and deliver, and now and then have trouble.

use std::fmt::Write;

use eventlets_model::Millis;
use eventlets_model::time::format_instant;
use fastrand::Rng;

const MINUTE: Millis = 60_000;
const REPORT_EVERY: Millis = 5_000;
const SHIPMENTS_ON_BOARD: usize = 3;
const COLD: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    OpenDoor,
    BrokenCooling,
    SilentSensor,
}

struct Vehicle {
    id: String,
    temp: f64,
    next_report: Millis,
    /// Each with when it is delivered.
    shipments: Vec<(u64, Millis)>,
    /// With when it ends.
    trouble: Option<(Trouble, Millis)>,
}

pub(super) struct Fleet {
    vehicles: Vec<Vehicle>,
    last_shipment: u64,
    next_garbled: Millis,
    random: Rng,
}

impl Fleet {
    pub fn new(size: u16, start: Millis) -> Self {
        let mut random = Rng::with_seed(7);
        let vehicle = |number: u16| Vehicle {
            id: format!("V-{:03}", number + 1),
            temp: COLD + random.f64(),
            next_report: start + random.i64(0..REPORT_EVERY),
            shipments: Vec::new(),
            // However small the fleet, there is something to see.
            trouble: (number == 0).then_some((Trouble::BrokenCooling, start + 14 * MINUTE)),
        };
        Self {
            vehicles: (0..size).map(vehicle).collect(),
            last_shipment: 1000,
            next_garbled: start + 5 * MINUTE,
            random,
        }
    }

    /// Appends the events that are due by `now`, as JSON Lines.
    pub fn run_until(&mut self, now: Millis, lines: &mut String) {
        let (time, random) = (format_instant(now), &mut self.random);
        for vehicle in self.vehicles.iter_mut().filter(|vehicle| vehicle.next_report <= now) {
            vehicle.next_report += REPORT_EVERY;
            vehicle.live(now, random);
            let mut emit = |kind: &str, rest: String| {
                let _ = writeln!(
                    lines,
                    r#"{{"type":"{kind}","time":"{time}","vehicleID":"{}",{rest}}}"#,
                    vehicle.id
                );
            };
            for (number, _) in vehicle.shipments.extract_if(.., |(_, due)| *due <= now) {
                emit("Delivered", format!(r#""shipmentID":"S-{number}""#));
            }
            while vehicle.shipments.len() < SHIPMENTS_ON_BOARD {
                self.last_shipment += 1;
                vehicle.shipments.push((self.last_shipment, now + random.i64(8 * MINUTE..45 * MINUTE)));
                emit("Loaded", format!(r#""shipmentID":"S-{}""#, self.last_shipment));
            }
            if !matches!(vehicle.trouble, Some((Trouble::SilentSensor, _))) {
                emit("VehicleReading", format!(r#""temp":{:.1}"#, vehicle.temp));
            }
        }
        if self.next_garbled <= now {
            self.next_garbled += 12 * MINUTE;
            let _ = writeln!(
                lines,
                r#"{{"type":"VehicleReading","time":"{time}","vehicleID":"V-001","temp":ERR}}"#
            );
        }
    }
}

impl Vehicle {
    /// One period between reports.
    fn live(&mut self, now: Millis, random: &mut Rng) {
        let mut new_trouble = || match random.u32(0..3000) {
            0..8 => Some((Trouble::OpenDoor, now + MINUTE)),
            8 => Some((Trouble::BrokenCooling, now + 12 * MINUTE)),
            9 => Some((Trouble::SilentSensor, now + 7 * MINUTE)),
            _ => None,
        };
        self.trouble = self.trouble.filter(|(_, end)| *end > now).or_else(&mut new_trouble);
        let (towards, pace) = match self.trouble {
            Some((Trouble::OpenDoor, _)) => (14.0, 0.06),
            Some((Trouble::BrokenCooling, _)) => (16.0, 0.012),
            _ => (COLD, 0.05),
        };
        self.temp += (towards - self.temp) * pace + (random.f64() - 0.5) * 0.25;
    }
}
