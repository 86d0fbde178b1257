//! NATS servers on loopback, which end with their test.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::super::harness::{Api, eventually, wait_for};
use crate::support::Folder;

/// Leases go by the clock, so clusters do not compete for the cores.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub fn take_turn() -> MutexGuard<'static, ()> {
    ONE_AT_A_TIME.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub struct Nats {
    /// For each server: its ports for clients, for routes and for monitoring.
    ports: Vec<[u16; 3]>,
    children: Vec<Option<Child>>,
    folder: Folder,
    _turn: MutexGuard<'static, ()>,
}

/// Below those that the system hands out, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let next = || {
        10_000
            + (std::process::id() as u16).wrapping_mul(97).wrapping_add(NEXT.fetch_add(1, Ordering::SeqCst))
                % 10_000
    };
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Nats {
    pub fn one() -> Self {
        Self::start(1, "")
    }

    /// `settings` are added to the configuration of each.
    pub fn start(count: usize, settings: &str) -> Self {
        let _turn = take_turn();
        let ports: Vec<[u16; 3]> = (0..count).map(|_| std::array::from_fn(|_| free_port())).collect();
        let routes = ports
            .iter()
            .map(|[_, port, _]| format!("nats://127.0.0.1:{port}"))
            .collect::<Vec<_>>()
            .join(", ");
        let folder = ports.iter().enumerate().fold(Folder::new(), |folder, (index, [clients, peers, monitor])| {
            let cluster = if count > 1 { format!("cluster {{ name: test, listen: 127.0.0.1:{peers}, routes: [{routes}] }}") } else { String::new() };
            let store = format!("jetstream {{ store_dir: s{index}, sync_interval: always }}");
            let text = format!("server_name: s{index}\nlisten: 127.0.0.1:{clients}\nhttp: 127.0.0.1:{monitor}\n{store}\n{cluster}\n{settings}\n");
            folder.file(&format!("s{index}.conf"), text)
        });
        let mut nats = Self { children: ports.iter().map(|_| None).collect(), ports, folder, _turn };
        (0..count).for_each(|index| nats.revive(index));
        nats
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0][0])
    }

    pub fn store(&self, index: usize) -> PathBuf {
        self.folder.0.path().join(format!("s{index}"))
    }

    pub fn urls(&self) -> String {
        self.ports.iter().map(|[port, ..]| format!("nats://127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
    }

    pub fn revive(&mut self, index: usize) {
        let mut command = Command::new("nats-server");
        command
            .current_dir(self.folder.0.path())
            .args(["-c", &format!("s{index}.conf")])
            .stdin(Stdio::null())
            .stderr(Stdio::null());
        self.children[index] =
            Some(command.spawn().expect("nats-server is not on the PATH; scripts/test puts it there"));
        wait_for("NATS to listen", || TcpStream::connect(("127.0.0.1", self.ports[index][0])).is_ok());
    }

    /// As `kill -9` does.
    pub fn kill(&mut self, index: usize) {
        if let Some(mut child) = self.children[index].take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// What a running server says of the cluster's log.
    pub fn log_stream(&self) -> Value {
        let running = self.children.iter().position(Option::is_some).unwrap();
        let monitor = Api::new(&format!("http://127.0.0.1:{}", self.ports[running][2]));
        eventually("the stream to have a leader", || {
            let mut accounts = monitor.get("/jsz?streams=true");
            let streams = accounts["account_details"][0]["stream_detail"].as_array_mut()?;
            streams
                .iter()
                .find(|stream| stream["name"] == "eventlets_log" && stream["cluster"]["leader"].is_string())
                .cloned()
        })
    }

    pub fn leader(&self) -> usize {
        self.log_stream()["cluster"]["leader"].as_str().unwrap()[1..].parse().unwrap()
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        (0..self.children.len()).for_each(|index| self.kill(index));
    }
}
