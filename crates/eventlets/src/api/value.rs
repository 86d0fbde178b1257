use std::borrow::Cow;
use std::fmt;

use eventlets_model::{self as model, Fields, Number};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::{Error, Result};

/// An event. Its attributes are read in place, without a copy.
pub type Event<'a> = Object<'a>;

/// Named values: an event, a nested object, or a row of a table.
///
/// The typed getters give `None` for a field that is absent or has another type. It
/// displays as JSON.
///
/// ```
/// # fn hook(event: eventlets::Event<'_>) -> Option<f64> {
/// let speed = event.f64("SOG")?;
/// let latitude = event.get("position")?.as_object()?.f64("lat")?;
/// # None
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct Object<'a>(pub(crate) Fields<'a>);

impl<'a> Object<'a> {
    /// The field of this name.
    #[inline(always)]
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.0.get(name).map(Value)
    }

    /// The field as [`Value::as_str`] gives it.
    #[inline(always)]
    pub fn str(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    /// The field as [`Value::as_f64`] gives it.
    #[inline(always)]
    pub fn f64(self, name: &str) -> Option<f64> {
        self.get(name)?.as_f64()
    }

    /// The field as [`Value::as_i64`] gives it.
    #[inline(always)]
    pub fn i64(self, name: &str) -> Option<i64> {
        self.get(name)?.as_i64()
    }

    /// The field as [`Value::as_bool`] gives it.
    #[inline(always)]
    pub fn bool(self, name: &str) -> Option<bool> {
        self.get(name)?.as_bool()
    }

    /// The fields in source order.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.0.iter().map(|field| (field.name(), Value(field.value())))
    }

    /// Copies the fields into a type of your own. This is several times slower than the getters.
    ///
    /// # Errors
    ///
    /// If they do not fit that type.
    #[track_caller]
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        Value(model::Value::Object(self.0)).parse()
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&model::Value::Object(self.0), f)
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields())
    }
}

/// A JSON value. It displays as JSON.
#[derive(Clone, Copy)]
pub struct Value<'a>(pub(crate) model::Value<'a>);

impl<'a> Value<'a> {
    /// Whether it is `null`.
    pub fn is_null(self) -> bool {
        matches!(self.0, model::Value::Null)
    }

    /// The text, if it is text. A number is not.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        self.0.as_text()
    }

    /// Any number, rounded if need be.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        self.0.as_number().map(Number::to_f64)
    }

    /// A whole number that fits, also one written as `12.0`.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        match self.0 {
            model::Value::Int(int) => Some(int),
            model::Value::Float(float) if float.abs() < 9e18 && float == (float as i64) as f64 => {
                Some(float as i64)
            }
            _ => None,
        }
    }

    /// `true` or `false`.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        if let model::Value::Bool(flag) = self.0 { Some(flag) } else { None }
    }

    /// A nested object.
    pub fn as_object(self) -> Option<Object<'a>> {
        if let model::Value::Object(fields) = self.0 { Some(Object(fields)) } else { None }
    }

    /// The items of an array.
    pub fn as_array(self) -> Option<impl Iterator<Item = Value<'a>>> {
        if let model::Value::Array(items) = self.0 { Some(items.iter().map(Value)) } else { None }
    }

    /// Copies the value into a type of your own.
    ///
    /// # Errors
    ///
    /// If it does not fit that type.
    #[track_caller]
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        match serde_json::from_str(&self.to_string()) {
            Ok(parsed) => Ok(parsed),
            Err(error) => Err(Error::new(error)),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Value<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self.0 {
            model::Value::Null => serializer.serialize_unit(),
            model::Value::Bool(flag) => serializer.serialize_bool(flag),
            model::Value::Int(int) => serializer.serialize_i64(int),
            model::Value::Float(float) => serializer.serialize_f64(float),
            model::Value::Text(text) => serializer.serialize_str(text),
            model::Value::Array(items) => serializer.collect_seq(items.iter().map(Value)),
            model::Value::Object(fields) => Object(fields).serialize(serializer),
            model::Value::BigInt(digits) => match (digits.parse(), digits.parse()) {
                (Ok(unsigned), _) => serializer.serialize_u64(unsigned),
                (_, Ok(wide)) => serializer.serialize_i128(wide),
                _ => serializer.serialize_str(digits),
            },
        }
    }
}

/// An instance's key. It serializes as the creating event gave it: an array for a compound key,
/// and `null` for an eventlet without one.
#[derive(Clone, Copy)]
pub struct Key<'a>(pub(crate) model::Key<'a>);

impl<'a> Key<'a> {
    /// The canonical text of the key, or of the first part of a compound one. Empty if there is no key.
    pub fn text(self) -> Cow<'a, str> {
        self.texts().next().unwrap_or_default()
    }

    /// The canonical text of each part.
    pub fn texts(self) -> impl Iterator<Item = Cow<'a, str>> {
        self.0.parts().map(|part| part.text)
    }
}

impl fmt::Debug for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Serialize for Key<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if self.0.is_compound() {
            let parts: Vec<_> = self.0.parts().collect();
            return serializer.collect_seq(parts.iter().map(|part| Value(part.value())));
        }
        self.0.parts().next().as_ref().map(|part| Value(part.value())).serialize(serializer)
    }
}
