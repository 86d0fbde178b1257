//! Holds the conditions of a stream task against an event. A name that the event lacks is that of a variable.

use eventlets_expr::Filter;
use eventlets_model::{Event, Fields, Path};

use super::waiter::Waiter;
use super::{Condition, Interest};
use crate::run::machine::Result;
use crate::run::variables::{self, member, payload_text};

pub(super) fn may_name_variables(condition: &Filter, event: Event<'_>) -> bool {
    condition.references().iter().any(|it| Path::dotted(it.name()).get(event.fields()).is_none())
}

/// Those of the variables that the conditions name, as JSON.
pub(super) fn named_in<'a>(
    conditions: impl Iterator<Item = &'a Filter>,
    all: Option<Fields<'_>>,
) -> Result<String> {
    let named: Vec<_> = conditions.flat_map(Filter::references).collect();
    let is_named =
        |name: &str| named.iter().any(|it| it.name() == name || it.name().split('.').next() == Some(name));
    variables::object(
        all.into_iter().flat_map(|all| all.iter().map(member)).filter(|(name, _)| is_named(name)),
    )
}

impl Interest {
    /// `is_again` for an event that came before the variables: then only what those change counts.
    pub(super) fn watch(
        &self,
        waiter: &mut Waiter,
        event: Event<'_>,
        is_input: bool,
        is_again: bool,
    ) -> Result {
        let with_variables = |text: &str| {
            let variables = variables::decoded(text)?;
            variables::decoded(&variables::object(
                variables.event(0).fields().iter().chain(event.fields().iter()).map(member),
            )?)
        };
        let joined = (waiter.variables.len() > 2).then(|| with_variables(&waiter.variables)).transpose()?;
        let seen = joined.as_ref().map_or(event, |block| block.event(0));
        let test = |Condition { filter, is_typed }: &Condition| {
            let is_settled = is_again && (filter.matches(event) || !may_name_variables(filter, event));
            ((is_input || *is_typed) && !is_settled).then(|| filter.matches(seen))
        };
        for (id, condition) in &self.raises {
            let held = waiter.holding.contains(id);
            match test(condition) {
                Some(true) if !held => {
                    waiter.holding.extend((!condition.is_typed).then(|| id.clone()));
                    waiter.raised.push((id.clone(), payload_text(event)?));
                }
                Some(false) => waiter.holding.retain(|other| other != id),
                _ => {}
            }
        }
        let own = waiter.own_condition().map(Condition::new);
        if own.as_ref().or(self.completion.as_ref()).and_then(test) == Some(true) {
            waiter.end("condition", payload_text(event)?);
        }
        Ok(())
    }
}

impl Waiter {
    /// That which a caller has given for this one instance.
    pub fn own_condition(&self) -> Option<Filter> {
        Filter::parse(self.caller.as_ref()?.condition.as_ref()?).ok()
    }
}
