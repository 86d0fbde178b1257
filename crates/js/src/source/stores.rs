//! Finds where a script puts a value into an object, and has it tell the prelude.
//!
//! Large state is not walked after each hook. Only the values that the hook stored are.

use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, Expression};
use oxc_semantic::Semantic;
use oxc_span::{GetSpan, Span};

const STORING_METHODS: [&str; 6] = ["push", "unshift", "splice", "fill", "set", "add"];

/// Each span is to be wrapped in a call of its function.
pub(super) fn spans(semantic: &Semantic<'_>) -> Vec<(Span, &'static str)> {
    let single = |value: &Expression<'_>| may_be_object(value).then(|| (value.span(), "$eventlets$store"));
    let mut spans = Vec::new();
    for node in semantic.nodes().iter() {
        match node.kind() {
            AstKind::AssignmentExpression(assignment)
                if assignment.left.is_member_expression()
                    && (assignment.operator.is_assign() || assignment.operator.is_logical()) =>
            {
                spans.extend(single(&assignment.right));
            }
            AstKind::CallExpression(call)
                if call.callee_name().is_some_and(|name| STORING_METHODS.contains(&name)) =>
            {
                spans.extend(call.arguments.iter().filter_map(|argument| match argument {
                    Argument::SpreadElement(spread) => Some((spread.argument.span(), "$eventlets$storeAll")),
                    _ => single(argument.as_expression()?),
                }));
            }
            _ => {}
        }
    }
    spans
}

fn may_be_object(value: &Expression<'_>) -> bool {
    use Expression::*;
    !matches!(
        value,
        BooleanLiteral(_)
            | NullLiteral(_)
            | NumericLiteral(_)
            | BigIntLiteral(_)
            | StringLiteral(_)
            | TemplateLiteral(_)
            | BinaryExpression(_)
            | UnaryExpression(_)
            | UpdateExpression(_)
    )
}
