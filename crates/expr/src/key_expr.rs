//! The instantiation expression: which instance an event belongs to.

use eventlets_model::key::MAX_KEY_PARTS;
use eventlets_model::{Event, KeyBuf, Number, Path, Value, xml};

use crate::xpath::XPath;
use crate::{Expr, Filter, Reference, SyntaxError, is_xpath, reference, selector};

/// Stands for null in a computed key.
pub const NULL_KEY: &str = "(null)";

#[derive(Clone, Debug)]
enum Part {
    Attribute(Path),
    XPath(XPath),
    /// No event lacks it: what is not a plain value is the key null.
    Computed(Expr),
}

impl Part {
    #[inline]
    fn with_value<T>(&self, event: Event<'_>, sink: impl FnOnce(Value<'_>) -> Option<T>) -> Option<T> {
        match self {
            Self::Attribute(path) => sink(path.get(event.fields())?),
            Self::Computed(expr) => match expr.value(event.fields()) {
                Value::Null | Value::Array(_) | Value::Object(_) => sink(Value::Text(NULL_KEY)),
                value => sink(value),
            },
            Self::XPath(xpath) => {
                let text = xpath.string(event.tree()?);
                let text = Some(xml::trim(&text)).filter(|text| !text.is_empty())?;
                sink(Number::infer(text).map_or(Value::Text(text), Value::from))
            }
        }
    }
}

/// The default has no parts, and gives every event the same key.
#[derive(Clone, Debug, Default)]
pub struct KeyExpr {
    parts: Vec<(String, Part)>,
    is_compound: bool,
    /// They come before the parts.
    cases: Vec<(Filter, KeyExpr)>,
}

impl KeyExpr {
    /// Starts a key whose value is a tuple, however many parts are added.
    pub fn compound() -> Self {
        Self { is_compound: true, ..Self::default() }
    }

    /// Parts that another language compiled, each with how to show it. There are at most [`MAX_KEY_PARTS`].
    pub fn computed(parts: Vec<(String, Expr)>) -> Self {
        Self {
            is_compound: parts.len() > 1,
            parts: parts.into_iter().map(|(text, expr)| (text, Part::Computed(expr))).collect(),
            cases: Vec::new(),
        }
    }

    /// Events that pass a filter have their key in another place, if they have one there. It is still called the same.
    pub fn with_cases(self, cases: Vec<(Filter, KeyExpr)>) -> Self {
        Self { cases, ..self }
    }

    #[inline(never)]
    fn key_by_case(&self, event: Event<'_>) -> Option<KeyBuf> {
        self.cases.iter().filter(|(filter, _)| filter.matches(event)).find_map(|(_, key)| key.key_of(event))
    }

    /// Adds an attribute or an XPath. Unlike in a selector, an odd name needs no back quotes.
    pub fn push(&mut self, text: &str) -> Result<(), SyntaxError> {
        if self.parts.len() == MAX_KEY_PARTS {
            return Err(SyntaxError::new(0, format!("a key has at most {MAX_KEY_PARTS} parts")));
        }
        let part = if is_xpath(text) {
            Part::XPath(XPath::parse(text)?)
        } else if text.contains('`') || text.trim().is_empty() {
            Part::Attribute(selector::parse_path(text)?)
        } else {
            Part::Attribute(Path::dotted(text.trim()))
        };
        self.parts.push((text.to_owned(), part));
        self.is_compound |= self.parts.len() > 1;
        Ok(())
    }

    /// `None` if a part is absent, null, an array or an object.
    #[inline(always)]
    pub fn key_of(&self, event: Event<'_>) -> Option<KeyBuf> {
        match &self.parts[..] {
            [(_, Part::Attribute(path))] if !self.is_compound && self.cases.is_empty() => {
                KeyBuf::single(path.get(event.fields())?)
            }
            _ => self.any_key_of(event),
        }
    }

    #[inline(never)]
    fn any_key_of(&self, event: Event<'_>) -> Option<KeyBuf> {
        if !self.cases.is_empty()
            && let Some(key) = self.key_by_case(event)
        {
            return Some(key);
        }
        match &self.parts[..] {
            [] => Some(KeyBuf::default()),
            [(_, only)] if !self.is_compound => only.with_value(event, KeyBuf::single),
            parts => {
                let mut key = KeyBuf::compound();
                parts.iter().try_for_each(|(_, part)| part.with_value(event, |value| key.push(value)))?;
                Some(key)
            }
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(text, _)| text.as_str())
    }

    pub fn is_compound(&self) -> bool {
        self.is_compound
    }

    pub fn is_xpath(&self) -> bool {
        self.parts.iter().any(|(_, part)| matches!(part, Part::XPath(_)))
    }

    /// The attributes that the key reads.
    pub fn references(&self) -> Vec<Reference> {
        let of_part = |(_, part): &(String, Part)| match part {
            Part::Attribute(path) => vec![Reference::attribute(path)],
            Part::Computed(_) => Vec::new(),
            Part::XPath(xpath) => reference::in_xpath(xpath),
        };
        let of_cases = self.cases.iter().flat_map(|(filter, key)| [filter.references(), key.references()]);
        self.parts.iter().map(of_part).chain(of_cases).flatten().collect()
    }
}
