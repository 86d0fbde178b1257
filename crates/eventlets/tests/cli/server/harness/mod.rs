//! Servers to test, a way to talk to them, and services for them to call.

mod http;
mod mock;
mod process;

use std::time::{Duration, Instant};

use serde_json::Value;

pub use http::{Api, encoded};
pub use mock::{Mock, Received};
pub use process::{Server, serve};

use crate::support::Folder;

/// An eventlet that keeps and publishes each `n` of its key.
pub const KEEPER: &str = r#"static key = "id"; seen = [];
    onEvent(e, ctx) { this.seen.push(e.n); ctx.publish("Seen", { id: ctx.key, n: e.n }); }"#;

pub fn class(members: &str) -> String {
    format!("export default class A {{\n{members}\n}}\n")
}

/// A folder whose `app` has the class `A` and these settings.
pub fn app_with(members: &str, settings: &str) -> Folder {
    Folder::new().file("app/a.js", class(members)).file("app/eventlets.toml", settings)
}

pub fn scale() -> usize {
    std::env::var("EVENTLETS_TEST_SCALE").map_or(1, |text| text.parse().unwrap())
}

/// Only a test that hangs waits this long.
fn patience() -> Duration {
    Duration::from_secs(50 + 10 * scale() as u64)
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// One member of each row.
pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// As `run` would print it.
pub fn without_ids(mut event: Value) -> Value {
    event.as_object_mut().unwrap().retain(|name, _| !name.starts_with('$'));
    event
}

pub fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}
