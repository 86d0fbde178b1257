use std::panic::Location;
use std::sync::Arc;

use eventlets_engine::Written;
use eventlets_expr::{Filter, SyntaxError};
use eventlets_model::{Diagnostic, Place};

use crate::Error;

/// Text as the user gave it, with the call that gave it. It is checked when the app starts.
#[derive(Clone, Debug)]
pub(super) struct Given(pub String, pub &'static Location<'static>);

impl Given {
    #[track_caller]
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into(), Location::caller())
    }

    pub fn read<T, E: ToString>(&self, read: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Diagnostic> {
        read(&self.0).map_err(|error| Diagnostic::at(Error::place(self.1), error.to_string()))
    }

    pub fn syntax(&self, error: &SyntaxError) -> String {
        format!("{error}{}", Place::in_source("", &self.0, error.offset).snippet())
    }

    pub fn written(&self) -> Written {
        let given = self.clone();
        Written {
            text: self.0.clone(),
            locate: Arc::new(move |error| Diagnostic::at(Error::place(given.1), given.syntax(&error))),
        }
    }

    pub fn filter(&self) -> Result<Filter, Diagnostic> {
        self.read(|text| Filter::parse(text).map_err(|error| self.syntax(&error)))
    }
}
