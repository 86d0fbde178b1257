//! Notices from the first events that the options or the layout may not be what the user meant.

use eventlets_model::{Block, Fields, Value, did_you_mean};

use crate::Options;
use crate::source::ELEMENT;

pub(crate) fn about_sample(sample: &Block, options: &Options, notes: &mut Vec<String>) {
    let named = (options.text_fields.iter().map(|field| ("--text", field)))
        .chain(options.number_fields.iter().map(|field| ("--number", field)))
        .chain(options.type_field.iter().filter(|field| *field != ELEMENT).map(|field| ("--type", field)));
    let mut names = Vec::new();
    for (option, field) in named {
        if names.is_empty() {
            sample.events().for_each(|event| collect_names(event.fields(), &mut names));
        }
        let leaf = field.rsplit('.').next().unwrap_or(field);
        if !sample.is_empty() && !names.iter().any(|name| *name == field || *name == leaf) {
            let hint = did_you_mean(field, names.iter().copied());
            notes.push(format!("its first events have no field `{field}` ({option}){hint}"));
        }
    }
    notes.extend(wrapped_events(sample));
}

fn collect_names<'a>(fields: Fields<'a>, names: &mut Vec<&'a str>) {
    for field in fields.iter() {
        if names.len() < 1000 && !names.contains(&field.name()) {
            names.push(field.name());
        }
        if let Value::Object(inner) = field.value() {
            collect_names(inner, names);
        }
    }
}

/// A file like `{"events": [...]}` is one event, which is seldom what is wanted.
fn wrapped_events(sample: &Block) -> Option<String> {
    let holds_objects = |value: Value<'_>| match value {
        Value::Array(items) => items.iter().filter(|item| matches!(item, Value::Object(_))).count() > 1,
        _ => false,
    };
    let only = sample.last().filter(|only| sample.len() == 1 && only.raw().trim_start().starts_with('{'))?;
    let name = only.fields().iter().find(|field| holds_objects(field.value()))?.name();
    Some(format!(
        "it is read as one event; if the events are those in `{name}`, take them out, as `jq .{name}` does"
    ))
}
