//! The repository: deploying versions of the app, and going back to one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eventlets_engine::{App, Audience, Command, Monitor, Prototype};
use eventlets_model::{Diagnostic, excerpt};
use eventlets_node::{Order, REGISTRATIONS, with_registrations};
use serde::Deserialize;
use serde_json::Value;

use super::call::from_json;
use super::eventlets::file_of;
use super::instances::prototype;
use super::json::Object;
use super::{Call, Reply};
use crate::deployed::Deployed;
use crate::problem::Problem;
use crate::shared::Shared;
use crate::{Files, Loaded};

const MAX_APP_BYTES: usize = 128 << 20;
const MAX_SOURCE_BYTES: usize = 4 << 20;
/// How long undeploying waits for `onRemove` hooks that wait for replies.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenApp {
    files: BTreeMap<String, Value>,
    /// So that what `GET` gives can be put back.
    #[serde(rename = "version")]
    _version: Option<u64>,
}

pub(super) async fn read_files(call: &mut Call) -> Result<Files, Problem> {
    let read = |(name, content): (String, Value)| {
        let wrong = |problem: &str| Problem::bad_request(format!("the file `{}` {problem}", excerpt(&name)));
        if name.split('/').any(|part| matches!(part, "" | "." | ".."))
            || name.contains(|c: char| c == '\\' || c.is_control())
        {
            return Err(wrong("must have a plain relative path, such as lib/util.js"));
        }
        let bytes = match content {
            Value::String(text) => Some(text.into_bytes()),
            other => other["base64"].as_str().and_then(|text| STANDARD.decode(text).ok()),
        };
        let bytes = bytes.ok_or_else(|| wrong("must be text, or {\"base64\": \"...\"}"))?;
        Ok((name, bytes))
    };
    let given = from_json::<GivenApp>(&call.bytes(MAX_APP_BYTES, |_| Ok(())).await?)?.files;
    Ok(with_registrations(
        given.into_iter().map(read).collect::<Result<_, Problem>>()?,
        &call.shared.deployed().files,
    ))
}

pub(crate) async fn load(shared: &Arc<Shared>, files: Files) -> Result<(Files, Loaded), Problem> {
    let config = shared.config.clone();
    shared
        .blocking(&shared.limits.scans, move || {
            config.load(&files).map(|loaded| (files, loaded)).map_err(Problem::unprocessable)
        })
        .await
}

pub(super) async fn check(mut call: Call) -> Reply {
    let (files, loader) = (read_files(&mut call).await?, call.shared.config.loader.clone());
    let load = move || {
        Ok(match loader(&files) {
            Ok(loaded) => (Vec::new(), loaded.warnings, super::policies::outlines(&loaded.app)),
            Err(errors) => (errors, Vec::new(), Vec::new()),
        })
    };
    let (errors, warnings, policies) = call.shared.blocking(&call.shared.limits.scans, load).await?;
    let describe = |Diagnostic { message, place }| {
        let described = Object::new().put("message", message);
        match place {
            Some(at) => described.put("file", at.file).put("line", at.line).put("column", at.column).end(),
            None => described.end(),
        }
    };
    Ok(Object::new()
        .list("errors", errors.into_iter().map(describe))
        .list("warnings", warnings.into_iter().map(describe))
        .list("policies", policies.into_iter().map(Object::end))
        .into_response())
}

/// One change to the app at a time, which goes on to its end even if the caller does not wait.
async fn changing<F: Future<Output = Reply> + Send + 'static>(
    call: Call,
    change: impl FnOnce(Call, Arc<Deployed>) -> F,
) -> Reply {
    let permit = call.shared.limits.deployments.clone().acquire_owned().await;
    let current = call.shared.deployed();
    if call
        .header("if-match")
        .is_some_and(|tag| tag != "*" && tag.trim_matches('"') != current.version.to_string())
    {
        return Err(Problem::new(
            StatusCode::PRECONDITION_FAILED,
            format!("the app is now at version {}", current.version),
        ));
    }
    let change = change(call, current);
    tokio::spawn(async move { (change.await, permit).0 }).await.map_err(Problem::internal)?
}

/// `current` is the version that the new one was made from.
async fn deploy(
    call: &Call,
    current: &Deployed,
    (files, loaded): (Files, Loaded),
    migrates: bool,
) -> Result<Object, Problem> {
    let (shared, is_dry_run) = (&call.shared, call.flag("dryRun")?);
    let is_same = files == current.files;
    let version = current.version + u64::from(!is_dry_run && !is_same);
    let verdict = match is_same {
        true => Ok(Default::default()),
        false => shared.deploy(current.version, (files, loaded.app), migrates, is_dry_run).await?,
    };
    let plan = verdict.map_err(|refusal| {
        Problem::conflict(format!("the deployment is refused, and nothing has changed: {refusal}"))
    })?;
    let reply = Object::new()
        .put("version", version)
        .put("added", plan.added)
        .put("changed", plan.changed)
        .put("removed", plan.removed);
    let migrated =
        plan.migrated.iter().fold(Object::new(), |all, (name, instances)| all.put(name, instances));
    let not_undone = plan.left_migrated.iter().map(|name| {
        format!("what the migrate hook of {name} did to its state stays, and deploying that hook again runs it again")
    });
    let warnings: Vec<String> = loaded.warnings.iter().map(Diagnostic::to_string).chain(not_undone).collect();
    Ok(reply.raw("migrated", migrated.end()).put("warnings", warnings).put("dryRun", is_dry_run))
}

pub(super) async fn put(call: Call) -> Reply {
    changing(call, |mut call, current| async move {
        let files = read_files(&mut call).await?;
        Ok(deploy(&call, &current, load(&call.shared, files).await?, true).await?.into_response())
    })
    .await
}

/// That of its file, by its first word. No script starts as a query or a policy does.
fn extension_for(source: &[u8]) -> &'static str {
    let source = String::from_utf8_lossy(source);
    let mut rest = source.trim_start_matches('\u{feff}').trim_start();
    while let Some((_, end)) = [("//", "\n"), ("--", "\n"), ("#", "\n"), ("/*", "*/")]
        .iter()
        .find(|(start, _)| rest.starts_with(start))
    {
        rest = rest.split_once(end).unwrap_or_default().1.trim_start();
    }
    match rest.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default().to_lowercase().as_str() {
        "if" | "policy" if !source.contains("export default") => "dpl",
        "prefix" | "base" | "register" => "rq",
        "select" if rest.split_whitespace().any(|word| word.starts_with('?')) && rest.contains('{') => "rq",
        "select" | "insert" | "create" | "context" | "on" | "update" => "epl",
        _ if rest.starts_with('@') => "epl",
        _ if rest.starts_with('<') && rest.contains("<epc") => "epml",
        _ if rest.starts_with('<') => "bpmn",
        _ => "js",
    }
}

/// That of the file that it comes from.
pub(super) fn extension_of(prototype: &Prototype) -> &'static str {
    let file = prototype.place.as_ref().map(|place| place.file.to_lowercase()).unwrap_or_default();
    ["epl", "rq", "dpl", "bpmn", "epml"]
        .into_iter()
        .find(|extension| file.rsplit('.').next() == Some(extension))
        .unwrap_or("js")
}

/// Those that come from a file.
fn in_file<'a>(app: &'a App, file: &'a str) -> impl Iterator<Item = &'a Prototype> {
    app.prototypes().iter().filter(move |each| each.place.as_ref().is_some_and(|place| place.file == file))
}

pub(super) async fn put_eventlet(call: Call) -> Reply {
    changing(call, |mut call, current| async move {
        let (source, name) = (call.bytes(MAX_SOURCE_BYTES, |_| Ok(())).await?, &call.path[0]);
        let (extension, known, mut files) =
            (extension_for(&source), current.app.prototype(name), current.files.clone());
        let is_typed = extension == "js" && eventlets_js::looks_like_typescript(&String::from_utf8_lossy(&source));
        let file = match known.map(|known| own_file(known, &current).map(|file| (known, file))).transpose()? {
            Some((_, file)) if is_typed && file.ends_with("js") => typed_name(&file, &mut files)?,
            Some((known, file)) if extension_of(known) == extension => file,
            None if name.starts_with('.') || !name.chars().all(|c| c.is_alphanumeric() || "_$".contains(c) || matches!(extension, "bpmn" | "epml") && "-.".contains(c)) => {
                return Err(Problem::bad_request(
                    "the name of an eventlet has only letters, digits, _ and $",
                ));
            }
            _ if known.is_some() => {
                return Err(Problem::conflict(format!(
                    "{name} cannot change between a script, a statement, a policy and a process; undeploy it first"
                )));
            }
            _ => {
                let mut names = (0..).map(|index| format!("{name}{}.{}", "_".repeat(index), if is_typed { "ts" } else { extension }));
                names.find(|file| !files.contains_key(file)).unwrap_or_default()
            }
        };
        files.insert(file.clone(), source);
        let (files, loaded) = load(&call.shared, files).await?;
        if in_file(&loaded.app, &file).all(|found| found.name != *name) {
            let found = in_file(&loaded.app, &file)
                .next()
                .map(|found| format!(", but has {}", found.name))
                .unwrap_or_default();
            let wanted = match extension {
                "epl" => format!("a statement with @name('{name}')"),
                "dpl" => format!("the policy {name}"),
                "bpmn" | "epml" => format!("a process with the id {name}"),
                _ => format!("`export default class {name}`"),
            };
            return Err(Problem::unprocessable(format!("the source must have {wanted}{found}")));
        }
        let status = if known.is_some() { StatusCode::OK } else { StatusCode::CREATED };
        Ok((status, deploy(&call, &current, (files, loaded), true).await?).into_response())
    })
    .await
}

/// Removes a script that turns into TypeScript, and returns its new name. Imports of the old one still find it.
fn typed_name(file: &str, files: &mut Files) -> Result<String, Problem> {
    let typed = format!("{}ts", file.trim_end_matches("js"));
    if files.contains_key(&typed) {
        return Err(Problem::conflict(format!("{file} cannot become {typed}, which the app has already")));
    }
    files.retain(|other, _| other != file && other.strip_prefix(".role/") != Some(file));
    Ok(typed)
}

fn own_file(prototype: &Prototype, deployed: &Deployed) -> Result<String, Problem> {
    let file = file_of(prototype, deployed).map(str::to_owned);
    file.ok_or_else(|| Problem::conflict(format!("{} is compiled into the server's binary", prototype.name)))
}

/// One that is compiled in is closed and emptied, so that a binary without it can take over.
pub(super) async fn delete_eventlet(call: Call) -> Reply {
    changing(call, |call, current| async move {
        let (shared, name) = (&call.shared, &call.path[0]);
        let (target, mut files) = (prototype(&current.app, name)?, current.files.clone());
        if let Audience::Monitor { eventlet, .. } = &target.audience {
            return Err(Problem::conflict(format!("{name} is the `instantiation` of {eventlet}, and goes with that")));
        }
        if let Some(whole) = target.part_of.as_ref().filter(|whole| *whole != name) {
            return Err(Problem::conflict(format!("{name} is a component of {whole}, and goes with that")));
        }
        if let Some(file) = file_of(target, &current) {
            let is_other = |other: &&Prototype| extension_of(target) != "js" && other.part_of.as_ref().unwrap_or(&other.name) != name;
            if let Some(other) = in_file(&current.app, file).find(is_other) {
                let (other, remedy) = match &other.part_of {
                    Some(policy) if target.part_of.is_some() => (policy, format!("deploy the file without {name}")),
                    whole => (whole.as_ref().unwrap_or(&other.name), format!("remove the instances of {name}, and deploy the file without it")),
                };
                return Err(Problem::conflict(format!("{file} has {other} too; {remedy}")));
            }
            files.retain(|other, _| other != file && other.strip_prefix(".role/") != Some(file));
        }
        files.remove(&format!("{REGISTRATIONS}{name}"));
        let rest = load(shared, files).await.map_err(|problem| {
            Problem::conflict(format!("the rest of the app needs {name}: {}", problem.detail))
        })?;
        if target.part_of.is_some() {
            return Ok(deploy(&call, &current, rest, true).await?.into_response());
        }
        let is_its_barrier = |other: &&Prototype| matches!(&other.audience, Audience::Monitor { eventlet, .. } if eventlet == name);
        let order = |command: Command| {
            let to = |each: &Prototype| Order { eventlet: each.name.clone(), monitor: Some(Monitor::Closed), command: Some(command.clone()) };
            current.app.prototypes().iter().filter(is_its_barrier).chain([target]).map(to).collect()
        };
        shared.sweep(order(Command::Remove)).await?;
        let start = Instant::now();
        loop {
            let readings = shared.readings().await?;
            match readings.iter().find(|reading| reading.name == *name).map_or(0, |reading| reading.standing.census.live()) {
                0 => break,
                _ if start.elapsed() < REMOVAL_PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                live => {
                    return Err(Problem::conflict(format!(
                        "{name} is closed, but {live} of its instances still wait for replies; try again"
                    )));
                }
            }
        }
        shared.sweep(order(Command::Forget)).await?;
        Ok(deploy(&call, &current, rest, true).await?.into_response())
    })
    .await
}

async fn stored_files(shared: &Arc<Shared>, version: u64) -> Result<Files, Problem> {
    shared
        .files(version)
        .await?
        .ok_or_else(|| Problem::not_found(format!("there is no version {version} of the app")))
}

pub(super) async fn rollback(call: Call) -> Reply {
    changing(call, |call, current| async move {
        let version = call.number("version")?.or(current.version.checked_sub(1).filter(|&before| before > 0));
        let files = stored_files(
            &call.shared,
            version.ok_or_else(|| Problem::conflict("there is no earlier version"))?,
        )
        .await?;
        let files = with_registrations(files, &current.files);
        let refine = |problem: Problem| match problem.status {
            StatusCode::CONFLICT if problem.detail.contains("migrate") => Problem::conflict(
                problem.detail
                    + ". A rollback runs no migration: deploy the earlier code with such a hook instead",
            ),
            _ => problem,
        };
        Ok(deploy(&call, &current, load(&call.shared, files).await?, false)
            .await
            .map_err(refine)?
            .into_response())
    })
    .await
}

pub(super) async fn get(call: Call) -> Reply {
    let current = call.shared.deployed();
    let (version, files) = match call.number("version")? {
        Some(version) => (version, stored_files(&call.shared, version).await?),
        None => (current.version, current.files.clone()),
    };
    let add = |all: Object, (name, bytes): (&String, &Vec<u8>)| match str::from_utf8(bytes) {
        Ok(text) => all.put(name, text),
        Err(_) => all.raw(name, Object::new().put("base64", STANDARD.encode(bytes)).end()),
    };
    let app = Object::new().put("version", version).raw("files", files.iter().fold(Object::new(), add).end());
    Ok(([(header::ETAG, format!("\"{version}\""))], app).into_response())
}

pub(super) async fn versions(call: Call) -> Reply {
    let versions = call.shared.versions().await?;
    let current = versions.last().map_or(0, |version| version.number);
    let describe = |version: eventlets_node::Version| {
        Object::new()
            .put("version", version.number)
            .time("time", version.wall)
            .put("eventlets", version.eventlets)
            .end()
    };
    Ok(Object::new()
        .put("current", current)
        .list("versions", versions.into_iter().map(describe))
        .into_response())
}
