//! Eventlets as wholes, and commands to all their instances.

use axum::response::IntoResponse;
use eventlets_cluster::Reading;
use eventlets_engine::{Command, Monitor, Prototype, Status};
use eventlets_node::Order;

use super::instances::{describe_validity, prototype};
use super::json::Object;
use super::{Call, Reply};
use crate::deployed::Deployed;
use crate::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    All,
    Instances,
    Monitor,
}

/// The name of its file in the app. `None` for one that is compiled in.
pub(super) fn file_of<'a>(prototype: &'a Prototype, deployed: &Deployed) -> Option<&'a str> {
    prototype
        .place
        .as_ref()
        .map(|place| place.file.as_str())
        .filter(|file| deployed.files.contains_key(*file))
}

fn describe(prototype: &Prototype, Reading { stats, standing, .. }: &Reading, deployed: &Deployed) -> Object {
    let status = match standing.monitor {
        Monitor::Open => "active",
        Monitor::Paused => "paused",
        Monitor::Closed => "closed",
    };
    Object::new()
        .put("name", &prototype.name)
        .put("status", status)
        .put("version", deployed.version)
        .put("file", file_of(prototype, deployed))
        .put("filter", prototype.filter.text())
        .put("key", prototype.key.texts().collect::<Vec<_>>())
        .raw("validity", describe_validity(&prototype.validity))
        .put_some("context", prototype.context.as_ref())
        .put_some(
            "policy",
            prototype.part_of.as_ref().filter(|_| super::app::extension_of(prototype) == "dpl"),
        )
        .put_some("partOf", prototype.part_of.as_ref())
        .put("delivery", prototype.delivery.as_str())
        .put("publishes", &prototype.publishes)
        .put("instances", standing.census.live())
        .put("paused", standing.census.of(Status::Paused))
        .put("waiting", standing.census.of(Status::Waiting))
        .put("kept", standing.kept_events)
        .put("keyless", stats.keyless)
}

pub(super) async fn list(call: Call) -> Reply {
    let (readings, deployed) = (call.shared.readings().await?, call.shared.deployed());
    let all = readings.iter().filter_map(|reading| Some((deployed.app.prototype(&reading.name)?, reading)));
    Ok(Object::new()
        .list("eventlets", all.map(|(prototype, reading)| describe(prototype, reading, &deployed).end()))
        .into_response())
}

pub(super) async fn get(call: Call) -> Reply {
    let (readings, deployed) = (call.shared.readings().await?, call.shared.deployed());
    let prototype = prototype(&deployed.app, &call.path[0])?;
    let reading = readings
        .iter()
        .find(|reading| reading.name == prototype.name)
        .ok_or_else(|| Problem::internal("it has no counts"))?;
    let source = file_of(prototype, &deployed).map(|file| String::from_utf8_lossy(&deployed.files[file]));
    Ok(describe(prototype, reading, &deployed).put("source", source).into_response())
}

/// To the eventlet in the path, or else to all.
pub(super) async fn command(call: Call, command: Command) -> Reply {
    let scopes = [("all", Scope::All), ("instances", Scope::Instances), ("monitor", Scope::Monitor)];
    let (scope, deployed) = (call.choice("scope", &scopes)?.unwrap_or(Scope::All), call.shared.deployed());
    let monitor = match command {
        Command::Pause => Some(Monitor::Paused),
        Command::Resume => Some(Monitor::Open),
        _ => None,
    };
    let (monitor, command) = match scope {
        Scope::All => (monitor, Some(command)),
        Scope::Instances => (None, Some(command)),
        Scope::Monitor => (monitor, matches!(command, Command::Resume).then_some(Command::Admit)),
    };
    let prototypes = match call.path.first() {
        Some(name) => std::slice::from_ref(prototype(&deployed.app, name)?),
        None => deployed.app.prototypes(),
    };
    let order =
        |prototype: &Prototype| Order { eventlet: prototype.name.clone(), monitor, command: command.clone() };
    let instances = call.shared.sweep(prototypes.iter().map(order).collect()).await?;
    Ok(Object::new().put("instances", instances).into_response())
}
