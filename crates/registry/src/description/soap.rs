//! Turns a request in JSON into a SOAP message, and the answer back.

use eventlets_connect::{Exchange, MAX_ANSWER_BYTES};
use eventlets_markup::soap::{self, SOAP_11, SOAP_12};
use eventlets_markup::xml::{self, Element, Tag};
use eventlets_model::{Number, Value, did_you_mean, excerpt, json};
use serde::{Deserialize, Serialize};

use super::schema::{Complex, Kind, Shape, checked};
use super::text_of;
use crate::{Blame, Failure};

const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";
const XML: &str = "http://www.w3.org/XML/1998/namespace";
/// The member for the text of an element that has attributes too.
const TEXT: &str = "value";

#[derive(Serialize, Deserialize)]
pub(crate) struct Operation {
    pub name: String,
    pub action: String,
    /// The elements in the body. The content of a single one is the request, or the reply.
    pub input: Vec<Shape>,
    pub output: Vec<Shape>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Port {
    pub is_soap_12: bool,
    pub operations: Vec<Operation>,
    pub types: Vec<Complex>,
}

impl Port {
    fn complex(&self, kind: Kind) -> Option<&Complex> {
        if let Kind::Complex(index) = kind { self.types.get(index) } else { None }
    }

    pub fn write(&self, endpoint: &str, operation: usize, request: Value<'_>) -> Result<Exchange, String> {
        let Operation { name, action, input, .. } = &self.operations[operation];
        let content = match &input[..] {
            [only] => vec![self.element(only, "", request)?],
            parts => {
                self.fill(
                    Tag::new(name),
                    "",
                    &Complex { parts: parts.to_vec(), ..Complex::default() },
                    request,
                )?
                .children
            }
        };
        let namespace = if self.is_soap_12 { SOAP_12 } else { SOAP_11 };
        let mut envelope = soap::envelope_of(namespace, Vec::new(), None);
        envelope.children[0].children = content;
        let (media, body) = (soap::media_type(namespace), envelope.document());
        Ok(match self.is_soap_12 {
            true if action.is_empty() => Exchange::post(endpoint, media, body),
            true => Exchange::post(endpoint, &format!("{media}; action=\"{action}\""), body),
            false => Exchange::post(endpoint, media, body).with("soapaction", &format!("\"{action}\"")),
        })
    }

    /// `outer` is the default namespace around it.
    fn element(
        &self,
        Shape { name, namespace, kind, .. }: &Shape,
        outer: &str,
        value: Value<'_>,
    ) -> Result<Tag, String> {
        let tag = Tag::new(name).with_some("xmlns", (namespace != outer).then_some(namespace));
        match (self.complex(*kind), value) {
            (None, Value::Null) => Ok(tag),
            (None, Value::Object(_)) if *kind == Kind::Any => {
                self.fill(tag, namespace, &Complex { is_open: true, ..Complex::default() }, value)
            }
            (Some(complex), _) if complex.text.is_none() || matches!(value, Value::Object(_)) => {
                self.fill(tag, namespace, complex, value)
            }
            _ => Ok(tag.text(text_of(value).ok_or_else(|| format!("`{name}` takes one plain value"))?)),
        }
    }

    /// In the order of the schema.
    fn fill(
        &self,
        mut tag: Tag,
        namespace: &str,
        complex: &Complex,
        value: Value<'_>,
    ) -> Result<Tag, String> {
        let fields = match value {
            Value::Object(fields) => fields,
            Value::Null => return Ok(tag),
            _ => return Err(format!("`{}` takes an object", tag.name)),
        };
        let mut others = Vec::new();
        for field in fields.iter().filter(|field| complex.parts.iter().all(|part| part.name != field.name()))
        {
            match field.name() {
                TEXT if complex.text.is_some() => tag = tag.text(text_of(field.value()).unwrap_or_default()),
                name if complex.is_open => others.push(Shape {
                    name: checked(name)?,
                    namespace: namespace.to_owned(),
                    is_repeated: true,
                    ..Shape::default()
                }),
                name => {
                    let hint = did_you_mean(name, complex.parts.iter().map(|part| part.name.as_str()));
                    return Err(format!("`{}` has no part `{}`{hint}", tag.name, excerpt(name)));
                }
            }
        }
        for (index, part) in complex.parts.iter().chain(&others).enumerate() {
            match fields.get(&part.name) {
                None | Some(Value::Null) => {}
                Some(value) if part.is_attribute => {
                    let text =
                        text_of(value).ok_or_else(|| format!("`{}` takes one plain value", part.name))?;
                    tag = match part.namespace.as_str() {
                        "" => tag.with(&part.name, text),
                        XML => tag.with(&format!("xml:{}", part.name), text),
                        uri => tag
                            .with(&format!("xmlns:a{index}"), uri)
                            .with(&format!("a{index}:{}", part.name), text),
                    };
                }
                Some(Value::Array(items)) if part.is_repeated => {
                    for item in items.iter() {
                        tag.children.push(self.element(part, namespace, item)?);
                    }
                }
                Some(value) => tag.children.push(self.element(part, namespace, value)?),
            }
        }
        Ok(tag)
    }

    pub fn read(&self, operation: usize, status: u16, bytes: &[u8]) -> Result<String, Failure> {
        let is_success = (200..300).contains(&status);
        let unreadable = |cause: &str| {
            if is_success {
                Failure::of_service(format!("its reply is no SOAP message: {cause}"))
            } else {
                Failure::of_status(status)
            }
        };
        if bytes.len() > MAX_ANSWER_BYTES {
            return Err(Failure::of_service(format!(
                "its reply is longer than {} MiB",
                MAX_ANSWER_BYTES >> 20
            )));
        }
        if is_success && bytes.trim_ascii().is_empty() {
            return Ok("null".to_owned());
        }
        let text = xml::decode(bytes).map_err(|cause| unreadable(&cause))?;
        let document = xml::parse("", &text).map_err(|error| unreadable(&error.message))?;
        let body = soap::version(&document).and_then(|_| xml::child(document.root_element(), "Body"));
        let (body, mut out) = (body.ok_or_else(|| unreadable("it has no body"))?, Vec::new());
        match (xml::child(body, "Fault"), &self.operations[operation].output[..], body.first_element_child())
        {
            (Some(fault), ..) => return Err(failure_of(fault)),
            _ if !is_success => return Err(Failure::of_status(status)),
            (_, _, None) => out.extend(b"null"),
            (_, [only], Some(content)) => self.write_json(content, only.kind, &mut out),
            (_, parts, _) => self.write_members(body, parts, None, &mut out),
        }
        Ok(String::from_utf8_lossy(&out).into_owned())
    }

    fn write_json(&self, element: Element<'_, '_>, kind: Kind, out: &mut Vec<u8>) {
        match self.complex(kind) {
            _ if matches!(element.attribute((INSTANCE, "nil")), Some("true" | "1")) => out.extend(b"null"),
            Some(complex) => self.write_members(element, &complex.parts, complex.text, out),
            None if element.first_element_child().is_some() => self.write_members(element, &[], None, out),
            None => write_scalar(&xml::text_of(element), kind, out),
        }
    }

    /// What the schema lets repeat is always an array.
    fn write_members(
        &self,
        element: Element<'_, '_>,
        parts: &[Shape],
        text: Option<Kind>,
        out: &mut Vec<u8>,
    ) {
        let part = |name: &str| parts.iter().find(|part| part.name == name);
        let begin = |name: &str, out: &mut Vec<u8>| {
            json::write_text(out, name);
            out.push(b':');
        };
        out.push(b'{');
        let attributes = element.attributes().filter(|it| it.namespace() != Some(INSTANCE));
        let own = text.map(|kind| (TEXT, xml::text_of(element), kind));
        for (name, text, kind) in attributes
            .map(|it| (it.name(), it.value().to_owned(), part(it.name()).map_or(Kind::Text, |it| it.kind)))
            .chain(own)
        {
            begin(name, out);
            write_scalar(&text, kind, out);
            out.push(b',');
        }
        let mut groups =
            Vec::from_iter(parts.iter().filter(|it| it.is_repeated).map(|it| (it.name.as_str(), Vec::new())));
        let mut places: std::collections::HashMap<_, _> =
            groups.iter().map(|(name, _)| *name).zip(0..).collect();
        for child in element.children().filter(Element::is_element) {
            let place = *places.entry(child.tag_name().name()).or_insert(groups.len());
            groups.extend((place == groups.len()).then(|| (child.tag_name().name(), Vec::new())));
            groups[place].1.push(child);
        }
        for (name, children) in groups {
            let (kind, is_array) = (
                part(name).map_or(Kind::Any, |it| it.kind),
                children.len() != 1 || part(name).is_some_and(|it| it.is_repeated),
            );
            begin(name, out);
            out.extend(is_array.then_some(b'['));
            for child in children {
                self.write_json(child, kind, out);
                out.push(b',');
            }
            if is_array {
                json::close(out, b']');
                out.push(b',');
            }
        }
        json::close(out, b'}');
    }
}

fn write_scalar(text: &str, kind: Kind, out: &mut Vec<u8>) {
    match (kind, text.trim(), Number::parse(text.trim())) {
        (Kind::Number, _, Some(number)) => json::write_number(out, number),
        (Kind::Boolean, "true" | "1", _) => out.extend(b"true"),
        (Kind::Boolean, "false" | "0", _) => out.extend(b"false"),
        _ => json::write_text(out, text),
    }
}

fn failure_of(fault: Element<'_, '_>) -> Failure {
    let text = |old, [new, inner]: [&str; 2]| {
        xml::child(fault, old).or_else(|| xml::child(xml::child(fault, new)?, inner)).map(xml::text_of)
    };
    let (code, reason) = (
        text("faultcode", ["Code", "Value"]).unwrap_or_default(),
        text("faultstring", ["Reason", "Text"]).unwrap_or_default(),
    );
    let code = code.trim().rsplit(':').next().unwrap_or_default();
    let blame = if code == "Sender" || code.starts_with("Client") { Blame::Caller } else { Blame::Service };
    Failure {
        blame,
        cause: format!(
            "it answered with the fault {}: {}",
            excerpt(code),
            excerpt(&xml::on_one_line(&reason))
        ),
    }
}
