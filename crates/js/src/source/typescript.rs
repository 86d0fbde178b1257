//! Turns TypeScript into JavaScript, and remembers where each part of that came from.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::ast::ExportDefaultDeclarationKind::ClassDeclaration;
use oxc_ast::ast::Statement;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType};
use oxc_transformer::{TransformOptions, Transformer};

use super::syntax::{self, Mistake};

pub(crate) fn has_types(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, end)| ["ts", "mts"].iter().any(|it| it.eq_ignore_ascii_case(end)))
}

/// Whether a script of unknown name reads better as TypeScript than as JavaScript.
pub fn looks_like_typescript(text: &str) -> bool {
    let readable = |language| {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, text, language).parse();
        syntax::first(parsed.diagnostics.iter()).err().map_or(usize::MAX, |mistake| mistake.offset)
    };
    syntax::with_deep_stack(text, || readable(SourceType::mjs()) < readable(typescript())).unwrap_or(false)
}

fn typescript() -> SourceType {
    SourceType::ts().with_module(true)
}

/// The TypeScript that a module's text was made from.
pub(super) struct Original {
    pub text: String,
    /// Whether its default export is an abstract class.
    pub is_abstract: bool,
    /// Offsets in the JavaScript, ascending, with their offsets in `text`.
    origins: Vec<(usize, usize)>,
}

impl Original {
    pub fn offset_of(&self, generated: usize) -> usize {
        let after = self.origins.partition_point(|&(start, _)| start <= generated);
        let Some(&(start, origin)) = after.checked_sub(1).map(|index| &self.origins[index]) else { return 0 };
        let line_len = self.text[origin..].find('\n').unwrap_or(self.text.len() - origin);
        origin + line_len.min(generated - start)
    }
}

/// Types are dropped, not checked.
pub(super) fn translate(name: &str, text: &str) -> Result<(String, Original), Mistake> {
    let allocator = Allocator::default();
    let mut parsed = Parser::new(&allocator, text, typescript()).parse();
    syntax::first(parsed.diagnostics.iter())?;
    let built =
        SemanticBuilder::new().with_enum_eval(true).with_check_syntax_error(true).build(&parsed.program);
    syntax::first(built.diagnostics.iter())?;
    let mut is_abstract = false;
    for statement in &parsed.program.body {
        let message = match statement {
            Statement::TSImportEqualsDeclaration(import) if import.module_reference.is_external() => {
                "`import ... = require(...)` is not supported; write `import ... from`"
            }
            Statement::TSExportAssignment(_) => "`export =` is not supported; write `export default`",
            Statement::ExportDefaultDeclaration(export) => {
                is_abstract = matches!(&export.declaration, ClassDeclaration(class) if class.r#abstract);
                continue;
            }
            _ => continue,
        };
        return Err(Mistake { offset: statement.span().start as usize, message: message.to_owned() });
    }
    let scoping = built.semantic.into_scoping();
    let transformed = Transformer::new(&allocator, Path::new(name), &TransformOptions::default())
        .build_with_scoping(scoping, &mut parsed.program);
    syntax::first(transformed.diagnostics.iter())?;

    let options = CodegenOptions {
        source_map_path: Some(name.into()),
        comments: CommentOptions::disabled(),
        // Indenting deeply nested code would square its size.
        indent_width: 0,
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&parsed.program);
    let (generated, written) = (Positions::of(&printed.code), Positions::of(text));
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let mut origins: Vec<(usize, usize)> = tokens
        .map(|token| {
            (
                generated.offset(token.get_dst_line(), token.get_dst_col()),
                written.offset(token.get_src_line(), token.get_src_col()),
            )
        })
        .collect();
    origins.sort_by_key(|&(start, _)| start);
    Ok((printed.code, Original { text: text.to_owned(), is_abstract, origins }))
}

/// Finds the byte of a source map's line and column, which counts in UTF-16.
struct Positions {
    /// The offset of each unit of UTF-16, and of the end.
    offsets: Vec<u32>,
    /// The first unit of each line.
    lines: Vec<usize>,
}

impl Positions {
    fn of(text: &str) -> Self {
        let (mut offsets, mut lines) = (Vec::with_capacity(text.len() + 1), vec![0]);
        for (offset, character) in text.char_indices() {
            offsets.extend(std::iter::repeat_n(offset as u32, character.len_utf16()));
            if matches!(character, '\n' | '\u{2028}' | '\u{2029}') {
                lines.push(offsets.len());
            }
        }
        offsets.push(text.len() as u32);
        Self { offsets, lines }
    }

    fn offset(&self, line: u32, column: u32) -> usize {
        let unit = self.lines.get(line as usize).map_or(usize::MAX, |start| start + column as usize);
        self.offsets[unit.min(self.offsets.len() - 1)] as usize
    }
}
