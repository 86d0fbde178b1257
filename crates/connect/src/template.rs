//! URLs with `{member}` in them. Messages never repeat the URL, which may hold a secret.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::value::RawValue;
use ureq::http::Uri;

use crate::json;

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    /// The scheme and the authority, which no request can change.
    origin: String,
    segments: Vec<Vec<Piece>>,
    query: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Member(String),
}

impl Template {
    pub fn parse(url: &str) -> Result<Self, String> {
        let after_scheme = url.strip_prefix("http://").or_else(|| url.strip_prefix("https://"));
        let after_scheme = after_scheme.ok_or("a URL starts with http:// or https://")?;
        let rest = after_scheme.find(['/', '?']).map_or("", |end| &after_scheme[end..]);
        let origin = &url[..url.len() - rest.len()];
        if origin.contains(['{', '}']) {
            return Err("{member} can stand only in a URL's path or query".to_owned());
        }
        if url.contains('#') {
            return Err("a URL cannot have a fragment here; write # as %23".to_owned());
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let segments = path.strip_prefix('/').unwrap_or(path).split('/').map(pieces);
        let template = Self {
            origin: origin.to_owned(),
            segments: segments.collect::<Result<_, _>>()?,
            query: pieces(query)?,
        };
        let sample = template.write(&|_| Ok("x".to_owned()))?;
        match sample.parse::<Uri>() {
            Ok(uri) if has_host_and_valid_port(&uri) => Ok(template),
            Ok(_) => Err("the URL's host or port is not valid".to_owned()),
            Err(error) => Err(format!("the URL is not valid: {error}")),
        }
    }

    pub fn has_members(&self) -> bool {
        self.members().next().is_some()
    }

    /// The URL for a request. With `rest_as_query`, the members that it does not name join its query.
    pub fn fill(&self, request: &str, rest_as_query: bool) -> Result<String, String> {
        let members = match self.has_members() || rest_as_query {
            true => serde_json::from_str::<Option<Members<'_>>>(request)
                .map_err(|_| "the request must be an object, since its members go into the URL")?
                .unwrap_or_default(),
            false => Members::new(),
        };
        let mut url = self.write(&|name| match members.get(name).map(|value| value.get()) {
            None | Some("null") => Err(format!("the URL needs the member {name:?}, which the request lacks")),
            Some(value) if value.starts_with(['{', '[']) => {
                Err(format!("the member {name:?} goes into the URL, and cannot be an object or an array"))
            }
            Some(value) => as_text(value),
        })?;
        if rest_as_query {
            for (name, value) in members.iter().filter(|(name, _)| self.members().all(|used| used != *name)) {
                let items =
                    serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_else(|_| vec![value]);
                for item in items.iter().map(|item| item.get()).filter(|item| *item != "null") {
                    url.push(if url.contains('?') { '&' } else { '?' });
                    url += &format!("{}={}", encode(name), encode(&as_text(item)?));
                }
            }
        }
        Ok(url)
    }

    fn members(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flatten().chain(&self.query).filter_map(Piece::member)
    }

    fn write(&self, member: &dyn Fn(&str) -> Result<String, String>) -> Result<String, String> {
        let join = |pieces: &[Piece]| -> Result<String, String> {
            let text = |piece: &Piece| match piece {
                Piece::Text(text) => Ok(text.clone()),
                Piece::Member(name) => member(name).map(|text| encode(&text).to_string()),
            };
            pieces.iter().map(text).collect()
        };
        let mut url = self.origin.clone();
        for pieces in &self.segments {
            let segment = join(pieces)?;
            // These would name another resource. Encoding does not help: servers read %2E%2E as `..` too.
            if let ("" | "." | "..", Some(name)) = (&*segment, pieces.iter().find_map(Piece::member)) {
                return Err(format!("the member {name:?} is {segment:?}, which a URL's path cannot carry"));
            }
            url = url + "/" + &segment;
        }
        if !self.query.is_empty() {
            url = url + "?" + &join(&self.query)?;
        }
        Ok(url)
    }
}

impl Piece {
    fn member(&self) -> Option<&str> {
        match self {
            Self::Text(_) => None,
            Self::Member(name) => Some(name),
        }
    }
}

fn pieces(mut text: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (before, rest) = text.split_at(text.find(['{', '}']).unwrap_or(text.len()));
        pieces.push(Piece::Text(before.to_owned()));
        if rest.is_empty() {
            break;
        }
        let (name, after) = rest
            .strip_prefix('{')
            .and_then(|inside| inside.split_once('}'))
            .filter(|(name, _)| !name.is_empty() && !name.contains('{'))
            .ok_or("braces in a URL hold a member's name, like {id}; write others as %7B and %7D")?;
        pieces.push(Piece::Member(name.to_owned()));
        text = after;
    }
    Ok(pieces)
}

/// `Uri` takes a port that is out of range for no port.
fn has_host_and_valid_port(uri: &Uri) -> bool {
    let (Some(authority), Some(host)) = (uri.authority(), uri.host()) else { return false };
    !host.is_empty() && (uri.port_u16().is_some() || authority.as_str().ends_with(host))
}

fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED)
}

fn as_text(value: &str) -> Result<String, String> {
    match value.starts_with('"') {
        true => serde_json::from_str(value).map_err(|_| "the request holds half a surrogate pair".to_owned()),
        false => Ok(json::compact(value)),
    }
}
