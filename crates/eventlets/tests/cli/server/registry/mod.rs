//! The registry, subscriptions, and searches in the history.

mod binding;
mod deliveries;
mod documents;
mod eventing;
mod events;
mod searching;
pub mod subscriptions;

use std::process::Command;

use serde_json::{Value, json};

use super::harness::{Api, Server, column, eventually, serve};
use crate::processes::python;
use crate::support::{Folder, Outcome, repository};

pub const SERVICES: &str = "/v1/registry/services";
/// Nothing is ever sent there.
const UNCALLED: &str = "http://127.0.0.1:9/uncalled";

/// A subscription that is pulled, or only looked at.
pub struct Pulled {
    pub path: String,
    after: u64,
}

impl Pulled {
    #[track_caller]
    pub fn new(api: &Api, given: Value) -> Self {
        Self::existing(&api.create("/v1/subscriptions", given))
    }

    pub fn existing(subscription: &Value) -> Self {
        Self { path: format!("/v1/subscriptions/{}", subscription["id"].as_str().unwrap()), after: 0 }
    }

    /// Waits for the next so many, whose numbers must follow one another.
    #[track_caller]
    pub fn take(&mut self, api: &Api, count: usize) -> Vec<Value> {
        let mut all = Vec::new();
        eventually("notifications", || {
            let reply = api.send(
                "GET",
                &format!(
                    "{}/notifications?after={}&wait=1s&limit={}",
                    self.path,
                    self.after,
                    count - all.len()
                ),
                "",
            );
            for notification in if matches!(reply.status, 409 | 503) {
                Vec::new()
            } else {
                reply.is(200)["notifications"].as_array().unwrap().clone()
            } {
                self.after += 1;
                assert_eq!(notification["$sequence"], self.after);
                all.push(notification);
            }
            (all.len() == count).then_some(())
        });
        all
    }

    /// Of each of the next so many.
    #[track_caller]
    pub fn column(&mut self, api: &Api, name: &str, count: usize) -> Value {
        column(&self.take(api, count), name)
    }
}

/// With each token's secret as [`secret`] gives it.
fn guarded(folder: &Folder, arguments: &str, tokens: &[&str]) -> Server {
    let mut command = serve(folder, arguments);
    for token in tokens {
        let variable = token.split('=').next().unwrap();
        command.env(variable, secret(variable)).args(["--token", token]);
    }
    Server::of(&mut command)
}

fn secret(variable: &str) -> String {
    format!("{variable}-0123456789abcdef")
}

/// Returns the revision's id.
#[track_caller]
pub fn offer(api: &Api, name: &str, more: Value, revision: Value) -> Value {
    let mut given = json!({ "name": name, "revision": revision });
    given.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    api.create(SERVICES, given)["revisions"][0]["id"].clone()
}

#[track_caller]
fn history(api: &Api, query: &str) -> Vec<Value> {
    api.all(&format!("/v1/events?{query}"), "events")
}

/// A command of `peers.py`.
fn peer(folder: &Folder, arguments: &[&str]) -> Command {
    let (mut command, schemas) = (python(), repository().join("../shared/data/schemas"));
    command
        .current_dir(folder.0.path())
        .env("SCHEMAS", &schemas)
        .env("XML_CATALOG_FILES", schemas.join("catalog.xml"));
    command.arg(repository().join("crates/eventlets/tests/cli/server/registry/peers.py")).args(arguments);
    command
}

#[test]
fn in_the_telco_case_a_revision_slows_down_and_the_caller_moves_to_another() {
    let (folder, example) = (Folder::new(), repository().join("examples/telco"));
    let server = Server::of(serve(&folder, "").arg(example.join("app")));
    let steps =
        Outcome::of(python().arg("-B").arg(example.join("story.py")).arg(&server.url), "").exits(0).rows();
    assert_eq!(column(&steps, "platform"), json!([null, "REST", "REST", null, "SOAP", null, null, null]));
    assert_eq!(
        (&steps[0]["revisions"], &steps[5]["to"], &steps[5]["reason"]),
        (&json!(["v1", "v2"]), &json!("v1"), &json!("condition"))
    );
    assert!(steps[3]["averageMs"].as_u64().unwrap() > 350);
    let of = |step: usize, revision: &str| {
        steps[step]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["revision"] == revision)
            .unwrap()
            .clone()
    };
    assert_eq!((&of(6, "v1")["kept"], &of(6, "v1")["availability"]), (&json!(true), &json!(1)));
    assert_eq!(of(6, "v2")["kept"], false);
    assert!(of(6, "v2")["averageMs"].as_f64() > of(6, "v1")["averageMs"].as_f64());
    let bill = |revision| ["provider", "calls", "cents"].map(|name| of(7, revision)[name].clone());
    assert_eq!(json!([bill("v1"), bill("v2")]), json!([["TELCO2", 1, 12], ["TELCO2", 2, 18]]));
    assert!(of(7, "v2")["refundCents"].as_u64().unwrap() >= 9);
}
