//! Finds the variables that instances could share.
//!
//! A variable that a function captures while the module loads lives on for all instances, and no
//! reflection reaches it. So each scope that has some gets a call that hands the prelude a getter
//! for each, and a setter if a function assigns it. After loading, the call is skipped.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_model::json;
use oxc_ast::AstKind;
use oxc_ast::ast::{
    ArrowFunctionBody, Class, ClassElement, ForInStatement, ForOfStatement, ForStatement, PropertyKey,
};
use oxc_semantic::{NodeId, Reference, Semantic};
use oxc_span::GetSpan;

use super::loops;

const SHARE: &str = "$eventlets$share";

pub(super) fn insertions(semantic: &Semantic<'_>, module: &str) -> Vec<(usize, String)> {
    let (mut insertions, mut labelled) = (Vec::new(), BTreeSet::new());
    for (scope, entries) in captured_variables(semantic, module) {
        let call = format!("{SHARE}?.({})", entries.join(","));
        let block_start = match semantic.nodes().kind(scope) {
            AstKind::Program(_) => {
                insertions.push((semantic.source_text().len(), format!("\n;{call};")));
                continue;
            }
            AstKind::Function(function) => function.body.as_ref().map(|body| body.span.start),
            AstKind::BlockStatement(block) => Some(block.span.start),
            AstKind::StaticBlock(block) => block.body.first().map(|first| first.span().start - 1),
            AstKind::ArrowFunctionExpression(arrow) => match &arrow.body {
                ArrowFunctionBody::FunctionBody(body) => Some(body.span.start),
                expression => {
                    insertions.push((expression.span().start as usize, format!("({call},")));
                    insertions.push((expression.span().end as usize, ")".to_owned()));
                    continue;
                }
            },
            kind @ (AstKind::ForStatement(ForStatement { body, .. })
            | AstKind::ForInStatement(ForInStatement { body, .. })
            | AstKind::ForOfStatement(ForOfStatement { body, .. })) => {
                let label = kind.as_for_statement().map(loops::label_of);
                let before = label.as_ref().map_or(String::new(), |label| format!("{label}:"));
                labelled.extend(label);
                insertions.push((body.span().start as usize, format!("{before}{{{call};")));
                insertions.push((body.span().end as usize, "}".to_owned()));
                continue;
            }
            AstKind::SwitchStatement(switch) => {
                let firsts = switch.cases.iter().filter_map(|case| case.consequent.first());
                insertions.extend(firsts.map(|first| (first.span().start as usize, format!("{call};"))));
                continue;
            }
            _ => None,
        };
        insertions.extend(block_start.map(|brace| (brace as usize + 1, format!("{call};"))));
    }
    insertions.extend(loops::insertions(semantic, &labelled));
    for node in semantic.nodes().iter() {
        if let AstKind::Class(class) = node.kind() {
            insertions.extend(private_fields(class, module));
        }
    }
    insertions
}

/// For each node that opens a scope, an entry for each of its captured variables.
fn captured_variables(semantic: &Semantic<'_>, module: &str) -> BTreeMap<NodeId, Vec<String>> {
    let (scoping, nodes) = (semantic.scoping(), semantic.nodes());
    let mut scopes = BTreeMap::<NodeId, Vec<String>>::new();
    for symbol in scoping.symbol_ids() {
        let scope = scoping.get_node_id(scoping.symbol_scope_id(symbol));
        let is_captured = |reference: &&Reference| {
            nodes.ancestor_ids(reference.node_id()).take_while(|&ancestor| ancestor != scope).any(
                |ancestor| {
                    matches!(
                        nodes.kind(ancestor),
                        AstKind::Function(_)
                            | AstKind::ArrowFunctionExpression(_)
                            | AstKind::PropertyDefinition(_)
                    )
                },
            )
        };
        let captures: Vec<&Reference> = scoping.get_resolved_references(symbol).filter(is_captured).collect();
        if !captures.is_empty() {
            let write = captures.iter().find(|reference| reference.is_write());
            let offset = write.map(|write| semantic.reference_span(write).start);
            scopes.entry(scope).or_default().push(entry(scoping.symbol_name(symbol), module, offset));
        }
    }
    scopes
}

/// Freezing does not reach private fields either.
fn private_fields(class: &Class<'_>, module: &str) -> Option<(usize, String)> {
    let call = |is_static: bool| {
        let entry = |element: &ClassElement<'_>| match element {
            ClassElement::PropertyDefinition(field) if field.r#static == is_static => match &field.key {
                PropertyKey::PrivateIdentifier(key) => {
                    Some(entry(&format!("this.#{}", key.name), module, Some(key.span.start)))
                }
                _ => None,
            },
            _ => None,
        };
        let entries: Vec<String> = class.body.body.iter().filter_map(entry).collect();
        (!entries.is_empty()).then(|| format!("{SHARE}?.({})", entries.join(",")))
    };
    let members = [
        call(true).map(|call| format!(";static{{{call}}}")),
        call(false).map(|call| format!(";#{SHARE}={call};")),
    ];
    let text: String = members.into_iter().flatten().collect();
    (!text.is_empty()).then_some((class.body.span.end as usize - 1, text))
}

fn entry(variable: &str, module: &str, write_offset: Option<u32>) -> String {
    let Some(offset) = write_offset else { return format!("[()=>{variable}]") };
    let mut quoted_module = Vec::new();
    json::write_text(&mut quoted_module, module);
    let (module, name) = (String::from_utf8_lossy(&quoted_module), variable.trim_start_matches("this."));
    format!("[()=>{variable},{SHARE}=>{variable}={SHARE},\"{name}\",{module},{offset}]")
}
