//! Deploys the app whenever its files change.

use std::sync::Arc;
use std::time::Duration;

use eventlets_node::with_registrations;

use crate::problem::Problem;
use crate::shared::Shared;
use crate::{Files, api};

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// It ends with the runtime.
pub(crate) async fn watch(shared: Arc<Shared>) {
    let (mut last, mut has_failed) = (None, false);
    loop {
        let config = shared.config.clone();
        let look = tokio::task::spawn_blocking(move || config.watch.as_ref().and_then(|look| look.lock()()));
        // A save that changes nothing must not undo a deployment through the API.
        let is_news = |found: &_| has_failed || last.as_ref() != Some(found);
        if let Some(found) = look.await.ok().flatten().filter(is_news) {
            let outcome = match last.insert(found).clone() {
                Ok(files) => deploy(&shared, files).await.map_err(|problem| problem.detail),
                Err(errors) => Err(errors),
            };
            let version = shared.deployed().version;
            match &outcome {
                Ok(false) if has_failed => tracing::info!(version, "the files are those in service again"),
                Ok(_) => {}
                Err(cause) => tracing::error!("not reloaded, so version {version} stays in service: {cause}"),
            }
            has_failed = outcome.is_err();
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// Says whether the files were new.
async fn deploy(shared: &Arc<Shared>, files: Files) -> Result<bool, Problem> {
    let _turn = shared.limits.deployments.acquire().await;
    let current = shared.deployed();
    let files = with_registrations(files, &current.files);
    if files == current.files {
        return Ok(false);
    }
    let (files, loaded) = api::load_app(shared, files).await?;
    loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    shared.deploy(current.version, (files, loaded.app), true, false).await?.map_err(|refusal| {
        Problem::conflict(format!(
            "{refusal}. To do without the state, `eventlets remove EVENTLET --all` and save again"
        ))
    })?;
    Ok(true)
}
