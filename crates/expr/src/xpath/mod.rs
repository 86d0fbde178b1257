//! XPath 1.0 over the tree of one XML event.
//!
//! A filter has nowhere to bind prefixes, so a plain name matches in any namespace and a prefixed
//! name matches the prefix that the document uses. The libraries need a DOM of their own for each
//! event, which would cost several times the rest of a run.

mod analysis;
mod axis;
mod eval;
mod functions;
mod lexer;
mod parser;
mod syntax;

use std::borrow::Cow;

use eventlets_model::xml::Tree;

use crate::SyntaxError;
use eval::{Budget, Focus};
use syntax::Term;

#[derive(Clone, Debug)]
pub(crate) struct XPath {
    text: String,
    term: Term,
}

impl XPath {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        Ok(Self { text: text.to_owned(), term: parser::parse(text)? })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn holds(&self, tree: Tree<'_>) -> bool {
        let budget = Budget::default();
        Focus::root(tree, &budget).boolean(&self.term) && budget.has_sufficed()
    }

    #[inline]
    pub fn string<'a>(&'a self, tree: Tree<'a>) -> Cow<'a, str> {
        let budget = Budget::default();
        let focus = Focus::root(tree, &budget);
        let text = match &self.term {
            path @ Term::Path(..) => {
                focus.first(path).map_or(Cow::Borrowed(""), |node| tree.string_value(node))
            }
            term => Cow::Owned(focus.string(term).into_owned()),
        };
        if budget.has_sufficed() { text } else { Cow::Borrowed("") }
    }

    /// The string-value of each node that this path selects.
    pub fn for_each_string<'a>(&'a self, tree: Tree<'a>, mut visit: impl FnMut(&str)) {
        Focus::root(tree, &Budget::default())
            .nodes(&self.term)
            .into_iter()
            .for_each(|node| visit(&tree.string_value(node)));
    }
}

#[cfg(test)]
mod tests;
