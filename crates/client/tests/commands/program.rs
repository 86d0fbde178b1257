//! Runs a command in a process of its own, which is this test binary again, to see all that it prints.

use std::io::{Read, Write};
use std::path::Path;
use std::process;

use clap::Parser;
use eventlets_client::{Command, Local};

const ARGUMENTS: &str = "EVENTLETS_TEST_ARGUMENTS";
/// Sets the command's output off from that of the test harness.
const MARK: &str = "<output>";

#[derive(Parser)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run_in(folder: &Path, url: &str, arguments: &[&str]) -> Ran {
    let output = process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "program::child", "--ignored", "--nocapture"])
        .envs([(ARGUMENTS, &*arguments.join("\n")), ("EVENTLETS_URL", url), ("EVENTLETS_TOKEN", "secret")])
        .current_dir(folder)
        .output()
        .unwrap();
    let out = String::from_utf8(output.stdout).unwrap().split_once(MARK).unwrap().1.to_owned();
    Ran { status: output.status.code().unwrap(), out, err: String::from_utf8(output.stderr).unwrap() }
}

#[test]
#[ignore = "the other tests run it"]
fn child() {
    let Ok(arguments) = std::env::var(ARGUMENTS) else { return };
    print!("{MARK}");
    std::io::stdout().flush().unwrap();
    let cli = Cli::parse_from(["eventlets"].into_iter().chain(arguments.split('\n')));
    let local = Local {
        read_app: &|_| Ok([("a.js".to_owned(), b"new".to_vec()), ("t.csv".to_owned(), vec![0xff])].into()),
        verify_backup: &|archive: &mut dyn Read| match std::io::read_to_string(archive).as_deref() {
            Ok("archive") => Ok(()),
            _ => Err("bad checksum".to_owned()),
        },
    };
    let status = eventlets_client::run(cli.command, &local).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        2
    });
    process::exit(status.into());
}
