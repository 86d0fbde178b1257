//! What each format version of a cluster stored in JetStream must open whole.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::super::formats::{KEEPS_ALL, check, fill, fixture};
use super::super::harness::{Mock, Server};
use super::{Nats, node};
use crate::support::Folder;

fn start(nats: &Nats, folder: &Folder, arguments: &str, service: &Mock) -> Server {
    let arguments = format!("{arguments} {KEEPS_ALL} --partitions 2");
    Server::of(node(folder, nats, "only", &arguments).env("SERVICE", service.url()))
}

fn tar(mode: &str, archive: &str, store: &Path) {
    let mut command = Command::new("tar");
    command.arg(mode).arg(fixture(archive)).arg("-C").arg(store).arg("./jetstream");
    assert!(command.status().unwrap().success());
}

#[test]
fn version_1_opens_whole() {
    let (folder, mut nats) = (Folder::new(), Nats::one());
    nats.kill(0);
    std::fs::remove_dir_all(nats.store(0).join("jetstream")).unwrap();
    tar("-xzf", "cluster-v1.tar.gz", &nats.store(0));
    nats.revive(0);
    check(|service| start(&nats, &folder, "", service), |events| events.sort_by_key(Value::to_string));
}

#[test]
#[ignore = "writes the fixture of a new version"]
fn write_fixture() {
    let mut nats = Nats::one();
    let (server, _folder, _service) =
        fill(|folder, arguments, service| start(&nats, folder, arguments, service));
    server.published();
    server.kill();
    nats.kill(0);
    tar("-czf", "cluster-new.tar.gz", &nats.store(0));
}
