//! Borrowed views of the values in an event.

use std::fmt;

use crate::block::{Kind, Node, Span, TAGGED_BYTES, tag};
use crate::{Block, Number, json};

/// An attribute's value.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// The digits of an integer beyond `i64`.
    BigInt(&'a str),
    Float(f64),
    Text(&'a str),
    Array(Items<'a>),
    Object(Fields<'a>),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn as_number(self) -> Option<Number<'a>> {
        match self {
            Self::Int(int) => Some(Number::Int(int)),
            Self::Float(float) => Some(Number::Float(float)),
            Self::BigInt(digits) => Some(Number::Big(digits)),
            _ => None,
        }
    }

    #[inline]
    pub fn as_text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What to call this kind of value in a message.
    pub fn kind_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::BigInt(_) | Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

impl<'a> From<Number<'a>> for Value<'a> {
    #[inline]
    fn from(number: Number<'a>) -> Self {
        match number {
            Number::Int(int) => Self::Int(int),
            Number::Float(float) => Self::Float(float),
            Number::Big(digits) => Self::BigInt(digits),
        }
    }
}

/// Writes the value as JSON.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = Vec::new();
        json::write_value(&mut out, *self);
        f.write_str(&String::from_utf8_lossy(&out))
    }
}

/// A named value in an object.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    block: &'a Block,
    pub(crate) node: &'a Node,
}

impl<'a> Field<'a> {
    #[inline]
    pub fn name(self) -> &'a str {
        self.block.str(self.node.name)
    }

    #[inline(always)]
    pub fn value(self) -> Value<'a> {
        let Self { block, node } = self;
        let span = Span::from_bits(node.bits);
        match node.kind {
            Kind::Null => Value::Null,
            Kind::Bool => Value::Bool(node.bits != 0),
            Kind::Int => Value::Int(node.bits as i64),
            Kind::BigInt => Value::BigInt(block.str(span)),
            Kind::Float => Value::Float(f64::from_bits(node.bits)),
            Kind::Text => Value::Text(block.str(span)),
            Kind::Array => Value::Array(Items(Fields { block, span })),
            Kind::Object => Value::Object(Fields { block, span }),
        }
    }

    /// Whether it is called what the plain name `path` says.
    #[inline(always)]
    pub fn is_at(self, path: &Path) -> bool {
        self.is_named(&path.dotted, path.tag)
    }

    #[inline(always)]
    fn is_named(self, name: &str, name_tag: u64) -> bool {
        self.node.tag == name_tag && (name.len() <= TAGGED_BYTES || self.name() == name)
    }
}

/// The fields of an object, in source order. Of two with one name, the later counts.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub(crate) block: &'a Block,
    pub(crate) span: Span,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Field<'a>> + ExactSizeIterator {
        self.block.nodes[self.span.range()].iter().map(move |node| Field { block: self.block, node })
    }

    #[inline(always)]
    pub fn field(self, name: &str) -> Option<Field<'a>> {
        self.find(name, tag(name))
    }

    #[inline(always)]
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        Some(self.field(name)?.value())
    }

    #[inline(always)]
    fn find(self, name: &str, name_tag: u64) -> Option<Field<'a>> {
        // `rfind` is not always inlined.
        let mut fields = self.iter();
        loop {
            let field = fields.next_back()?;
            if field.is_named(name, name_tag) {
                return Some(field);
            }
        }
    }

    pub(crate) fn position(self, name: &str) -> Option<usize> {
        let name_tag = tag(name);
        self.iter().rposition(|field| field.is_named(name, name_tag))
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|field| (field.name(), field.value()))).finish()
    }
}

/// The items of an array.
#[derive(Clone, Copy)]
pub struct Items<'a>(pub(crate) Fields<'a>);

impl<'a> Items<'a> {
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator {
        self.0.iter().map(Field::value)
    }
}

impl fmt::Debug for Items<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// The name of an attribute, possibly in nested objects, prepared for look-up.
///
/// `a.b` is the field `b` of the object `a`, or else a field whose name is `a.b`, as the columns of
/// a flattened export are called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    dotted: Box<str>,
    tag: u64,
    /// Empty for a plain name.
    pub(crate) steps: Box<[Path]>,
}

impl Path {
    pub fn new<S: AsRef<str>>(steps: &[S]) -> Self {
        let names: Vec<&str> = steps.iter().map(AsRef::as_ref).collect();
        let dotted = names.join(".");
        let steps = if names.len() > 1 {
            names.iter().map(|name| Self::new(&[name])).collect()
        } else {
            Box::default()
        };
        Self { tag: tag(&dotted), dotted: dotted.into(), steps }
    }

    pub fn dotted(text: &str) -> Self {
        Self::new(&text.split('.').collect::<Vec<_>>())
    }

    pub fn as_str(&self) -> &str {
        &self.dotted
    }

    #[inline(always)]
    pub fn field<'a>(&self, fields: Fields<'a>) -> Option<Field<'a>> {
        if !self.steps.is_empty()
            && let Some(field) = self.nested(fields)
        {
            return Some(field);
        }
        fields.find(&self.dotted, self.tag)
    }

    #[inline(always)]
    pub fn get<'a>(&self, fields: Fields<'a>) -> Option<Value<'a>> {
        Some(self.field(fields)?.value())
    }

    /// Of the field that has all of it as its name.
    #[inline(always)]
    pub(crate) fn position(&self, fields: Fields<'_>) -> Option<usize> {
        fields.iter().rposition(|field| field.is_at(self))
    }

    fn nested<'a>(&self, mut fields: Fields<'a>) -> Option<Field<'a>> {
        let (last, parents) = self.steps.split_last()?;
        for parent in parents {
            let Value::Object(inner) = fields.find(&parent.dotted, parent.tag)?.value() else { return None };
            fields = inner;
        }
        fields.find(&last.dotted, last.tag)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dotted)
    }
}
