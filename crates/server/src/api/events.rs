//! The history of events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use eventlets_history::{CorrelationSet, Need, Rank, Ranking, Search, Words};
use eventlets_model::{Event, Millis, Value, did_you_mean, family};
use eventlets_node::{Entry, Id, Kinds, Selection};

use super::json::{Object, Page};
use super::{Call, Reply, desk};
use crate::desk::{Desk, rights_of};
use crate::problem::Problem;

const MAX_RANKING_TIME: Duration = Duration::from_secs(15);
const RANKS: [(&str, Rank); 5] = [
    ("priority", Rank::Priority),
    ("hierarchy", Rank::Hierarchy),
    ("type", Rank::Type),
    ("content", Rank::Content),
    ("rarity", Rank::Rarity),
];

pub(super) fn kinds(call: &Call) -> Result<Kinds, Problem> {
    Ok(call
        .choice("kind", &[("received", Kinds::Received), ("published", Kinds::Published)])?
        .unwrap_or(Kinds::Both))
}

/// The events that match the filter, and that the token may see.
pub(super) fn selection(call: &Call) -> Result<Selection, Problem> {
    let (filter, rights) = (call.filter()?, call.grant.as_deref().map(rights_of));
    Ok(Arc::new(move |event| {
        filter.matches(event) && rights.as_ref().is_some_and(|rights| rights.allow(event))
    }))
}

fn words(call: &Call) -> Result<Words, Problem> {
    Ok(call.param("words", Words::parse)?.unwrap_or_default())
}

fn correlation(call: &Call) -> Result<Option<(CorrelationSet, String)>, Problem> {
    let sets = &call.shared.deployed().correlations;
    let unknown = |name: &str| {
        format!(
            "there is no such set; /v1/correlations lists them{}",
            did_you_mean(name, sets.keys().map(String::as_str))
        )
    };
    match (
        call.param("correlation", |name| sets.get(name).cloned().ok_or_else(|| unknown(name)))?,
        call.text("id"),
    ) {
        (None, None) => Ok(None),
        (Some(set), Some(id)) if set.is_of_registry() && id.parse::<u64>().is_err() => {
            Err(Problem::bad_request("in the registry's correlation sets, `id` is a number, and not a name"))
        }
        (set, id) => {
            set.zip(id).map(Some).ok_or_else(|| Problem::bad_request("`correlation` and `id` go together"))
        }
    }
}

/// For all that the parameters ask.
pub(super) fn search(call: &Call) -> Result<Search, Problem> {
    let (selects, words, correlation) = (selection(call)?, words(call)?, correlation(call)?);
    let types = call
        .text("type")
        .map(|names| Vec::from_iter(names.split(',').flat_map(family::with_descendants).map(str::to_owned)));
    let of_types = types
        .as_ref()
        .map(|types| Need::any(types.iter().map(|name| Need::equality("type", Value::Text(name)))));
    let needs = [
        correlation.as_ref().map(|(set, id)| set.need(id)),
        Some(words.need()),
        Some(Need::of(&call.filter()?)),
        of_types,
    ];
    let need = Need::all(needs.into_iter().flatten());
    let selects = move |event: Event<'_>| {
        types.as_ref().is_none_or(|types| types.iter().any(|name| Some(name.as_str()) == event.type_name()))
            && correlation.as_ref().is_none_or(|(set, id)| set.has(event, id))
            && selects(event)
            && words.are_in(event)
    };
    Ok(Search {
        log: call.shared.log.clone(),
        index: call.shared.office.desk().and_then(|desk| desk.index.clone()),
        kinds: kinds(call)?,
        period: call.time("from")?.unwrap_or(Millis::MIN)..call.time("to")?.unwrap_or(Millis::MAX),
        need,
        selects: Arc::new(selects),
    })
}

fn details_of(entry: &Entry<'_>) -> Object {
    let event = Object::new().with("event", |out| entry.write(out)).time("time", entry.time);
    match entry.output {
        Some(output) => event.put("kind", "published").put("eventlet", output.eventlet).key(output.key()),
        None => event.put("kind", "received"),
    }
}

fn ranked(search: &Search, mut ranking: Ranking, describe: impl Fn(&Entry<'_>) -> Vec<u8>) -> Reply {
    let rest = search
        .forwards(None, Instant::now() + MAX_RANKING_TIME, &mut |entry| ranking.add(entry, &describe))?;
    let with_score = |(score, json): (f64, Vec<u8>)| {
        [&json[..json.len() - 1], format!(",\"$score\":{score}}}").as_bytes()].concat()
    };
    let events = ranking.finish().into_iter().map(with_score);
    Ok(Object::new().list("events", events).put("next", ()).put("complete", rest.is_none()).into_response())
}

pub(super) async fn list(mut call: Call) -> Reply {
    let (search, limit, gives_details) = (search(&call)?, call.limit()?, call.flag("details")?);
    let is_newest_first = call.choice("order", &[("oldest", false), ("newest", true)])?.unwrap_or(false);
    let (cursor, weights, words) = (call.param("cursor", str::parse)?, call.text("weights"), words(&call)?);
    let ranking = call
        .choice("rank", &RANKS)?
        .map(|rank| Ranking::new(rank, weights.as_deref(), &words, limit))
        .transpose();
    let ranking = ranking.map_err(|cause| Problem::bad_request(format!("`weights`: {cause}")))?;
    if if ranking.is_some() { cursor.is_some() || call.text("order").is_some() } else { weights.is_some() } {
        return Err(Problem::bad_request(
            "`weights` go with `rank`, which gives one page in an order of its own",
        ));
    }
    // Only the node with the desk has an index, but any can do without.
    if search.index.is_none()
        && search.can_use_index()
        && call.shared.config.keeps_index
        && !call.is_errand
        && let Ok(Some(response)) = desk::pass_on(&mut call).await
    {
        return Ok(response);
    }
    call.shared.settle().await?;
    let describe = move |entry: &Entry<'_>| {
        if gives_details {
            return details_of(entry).end();
        }
        let mut json = Vec::new();
        entry.write(&mut json);
        json
    };
    let scan = move || {
        if let Some(ranking) = ranking {
            return ranked(&search, ranking, describe);
        }
        let mut page = Page::new(limit);
        let deadline = page.deadline;
        let next = match is_newest_first {
            true => search.backwards(cursor, (limit, deadline), describe, |json| {
                (!page.is_full()).then(|| page.push(json)).is_some()
            })?,
            false => search.forwards(cursor, deadline, &mut |entry| {
                (!page.is_full()).then(|| page.push(describe(entry))).is_some()
            })?,
        };
        page.next = next.map(|id| id.to_string());
        Ok(page.reply("events"))
    };
    call.shared.blocking(&call.shared.limits.scans, scan).await
}

pub(super) async fn correlations(call: Call) -> Reply {
    let describe = |(name, set): (&String, &CorrelationSet)| {
        let attributes = Vec::from_iter(set.attributes.iter().map(ToString::to_string));
        Object::new().put("name", name).put("attributes", attributes).put("filter", set.filter.text()).end()
    };
    Ok(Object::new()
        .list("correlations", call.shared.deployed().correlations.iter().map(describe))
        .into_response())
}

pub(super) async fn lags(_: Call, desk: Arc<Desk>) -> Reply {
    let [index, subscriptions] = desk.lags();
    Ok(Object::new().put("indexLagBytes", index).put("subscriptionsLagBytes", subscriptions).into_response())
}

pub(super) async fn get(call: Call) -> Reply {
    let absent = || Problem::not_found("there is no such event");
    let (id, selects): (Id, _) = (call.path[0].parse().map_err(|_| absent())?, selection(&call)?);
    let mut history = call.shared.log.history(id, Kinds::Both);
    let find = move || {
        let mut found = None;
        let read = history.read_record(&mut |entry| {
            found = (entry.id == id && selects(entry.event)).then(|| details_of(&entry));
            false
        });
        match read.map_err(Problem::from) {
            Err(problem) if problem.status != axum::http::StatusCode::BAD_REQUEST => Err(problem),
            _ => found.map(Object::into_response).ok_or_else(absent),
        }
    };
    call.shared.blocking(&call.shared.limits.scans, find).await
}
