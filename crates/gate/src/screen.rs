//! Keeps foreign web pages out, by the headers that a browser sets and a page cannot.

use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::Refusal;
use crate::site::{Authority, Host, Origin};

static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
static FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
static FETCH_DESTINATION: HeaderName = HeaderName::from_static("sec-fetch-dest");

pub(crate) struct Screen {
    hosts: Vec<String>,
    origins: Vec<String>,
    has_tokens: bool,
}

impl Screen {
    pub fn new(hosts: &[String], origins: &[String], has_tokens: bool) -> Result<Self, String> {
        if let Some(host) = hosts.iter().find(|host| Host::parse(host).is_none()) {
            return Err(format!(
                "--allow-host {host:?} is not a host; write one name or address with no scheme, port or \
                 wildcard, like events.example.com"
            ));
        }
        let origins: Vec<_> = origins.iter().map(|origin| origin.trim_end_matches('/').to_owned()).collect();
        if let Some(origin) = origins.iter().find(|origin| Origin::parse(origin).is_none()) {
            return Err(format!(
                "--allow-origin {origin:?} is not an origin; write http or https, a host and perhaps a port, \
                 with no path or wildcard, like https://app.example.com"
            ));
        }
        Ok(Self { hosts: hosts.to_vec(), origins, has_tokens })
    }

    pub fn check(&self, headers: &HeaderMap, uri: &Uri) -> Result<Option<HeaderValue>, Refusal> {
        let own = self.check_host(headers, uri)?;
        let origin_header = single(headers, &ORIGIN)?;
        if let Some(header) = origin_header {
            let origin = header.to_str().ok().and_then(Origin::parse);
            if origin.is_some_and(|origin| self.allows_origin(origin)) {
                return Ok(Some(header.clone()));
            }
            if !origin.zip(own).is_some_and(|(origin, own)| origin.is_at(own)) {
                return Err(foreign_page());
            }
        }
        // Images, scripts and frames come without an Origin. A navigation has one unless it is a GET.
        if is_from_another_site(headers) && !(origin_header.is_none() && opens_console(headers, uri)) {
            return Err(foreign_page());
        }
        Ok(None)
    }

    /// A request that names no host passes: some health checks send none, and every browser does.
    fn check_host<'a>(&self, headers: &'a HeaderMap, uri: &'a Uri) -> Result<Option<Authority<'a>>, Refusal> {
        let in_header = single(headers, &HOST)?.map(|value| value.to_str().unwrap_or_default());
        let in_target = uri.authority().map(|authority| authority.as_str());
        let mut own = None;
        for text in [in_header, in_target].into_iter().flatten() {
            let authority = Authority::parse(text)
                .ok_or_else(|| Refusal::malformed("the request's Host is not of the form HOST[:PORT]"))?;
            if !self.allows_host(authority.host) {
                return Err(Refusal::forbidden(
                    "this server does not answer to the request's Host; `serve --allow-host NAME` adds one",
                ));
            }
            own = Some(authority);
        }
        Ok(own)
    }

    /// A page can point its own name at this server (DNS rebinding), but that gets it no token.
    fn allows_host(&self, host: Host<'_>) -> bool {
        host.is_loopback()
            || self.has_tokens && (matches!(host, Host::Address(_)) || self.hosts.is_empty())
            || self.hosts.iter().any(|allowed| Host::parse(allowed) == Some(host))
    }

    fn allows_origin(&self, origin: Origin<'_>) -> bool {
        self.origins.iter().any(|allowed| Origin::parse(allowed) == Some(origin))
    }
}

fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a HeaderValue>, Refusal> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (value, None) => Ok(value),
        _ => Err(Refusal::malformed(format!("the request has more than one {name} header"))),
    }
}

/// Another port of the same host counts as `same-site`.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    headers.get_all(&FETCH_SITE).iter().any(|site| site == "cross-site" || site == "same-site")
}

/// A link to the console may be followed from anywhere, but not into a frame.
fn opens_console(headers: &HeaderMap, uri: &Uri) -> bool {
    let is = |name: &HeaderName, expected: &str| headers.get(name).is_some_and(|value| value == expected);
    uri.path() == "/" && is(&FETCH_MODE, "navigate") && is(&FETCH_DESTINATION, "document")
}

fn foreign_page() -> Refusal {
    Refusal::forbidden(
        "the request comes from another site's web page; `serve --allow-origin ORIGIN` admits one",
    )
}
