//! Numbers, units, and the parts of keys.

use eventlets_model::number::Decimal;
use eventlets_model::unit::{METRE, Unit};
use eventlets_model::{KeyBuf, Number, Value};

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let plain = [Decimal::Point, Decimal::Comma].map(|mark| mark.unformat(text).unwrap_or_default());
    let numbers =
        [Number::infer(text), Number::parse(text), Number::parse(&plain[0]), Number::parse(&plain[1])];
    for number in numbers.into_iter().flatten() {
        let again = number.with_text(|written| Number::parse(written).map(Number::to_f64));
        assert_eq!(again, Some(number.to_f64()));
        let key = KeyBuf::single(number.into()).unwrap();
        assert!(key.as_key().parts().all(|part| part.value().as_number().is_some()));
    }
    for number in numbers[..2].iter().flatten() {
        assert_eq!(text.trim().parse().ok(), Some(number.to_f64()), "std reads it otherwise");
    }

    let (mut key, parts) = (KeyBuf::compound(), Vec::from_iter(text.splitn(7, ' ')));
    parts.iter().for_each(|part| key.push(Value::Text(part)).unwrap());
    assert_eq!(Vec::from_iter(key.as_key().parts().map(|part| part.text)), parts);

    let unit = Unit::parse(text).inspect(|unit| _ = unit.to(METRE));
    (unit.is_ok() || numbers.iter().any(Option::is_some)).then_some(())
}

pub fn seeds() -> Seeds {
    seeds::written("number")
}
