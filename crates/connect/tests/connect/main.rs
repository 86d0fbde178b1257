//! Runs against real servers and databases, which each test sets up on loopback for itself.

mod mock;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
mod recorded;
mod services;
mod settings;
mod sinks;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::path::Path;

use eventlets_connect::{Answer, Connections, Question, Settings, Target};

fn try_connect(toml: &str, folder: &Path, variables: &[(&str, &str)]) -> Result<Connections, String> {
    let variable =
        |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, it)| it.to_string());
    Connections::with_variables(&Settings::parse(toml).unwrap(), folder, &variable)
}

fn connect(toml: &str, variables: &[(&str, &str)]) -> Connections {
    try_connect(toml, Path::new(""), variables).unwrap()
}

fn call<'a>(name: &'a str, request: &'a str) -> Question<'a> {
    Question { target: Target::Service, name, request, idempotency_key: "key-1" }
}

fn lookup<'a>(name: &'a str, request: &'a str) -> Question<'a> {
    Question { target: Target::Table, name, request, idempotency_key: "" }
}

#[track_caller]
fn assert_fails(answer: Answer, part: &str) {
    assert!(answer.as_ref().is_err_and(|cause| cause.contains(part)), "expected {part:?} in {answer:?}");
}
