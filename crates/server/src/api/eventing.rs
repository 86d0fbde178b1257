//! Subscriptions over WS-Eventing.

use std::sync::Arc;

use eventlets_markup::soap::{Blame, SOAP_12};
use eventlets_notify::Terms;
use eventlets_notify::eventing::{Expiry, Headers, Refusal, Request, Subscribe, WSDL};

use super::subscriptions::{extend, find, is_over, subscribe, terms};
use super::{Call, Reply, soap};
use crate::desk::Desk;
use crate::wall_time;

const PATH: &str = "/ws/eventing";

pub(super) async fn wsdl(call: Call) -> Reply {
    soap::describe(&call, WSDL, PATH)
}

async fn perform(
    call: &Call,
    desk: &Desk,
    version: &str,
    (headers, now): (&Headers, i64),
    request: Request,
) -> Result<String, Refusal> {
    let refuse = |subcode| {
        move |problem| match soap::fault_of(problem) {
            fault if fault.0 == Blame::Sender && subcode == "wse:EventSourceUnableToProcess" => {
                Refusal::from(fault)
            }
            fault => Refusal(fault, Some(subcode), Vec::new()),
        }
    };
    let known = || {
        let lacking = || {
            Refusal::new(
                Blame::Sender,
                "wsa:MessageInformationHeaderRequired",
                "the header wse:Identifier is missing",
            )
        };
        let found = find(call, desk, headers.identifier.as_ref().ok_or_else(lacking)?)
            .ok()
            .filter(|it| !is_over(&it.terms()));
        found.ok_or_else(|| {
            Refusal::new(
                Blame::Sender,
                "wsa:DestinationUnreachable",
                "there is no such subscription, or it has ended",
            )
        })
    };
    let (operation, subscription, expires) = match request {
        Request::Subscribe(asked) => {
            let Subscribe { wish, delivery, end_to, expires, from } = *asked;
            let (manager, is_soap_12) = (Some(call.url_of(PATH)), version == SOAP_12);
            let terms = Terms {
                manager,
                is_soap_12,
                end_to,
                expires: expires.map(|it| it.time),
                ..terms(call, wish, delivery)
            };
            (
                "Subscribe",
                subscribe(call, desk, terms, from, None)
                    .await
                    .map_err(refuse("wse:EventSourceUnableToProcess"))?,
                expires,
            )
        }
        Request::Renew(expires) => {
            let subscription = known()?;
            extend(desk, &subscription, expires.map(|it| it.time))
                .await
                .map_err(refuse("wse:UnableToRenew"))?;
            ("Renew", subscription, expires)
        }
        Request::GetStatus => ("GetStatus", known()?, None),
        Request::Unsubscribe => {
            let subscription = known()?;
            subscription.remove();
            desk.stored().await.map_err(refuse("wsa:EndpointUnavailable"))?;
            ("Unsubscribe", subscription, None)
        }
    };
    let since = expires.filter(|it: &Expiry| it.is_duration).map(|_| now);
    Ok(headers.respond(version, operation, (&subscription.id, &subscription.terms()), since))
}

pub(super) async fn answer(mut call: Call, desk: Arc<Desk>) -> Reply {
    let (mut headers, now) = (Headers::default(), wall_time());
    let read = soap::read(&mut call, |document| {
        headers = Headers::read(document);
        Request::read(document, now)
    });
    let (version, request) = read.await?;
    let response = match request {
        Ok(request) => perform(&call, &desk, version, (&headers, now), request).await,
        Err(refusal) => Err(refusal),
    };
    soap::reply(version, response.map_or_else(|refusal| refusal.write(version, &headers), |text| (200, text)))
}
