//! A server's process, which ends with its test.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::{Api, eventually};
use crate::support::{Folder, Outcome, binary};

/// The command for a server on the folder's `data`, with further arguments split at spaces.
pub fn serve(folder: &Folder, arguments: &str) -> Command {
    let mut command = binary();
    command.current_dir(folder.0.path()).args(["serve", "--data", "data"]);
    if !arguments.contains("--listen") {
        command.args(["--listen", "127.0.0.1:0"]);
    }
    command.args(arguments.split_whitespace());
    command
}

pub struct Server {
    api: Api,
    child: Child,
    log: Arc<Mutex<String>>,
    log_reader: Option<JoinHandle<()>>,
}

impl Server {
    #[track_caller]
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        Self::of(&mut serve(folder, arguments))
    }

    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self::launch(command).expect("the server did not start")
    }

    #[track_caller]
    pub fn refused(command: &mut Command) -> Outcome {
        Self::launch(command).err().expect("the server started").exits(2)
    }

    fn launch(command: &mut Command) -> Result<Self, Outcome> {
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (BufReader::new(child.stderr.take().unwrap()), Arc::<Mutex<String>>::default());
        let written = log.clone();
        let read = move || {
            stderr.lines().map_while(Result::ok).for_each(|line| *written.lock().unwrap() += &(line + "\n"))
        };
        let mut server = Self { api: Api::new(""), child, log, log_reader: Some(std::thread::spawn(read)) };
        let url = eventually("the server to start", || {
            let log = server.log();
            let url = log.split_once("listening on ").and_then(|(_, rest)| rest.split(['\n', '"']).next());
            (url.is_some() || server.child.try_wait().unwrap().is_some()).then(|| url.map(str::to_owned))
        });
        let Some(url) = url else { return Err(server.outcome()) };
        server.api = Api::new(&url);
        Ok(server)
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// As `kill -9` does.
    pub fn kill(self) {}

    /// Sends SIGTERM, and expects a clean end.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.signal("TERM");
        self.outcome().exits(0)
    }

    #[track_caller]
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn outcome(mut self) -> Outcome {
        let status = eventually("the server to end", || self.child.try_wait().unwrap());
        self.log_reader.take().unwrap().join().unwrap();
        Outcome { code: status.code().unwrap_or(-1), stdout: String::new(), stderr: self.log() }
    }

    /// A client command for this server, with its arguments split at spaces.
    pub fn client(&self, folder: &Folder, arguments: &str) -> Command {
        let mut command = binary();
        command
            .current_dir(folder.0.path())
            .env("EVENTLETS_URL", &self.api.url)
            .env_remove("EVENTLETS_TOKEN");
        command.args(arguments.split(' '));
        command
    }

    pub fn command(&self, folder: &Folder, arguments: &str) -> Outcome {
        Outcome::of(&mut self.client(folder, arguments), "")
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}
