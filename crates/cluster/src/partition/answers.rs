//! Answers queries on a partition's state.

use eventlets_node::{Plan, encoded};
use serde::Serialize;
use tokio::sync::oneshot;

use super::Job;
use super::worker::Worker;
use crate::queries::Query;
use crate::{Error, Result};

fn answer_of<T: Serialize>(result: eventlets_node::Result<T>) -> Vec<u8> {
    encoded(&result.map_err(|error| error.to_string()))
}

impl Worker {
    /// Those whose epoch has been settled. The answers leave once all that they show has been logged.
    pub(super) fn answer_queries(&mut self) -> Result<()> {
        self.waiting.retain(|job| !job.reply.is_closed());
        let (settled, is_at_rest) = (self.replica.progress.settled, self.replica.progress.open.is_none());
        let is_due =
            |job: &mut Job| job.after <= settled && (is_at_rest || !matches!(job.query, Query::Vet { .. }));
        for Job { query, reply, .. } in self.waiting.extract_if(.., is_due).collect::<Vec<_>>() {
            let work = self.prepare(query, &reply)?;
            self.hand_over()?;
            let runtime = self.session.common.runtime.clone();
            self.session
                .outbox
                .after_all(move || drop(runtime.spawn_blocking(move || drop(reply.send(work())))));
        }
        Ok(())
    }

    /// Returns the part of the work that needs only a snapshot.
    fn prepare(
        &mut self,
        query: Query,
        reply: &oneshot::Sender<Vec<u8>>,
    ) -> Result<Box<dyn FnOnce() -> Vec<u8> + Send>> {
        let node = &mut self.replica.node;
        let answer = match query {
            Query::Instances(search) => {
                let (app, view) = (node.engine().app().clone(), node.instances()?);
                return Ok(Box::new(move || answer_of(search.run(&view, &app))));
            }
            Query::Letters(search) => {
                let papers = node.papers();
                return Ok(Box::new(move || answer_of(search.run(&papers))));
            }
            Query::Notes => {
                let notebook = node.notebook();
                return Ok(Box::new(move || answer_of(eventlets_node::notes(&notebook))));
            }
            Query::Peek { eventlet, key } => {
                answer_of(Ok(node.peek(&eventlet, key)?.map(serde_bytes::ByteBuf::from)))
            }
            Query::Letter(id) => answer_of(node.letter(id)),
            Query::Readings => answer_of(Ok(self.counts.readings(node.engine()))),
            Query::Vet { version, files, migrates } => answer_of(self.vet(version, &files, migrates, reply)),
        };
        Ok(Box::new(|| answer))
    }

    /// The inner error is a refusal.
    fn vet(
        &mut self,
        version: u64,
        files: &crate::blobs::Blob,
        migrates: bool,
        reply: &oneshot::Sender<Vec<u8>>,
    ) -> eventlets_node::Result<std::result::Result<Plan, String>> {
        let (repository, name) = (&self.session.common.repository, &self.session.common.config.node_name);
        let app = match repository.serve(version, files, self.kind).and_then(|_| repository.load(files)) {
            Err(Error::Refused(cause)) => return Ok(Err(format!("on the node {name}: {cause}"))),
            loaded => loaded?.1.clone(),
        };
        let mut vetting = match self.replica.node.vet(app, migrates)? {
            Ok(vetting) => vetting,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut go_on = || {
            if reply.is_closed() {
                Err(eventlets_node::Error::Other("it was cancelled".to_owned()))
            } else {
                Ok(())
            }
        };
        Ok(vetting.complete(&mut go_on)?.map(|()| vetting.plan))
    }
}
