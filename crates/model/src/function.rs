//! A function of the app's own, in whichever language.

use std::sync::Arc;

use crate::{Block, Diagnostic, Typing, Value, json};

/// It is pure, and can be called on any thread.
pub trait Function: Send + Sync {
    /// Appends the result as JSON.
    fn write(&self, arguments: [Value<'_>; 3], out: &mut Vec<u8>) -> Result<(), Diagnostic>;

    /// Differs between versions of its code.
    fn fingerprint(&self) -> u64;
}

/// Finds one by the name that `eventlets.toml` gives it, or says why not.
pub type Functions<'a> = &'a mut dyn FnMut(&str) -> Result<Arc<dyn Function>, String>;

impl dyn Function {
    /// The result is kept in `scratch`.
    pub fn call<'a>(
        &self,
        arguments: [Value<'_>; 3],
        scratch: &'a mut Block,
    ) -> Result<Value<'a>, Diagnostic> {
        let mut text = b"{\"\":".to_vec();
        self.write(arguments, &mut text)?;
        text.push(b'}');
        scratch.clear();
        json::decode(&String::from_utf8_lossy(&text), &Typing::default(), scratch)
            .map_err(|error| Diagnostic::new(format!("its result cannot be used: {error}")))?;
        Ok(scratch.event(0).get("").unwrap_or(Value::Null))
    }
}
