//! `replay` and `replies`.

use std::io::Read;

use serde::Deserialize;

use crate::app::Upload;
use crate::args::{Remote, ReplayArgs};
use crate::json::{self, Json};
use crate::request::Request;
use crate::server::Server;
use crate::terminal::count;
use crate::{Local, Outcome, Stop, terminal};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    same: u64,
    removed: u64,
    added: u64,
    differences: Vec<Difference>,
    dead_letters: u64,
    errors: Vec<String>,
    since: Option<String>,
}

#[derive(Deserialize)]
struct Difference {
    change: String,
    event: Json,
}

pub(crate) fn replay(args: &ReplayArgs, local: &Local<'_>) -> Result<Outcome, Stop> {
    let server = Server::new(&args.remote)?;
    let upload = Upload::new(&args.app, local, &server)?;
    let request = Request::post(&["replay"]).query("from", args.from.as_ref()).query("limit", args.limit);
    let answer: Json = server.fetch(&request.json(&upload.body))?;
    let report: Report = json::parse(answer.get().as_bytes())?;
    if args.json {
        terminal::print_json(&[answer])?;
    } else {
        let line = |Difference { change, event }: &Difference| {
            format!("{} {event}", if change == "removed" { '-' } else { '+' })
        };
        terminal::print_lines(&report.differences.iter().map(line).collect::<Vec<_>>())?;
    }
    report.errors.iter().for_each(terminal::warning);
    terminal::say(report.summary());
    Ok(Outcome::of(report.differing().saturating_add(report.dead_letters)))
}

impl Report {
    fn differing(&self) -> u64 {
        self.removed.saturating_add(self.added)
    }

    fn summary(&self) -> String {
        let Self { removed, added, .. } = self;
        let (same, dead_letters) = (count(self.same, "event"), count(self.dead_letters, "new dead letter"));
        let mut summary = format!("{same} the same, {removed} removed, {added} added, {dead_letters}");
        summary.extend(self.since.as_ref().map(|since| format!(" in the history since {since}")));
        if let hidden @ 1.. = self.differing().saturating_sub(self.differences.len() as u64) {
            summary += &format!("; {} left out, which a higher --limit shows", count(hidden, "difference"));
        }
        summary
    }
}

pub(crate) fn replies(remote: &Remote) -> Result<(), Stop> {
    let server = Server::new(remote)?;
    let mut body = server.open(&Request::get(&["replies"]))?.into_reader();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match body.read(&mut buffer).map_err(|error| server.lost(error))? {
            0 => return Ok(()),
            length => terminal::print(&buffer[..length])?,
        }
    }
}
