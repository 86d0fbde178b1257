//! Service tasks. Each call is an instance of an eventlet of its own, so the process instance goes on while that waits:
//! its other branches run, and a boundary event can interrupt the task.

use std::sync::Arc;

use eventlets_engine::{Hook, HookContext, Prototype};
use eventlets_model::{Diagnostic, KeyBuf, Value};

use super::machine::{self, Machine, Result, text_in};
use super::turn::Turn;
use super::variables::{self, Outgoing, member};
use super::verbs::REPLY;
use crate::condition::{any_of, type_is};
use crate::model::{Call, Kind, Process, key_at, mark};

const CALL: &str = "$call";
const SERVICE_FAILED: &str = "ServiceFailed";

fn name(process: &Process) -> String {
    format!("{}.calls", process.id())
}

pub(super) fn prototype(process: &Arc<Process>) -> Option<Prototype> {
    process.nodes.iter().any(|node| matches!(node.kind, Kind::Service(_))).then(|| Prototype {
        filter: any_of([""; 0]),
        key: key_at("call"),
        openers: Some(any_of([type_is(CALL)])),
        ..machine::prototype(name(process), Caller(process.clone()))
    })
}

impl Turn<'_, '_> {
    pub fn call(&mut self, token: u32, call: &Call) -> Result {
        let (ticket, request) = (self.ticket(token), self.chosen(call.attributes.as_ref())?);
        let key = KeyBuf::of_text(&format!("{}/{ticket}", self.ctx.key().text));
        let order = self.signed().put("task", &self.node(self.node_of(token)).label.id).put("ticket", ticket);
        let order = order
            .put("service", &call.service)
            .put_some("result", call.result.as_ref())
            .put("caught", self.caught_codes(token));
        order.object("request", &request).send((&name(self.process), key.as_key()), CALL, self.ctx)
    }
}

struct Caller(Arc<Process>);

impl Machine for Caller {
    type State = ();
    const KIND: u8 = 2;

    /// A failure that the process would not catch is a dead letter here, so that to retry it calls again.
    fn step(&self, (): &mut (), hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result {
        let (Hook::Instantiation, Some(order)) = (hook, ctx.event()) else { return Ok(()) };
        let request = order.get("request").map(|request| request.to_string()).unwrap_or_default();
        let (reply, error) = match ctx.call(text_in(order, "service"), request) {
            Ok(None) => return Err(Diagnostic::new("it waits for the service")),
            Ok(Some(reply @ Value::Object(fields))) => {
                let text = |name| {
                    fields
                        .get(name)
                        .filter(|it| !matches!(it, Value::Null))
                        .map(|it| it.as_text().map_or_else(|| it.to_string(), str::to_owned))
                };
                (
                    reply,
                    text("errorCode")
                        .filter(|code| !["", "0", "false"].contains(&code.as_str()))
                        .map(|code| (code, text("errorMessage").unwrap_or_default())),
                )
            }
            Ok(Some(reply)) => (reply, None),
            Err(refusal) => (Value::Null, Some((SERVICE_FAILED.to_owned(), refusal.0))),
        };
        let instance = order.get(crate::INSTANCE).and_then(KeyBuf::single).unwrap_or_default();
        let mut answer = Outgoing::new().put("ticket", text_in(order, "ticket"));
        if let Some((code, message)) = error {
            let catches = |caught: Value<'_>| caught.as_text().is_none_or(|caught| caught == code);
            if !matches!(order.get("caught"), Some(Value::Array(all)) if all.iter().any(catches)) {
                let task = self.0.find(mark(text_in(order, "task"))).unwrap_or_default();
                return Err(self.0.finding(
                    task,
                    format!(
                        "failed for {}, and nothing catches the error `{code}`: {message}",
                        instance.as_key()
                    ),
                ));
            }
            answer = answer.put("errorCode", code).put("errorMessage", message);
        }
        let data = match (order.get("result").and_then(Value::as_text), reply) {
            (Some(name), reply) => variables::object([(name, reply)])?,
            (None, Value::Object(fields)) => variables::object(fields.iter().map(member))?,
            (None, _) => String::new(),
        };
        ctx.complete();
        answer.object("data", &data).send((self.0.id(), instance.as_key()), REPLY, ctx)
    }
}
