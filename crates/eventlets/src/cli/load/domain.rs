//! The contexts, the domain model and the policies of an app.

use eventlets_connect::Settings;
use eventlets_engine::{Contexts, Prototype, Tables};
use eventlets_expr::SyntaxError;
use eventlets_model::{Diagnostic, Place, did_you_mean};
use eventlets_policy::{Model, Policies, Source};

use super::functions::Functions;

#[derive(Default)]
pub(super) struct Domain {
    /// The path and text of `eventlets.toml`.
    pub file: (String, String),
    pub contexts: Option<Contexts>,
    pub model: Model,
    pub policies: Vec<Source>,
}

impl Domain {
    /// The line itself is not shown: someone may have written a secret on it.
    pub fn at(&self, offset: usize, message: String) -> Diagnostic {
        Diagnostic::at(
            Place { line_text: None, ..Place::in_source(&self.file.0, &self.file.1, offset) },
            message,
        )
    }

    pub fn read(
        &mut self,
        functions: &mut Functions<'_>,
        tables: &Tables,
        settings: &Settings,
    ) -> Result<(), Diagnostic> {
        let rows = |name: &str| {
            let lack = || {
                format!(
                    "there is no file tables/{name}.csv{}",
                    did_you_mean(name, tables.keys().map(String::as_str))
                )
            };
            tables.get(name).map(|table| table.rows().collect()).ok_or_else(lack)
        };
        let text = self.file.1.as_str();
        let (find, place) = (&mut |name: &str| functions.find(name), |error: SyntaxError| {
            self.at(error.offset, error.message)
        });
        let contexts = Contexts::read(text, find, &rows).map_err(place)?;
        let model = Model::read(text, find, tables, contexts.as_ref()).map_err(place)?;
        if let Some((name, offset)) = contexts
            .iter()
            .flat_map(Contexts::sources)
            .find(|(name, _)| !settings.sources.contains_key(*name))
        {
            let hint = did_you_mean(name, settings.sources.keys().map(String::as_str));
            return Err(self.at(offset, format!("there is no section [sources.{name}]{hint}")));
        }
        (self.contexts, self.model) = (contexts, model);
        Ok(())
    }

    pub fn warnings(&self, policies: &Policies, is_complete: bool) -> Vec<Diagnostic> {
        let unused = if is_complete { policies.unused_bindings() } else { Vec::new() };
        let doubts = self.contexts.iter().flat_map(|contexts| &contexts.doubts).chain(&policies.model.doubts);
        doubts.chain(&unused).map(|doubt| self.at(doubt.offset, doubt.message.clone())).collect()
    }

    /// Puts the eventlets that a context lists into it.
    pub fn assign_contexts(&self, prototypes: &mut [Prototype]) -> Result<(), Diagnostic> {
        for (name, context, offset) in self.contexts.iter().flat_map(Contexts::listed_eventlets) {
            let is_named = |prototype: &Prototype| prototype.name == name;
            if prototypes.iter().any(|prototype| {
                is_named(prototype) && prototype.part_of.is_some() && prototype.openers.is_none()
            }) {
                return Err(self.at(offset, format!("{name} is a policy, and policies see the root; the model can give an attribute a `unit`")));
            }
            if !prototypes.iter().any(is_named) {
                let hint = did_you_mean(name, prototypes.iter().map(|prototype| prototype.name.as_str()));
                return Err(self.at(offset, format!("there is no eventlet `{name}`{hint}")));
            }
            for prototype in prototypes.iter_mut().filter(|prototype| is_named(prototype)) {
                if let Some(other) =
                    prototype.context.replace(context.to_owned()).filter(|other| other != context)
                {
                    return Err(self.at(
                        offset,
                        format!("{name} is in the context {other}, and cannot also be in {context}"),
                    ));
                }
            }
        }
        // The control of a stream task sees events as its eventlet does.
        let controls: Vec<_> =
            prototypes.iter().filter_map(|it| Some((it.supervisor.clone()?, it.context.clone()))).collect();
        for (name, context) in controls {
            prototypes
                .iter_mut()
                .filter(|it| it.name == name)
                .for_each(|control| control.context.clone_from(&context));
        }
        // The statement that watches for an eventlet's `instantiation` sees events as that does.
        for index in 0..prototypes.len() {
            if let eventlets_engine::Audience::Monitor { eventlet, .. } = &prototypes[index].audience {
                prototypes[index].context = prototypes
                    .iter()
                    .find(|other| other.name == *eventlet)
                    .and_then(|other| other.context.clone());
            }
        }
        Ok(())
    }
}
