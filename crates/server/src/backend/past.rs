//! What is had from the stored past. All of it blocks.

use std::io::Write;
use std::sync::Arc;

use eventlets_engine::{Answer, App, Ask};
use eventlets_node::{Comparison, Past, Timeline, logged_replies};

use super::{Backend, Result};
use crate::problem::Problem;

impl Backend {
    pub fn trace(&self, past: &Past<'_>, eventlet: &str, key: &str, limit: usize) -> Result<Timeline> {
        Ok(match self {
            Self::Local(local) => past.trace(&local.folder, eventlet, key, limit)?,
            Self::Cluster(cluster) => cluster.trace(past, eventlet, key, limit)?,
        })
    }

    pub fn replay(&self, past: &Past<'_>, app: Arc<App>, limit: usize) -> Result<Comparison> {
        match self {
            Self::Local(local) => past.replay(&local.folder, app, limit)?.map_err(Problem::conflict),
            Self::Cluster(cluster) => Ok(cluster.replay(past, app, limit)?),
        }
    }

    /// Hands `visit` every logged reply and row, until that says `false`.
    pub fn replies(&self, visit: &mut dyn FnMut(Ask, Answer) -> bool) -> Result<()> {
        match self {
            Self::Local(local) => Ok(logged_replies(local.folder.log(), local.folder.log().start(), visit)?),
            Self::Cluster(cluster) => Ok(cluster.replies(visit)?),
        }
    }

    pub fn backup(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Local(local) => Ok(local.folder.backup(out)?),
            Self::Cluster(cluster) => Ok(cluster.backup(out)?),
        }
    }
}
