//! Writes what a script publishes as JSON.
//!
//! It follows `JSON.stringify`, but writes a `BigInt` as digits, a `Map` as an object and a `Set`
//! as an array, where that would throw or drop them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use eventlets_engine::{Attributes, Refusal};
use eventlets_model::{MAX_DEPTH, MAX_RECORD_BYTES, Number, json};

use crate::convert::{Builtin, Converter};
use crate::quickjs::{Atom, Kind, Thrown, Val};
use crate::shape::{MAX_LESSONS, MAX_SHAPE_FIELDS, Shape};

pub(crate) fn write_attributes(
    converter: &Converter,
    value: &Val,
    attributes: &mut Attributes,
) -> Result<(), Thrown> {
    let writer = Writer(converter);
    let mut attribute = |name: &str, member: &Val| {
        let out = attributes.begin(name).map_err(|refusal| converter.js.throw(refusal))?;
        out.map_or(Ok(()), |out| writer.write(out, member, name, 2))
    };
    if let Some(known) = converter.outgoing.of(value) {
        return known.fields.iter().try_for_each(|(key, name)| match writer.resolve(value.get(key)?)? {
            member if member.kind() == Kind::Undefined => Ok(()),
            member => attribute(name, &member),
        });
    }
    let value = writer.resolve(value.clone())?;
    if value.is_nullish() {
        return Ok(());
    }
    if !matches!(converter.builtin(&value), Some(Builtin::Object | Builtin::Map)) {
        return Err(converter
            .js
            .throw("the attributes of a published event must be an object, like { speed: 5 }"));
    }
    converter.outgoing.learn(converter, &value)?;
    writer.for_each_member(&value, &mut attribute)
}

/// The JSON of a request to a service.
pub(crate) fn write_request(converter: &Converter, value: &Val) -> Result<String, Thrown> {
    let (writer, mut out) = (Writer(converter), Vec::new());
    writer.write(&mut out, &writer.resolve(value.clone())?, "", 1)?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}

struct KnownObject {
    shape: Shape,
    fields: Vec<(Atom, String)>,
}

/// The first few kinds of plain object that an eventlet publishes.
#[derive(Default)]
pub(crate) struct Outgoing {
    known: RefCell<Vec<Rc<KnownObject>>>,
    lessons: Cell<usize>,
}

impl Outgoing {
    #[inline]
    fn of(&self, object: &Val) -> Option<Rc<KnownObject>> {
        self.known.borrow().iter().find(|known| known.shape.fits(object)).cloned()
    }

    fn learn(&self, converter: &Converter, object: &Val) -> Result<(), Thrown> {
        if self.lessons.replace(self.lessons.get().saturating_add(1)) >= MAX_LESSONS {
            return Ok(());
        }
        let keys = object.keys()?.to_vec();
        if keys.len() <= MAX_SHAPE_FIELDS && keys.iter().all(|key| key.id() != converter.to_json.id()) {
            let shape = Shape::new(converter.js, converter.prototype_of(Builtin::Object), &keys)?;
            let fields = keys
                .into_iter()
                .map(|key| key.to_text().map(|name| (key, name)))
                .collect::<Result<_, _>>()?;
            self.known.borrow_mut().extend(shape.map(|shape| Rc::new(KnownObject { shape, fields })));
        }
        Ok(())
    }
}

struct Writer<'a>(&'a Converter);

type Visit<'a> = &'a mut dyn FnMut(&str, &Val) -> Result<(), Thrown>;

impl Writer<'_> {
    /// Applies `toJSON`, which is how a `Date` becomes text.
    #[inline]
    fn resolve(&self, value: Val) -> Result<Val, Thrown> {
        if value.kind() != Kind::Object {
            return Ok(value);
        }
        let to_json = value.get(&self.0.to_json)?;
        if to_json.is_function() { to_json.call(&value, []) } else { Ok(value) }
    }

    /// Visits the members of an object or a `Map`, but for those that are `undefined`.
    fn for_each_member(&self, object: &Val, visit: Visit<'_>) -> Result<(), Thrown> {
        let mut member = |name: &Val, value: Val| {
            let value = self.resolve(value)?;
            if value.kind() == Kind::Undefined { Ok(()) } else { name.with_str(|name| visit(name, &value))? }
        };
        if self.0.builtin(object) != Some(Builtin::Map) {
            return object.keys()?.try_for_each(0, |key| member(&key.to_value()?, object.get(key)?));
        }
        self.0.help("listMap", object)?.items()?.chunks_exact(2).try_for_each(|entry| {
            let name = self.resolve(entry[0].clone())?;
            if name.kind() == Kind::Object {
                return Err(self
                    .0
                    .js
                    .throw("cannot publish a Map whose keys are objects; publish [...map] instead"));
            }
            member(&name, entry[1].clone())
        })
    }

    /// `attribute` is the top-level name, for messages. A request has none.
    fn write(&self, out: &mut Vec<u8>, value: &Val, attribute: &str, depth: usize) -> Result<(), Thrown> {
        let js = self.0.js;
        let refuse = |what: &str| match attribute {
            "" => Err(js.throw(format!("cannot write this as JSON: it holds {what}"))),
            _ => Err(js.throw(format!("cannot publish `{attribute}`: it holds {what}"))),
        };
        if out.len() > MAX_RECORD_BYTES {
            return Err(js.throw(Refusal::event_too_large()));
        }
        match value.kind() {
            Kind::Undefined | Kind::Null => out.extend_from_slice(b"null"),
            Kind::Int(int) => json::write_number(out, Number::Int(int.into())),
            Kind::Float(float) => json::write_number(out, Number::Float(float)),
            Kind::Bool(_) | Kind::BigInt => value.with_bytes(|text| out.extend_from_slice(text))?,
            Kind::String => value.with_str(|text| json::write_text(out, text))?,
            Kind::Object if depth > MAX_DEPTH => {
                return refuse(&format!("itself, or nests deeper than {MAX_DEPTH} levels"));
            }
            Kind::Object | Kind::Symbol => match self.0.builtin(value) {
                Some(Builtin::Array) => self.write_array(out, value, attribute, depth)?,
                Some(Builtin::Set) => {
                    self.write_array(out, &self.0.help("listSet", value)?, attribute, depth)?
                }
                Some(Builtin::Object | Builtin::Map) => {
                    out.push(b'{');
                    self.for_each_member(value, &mut |name, member| {
                        json::write_text(out, name);
                        out.push(b':');
                        self.write(out, member, attribute, depth + 1)?;
                        out.push(b',');
                        Ok(())
                    })?;
                    json::close(out, b'}');
                }
                Some(Builtin::Date) | None => return refuse(&self.0.describe(value)),
            },
        }
        Ok(())
    }

    fn write_array(
        &self,
        out: &mut Vec<u8>,
        array: &Val,
        attribute: &str,
        depth: usize,
    ) -> Result<(), Thrown> {
        out.push(b'[');
        for index in 0..array.length()? {
            self.write(out, &self.resolve(array.item(index)?)?, attribute, depth + 1)?;
            out.push(b',');
        }
        json::close(out, b']');
        Ok(())
    }
}
