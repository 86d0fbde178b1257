//! Events and keys as JavaScript values, and telling JavaScript's objects apart.

use std::cell::Cell;
use std::rc::Rc;

use eventlets_engine::Attributes;
use eventlets_model::number::MAX_SAFE_INTEGER;
use eventlets_model::{Fields, Items, Key, Value};

use crate::layout::{Layout, Layouts};
use crate::publish::Outgoing;
use crate::quickjs::{Atom, Js, Thrown, Val};

/// The kinds of object that state and published events can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Object,
    Array,
    Date,
    Map,
    Set,
}

/// In the order of the prelude's `samples`.
const BUILTINS: [Builtin; 5] = [Builtin::Object, Builtin::Array, Builtin::Date, Builtin::Map, Builtin::Set];

pub(crate) struct Converter {
    pub js: Js,
    /// What the prelude returned.
    pub helpers: Val,
    /// The class and prototype of each of [`BUILTINS`].
    builtins: Vec<(u32, Val)>,
    layouts: Layouts,
    pub outgoing: Outgoing,
    pub to_json: Atom,
    pub spare_attributes: Cell<Attributes>,
}

impl Converter {
    pub fn new(js: Js, helpers: Val) -> Result<Self, Thrown> {
        let describe = |sample: &Val| Ok((sample.class_id(), sample.prototype()?));
        let builtins = helpers.named("samples")?.items()?.iter().map(describe).collect::<Result<_, _>>()?;
        let (layouts, outgoing, spare_attributes) = Default::default();
        Ok(Self { js, helpers, builtins, layouts, outgoing, to_json: js.atom("toJSON")?, spare_attributes })
    }

    /// Calls a function of the prelude.
    pub fn help(&self, helper: &str, argument: &Val) -> Result<Val, Thrown> {
        self.helpers.named(helper)?.apply([argument])
    }

    #[inline]
    pub fn builtin(&self, object: &Val) -> Option<Builtin> {
        let class = object.class_id();
        self.builtins.iter().position(|(other, _)| *other == class).map(|index| BUILTINS[index])
    }

    #[inline]
    pub fn prototype_of(&self, builtin: Builtin) -> &Val {
        &self.builtins[builtin as usize].1
    }

    pub fn time_of(&self, date: &Val) -> Result<f64, Thrown> {
        Ok(self.helpers.named("timeOf")?.call(date, [])?.as_number().unwrap_or(f64::NAN))
    }

    /// What to call an object or symbol in a message.
    pub fn describe(&self, value: &Val) -> String {
        let described = self.help("describe", value).and_then(|text| text.to_text());
        self.js.ok(described).unwrap_or_else(|| "a special object".to_owned())
    }

    pub fn big_int(&self, digits: &[u8]) -> Result<Val, Thrown> {
        self.help("bigInt", &self.js.string(digits)?)
    }

    #[inline(always)]
    pub fn value(&self, value: Value<'_>) -> Result<Val, Thrown> {
        let js = self.js;
        Ok(match value {
            Value::Null => js.null(),
            Value::Bool(flag) => js.bool(flag),
            Value::Int(int) if int.unsigned_abs() > MAX_SAFE_INTEGER as u64 => {
                self.big_int(int.to_string().as_bytes())?
            }
            Value::Int(int) => i32::try_from(int).map_or_else(|_| js.float(int as f64), |int| js.int(int)),
            Value::BigInt(digits) => self.big_int(digits.as_bytes())?,
            Value::Float(float) => js.float(float),
            Value::Text(text) => js.string(text)?,
            Value::Array(items) => self.array(items)?,
            Value::Object(fields) => self.object(fields)?,
        })
    }

    fn array(&self, items: Items<'_>) -> Result<Val, Thrown> {
        self.js.array(items.iter().map(|item| self.value(item)))
    }

    pub fn object(&self, fields: Fields<'_>) -> Result<Val, Thrown> {
        let object = self.js.object()?;
        match self.layouts.of(self.js, fields)? {
            Some(layout) => fields
                .iter()
                .zip(&layout.atoms)
                .try_for_each(|(field, name)| object.define(name, self.value(field.value())?))?,
            None => fields.iter().try_for_each(|field| {
                object.define(&self.js.atom(field.name())?, self.value(field.value())?)
            })?,
        }
        Ok(object)
    }

    /// Like [`object`](Self::object), but reuses the layout's spare object if there is one.
    #[inline]
    pub fn event(&self, fields: Fields<'_>) -> Result<(Val, Option<Rc<Layout>>), Thrown> {
        let layout = self.layouts.of(self.js, fields)?;
        let Some((spare, known)) = layout.as_ref().and_then(|known| Some((known.spare.take()?, known)))
        else {
            return Ok((self.object(fields)?, layout));
        };
        for (field, name) in fields.iter().zip(&known.atoms) {
            spare.set(name, self.value(field.value())?)?;
        }
        Ok((spare, layout))
    }

    /// The key's values, or with `as_text` their canonical texts.
    pub fn key(&self, key: Key<'_>, as_text: bool) -> Result<Val, Thrown> {
        let mut parts =
            key.parts().map(|part| self.value(if as_text { Value::Text(&part.text) } else { part.value() }));
        if key.is_compound() {
            return self.js.array(parts);
        }
        parts.next().unwrap_or_else(|| if as_text { self.js.string("") } else { Ok(self.js.null()) })
    }
}
