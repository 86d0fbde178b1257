//! The data folder: damage, a full disk, retention and backups.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::harness::{Api, Server, serve, wait_for};
use crate::support::Folder;

const COUNTER: &str = "count = 0; onEvent() { this.count++; }";

fn count(server: &Server) -> u64 {
    server.state("-")["count"].as_u64().unwrap()
}

fn padded(bytes: usize) -> Value {
    json!({ "padding": "x".repeat(bytes) })
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// A server that took three events and crashed, with the path and bytes of its log.
fn crashed() -> (Folder, PathBuf, Vec<u8>) {
    let folder = Folder::with_class(COUNTER);
    let server = Server::start(&folder, "app.js");
    ["first", "second", "third"].into_iter().for_each(|name| _ = server.publish(json!({ "name": name })));
    server.kill();
    let (path, bytes) = files_in(&folder.0.path().join("data/log")).pop_last().unwrap();
    (folder, path, bytes)
}

fn offset_of(text: &str, bytes: &[u8]) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

#[test]
fn a_second_server_on_the_folder_is_refused() {
    let folder = Folder::with_class(COUNTER);
    let server = Server::start(&folder, "app.js");
    server.publish("{}");
    Server::refused(&mut serve(&folder, "app.js")).says("another");
    server.publish("{}");
    assert_eq!(count(&server), 2);
}

#[test]
fn a_torn_tail_is_repaired_and_reported() {
    let (folder, path, bytes) = crashed();
    fs::write(path, &bytes[..offset_of("third", &bytes)]).unwrap();
    let server = Server::start(&folder, "app.js");
    assert!(server.log().contains("torn"));
    server.publish("{}");
    server.kill();
    assert_eq!(count(&Server::start(&folder, "app.js")), 3);
}

#[test]
fn corruption_is_refused_and_nothing_is_destroyed() {
    let (folder, path, bytes) = crashed();
    let mut damaged = bytes.clone();
    damaged[offset_of("second", &bytes)] ^= 1;
    fs::write(&path, &damaged).unwrap();
    Server::refused(&mut serve(&folder, "app.js")).says(path.file_name().unwrap().to_str().unwrap());
    assert!(fs::read(&path).unwrap() == damaged);
    fs::write(&path, bytes).unwrap();
    assert_eq!(count(&Server::start(&folder, "app.js")), 3);
}

#[test]
fn a_full_disk_stops_the_server_and_loses_nothing_acknowledged() {
    let folder = Folder::with_class(COUNTER);
    Server::start(&folder, "app.js").stop();
    let (plain, mut limited) = (serve(&folder, "app.js"), Command::new("sh"));
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 2048; exec "$0" "$@""#]).arg(plain.get_program());
    let server = Server::of(limited.args(plain.get_args()).current_dir(folder.0.path()));
    let replies = (0..100).map(|_| server.send("POST", "/v1/events", padded(100_000).to_string()));
    let (acknowledged, refusal) = (0..).zip(replies).find(|(_, reply)| reply.status != 200).unwrap();
    refusal.is_problem(507, "data/log");
    server.outcome().exits(2).says("data/log");

    let server = Server::start(&folder, "app.js");
    server.publish("{}");
    assert_eq!(count(&server), acknowledged + 1);
}

#[test]
fn history_is_dropped_by_size_or_age_and_state_is_not() {
    for (retention, events) in [("--retain-size 1MiB", 40), ("--retain 200ms", 2)] {
        let folder = Folder::with_class(COUNTER);
        let server = Server::start(&folder, &format!("app.js {retention}"));
        let first = server.publish("{}")["firstId"].as_str().unwrap().to_owned();
        (1..events).for_each(|_| _ = server.publish(padded(100_000)));
        let path = format!("/v1/events/{first}");
        wait_for("the first event to be dropped", || server.status_of("GET", &path) == 410);
        wait_for("the history to shrink", || server.metric("history_disk_bytes") < f64::from(3 << 19));
        server
            .with("last-event-id", &first)
            .send("GET", "/v1/stream", "")
            .is_problem(410, "no longer retained");
        server.kill();

        let server = Server::start(&folder, "app.js");
        assert!(server.all("/v1/events?limit=5", "events").len() < events);
        server.publish("{}");
        let steps = server.get("/v1/eventlets/A/instances/-/trace?limit=1")["steps"].take();
        assert_eq!(steps[0]["changes"]["count"]["to"], events + 1, "{retention}");
    }
}

#[test]
fn a_backup_under_load_restores_all_that_was_acknowledged_before_it() {
    let (folder, acknowledged) = (Folder::with_class(COUNTER), AtomicU64::new(0));
    let server = Server::start(&folder, "app.js --checkpoint-every 20ms");
    let api = Api::clone(&server);
    let before = std::thread::scope(|scope| {
        scope.spawn(|| {
            while api
                .try_send("POST", "/v1/events", padded(2000).to_string())
                .is_ok_and(|reply| reply.status == 200)
            {
                acknowledged.fetch_add(1, Ordering::SeqCst);
            }
        });
        wait_for("some load", || {
            acknowledged.load(Ordering::SeqCst) > 50 && server.metric("checkpoints_total") > 2.0
        });
        let before = acknowledged.load(Ordering::SeqCst);
        server.command(&folder, "backup archive").exits(0);
        server.kill();
        before
    });
    folder.run("restore archive --data data", "").exits(2).says("empty");

    let (copy, archive) = (Folder::new(), fs::read(folder.0.path().join("archive")).unwrap());
    copy.run("restore - --data data", &archive[..archive.len() - 1]).exits(2);
    copy.run("restore - --data data", &archive).exits(0);
    let [original, restored] = [&folder, &copy].map(|folder| Server::start(folder, ""));
    let [all, saved] = [&original, &restored].map(|server| server.all("/v1/events?limit=1000", "events"));
    assert!(count(&restored) >= before && count(&restored) == saved.len() as u64 && all.starts_with(&saved));
    restored.publish("{}");
    assert_eq!(count(&restored), saved.len() as u64 + 1);
}
