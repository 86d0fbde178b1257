//! The addresses that those who are no admins may have the server reach.

use ureq::http::Uri;

use crate::mail::check_mailbox;

const MAX_URL_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Allowed {
    /// A scheme, host and port, and all below a path.
    Url(Origin, String),
    /// Without a name, all of the domain.
    Mail(Option<String>, String),
}

type Origin = (bool, String, u16);

/// Servers differ in what they take for a step upwards, so no path may have anything like one.
fn split(url: &str) -> Result<(Origin, String), &'static str> {
    let uri =
        url.parse::<Uri>().ok().filter(|_| url.len() <= MAX_URL_BYTES && !url.contains(['#', '{', '}']));
    let uri = uri
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        .ok_or("is not an http or https URL")?;
    let (authority, is_secure) =
        (uri.authority().map_or("", |it| it.as_str()), uri.scheme_str() == Some("https"));
    let host = uri.host().unwrap_or_default();
    if authority.contains('@') {
        return Err("cannot hold a user or a password");
    }
    if host.is_empty() || uri.port_u16().is_none() && authority != host {
        return Err("has no valid host and port");
    }
    let path = percent_encoding::percent_decode_str(uri.path()).decode_utf8_lossy();
    if path.split(['/', '\\', ';']).any(|segment| segment == "..") {
        return Err("cannot have `..` in its path");
    }
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    Ok(((is_secure, host.to_ascii_lowercase(), port), uri.path().to_owned()))
}

/// The error goes on from the address as its subject.
pub fn check_address(url: &str) -> Result<(), &'static str> {
    split(url).map(drop)
}

impl Allowed {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.rsplit_once('@').filter(|_| !text.contains("://")) {
            Some((name, domain)) => {
                check_mailbox(text)?;
                Ok(Self::Mail((name != "*").then(|| name.to_owned()), domain.to_owned()))
            }
            None if text.contains(['?', '*']) => {
                Err("cannot have a query or a *; it covers all below its path")
            }
            None => {
                split(text).map(|(origin, path)| Self::Url(origin, path.trim_end_matches('/').to_owned()))
            }
        }
    }

    pub fn covers(&self, address: &str) -> bool {
        match self {
            Self::Url(origin, start) => split(address).is_ok_and(|(its, path)| {
                its == *origin
                    && path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }),
            Self::Mail(name, domain) => {
                let parts = address.split_once('@').filter(|_| check_mailbox(address).is_ok());
                parts.is_some_and(|(its, at)| {
                    at.eq_ignore_ascii_case(domain)
                        && name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(its))
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_only_what_is_below_it() {
        let covers = |entry, address| Allowed::parse(entry).unwrap().covers(address);
        for address in ["https://a.example/hooks", "https://A.example:443/hooks/x?y=1"] {
            assert!(covers("https://a.example/hooks/", address), "{address}");
        }
        for address in [
            "http://a.example/hooks",
            "https://a.example:8443/hooks",
            "https://a.example/hooksy",
            "https://a.example/hooks/../admin",
            "https://a.example/hooks/%2e%2E/admin",
            "https://a.example/hooks/..;/admin",
            "https://a.example.b.example/hooks",
            "https://a.example@b.example/hooks",
        ] {
            assert!(!covers("https://a.example/hooks/", address), "{address}");
        }
        assert!(covers("*@a.example", "ops@A.example") && covers("ops@a.example", "ops@a.example"));
        for address in
            ["ops@b.a.example", "x%b.example@a.example", "x@b.example,y@a.example", "http://x@a.example"]
        {
            assert!(!covers("*@a.example", address), "{address}");
        }
    }
}
