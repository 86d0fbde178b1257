//! Remembers the field names of recent events, so that objects like them are built quickly.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use eventlets_model::{Fields, Path};

use crate::quickjs::{Atom, Js, Thrown, Val};
use crate::shape::{MAX_SHAPE_FIELDS, Shape};

const MAX_LAYOUTS: usize = 32;
/// Once there are that many, one miss in this many replaces one, so that irregular input pays little.
const MISSES_PER_LESSON: usize = 256;

pub(crate) struct Layout {
    names: Vec<Path>,
    pub atoms: Vec<Atom>,
    shape: Option<Shape>,
    /// The object of an earlier event, to fill again.
    pub spare: Cell<Option<Val>>,
}

impl Layout {
    /// Keeps an object that nothing refers to any more, unless a hook changed what it consists of.
    #[inline]
    pub fn take_back(&self, object: Val) {
        if self.shape.as_ref().is_some_and(|shape| shape.can_refill(&object)) {
            self.spare.set(Some(object));
        }
    }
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
            fields.iter().len() <= MAX_SHAPE_FIELDS && fields.iter().all(|field| field.name().len() <= 256);
        if !is_modest || (known.len() == MAX_LAYOUTS && !misses.is_multiple_of(MISSES_PER_LESSON)) {
            return Ok(None);
        }
        let atoms = fields.iter().map(|field| js.atom(field.name())).collect::<Result<Vec<_>, _>>()?;
        let names = fields.iter().map(|field| Path::new(&[field.name()])).collect();
        let layout = Rc::new(Layout {
            names,
            shape: Shape::new(js, &js.object()?.prototype()?, &atoms)?,
            atoms,
            spare: Cell::new(None),
        });
        known.truncate(MAX_LAYOUTS - 1);
        known.insert(0, layout.clone());
        Ok(Some(layout))
    }
}
