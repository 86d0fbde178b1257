//! Files of an app and its tests, which are read whole.

/// UTF-8, or UTF-16 with a byte-order mark. Every line then ends in `\n`, so that parsers and messages count alike.
pub fn decode_text(bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err("it is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}
