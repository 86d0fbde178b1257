//! Events from and to JSON.

mod flat;

use jiter::{Jiter, JiterError, NumberAny, NumberInt, Peek};

pub(crate) use flat::FlatReader;

use crate::block::Kind;
use crate::number::MAX_SAFE_INTEGER;
use crate::{Block, Draft, MAX_DEPTH, Malformed, Name, Number, Typing, Value};

/// Appends the JSON object `raw` to `block` as an event.
#[inline(always)]
pub fn decode(raw: &str, typing: &Typing, block: &mut Block) -> Result<(), Malformed> {
    if typing.is_empty() && block.push_flat(raw) {
        return Ok(());
    }
    decode_any(raw, typing, block)
}

/// A block whose only event is the JSON object `raw`.
pub fn decode_one(raw: &str) -> Result<Block, Malformed> {
    let mut block = Block::default();
    decode(raw, &Typing::default(), &mut block).map(|()| block)
}

#[inline(never)]
fn decode_any(raw: &str, typing: &Typing, block: &mut Block) -> Result<(), Malformed> {
    let mut reader = Reader { raw, json: Jiter::new(raw.as_bytes()), draft: Draft::new(block, raw), typing };
    if reader.json.peek().map_err(invalid)? != Peek::Object {
        return Err(Malformed::new("an event must be a JSON object"));
    }
    reader.fields(1)?;
    reader.json.finish().map_err(invalid)?;
    reader.draft.is_plain = typing.is_empty();
    reader.draft.finish();
    Ok(())
}

struct Reader<'a> {
    raw: &'a str,
    json: Jiter<'a>,
    draft: Draft<'a>,
    typing: &'a Typing,
}

impl Reader<'_> {
    fn fields(&mut self, depth: usize) -> Result<(), Malformed> {
        let mut key = self.json.known_object().map_err(invalid)?;
        while let Some(field) = key {
            let name = self.draft.name(field);
            let stated = (!self.typing.is_empty() && self.typing.covers(field)).then(|| field.to_owned());
            let peek = self.json.peek().map_err(invalid)?;
            match stated {
                Some(field) => self.stated(name, &field, peek, depth)?,
                None => self.value(name, peek, depth)?,
            }
            key = self.json.next_key().map_err(invalid)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, name: Name, peek: Peek, depth: usize) -> Result<(), Malformed> {
        match peek {
            Peek::String => self.draft.text(name, self.json.known_str().map_err(invalid)?),
            Peek::True | Peek::False => self.draft.bool(name, self.json.known_bool(peek).map_err(invalid)?),
            Peek::Null => {
                self.json.known_null().map_err(invalid)?;
                self.draft.null(name);
            }
            Peek::Object | Peek::Array => self.container(name, peek, depth + 1)?,
            _ => self.number(name, peek)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self, name: Name, peek: Peek) -> Result<(), Malformed> {
        let start = self.json.current_index();
        let number = match self.json.known_number(peek).map_err(invalid)? {
            NumberAny::Int(NumberInt::Int(int)) => Number::Int(int),
            NumberAny::Float(float) if float.abs() < MAX_SAFE_INTEGER as f64 => Number::Float(float),
            _ => Number::parse(&self.raw[start..self.json.current_index()])
                .ok_or_else(|| Malformed::at(start, "the number is too large"))?,
        };
        self.draft.number(name, number);
        Ok(())
    }

    #[inline(never)]
    fn container(&mut self, name: Name, peek: Peek, depth: usize) -> Result<(), Malformed> {
        if depth > MAX_DEPTH {
            return Err(too_deep(self.json.current_index()));
        }
        let mark = self.draft.mark();
        if peek == Peek::Object {
            self.fields(depth)?;
            self.draft.close(name, Kind::Object, mark);
            return Ok(());
        }
        let mut next = self.json.known_array().map_err(invalid)?;
        while let Some(peek) = next {
            self.value(Name::default(), peek, depth)?;
            next = self.json.array_step().map_err(invalid)?;
        }
        self.draft.close(name, Kind::Array, mark);
        Ok(())
    }

    #[cold]
    fn stated(&mut self, name: Name, field: &str, peek: Peek, depth: usize) -> Result<(), Malformed> {
        if peek == Peek::String {
            let text = self.json.known_str().map_err(invalid)?;
            return self.typing.push(&mut self.draft, name, field, text);
        }
        if peek.is_num() {
            let digits = String::from_utf8_lossy(self.json.known_number_bytes(peek).map_err(invalid)?);
            return self.typing.push(&mut self.draft, name, field, &digits);
        }
        self.value(name, peek, depth)
    }
}

#[cold]
fn invalid(error: JiterError) -> Malformed {
    let cause = error.error_type.to_string().replace("EOF while parsing", "it ends within");
    Malformed::at(error.index, format!("invalid JSON: {cause}"))
}

#[cold]
pub(crate) fn too_deep(offset: usize) -> Malformed {
    Malformed::at(offset, format!("the record nests deeper than the limit of {MAX_DEPTH} levels"))
}

pub fn write_value(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Value::Int(int) => write_number(out, Number::Int(int)),
        Value::BigInt(digits) => write_number(out, Number::Big(digits)),
        Value::Float(float) => write_number(out, Number::Float(float)),
        Value::Text(text) => write_text(out, text),
        Value::Array(items) => {
            out.push(b'[');
            for item in items.iter() {
                write_value(out, item);
                out.push(b',');
            }
            close(out, b']');
        }
        Value::Object(fields) => {
            out.push(b'{');
            for field in fields.iter() {
                write_text(out, field.name());
                out.push(b':');
                write_value(out, field.value());
                out.push(b',');
            }
            close(out, b'}');
        }
    }
}

/// Ends a container whose members were each followed by a comma.
#[inline]
pub fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// JSON has no NaN or infinity: they are written as `null`.
#[inline]
pub fn write_number(out: &mut Vec<u8>, number: Number<'_>) {
    match number {
        Number::Float(float) if !float.is_finite() => out.extend_from_slice(b"null"),
        _ => number.with_text(|text| out.extend_from_slice(text.as_bytes())),
    }
}

static NEEDS_ESCAPE: [bool; 256] = {
    let mut needs = [false; 256];
    let mut byte = 0;
    while byte < 0x80 {
        needs[byte as usize] = matches!(byte, ..b' ' | b'"' | b'\\');
        byte += 1;
    }
    needs
};

#[inline]
pub fn write_text(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(at) = rest.iter().position(|&byte| NEEDS_ESCAPE[usize::from(byte)]) {
        out.extend_from_slice(&rest[..at]);
        write_escape(out, rest[at]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

#[cold]
fn write_escape(out: &mut Vec<u8>, byte: u8) {
    match byte {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        _ => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(raw: &str, typing: &Typing) -> Result<String, Malformed> {
        let mut block = Block::default();
        decode(raw, typing, &mut block)?;
        Ok(Value::Object(block.event(0).fields()).to_string())
    }

    #[test]
    fn values_survive() {
        let raw = r#"{"a":[1,-2.5,true,null,{},[]],"é\"":"\n\u0001\\","id":9223372036854775807,"big":18446744073709551615}"#;
        assert_eq!(round_trip(raw, &Typing::default()).unwrap(), raw);
    }

    #[test]
    fn the_shortcut_agrees_with_the_general_reader() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut quick, mut shortcuts) = (Block::default(), 0);
        for _ in 0..30_000 {
            let digits =
                |rng: &mut fastrand::Rng| (0..rng.usize(1..21)).map(|_| rng.digit(10)).collect::<String>();
            let text = |rng: &mut fastrand::Rng| {
                (0..rng.usize(..12)).map(|_| rng.choice(['a', 'é', '#', ' ']).unwrap()).collect::<String>()
            };
            let member = |rng: &mut fastrand::Rng| {
                let value = match rng.u8(..5) {
                    0 => format!("{:?}", text(rng)),
                    1 => rng.choice(["true", "false", "null", "-0", "-0.0", "1e5", "[]"]).unwrap().to_owned(),
                    2 => format!("-{}.{}", digits(rng), digits(rng)),
                    3 => format!("{}.{}", rng.u8(..), digits(rng)),
                    _ => digits(rng),
                };
                format!("{:?}:{}{value}", text(rng), rng.choice(["", " "]).unwrap())
            };
            let mut raw = format!(
                "{{{}}}",
                (0..rng.usize(..4)).map(|_| member(&mut rng)).collect::<Vec<_>>().join(",")
            );
            if rng.bool() {
                let at = raw.floor_char_boundary(rng.usize(..=raw.len()));
                raw.insert(at, rng.choice(['"', '\\', '\0', '\n', '.', '-', ',', '}', ':', '/']).unwrap());
            }
            let mut general = Block::default();
            quick.clear();
            if quick.push_flat(&raw) {
                shortcuts += 1;
                decode_any(&raw, &Typing::default(), &mut general).expect(&raw);
                assert_eq!(format!("{:?}", quick.event(0)), format!("{:?}", general.event(0)), "{raw}");
                assert!(
                    general.event(0).fields().iter().all(|field| quick.event(0).get(field.name()).is_some()),
                    "{raw}"
                );
            }
        }
        assert!(shortcuts > 5000);
    }

    #[test]
    fn the_later_of_two_fields_counts() {
        let mut block = Block::default();
        decode(r#"{"a":1,"a":2}"#, &Typing::default(), &mut block).unwrap();
        assert!(matches!(block.event(0).get("a"), Some(Value::Int(2))));
    }

    #[test]
    fn a_bad_record_leaves_the_block_empty() {
        let deep = format!("{{\"a\":{}", "[".repeat(100_000));
        for raw in ["", "[1]", r#"{"a":1"#, r#"{"a":1} x"#, r#"{"a":1e999}"#, r#"{"a":NaN}"#, &deep] {
            let mut block = Block::default();
            assert!(decode(raw, &Typing::default(), &mut block).is_err(), "{raw}");
            assert_eq!((block.len(), block.text_len()), (0, 0));
        }
    }

    #[test]
    fn stated_types_convert() {
        let typing = Typing { text: vec!["id".into()], number: vec!["a.n".into()], ..Typing::default() };
        assert_eq!(
            round_trip(r#"{"id":1.50,"a":{"n":"007"}}"#, &typing).unwrap(),
            r#"{"id":"1.50","a":{"n":7}}"#
        );
        assert!(round_trip(r#"{"n":"x"}"#, &typing).unwrap_err().reason.contains("--number"));
    }
}
