//! Of an XML Schema, what it takes to write and read an element: its children's order, namespaces, repeats and kinds.

use std::collections::HashMap;

use eventlets_markup::xml::{self, Element};
use serde::{Deserialize, Serialize};

const XSD: &str = "http://www.w3.org/2001/XMLSchema";
const MAX_DEPTH: usize = 64;
/// Groups and bases can multiply.
const MAX_STEPS: usize = 500_000;
const NUMBERS: [&str; 16] = [
    "decimal",
    "float",
    "double",
    "integer",
    "long",
    "int",
    "short",
    "byte",
    "nonNegativeInteger",
    "positiveInteger",
    "nonPositiveInteger",
    "negativeInteger",
    "unsignedLong",
    "unsignedInt",
    "unsignedShort",
    "unsignedByte",
];

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Text,
    Number,
    Boolean,
    /// Its index among the types.
    Complex(usize),
    #[default]
    Any,
}

/// An element or an attribute.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Shape {
    pub name: String,
    /// Empty for none.
    pub namespace: String,
    pub kind: Kind,
    pub is_repeated: bool,
    pub is_attribute: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Complex {
    pub parts: Vec<Shape>,
    /// That of its text, if it has attributes and no children.
    pub text: Option<Kind>,
    pub is_open: bool,
}

type Name<'a> = (&'a str, &'a str);

/// The namespace and the local part of the name in an attribute.
pub(super) fn name_in<'a>(element: Element<'a, '_>, attribute: &str) -> Option<Name<'a>> {
    let text = xml::attribute(element, attribute)?;
    let (prefix, local) = text.split_once(':').map_or((None, text), |(prefix, local)| (Some(prefix), local));
    Some((element.lookup_namespace_uri(prefix).unwrap_or_default(), local))
}

pub(super) struct Schemas<'a, 'i> {
    /// By the name of their tag, and their own.
    globals: HashMap<(&'a str, Name<'a>), Element<'a, 'i>>,
    /// By the place of their definition.
    known: HashMap<usize, usize>,
    pending: Vec<(Element<'a, 'i>, usize)>,
    steps: usize,
    pub types: Vec<Complex>,
}

fn schema_of<'a, 'i>(element: Element<'a, 'i>) -> Element<'a, 'i> {
    element.ancestors().find(|it| it.has_tag_name((XSD, "schema"))).unwrap_or(element)
}

fn repeats(element: Element<'_, '_>) -> bool {
    xml::attribute(element, "maxOccurs").is_some_and(|most| !["0", "1"].contains(&most))
}

impl<'a, 'i> Schemas<'a, 'i> {
    pub fn of(definitions: Element<'a, 'i>) -> Self {
        let schemas = xml::children(definitions, "types").flat_map(|types| xml::children(types, "schema"));
        let named = |it: Element<'a, 'i>| {
            let namespace = xml::attribute(schema_of(it), "targetNamespace").unwrap_or_default();
            Some(((it.tag_name().name(), (namespace, xml::attribute(it, "name")?)), it))
        };
        let globals = schemas.flat_map(|schema| schema.children()).filter_map(named).collect();
        Self { globals, known: HashMap::new(), pending: Vec::new(), steps: 0, types: Vec::new() }
    }

    fn global(&self, tag: &'a str, name: Name<'a>) -> Result<Element<'a, 'i>, String> {
        self.globals.get(&(tag, name)).copied().ok_or_else(|| {
            format!(
                "it has no {tag} {{{}}}{}. Imports are not fetched: put all schemas into the one file",
                name.0, name.1
            )
        })
    }

    pub fn element(&mut self, name: Name<'a>) -> Result<Shape, String> {
        self.shape(self.global("element", name)?, 0)
    }

    pub fn kind(&mut self, name: Name<'a>, depth: usize) -> Result<Kind, String> {
        match name {
            (XSD, "boolean") => Ok(Kind::Boolean),
            (XSD, "anyType") => Ok(Kind::Any),
            (XSD, local) => Ok(if NUMBERS.contains(&local) { Kind::Number } else { Kind::Text }),
            _ => self.defined(
                self.global("simpleType", name).or_else(|_| self.global("complexType", name))?,
                depth,
            ),
        }
    }

    /// A complex type is only noted, as types may hold themselves.
    fn defined(&mut self, definition: Element<'a, 'i>, depth: usize) -> Result<Kind, String> {
        if definition.tag_name().name() == "simpleType" {
            let base = xml::child(definition, "restriction")
                .and_then(|it| name_in(it, "base"))
                .filter(|_| depth < MAX_DEPTH);
            return base.map_or(Ok(Kind::Text), |base| self.kind(base, depth + 1));
        }
        let index = *self.known.entry(definition.range().start).or_insert_with(|| {
            self.pending.push((definition, self.types.len()));
            self.types.push(Complex::default());
            self.types.len() - 1
        });
        Ok(Kind::Complex(index))
    }

    fn shape(&mut self, declaration: Element<'a, 'i>, depth: usize) -> Result<Shape, String> {
        let (tag, schema) = (declaration.tag_name().name(), schema_of(declaration));
        let (is_attribute, is_repeated) = (tag == "attribute", repeats(declaration));
        if let Some(name) = name_in(declaration, "ref").filter(|_| depth < MAX_DEPTH) {
            return match self.global(tag, name) {
                Ok(global) => Ok(Shape { is_repeated, ..self.shape(global, depth + 1)? }),
                // Such as `xml:lang`, or the schema in a DataSet of .NET.
                Err(_) if is_attribute || name.0 == XSD => Ok(Shape {
                    name: name.1.to_owned(),
                    namespace: name.0.to_owned(),
                    kind: Kind::Any,
                    is_repeated,
                    is_attribute,
                }),
                Err(cause) => Err(cause),
            };
        }
        let form = xml::attribute(declaration, "form")
            .or_else(|| xml::attribute(schema, &format!("{tag}FormDefault")));
        let is_qualified = form == Some("qualified") || declaration.parent() == Some(schema);
        let inline = xml::child(declaration, "complexType").or_else(|| xml::child(declaration, "simpleType"));
        Ok(Shape {
            name: checked(xml::attribute(declaration, "name").unwrap_or_default())?,
            namespace: xml::attribute(schema, "targetNamespace")
                .filter(|_| is_qualified)
                .unwrap_or_default()
                .to_owned(),
            kind: match (name_in(declaration, "type"), inline) {
                (Some(name), _) => self.kind(name, depth)?,
                (_, Some(definition)) => self.defined(definition, depth)?,
                _ => Kind::Any,
            },
            is_repeated,
            is_attribute,
        })
    }

    fn gather(
        &mut self,
        parent: Element<'a, 'i>,
        is_repeated: bool,
        depth: usize,
        into: &mut Complex,
    ) -> Result<(), String> {
        for child in parent.children().filter(Element::is_element) {
            self.steps += 1;
            if depth > MAX_DEPTH || self.steps > MAX_STEPS {
                return Err("its schema is too large, or its types derive from themselves".to_owned());
            }
            let (tag, is_repeated) = (child.tag_name().name(), is_repeated || repeats(child));
            match (tag, name_in(child, "ref"), name_in(child, "base")) {
                ("element" | "attribute", ..) => {
                    let shape = self.shape(child, 0)?;
                    into.parts.push(Shape { is_repeated: is_repeated && !shape.is_attribute, ..shape });
                }
                ("any", ..) => into.is_open = true,
                ("group" | "attributeGroup", Some(name), _) => {
                    self.gather(self.global(tag, name)?, is_repeated, depth + 1, into)?
                }
                ("extension" | "restriction", _, Some(base)) => {
                    let is_simple = parent.tag_name().name() == "simpleContent";
                    match self.global("complexType", base) {
                        Ok(base) if tag == "extension" || is_simple => {
                            self.gather(base, false, depth + 1, into)?
                        }
                        Err(_) if is_simple => into.text = Some(self.kind(base, 0)?),
                        Err(cause) if tag == "extension" && base.0 != XSD => return Err(cause),
                        _ => {}
                    }
                    self.gather(child, is_repeated, depth + 1, into)?;
                }
                ("sequence" | "all" | "choice" | "complexContent" | "simpleContent", ..) => {
                    self.gather(child, is_repeated, depth + 1, into)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// All that have been reached.
    pub fn finish(mut self) -> Result<Vec<Complex>, String> {
        while let Some((definition, index)) = self.pending.pop() {
            let mut complex = Complex::default();
            self.gather(definition, false, 0, &mut complex)?;
            self.types[index] = complex;
        }
        Ok(self.types)
    }
}

/// A name goes into a tag as it is.
pub(super) fn checked(name: &str) -> Result<String, String> {
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_name { Ok(name.to_owned()) } else { Err(format!("{name:?} cannot be the name of an element")) }
}
