//! Functions in Rust, for contexts and relationships.

use std::sync::Arc;

use eventlets_model::{self as model, Diagnostic, Function};
use serde::Serialize;

use super::{Compiled, catch_panics_quietly, catching, stored};
use crate::{Result, Value};

struct Native<F>(String, F);

impl<R: Serialize, F: Fn(Value<'_>, Value<'_>, Value<'_>) -> Result<R> + Send + Sync> Function for Native<F> {
    fn write(
        &self,
        [first, second, third]: [model::Value<'_>; 3],
        out: &mut Vec<u8>,
    ) -> std::result::Result<(), Diagnostic> {
        catch_panics_quietly();
        let call = || Ok(serde_json::to_writer(out, &(self.1)(Value(first), Value(second), Value(third))?)?);
        catching(call).map_err(|failure| Diagnostic {
            message: format!("{} failed: {}", self.0, failure.message),
            ..*failure
        })
    }

    fn fingerprint(&self) -> u64 {
        stored::binary_fingerprint()
    }
}

impl Compiled {
    pub fn function<R: Serialize>(
        name: String,
        function: impl Fn(Value<'_>, Value<'_>, Value<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self::Function(name.clone(), Arc::new(Native(name, function)))
    }
}
