//! Errors, as RFC 9457 has them.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use eventlets_store::ErrorKind;
use serde_json::json;

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub status: StatusCode,
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn unprocessable(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn overloaded(detail: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
    }

    pub fn internal(detail: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    pub fn to_json(&self) -> String {
        let title = self.status.canonical_reason();
        json!({ "type": "about:blank", "title": title, "status": self.status.as_u16(), "detail": self.detail }).to_string()
    }
}

impl From<eventlets_store::Error> for Problem {
    fn from(error: eventlets_store::Error) -> Self {
        match error.kind {
            ErrorKind::Full => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            ErrorKind::Gone => Self::new(StatusCode::GONE, "that part of the history is no longer retained"),
            ErrorKind::BadPosition => Self::bad_request("the cursor or id is not one that this server gave"),
            _ => Self::internal(error),
        }
    }
}

impl From<eventlets_node::Error> for Problem {
    fn from(error: eventlets_node::Error) -> Self {
        match error {
            eventlets_node::Error::Store(error) => error.into(),
            other => Self::internal(other),
        }
    }
}

impl From<eventlets_cluster::Error> for Problem {
    fn from(error: eventlets_cluster::Error) -> Self {
        match error {
            eventlets_cluster::Error::Unavailable(cause) => Self::new(StatusCode::SERVICE_UNAVAILABLE, cause),
            eventlets_cluster::Error::Overloaded(cause) => Self::overloaded(cause),
            eventlets_cluster::Error::Refused(cause) => Self::conflict(cause),
            eventlets_cluster::Error::Node(error) => error.into(),
        }
    }
}

impl From<eventlets_registry::Refusal> for Problem {
    fn from(eventlets_registry::Refusal(cause, detail): eventlets_registry::Refusal) -> Self {
        use eventlets_registry::Cause;
        match cause {
            Cause::Invalid => Self::bad_request(detail),
            Cause::Forbidden => Self::new(StatusCode::FORBIDDEN, detail),
            Cause::NotFound => Self::not_found(detail),
            Cause::Conflict => Self::conflict(detail),
        }
    }
}

impl From<eventlets_gate::Refusal> for Problem {
    fn from(refusal: eventlets_gate::Refusal) -> Self {
        Self::new(refusal.status, refusal.detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(header::CONTENT_TYPE, "application/problem+json")], self.to_json())
                .into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
