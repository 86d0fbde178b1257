//! The user's say on which fields are text and which are numbers.

use crate::number::Decimal;
use crate::{Draft, Malformed, Name, Number, excerpt};

/// Fields whose type is stated instead of inferred. They are matched by their own name, at any depth.
#[derive(Clone, Debug, Default)]
pub struct Typing {
    pub text: Vec<String>,
    pub number: Vec<String>,
    /// The decimal mark in the fields of `number`.
    pub decimal: Decimal,
}

impl Typing {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.number.is_empty()
    }

    pub fn covers(&self, field: &str) -> bool {
        names(&self.text, field) || names(&self.number, field)
    }

    /// Adds `text` to the draft with the type stated for `field`, which [`covers`](Self::covers) holds for.
    pub fn push(&self, draft: &mut Draft<'_>, name: Name, field: &str, text: &str) -> Result<(), Malformed> {
        if names(&self.text, field) {
            draft.text(name, text);
            return Ok(());
        }
        let plain = self.decimal.unformat(text);
        let number = Number::parse(plain.as_deref().unwrap_or(text.trim())).ok_or_else(|| {
            Malformed::new(format!(
                "`{field}` is to be a number (--number), but is {:?}; --decimal sets the decimal mark",
                excerpt(text)
            ))
        })?;
        draft.number(name, number);
        Ok(())
    }
}

fn names(list: &[String], field: &str) -> bool {
    list.iter().any(|listed| listed == field || listed.rsplit('.').next() == Some(field))
}
