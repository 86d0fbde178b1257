//! What the SOAP endpoints share.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use eventlets_markup::soap::{self, Blame, Fault, SOAP_11, SOAP_12};
use eventlets_markup::xml::{self, Document};

use super::{Call, Reply};
use crate::problem::Problem;

const MAX_BODY_BYTES: usize = 1 << 20;

/// Gives the version of SOAP to answer in, and what `read` makes of the request.
pub(super) async fn read<T, E: From<Fault>>(
    call: &mut Call,
    read: impl FnOnce(&Document<'_>) -> Result<T, E>,
) -> Result<(&'static str, Result<T, E>), Problem> {
    let body = call.bytes(MAX_BODY_BYTES, |_| Ok(())).await?;
    let mut version =
        if call.header("content-type").is_some_and(|it| it.contains("soap+xml")) { SOAP_12 } else { SOAP_11 };
    let text = xml::decode(&body)
        .map_err(|cause| E::from(Fault(Blame::Sender, format!("cannot read the request: {cause}"))));
    let request = text.and_then(|text| {
        let document = xml::parse("", &text).map_err(|error| Fault(Blame::Sender, error.message))?;
        version = soap::version(&document).unwrap_or(version);
        read(&document)
    });
    Ok((version, request))
}

pub(super) fn fault_of(problem: Problem) -> Fault {
    let is_theirs = problem.status.is_client_error() && problem.status != StatusCode::TOO_MANY_REQUESTS;
    Fault(if is_theirs { Blame::Sender } else { Blame::Receiver }, problem.detail)
}

pub(super) fn reply(version: &str, (status, text): (u16, String)) -> Reply {
    Ok((
        StatusCode::from_u16(status).map_err(Problem::internal)?,
        [(header::CONTENT_TYPE, soap::media_type(version))],
        text,
    )
        .into_response())
}

/// Its `ADDRESS` is the one by which the caller came.
pub(super) fn describe(call: &Call, wsdl: &str, path: &str) -> Reply {
    Ok((
        [(header::CONTENT_TYPE, "text/xml; charset=utf-8")],
        wsdl.replace("ADDRESS", &xml::escaped(&call.url_of(path))),
    )
        .into_response())
}
