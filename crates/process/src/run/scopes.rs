//! Subprocesses: how they end, are interrupted and are compensated, and how errors rise through them.

use eventlets_model::Value;

use super::instance::{ROOT_TOKEN, Token};
use super::machine::Result;
use super::turn::{Arrival, Turn};
use crate::model::{Kind, Node, Trigger, mark};

const MAX_UNDOABLE: usize = 10_000;

fn error_code(node: &Node) -> Option<&Option<String>> {
    if let Trigger::Error(code) = &node.trigger { Some(code) } else { None }
}

fn escalation_code(node: &Node) -> Option<&Option<String>> {
    if let Trigger::Escalation(code) = &node.trigger { Some(code) } else { None }
}

impl Turn<'_, '_> {
    pub fn remove(&mut self, token: u32) -> Result<Option<Token>> {
        self.disarm(token, |_| true)?;
        Ok(self
            .state
            .tokens
            .binary_search_by_key(&token, |token| token.id)
            .ok()
            .map(|index| self.state.tokens.remove(index)))
    }

    /// With all in it.
    pub fn cancel(&mut self, token: u32) -> Result {
        self.clear(token)?;
        self.stop_stream(token)?;
        self.state.undoable.retain(|(scope, _)| *scope != token);
        self.remove(token).map(drop)
    }

    pub fn clear(&mut self, scope: u32) -> Result {
        self.arrivals.retain(|arrival| arrival.scope != scope);
        while let Some(inner) = self.state.tokens.iter().find(|token| token.scope == scope) {
            self.cancel(inner.id)?;
        }
        Ok(())
    }

    /// Ends the innermost one that has nothing left in it, and says whether there was one.
    pub fn finish_scope(&mut self) -> Result<bool> {
        let tokens = &self.state.tokens;
        let holds_others = |token: &&Token| {
            let node = self.node(self.node_of(token.id));
            node.is_scope() || node.throws()
        };
        let is_empty = |scope: &&Token| tokens.iter().all(|token| token.scope != scope.id);
        let Some(&Token { id, scope, .. }) = tokens.iter().rev().filter(holds_others).find(is_empty) else {
            return Ok(false);
        };
        let node = self.node(self.node_of(id));
        if node.throws()
            && let Some(last) = self.state.undoable.iter().rposition(|(its, _)| *its == id)
        {
            let activity = self.process.find(self.state.undoable.remove(last).1);
            let handler = activity.and_then(|activity| self.node(activity).handler);
            self.arrivals.extend(handler.map(|node| Arrival { scope: id, node, via: None }));
        } else if id == ROOT_TOKEN {
            self.remove(id)?;
        } else {
            // A handler of its own stands for all that was done in it.
            self.state.undoable.retain(|(its, _)| *its != id || node.handler.is_none());
            self.state.undoable.iter_mut().filter(|(its, _)| *its == id).for_each(|(its, _)| *its = scope);
            self.complete(id)?;
        }
        Ok(true)
    }

    pub fn terminate(&mut self, scope: u32) -> Result {
        let scope = self.beyond_event_scope(scope);
        if scope == ROOT_TOKEN {
            self.outcome = Some(("terminated", None));
        }
        self.clear(scope)
    }

    /// An event subprocess acts for the scope that it is in.
    fn beyond_event_scope(&self, scope: u32) -> u32 {
        let is_event_scope = matches!(self.node(self.node_of(scope)).kind, Kind::EventScope);
        self.state.token(scope).filter(|_| is_event_scope).map_or(scope, |token| token.scope)
    }

    /// The events that could catch what is thrown at this token, from the inside out.
    pub fn catchers_above(
        &self,
        token: u32,
        code_of: fn(&Node) -> Option<&Option<String>>,
    ) -> Vec<Vec<(u32, usize)>> {
        let (armed, mut levels, mut is_from_event_scope) =
            (self.armed(|node| code_of(node).is_some()), Vec::new(), false);
        for token in std::iter::successors(self.state.token(token), |token| self.state.token(token.scope)) {
            for are_starts in [true, false].into_iter().skip(is_from_event_scope.into()) {
                let is_here = |&&(its, event): &&(u32, usize)| {
                    its == token.id && matches!(self.node(event).kind, Kind::Start) == are_starts
                };
                levels.push(armed.iter().filter(is_here).copied().collect());
            }
            is_from_event_scope = matches!(self.node(self.node_of(token.id)).kind, Kind::EventScope);
        }
        levels
    }

    fn catcher(
        &self,
        token: u32,
        code: Option<&str>,
        code_of: fn(&Node) -> Option<&Option<String>>,
    ) -> Option<(u32, usize)> {
        self.catchers_above(token, code_of).into_iter().find_map(|level| {
            let with = |wanted| {
                level
                    .iter()
                    .copied()
                    .find(|&(_, event)| code_of(self.node(event)).map(Option::as_deref) == Some(wanted))
            };
            with(code).or_else(|| with(None))
        })
    }

    /// The codes of the errors that would be caught. `None` stands for all.
    pub fn caught_codes(&self, token: u32) -> Vec<Option<String>> {
        self.catchers_above(token, error_code)
            .concat()
            .into_iter()
            .filter_map(|(_, event)| error_code(self.node(event)).cloned())
            .collect()
    }

    /// Says whether it was caught.
    pub fn raise_error(&mut self, token: u32, code: &str, message: &str) -> Result<bool> {
        let Some((token, event)) = self.catcher(token, Some(code), error_code) else { return Ok(false) };
        self.set(
            [("errorCode", code), ("errorMessage", message)].map(|(name, text)| (name, Value::Text(text))),
        )?;
        self.fire(token, event).map(|()| true)
    }

    pub fn end_in_error(&mut self, scope: u32, code: &str) -> Result {
        if !self.raise_error(scope, code, "")? {
            self.outcome = Some(("failed", Some(code.to_owned())));
            self.clear(ROOT_TOKEN)?;
        }
        Ok(())
    }

    pub fn escalate(&mut self, scope: u32, code: Option<&str>) -> Result {
        self.catcher(scope, code, escalation_code).map_or(Ok(()), |(token, event)| self.fire(token, event))
    }

    pub fn note_undoable(&mut self, scope: u32, activity: usize) -> Result {
        if self.state.undoable.len() >= MAX_UNDOABLE {
            return Err(
                self.failure(activity, format!("would leave more than {MAX_UNDOABLE} things to compensate"))
            );
        }
        self.state.undoable.push((scope, self.node(activity).label.mark));
        Ok(())
    }

    /// The event's token becomes the scope of the handlers, which run one by one, the latest first.
    pub fn compensate(&mut self, arrival: Arrival, activity: Option<&str>) -> Result {
        let (scope, token, process) =
            (self.beyond_event_scope(arrival.scope), self.rest(arrival)?, self.process);
        let wanted = activity.and_then(|id| process.find(mark(id)));
        let is_wanted = |done| {
            wanted.is_none_or(|wanted| {
                process.find(done).is_some_and(|done| process.ancestry(done).any(|it| it == wanted))
            })
        };
        let is_in_reach = |its: u32| its == scope || its == arrival.scope;
        self.state
            .undoable
            .iter_mut()
            .filter(|(its, done)| is_in_reach(*its) && is_wanted(*done))
            .for_each(|(its, _)| *its = token);
        Ok(())
    }
}
