//! EPL over a past range of the history.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use eventlets_engine::Tables;
use eventlets_history::{Compiled, Search, Statements};
use eventlets_model::{Block, Millis, Path, Typing, json};
use eventlets_node::Entry;

use super::json::Object;
use super::{Call, Reply, events};
use crate::problem::Problem;

const MAX_TIME: Duration = Duration::from_secs(60);
const MAX_ROWS: usize = 10_000;
const MAX_ROW_BYTES: usize = 16 << 20;
const MAX_STATE_BYTES: usize = 256 << 20;

/// All rows, or only the latest for each value of some columns.
struct Rows {
    rows: Vec<Vec<u8>>,
    bytes: usize,
    limit: usize,
    latest: Option<(Vec<Path>, HashMap<String, usize>)>,
    is_cut: bool,
    /// A column of `latest` that no row so far has had.
    unknown: Option<String>,
}

impl Rows {
    fn add(&mut self, row: &[u8]) {
        let mut place = self.rows.len();
        if let Some((columns, places)) = &mut self.latest {
            let mut block = Block::default();
            let _ = json::decode(&String::from_utf8_lossy(row), &Typing::default(), &mut block);
            let value = |column: &Path| column.get(block.last()?.fields()).map(|value| value.to_string());
            if place == 0 {
                self.unknown = columns.iter().find(|column| value(column).is_none()).map(ToString::to_string);
            }
            self.unknown.take_if(|name| value(&Path::dotted(name)).is_some());
            place = *places
                .entry(Vec::from_iter(columns.iter().map(|it| value(it).unwrap_or_default())).join(","))
                .or_insert(place);
        }
        self.is_cut |= place >= self.limit || self.bytes > MAX_ROW_BYTES;
        if !self.is_cut {
            self.rows.resize(self.rows.len().max(place + 1), Vec::new());
            self.bytes =
                self.bytes + row.len() - std::mem::replace(&mut self.rows[place], row.to_vec()).len();
        }
    }
}

struct Run {
    statements: Statements,
    only_filters: bool,
    rows: Rows,
    clock: Option<Millis>,
    deadline: Instant,
}

impl Run {
    fn pass_time(&mut self, time: Millis) -> Result<(), String> {
        let (Self { statements, rows, deadline, .. }, clock) = (&mut *self, time);
        statements.start(clock, &mut |row| rows.add(row))?;
        while statements.next_due() <= clock && !rows.is_cut && Instant::now() < *deadline {
            statements.advance(statements.next_due(), &mut |row| rows.add(row))?;
        }
        if statements.next_due() <= clock {
            return if rows.is_cut { Ok(()) } else { Err(overdue()) };
        }
        self.clock = Some(clock);
        self.statements.advance(clock, &mut |_| {})
    }

    fn take(&mut self, entry: &Entry<'_>, time: Millis) -> Result<(), String> {
        // The search looks at the time only between records, and one record can have a million events.
        if Instant::now() >= self.deadline {
            return Err(overdue());
        }
        self.pass_time(time.max(self.clock.unwrap_or(time)))?;
        let Self { statements, rows, only_filters, .. } = self;
        let mut give = |row: &[u8]| {
            let mut whole = Vec::new();
            only_filters.then(|| entry.write(&mut whole));
            rows.add(if *only_filters { &whole } else { row })
        };
        statements.take(entry.event, &mut give)?;
        match statements.held_bytes() > MAX_STATE_BYTES {
            true => Err(format!("it keeps more than the limit of {} MiB", MAX_STATE_BYTES >> 20)),
            false => Ok(()),
        }
    }
}

fn overdue() -> String {
    format!("it takes longer than {} s; narrow `from` and `to`", MAX_TIME.as_secs())
}

pub(super) async fn run(mut call: Call) -> Reply {
    let text = String::from_utf8(call.bytes(1 << 20, |_| Ok(())).await?)
        .map_err(|_| Problem::bad_request("the statement is not UTF-8"))?;
    let (shared, search, to) = (call.shared.clone(), events::search(&call)?, call.time("to")?);
    let is_by_clock = call.choice("time", &[("event", false), ("clock", true)])?.unwrap_or(false);
    let columns = |text: String| {
        text.split(',').filter(|it| !it.is_empty()).map(|it| Path::dotted(it.trim())).collect()
    };
    let latest = call
        .query
        .iter()
        .any(|(name, _)| name == "latest")
        .then(|| (columns(call.text("latest").unwrap_or_default()), HashMap::new()));
    let limit = if call.text("limit").is_some() { call.limit()? } else { MAX_ROWS };
    // The app's tables are for those who may read its files.
    let (deployed, max_jump) = (call.is_admin().then(|| shared.deployed()), shared.settings.max_jump);
    shared.settle().await?;
    let end = to.zip(shared.now().await?).map(|(to, now)| to.min(now));
    let work = move || {
        let compiled = Compiled::new(
            text.trim_start_matches('\u{feff}'),
            deployed.as_ref().map_or(&Tables::new(), |it| it.app.tables()),
        );
        let compiled = compiled.map_err(Problem::bad_request)?;
        let rows = Rows { rows: Vec::new(), bytes: 0, limit, latest, is_cut: false, unknown: None };
        let (statements, deadline) =
            (Statements::new(&compiled, &[]).map_err(Problem::internal)?, Instant::now() + MAX_TIME);
        let (mut run, mut result) =
            (Run { statements, only_filters: compiled.only_filters, rows, clock: None, deadline }, Ok(()));
        let (may_see, need) = (search.selects.clone(), compiled.need());
        let selects = Arc::new(move |event: eventlets_model::Event<'_>| {
            compiled.filters().any(|it| it.matches(event)) && may_see(event)
        });
        let next = Search { need, selects, ..search }.forwards(None, deadline, &mut |entry| {
            // A stray date must not end all windows.
            let is_stray = entry.time > entry.clock.saturating_add(max_jump);
            result = run.take(
                entry,
                if is_by_clock {
                    entry.clock
                } else if is_stray {
                    run.clock.unwrap_or(entry.clock)
                } else {
                    entry.time
                },
            );
            result.is_ok() && !run.rows.is_cut
        })?;
        let finish =
            |run: &mut Run| match (next, end.filter(|&end| run.clock.is_some_and(|clock| clock < end))) {
                _ if run.rows.is_cut => Ok(()),
                (Some(_), _) => Err(overdue()),
                (None, end) => end.map_or(Ok(()), |end| run.pass_time(end)),
            };
        result
            .and_then(|()| finish(&mut run))
            .map_err(|cause| Problem::unprocessable(format!("the query has failed: {cause}")))?;
        if let Some(column) = run.rows.unknown {
            return Err(Problem::bad_request(format!("`latest`: no row has the column `{column}`")));
        }
        Ok(Object::new().list("rows", run.rows.rows).put("complete", !run.rows.is_cut).into_response())
    };
    shared.blocking(&shared.limits.scans, work).await
}
