//! What every use of the parser needs.

use oxc_diagnostics::OxcDiagnostic;

pub(super) struct Mistake {
    pub offset: usize,
    pub message: String,
}

pub(super) fn first<'a>(mut errors: impl Iterator<Item = &'a OxcDiagnostic>) -> Result<(), Mistake> {
    let Some(error) = errors.next() else { return Ok(()) };
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let offset = label.map_or(0, |label| label.offset() as usize);
    Err(Mistake { offset, message: format!("syntax error: {}", error.message) })
}

/// The parser recurses without a limit, so it gets stack for the deepest text of this length.
pub(super) fn with_deep_stack<T: Send>(text: &str, parse: impl FnOnce() -> T + Send) -> Option<T> {
    let stack_bytes = (8 << 20) + (text.len() * 4096).min(1 << 30);
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, parse).ok()?.join().ok()
    })
}
