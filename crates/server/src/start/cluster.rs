//! Starts a server as a node of a cluster.

use std::sync::Arc;
use std::time::Duration;

use eventlets_cluster::Cluster;
use eventlets_gate::Listener;

use super::{Start, hash_of, listen, settings, warn_if_overtaken};
use crate::ClusterConfig;
use crate::backend::{Backend, ClusterHost};
use crate::shared::Shared;

const LOOK_FOR_DUTIES_EVERY: Duration = Duration::from_millis(50);

fn default_name(url: &str) -> String {
    let system = rustix::system::uname();
    format!("{}:{}", system.nodename().to_string_lossy(), url.rsplit(':').next().unwrap_or_default())
}

pub(super) async fn serve(
    Start { config, access, runtime, ending }: Start,
    options: &ClusterConfig,
    listener: Listener,
) -> eventlets_cluster::Result<()> {
    let (settings, url) = (settings(&config), listener.url().to_string());
    let cluster_config = eventlets_cluster::Config {
        connection: options.connection.clone(),
        partitions: options.partitions,
        replicas: options.replicas,
        clock: config.clock,
        node_name: options.node_name.clone().unwrap_or_else(|| default_name(&url)),
        url,
        data: config.data.clone(),
        given: config.given.as_ref().map(|files| (files.clone(), hash_of(files))),
        accepts_other_binary: config.accepts_other_binary,
        settings: settings.clone(),
        retention: config.retention,
        hook_time: Duration::from_millis(config.hook_time as u64),
        on_stuck: config.on_stuck,
    };
    let (counts, sources, sinks, notices, limits, spare_blocks) = Default::default();
    let host = Arc::new(ClusterHost {
        config: config.clone(),
        counts,
        sources,
        sinks,
        notices,
        shared: Arc::default(),
    });
    let cluster = Cluster::join(cluster_config, host.clone()).await?;
    let shared = Arc::new(Shared {
        config,
        settings,
        id: cluster.id(),
        clock: cluster.clock(),
        access,
        backend: Backend::Cluster(cluster.clone()),
        log: cluster.chronicle(),
        synced: cluster.grown(),
        runtime,
        ending,
        sources: host.sources.clone(),
        sinks: host.sinks.clone(),
        office: Default::default(),
        limits,
        spare_blocks,
        metrics: host.counts.clone(),
    });
    let _ = host.shared.set(shared.clone());
    warn_if_overtaken(&shared.config, &shared.deployed().files, shared.deployed().version);
    let take_up_duties = async {
        while !shared.ending.is_stopping() {
            shared.sources.update(&shared);
            shared.sinks.set(cluster.sinks().into_iter().collect(), &shared);
            tokio::time::sleep(LOOK_FOR_DUTIES_EVERY).await;
        }
    };
    let stay = async {
        tokio::select! {
            stayed = cluster.stay() => stayed.unwrap_or_else(|error| shared.ending.fail(error)),
            () = shared.ending.stopping() => {}
        }
    };
    tokio::join!(listen(listener, &shared), take_up_duties, stay);
    cluster.leave().await;
    Ok(())
}
