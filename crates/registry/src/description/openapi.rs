//! Reads OpenAPI 3 and Swagger 2, in JSON or YAML.

use serde_json::Value;

use super::rest::{Body, Operation, Parameter, Place};
use super::{Description, Interface};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];

/// Follows `$ref` within the document.
fn resolve<'a>(root: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..32 {
        let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
        let pointer = reference
            .strip_prefix('#')
            .ok_or_else(|| format!("{reference} is in another file; bundle the document into one"))?;
        let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
        value = root.pointer(&pointer).ok_or_else(|| format!("it has nothing at {reference}"))?;
    }
    Err("its references go round in a circle".to_owned())
}

fn plain(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.is_number().then(|| value.to_string()))
}

fn endpoint(root: &Value, url: Option<&str>) -> Option<String> {
    let came_from = url.and_then(|url| url.split('?').next()?.split_once("://"));
    let origin = came_from.map(|(scheme, rest)| (scheme, rest.split('/').next().unwrap_or_default()));
    if root.get("swagger").is_some() {
        let schemes =
            Vec::from_iter(root["schemes"].as_array().into_iter().flatten().filter_map(Value::as_str));
        let scheme = ["https", "http"]
            .into_iter()
            .find(|it| schemes.contains(it))
            .or(origin.map(|it| it.0))
            .unwrap_or("https");
        let host = root["host"].as_str().or(origin.map(|it| it.1))?;
        return Some(format!("{scheme}://{host}{}", root["basePath"].as_str().unwrap_or_default()));
    }
    let server = &root["servers"][0];
    let mut address = server["url"].as_str().unwrap_or("/").to_owned();
    for (name, variable) in server["variables"].as_object().into_iter().flatten().take(32) {
        address = address.replacen(&format!("{{{name}}}"), &plain(&variable["default"])?, 1);
    }
    match address {
        absolute if absolute.contains("://") => Some(absolute),
        relative => Some(oxiri::Iri::parse_unchecked(url?).resolve(&relative).ok()?.into_inner()),
    }
}

fn operation(root: &Value, (path, item): (&str, &Value), method: &str) -> Result<Operation, String> {
    let (written, method) = (&item[method], method.to_uppercase());
    if [item, written]
        .iter()
        .any(|it| it["servers"].get(0).is_some_and(|own| own["url"] != root["servers"][0]["url"]))
    {
        return Err("it has `servers` of its own, but a revision has one endpoint".to_owned());
    }
    let (mut parameters, mut body) = (Vec::<Parameter>::new(), None);
    for parameter in [item, written].into_iter().filter_map(|it| it["parameters"].as_array()).flatten() {
        let parameter = resolve(root, parameter)?;
        let place = match parameter["in"].as_str() {
            Some("path") => Place::Path,
            Some("query") => Place::Query,
            Some("header") => Place::Header,
            Some("cookie") => Place::Cookie,
            other => {
                body = Some(if other == Some("formData") {
                    Body::Form
                } else {
                    Body::Json("application/json".to_owned())
                });
                continue;
            }
        };
        let name = plain(&parameter["name"]).ok_or("a parameter has no name")?;
        let is_swagger = root.get("swagger").is_some();
        let joint = match parameter[if is_swagger { "collectionFormat" } else { "style" }].as_str() {
            _ if parameter["explode"] == true => None,
            Some("multi") => None,
            Some("pipes" | "pipeDelimited") => Some('|'),
            Some("ssv" | "spaceDelimited") => Some(' '),
            Some("tsv") => Some('\t'),
            _ => (is_swagger || parameter["explode"] == false).then_some(','),
        };
        parameters.retain(|other| (&other.name, other.place) != (&name, place));
        parameters.push(Parameter { name, place, is_required: parameter["required"] == true, joint });
    }
    if let Some(content) = resolve(root, &written["requestBody"])?["content"].as_object() {
        let with = |part: &str| content.keys().find(|media| media.contains(part)).cloned();
        let plain = content.keys().find(|media| media.split(';').next() == Some("application/json")).cloned();
        let json = plain
            .or_else(|| with("json"))
            .or_else(|| with("*/*").map(|_| "application/json".to_owned()))
            .map(Body::Json);
        let other = || content.keys().next().cloned().map(Body::Text);
        body = json.or_else(|| with("x-www-form-urlencoded").map(|_| Body::Form)).or_else(other);
    }
    let name = plain(&written["operationId"]).unwrap_or_else(|| format!("{method} {path}"));
    Ok(Operation { name, method, path: path.to_owned(), parameters, body })
}

pub(super) fn read(text: &str, url: Option<&str>) -> Result<Description, String> {
    let root: Value = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?,
        false => {
            // In OpenAPI, `no` and `on` are text.
            let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
            serde_saphyr::from_str_with_options(text, options)
                .map_err(|error| format!("it is not valid YAML: {error}"))?
        }
    };
    if root.get("openapi").is_none() && root.get("swagger").is_none() {
        return Err("it is neither WSDL nor OpenAPI, which has a member `openapi` or `swagger`".to_owned());
    }
    let mut operations = Vec::new();
    for (path, item) in
        root["paths"].as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"))
    {
        let sample = format!("http://host{}", path.replace(['{', '}'], "").replace(' ', "%20"));
        if !path.starts_with('/')
            || eventlets_connect::check_address(sample.split('#').next().unwrap_or_default()).is_err()
        {
            return Err(format!("{path:?} is not a path below its server"));
        }
        let item = resolve(&root, item)?;
        for method in METHODS.into_iter().filter(|method| item[method].is_object()) {
            operations.push(
                operation(&root, (path, item), method)
                    .map_err(|cause| format!("at {method} {path}: {cause}"))?,
            );
        }
    }
    Ok(Description {
        title: plain(&root["info"]["title"]),
        version: plain(&root["info"]["version"]),
        endpoint: endpoint(&root, url),
        interface: Interface::Rest(operations).into(),
        document: text.to_owned(),
    })
}
