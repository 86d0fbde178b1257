//! An instance's fields as bytes.
//!
//! Packing is how state is checked, how it is undone, and how small state is kept between hooks.
//! The bytes refer to this process's table of names. With those spelled out they are the stored form.

mod pack;
mod stored;
mod unpack;

use std::rc::Rc;

use hashbrown::HashMap;

pub(crate) use pack::{Checked, Packer, Unstorable};
pub(crate) use stored::{open, show, store};
pub(crate) use unpack::{refill, unpack};

use crate::quickjs::{Atom, Js, Thrown, Val};
use crate::shape::{MAX_LESSONS, MAX_SHAPE_FIELDS, Shape};

mod tag {
    pub const UNDEFINED: u8 = 0;
    pub const NULL: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const TRUE: u8 = 3;
    pub const INT: u8 = 4;
    pub const FLOAT: u8 = 5;
    pub const BIG_INT: u8 = 6;
    pub const STRING: u8 = 7;
    /// An object that came before, by the order in which objects were completed.
    pub const AGAIN: u8 = 8;
    pub const OBJECT: u8 = 9;
    pub const BARE_OBJECT: u8 = 10;
    pub const ARRAY: u8 = 11;
    pub const DATE: u8 = 12;
    pub const MAP: u8 = 13;
    pub const SET: u8 = 14;
}

/// Fields are written as a name and a value, until this name.
const END_OF_FIELDS: u16 = u16::MAX;
/// A name that the table had no room for follows as text.
const SPELLED_OUT: u16 = u16::MAX - 1;
const MAX_NAMES: usize = 4096;

/// The field names of one eventlet's states.
#[derive(Default)]
pub(crate) struct Names {
    atoms: Vec<Atom>,
    texts: Vec<Vec<u8>>,
    by_id: HashMap<u32, u16>,
    /// The hidden fields by which QuickJS lets an instance call its class's private methods.
    brands: Vec<Atom>,
    forms: Vec<Rc<Form>>,
    lessons: usize,
}

/// A set of own fields that instances have.
pub(crate) struct Form {
    pub shape: Shape,
    fields: Vec<(u16, Atom)>,
}

impl Names {
    #[inline]
    pub fn form_of(&self, state: &Val) -> Option<Rc<Form>> {
        self.forms.iter().find(|form| form.shape.fits(state)).cloned()
    }

    /// Takes the fields of an instance that has just been packed as typical.
    #[cold]
    pub fn learn_form(&mut self, js: Js, prototype: &Val, state: &Val) -> Result<(), Thrown> {
        if self.lessons == MAX_LESSONS {
            return Ok(());
        }
        self.lessons += 1;
        let keys = state.all_keys()?.to_vec();
        let numbered = |key: &Atom| Some((*self.by_id.get(&key.id())?, key.clone()));
        let fields: Vec<_> = keys.iter().filter_map(numbered).collect();
        if fields.len() + self.brands.len() == keys.len() && keys.len() <= MAX_SHAPE_FIELDS {
            self.forms.extend(Shape::new(js, prototype, &keys)?.map(|shape| Rc::new(Form { shape, fields })));
        }
        Ok(())
    }
}
