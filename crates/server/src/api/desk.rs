//! Takes a request to the node that has the desk.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::IntoResponse;

use super::{Call, Reply, operations};
use crate::desk::{Desk, Errand, Message, Patience};
use crate::problem::Problem;
use crate::shared::Shared;

/// A service's document, and what is around it.
pub(super) const MAX_BODY_BYTES: usize = 8 << 20;

fn packed(status: u16, headers: &HeaderMap, body: Vec<u8>) -> Message {
    let passed = headers
        .iter()
        .filter(|(name, _)| ![header::AUTHORIZATION, header::COOKIE, header::CONTENT_LENGTH].contains(name));
    Message {
        status,
        headers: passed.map(|(name, value)| (name.to_string(), value.as_bytes().to_vec().into())).collect(),
        body: body.into(),
    }
}

fn headers_of(message: &Message) -> HeaderMap {
    message
        .headers
        .iter()
        .filter_map(|(name, value)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value).ok()?))
        })
        .collect()
}

/// One attempt. `None` if nothing has been done.
pub(super) async fn pass_on(call: &mut Call) -> Result<Option<axum::response::Response>, Problem> {
    let body = call.bytes(MAX_BODY_BYTES, |_| Ok(())).await?;
    *call.body.get_mut() = body.clone().into();
    let errand = Errand::Request {
        operation: call.operation.to_owned(),
        token: call.grant.as_ref().map(|grant| grant.name().to_owned()),
        path: call.path.clone(),
        query: call.query.clone(),
        message: packed(0, &call.headers, body),
    };
    let answer =
        errand.send(&call.shared).await?.filter(|answer| answer.status != StatusCode::MISDIRECTED_REQUEST);
    Ok(answer.map(|it| {
        (StatusCode::from_u16(it.status).unwrap_or_default(), headers_of(&it), Body::from(it.body.into_vec()))
            .into_response()
    }))
}

pub(super) async fn at_desk<F: Future<Output = Reply>>(
    mut call: Call,
    handle: impl FnOnce(Call, Arc<Desk>) -> F,
) -> Reply {
    let patience = Patience::new();
    loop {
        if let Some(desk) = call.shared.office.desk() {
            return handle(call, desk).await;
        }
        if call.is_errand {
            return Ok(StatusCode::MISDIRECTED_REQUEST.into_response());
        }
        if let Some(response) = pass_on(&mut call).await? {
            return Ok(response);
        }
        patience.wait(&call.shared).await?;
    }
}

/// The node that passed it on has let it in.
pub(crate) async fn answer_errand(shared: &Arc<Shared>, errand: &Errand) -> Result<Message, Problem> {
    let unknown = || Problem::internal("the node that has the registry does not know this operation");
    let Errand::Request { operation, token, path, query, message } = errand else { return Err(unknown()) };
    let operation = operations::all().into_iter().find(|it| it.id == operation).ok_or_else(unknown)?;
    let stranger = || {
        Problem::new(
            StatusCode::FORBIDDEN,
            "the node that has the registry lacks this token; give all nodes the same",
        )
    };
    let call = Call {
        shared: shared.clone(),
        grant: token.as_ref().map(|name| shared.access.named(name).ok_or_else(stranger)).transpose()?,
        path: path.clone(),
        headers: headers_of(message),
        query: query.clone(),
        operation: operation.id,
        is_errand: true,
        body: Body::from(message.body.to_vec()).into(),
    };
    let (head, body) = super::handle(&operation, call).await.into_response().into_parts();
    Ok(packed(
        head.status.as_u16(),
        &head.headers,
        axum::body::to_bytes(body, usize::MAX).await.map_err(Problem::internal)?.into(),
    ))
}
