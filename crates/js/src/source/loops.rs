//! Gives each turn of a `for (let ...)` its own variables, also after `continue`.
//!
//! QuickJS skips that step on `continue`, so closures would see the values of a later turn. Leaving
//! the body with `break` does the same as `continue`, and takes the step.

use std::collections::BTreeSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{ContinueStatement, ForStatement, Statement};
use oxc_semantic::{NodeId, Semantic};

/// For the body of the loop.
pub(super) fn label_of(of: &ForStatement<'_>) -> String {
    format!("$eventlets$turn{}", of.span.start)
}

/// For the loops whose bodies are `labelled`.
pub(super) fn insertions(semantic: &Semantic<'_>, labelled: &BTreeSet<String>) -> Vec<(usize, String)> {
    let mut insertions = Vec::new();
    for (id, node) in semantic.nodes().iter_enumerated() {
        if let AstKind::ContinueStatement(jump) = node.kind()
            && let Some(label) = label_of_target(semantic, id, jump).filter(|it| labelled.contains(it))
        {
            insertions.push((jump.span.start as usize, format!("{{break {label};")));
            insertions.push((jump.span.end as usize, "}".to_owned()));
        }
    }
    insertions
}

/// `None` for another kind of loop.
fn label_of_target(semantic: &Semantic<'_>, id: NodeId, jump: &ContinueStatement<'_>) -> Option<String> {
    for ancestor in semantic.nodes().ancestor_kinds(id) {
        match (ancestor, &jump.label) {
            (AstKind::ForStatement(target), None) => return Some(label_of(target)),
            (other, None) if other.is_iteration_statement() => return None,
            (AstKind::LabeledStatement(labelled), Some(label)) if labelled.label.name == label.name => {
                return if let Statement::ForStatement(target) = &labelled.body {
                    Some(label_of(target))
                } else {
                    None
                };
            }
            _ => {}
        }
    }
    None
}
