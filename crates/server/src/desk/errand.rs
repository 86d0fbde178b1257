//! What a node of a cluster asks of the one that has the desk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use eventlets_node::{decode, encoded};
use eventlets_registry::{Binding, Invocation};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Desk;
use crate::problem::Problem;
use crate::shared::Shared;

const PATIENCE: Duration = Duration::from_secs(20);

/// A request or a response.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Message {
    pub status: u16,
    pub headers: Vec<(String, ByteBuf)>,
    pub body: ByteBuf,
}

/// Nodes of different versions exchange these, so variants are only ever appended.
#[derive(Serialize, Deserialize)]
pub(crate) enum Errand {
    Request {
        operation: String,
        token: Option<String>,
        path: Vec<String>,
        query: Vec<(String, String)>,
        message: Message,
    },
    /// The answer's body is a [`Bound`](eventlets_registry::Bound).
    Bind {
        binding: String,
        tried: Vec<u64>,
    },
    Report(Invocation),
    SaveSubscriptions,
}

/// `None` if the desk is not open there, so that nothing has been done.
type Answer = Option<Result<Message, (u16, String)>>;

/// Waits for the desk to open somewhere.
pub(crate) struct Patience(Instant);

impl Patience {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub async fn wait(&self, shared: &Shared) -> Result<(), Problem> {
        if shared.ending.is_stopping() {
            return Err(shared.ending.problem());
        }
        if self.0.elapsed() > PATIENCE {
            return Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the registry and the subscriptions are not open; the server's log says why",
            ));
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok(())
    }
}

impl Errand {
    async fn run_at(&self, desk: &Desk) -> Result<Message, Problem> {
        match self {
            Self::Request { .. } => crate::api::answer_errand(&desk.shared, self).await,
            Self::Bind { binding, tried } => {
                let bound =
                    desk.with_registry(|registry| registry.bind(&Binding::parse(binding)?, tried)).await?;
                Ok(Message {
                    body: serde_json::to_vec(&bound).map_err(Problem::internal)?.into(),
                    ..Message::default()
                })
            }
            Self::SaveSubscriptions => desk.subscriptions.save().await.map(|()| Message::default()),
            Self::Report(invocation) => {
                desk.with_registry(|registry| {
                    registry.note_invocation(invocation);
                    Ok(Message::default())
                })
                .await
            }
        }
    }

    /// One attempt on another node. `None` if nothing has been done.
    pub async fn send(&self, shared: &Shared) -> Result<Option<Message>, Problem> {
        let Some(cluster) = shared.cluster() else { return Ok(None) };
        let answer: Answer =
            decode(&cluster.send_errand(encoded(self)).await?, || "the answer of another node".to_owned())?;
        answer.transpose().map_err(|(status, detail)| {
            Problem::new(StatusCode::from_u16(status).unwrap_or_default(), detail)
        })
    }

    /// Wherever the desk is.
    pub async fn run(&self, shared: &Shared) -> Result<Message, Problem> {
        let patience = Patience::new();
        loop {
            if let Some(desk) = shared.office.desk() {
                return self.run_at(&desk).await;
            }
            if let Some(answer) = self.send(shared).await? {
                return Ok(answer);
            }
            patience.wait(shared).await?;
        }
    }
}

pub(crate) async fn run_errand(shared: Option<Arc<Shared>>, errand: Vec<u8>) -> Vec<u8> {
    let answer: Answer = match shared.and_then(|shared| shared.office.desk()) {
        Some(desk) => {
            let run = async {
                decode::<Errand>(&errand, || "the errand of another node".to_owned())?.run_at(&desk).await
            };
            Some(run.await.map_err(|problem| (problem.status.as_u16(), problem.detail)))
        }
        None => None,
    };
    encoded(&answer)
}
