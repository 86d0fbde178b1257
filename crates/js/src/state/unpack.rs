//! Rebuilds an instance from what the packer wrote.

use super::{END_OF_FIELDS, Form, Names, SPELLED_OUT, tag};
use crate::convert::Converter;
use crate::quickjs::{Thrown, Val};

/// `prototype` is that of the eventlet's class.
#[inline]
pub(crate) fn unpack(
    converter: &Converter,
    names: &Names,
    prototype: &Val,
    bytes: &[u8],
) -> Result<Val, Thrown> {
    let state = converter.js.object_with_prototype(prototype)?;
    names.brands.iter().try_for_each(|brand| state.define(brand, converter.js.undefined()))?;
    Reader { converter, names, bytes, objects: Vec::new() }.fields(state)
}

/// Fills an object of this form. `false` if the state has other fields.
#[inline]
pub(crate) fn refill(
    converter: &Converter,
    names: &Names,
    object: &Val,
    form: &Form,
    bytes: &[u8],
) -> Result<bool, Thrown> {
    let mut reader = Reader { converter, names, bytes, objects: Vec::new() };
    for (index, key) in &form.fields {
        if u16::from_le_bytes(reader.take()) != *index {
            return Ok(false);
        }
        object.set(key, reader.value()?)?;
    }
    Ok(u16::from_le_bytes(reader.take()) == END_OF_FIELDS)
}

struct Reader<'a> {
    converter: &'a Converter,
    names: &'a Names,
    bytes: &'a [u8],
    objects: Vec<Val>,
}

impl<'a> Reader<'a> {
    #[inline]
    fn fields(&mut self, object: Val) -> Result<Val, Thrown> {
        loop {
            match u16::from_le_bytes(self.take()) {
                END_OF_FIELDS => return Ok(object),
                SPELLED_OUT => object.define(&self.converter.js.atom(self.text())?, self.value()?)?,
                index => object.define(&self.names.atoms[usize::from(index)], self.value()?)?,
            }
        }
    }

    #[inline]
    fn value(&mut self) -> Result<Val, Thrown> {
        let js = self.converter.js;
        let [tag] = self.take();
        Ok(match tag {
            tag::UNDEFINED => js.undefined(),
            tag::NULL => js.null(),
            tag::FALSE | tag::TRUE => js.bool(tag == tag::TRUE),
            tag::INT => js.int(i32::from_le_bytes(self.take())),
            tag::FLOAT => js.float(f64::from_le_bytes(self.take())),
            tag::BIG_INT => self.converter.big_int(self.text())?,
            tag::STRING => js.string(self.text())?,
            tag::AGAIN => {
                let number = self.length();
                self.objects[number].clone()
            }
            _ => self.object(tag)?,
        })
    }

    fn object(&mut self, tag: u8) -> Result<Val, Thrown> {
        let Self { converter, .. } = *self;
        let js = converter.js;
        let object = match tag {
            tag::OBJECT => self.fields(js.object()?)?,
            tag::BARE_OBJECT => self.fields(js.object_with_prototype(&js.null())?)?,
            tag::DATE => js.date(f64::from_le_bytes(self.take()))?,
            tag::MAP => converter.help("makeMap", &self.list()?)?,
            tag::SET => converter.help("makeSet", &self.list()?)?,
            _ => self.list()?,
        };
        self.objects.push(object.clone());
        Ok(object)
    }

    fn list(&mut self) -> Result<Val, Thrown> {
        let length = self.length();
        self.converter.js.array((0..length).map(|_| self.value()))
    }

    fn text(&mut self) -> &'a [u8] {
        let length = self.length();
        self.split_off(length)
    }

    fn length(&mut self) -> usize {
        u32::from_le_bytes(self.take()) as usize
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let bytes = self.split_off(N);
        std::array::from_fn(|index| bytes[index])
    }

    #[inline]
    fn split_off(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.bytes.split_at(length);
        self.bytes = rest;
        taken
    }
}
