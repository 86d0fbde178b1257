//! Finds the fields of its instances that a module names, by which an upgrade tells what it would drop.

use oxc_ast::AstKind;
use oxc_ast::ast::Expression;
use oxc_semantic::{AstNode, Semantic};
use oxc_span::GetSpan;

/// Those on `this`. Where `this` is handed on or taken apart, any member could be a field.
pub(super) fn named_in(semantic: &Semantic<'_>) -> Vec<String> {
    let (mut own, mut any) = (Vec::new(), Vec::new());
    let (mut uses, mut member_uses) = (0, 0);
    let mut add = |object: &Expression<'_>, name: Option<String>| {
        let is_own = matches!(object, Expression::ThisExpression(_));
        member_uses += usize::from(is_own);
        if is_own { &mut own } else { &mut any }.extend(name);
    };
    let mut bound = Vec::new();
    let migration = semantic.nodes().iter().find_map(|node| match node.kind() {
        AstKind::MethodDefinition(method) if method.key.is_specific_static_name("migrate") => {
            Some(method.span)
        }
        _ => None,
    });
    // What a migration names may well be the fields of the version before.
    let counts =
        |node: &&AstNode<'_>| migration.is_none_or(|span| !span.contains_inclusive(node.kind().span()));
    for node in semantic.nodes().iter().filter(counts) {
        match node.kind() {
            AstKind::ThisExpression(_) => uses += 1,
            AstKind::StaticMemberExpression(member) => {
                add(&member.object, Some(member.property.name.to_string()))
            }
            AstKind::ComputedMemberExpression(member) => {
                add(&member.object, member.static_property_name().map(|name| name.to_string()))
            }
            AstKind::PrivateFieldExpression(member) => add(&member.object, None),
            AstKind::BindingProperty(property) => bound.extend(property.key.static_name().map(String::from)),
            // As in `Object.assign(this, { count: 0 })`.
            AstKind::CallExpression(call) if call.callee_name() == Some("assign") => {
                let objects =
                    call.arguments.iter().filter_map(|argument| match argument.as_expression()? {
                        Expression::ObjectExpression(object) => Some(&object.properties),
                        _ => None,
                    });
                let keys = objects.flatten().filter_map(|property| property.as_property()?.key.static_name());
                bound.extend(keys.map(String::from));
            }
            _ => {}
        }
    }
    if uses > member_uses {
        own.extend(any.into_iter().chain(bound));
    }
    own
}
