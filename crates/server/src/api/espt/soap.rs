//! The same over SOAP, in the document and literal style.

use eventlets_markup::soap::{self, Blame, Fault};
use eventlets_markup::xml::{self, Element, Tag};
use eventlets_model::{Block, Typing, Value, did_you_mean};
use eventlets_process::SOAP_NAMESPACE;
use serde_json::value::RawValue;

use super::commands::{self, Parameters, Task, Wait};
use crate::api::{Call, Reply, soap as endpoint};
use crate::problem::Problem;

const WSDL: &str = include_str!("espt.wsdl");
const OPERATIONS: [&str; 4] = ["EsptRegister", "EsptInstantiate", "EsptAwait", "EsptComplete"];
const PARTS: [&str; 11] = [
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
    "Params",
];

pub(in crate::api) struct Request {
    operation: &'static str,
    name: String,
    id: String,
    is_blocking: bool,
    parameters: Parameters,
}

/// Its children become members, as those of an XML event do.
fn params(element: Element<'_, '_>) -> Result<Box<RawValue>, String> {
    let mut block = Block::default();
    let read = eventlets_model::xml::decode(
        &xml::copy(element),
        &Typing::default(),
        &Default::default(),
        &mut block,
    );
    read.map_err(|error| format!("cannot read Params: {error}"))?;
    RawValue::from_string(Value::Object(block.event(0).fields()).to_string())
        .map_err(|error| error.to_string())
}

pub(in crate::api) fn read(content: Element<'_, '_>) -> Result<Request, Fault> {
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
            params: xml::child(content, "Params").map(params).transpose().map_err(wrong)?,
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
    let (mut task, response) = (Task::new(&call.shared, &name, &id)?, format!("{operation}Response"));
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
    let (version, request) = endpoint::read(&mut call, |document| read(soap::content(document)?)).await?;
    let response = match request {
        Ok(request) => perform(&call, version, request).await.map_err(endpoint::fault_of),
        Err(fault) => Err(fault),
    };
    endpoint::reply(
        version,
        response.map_or_else(|fault| fault.write(version), |content| (200, soap::envelope(version, content))),
    )
}

pub(in crate::api) async fn wsdl(call: Call) -> Reply {
    endpoint::describe(&call, WSDL, "/ws/espt")
}
