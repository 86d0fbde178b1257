//! Where things are in an eventlet's file, for messages.

use std::ops::Range;

use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, Class, ClassElement, ExportDefaultDeclarationKind};
use oxc_semantic::Semantic;
use oxc_span::GetSpan;

#[derive(Default)]
pub(crate) struct Outline {
    pub class_offset: usize,
    /// The members of the exported class.
    members: Vec<(String, Range<usize>)>,
    /// The types in calls like `ctx.publish("Type", ...)`.
    pub published: Vec<(String, usize)>,
}

impl Outline {
    pub fn of(semantic: &Semantic<'_>) -> Self {
        let mut outline = Self::default();
        let mut classes: Vec<&Class<'_>> = Vec::new();
        let mut is_exported: Box<dyn Fn(&Class<'_>) -> bool> = Box::new(|_| true);
        for node in semantic.nodes().iter() {
            match node.kind() {
                AstKind::Class(class) => classes.push(class),
                AstKind::ExportDefaultDeclaration(export) => {
                    let span = export.declaration.span();
                    let name = match &export.declaration {
                        ExportDefaultDeclarationKind::Identifier(identifier) => identifier.name.to_string(),
                        _ => String::new(),
                    };
                    is_exported = Box::new(move |class| {
                        class.span == span || class.id.as_ref().is_some_and(|id| id.name.as_str() == name)
                    });
                }
                AstKind::CallExpression(call) if call.callee_name() == Some("publish") => {
                    if let Some(Argument::StringLiteral(literal)) = call.arguments.first() {
                        outline.published.push((literal.value.to_string(), literal.span.start as usize));
                    }
                }
                _ => {}
            }
        }
        if let Some(class) = classes.into_iter().rfind(|class| is_exported(class)) {
            let member = |element: &ClassElement<'_>| {
                let span = element.span();
                let key = element.property_key()?;
                let name = if key.is_private_identifier() {
                    format!("#{}", key.name()?)
                } else {
                    key.name()?.into_owned()
                };
                Some((name, span.start as usize..span.end as usize))
            };
            outline.class_offset = class.span.start as usize;
            outline.members = class.body.body.iter().filter_map(member).collect();
        }
        outline
    }

    pub fn member(&self, name: &str) -> Option<Range<usize>> {
        self.members.iter().rfind(|(member, _)| member == name).map(|(_, range)| range.clone())
    }
}
