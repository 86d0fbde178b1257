//! Eventlets in Rust. The test binary, or a copy of it, runs as their server.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use eventlets::{App, Context, Event, Eventlet, OldState, Result, Spec};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::harness::{Mock, Server, wait_for};
use crate::support::Folder;

fn spec() -> Spec {
    Spec::new("A").key("id")
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Counter {
    count: i64,
}

impl Eventlet for Counter {
    fn spec() -> Spec {
        spec()
    }

    fn on_event(&mut self, event: Event, ctx: &mut Context) -> Result {
        self.count += 1;
        if let Some(n) = event.i64("ask") {
            self.count += ctx.call("double", n)?.as_i64().unwrap();
        }
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Renamed {
    total: i64,
}

impl Eventlet for Renamed {
    fn spec() -> Spec {
        spec()
    }

    fn migrate(old: OldState) -> Result<Self> {
        let migrates = std::env::var("ARGUMENTS").unwrap().starts_with("migrating");
        if migrates {
            old.read().map(|Counter { count }| Self { total: 100 * count })
        } else {
            Err(old.refusal())
        }
    }
}

#[test]
#[ignore = "the entry point of the other tests here"]
fn as_binary() {
    let Ok(arguments) = std::env::var("ARGUMENTS") else { return };
    let app = match arguments.split(' ').next() {
        Some("renamed" | "migrating") => App::new().eventlet::<Renamed>(),
        _ => App::new().eventlet::<Counter>(),
    };
    let code = app.main_with(arguments.split_whitespace());
    std::process::exit((0..=2).find(|&known| ExitCode::from(known) == code).unwrap().into());
}

fn serve(binary: &Path, folder: &Folder, version: &str, arguments: &str) -> Command {
    let mut command = Command::new(binary);
    command
        .args(["--exact", "server::rust::as_binary", "--ignored", "--nocapture"])
        .current_dir(folder.0.path());
    command.env("ARGUMENTS", format!("{version} serve --data data --listen 127.0.0.1:0 {arguments}"));
    command
}

/// A binary's hash is the version of its eventlets, so one more byte makes it another.
fn other_binary(folder: &Folder) -> PathBuf {
    // A file that this process writes could still be open in a child that another test is forking.
    let mut copy = Command::new("sh");
    copy.args(["-c", r#"cp "$0" other && echo >> other"#]).arg(std::env::current_exe().unwrap());
    assert!(copy.current_dir(folder.0.path()).status().unwrap().success());
    folder.0.path().join("other")
}

#[test]
fn state_outlives_its_binary_unless_a_field_would_be_lost() {
    let folder = Folder::new();
    let (first, other) = (std::env::current_exe().unwrap(), other_binary(&folder));
    let server = Server::of(&mut serve(&first, &folder, "counter", ""));
    server.publish(json!([{ "id": 1 }, { "id": 1 }]));
    server.kill();
    Server::refused(&mut serve(&other, &folder, "migrating", "")).says("--accept-other-binary");

    let server = Server::of(&mut serve(&first, &folder, "counter", ""));
    assert_eq!(server.state("1"), json!({ "count": 2 }));
    server.stop();
    Server::refused(&mut serve(&other, &folder, "renamed", "")).says("`count`").says("nothing has changed");

    for _ in 0..2 {
        let server = Server::of(&mut serve(&other, &folder, "migrating", ""));
        assert_eq!(server.state("1"), json!({ "total": 200 }));
        server.kill();
    }
}

#[test]
fn a_cluster_takes_another_binary_once_the_old_nodes_have_stopped() {
    let (folder, second, nats) = (Folder::new(), Folder::new(), super::cluster::Nats::one());
    let (first, other) = (std::env::current_exe().unwrap(), other_binary(&folder));
    let arguments = format!("--cluster {} --partitions 2", nats.urls());
    let server = Server::of(&mut serve(&first, &folder, "counter", &arguments));
    server.publish(json!([{ "id": 1 }, { "id": 1 }]));
    Server::refused(&mut serve(&other, &second, "migrating", &arguments)).says("binary");
    server.stop();
    Server::refused(&mut serve(&other, &second, "renamed", &arguments)).says("`count`");
    let server = Server::of(&mut serve(&other, &second, "migrating", &arguments));
    assert_eq!(server.state("1"), json!({ "total": 200 }));
}

#[test]
fn a_hook_waits_for_a_service_and_counts_once() {
    let mock = Mock::start(|request, _| Some((200, json!(2 * request.json().as_i64()?))));
    let folder =
        Folder::new().file("app/eventlets.toml", format!("[services.double]\nurl = '{}'", mock.url()));
    let start = || Server::of(&mut serve(&std::env::current_exe().unwrap(), &folder, "counter", "--app app"));
    let server = start();
    server.publish(json!([{ "id": 1, "ask": 20 }, { "id": 1 }]));
    wait_for("the reply", || server.state("1")["count"] == 42);
    server.kill();
    assert_eq!((start().state("1"), mock.requests().len()), (json!({ "count": 42 }), 1));
}
