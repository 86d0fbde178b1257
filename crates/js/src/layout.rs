//! Remembers the field names of recent events, so that objects like them are built quickly.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use eventlets_model::{Fields, Path};

use crate::quickjs::{Atom, Js, Thrown, Val};

const MAX_LAYOUTS: usize = 32;
const MAX_FIELDS: usize = 64;
/// Once there are that many, one miss in this many replaces one, so that irregular input pays little.
const MISSES_PER_LESSON: usize = 256;

pub(crate) struct Layout {
    names: Vec<Path>,
    pub atoms: Vec<Atom>,
    _anchors: Vec<Val>,
}

/// An object for each prefix of `names`. QuickJS shares a hidden class only while an object has it:
/// without these it would build and free one for each field of each object.
pub(crate) fn anchors(js: Js, prototype: &Val, names: &[Atom]) -> Result<Vec<Val>, Thrown> {
    let anchor = |len: usize| {
        let object = js.object_with_prototype(prototype)?;
        names[..len].iter().try_for_each(|name| object.define(name, js.undefined()))?;
        Ok(object)
    };
    (0..=names.len().min(MAX_FIELDS)).map(anchor).collect()
}

#[derive(Default)]
pub(crate) struct Layouts {
    known: RefCell<Vec<Rc<Layout>>>,
    misses: Cell<usize>,
}

impl Layouts {
    #[inline]
    pub fn of(&self, js: Js, fields: Fields<'_>) -> Result<Option<Rc<Layout>>, Thrown> {
        let fits = |layout: &&Rc<Layout>| {
            layout.names.len() == fields.iter().len()
                && fields.iter().zip(&layout.names).all(|(field, name)| field.is_at(name))
        };
        let known = self.known.borrow().iter().find(fits).cloned();
        if known.is_some() { Ok(known) } else { self.learn(js, fields) }
    }

    #[cold]
    fn learn(&self, js: Js, fields: Fields<'_>) -> Result<Option<Rc<Layout>>, Thrown> {
        let (mut known, misses) = (self.known.borrow_mut(), self.misses.replace(self.misses.get() + 1));
        let is_modest =
            fields.iter().len() <= MAX_FIELDS && fields.iter().all(|field| field.name().len() <= 256);
        if !is_modest || (known.len() == MAX_LAYOUTS && !misses.is_multiple_of(MISSES_PER_LESSON)) {
            return Ok(None);
        }
        let atoms = fields.iter().map(|field| js.atom(field.name())).collect::<Result<Vec<_>, _>>()?;
        let names = fields.iter().map(|field| Path::new(&[field.name()])).collect();
        let layout =
            Rc::new(Layout { names, _anchors: anchors(js, &js.object()?.prototype()?, &atoms)?, atoms });
        known.truncate(MAX_LAYOUTS - 1);
        known.insert(0, layout.clone());
        Ok(Some(layout))
    }
}
