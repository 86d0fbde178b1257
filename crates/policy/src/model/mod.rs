//! The domain model: what there is, how it is known, and how things relate.

mod concept;
mod form;
mod relationship;
mod roots;
mod written;

use eventlets_engine::{Contexts, Tables};
use eventlets_expr::SyntaxError;
use eventlets_model::{Functions, did_you_mean};
use serde_json::{Value, json};

pub(crate) use concept::{Attribute, Concept, Origin};
pub(crate) use form::Kind;
pub(crate) use relationship::{Means, Parameter, Relationship};

use crate::DELETE;
use written::at;

#[derive(Default)]
pub struct Model {
    pub(crate) concepts: Vec<Concept>,
    pub(crate) relationships: Vec<Relationship>,
    /// Each with its opposites.
    pub(crate) actions: Vec<(String, Vec<String>)>,
    /// Whether it has `[actions]`, so that others are in doubt.
    pub(crate) lists_actions: bool,
    /// Those that sinks take, each with its offset in the text.
    pub(crate) bound_actions: Vec<(String, usize)>,
    /// What is legal, but likely a slip.
    pub doubts: Vec<SyntaxError>,
}

/// Actions and relationships compare without regard to case and spacing.
pub(crate) fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Model {
    /// From the text of `eventlets.toml`.
    pub fn read(
        text: &str,
        functions: Functions<'_>,
        tables: &Tables,
        contexts: Option<&Contexts>,
    ) -> Result<Self, SyntaxError> {
        let (file, mut model) = (written::read(text)?, Self::default());
        let mut roots = roots::Roots { contexts, doubts: Vec::new() };
        for (name, written) in &file.concepts {
            if model.concept(name.get_ref()).is_some() {
                return Err(at(name, format!("two concepts are called {name}, in whatever case")));
            }
            let within = |error: SyntaxError| {
                SyntaxError::new(error.offset, format!("the concept {name}: {}", error.message))
            };
            model.concepts.push(Concept::new(name, written, tables, &mut roots).map_err(within)?);
        }
        for written in &file.relationships {
            let within = |error: SyntaxError| {
                SyntaxError::new(
                    error.offset,
                    format!("the relationship {}: {}", written.name, error.message),
                )
            };
            model.relationships.push(Relationship::new(written, &model, functions).map_err(within)?);
        }
        for (name, action) in &file.actions {
            model.declare_action(name.get_ref());
            if let Some(opposite) = &action.opposite {
                for [one, other] in [[name, opposite], [opposite, name]] {
                    let index = model.declare_action(one.get_ref());
                    model.actions[index].1.push(folded(other.get_ref()));
                }
            }
        }
        (model.lists_actions, model.doubts) = (!file.actions.is_empty(), roots.doubts);
        for action in file.sinks.values().flat_map(|sink| &sink.actions) {
            model.declare_action(action.get_ref());
            model.bound_actions.push((action.get_ref().clone(), action.span().start));
        }
        Ok(model)
    }

    fn declare_action(&mut self, name: &str) -> usize {
        self.actions.iter().position(|(known, _)| folded(known) == folded(name)).unwrap_or_else(|| {
            self.actions.push((name.to_owned(), Vec::new()));
            self.actions.len() - 1
        })
    }

    /// As the model spells it.
    pub(crate) fn action(&self, text: &str) -> Option<&str> {
        self.actions
            .iter()
            .map(|(name, _)| name.as_str())
            .chain([DELETE])
            .find(|name| folded(name) == folded(text))
    }

    pub(crate) fn concept(&self, name: &str) -> Option<usize> {
        self.concepts.iter().position(|concept| concept.name.to_lowercase() == name.to_lowercase())
    }

    pub(crate) fn concept_names(&self) -> impl Iterator<Item = &str> {
        self.concepts.iter().map(|concept| concept.name.as_str())
    }

    fn concept_or_hint(&self, name: &str) -> Result<usize, String> {
        self.concept(name).ok_or_else(|| {
            format!("there is no concept `{name}`{}", did_you_mean(name, self.concept_names()))
        })
    }

    /// What an editor can offer.
    pub fn describe(&self) -> Value {
        let attribute = |attribute: &Attribute| {
            json!({
                "name": attribute.name,
                "kind": attribute.form.kind().name(),
                "unit": attribute.form.unit().map(|unit| unit.symbol),
                "dynamic": attribute.is_dynamic(),
                "values": attribute.texts().into_iter().take(50).collect::<Vec<_>>(),
            })
        };
        let concept = |concept: &Concept| json!({ "name": concept.name, "attributes": concept.attributes.iter().map(attribute).collect::<Vec<_>>() });
        let own = self.relationships.iter().map(|each| {
            let [left, right] = each.sides.map(|(concept, _)| &self.concepts[concept].name);
            json!({ "name": each.name, "left": left, "right": right, "parameter": each.parameter.example() })
        });
        let built_in = [("inside", None), ("within", Some("5m"))].map(
            |(name, parameter)| json!({ "name": name, "left": null, "right": null, "parameter": parameter }),
        );
        json!({
            "concepts": self.concepts.iter().map(concept).collect::<Vec<_>>(),
            "relationships": built_in.into_iter().chain(own).collect::<Vec<_>>(),
            "actions": self.actions.iter().map(|(name, _)| name.as_str()).chain([DELETE]).collect::<Vec<_>>(),
        })
    }
}
