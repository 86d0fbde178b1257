//! Reads WSDL 1.1: its first SOAP port, in the document or RPC style.

use eventlets_markup::xml::{self, Element};

use super::schema::{Complex, Kind, Schemas, Shape, checked, name_in};
use super::soap::{Operation, Port};
use super::{Description, Interface};

const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
const BINDING_11: &str = "http://schemas.xmlsoap.org/wsdl/soap/";
const BINDING_12: &str = "http://schemas.xmlsoap.org/wsdl/soap12/";

fn extension<'a, 'i>(parent: Element<'a, 'i>, name: &str) -> Option<Element<'a, 'i>> {
    xml::children(parent, name).find(|it| matches!(it.tag_name().namespace(), Some(BINDING_11 | BINDING_12)))
}

fn named<'a, 'i>(parent: Element<'a, 'i>, tag: &str, name: &str) -> Result<Element<'a, 'i>, String> {
    xml::children(parent, tag).find(|it| xml::attribute(*it, "name") == Some(name)).ok_or_else(|| {
        format!("it has no {tag} `{name}`. Imports are not fetched: put all into the one file")
    })
}

struct Reader<'a, 'i> {
    root: Element<'a, 'i>,
    schemas: Schemas<'a, 'i>,
}

impl<'a, 'i> Reader<'a, 'i> {
    fn referred(&self, from: Element<'a, 'i>, attribute: &str, tag: &str) -> Result<Element<'a, 'i>, String> {
        named(self.root, tag, name_in(from, attribute).unwrap_or_default().1)
    }

    /// The elements in the body of one message. `wrapper` is the name of that around them, in the RPC style.
    fn message(
        &mut self,
        [bound, declared]: [Element<'a, 'i>; 2],
        direction: &str,
        wrapper: Option<String>,
    ) -> Result<Vec<Shape>, String> {
        let Some(declared) = xml::child(declared, direction) else { return Ok(Vec::new()) };
        let (bound, message) = (xml::child(bound, direction), self.referred(declared, "message", "message")?);
        let (body, mut shapes) = (bound.and_then(|it| extension(it, "body")), Vec::new());
        let of_body = |name| body.and_then(|body| xml::attribute(body, name));
        if of_body("use") == Some("encoded") {
            return Err("SOAP encoding is not supported, only use=\"literal\"".to_owned());
        }
        let is_header = |name| {
            bound
                .iter()
                .flat_map(|it| xml::children(*it, "header"))
                .any(|it| xml::attribute(it, "part") == Some(name))
        };
        for part in xml::children(message, "part") {
            let name = xml::attribute(part, "name").unwrap_or_default();
            if of_body("parts")
                .map_or(!is_header(name), |parts| parts.split_whitespace().any(|it| it == name))
            {
                shapes.push(match (name_in(part, "element"), name_in(part, "type")) {
                    (Some(element), _) => self.schemas.element(element)?,
                    (_, kind) => Shape {
                        name: checked(name)?,
                        kind: kind.map_or(Ok(Kind::Any), |it| self.schemas.kind(it, 0))?,
                        ..Shape::default()
                    },
                });
            }
        }
        let Some(name) = wrapper else { return Ok(shapes) };
        self.schemas.types.push(Complex { parts: shapes, ..Complex::default() });
        let namespace = of_body("namespace")
            .or(xml::attribute(self.root, "targetNamespace"))
            .unwrap_or_default()
            .to_owned();
        Ok(vec![Shape {
            name: checked(&name)?,
            namespace,
            kind: Kind::Complex(self.schemas.types.len() - 1),
            ..Shape::default()
        }])
    }

    fn operation(
        &mut self,
        bound: Element<'a, 'i>,
        port_type: Element<'a, 'i>,
        style: Option<&str>,
    ) -> Result<Operation, String> {
        let (name, soap) = (xml::attribute(bound, "name").unwrap_or_default(), extension(bound, "operation"));
        let is_rpc = soap.and_then(|it| xml::attribute(it, "style")).or(style) == Some("rpc");
        let (both, action) = (
            [bound, named(port_type, "operation", name)?],
            soap.and_then(|it| xml::attribute(it, "soapAction")),
        );
        if action.is_some_and(|it| it.contains(|c: char| c == '"' || c.is_control())) {
            return Err("its soapAction cannot go into a header".to_owned());
        }
        Ok(Operation {
            name: name.to_owned(),
            action: action.unwrap_or_default().to_owned(),
            input: self.message(both, "input", is_rpc.then(|| name.to_owned()))?,
            output: self.message(both, "output", is_rpc.then(|| format!("{name}Response")))?,
        })
    }
}

pub(super) fn read(text: &str) -> Result<Description, String> {
    let document = xml::parse("document", text).map_err(|error| error.to_string())?;
    let root = document.root_element();
    if !root.has_tag_name((WSDL, "definitions")) {
        return Err(format!(
            "its root is <{}>, and not the <definitions> of WSDL 1.1",
            root.tag_name().name()
        ));
    }
    let mut reader = Reader { root, schemas: Schemas::of(root) };
    let mut ports = xml::children(root, "service").flat_map(|service| xml::children(service, "port"));
    let port = ports.find(|port| extension(*port, "address").is_some());
    let binding = match port {
        Some(port) => Some(reader.referred(port, "binding", "binding")?),
        None => xml::children(root, "binding").find(|it| extension(*it, "binding").is_some()),
    };
    let (binding, soap) =
        binding.and_then(|it| Some((it, extension(it, "binding")?))).ok_or("it has no SOAP binding")?;
    let (port_type, mut operations) = (reader.referred(binding, "type", "portType")?, Vec::new());
    // The others are notifications, which the service sends.
    for bound in xml::children(binding, "operation").filter(|it| xml::child(*it, "input").is_some()) {
        let operation = reader.operation(bound, port_type, xml::attribute(soap, "style"));
        operations.push(operation.map_err(|cause| {
            format!("in the operation {}: {cause}", xml::attribute(bound, "name").unwrap_or_default())
        })?);
    }
    let is_soap_12 = soap.tag_name().namespace() == Some(BINDING_12);
    Ok(Description {
        title: port
            .and_then(|port| xml::attribute(port.parent()?, "name"))
            .or(xml::attribute(root, "name"))
            .map(str::to_owned),
        version: None,
        endpoint: port
            .and_then(|port| xml::attribute(extension(port, "address")?, "location"))
            .filter(|it| it.contains("://"))
            .map(str::to_owned),
        interface: Interface::Soap(Port { is_soap_12, operations, types: reader.schemas.finish()? }).into(),
        document: text.to_owned(),
    })
}
