//! Recognises objects that have the same fields, without listing them.

use crate::quickjs::{Atom, Js, Thrown, Val};

pub(crate) const MAX_SHAPE_FIELDS: usize = 64;
/// How many kinds of state, or of published object, are worth remembering.
pub(crate) const MAX_LESSONS: usize = 32;

/// Objects with one prototype and these plain fields, in this order.
pub(crate) struct Shape {
    /// An object for each prefix of the fields. QuickJS shares a shape only while an object has it,
    /// and would otherwise build and free one for each field of each object.
    _anchors: Vec<Val>,
    id: usize,
}

impl Shape {
    /// `None` if this build of QuickJS lays its objects out in another way.
    pub fn new(js: Js, prototype: &Val, names: &[Atom]) -> Result<Option<Self>, Thrown> {
        let anchors = (0..=names.len())
            .map(|len| object(js, prototype, &names[..len]))
            .collect::<Result<Vec<_>, _>>()?;
        let id = anchors[names.len()].shape();
        Ok(Self::is_readable(js)?.then_some(Self { _anchors: anchors, id }))
    }

    fn is_readable(js: Js) -> Result<bool, Thrown> {
        let names = [js.atom("a")?, js.atom("b")?];
        let [one, same, other] = [0, 0, 1].map(|name| object(js, &js.null(), &names[name..=name]));
        let (one, same, other) = (one?, same?, other?);
        Ok(one.shape() == same.shape() && one.shape() != other.shape())
    }

    #[inline]
    pub fn fits(&self, object: &Val) -> bool {
        object.shape() == self.id
    }

    /// Whether new values would make it like a new object.
    #[inline]
    pub fn can_refill(&self, object: &Val) -> bool {
        self.fits(object) && matches!(object.is_extensible(), Ok(true))
    }
}

fn object(js: Js, prototype: &Val, names: &[Atom]) -> Result<Val, Thrown> {
    let object = js.object_with_prototype(prototype)?;
    names.iter().try_for_each(|name| object.define(name, js.undefined()))?;
    Ok(object)
}
