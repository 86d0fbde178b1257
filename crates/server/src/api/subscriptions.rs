//! Subscriptions over REST, and what WS-Eventing shares with that.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use eventlets_connect::{SECRET_PREFIX, check_address, check_mailbox, check_secret};
use eventlets_gate::is_same_secret;
use eventlets_history::{Need, Search};
use eventlets_model::Millis;
use eventlets_model::time::{INSTANTS, format_instant, parse_duration};
use eventlets_node::{Id, Kinds};
use eventlets_notify::{Delivery, Dialect, Endpoint, Past, Reason, Subscription, Terms, Wish, formats};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{instant, plain_text};
use super::json::{Object, Page};
use super::{Call, Reply};
use crate::desk::Desk;
use crate::problem::Problem;
use crate::wall_time;

/// Another node of a cluster waits only a little longer for this one.
const MAX_WAIT_MS: Millis = 15_000;
const MAX_NAME_BYTES: usize = 200;

fn random<const N: usize>() -> Result<[u8; N], Problem> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|_| Problem::internal("the system has no randomness"))
}

pub(crate) fn new_secret() -> Result<String, Problem> {
    Ok(format!("{:032x}", u128::from_le_bytes(random()?)))
}

/// A UUID of version 7, so that they sort by age.
pub(crate) fn new_id() -> Result<String, Problem> {
    let (time, bits) = (wall_time(), u128::from_le_bytes(random()?));
    let parts = (time >> 16, time & 0xffff, bits & 0xfff, 0x8000 | bits >> 12 & 0x3fff, bits >> 80);
    Ok(format!("{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}", parts.0, parts.1, parts.2, parts.3, parts.4))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase", tag = "mode")]
enum GivenDelivery {
    Webhook { url: String, secret: Option<String> },
    Soap { url: String, version: Option<String> },
    Email { to: String },
    Log {},
    Atom {},
    Pull {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    name: Option<String>,
    filter: Option<String>,
    epl: Option<String>,
    delivery: Option<GivenDelivery>,
    expires: Option<Value>,
    from: Option<Value>,
    after: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renewal {
    expires: Option<Value>,
}

/// Text may be a duration.
fn expiry(given: Option<Value>) -> Result<Option<Millis>, Problem> {
    let now = wall_time();
    let read = |given: Value| {
        let time = given
            .as_str()
            .and_then(|text| Some(now + parse_duration(text).ok()?))
            .or_else(|| instant(&plain_text(&given)).ok());
        time.filter(|time| *time > now && INSTANTS.contains(time))
            .ok_or_else(|| Problem::bad_request("`expires` is a duration like 2h, or a time in the future"))
    };
    given.map(read).transpose()
}

/// Those of a subscription that starts now, and never expires.
pub(super) fn terms(call: &Call, wish: Wish, delivery: Delivery) -> Terms {
    let (name, is_soap_12, manager, end_to, expires, start, past, clock, end) = Default::default();
    Terms {
        name,
        owner: call.token().to_owned(),
        wish,
        delivery,
        is_soap_12,
        manager,
        end_to,
        created: wall_time(),
        expires,
        start,
        past,
        clock,
        end,
    }
}

fn check_receivers(call: &Call, terms: &Terms) -> Result<(), Problem> {
    let (outbound, is_mail) =
        (&call.shared.deployed().outbound, matches!(terms.delivery, Delivery::Email { .. }));
    if is_mail && !outbound.has_mail() {
        return Err(Problem::conflict("this server cannot send e-mail: its eventlets.toml has no [mail]"));
    }
    let receiver = terms
        .delivery
        .address()
        .map(|address| (address, if is_mail { check_mailbox(address) } else { check_address(address) }));
    for (address, checked) in receiver
        .into_iter()
        .chain(terms.end_to.iter().map(|it| (it.address.as_str(), check_address(&it.address))))
    {
        checked.map_err(|cause| Problem::bad_request(format!("the receiver's address {cause}")))?;
        if !call.is_admin() && !outbound.allows(address) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "the receiver is not in `allow` of [outbound], so only an admin may name it",
            ));
        }
    }
    Ok(())
}

/// It starts `from` a time, `after` an event, or else now.
pub(super) async fn subscribe(
    call: &Call,
    desk: &Desk,
    mut terms: Terms,
    from: Option<Millis>,
    after: Option<Id>,
) -> Result<Arc<Subscription>, Problem> {
    let (shared, wish, index) = (&call.shared, terms.wish.clone(), desk.index.clone());
    check_receivers(call, &terms)?;
    shared.settle().await?;
    let (clock, log) = (shared.now().await?, shared.log.clone());
    let prepare = move || {
        let label = if wish.dialect == Dialect::Epl { "the statement" } else { "the filter" };
        let wants_registry =
            wish.check().map_err(|cause| Problem::bad_request(format!("{label}: {cause}")))?;
        let end = Id::first_at(log.end());
        let start = match (from, after) {
            (_, Some(id)) => {
                log.history(id, Kinds::Both).read_record(&mut |_| false).map(|_| id.successor())?
            }
            (Some(from), _) => Search {
                log,
                index,
                kinds: Kinds::Both,
                period: from..Millis::MAX,
                need: Need::Nothing,
                selects: Arc::new(|_| true),
            }
            .start()?,
            _ => end,
        };
        Ok((wants_registry, start.min(end), end))
    };
    let (wants_registry, start, until) = shared.blocking(&shared.limits.scans, prepare).await?;
    if wants_registry {
        let begin = desk.with_registry(|registry| {
            registry.begin_use();
            Ok(())
        });
        begin.await?;
    }
    (terms.start, terms.clock, terms.past) =
        (start, clock, from.map(|since| Past { since, until, is_by_clock: false }));
    let subscription = desk.subscriptions.add(new_id()?, terms, call.is_admin())?;
    desk.stored().await.map(|()| subscription)
}

fn is_visible(call: &Call, subscription: &Subscription) -> bool {
    call.is_admin() || subscription.terms().owner == call.token()
}

/// Another's is not there for anyone but an admin.
pub(super) fn find(call: &Call, desk: &Desk, id: &str) -> Result<Arc<Subscription>, Problem> {
    let found = desk.subscriptions.all.read().get(id).cloned();
    found.filter(|it| is_visible(call, it)).ok_or_else(|| Problem::not_found("there is no such subscription"))
}

pub(super) fn is_over(terms: &Terms) -> bool {
    terms.end.is_some() || terms.expires.is_some_and(|time| time <= wall_time())
}

pub(super) async fn extend(
    desk: &Desk,
    subscription: &Arc<Subscription>,
    expires: Option<Millis>,
) -> Result<(), Problem> {
    match subscription.change(|terms| (!is_over(terms)).then(|| terms.expires = expires).is_some()) {
        true => desk.stored().await,
        false => Err(Problem::conflict(
            "the subscription has ended; make a new one, `after` the last event that it had",
        )),
    }
}

fn describe(call: &Call, subscription: &Subscription, shows_secret: bool) -> Object {
    let (id, terms) = (&subscription.id, subscription.terms());
    let delivery = match &terms.delivery {
        Delivery::Webhook { url, secret } => {
            json!({ "mode": "webhook", "url": url, "secret": shows_secret.then_some(secret) })
        }
        Delivery::Soap { to } => {
            json!({ "mode": "soap", "url": to.address, "version": if terms.is_soap_12 { "1.2" } else { "1.1" } })
        }
        Delivery::Atom { secret } => {
            json!({ "mode": "atom", "url": call.url_of(&format!("/v1/feeds/{id}.{secret}")) })
        }
        other => json!(other),
    };
    let queue = subscription.queue();
    let status = match () {
        () if is_over(&terms) => "ended",
        () if subscription.rights.is_none() => "suspended",
        () if queue.failure.is_some() => "failing",
        () if queue.is_behind => "behind",
        () => "active",
    };
    Object::new()
        .put("id", id)
        .put("name", &terms.name)
        .put("owner", Some(&terms.owner).filter(|name| !name.is_empty()))
        .put(if terms.wish.dialect == Dialect::Epl { "epl" } else { "filter" }, &terms.wish.text)
        .put("delivery", delivery)
        .time("created", terms.created)
        .time("expires", terms.expires)
        .put("status", status)
        .put("delivered", queue.delivered)
        .put("waiting", queue.waiting().len())
        .put("error", queue.failure.as_ref().map(|(_, cause)| cause))
        .put(
            "end",
            terms.end.as_ref().map(
                |end| json!({ "reason": end.reason, "detail": end.detail, "time": format_instant(end.time) }),
            ),
        )
}

pub(super) async fn add(mut call: Call, desk: Arc<Desk>) -> Reply {
    let Given { name, filter, epl, delivery, expires, from, after } =
        eventlets_registry::read(call.json().await?)?;
    let wrong = |detail: &str| Problem::bad_request(detail);
    let wish = match (filter, epl) {
        (Some(text), None) => Wish { dialect: Dialect::Filter, text },
        (None, Some(text)) => Wish { dialect: Dialect::Epl, text },
        _ => return Err(wrong("give either `filter`, which may be empty, or `epl`")),
    };
    if name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES || name.contains(char::is_control)) {
        return Err(wrong(&format!(
            "a `name` has at most {MAX_NAME_BYTES} bytes, and no control characters"
        )));
    }
    let is_soap_12 = match &delivery {
        Some(GivenDelivery::Soap { version: Some(version), .. }) if version != "1.2" => (version == "1.1")
            .then_some(false)
            .ok_or_else(|| wrong("the `version` of SOAP is \"1.1\" or \"1.2\""))?,
        _ => true,
    };
    let delivery = match delivery.unwrap_or(GivenDelivery::Pull {}) {
        GivenDelivery::Webhook { url, secret } => {
            let secret =
                secret.unwrap_or(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random::<32>()?)));
            check_secret(&secret).map_err(|cause| wrong(&format!("the `secret` {cause}")))?;
            Delivery::Webhook { url, secret }
        }
        GivenDelivery::Soap { url, .. } => {
            Delivery::Soap { to: Endpoint { address: url, headers: Vec::new() } }
        }
        GivenDelivery::Email { to } => Delivery::Email { to },
        GivenDelivery::Log {} => Delivery::Log,
        GivenDelivery::Atom {} => Delivery::Atom { secret: BASE64_URL_SAFE_NO_PAD.encode(random::<24>()?) },
        GivenDelivery::Pull {} => Delivery::Pull,
    };
    let from = from
        .map(|it| instant(&plain_text(&it)))
        .transpose()
        .map_err(|cause| wrong(&format!("`from`: {cause}")))?;
    let after = after
        .map(|id| id.parse())
        .transpose()
        .map_err(|cause: String| wrong(&format!("`after`: {cause}")))?;
    if from.is_some() && after.is_some() {
        return Err(wrong("give either `from` or `after`"));
    }
    let terms = Terms { name, is_soap_12, expires: expiry(expires)?, ..terms(&call, wish, delivery) };
    let subscription = subscribe(&call, &desk, terms, from, after).await?;
    Ok((StatusCode::CREATED, describe(&call, &subscription, true)).into_response())
}

pub(super) async fn list(call: Call, desk: Arc<Desk>) -> Reply {
    let (first, mut page) = (call.text("cursor").unwrap_or_default(), Page::new(call.limit()?));
    for (id, subscription) in
        desk.subscriptions.all.read().range(first..).filter(|(_, it)| is_visible(&call, it))
    {
        if page.is_full() {
            page.next = Some(id.clone());
            break;
        }
        page.push(describe(&call, subscription, false).end());
    }
    Ok(page.reply("subscriptions"))
}

pub(super) async fn get(call: Call, desk: Arc<Desk>) -> Reply {
    Ok(describe(&call, &*find(&call, &desk, &call.path[0])?, false).into_response())
}

pub(super) async fn renew(mut call: Call, desk: Arc<Desk>) -> Reply {
    let (Renewal { expires }, subscription) = (call.json().await?, find(&call, &desk, &call.path[0])?);
    extend(&desk, &subscription, expiry(expires)?).await?;
    Ok(describe(&call, &subscription, false).into_response())
}

/// A subscriber who does not expect it is told.
pub(super) async fn delete(call: Call, desk: Arc<Desk>) -> Reply {
    let subscription = find(&call, &desk, &call.path[0])?;
    let terms = subscription.terms();
    let is_unexpected = !is_over(&terms) && (terms.owner != call.token() || terms.manager.is_some());
    if !(is_unexpected
        && subscription.end(Reason::Cancelled, "it was cancelled on the server".to_owned(), wall_time()))
    {
        subscription.remove();
    }
    desk.stored().await.map(|()| StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn pull(call: Call, desk: Arc<Desk>) -> Reply {
    let (subscription, limit) = (find(&call, &desk, &call.path[0])?, call.limit()?);
    let wait_ms = call
        .param("wait", |text| parse_duration(text).map_err(|error| error.to_string()))?
        .unwrap_or(0)
        .min(MAX_WAIT_MS);
    let deadline = tokio::time::Instant::now() + Duration::from_millis(wait_ms as u64);
    if !matches!(subscription.terms().delivery, Delivery::Pull) {
        return Err(Problem::conflict("only a subscription whose mode is `pull` can be pulled"));
    }
    // After a restart, those that the caller has had may yet have to be made again.
    let after = call.number("after")?.unwrap_or(0);
    let patience = deadline.max(tokio::time::Instant::now() + Duration::from_secs(2));
    loop {
        let posted = desk.subscriptions.has_posts.notified();
        let is_known = subscription.acknowledge(after);
        let (found, delivered, is_closed) = {
            let queue = subscription.queue();
            (Vec::from_iter(queue.waiting().take(limit).cloned()), queue.delivered, queue.is_closed)
        };
        let (until, is_stopping) =
            (if is_known { deadline } else { patience }, call.shared.ending.is_stopping());
        if is_known && (!found.is_empty() || is_closed) || tokio::time::Instant::now() >= until || is_stopping
        {
            if !is_known {
                return Err(Problem::conflict(format!(
                    "`after`: there is no notification {after}, or it has yet to be made again after a restart"
                )));
            }
            desk.stored().await?;
            let next = found.last().map_or(delivered, |last| last.sequence);
            return Ok(Object::new()
                .list("notifications", found.iter().map(|it| &it.json))
                .put("after", next)
                .into_response());
        }
        let _ = tokio::time::timeout_at(until, posted).await;
    }
}

/// Feed readers send no token, so the address is the secret.
pub(super) async fn feed(call: Call, desk: Arc<Desk>) -> Reply {
    let (id, given) = call.path[0].split_once('.').unwrap_or_default();
    let is_it = |it: &Arc<Subscription>| matches!(&it.terms().delivery, Delivery::Atom { secret } if is_same_secret(secret, given));
    let found = desk.subscriptions.all.read().get(id).cloned().filter(|it| is_it(it) && it.rights.is_some());
    let feed = formats::atom(
        &*found.ok_or_else(|| Problem::not_found("there is no such feed"))?,
        &call.url_of(&format!("/v1/feeds/{}", call.path[0])),
    );
    Ok((
        [
            (header::CONTENT_TYPE, "application/atom+xml; charset=utf-8"),
            (header::CACHE_CONTROL, "private, no-cache"),
        ],
        feed,
    )
        .into_response())
}
