//! Commands that need no broker.

use std::net::TcpListener;

use serde_json::json;

use crate::server::harness::{KEEPER, Server, app_with, serve};

#[test]
fn only_serve_needs_brokers_and_their_secrets() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let link = format!(
        "broker = 'mqtt://{}'\ntopic = 't'\nusername = 'u'\npassword_env = 'UNSET_PASSWORD'\nca_file = 'absent.pem'",
        listener.local_addr().unwrap()
    );
    let folder = app_with(KEEPER, &format!("[sources.in]\n{link}\n[sinks.out]\n{link}"));
    folder.run("check app", "").without_warnings();
    assert_eq!(folder.run("run app", r#"{"id":1,"n":7}"#).exits(0).column("n"), json!([7]));
    Server::refused(&mut serve(&folder, "app")).says("source in: ");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "something has connected");
}
