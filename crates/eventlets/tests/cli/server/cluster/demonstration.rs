//! `scripts/cluster-demo`.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use super::super::harness::Api;
use super::nats::{free_port, take_turn};
use crate::support::repository;

#[test]
fn it_runs_three_nodes_and_leaves_nothing() {
    let _turn = take_turn();
    let next_ten = || std::array::from_fn::<_, 10, _>(|_| free_port());
    let port = std::iter::repeat_with(next_ten).find(|ports| ports[0] + 9 == ports[9]).unwrap()[0];
    let mut command = Command::new(repository().join("scripts/cluster-demo"));
    command.env("EVENTLETS", env!("CARGO_BIN_EXE_eventlets")).env("PORT", port.to_string());
    let mut demo = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(demo.stdout.take().unwrap()).lines().map_while(Result::ok);
    let said: Vec<_> = output.by_ref().take_while(|line| !line.starts_with("Ctrl-C")).collect();
    let ask = |path| Api::new(&format!("http://127.0.0.1:{}", port + 3)).try_send("GET", path, "");
    let (cluster, vehicles) = (ask("/v1/cluster"), ask("/v1/eventlets/Vehicle"));
    Command::new("sh").args(["-c", &format!("kill {}", demo.id())]).status().unwrap();
    assert!(demo.wait().unwrap().success(), "{said:?}");

    assert_eq!(cluster.unwrap().is(200)["nodes"].as_array().unwrap().len(), 3);
    assert_eq!(vehicles.unwrap().is(200)["instances"], 3);
    assert!((1..10).all(|offset| TcpStream::connect(("127.0.0.1", port + offset)).is_err()));
}
