//! The query component: one instance for each entity. It reads the entity's events, looks up what the entity is related to
//! in tables, and hands all that to the correlation component.
//!
//! It also does so for an entity that no party fits, as a change to a table can make it fit.

use std::sync::Arc;

use eventlets_engine::{
    Attributes, Audience, Failure, Hook, HookContext, Logic, Program, Prototype, Slot, StateOutline,
    Validity, Watch,
};
use eventlets_expr::{Filter, Reference};
use eventlets_model::{Diagnostic, Event, json};

use crate::Plan;
use crate::model::Origin;
use crate::relation::Entity;

/// The members of what it publishes.
pub(crate) const KEY: &str = "key";
pub(crate) const VALUES: &str = "values";
/// By edge and side, the keys of the related rows.
pub(crate) const RELATED: &str = "related";
/// `RELATED` is right only for the plan with this fingerprint.
pub(crate) const PLAN: &str = "plan";
/// By concept, the `KEY` and `VALUES` that the same event gives others, so that it takes effect as one change.
pub(crate) const ALSO: &str = "also";

pub(crate) fn name(plan: &Plan, concept: usize) -> String {
    format!("{}.{}", plan.name(), plan.model.concepts[concept].name)
}

pub(crate) fn side_name(edge: usize, side: usize) -> String {
    format!("{}{}", edge + 1, ["a", "b"][side])
}

pub(crate) fn filter(plan: &Plan, concept: usize) -> Filter {
    let filters = (0..plan.tracked[concept].len()).filter_map(|slot| {
        match &plan.tracked_attribute(concept, slot).origin {
            Origin::Events { filter, .. } => Some(filter.text()),
            _ => None,
        }
    });
    let texts = Vec::from_iter(filters.collect::<std::collections::BTreeSet<_>>());
    let any = if texts.len() == 1 { texts[0].to_owned() } else { format!("({})", texts.join(") OR (")) };
    // The hook tries each attribute's own, so to let all pass is never wrong.
    Filter::parse(&any).unwrap_or_default()
}

pub(crate) fn prototypes(plan: &Arc<Plan>) -> impl Iterator<Item = Prototype> {
    plan.queried().map(move |concept| {
        let attributes =
            || (0..plan.tracked[concept].len()).map(move |slot| plan.tracked_attribute(concept, slot));
        let all = || {
            let slots =
                |its: usize| (0..plan.tracked[its].len()).map(move |slot| plan.tracked_attribute(its, slot));
            (0..plan.tracked.len()).flat_map(slots)
        };
        let filtered = all().flat_map(|it| {
            if let Origin::Events { filter, .. } = &it.origin { filter.references() } else { Vec::new() }
        });
        let keys = plan.queried().flat_map(|its| plan.model.concepts[its].key.references());
        let name = name(plan, concept);
        Prototype {
            place: Some(plan.place().clone()),
            filter: filter(plan, concept),
            key: plan.model.concepts[concept].key.clone(),
            validity: Validity {
                timeout: attributes().filter_map(|attribute| attribute.stale()).max(),
                ..Validity::default()
            },
            publishes: Some(vec![name.clone()]),
            audience: Audience::Only(plan.name().to_owned()),
            reads: all()
                .flat_map(|attribute| &attribute.form.paths)
                .map(Reference::attribute)
                .chain(filtered)
                .chain(keys)
                .collect(),
            reads_no_more: true,
            part_of: Some(plan.name().to_owned()),
            ..Prototype::new(name.clone(), Arc::new(Query { plan: plan.clone(), concept, name }))
        }
    })
}

/// What cannot be read is left to the concept's own component, which reports it.
fn of_others(plan: &Plan, own: usize, event: Event<'_>) -> Option<Vec<u8>> {
    let of_concept = |concept: usize| {
        let mut values = Vec::new();
        for attribute in (0..plan.tracked[concept].len()).map(|slot| plan.tracked_attribute(concept, slot)) {
            if attribute.is_given_by(event)
                && let Some(datum) = attribute.form.read(event.fields()).ok()?
            {
                json::write_text(&mut values, &attribute.name);
                values.push(b':');
                datum.write(&mut values);
                values.push(b',');
            }
        }
        values.pop()?;
        let (its, mut out) = (&plan.model.concepts[concept], Vec::new());
        json::write_text(&mut out, &its.name);
        out.extend(format!(r#":{{"{KEY}":{},"{VALUES}":{{"#, its.key.key_of(event)?.as_key()).bytes());
        Some([&out[..], &values, b"}}"].concat())
    };
    let others: Vec<_> = plan.queried().filter(|&concept| concept != own).filter_map(of_concept).collect();
    (!others.is_empty()).then(|| [b"{", &others.join(&b',')[..], b"}"].concat())
}

#[derive(Clone)]
struct Query {
    plan: Arc<Plan>,
    concept: usize,
    name: String,
}

impl Program for Query {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        let (states, attributes, values) = Default::default();
        Ok(Box::new(Queries { query: self.clone(), states, attributes, values }))
    }

    fn fingerprint(&self) -> u64 {
        self.plan.fingerprint
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        json.extend_from_slice(if state.is_empty() { b"{}" } else { state });
        Some(())
    }
}

struct Queries {
    query: Query,
    /// By slot, the values that it last handed on, as JSON. They are only for people to see.
    states: Vec<Vec<u8>>,
    attributes: Attributes,
    values: Vec<u8>,
}

impl Queries {
    /// Says whether there is anything to hand on.
    fn enrich(&mut self, event: Event<'_>, ctx: &HookContext<'_>) -> Result<bool, Diagnostic> {
        let (Query { plan, concept, .. }, key) = (&self.query, ctx.key());
        let entity = plan.model.concepts[*concept].rows.get(key.text).copied().unwrap_or(Entity::MAX);
        let (values, mut related) = (&mut self.values, b"{".to_vec());
        values.clear();
        values.push(b'{');
        for (slot, index) in plan.tracked[*concept].iter().enumerate() {
            let attribute = plan.tracked_attribute(*concept, slot);
            if !attribute.is_given_by(event) {
                continue;
            }
            let unreadable = |cause| {
                Diagnostic::at(
                    plan.place().clone(),
                    format!("cannot read the {} of {key}: {cause}", attribute.name),
                )
            };
            let Some(datum) = attribute.form.read(event.fields()).map_err(unreadable)? else { continue };
            json::write_text(values, &attribute.name);
            values.push(b':');
            datum.write(values);
            values.push(b',');
            for (number, edge, side) in
                plan.sides_of(*concept).filter(|(_, edge, side)| edge.attributes[*side] == *index)
            {
                let rows = plan
                    .is_eligible(edge.parties[side], entity, key)
                    .then(|| plan.partners_in_table(number, side, entity, &datum));
                let Some(rows) = rows.flatten().transpose()? else { continue };
                json::write_text(&mut related, &side_name(number, side));
                related.extend_from_slice(b":[");
                for row in rows {
                    json::write_text(
                        &mut related,
                        &plan.concept_of(edge.parties[1 - side]).keys[row as usize].text,
                    );
                    related.push(b',');
                }
                json::close(&mut related, b']');
                related.push(b',');
            }
        }
        if values.len() == 1 {
            return Ok(false);
        }
        json::close(values, b'}');
        json::close(&mut related, b'}');
        self.attributes.clear();
        let mut put =
            |name, write: &dyn Fn(&mut Vec<u8>)| self.attributes.begin(name).ok().flatten().map(write);
        put(KEY, &|out| key.parts().for_each(|part| json::write_value(out, part.value())));
        put(VALUES, &|out| out.extend_from_slice(values));
        put(RELATED, &|out| out.extend_from_slice(&related));
        if let Some(also) = of_others(plan, *concept, event) {
            put(ALSO, &|out| out.extend_from_slice(&also));
        }
        put(PLAN, &|out| json::write_value(out, eventlets_model::Value::Int(plan.fingerprint as i64)));
        Ok(true)
    }

    fn state(&mut self, slot: Slot) -> &mut Vec<u8> {
        self.states.resize_with(self.states.len().max(slot as usize + 1), Vec::new);
        &mut self.states[slot as usize]
    }
}

impl Logic for Queries {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        if let Hook::Event(event) = hook
            && self.enrich(event, ctx)?
        {
            ctx.publish(&self.query.name, &self.attributes).map_err(|refusal| Diagnostic::new(refusal.0))?;
            self.state(slot);
            std::mem::swap(&mut self.states[slot as usize], &mut self.values);
        }
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        *self.state(slot) = Vec::new();
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        out.extend_from_slice(self.state(slot));
        Ok(())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        *self.state(slot) = state.to_vec();
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        _: &StateOutline,
        _: bool,
        _: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        Ok(if state.starts_with(b"{") { state.to_vec() } else { Vec::new() })
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let sampled: usize =
            sample.iter().filter_map(|&slot| self.states.get(slot as usize)).map(Vec::capacity).sum();
        states * (size_of::<Vec<u8>>() + sampled / sample.len().max(1))
    }
}
