//! `deploy`, `versions`, `rollback` and `undeploy`.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use crate::args::{DeployArgs, RollbackArgs, TableArgs, UndeployArgs};
use crate::json::{Json, Object};
use crate::request::Request;
use crate::server::{FailureKind, Server};
use crate::{Local, Stop, terminal};

/// The whole app, as it would be with a file or folder deployed.
pub(crate) struct Upload {
    pub body: String,
    /// The version that the other files were taken from.
    based_on: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Deployed {
    version: Option<u64>,
    files: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deployment {
    version: u64,
    added: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
    #[serde(default)]
    migrated: BTreeMap<String, u64>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    dry_run: bool,
}

impl Upload {
    pub fn new(path: &Path, local: &Local<'_>, server: &Server) -> Result<Self, Stop> {
        let own_files = (local.read_app)(path)?;
        let Deployed { version, mut files } = match path.is_dir() {
            true => Deployed::default(),
            false => match server.fetch(&Request::get(&["app"])) {
                Err(failure) if failure.kind == FailureKind::Status(404) => Deployed::default(),
                deployed => deployed?,
            },
        };
        for (name, bytes) in own_files {
            let content = match String::from_utf8(bytes) {
                Ok(text) => Value::from(text),
                Err(other) => json!({ "base64": BASE64_STANDARD.encode(other.as_bytes()) }),
            };
            files.insert(name, content);
        }
        Ok(Self { body: json!({ "files": files }).to_string(), based_on: version })
    }
}

pub(crate) fn deploy(args: &DeployArgs, local: &Local<'_>) -> Result<(), Stop> {
    let server = Server::new(&args.remote)?;
    let upload = Upload::new(&args.app, local, &server)?;
    let request = Request::new(Method::PUT, &["app"])
        .query("dryRun", args.dry_run.then_some(true))
        .header("if-match", upload.based_on.map(|version| format!("\"{version}\"")))
        .json(&upload.body);
    report(server.fetch(&request).map_err(|failure| match failure.kind {
        FailureKind::Status(412) => {
            "someone deployed meanwhile, so nothing was changed; deploy again".to_owned()
        }
        _ => failure.message,
    })?);
    Ok(())
}

pub(crate) fn rollback(args: &RollbackArgs) -> Result<(), Stop> {
    report(Server::new(&args.remote)?.fetch(&Request::post(&["app", "rollback"]).query("version", args.to))?);
    Ok(())
}

pub(crate) fn undeploy(args: &UndeployArgs) -> Result<(), Stop> {
    report(Server::new(&args.remote)?.fetch(&Request::new(Method::DELETE, &["eventlets", &args.eventlet]))?);
    Ok(())
}

pub(crate) fn versions(args: &TableArgs) -> Result<(), Stop> {
    let answer: Object = Server::new(&args.remote)?.fetch(&Request::get(&["app", "versions"]))?;
    if args.json {
        return terminal::print_json(&answer.get::<Vec<Json>>("versions")?);
    }
    let rows = answer.get::<Vec<Object>>("versions")?.into_iter().map(|version| {
        let mut row = ["version", "time", "eventlets"].map(|name| version.text(name).unwrap_or_default());
        if version.raw("version") == answer.raw("current") {
            row[0] += " (current)";
        }
        row
    });
    terminal::print_lines(&terminal::table(["VERSION", "DEPLOYED", "EVENTLETS"], rows))
}

fn report(deployment: Deployment) {
    deployment.warnings.iter().for_each(terminal::warning);
    let Deployment { version, added, changed, removed, migrated, dry_run, .. } = deployment;
    let changes: Vec<String> = [("added", added), ("changed", changed), ("removed", removed)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(change, names)| format!("{change} {}", names.join(", ")))
        .chain(
            migrated
                .iter()
                .map(|(name, &count)| format!("migrated {} of {name}", terminal::count(count, "instance"))),
        )
        .collect();
    let changes = if changes.is_empty() { "no eventlet changed".to_owned() } else { changes.join("; ") };
    match dry_run {
        true => terminal::say(format_args!("dry run, nothing deployed: {changes}")),
        false => terminal::say(format_args!("version {version}: {changes}")),
    }
}
