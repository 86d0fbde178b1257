//! One file of a script: parsed, instrumented, and able to say where in the user's text something is.

use eventlets_model::{Diagnostic, Place};
use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;

use super::outline::Outline;
use super::syntax::{self, Mistake};
use super::typescript::{self, Original};
use super::{fields, share, stores};

#[derive(Default)]
pub(crate) struct Module {
    /// The path as the user would write it.
    path: String,
    /// JavaScript, to which all offsets refer.
    pub text: String,
    original: Option<Original>,
    /// What to add to the text for QuickJS, by ascending offset. None holds a line end.
    insertions: Vec<(usize, String)>,
    pub(super) imports: Vec<(String, usize)>,
    pub outline: Outline,
    /// The fields of an instance that the code names.
    pub(super) fields: Vec<String>,
}

impl Module {
    pub(super) fn parse(path: String, name: &str, text: String) -> Result<Self, Diagnostic> {
        let mut module = Self { path, text: text.clone(), ..Self::default() };
        if name.ends_with(".json") {
            if let Err(error) = serde_json::from_str::<&serde_json::value::RawValue>(&text) {
                let cause = error.to_string();
                let message = format!("invalid JSON: {}", cause.split(" at line").next().unwrap_or_default());
                return Err(Diagnostic::at(module.place_of_position(error.line(), error.column()), message));
            }
            // As an expression it would be code, and `__proto__` no member.
            module.text = format!("export default JSON.parse({});", eventlets_model::Value::Text(&text));
            return Ok(module);
        }
        let parse = || {
            if typescript::has_types(name) {
                let (script, original) = typescript::translate(name, &text)?;
                (module.text, module.original) = (script, Some(original));
            }
            module.analyze(name)
        };
        match syntax::with_deep_stack(&text, parse) {
            Some(Ok(())) => Ok(module),
            Some(Err(Mistake { offset, message })) => Err(Diagnostic::at(module.place(offset), message)),
            None => Err(Diagnostic::new(format!("{name}: cannot parse the file"))),
        }
    }

    /// The text as the user has it.
    pub fn written(&self) -> &str {
        self.original.as_ref().map_or(&self.text, |original| &original.text)
    }

    pub fn has_only_types(&self) -> bool {
        self.original.is_some() && matches!(self.text.trim(), "" | "export {};")
    }

    pub fn is_abstract(&self) -> bool {
        self.original.as_ref().is_some_and(|original| original.is_abstract)
    }

    pub fn place(&self, offset: usize) -> Place {
        let offset = self.original.as_ref().map_or(offset, |original| original.offset_of(offset));
        Place::in_source(&self.path, self.written(), offset)
    }

    pub fn runnable_text(&self) -> String {
        let mut runnable = String::new();
        let mut copied = 0;
        for (offset, insertion) in &self.insertions {
            runnable.extend([&self.text[copied..*offset], insertion]);
            copied = *offset;
        }
        runnable + &self.text[copied..]
    }

    /// The place in the user's text of a line and byte column in the runnable text.
    pub(super) fn place_of_position(&self, line: usize, column: usize) -> Place {
        let line_start: usize =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let mut offset = line_start + column.saturating_sub(1);
        for (at, insertion) in self.insertions.iter().filter(|(at, _)| *at >= line_start) {
            if *at < offset {
                offset = offset.saturating_sub(insertion.len()).max(*at);
            }
        }
        let line_end = self.text[line_start..].find('\n').map_or(self.text.len(), |len| line_start + len);
        self.place(offset.min(line_end))
    }

    fn analyze(&mut self, name: &str) -> Result<(), Mistake> {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &self.text, SourceType::mjs()).parse();
        let built = SemanticBuilder::new()
            .with_build_nodes(true)
            .with_check_syntax_error(true)
            .build(&parsed.program);
        syntax::first(parsed.diagnostics.iter().chain(built.diagnostics.iter()))?;
        for node in built.semantic.nodes().iter() {
            let (span, what) = match node.kind() {
                AstKind::Decorator(decorator) => (decorator.span, "decorators"),
                AstKind::AccessorProperty(field) => (field.span, "`accessor` fields"),
                _ => continue,
            };
            return Err(Mistake {
                offset: span.start as usize,
                message: format!("{what} are not supported"),
            });
        }
        self.insertions = share::insertions(&built.semantic, name);
        for (span, function) in stores::spans(&built.semantic) {
            self.insertions.push((span.start as usize, format!("{function}(")));
            self.insertions.push((span.end as usize, ")".to_owned()));
        }
        // A file may end right after an expression, whose parenthesis must close first, and then its loop.
        self.insertions.sort_by_key(|(offset, text)| (*offset, text != ")", text != "}"));
        self.outline = Outline::of(&built.semantic);
        self.fields = fields::named_in(&built.semantic);
        let requests = parsed.module_record.requested_modules.iter();
        self.imports = requests.map(|(name, uses)| (name.to_string(), uses[0].span.start as usize)).collect();
        self.imports.sort_by_key(|(_, offset)| *offset);
        Ok(())
    }
}
