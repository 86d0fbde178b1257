//! A broker's process, which ends with its test.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::server::harness::{eventually, wait_for};
use crate::support::Folder;

/// It is below those that the system hands out, so nothing takes it while its broker restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    eventually("a free port", || {
        let port = 10_000 + (std::process::id() % 200 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) as u16;
        TcpListener::bind(("127.0.0.1", port)).is_ok().then_some(port)
    })
}

/// With `ca.pem`, and the `.pem` and `.key` of a `server` and a `client` that it has signed.
pub fn folder_with_certificates() -> Folder {
    let params = |name: &str| {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut authority = params("authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    ["server", "client"].into_iter().fold(Folder::new().file("ca.pem", authority.pem()), |folder, name| {
        let key = KeyPair::generate().unwrap();
        folder
            .file(&format!("{name}.pem"), params(name).signed_by(&key, &authority).unwrap().pem())
            .file(&format!("{name}.key"), key.serialize_pem())
    })
}

pub struct Process {
    command: Command,
    port: u16,
    log: PathBuf,
    child: Option<Child>,
}

impl Process {
    /// Runs it in `folder`, until it listens on `port`.
    pub fn new(mut command: Command, folder: &Folder, port: u16) -> Self {
        command.current_dir(folder.0.path()).stdin(Stdio::null());
        let mut process =
            Self { command, port, log: folder.0.path().join(format!("{port}.log")), child: None };
        process.start();
        process
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let spawned = self.command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let program = self.command.get_program();
        let child = self.child.insert(spawned.unwrap_or_else(|error| {
            panic!("cannot start {program:?}, which scripts/test installs: {error}")
        }));
        wait_for("the broker to listen", || {
            assert_eq!(child.try_wait().unwrap(), None, "{program:?} has ended");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// With SIGTERM, as Mosquitto saves its sessions only then.
    pub fn stop(&mut self) {
        let child = self.child.as_mut().unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        eventually("the broker to end", || child.try_wait().unwrap());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of the broker's log:\n{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}
