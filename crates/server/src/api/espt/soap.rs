//! The same over SOAP, in the document and literal style.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use eventlets_model::did_you_mean;
use eventlets_process::SOAP_NAMESPACE;
use eventlets_process::soap::{self, Blame, Fault, SOAP_11, SOAP_12};
use eventlets_process::xml::{self, Element, Tag};

use super::commands::{self, Parameters, Task, Wait};
use crate::api::{Call, Reply};
use crate::problem::Problem;

const WSDL: &str = include_str!("espt.wsdl");
const MAX_BODY_BYTES: usize = 1 << 20;
const OPERATIONS: [&str; 4] = ["EsptRegister", "EsptInstantiate", "EsptAwait", "EsptComplete"];
const PARTS: [&str; 10] = [
    "EsptName",
    "EventStreamFilter",
    "SubStreamAttribute",
    "SubStreamId",
    "CompletionCondition",
    "Timeout",
    "PublishedEventType",
    "Blocking",
    "Callback",
    "RequestId",
];

struct Request {
    operation: &'static str,
    name: String,
    id: String,
    is_blocking: bool,
    parameters: Parameters,
}

fn read(content: Element<'_, '_>) -> Result<Request, Fault> {
    let (called, wrong) = (content.tag_name().name(), |message| Fault(Blame::Sender, message));
    let operation = OPERATIONS.into_iter().find(|name| content.has_tag_name((SOAP_NAMESPACE, *name)));
    let operation = operation.ok_or_else(|| {
        wrong(format!(
            "there is no operation {called} in the namespace {SOAP_NAMESPACE}{}",
            did_you_mean(called, OPERATIONS)
        ))
    })?;
    if let Some(name) = content
        .children()
        .filter(Element::is_element)
        .map(|part| part.tag_name().name())
        .find(|name| !PARTS.contains(name))
    {
        return Err(wrong(format!("{operation} has no part {name}{}", did_you_mean(name, PARTS))));
    }
    let all = |name| {
        xml::children(content, name)
            .map(|part| xml::text_of(part).trim().to_owned())
            .filter(|text| !text.is_empty())
    };
    let needed = |name| all(name).next().ok_or_else(|| wrong(format!("{operation} needs its {name}")));
    Ok(Request {
        operation,
        name: needed("EsptName")?,
        id: if operation == "EsptRegister" { String::new() } else { needed("SubStreamId")? },
        is_blocking: all("Blocking").any(|text| text == "true" || text == "1"),
        parameters: Parameters {
            event_stream_filter: all("EventStreamFilter").next(),
            sub_stream_attribute: all("SubStreamAttribute").next(),
            completion_condition: all("CompletionCondition").next(),
            timeout: all("Timeout").next(),
            published_event_types: all("PublishedEventType").collect(),
            params: None,
            callback: all("Callback").next(),
            request_id: all("RequestId").next(),
        },
    })
}

async fn perform(
    call: &Call,
    version: &str,
    Request { operation, name, id, is_blocking, parameters }: Request,
) -> Result<Tag, Problem> {
    let (task, response) = (Task::new(&call.shared, &name, &id)?, format!("{operation}Response"));
    let wait = match operation {
        "EsptRegister" => {
            commands::register(&call.shared, &name, &parameters).await?;
            return Ok(Tag::new(&response)
                .with("xmlns", SOAP_NAMESPACE)
                .holding([Tag::new("EsptName").text(name)]));
        }
        "EsptInstantiate" => task
            .instantiate(parameters, Some(version))
            .await
            .map(|()| if is_blocking { Wait::ForEver } else { Wait::No })?,
        "EsptComplete" => task.complete(parameters).await.map(|()| Wait::SHUTDOWN)?,
        _ => Wait::ForEver,
    };
    Ok(task.progress(wait).await?.to_xml(&response, &name, task.key.as_key()))
}

pub(in crate::api) async fn soap(mut call: Call) -> Reply {
    let body = call.bytes(MAX_BODY_BYTES, |_| Ok(())).await?;
    let mut version =
        if call.header("content-type").is_some_and(|it| it.contains("soap+xml")) { SOAP_12 } else { SOAP_11 };
    let request = xml::decode(&body)
        .map_err(|cause| Fault(Blame::Sender, format!("cannot read the request: {cause}")))
        .and_then(|text| {
            let document = xml::parse("", &text).map_err(|error| Fault(Blame::Sender, error.message))?;
            version = soap::version(&document).unwrap_or(version);
            read(soap::content(&document)?)
        });
    let blame = |problem: Problem| {
        let is_theirs = problem.status.is_client_error() && problem.status != StatusCode::TOO_MANY_REQUESTS;
        Fault(if is_theirs { Blame::Sender } else { Blame::Receiver }, problem.detail)
    };
    let response = match request {
        Ok(request) => perform(&call, version, request).await.map_err(blame),
        Err(fault) => Err(fault),
    };
    let (status, text) =
        response.map_or_else(|fault| fault.write(version), |content| (200, soap::envelope(version, content)));
    Ok((
        StatusCode::from_u16(status).map_err(Problem::internal)?,
        [(header::CONTENT_TYPE, soap::media_type(version))],
        text,
    )
        .into_response())
}

/// Its address is the one by which the caller came.
pub(in crate::api) async fn wsdl(call: Call) -> Reply {
    let is_secure = call.shared.config.tls.is_some() || call.header("x-forwarded-proto") == Some("https");
    let address = format!(
        "http{}://{}/ws/espt",
        if is_secure { "s" } else { "" },
        call.header("host").unwrap_or("localhost")
    );
    Ok((
        [(header::CONTENT_TYPE, "text/xml; charset=utf-8")],
        WSDL.replace("ADDRESS", &xml::escaped(&address)),
    )
        .into_response())
}
