//! What several targets share.

pub mod apps;
pub mod events;
pub mod files;
pub mod keys;
pub mod logs;
pub mod reading;
pub mod scripts;
pub mod seeds;
pub mod services;

use eventlets_expr::SyntaxError;
use eventlets_markup::xml;

pub fn text(input: &[u8]) -> Option<&str> {
    str::from_utf8(input).ok()
}

/// An error must point at a character of the text, or at its end.
#[track_caller]
pub fn located<T>(text: &str, result: Result<T, SyntaxError>) -> Option<T> {
    if let Err(error) = &result {
        assert!(text.is_char_boundary(error.offset), "{error:?}");
    }
    result.ok()
}

#[track_caller]
pub fn assert_well_formed(text: &str) {
    if let Err(error) = xml::parse("", text) {
        // What we write around a document that is as deep as may be is deeper.
        assert!(error.message.contains("limit"), "{error}\n{text}");
    }
}
