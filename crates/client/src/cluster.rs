//! `cluster`.

use eventlets_model::time::format_duration;
use serde::Deserialize;

use crate::args::TableArgs;
use crate::request::Request;
use crate::server::Server;
use crate::{Stop, terminal};

#[derive(Deserialize)]
struct Cluster {
    nodes: Vec<Node>,
    partitions: Vec<Partition>,
}

#[derive(Deserialize)]
struct Node {
    name: String,
    url: String,
    status: String,
    partitions: Vec<u16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    partition: u16,
    node: Option<String>,
    moving_to: Option<String>,
    lag_bytes: u64,
    lag_ms: i64,
}

pub(crate) fn show(args: &TableArgs) -> Result<(), Stop> {
    let (server, request) = (Server::new(&args.remote)?, Request::get(&["cluster"]));
    if args.json {
        return server.show(&request);
    }
    let Cluster { nodes, partitions } = server.fetch(&request)?;
    let node = |node: Node| [node.name, node.url, node.status, node.partitions.len().to_string()];
    let partition = |partition: Partition| {
        let owner = partition.node.unwrap_or_else(|| "none".to_owned());
        let place = partition.moving_to.map_or(owner.clone(), |heir| format!("{owner}, moving to {heir}"));
        let lag = match partition.lag_bytes {
            0 => "none".to_owned(),
            bytes => format!("{} KiB, {}", bytes.div_ceil(1024), format_duration(partition.lag_ms)),
        };
        [partition.partition.to_string(), place, lag]
    };
    let mut lines = terminal::table(["NODE", "URL", "STATUS", "PARTITIONS"], nodes.into_iter().map(node));
    lines.push(String::new());
    lines.extend(terminal::table(["PARTITION", "NODE", "LAG"], partitions.into_iter().map(partition)));
    terminal::print_lines(&lines)
}
