use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// 2026-01-01T00:00:00Z.
pub const START: i64 = 1_767_225_600_000;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn binary() -> Command {
    Command::new(env!("CARGO_BIN_EXE_eventlets"))
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, stdin: impl AsRef<[u8]>) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
        let feeder = std::thread::spawn(move || pipe.write_all(&stdin));
        let output = child.wait_with_output().unwrap();
        // The command may well stop without reading all of it.
        let _ = feeder.join().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().expect("it was killed"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One attribute of each row.
    pub fn column(&self, name: &str) -> Value {
        self.rows().iter().map(|row| row[name].clone()).collect()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn without_warnings(self) -> Self {
        assert!(!self.stderr.contains("warning"), "{}", self.stderr);
        self.exits(0)
    }
}

/// A temporary folder to run commands in.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `app.js`, whose class `A` has these members, starting on line 2.
    pub fn with_class(members: &str) -> Self {
        Self::new().file("app.js", format!("export default class A {{\n{members}\n}}\n"))
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn call(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        Outcome::of(binary().current_dir(self.0.path()).env("TZ", "America/New_York").args(arguments), stdin)
    }

    /// Takes the arguments as one text, split at spaces.
    pub fn run(&self, arguments: &str, stdin: impl AsRef<[u8]>) -> Outcome {
        self.call(&arguments.split(' ').collect::<Vec<_>>(), stdin)
    }
}

/// Runs a class with these members.
pub fn run_class(members: &str, input: impl AsRef<[u8]>) -> Outcome {
    Folder::with_class(members).run("run app.js", input)
}

/// JSON Lines, from seconds since the start and further members.
pub fn events<S: AsRef<str>>(list: impl IntoIterator<Item = (i64, S)>) -> String {
    let line = |(second, members): (i64, S)| {
        let separator = if members.as_ref().is_empty() { "" } else { "," };
        format!("{{\"time\":{}{separator}{}}}\n", START + 1000 * second, members.as_ref())
    };
    list.into_iter().map(line).collect()
}

/// Events a second apart, with `n` counting from 0.
pub fn numbered(count: i64) -> String {
    events((0..count).map(|n| (n, format!("\"n\":{n}"))))
}
