//! The commands on instances, and `clock`.

use ureq::http::Method;

use crate::args::{ClockArgs, EndArgs, InstanceArgs, InstantiateArgs, SwitchArgs};
use crate::request::Request;
use crate::server::Server;
use crate::{Stop, json};

/// Stands for the one instance of an eventlet without a key.
const NO_KEY: &str = "-";

impl InstanceArgs {
    pub(crate) fn path(&self) -> Vec<&str> {
        vec!["eventlets", &self.eventlet, "instances", self.key.as_deref().unwrap_or(NO_KEY)]
    }
}

pub(crate) fn inspect(args: &InstanceArgs) -> Result<(), Stop> {
    Server::new(&args.remote)?.show(&Request::get(&args.path()))
}

pub(crate) fn instantiate(args: &InstantiateArgs) -> Result<(), Stop> {
    let validity = [
        ("timeout", args.timeout.as_deref().map(json::quote)),
        ("rate", args.rate.as_deref().map(json::quote)),
        ("at", args.at.as_deref().map(json::time)),
        ("until", args.until.as_deref().map(json::quote)),
    ];
    let has_validity = validity.iter().any(|(_, value)| value.is_some());
    let body = json::object([
        ("params", args.params.as_ref().map(|params| params.get().to_owned())),
        ("validity", has_validity.then(|| json::object(validity))),
    ]);
    Server::new(&args.instance.remote)?.show(&Request::new(Method::PUT, &args.instance.path()).json(&body))
}

/// `complete` or `remove`.
pub(crate) fn end(action: &str, args: &EndArgs) -> Result<(), Stop> {
    Server::new(&args.remote)?.show(&act(action, Some(&args.eventlet), args.key.as_deref()))
}

/// `pause` or `resume`.
pub(crate) fn switch(action: &str, args: &SwitchArgs) -> Result<(), Stop> {
    let request = act(action, args.eventlet.as_deref(), args.key.as_deref());
    Server::new(&args.remote)?.show(&request.query("scope", args.scope.as_ref()))
}

pub(crate) fn clock(args: &ClockArgs) -> Result<(), Stop> {
    let server = Server::new(&args.remote)?;
    match &args.time {
        None => server.show(&Request::get(&["clock"])),
        Some(time) => {
            server.show(&Request::post(&["clock"]).json(&json::object([("time", Some(json::time(time)))])))
        }
    }
}

fn act(action: &str, eventlet: Option<&str>, key: Option<&str>) -> Request<'static> {
    match (eventlet, key) {
        (Some(eventlet), Some(key)) => Request::post(&["eventlets", eventlet, "instances", key, action]),
        (Some(eventlet), None) => Request::post(&["eventlets", eventlet, action]),
        (None, _) => Request::post(&[action]),
    }
}
