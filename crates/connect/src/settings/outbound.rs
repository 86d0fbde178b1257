//! `[outbound]`, `[mail]` and `[correlations]`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::values::{at, duration, filled, number, timeout, variable};
use super::{Mistake, Text};
use crate::allowed::Allowed;

#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    pub(crate) allowed: Vec<Allowed>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) give_up_after: Duration,
}

impl Default for Reach {
    fn default() -> Self {
        Self { allowed: Vec::new(), ca_file: None, give_up_after: Duration::from_secs(24 * 3600) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encryption {
    StartTls,
    Tls,
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Relay {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) encryption: Encryption,
    pub(crate) from: String,
    /// The user, and the variable with the password.
    pub(crate) login: Option<(String, String)>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) timeout: Duration,
}

/// The events that have the same value in any of some attributes.
#[derive(Clone, Debug, PartialEq)]
pub struct Correlation {
    pub attributes: Vec<String>,
    /// Not yet parsed. Empty for all.
    pub filter: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section [outbound]")]
pub(super) struct WrittenReach {
    allow: Vec<Text>,
    ca_file: Option<PathBuf>,
    give_up_after: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section [mail]")]
pub(super) struct WrittenRelay {
    host: Text,
    port: Option<Spanned<i64>>,
    tls: Option<Encryption>,
    from: Text,
    username: Option<Text>,
    password_env: Option<Text>,
    ca_file: Option<PathBuf>,
    timeout: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section like [correlations.NAME]")]
pub(super) struct WrittenCorrelation {
    attributes: Vec<Text>,
    #[serde(default)]
    filter: String,
}

impl WrittenReach {
    pub fn check(self) -> Result<Reach, Mistake> {
        let entry = |text: &Text| {
            Allowed::parse(text.get_ref()).map_err(|cause| at(text, format!("this entry {cause}")))
        };
        Ok(Reach {
            allowed: self.allow.iter().map(entry).collect::<Result<_, _>>()?,
            ca_file: self.ca_file,
            give_up_after: self
                .give_up_after
                .as_ref()
                .map_or(Ok(Reach::default().give_up_after), duration)?,
        })
    }
}

impl WrittenRelay {
    pub fn check(self) -> Result<Relay, Mistake> {
        let encryption = self.tls.unwrap_or(Encryption::StartTls);
        if self.host.get_ref().contains([':', '/'])
            && self.host.get_ref().parse::<std::net::Ipv6Addr>().is_err()
        {
            return Err(at(&self.host, "`host` is only the name; there are `port` and `tls` for the rest"));
        }
        let mailbox = self.from.get_ref().rsplit('<').next().unwrap_or_default().trim().trim_end_matches('>');
        crate::check_mailbox(mailbox).map_err(|cause| at(&self.from, format!("`from` {cause}")))?;
        let login = match (self.username, self.password_env) {
            (None, None) => None,
            (Some(user), Some(_)) if encryption == Encryption::None => {
                return Err(at(&user, "without TLS the password would cross the network in clear text"));
            }
            (Some(user), Some(password)) => Some((filled(user)?, variable(&password)?)),
            (Some(half), None) | (None, Some(half)) => {
                return Err(at(&half, "`username` and `password_env` go together"));
            }
        };
        let usual = match encryption {
            Encryption::StartTls => 587,
            Encryption::Tls => 465,
            Encryption::None => 25,
        };
        Ok(Relay {
            host: filled(self.host)?,
            port: number("port", self.port, 1, 65_535)?.map_or(usual, |port| port as u16),
            encryption,
            from: self.from.into_inner(),
            login,
            ca_file: self.ca_file,
            timeout: timeout(self.timeout)?,
        })
    }
}

impl WrittenCorrelation {
    pub fn check(self, name: &Text) -> Result<Correlation, Mistake> {
        if ["user", "service", "revision", "qos", "category"].contains(&name.get_ref().as_str()) {
            return Err(at(name, format!("the registry has a correlation set {name}; choose another name")));
        }
        if self.attributes.is_empty() {
            return Err(at(name, format!("{name} needs at least one of `attributes`")));
        }
        Ok(Correlation {
            attributes: self.attributes.into_iter().map(filled).collect::<Result<_, _>>()?,
            filter: self.filter,
        })
    }
}
