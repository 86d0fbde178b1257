//! Clusters of the real binary, on real NATS servers.

mod api;
mod connectors;
mod credentials;
mod demonstration;
mod equivalence;
mod faults;
mod formats;
mod joining;
mod moving;
mod nats;
mod registry;

use std::process::Command;

use serde_json::Value;

use super::harness::{Api, Server, wait_for};
use crate::support::{Folder, binary};
pub use nats::Nats;

/// The command for a node whose data folder has its name, with further arguments split at spaces.
fn node(folder: &Folder, nats: &Nats, name: &str, arguments: &str) -> Command {
    let mut command = binary();
    command.current_dir(folder.0.path()).args(["serve", "--listen", "127.0.0.1:0", "--hook-time", "1m"]);
    command
        .args(["--data", name, "--node-name", name, "--cluster", &nats.urls()])
        .args(arguments.split_whitespace());
    command
}

/// Waits until they share the partitions.
fn start_all<const N: usize>(command: impl Fn(&str) -> Command + Sync) -> [Server; N] {
    let command = &command;
    let servers = std::thread::scope(|scope| {
        std::array::from_fn(|index| scope.spawn(move || Server::of(&mut command(&format!("n{index}")))))
            .map(|start| start.join().unwrap())
    });
    await_balance(&servers[0], N);
    servers
}

fn await_balance(api: &Api, nodes: usize) {
    wait_for("the partitions to be shared evenly", || {
        let status: Value = serde_json::from_str(&api.send("GET", "/v1/cluster", "").text).unwrap();
        let (Some(members), Some(partitions)) = (status["nodes"].as_array(), status["partitions"].as_array())
        else {
            return false;
        };
        members.len() == nodes
            && members
                .iter()
                .all(|member| member["partitions"].as_array().unwrap().len() >= partitions.len() / nodes)
            && partitions
                .iter()
                .all(|partition| partition["node"].is_string() && partition["movingTo"].is_null())
    });
}

/// Partitions publish side by side, so events compare as a multiset.
fn sorted(events: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut texts: Vec<_> =
        events.into_iter().map(|event| super::harness::without_ids(event).to_string()).collect();
    texts.sort();
    texts
}
