//! Reads where a class uses queries: its own, its `until`, and its `instantiation`.

use std::sync::Arc;

use eventlets_engine::{Barrier, Instantiation, Prototype, Written};
use eventlets_model::Diagnostic;

use super::{Mistake, Reader, key, mistake_in_member, optional, text};
use crate::convert::Builtin;
use crate::quickjs::Val;

const BARRIERS: [(&str, Barrier); 3] =
    [("once", Barrier::Once), ("each", Barrier::Each), ("from", Barrier::Source)];

pub(super) fn read(reader: &Reader<'_>, prototype: &mut Prototype) -> Result<(), Diagnostic> {
    let written = |member: &'static str, text: String| {
        let (sources, source) = (reader.realm.sources.clone(), text.clone());
        Written {
            text,
            locate: Arc::new(move |error| {
                mistake_in_member(
                    &sources,
                    member,
                    &source,
                    error.offset,
                    format!("{member}: {}", error.message),
                )
            }),
        }
    };
    let members = |value: &Val, example: &str| {
        if reader.realm.converter.builtin(value) != Some(Builtin::Object) {
            return Err(Mistake::new(format!("expected {example}")));
        }
        value
            .keys()?
            .to_vec()
            .iter()
            .map(|name| Ok((name.to_text()?, value.get(name)?)))
            .collect::<Result<Vec<_>, Mistake>>()
    };

    let query = |(name, value): (String, Val)| match name.starts_with(char::is_alphabetic) {
        true => Ok((name, written("queries", text(&value)?))),
        false => Err(Mistake::about(&name, "the name of a query starts with a letter")),
    };
    let queries = |value: &Val| {
        members(value, "an object like { Hot: \"select ...\" }")?.into_iter().map(query).collect()
    };
    prototype.queries.own = reader.field("queries", |value| optional(value, queries))?;

    let until = reader.field("validity", |value| {
        Ok(optional(value, |validity| Ok(validity.named("until")?.as_string()))?.flatten())
    })?;
    prototype.queries.until =
        until.filter(|text| Written::is_pattern(text)).map(|text| written("validity", text));

    reader.field("instantiation", |value| {
        let forms = "\"implicit\", \"explicit\", { once: PATTERN }, { each: PATTERN } or { from: PATTERN, key: NAME }";
        match value.as_string().as_deref() {
            Some("explicit") => prototype.instantiation = Instantiation::Explicit,
            Some("implicit") => {}
            None if value.is_nullish() => {}
            _ => {
                for (name, value) in members(value, forms)? {
                    match BARRIERS.iter().find(|(known, _)| *known == name) {
                        Some((_, barrier)) if prototype.barrier.is_none() => {
                            (prototype.barrier, prototype.queries.barrier) = (Some(*barrier), Some(written("instantiation", text(&value)?)));
                        }
                        None if name == "key" => prototype.queries.barrier_key = Some(key(&value)?),
                        _ => return Err(Mistake::about(&name, format!("expected {forms}"))),
                    }
                }
                let has_stray_key = prototype.queries.barrier_key.is_some() && prototype.barrier != Some(Barrier::Source);
                if prototype.barrier.is_none() || has_stray_key {
                    return Err(Mistake::new(format!("expected {forms}")));
                }
            }
        }
        Ok(())
    })
}
