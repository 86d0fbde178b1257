//! Checks the contexts, and turns their rules into steps.

use eventlets_expr::SyntaxError;
use eventlets_model::{Functions, did_you_mean};
use hashbrown::HashMap;

use crate::producers::Producers;
use crate::rules::Rule;
use crate::types::Types;
use crate::walk::{call, dialect, unit};
use crate::written::{self, File, Text, at};
use crate::{Context, ContextId, Contexts, Dialect, Named, ROOT, RootType, TableRows};

const MAX_CONTEXTS: usize = 1000;

type Result<T> = std::result::Result<T, SyntaxError>;

pub(crate) fn compile(file: &File, functions: Functions<'_>, tables: TableRows<'_, '_>) -> Result<Contexts> {
    if let Some(name) = file.contexts.keys().nth(MAX_CONTEXTS) {
        return Err(at(name, format!("an app has at most {MAX_CONTEXTS} contexts")));
    }
    let types = Types::of(file)?;
    let as_root = |name: &Text| Dialect { names: vec![name.get_ref().clone()], ..Dialect::default() };
    let root = Context {
        name: String::new(),
        by_name: names(file, &types)?,
        dialects: types.objects().map(as_root).collect(),
        eventlets: Vec::new(),
    };
    let mut contexts = Contexts {
        root_types: Vec::new(),
        doubts: ambiguities(file),
        contexts: vec![root],
        producers: Producers::default(),
        consumed: Vec::new(),
    };
    for name in file.contexts.keys() {
        let within = |error: SyntaxError| {
            SyntaxError::new(error.offset, format!("the context {name}: {}", error.message))
        };
        let id = contexts.contexts.len() as ContextId;
        contexts.contexts.push(context(file, name, id, &types, functions).map_err(within)?);
    }
    // Only now, since types that are beyond the limits take longest to list.
    contexts.root_types = types
        .objects()
        .map(|name| RootType { name: name.get_ref().clone(), attributes: types.leaves(name.get_ref()) })
        .collect();
    contexts.producers = Producers::of(file, &contexts, tables)?;
    Ok(contexts)
}

/// A name that only one context maps says that an event is in that context.
fn names(file: &File, types: &Types<'_>) -> Result<HashMap<String, Named>> {
    let of_root = |(name, kind): (&Text, _)| {
        (name.get_ref().clone(), Named { kind, context: ROOT, is_root_name: true })
    };
    let mut names: HashMap<_, _> = types.objects().zip(0..).map(of_root).collect();
    let all = || {
        file.contexts
            .values()
            .zip(1..)
            .flat_map(|(context, id)| context.mappings.iter().map(move |each| (each, id)))
    };
    for ((own, root), id) in all() {
        let kind = types.object(root)?;
        if all().filter(|((other, _), _)| *other == own).count() == 1 {
            names.entry(own.get_ref().clone()).or_insert(Named { kind, context: id, is_root_name: false });
        }
    }
    Ok(names)
}

/// Events of a type that two contexts map are in neither, unless a producer says which.
fn ambiguities(file: &File) -> Vec<SyntaxError> {
    let is_used = |name: &Text| {
        file.producers.values().any(|producer| producer.context.as_ref() == Some(name))
            || file.contexts.values().any(|other| other.extends.as_ref() == Some(name))
            || !file.contexts[name].eventlets.is_empty()
    };
    let mut first = HashMap::new();
    let unused = file.contexts.iter().filter(|(name, _)| !is_used(name));
    let mappings = unused.flat_map(|(name, context)| context.mappings.keys().map(move |own| (name, own)));
    let doubt = |(name, own): (_, &'_ Text)| {
        let other = first.insert(own.get_ref().clone(), name)?;
        Some(at(
            own,
            format!(
                "{other} and {name} both map `{own}`, so such events are not converted unless a [producers.NAME] says which they are in"
            ),
        ))
    };
    mappings.filter_map(doubt).collect()
}

/// The context itself, its parent, and so on.
fn ancestry<'a>(file: &'a File, name: &Text) -> Result<Vec<&'a written::Context>> {
    let (mut line, mut next) = (Vec::new(), Some(name));
    while let Some(name) = next {
        let hint =
            || did_you_mean(name.get_ref(), file.contexts.keys().map(|known| known.get_ref().as_str()));
        let context = file
            .contexts
            .get(name)
            .ok_or_else(|| at(name, format!("there is no context `{name}`{}", hint())))?;
        if line.len() > file.contexts.len() {
            return Err(at(name, format!("{name} extends itself")));
        }
        line.push(context);
        next = context.extends.as_ref();
    }
    Ok(line)
}

fn context(
    file: &File,
    name: &Text,
    id: ContextId,
    types: &Types<'_>,
    functions: Functions<'_>,
) -> Result<Context> {
    let line = ancestry(file, name)?;
    let mut rules = Vec::new();
    for (generation, context) in line.iter().enumerate() {
        for written in &context.rules {
            check(written, functions)?;
            rules.push(Rule { written, generation, has_matched: false.into() });
        }
    }
    let (mut dialects, mut by_name) = (Vec::new(), HashMap::new());
    for root in types.objects() {
        let mapped = |context: &&written::Context| {
            let own =
                context.mappings.iter().filter(|(_, to)| *to == root).map(|(own, _)| own.get_ref().clone());
            Some(own.collect::<Vec<_>>()).filter(|own| !own.is_empty())
        };
        let names = line.iter().find_map(mapped).unwrap_or_else(|| vec![root.get_ref().clone()]);
        for own in &names {
            let named = Named { kind: dialects.len(), context: id, is_root_name: own == root.get_ref() };
            by_name.entry(own.clone()).or_insert(named);
        }
        dialects.push(Dialect { names, ..dialect(root, types, &rules, functions)? });
    }
    if let Some(Rule { written: written::Rule { pattern, .. }, .. }) =
        rules.iter().find(|rule| !rule.has_matched.get())
    {
        let unknown = pattern.get_ref().split('.').find(|word| types.words().all(|known| known != *word));
        let hint = unknown
            .map_or("; a pattern starts with a type".to_owned(), |word| did_you_mean(word, types.words()));
        return Err(at(
            pattern,
            format!("the pattern `{pattern}` fits nothing in the root's types that a rule can change{hint}"),
        ));
    }
    let eventlets =
        line[0].eventlets.iter().map(|name| (name.get_ref().clone(), name.span().start)).collect();
    Ok(Context { name: name.get_ref().clone(), by_name, dialects, eventlets })
}

/// Also a rule that others override must be right.
fn check(rule: &written::Rule, functions: Functions<'_>) -> Result<()> {
    let fault = match rule.conversions() {
        0 if rule.name.is_none() => Some(
            "says nothing; give it `name`, `unit`, `polar`, `local`, `metadata`, `function` or `identity`",
        ),
        2.. => Some("can have only one of `unit`, `polar`, `local`, `metadata`, `function` and `identity`"),
        _ if rule.origin.is_some() && !rule.local && rule.polar.is_none() => {
            Some("has an `origin`, but neither `polar` nor `local`")
        }
        _ => None,
    };
    fault.map_or(Ok(()), |fault| Err(at(&rule.pattern, format!("the rule `{}` {fault}", rule.pattern))))?;
    rule.unit.iter().try_for_each(|name| unit(name).map(drop))?;
    rule.function.iter().chain(&rule.inverse).try_for_each(|name| call(Some(name), functions).map(drop))
}
