//! The expressions that pick events and keys: JMS selectors, XPath 1.0, and an index over both.
//!
//! Other languages compile their conditions to [`Expr`] too, and so share its evaluator and the index.

mod expr;
mod filter;
mod function;
mod index;
mod key_expr;
mod like;
mod reference;
mod selector;
mod xpath;

pub use expr::{Comparison, Constant, Expr, Operator, Scope};
pub use filter::Filter;
pub use function::{Cast, Function, Quantifier, TextMethod, compare, quantify};
pub use index::PredicateIndex;
pub use key_expr::{KeyExpr, NULL_KEY};
pub use like::Like;
pub use reference::{Presence, Reference};

/// How deep an expression may nest. It keeps parsing and evaluation within any thread's stack.
pub const MAX_NESTING: usize = 100;

/// A mistake in an expression, or a doubt about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// The byte of the expression to point at.
    pub offset: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }

    /// For what is wrong with a value of `eventlets.toml`.
    pub fn at(span: std::ops::Range<usize>, message: impl Into<String>) -> Self {
        Self::new(span.start, message)
    }

    pub fn too_deep(offset: usize) -> Self {
        Self::new(offset, format!("the expression nests deeper than the limit of {MAX_NESTING} levels"))
    }
}

fn is_xpath(text: &str) -> bool {
    text.trim_start().starts_with('/')
}

/// Text as a literal of a selector, where it stays text.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
