//! The queries that an eventlet declares, until whoever loads the app has compiled them.

use std::sync::Arc;

use eventlets_expr::{KeyExpr, SyntaxError};
use eventlets_model::Diagnostic;

#[derive(Clone, Default)]
pub struct Queries {
    /// By name.
    pub own: Option<Vec<(String, Written)>>,
    pub until: Option<Written>,
    pub barrier: Option<Written>,
    /// Where its rows have the key, if not under the eventlet's own.
    pub barrier_key: Option<KeyExpr>,
}

#[derive(Clone)]
pub struct Written {
    pub text: String,
    /// Points at a place of the text in the user's file.
    pub locate: Arc<dyn Fn(SyntaxError) -> Diagnostic + Send + Sync>,
}

impl Written {
    /// Whether the text of an `until` is a pattern, and not a filter.
    pub fn is_pattern(text: &str) -> bool {
        let split = text.trim_start().split_at_checked("pattern".len());
        split.is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case("pattern") && rest.trim_start().starts_with('[')
        })
    }
}
