//! What a token does at each kind of node, and which way it leaves.

use eventlets_model::{Block, KeyBuf, Path, Value};

use super::instance::{Token, code_of};
use super::machine::Result;
use super::turn::{Arrival, Turn};
use super::variables::{self, member, object_in, payload};
use crate::model::{Flow, Kind, ROOT, Script, StreamTask, Trigger};
use crate::streams::{control_of, verbs};

const MAX_TOKENS: usize = 1000;
/// The variable that names the way to take, where no flow has a condition.
const OUTCOME: &str = "outcome";
const SCRIPT_FAILED: &str = "ScriptFailed";

impl Turn<'_, '_> {
    pub fn enter(&mut self, arrival @ Arrival { scope, node: index, .. }: Arrival) -> Result {
        let node = self.node(index);
        match &node.kind {
            Kind::Parallel | Kind::Inclusive if node.incoming.len() > 1 => self.come_to_join(arrival),
            Kind::Scope | Kind::EventScope => {
                let scope = self.rest(arrival)?;
                self.arrivals.extend(node.starts.iter().map(|&node| Arrival { scope, node, via: None }));
                Ok(())
            }
            Kind::Catch if matches!(node.trigger, Trigger::Link(_)) => self.leave(index, scope),
            Kind::Catch | Kind::Receive | Kind::EventGateway => self.rest(arrival).map(drop),
            Kind::User(_) => {
                let token = self.rest(arrival)?;
                let task = self
                    .signed()
                    .put("task", &node.label.id)
                    .put("name", node.label.title())
                    .put("token", token);
                task.publish(crate::TASK_OPENED, self.ctx)
            }
            Kind::Service(call) => self.rest(arrival).and_then(|token| self.call(token, call)),
            Kind::Script(script) => self.run_script(arrival, script),
            Kind::Stream(task) => self.rest(arrival).and_then(|token| self.join_stream(token, task)),
            Kind::Throw | Kind::End | Kind::Send => self.throw(arrival),
            Kind::Start
            | Kind::Boundary(_)
            | Kind::Task
            | Kind::Exclusive
            | Kind::Parallel
            | Kind::Inclusive => self.leave(index, scope),
        }
    }

    /// Makes a token that stays, and arms its events.
    pub fn rest(&mut self, Arrival { scope, node, via }: Arrival) -> Result<u32> {
        if self.state.tokens.len() >= MAX_TOKENS || self.state.last_token == u32::MAX - 1 {
            return Err(self.failure(node, format!("would give its instance more than {MAX_TOKENS} tokens")));
        }
        self.state.last_token += u32::from(node != ROOT);
        let (id, its, since) = (self.state.last_token, self.node(node), self.ctx.now());
        let via = via
            .filter(|_| its.is_gateway() && its.listeners.is_empty())
            .map(|flow| self.process.flows[flow].label.mark);
        self.state.tokens.push(Token {
            id,
            scope,
            at: its.label.mark,
            kind: code_of(&its.kind),
            via,
            since,
            armed: Vec::new(),
            stream: None,
        });
        its.listeners.iter().try_for_each(|&listener| self.arm(id, listener)).map(|()| id)
    }

    /// The token's activity is done.
    pub fn complete(&mut self, token: u32) -> Result {
        let node = self.node_of(token);
        self.remove(token)?.map_or(Ok(()), |token| self.leave(node, token.scope))
    }

    pub fn leave(&mut self, index: usize, scope: u32) -> Result {
        let node = self.node(index);
        if !node.is_gateway() {
            self.note_passed(index);
        }
        if node.handler.is_some() {
            self.note_undoable(scope, index)?;
        }
        let go = |flow: usize| Arrival { scope, node: self.process.flows[flow].target, via: Some(flow) };
        let is_plain = |&flow: &usize| self.process.flows[flow].condition.is_none();
        if matches!(node.kind, Kind::Parallel)
            || node.outgoing.len() < 2 && node.outgoing.iter().all(is_plain)
        {
            self.arrivals.extend(node.outgoing.iter().copied().map(go));
            return Ok(());
        }
        let taken = self.choose(index)?;
        self.arrivals.extend(taken.into_iter().map(go));
        if self.arrivals.len() > MAX_TOKENS {
            return Err(self.failure(index, format!("would give its instance more than {MAX_TOKENS} tokens")));
        }
        Ok(())
    }

    fn choose(&mut self, index: usize) -> Result<Vec<usize>> {
        let (process, node) = (self.process, self.node(index));
        let (flows, variables) =
            (|| node.outgoing.iter().map(|&flow| (flow, &process.flows[flow])), self.variables()?);
        let is_open = node.is_gateway() && flows().all(|(_, flow)| flow.condition.is_none());
        let outcome = variables.get(OUTCOME).and_then(Value::as_text).filter(|_| is_open);
        let is_named = |flow: &Flow| {
            outcome.is_some_and(|name| {
                flow.label.is_called(name) || process.nodes[flow.target].label.is_called(name)
            })
        };
        let has_named = flows().any(|(_, flow)| is_named(flow));
        let holds = |(_, flow): &(usize, &Flow)| match &flow.condition {
            _ if has_named => is_named(flow),
            Some(condition) => condition.matches(variables),
            None => !flow.is_default,
        };
        let most = if matches!(node.kind, Kind::Exclusive) { 1 } else { usize::MAX };
        let mut taken: Vec<_> = flows().filter(holds).take(most).map(|(flow, _)| flow).collect();
        if taken.is_empty() {
            taken.extend(flows().find(|(_, flow)| flow.is_default).map(|(flow, _)| flow));
        }
        if !taken.is_empty() {
            return Ok(taken);
        }
        let mut named =
            flows().flat_map(|(_, flow)| &flow.condition).flat_map(|condition| condition.references());
        let unset = named.find(|reference| Path::dotted(reference.name()).get(variables.fields()).is_none());
        let hint = unset
            .map(|reference| format!("; the variable `{}` is not set", reference.name()))
            .unwrap_or_default();
        Err(process.finding(index, format!("has no flow whose condition holds, and no default{hint}")))
    }

    fn come_to_join(&mut self, arrival: Arrival) -> Result {
        self.rest(arrival)?;
        let waiting = self.waiting_at(arrival.node, arrival.scope);
        if matches!(self.node(arrival.node).kind, Kind::Parallel)
            && waiting.iter().all(|(_, token)| token.is_some())
        {
            self.pass_join(arrival.node, arrival.scope, &waiting)?;
        }
        Ok(())
    }

    /// For each incoming flow, the first token that came by it.
    fn waiting_at(&self, join: usize, scope: u32) -> Vec<(usize, Option<u32>)> {
        let (node, tokens) = (self.node(join), &self.state.tokens);
        let first = |flow: usize| {
            let via = Some(self.process.flows[flow].label.mark);
            tokens.iter().find(|token| token.via == via && token.scope == scope).map(|token| token.id)
        };
        node.incoming.iter().map(|&flow| (flow, first(flow))).collect()
    }

    fn pass_join(&mut self, join: usize, scope: u32, waiting: &[(usize, Option<u32>)]) -> Result {
        self.state.tokens.retain(|token| waiting.iter().all(|(_, id)| *id != Some(token.id)));
        self.leave(join, scope)
    }

    /// Says whether one has let a token pass. An upgrade can also have taken a flow from a parallel one.
    pub fn join_inclusive(&mut self) -> Result<bool> {
        let mut joins: Vec<_> = self
            .state
            .tokens
            .iter()
            .filter(|token| token.via.is_some())
            .map(|token| (self.node_of(token.id), token.scope))
            .collect();
        joins.sort_unstable();
        joins.dedup();
        for (join, scope) in joins {
            let waiting = self.waiting_at(join, scope);
            let others = self
                .state
                .tokens
                .iter()
                .filter(|token| token.scope == scope)
                .map(|token| self.node_of(token.id));
            let is_filled = |flow| waiting.iter().any(|&(its, token)| its == flow && token.is_some());
            if waiting.iter().all(|(_, token)| token.is_some())
                || matches!(self.node(join).kind, Kind::Inclusive)
                    && self.process.may_join(join, is_filled, others)
            {
                return self.pass_join(join, scope, &waiting).map(|()| true);
            }
        }
        Ok(false)
    }

    /// Those that are named, or else all.
    pub fn chosen(&mut self, names: Option<&Vec<String>>) -> Result<String> {
        let Some(names) = names else { return Ok(self.state.variables().to_owned()) };
        let fields = self.variables()?.fields();
        variables::object(
            names.iter().filter_map(|name| Some((name.as_str(), Path::dotted(name).get(fields)?))),
        )
    }

    /// Publishes a message or a signal.
    pub fn publish_variables(
        &mut self,
        mut event: variables::Outgoing,
        name: &str,
        key: &str,
        names: Option<&Vec<String>>,
    ) -> Result {
        let block = variables::decoded(&self.chosen(names)?)?;
        if key != crate::INSTANCE {
            event = event.key(key, self.ctx.key());
        }
        let others = payload(block.event(0).fields()).filter(|(name, _)| *name != key);
        others.fold(event, |event, (name, value)| event.value(name, value)).publish(name, self.ctx)
    }

    fn run_script(&mut self, arrival: Arrival, script: &Script) -> Result {
        let (key, now, mut scratch) =
            (self.ctx.key().parts().next(), Value::Int(self.ctx.now()), Block::default());
        let function =
            script.function.as_ref().ok_or_else(|| self.failure(arrival.node, "has not been compiled"))?;
        let arguments = [
            Value::Object(self.variables()?.fields()),
            key.as_ref().map_or(Value::Null, |key| key.value()),
            now,
        ];
        let (code, message, cause) = match function.call(arguments, &mut scratch) {
            Ok(Value::Object(result)) => {
                let data = object_in(result, "data").into_iter().flat_map(|data| data.iter().map(member));
                self.replace_variables(variables::object(data)?);
                let Some(code) = result.get("errorCode").and_then(Value::as_text) else {
                    return self.leave(arrival.node, arrival.scope);
                };
                let message = result.get("errorMessage").and_then(Value::as_text).unwrap_or(code).to_owned();
                (
                    code,
                    Some(message),
                    self.failure(arrival.node, format!("threw the error `{code}`, which nothing catches")),
                )
            }
            Ok(_) => (
                SCRIPT_FAILED,
                None,
                self.failure(arrival.node, "has a script that closes more brackets than it opens"),
            ),
            Err(error) => {
                let cause = error.message.split_once("failed: ").map_or(&*error.message, |(_, cause)| cause);
                let mut failure = self.failure(arrival.node, format!("failed: {cause}"));
                failure.place = error.place.or(failure.place);
                (SCRIPT_FAILED, None, failure)
            }
        };
        let token = self.rest(arrival)?;
        if self.raise_error(token, code, message.as_ref().unwrap_or(&cause.message))? {
            Ok(())
        } else {
            Err(cause)
        }
    }

    fn join_stream(&mut self, token: u32, task: &StreamTask) -> Result {
        let (node, own_key) = (self.node_of(token), KeyBuf::from(self.ctx.key()));
        let key = match &task.sub_stream {
            None => own_key,
            Some(name) => {
                let key = Path::dotted(name).get(self.variables()?.fields()).and_then(KeyBuf::single);
                key.ok_or_else(|| {
                    self.failure(
                        node,
                        format!("needs the variable `{name}` for its subStreamId, as text or a number"),
                    )
                })?
            }
        };
        let (label, ticket) = (&self.node(node).label, self.ticket(token));
        let request = self
            .signed()
            .put("task", &label.id)
            .put("ticket", ticket)
            .object("variables", &self.state.variables);
        request.send((&control_of(&task.eventlet), key.as_key()), verbs::JOIN, self.ctx)?;
        self.state
            .token_mut(token)
            .into_iter()
            .for_each(|token| token.stream = Some((task.eventlet.clone(), key.clone())));
        match self.state.stopped_early.iter().position(|&mark| mark == label.mark) {
            Some(index) => {
                self.state.stopped_early.remove(index);
                self.stop_stream(token)
            }
            None => Ok(()),
        }
    }

    /// The token stays until the task has shut down.
    pub fn stop_stream(&mut self, token: u32) -> Result {
        let Some((eventlet, key)) = self.state.token(token).and_then(|token| token.stream.as_ref()) else {
            return Ok(());
        };
        self.signed().put("ticket", self.ticket(token)).send(
            (&control_of(eventlet), key.as_key()),
            verbs::LEAVE,
            self.ctx,
        )
    }
}
