//! What a node needs of NATS, and what it refuses.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::super::harness::{KEEPER, Server, app_with, serve, wait_for};
use super::nats::free_port;
use super::{Nats, node};
use crate::support::Folder;

#[test]
fn an_old_or_absent_nats_is_refused() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    // It says no more than a server's greeting, which is where the version is.
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket.write_all(b"INFO {\"version\":\"2.10.26\",\"jetstream\":true,\"headers\":true,\"max_payload\":1048576}\r\n").unwrap();
        for _ in BufReader::new(socket.try_clone().unwrap())
            .lines()
            .map_while(Result::ok)
            .filter(|line| line == "PING")
        {
            let _ = socket.write_all(b"PONG\r\n");
        }
    });
    Server::refused(&mut serve(&folder, &format!("--cluster nats://{address}")))
        .says("has version 2.10.26, and a cluster needs 2.10.27");
    let refused = Server::refused(&mut serve(
        &folder,
        &format!("--cluster nats://me:hunter2@127.0.0.1:{}", free_port()),
    ))
    .says("cannot connect");
    assert!(!refused.stderr.contains("hunter2"));
    Server::refused(&mut serve(&folder, "--cluster 127.0.0.1")).says("write addresses like");
}

#[test]
fn it_logs_in_over_tls() {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let (issuer, key) = (
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap(),
        rcgen::KeyPair::generate().unwrap(),
    );
    let certificate =
        rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
    let folder = app_with(KEEPER, "")
        .file("ca.pem", issuer.pem())
        .file("cert.pem", certificate.pem())
        .file("key.pem", key.serialize_pem());
    let place = folder.0.path().display();
    let tls = format!(
        "tls {{ cert_file: '{place}/cert.pem', key_file: '{place}/key.pem', ca_file: '{place}/ca.pem', verify: true }}"
    );
    let nats = Nats::start(1, &format!("{tls}\nauthorization {{ user: me, password: hunter2 }}"));
    let with = |login: &str, arguments: &str| {
        let mut command = node(
            &folder,
            &nats,
            "only",
            &format!("app --partitions 2 --cluster-cert cert.pem --cluster-key key.pem {arguments}"),
        );
        command.env("EVENTLETS_CLUSTER_LOGIN", login);
        command
    };
    Server::refused(&mut with("me:hunter2", "")).says("--cluster-ca");
    assert!(
        !Server::refused(&mut with("me:hunter3", "--cluster-ca ca.pem"))
            .says("EVENTLETS_CLUSTER_LOGIN")
            .stderr
            .contains("hunter")
    );
    let server = Server::of(&mut with("me:hunter2", "--cluster-ca ca.pem"));
    server.publish(json!({ "id": 1, "n": 1 }));
    assert_eq!(server.state("1")["seen"], json!([1]));
    assert!(!server.stop().says("sync_interval: always").stderr.contains("hunter"));
}

#[test]
fn a_node_outlasts_an_outage_of_nats_and_refuses_options_that_differ() {
    let (folder, mut nats) = (app_with(KEEPER, ""), Nats::one());
    let server =
        Server::of(&mut node(&folder, &nats, "first", "app --partitions 2 --checkpoint-every 100ms"));
    server.publish(json!({ "id": 1, "n": 1 }));
    for (arguments, cause) in [
        ("--partitions 3", "has 2 partitions"),
        ("--clock event", "runs on arrival time"),
        ("--replicas 3", "has 1 replicas"),
    ] {
        Server::refused(&mut node(&folder, &nats, "second", arguments)).says(cause);
    }
    Server::refused(&mut node(&folder, &nats, "first", "")).says("in use by another server");

    // Once the directory has been stored, the start of history must still be there.
    wait_for("checkpoints", || server.metric("checkpoints_total") >= 2.0);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(nats.log_stream()["state"]["first_seq"], 1);

    nats.kill(0);
    wait_for("the node to be unhealthy", || server.status_of("GET", "/healthz") == 503);
    nats.revive(0);
    server.publish(json!({ "id": 1, "n": 2 }));
    assert_eq!((server.state("1")["seen"].take(), server.status_of("GET", "/healthz")), (json!([1, 2]), 200));
    assert!(!server.log().contains("joins again"));
}

#[test]
fn the_documented_permissions_are_enough() {
    let permissions = "publish: ['eventlets.>', '$JS.API.>'], subscribe: ['eventlets.>', '_INBOX.>']";
    let user = format!("{{ user: me, password: hunter2, permissions: {{ {permissions} }} }}");
    let (folder, nats) =
        (app_with(KEEPER, ""), Nats::start(1, &format!("authorization {{ users: [{user}] }}")));
    let [first, second] = super::start_all(|name| {
        let mut command = node(&folder, &nats, name, "app --partitions 4");
        command.env("EVENTLETS_CLUSTER_LOGIN", "me:hunter2");
        command
    });
    (0..8).for_each(|id| _ = first.publish(json!({ "id": id, "n": id })));
    assert_eq!(first.instances("A").len(), 8);
    first.stop();
    assert_eq!(second.published().len(), 8);
}
