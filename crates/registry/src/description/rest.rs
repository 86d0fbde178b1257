//! Turns a request into that of an OpenAPI operation: members that are parameters go there, and the others into the body.

use eventlets_connect::{Exchange, fill_url};
use eventlets_model::{Field, Value, did_you_mean, excerpt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::text_of;

/// A member of this name, if it is the only one left, is the whole body.
const BODY: &str = "body";
/// They decide where a request goes, and where it ends.
const HEADERS_OF_OUR_OWN: [&str; 5] =
    ["host", "content-length", "transfer-encoding", "connection", "idempotency-key"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameter {
    pub name: String,
    pub place: Place,
    pub is_required: bool,
    /// What is between the items of an array, unless they go under a repeated name.
    pub joint: Option<char>,
}

/// With its media type.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Body {
    Json(String),
    Form,
    Text(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Operation {
    pub name: String,
    pub method: String,
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
}

fn quoted(text: &str) -> String {
    Value::Text(text).to_string()
}

fn object(members: impl Iterator<Item = (impl AsRef<str>, impl ToString)>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(members.map(|(name, value)| quoted(name.as_ref()) + ":" + &value.to_string()))
            .join(",")
    )
}

fn joined(name: &str, value: Value<'_>, joint: Option<char>) -> Result<String, String> {
    let texts = match value {
        Value::Array(items) => items.iter().map(text_of).collect(),
        _ => text_of(value).map(|text| vec![text]),
    };
    texts
        .map(|all| all.join(&joint.unwrap_or(',').to_string()))
        .ok_or_else(|| format!("`{name}` cannot be an object"))
}

impl Operation {
    pub fn write(&self, endpoint: &str, request: Value<'_>) -> Result<Exchange, String> {
        let members: Vec<Field<'_>> =
            if let Value::Object(fields) = request { fields.iter().collect() } else { Vec::new() };
        let (mut in_url, mut headers, mut cookies) = (Vec::new(), Vec::new(), Vec::new());
        for Parameter { name, place, is_required, joint } in &self.parameters {
            let value = members.iter().rfind(|it| it.name() == name).map(|it| it.value());
            let is_ours = *place == Place::Header
                && HEADERS_OF_OUR_OWN.iter().any(|ours| ours.eq_ignore_ascii_case(name));
            match (value.filter(|it| !matches!(it, Value::Null)), place) {
                _ if is_ours => {}
                // A header may be one of the revision's secrets.
                (None, Place::Path | Place::Query) if *is_required => {
                    return Err(format!("{} needs the member `{name}`", self.name));
                }
                (None, _) => {}
                (Some(value), Place::Query) if joint.is_none() => in_url.push((name, value.to_string())),
                (Some(value), Place::Path | Place::Query) => {
                    in_url.push((name, quoted(&joined(name, value, *joint)?)))
                }
                (Some(value), Place::Header) => match joined(name, value, *joint)? {
                    text if text.contains(char::is_control) => {
                        return Err(format!(
                            "`{name}` goes into a header, which cannot hold control characters"
                        ));
                    }
                    text => headers.push((name.clone(), text)),
                },
                (Some(value), Place::Cookie) => cookies.push(format!(
                    "{name}={}",
                    utf8_percent_encode(&joined(name, value, *joint)?, NON_ALPHANUMERIC)
                )),
            }
        }
        headers.extend((!cookies.is_empty()).then(|| ("cookie".to_owned(), cookies.join("; "))));
        let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
        let path = self.path.split('#').next().unwrap_or_default().replace(' ', "%20");
        let url =
            fill_url(&format!("{}{path}{query}", base.trim_end_matches('/')), &object(in_url.into_iter()))?;

        let rest = Vec::from_iter(
            members.iter().filter(|member| self.parameters.iter().all(|it| it.name != member.name())),
        );
        let whole = match (&rest[..], request) {
            ([only], _)
                if only.name() == BODY
                    && !matches!(only.value(), Value::Text(_) if matches!(self.body, Some(Body::Json(_) | Body::Form))) =>
            {
                Some(only.value())
            }
            (_, Value::Object(_) | Value::Null) => None,
            _ => Some(request),
        };
        let json =
            whole.map_or_else(|| object(rest.iter().map(|it| (it.name(), it.value()))), |it| it.to_string());
        let content = match (&self.body, rest.first()) {
            (Some(Body::Json(media)), _) => Some((media.as_str(), json)),
            (Some(Body::Form), _) => {
                let url = fill_url("http://form/", &json)?;
                Some((
                    "application/x-www-form-urlencoded",
                    url.split_once('?').unwrap_or_default().1.to_owned(),
                ))
            }
            (Some(Body::Text(media)), _) if media.starts_with("multipart/") => {
                return Err(format!("{} takes {media}, which cannot be sent", self.name));
            }
            (Some(Body::Text(media)), _) => {
                let text = whole
                    .and_then(Value::as_text)
                    .ok_or_else(|| format!("{} takes {media}; give it as the text of `{BODY}`", self.name))?;
                Some((media.as_str(), text.to_owned()))
            }
            (None, Some(extra)) => {
                let hint = did_you_mean(extra.name(), self.parameters.iter().map(|it| it.name.as_str()));
                return Err(format!(
                    "{} has no parameter `{}`, and takes no body{hint}",
                    self.name,
                    excerpt(extra.name())
                ));
            }
            (None, None) if whole.is_some() => {
                return Err(format!("{} takes an object of its parameters", self.name));
            }
            (None, None) => None,
        };
        let mut exchange =
            content.map_or_else(|| Exchange::get(&url), |(media, body)| Exchange::post(&url, media, body));
        exchange.headers.extend(headers);
        if ["POST", "PUT", "PATCH"].contains(&self.method.as_str()) {
            exchange.body.get_or_insert_default();
        }
        Ok(Exchange { method: self.method.clone(), ..exchange }.with("accept", "application/json, */*;q=0.5"))
    }
}
