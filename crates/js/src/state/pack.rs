//! Checks that state can be stored, and packs it.

use eventlets_model::{MAX_DEPTH, excerpt};
use hashbrown::HashMap;

use super::{END_OF_FIELDS, Form, MAX_NAMES, Names, SPELLED_OUT, tag};
use crate::convert::{Builtin, Converter};
use crate::quickjs::{Atom, Kind, Thrown, Val};

/// Listing the keys of a longer array is too slow to look for named properties.
const LONG_LIST: usize = 64;
/// A container of this weight is checked once, and from then on only by what is stored into it.
const HEAVY: usize = 128;

/// Containers that have been checked, by address. Holding them keeps the address theirs.
pub(crate) type Checked = HashMap<usize, Val>;

pub(crate) struct Unstorable {
    /// From the value outwards.
    steps: Vec<String>,
    /// `None` if QuickJS itself failed, and has an exception pending.
    pub cause: Option<String>,
}

impl Unstorable {
    fn new(cause: impl Into<String>) -> Box<Self> {
        Box::new(Self { steps: Vec::new(), cause: Some(cause.into()) })
    }

    fn within(mut self: Box<Self>, step: String) -> Box<Self> {
        self.steps.push(step);
        self
    }

    fn within_field(self: Box<Self>, key: &Atom) -> Box<Self> {
        self.within(format!(".{}", key.to_text().unwrap_or_default()))
    }

    pub fn field(&self) -> String {
        let path: String = self.steps.iter().rev().take(12).map(String::as_str).collect();
        format!("this{}", excerpt(&path))
    }

    /// The instance's own field that holds it.
    pub fn member(&self) -> &str {
        self.steps.last().map_or("", |step| step.trim_start_matches('.'))
    }
}

impl From<Thrown> for Box<Unstorable> {
    fn from(_: Thrown) -> Self {
        Box::new(Unstorable { steps: Vec::new(), cause: None })
    }
}

type Packed = Result<(), Box<Unstorable>>;

/// Reusable buffers, and the result of the last packing.
#[derive(Default)]
pub(crate) struct Packer {
    pub names: Names,
    pub bytes: Vec<u8>,
    /// About how long packing takes, in values. Unlike the bytes, it depends on the state alone.
    pub weight: usize,
    /// Whether the state holds a frozen object, which unpacking would turn into its own copy.
    pub holds_frozen: bool,
    /// The heavy containers in the state.
    pub heavy: Checked,
    /// By address, each object's number; `None` while it is being packed.
    seen: HashMap<usize, Option<u32>>,
    completed: u32,
}

impl Packer {
    #[inline]
    pub fn pack(&mut self, converter: &Converter, state: &Val, limit_bytes: usize) -> Packed {
        if !self.heavy.is_empty() {
            self.heavy.clear();
        }
        Walk { packer: self, converter, limit_bytes, is_probe: false, root: state.address() }.run(state)
    }

    /// Whether these values could be in `state` as they are. It skips, and adds to, `checked`.
    pub fn admits(
        &mut self,
        converter: &Converter,
        state: &Val,
        values: &[Val],
        checked: &mut Checked,
    ) -> bool {
        std::mem::swap(&mut self.heavy, checked);
        self.reset();
        let root = state.address();
        let mut walk = Walk { packer: self, converter, limit_bytes: usize::MAX, is_probe: true, root };
        let result = values.iter().try_for_each(|value| walk.value(value, 0));
        if result.as_ref().is_err_and(|error| error.cause.is_none()) {
            converter.js.catch(Thrown);
        }
        self.seen.clear();
        std::mem::swap(&mut self.heavy, checked);
        result.is_ok() && !self.holds_frozen
    }

    #[inline]
    fn reset(&mut self) {
        self.bytes.clear();
        (self.weight, self.holds_frozen, self.completed) = (0, false, 0);
    }
}

struct Walk<'a> {
    packer: &'a mut Packer,
    converter: &'a Converter,
    limit_bytes: usize,
    is_probe: bool,
    root: usize,
}

impl Walk<'_> {
    #[inline]
    fn run(mut self, state: &Val) -> Packed {
        self.packer.reset();
        let result = match &self.packer.names.form_of(state) {
            Some(form) => self.known_fields(state, form),
            None if self.converter.builtin(state) == Some(Builtin::Object) => self.fields(state, 0),
            None => Err(Unstorable::new("an eventlet cannot extend a built-in class; keep that in a field")),
        };
        if !self.packer.seen.is_empty() {
            self.packer.seen.clear();
            self.packer.seen.shrink_to(64);
        }
        result
    }

    #[inline]
    fn known_fields(&mut self, state: &Val, form: &Form) -> Packed {
        for (index, key) in &form.fields {
            self.put(index.to_le_bytes());
            self.packer.weight += 1;
            self.value(&state.get(key)?, 0).map_err(|error| error.within_field(key))?;
        }
        self.put(END_OF_FIELDS.to_le_bytes());
        Ok(())
    }

    #[inline]
    fn fields(&mut self, object: &Val, depth: usize) -> Packed {
        object
            .all_keys()?
            .try_for_each(0, |key| self.field(object, key, depth).map_err(|error| error.within_field(key)))?;
        self.put(END_OF_FIELDS.to_le_bytes());
        Ok(())
    }

    #[inline]
    fn field(&mut self, object: &Val, key: &Atom, depth: usize) -> Packed {
        let index = match self.packer.names.by_id.get(&key.id()).copied() {
            Some(index) => index,
            None => match self.new_name(key, depth)? {
                Some(index) => index,
                None => return Ok(()),
            },
        };
        self.put(index.to_le_bytes());
        if index == SPELLED_OUT {
            self.text(&key.to_value()?)?;
        }
        self.packer.weight += 1;
        self.value(&object.own_data(key)?.ok_or_else(|| Unstorable::new("it is a getter or setter"))?, depth)
    }

    /// Numbers a name that is not in the table. `None` for one that has no value to write.
    fn new_name(&mut self, key: &Atom, depth: usize) -> Result<Option<u16>, Box<Unstorable>> {
        let (names, name) = (&mut self.packer.names, key.to_value()?);
        if name.kind() != Kind::String {
            if depth == 0 && names.brands.iter().any(|brand| brand.id() == key.id()) {
                return Ok(None);
            }
            return match key.to_text()?.as_str() {
                "<brand>" if depth == 0 => {
                    names.brands.push(key.clone());
                    Ok(None)
                }
                name if name.starts_with('#') => {
                    Err(Unstorable::new("it is a private field; use an ordinary one"))
                }
                _ => Err(Unstorable::new("its name is a symbol")),
            };
        }
        if names.atoms.len() == MAX_NAMES || name.length()? > 64 {
            return Ok(Some(SPELLED_OUT));
        }
        let index = names.atoms.len() as u16;
        names.texts.push(name.with_bytes(<[u8]>::to_vec)?);
        names.atoms.push(key.clone());
        names.by_id.insert(key.id(), index);
        Ok(Some(index))
    }

    #[inline]
    fn value(&mut self, value: &Val, depth: usize) -> Packed {
        self.packer.weight += 1;
        match value.kind() {
            Kind::Undefined => self.put([tag::UNDEFINED]),
            Kind::Null => self.put([tag::NULL]),
            Kind::Bool(flag) => self.put([if flag { tag::TRUE } else { tag::FALSE }]),
            Kind::Int(int) => self.tagged(tag::INT, int.to_le_bytes()),
            Kind::Float(float) => self.tagged(tag::FLOAT, float.to_le_bytes()),
            Kind::BigInt | Kind::String if self.is_probe => {}
            Kind::BigInt => {
                self.put([tag::BIG_INT]);
                self.text(value)?;
            }
            Kind::String => {
                // A concatenation takes no memory until it is read, so its length is checked first.
                let length = value.length()?;
                self.make_room(length)?;
                self.packer.weight += length / 32;
                self.put([tag::STRING]);
                self.text(value)?;
            }
            Kind::Symbol => return Err(self.unsupported(value)),
            Kind::Object => self.object(value, depth + 1)?,
        }
        Ok(())
    }

    fn object(&mut self, object: &Val, depth: usize) -> Packed {
        self.make_room(0)?;
        let address = object.address();
        match self.packer.seen.get(&address) {
            Some(&Some(number)) => {
                self.tagged(tag::AGAIN, number.to_le_bytes());
                return Ok(());
            }
            None if address != self.root => {}
            _ => return Err(Unstorable::new("it refers to an object that contains it")),
        }
        if depth > MAX_DEPTH {
            return Err(Unstorable::new(format!("it nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        let builtin = self.converter.builtin(object).ok_or_else(|| self.unsupported(object))?;
        let prototype = object.prototype()?;
        let is_bare = builtin == Builtin::Object && prototype.is_nullish();
        if !is_bare && prototype.address() != self.converter.prototype_of(builtin).address() {
            return Err(self.unsupported(object));
        }
        if self.is_probe && self.packer.heavy.contains_key(&address) {
            return Ok(());
        }
        let weight_before = self.packer.weight;
        self.packer.weight += 2;
        self.packer.holds_frozen |= !object.is_extensible()?;
        self.packer.seen.insert(address, None);
        match builtin {
            Builtin::Object => {
                self.put([if is_bare { tag::BARE_OBJECT } else { tag::OBJECT }]);
                self.fields(object, depth)?;
            }
            Builtin::Date => self.tagged(tag::DATE, self.converter.time_of(object)?.to_le_bytes()),
            Builtin::Array => self.list(tag::ARRAY, object, object, depth)?,
            Builtin::Map => self.list(tag::MAP, object, &self.converter.help("listMap", object)?, depth)?,
            Builtin::Set => self.list(tag::SET, object, &self.converter.help("listSet", object)?, depth)?,
        }
        self.packer.seen.insert(address, Some(self.packer.completed));
        self.packer.completed += 1;
        if self.packer.weight - weight_before > HEAVY {
            self.packer.heavy.insert(address, object.clone());
        }
        Ok(())
    }

    /// Writes `items`, which are the contents of `container`.
    fn list(&mut self, tag: u8, container: &Val, items: &Val, depth: usize) -> Packed {
        let length = items.length()?;
        self.make_room(length)?;
        let own_keys = if tag == tag::ARRAY { length } else { 0 };
        if length <= LONG_LIST && container.keys()?.len() > own_keys {
            return Err(Unstorable::new("it is an array, Map or Set that also has named properties"));
        }
        self.tagged(tag, (length as u32).to_le_bytes());
        (0..length).try_for_each(|index| {
            self.value(&items.item(index)?, depth).map_err(|error| {
                let key =
                    || items.item(index & !1).ok().filter(|key| key.kind() != Kind::Object)?.to_text().ok();
                error.within(if tag == tag::MAP {
                    format!(".get({})", key().unwrap_or_default())
                } else {
                    format!("[{index}]")
                })
            })
        })
    }

    fn make_room(&self, bytes: usize) -> Packed {
        if self.packer.bytes.len().saturating_add(bytes) <= self.limit_bytes {
            return Ok(());
        }
        Err(Unstorable::new(format!(
            "the state is larger than the limit of {} MiB (--hook-memory)",
            self.limit_bytes >> 20
        )))
    }

    fn unsupported(&self, value: &Val) -> Box<Unstorable> {
        let what = self.converter.describe(value);
        Unstorable::new(format!("it is {what}, and state holds only JSON values, Date, BigInt, Map and Set"))
    }

    fn text(&mut self, value: &Val) -> Result<(), Thrown> {
        value.with_bytes(|text| {
            self.put((text.len() as u32).to_le_bytes());
            self.packer.bytes.extend_from_slice(text);
        })
    }

    #[inline]
    fn tagged<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) {
        self.put([tag]);
        self.put(bytes);
    }

    #[inline]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.packer.bytes.extend_from_slice(&bytes);
    }
}
