//! What the statements of an app declare for each other, and the app's tables.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_engine::Tables;
use eventlets_expr::SyntaxError;
use eventlets_model::did_you_mean;

use crate::Parsed;
use crate::syntax::tree::{Context, Name};

/// The tables in databases, each with the name of its key if that is known.
pub type Databases = BTreeMap<String, Option<String>>;

pub(crate) struct Catalog<'a> {
    pub tables: &'a Tables,
    pub databases: &'a Databases,
    /// For each type, those that inherit from it.
    heirs: BTreeMap<String, Vec<String>>,
    contexts: BTreeMap<String, Context>,
}

impl<'a> Catalog<'a> {
    pub fn new(tables: &'a Tables, databases: &'a Databases) -> Self {
        Self { tables, databases, heirs: BTreeMap::new(), contexts: BTreeMap::new() }
    }

    pub fn add_schema(&mut self, name: &Name, parents: &[Name]) -> Parsed<()> {
        if let Some(parent) = parents.iter().find(|parent| self.family(&name.text).contains(&parent.text)) {
            return Err(SyntaxError::new(parent.at, format!("{} would inherit from itself", name.text)));
        }
        parents
            .iter()
            .for_each(|parent| self.heirs.entry(parent.text.clone()).or_default().push(name.text.clone()));
        Ok(())
    }

    pub fn add_context(&mut self, context: &Context) -> Parsed<()> {
        let (Name { at, text }, parts) = (&context.name, context.partitions[0].0.len());
        if let Some((_, events)) = context.partitions.iter().find(|(properties, _)| properties.len() != parts)
        {
            return Err(SyntaxError::new(
                events.name.at,
                "each type of a context needs the same number of properties",
            ));
        }
        match self.contexts.insert(text.clone(), context.clone()) {
            Some(other) if other.text != context.text => {
                Err(SyntaxError::new(*at, format!("there is another context {text}")))
            }
            _ => Ok(()),
        }
    }

    pub fn context(&self, Name { at, text }: &Name) -> Parsed<&Context> {
        let hint = || did_you_mean(text, self.contexts.keys().map(String::as_str));
        self.contexts
            .get(text)
            .ok_or_else(|| SyntaxError::new(*at, format!("there is no context {text}{}", hint())))
    }

    /// A type and all that inherit from it, sorted.
    pub fn family(&self, name: &str) -> Vec<String> {
        let (mut family, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(next) = pending.pop() {
            if family.insert(next) {
                pending.extend(self.heirs.get(next).into_iter().flatten().map(String::as_str));
                pending.extend(eventlets_model::family::children(next));
            }
        }
        family.into_iter().map(str::to_owned).collect()
    }
}
