//! `list` and `history`.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::args::{HistoryArgs, ListArgs};
use crate::json::{Json, Object};
use crate::request::Request;
use crate::server::Server;
use crate::{Stop, terminal};

pub(crate) fn list(args: &ListArgs) -> Result<(), Stop> {
    let server = Server::new(&args.remote)?;
    let Some(eventlet) = &args.eventlet else { return eventlets(&server, args.json) };
    let request = Request::get(&["eventlets", eventlet, "instances"])
        .query("filter", args.filter.as_ref())
        .query("status", args.status.as_ref());
    server.pages(&request, "instances", args.limit, terminal::print_json)
}

fn eventlets(server: &Server, as_json: bool) -> Result<(), Stop> {
    let answer: Object = server.fetch(&Request::get(&["eventlets"]))?;
    if as_json {
        return terminal::print_json(&answer.get::<Vec<Json>>("eventlets")?);
    }
    let columns = ["name", "status", "version", "instances", "paused", "waiting", "key", "filter"];
    let eventlets: Vec<Object> = answer.get("eventlets")?;
    let rows =
        eventlets.iter().map(|eventlet| columns.map(|column| eventlet.text(column).unwrap_or_default()));
    let header = columns.map(str::to_uppercase);
    terminal::print_lines(&terminal::table(header.each_ref().map(String::as_str), rows))
}

pub(crate) fn history(args: &HistoryArgs) -> Result<(), Stop> {
    let request = Request::get(&["events"])
        .query("filter", args.selection.filter.as_ref())
        .query("kind", args.selection.kind.as_ref())
        .query("from", args.from.as_ref())
        .query("to", args.to.as_ref())
        .query("details", args.timed.then_some(true));
    Server::new(&args.remote)?.pages(&request, "events", args.limit, |page| match args.timed {
        true => terminal::print_json(&page.iter().map(|it| with_time(it)).collect::<Result<Vec<_>, _>>()?),
        false => terminal::print_json(page),
    })
}

fn with_time(details: &RawValue) -> Result<Box<RawValue>, String> {
    #[derive(Deserialize)]
    struct Details<'a> {
        #[serde(borrow)]
        event: &'a RawValue,
        time: &'a RawValue,
    }
    let timed = || {
        let Details { event, time } = serde_json::from_str(details.get())?;
        match serde_json::from_str::<HashMap<String, IgnoredAny>>(event.get())?.contains_key("time") {
            true => Ok(event.to_owned()),
            // It has at least its `$id`.
            false => RawValue::from_string(format!("{{\"time\":{time},{}", &event.get()[1..])),
        }
    };
    timed().map_err(|error| format!("the server's answer is not understood: {error}"))
}
