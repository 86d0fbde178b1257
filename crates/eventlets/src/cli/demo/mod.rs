//! `eventlets demo`: the cold-chain example on a server that keeps nothing, fed by a simulated fleet.

mod fleet;

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use eventlets_model::Millis;
use eventlets_model::time::wall_time;

use super::serve::{ServeArgs, serve};
use super::{Stop, terminal};
use fleet::Fleet;

macro_rules! example {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../../../examples/cold-chain/", $name)))
    };
}

const APP: [(&str, &str); 5] = [
    example!("shipment.js"),
    example!("vehicle.js"),
    example!("tables/shipments.csv"),
    example!("tables/vehicles.csv"),
    ("cooling.epl", include_str!("cooling.epl")),
];

/// The fleet starts this long ago, so that there is a history to look at.
const HEAD_START: Millis = 20 * 60_000;
const STEP: Millis = 250;

#[derive(Args)]
pub(super) struct DemoArgs {
    /// A loopback address
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7400")]
    listen: String,
    /// The size of the fleet
    #[arg(long, value_name = "N", default_value = "60", value_parser = clap::value_parser!(u16).range(1..=5000))]
    vehicles: u16,
}

pub(super) fn demo(args: &DemoArgs) -> Result<(), Stop> {
    let folder = tempfile::Builder::new().prefix("eventlets-demo-").tempdir();
    let folder = folder.map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let app = folder.path().join("app");
    std::fs::create_dir_all(app.join("tables"))?;
    APP.iter().try_for_each(|(name, text)| std::fs::write(app.join(name), text))?;

    let options = ["--listen", &args.listen, "--clock", "event", "--retain", "6h", "--retain-size", "512MiB"];
    let arguments = ["serve".into(), app.into(), "--data".into(), folder.path().join("data").into()];
    let serving = ServeArgs::augment_args(clap::Command::new("serve"))
        .try_get_matches_from(arguments.into_iter().chain(options.map(OsString::from)))
        .and_then(|matches| ServeArgs::from_arg_matches(&matches))
        .map_err(|error| error.to_string())?;
    let vehicles = args.vehicles;
    let start_fleet = move |url: &str| {
        let url = url.to_owned();
        std::thread::spawn(move || drive(&url, vehicles));
    };
    serve(&[], serving, Box::new(start_fleet))
}

/// Publishes what the fleet does, until the process ends.
fn drive(url: &str, vehicles: u16) {
    let agent = ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build());
    let (mut time, mut has_caught_up) = (wall_time() - HEAD_START, false);
    let (mut fleet, mut lines) = (Fleet::new(vehicles, time), String::new());
    loop {
        let until = wall_time().min(time + 10_000);
        while time < until {
            time += STEP;
            fleet.run_until(time, &mut lines);
        }
        let request = || {
            let request = agent.post(format!("{url}/v1/events")).content_type("application/x-ndjson");
            request.header("idempotency-key", format!("fleet-{time}"))
        };
        while !lines.is_empty()
            && request().send(&lines).and_then(|reply| reply.into_body().read_to_vec()).is_err()
        {
            std::thread::sleep(Duration::from_secs(1));
        }
        lines.clear();
        if time + STEP >= wall_time() {
            if !std::mem::replace(&mut has_caught_up, true) {
                terminal::say(format!(
                    "\n{vehicles} vehicles are on the road. Open {url}\nCtrl-C stops the demo and deletes its data.\n"
                ));
            }
            std::thread::sleep(Duration::from_millis(STEP as u64));
        }
    }
}
