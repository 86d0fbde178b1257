//! `GET /v1/cluster`.

use axum::response::IntoResponse;
use eventlets_cluster::{NodeStatus, PartitionStatus};

use super::json::Object;
use super::{Call, Reply};
use crate::problem::Problem;

pub(super) async fn get(call: Call) -> Reply {
    let status = call
        .shared
        .cluster()
        .ok_or_else(|| Problem::not_found("this server is not in a cluster; see --cluster"))?
        .status();
    let node = |node: NodeStatus| {
        Object::new()
            .put("name", node.name)
            .put("url", node.url)
            .put("status", if node.is_draining { "draining" } else { "up" })
            .put("answering", node.is_this)
            .put("partitions", node.partitions)
            .end()
    };
    let partition = |(number, partition): (usize, PartitionStatus)| {
        Object::new()
            .put("partition", number)
            .put("node", partition.node)
            .put("movingTo", partition.moving_to)
            .put("lagBytes", partition.lag_bytes)
            .put("lagMs", partition.lag_ms)
            .end()
    };
    Ok(Object::new()
        .put("name", status.name)
        .put("position", status.position)
        .list("nodes", status.nodes.into_iter().map(node))
        .list("partitions", status.partitions.into_iter().enumerate().map(partition))
        .into_response())
}
