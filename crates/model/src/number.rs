//! Which text is a number, and how numbers compare and are written.

use std::cmp::Ordering;

use crate::words::{Words, with_small_decimal};

/// Up to this magnitude every integer is exact as a float.
pub const MAX_SAFE_INTEGER: i64 = 1 << 53;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number<'a> {
    Int(i64),
    Float(f64),
    /// The digits of an integer beyond `i64`.
    Big(&'a str),
}

impl<'a> Number<'a> {
    /// Reads text from a format without types. Leading zeros (`007`) and a bare exponent (`3461e5`)
    /// mark identifiers, which stay text.
    #[inline(always)]
    pub fn infer(text: &'a str) -> Option<Self> {
        if !matches!(text.as_bytes(), [b'0'..=b'9' | b'-' | b'+' | b'.', ..]) {
            return None;
        }
        match text.as_bytes().plain_number(0) {
            Some(plain) if plain.end == text.len() && plain.is_float => {
                Some(Self::Float(f64::from_bits(plain.bits)))
            }
            Some(plain) if plain.end == text.len() => Some(Self::Int(plain.bits as i64)),
            Some(plain) if !matches!(text.as_bytes()[plain.end], b'e' | b'E') => None,
            _ => Self::infer_unusual(text),
        }
    }

    fn infer_unusual(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let after_digits = unsigned.trim_start_matches(|character: char| character.is_ascii_digit());
        let has_leading_zero = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let has_bare_exponent = matches!(after_digits.as_bytes(), [b'e' | b'E', b'0'..=b'9', ..]);
        let is_phone_number = text.starts_with('+') && after_digits.is_empty() && unsigned.len() >= 8;
        if has_leading_zero || has_bare_exponent || is_phone_number { None } else { Self::parse(text) }
    }

    /// Reads any finite decimal number. Integers stay exact, also when written as `12.0`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('+').filter(|rest| !rest.starts_with(['-', '+'])).unwrap_or(text);
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = whole.strip_prefix('-').unwrap_or(whole);
        let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if is_integer && fraction.bytes().all(|byte| byte == b'0') {
            match whole.parse() {
                Ok(int) => return Some(Self::Int(int)),
                Err(_) if !digits.starts_with('0') => return Some(Self::Big(whole)),
                Err(_) => {}
            }
        }
        fast_float2::parse::<f64, _>(text).ok().filter(|float| float.is_finite()).map(Self::Float)
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
            Self::Big(digits) => digits.parse().unwrap_or(f64::NAN),
        }
    }

    /// Orders two numbers, exactly when both are integers, else as floats. `None` for NaN.
    #[inline]
    pub fn compare(self, other: Number<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Number::Int(right)) => Some(left.cmp(&right)),
            (Self::Float(_), _) | (_, Number::Float(_)) => self.to_f64().partial_cmp(&other.to_f64()),
            (Self::Big(left), Number::Int(_)) => Some(sign_of(left)),
            (Self::Int(_), Number::Big(right)) => Some(sign_of(right).reverse()),
            (Self::Big(left), Number::Big(right)) => Some(compare_big(left, right)),
        }
    }

    /// Hands the canonical text to `sink`: the shortest that reads back, whole numbers as digits.
    #[inline]
    pub fn with_text<T>(self, sink: impl FnOnce(&str) -> T) -> T {
        match self {
            Self::Int(small @ 0..100_000_000) => with_small_decimal(small as u32, sink),
            Self::Int(int) => sink(itoa::Buffer::new().format(int)),
            Self::Big(digits) => sink(digits),
            Self::Float(float) if float.abs() < 1e18 && float == (float as i64) as f64 => {
                sink(itoa::Buffer::new().format(float as i64))
            }
            Self::Float(float) if (1e18..1e21).contains(&float.abs()) => sink(&float.to_string()),
            Self::Float(float) => sink(zmij::Buffer::new().format(float)),
        }
    }
}

fn sign_of(big: &str) -> Ordering {
    if big.starts_with('-') { Ordering::Less } else { Ordering::Greater }
}

fn compare_big(left: &str, right: &str) -> Ordering {
    let magnitudes = (left.len(), left).cmp(&(right.len(), right));
    let signed = if left.starts_with('-') { magnitudes.reverse() } else { magnitudes };
    sign_of(left).cmp(&sign_of(right)).then(signed)
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimal {
    #[default]
    Point,
    Comma,
}

impl Decimal {
    /// Respells a number as people format it (`1.234,5`, `(12)`, `12-`, `$5`, `５`) for
    /// [`Number::parse`]. `None` if it is no number, or its groups do not fit this decimal mark.
    pub fn unformat(self, text: &str) -> Option<String> {
        let ascii: String = text.chars().map(to_ascii).collect();
        let bare =
            |text: &'_ str| -> String { text.trim_matches([' ', '$', '€', '£', '¥', '%']).to_owned() };
        let mut body = bare(&ascii);
        let negative = (body.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')))
            .or_else(|| body.strip_prefix('-'))
            .or_else(|| body.strip_suffix('-'))
            .map(bare);
        let sign = if negative.is_some() { "-" } else { "" };
        body = negative.unwrap_or(body);

        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) =
            body.split_once(mark).map_or((&*body, None), |(whole, rest)| (whole, Some(rest)));
        let groups: Vec<&str> = whole.split([grouping, ' ', '\'']).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
            && !((1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|g| g.len() == 3))
        {
            return None;
        }
        let plain = match fraction {
            Some(fraction) => format!("{sign}{}.{fraction}", groups.concat()),
            None => format!("{sign}{}", groups.concat()),
        };
        Number::parse(&plain).is_some().then_some(plain)
    }
}

fn to_ascii(character: char) -> char {
    match character {
        '\u{2212}' => '-',
        '\u{a0}' | '\u{202f}' | '\u{2009}' => ' ',
        '\u{2019}' => '\'',
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(character) - 0xfee0) as u8),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> Option<String> {
        Number::infer(text).map(|number| number.with_text(str::to_owned))
    }

    #[test]
    fn what_looks_like_a_number_is_one() {
        for (text, want) in [
            ("0", "0"),
            ("-0.0", "0"),
            ("42.0", "42"),
            ("+21.5", "21.5"),
            (".5", "0.5"),
            ("1e-05", "0.00001"),
            ("1.5E3", "1500"),
            ("0.30000000000000004", "0.30000000000000004"),
            ("9007199254740993.0", "9007199254740993"),
            ("18446744073709551615", "18446744073709551615"),
        ] {
            assert_eq!(canonical(text).as_deref(), Some(want), "{text}");
        }
    }

    #[test]
    fn integers_are_written_as_their_digits() {
        let edges = (0..19).flat_map(|power| [-1, 0, 1].map(|near| 10i64.pow(power) + near));
        for int in (0..10_000).map(|half| half * 10_001).chain(edges).chain([-1, i64::MIN]) {
            assert_eq!(Number::Int(int).with_text(str::to_owned), int.to_string());
        }
    }

    #[test]
    fn identifiers_stay_text() {
        for text in
            ["007", "-01", "3461e5", "", "-", ".", "+-1", "1.2.3", "NaN", "-inf", "1e+999", "0x1f", "1 2"]
        {
            assert_eq!(canonical(text), None, "{text}");
        }
    }

    #[test]
    fn formatted_numbers_follow_the_decimal_mark() {
        let point = |text| Decimal::Point.unformat(text);
        assert_eq!(point("1,234.5").as_deref(), Some("1234.5"));
        assert_eq!(point("($12)").as_deref(), Some("-12"));
        assert_eq!(point("12.5-").as_deref(), Some("-12.5"));
        assert_eq!(point("\u{2212}５").as_deref(), Some("-5"));
        assert_eq!(point("12,5"), None);
        assert_eq!(Decimal::Comma.unformat("1\u{a0}234,5").as_deref(), Some("1234.5"));
        assert_eq!(Decimal::Comma.unformat("1.5"), None);
    }

    #[test]
    fn integers_compare_exactly() {
        let ascending = [
            "-100000000000000000000",
            "-99999999999999999999",
            "9007199254740992",
            "9007199254740993",
            "18446744073709551614",
            "18446744073709551615",
        ];
        for (i, left) in ascending.iter().enumerate() {
            for (j, right) in ascending.iter().enumerate() {
                assert_eq!(
                    Number::parse(left).unwrap().compare(Number::parse(right).unwrap()),
                    Some(i.cmp(&j))
                );
            }
        }
    }
}
