//! Sources and sinks run on one node at a time, and move with their partitions.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::super::harness::{KEEPER, Mock, Server, app_with, column, wait_for};
use super::{Nats, await_balance, node, start_all};

/// Sends requests in NATS's own protocol, and awaits the answer to each.
fn request(nats: &Nats, subject: &str, bodies: impl IntoIterator<Item = Value>) {
    let mut socket = TcpStream::connect(nats.address()).unwrap();
    let mut replies = BufReader::new(socket.try_clone().unwrap()).lines().map(Result::unwrap);
    socket.write_all(b"CONNECT {\"verbose\":false}\r\nSUB inbox 1\r\n").unwrap();
    for body in bodies.into_iter().map(|body| body.to_string()) {
        socket.write_all(format!("PUB {subject} inbox {}\r\n{body}\r\n", body.len()).as_bytes()).unwrap();
        assert!(!replies.find(|line| line.starts_with('{')).unwrap().contains("error"));
    }
}

#[test]
fn a_source_reads_each_message_once_and_a_sink_misses_none() {
    let (nats, mock) = (Nats::one(), Mock::start(|_, _| Some((200, json!(null)))));
    request(&nats, "$JS.API.STREAM.CREATE.trucks", [json!({ "name": "trucks", "subjects": ["trucks.*"] })]);
    let source =
        format!("[sources.in]\nbroker = '{}'\nstream = 'trucks'\ntopic = 'trucks.{{id}}'", nats.urls());
    let folder = app_with(
        KEEPER,
        &format!("{source}\n[sinks.out]\nwebhook = '{}'\nsecret_env = 'SECRET'", mock.url()),
    );
    let start = |name: &str| {
        let mut command = node(&folder, &nats, name, "app --partitions 3");
        command.env("SECRET", "whsec_dGhlIHNpZ25pbmcgc2VjcmV0IG9mIHRoaXMgdGVzdA==");
        command
    };
    let mut servers: Vec<_> = ["n0", "n1", "n2"].into_iter().zip(start_all::<3>(start)).collect();
    let mut sent = 0;
    for (route, is_killed) in [("sources", false), ("sinks", false), ("sources", true), ("sinks", true)] {
        let status = || servers[0].1.get(&format!("/v1/{route}"))[route][0].take();
        wait_for("it to run", || status()["node"].is_string() && status()["error"].is_null());
        let runner = status()["node"].take();
        let (name, server) = servers.remove(servers.iter().position(|(name, _)| runner == *name).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| request(&nats, "trucks.7", (sent..sent + 150).map(|n| json!({ "n": n }))));
            wait_for("some events", || {
                mock.requests().iter().any(|request| request.json()["n"].as_u64() > Some(sent + 10))
            });
            if is_killed { server.kill() } else { _ = server.stop() }
        });
        sent += 150;
        servers.push((name, Server::of(&mut start(name))));
        await_balance(&servers[0].1, 3);
        wait_for("the deliveries", || mock.requests().last().unwrap().json()["n"] == sent - 1);
        assert!(is_killed || mock.requests().len() as u64 == sent, "a planned move repeats nothing");
    }
    let all = json!((0..sent).collect::<Vec<_>>());
    assert_eq!(servers[1].1.state("7")["seen"], all);
    let (mut delivered, mut ids) = (mock.requests(), std::collections::BTreeSet::new());
    delivered.retain(|request| ids.insert(request.headers["webhook-id"].clone()));
    assert_eq!(column(&delivered.iter().map(|request| request.json()).collect::<Vec<_>>(), "n"), all);
}
