//! Hosts and origins, read in place from the text of a header.

use std::net::{IpAddr, Ipv6Addr};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Host<'a> {
    Address(IpAddr),
    Name(&'a str),
}

impl<'a> Host<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if let Some(bracketed) = text.strip_prefix('[') {
            let address: Ipv6Addr = bracketed.strip_suffix(']')?.parse().ok()?;
            return Some(Self::Address(address.into()));
        }
        if let Ok(address) = text.parse() {
            return Some(Self::Address(address));
        }
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
        (!text.is_empty() && text.bytes().all(is_name_byte)).then_some(Self::Name(text))
    }

    pub fn is_loopback(self) -> bool {
        match self {
            Self::Address(address) => is_loopback(address),
            Self::Name(name) => name.eq_ignore_ascii_case("localhost"),
        }
    }
}

impl PartialEq for Host<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Address(ours), Self::Address(theirs)) => ours == theirs,
            (Self::Name(ours), Self::Name(theirs)) => ours.eq_ignore_ascii_case(theirs),
            _ => false,
        }
    }
}

/// Counts `::ffff:127.0.0.1` too.
pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// `HOST[:PORT]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Authority<'a> {
    pub host: Host<'a>,
    pub port: Option<u16>,
}

impl<'a> Authority<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        if is_bare_ipv6 { None } else { Some(Self { host: Host::parse(host)?, port }) }
    }
}

/// `http[s]://HOST[:PORT]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin<'a> {
    /// Stands for the scheme.
    default_port: u16,
    host: Host<'a>,
    port: u16,
}

impl<'a> Origin<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, authority) = text.split_once("://")?;
        let (_, default_port) =
            [("http", 80), ("https", 443)].into_iter().find(|(name, _)| scheme.eq_ignore_ascii_case(name))?;
        let Authority { host, port } = Authority::parse(authority)?;
        Some(Self { default_port, host, port: port.unwrap_or(default_port) })
    }

    /// The scheme is not compared, because a proxy in front may have ended TLS.
    pub fn is_at(self, authority: Authority<'_>) -> bool {
        self.host == authority.host && self.port == authority.port.unwrap_or(self.default_port)
    }
}
