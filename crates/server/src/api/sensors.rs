//! Discovery, the queries of drawn patterns, and the notifications of sensors.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use eventlets_connect::Message;
use eventlets_markup::soap::Fault;
use eventlets_node::Idempotency;
use eventlets_notify::notification::{Notified, read_notify};
use eventlets_rdf::{Found, Near, Search, Sensing};
use serde_json::json;

use super::json::Object;
use super::{Call, Reply, soap};
use crate::desk::Desk;
use crate::problem::Problem;
use crate::sources::Gathered;

pub(super) async fn list(call: Call, desk: Arc<Desk>) -> Reply {
    let [observes, at] =
        ["observes", "at"].map(|name| call.text(name).filter(|text| !text.trim().is_empty()));
    let near = call.param("near", |text| Near::parse(text).map_err(str::to_owned))?;
    let (app, limit) = (call.shared.deployed().app.clone(), call.limit()?);
    let discover = move || {
        let sensing: &Sensing =
            app.annex().ok_or_else(|| Problem::internal("the app was loaded without its knowledge"))?;
        let found =
            sensing.knowledge.discover(&Search { observes: observes.as_deref(), at: at.as_deref(), near });
        let describe = |found: &Found| {
            let readers =
                sensing.knowledge.sensor(&found.sensor).and_then(|sensor| sensing.readers.get(&sensor.iri));
            let mut described = json!(found);
            described["readBy"] = json!(readers.map_or(&[][..], Vec::as_slice));
            if let Some((is_subscribed, error)) = desk.sensors.status(&found.sensor) {
                described["subscription"] = json!({ "subscribed": is_subscribed, "error": error });
            }
            described
        };
        let page = Object::new().put("sensors", Vec::from_iter(found.iter().take(limit).map(describe)));
        Ok(page.put("found", found.len()).put("described", sensing.knowledge.sensors().len()).into_response())
    };
    call.shared.blocking(&call.shared.limits.scans, discover).await
}

pub(super) async fn translate(mut call: Call) -> Reply {
    let source = call.bytes(eventlets_process::MAX_MODEL_BYTES, |_| Ok(())).await?;
    let translate = move || {
        let patterns = eventlets_pattern::translate("the model", &source, None)
            .map_err(|error| Problem::unprocessable(error.message))?;
        let described = patterns
            .iter()
            .map(|pattern| Object::new().put("name", &pattern.id).put("query", &pattern.query).end());
        Ok(Object::new().list("patterns", described).into_response())
    };
    call.shared.blocking(&call.shared.limits.scans, translate).await
}

/// The secret in the path stands in for a token.
pub(super) async fn notify(mut call: Call, desk: Arc<Desk>) -> Reply {
    let sensor = desk
        .sensors
        .with_secret(&call.path[0])
        .ok_or_else(|| Problem::not_found("there is no such subscription"))?;
    let (version, notified) = soap::read::<_, Fault>(&mut call, read_notify).await?;
    let Notified { id, messages } = match notified {
        Ok(notified) => notified,
        Err(fault) => return soap::reply(version, fault.write(version)),
    };
    let (shared, mut gathered) = (&call.shared, Gathered::default());
    for (index, (payload, topic)) in messages.into_iter().enumerate() {
        let message = Message {
            place: format!("message {}", index + 1),
            payload: Ok(payload.into_bytes()),
            parts: vec![("sensor".to_owned(), sensor.clone())],
            properties: Vec::from_iter(topic.map(|topic| ("topic".to_owned(), topic.into()))),
        };
        gathered.add((&sensor, false), None, &message, &shared.deployed().reader);
    }
    let (rejects, mut batch) = (gathered.unreadable.len(), shared.prepare(gathered.block));
    let key = |id: String| {
        [b"\0\0", &xxhash_rust::xxh3::xxh3_128(format!("{sensor} {id}").as_bytes()).to_le_bytes()[..]]
            .concat()
    };
    batch.set(gathered.unreadable, id.map(|id| Idempotency { key: key(id), body: 0 }), None);
    if let (receipt, false) = shared.publish(batch, ()).await? {
        shared.metrics.count_batch(&receipt, rejects);
    }
    Ok(StatusCode::ACCEPTED.into_response())
}
