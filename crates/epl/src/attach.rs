//! Compiles the queries that an eventlet declares.

use std::sync::Arc;

use eventlets_engine::{Audience, Barrier, Prototype, Written};
use eventlets_expr::SyntaxError;
use eventlets_model::Diagnostic;

use crate::compile::{Compiled, compile};
use crate::owned::{OwnerProgram, UNTIL};
use crate::plan::Selected;
use crate::statement::Query;
use crate::syntax::tree::{Origin, Pattern, PatternOperator};
use crate::{Compiler, syntax};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Owned,
    Barrier(Barrier),
}

impl Compiler<'_> {
    /// Gives the eventlet its queries and its `until` pattern. Returns the statement that watches for
    /// its barrier, if it has one.
    pub fn attach(&mut self, eventlet: &mut Prototype) -> Option<Prototype> {
        self.try_attach(eventlet).map_err(|error| self.errors.push(error)).ok().flatten()
    }

    fn try_attach(&mut self, eventlet: &mut Prototype) -> Result<Option<Prototype>, Diagnostic> {
        let declared = std::mem::take(&mut eventlet.queries);
        let (mut queries, mut growth) = (Vec::new(), Vec::new());
        let until = declared.until.iter().map(|written| (UNTIL, written));
        let has_any = declared.own.is_some() || declared.until.is_some();
        for (name, written) in
            declared.own.iter().flatten().map(|(name, written)| (name.as_str(), written)).chain(until)
        {
            let Compiled { plan, filter, types, reads, needs_clock, signature, .. } =
                self.declared(written, Use::Owned, &mut growth)?;
            if name == UNTIL {
                (eventlet.validity.until, eventlet.has_until_pattern) =
                    (Some(filter.with_text(&written.text)), true);
            }
            if name != UNTIL
                && !types.iter().any(|name| name == "*" || eventlet.filter.may_accept_type(name))
                && !types.is_empty()
            {
                let message =
                    format!("the eventlet's filter lets no {} through to this query", types.join(" or "));
                self.warnings.push((written.locate)(SyntaxError::new(0, message)));
            }
            eventlet.reads.extend(reads);
            eventlet.has_query_timers |= needs_clock;
            let place = (written.locate)(SyntaxError::new(0, "")).place.map(|place| *place);
            queries.push(Query { plan, row_type: name.to_owned(), signature, place });
        }
        if has_any {
            eventlet.program =
                Arc::new(OwnerProgram { inner: eventlet.program.clone(), queries: queries.into(), growth });
        }

        let (Some(barrier), Some(written)) = (eventlet.barrier, declared.barrier) else { return Ok(None) };
        let (name, mut growth) = (format!("{}.barrier", eventlet.name), Vec::new());
        let compiled = self.declared(&written, Use::Barrier(barrier), &mut growth)?;
        let key = declared.barrier_key.unwrap_or_else(|| eventlet.key.clone());
        let has = |part: &str| {
            let is_start = |name: &str| {
                part.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            compiled
                .plan
                .columns
                .iter()
                .any(|column| !matches!(column, Selected::Column(name, _) if !is_start(name)))
        };
        if let Some(part) = key.texts().find(|part| barrier == Barrier::Source && !has(part)) {
            let message = format!("its rows have no `{part}`; `key` says where they have the key");
            return Err((written.locate)(SyntaxError::new(0, message)));
        }
        let watcher = crate::compiler::prototype(
            name.clone(),
            name,
            &written.text,
            eventlet.place.clone(),
            compiled,
            growth,
        );
        if barrier == Barrier::Source
            && (key.texts().count(), key.is_compound())
                != (eventlet.key.texts().count(), eventlet.key.is_compound())
        {
            return Err((written.locate)(SyntaxError::new(
                0,
                "the key in its rows must have as many parts as the eventlet's own key",
            )));
        }
        Ok(Some(Prototype {
            audience: Audience::Monitor { eventlet: eventlet.name.clone(), key },
            publishes: None,
            ..watcher
        }))
    }

    fn declared(
        &mut self,
        written: &Written,
        purpose: Use,
        growth: &mut Vec<Diagnostic>,
    ) -> Result<Compiled, Diagnostic> {
        let compile = || {
            let mut query = syntax::parse_declared(&written.text)?;
            // A barrier has to be passed anew for each instance.
            if let (Use::Barrier(Barrier::Each), Origin::Pattern(pattern)) =
                (purpose, &mut query.select.streams[0].origin)
                && !pattern.has_every()
            {
                *pattern = Pattern {
                    at: pattern.at,
                    operator: PatternOperator::Every(Vec::new(), None),
                    parts: vec![pattern.clone()],
                };
            }
            let compiled = compile(&query, &self.catalog, purpose == Use::Owned)?;
            if compiled.gives_at_start {
                Err(SyntaxError::new(0, "this pattern matches at once, before any event"))
            } else {
                Ok(compiled)
            }
        };
        let mut compiled = compile().map_err(&*written.locate)?;
        self.warnings.extend(compiled.warnings.drain(..).map(&*written.locate));
        growth.extend(compiled.growth.drain(..).map(&*written.locate));
        Ok(compiled)
    }
}
