//! JSON as text, so that no number passes through a float.

use std::collections::BTreeMap;

use eventlets_model::MAX_DEPTH;
use serde_json::value::RawValue;

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(crate) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// Valid JSON without its spacing, and so on one line.
pub(crate) fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut compact = json.to_owned();
    compact.retain(|character| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    });
    compact
}

/// Text that is the same for equal values, whatever their spacing, escapes and order of members.
pub(crate) fn fingerprint(json: &str) -> String {
    fingerprint_within(json.trim(), MAX_DEPTH).unwrap_or_else(|| compact(json))
}

fn fingerprint_within(json: &str, depth: usize) -> Option<String> {
    let inner = |value: &RawValue| fingerprint_within(value.get(), depth.checked_sub(1)?);
    Some(match json.bytes().next()? {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            let members = members.iter().map(|(name, value)| Some(quote(name) + ":" + &inner(value)?));
            format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(","))
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            format!("[{}]", items.into_iter().map(inner).collect::<Option<Vec<_>>>()?.join(","))
        }
        b'"' => serde_json::from_str::<String>(json).map_or_else(|_| json.to_owned(), |text| quote(&text)),
        b'-' | b'0'..=b'9' => significant_digits_and_exponent(json)?,
        _ => json.to_owned(),
    })
}

/// `150`, `150.0` and `1.5e2` are all `15e1`.
fn significant_digits_and_exponent(number: &str) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + trailing_zeros as i64 - fraction.len() as i64;
    Some(match digits.trim_matches('0') {
        "" => "0".to_owned(),
        digits => format!("{sign}{digits}e{exponent}"),
    })
}
