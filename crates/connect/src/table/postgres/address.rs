//! Connection strings. The driver knows neither `sslrootcert` nor the modes that verify, so those two
//! settings are taken out before it reads the rest. Messages quote nothing: any part may be the password.

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

const UNREADABLE: &str = "this is not a connection string like postgres://USER:PASSWORD@HOST/DATABASE or \
                          `host=HOST user=USER`, or it has a setting that is not supported";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub(crate) struct Address {
    pub config: Config,
    pub verify: Verify,
    /// Without one, the public authorities are trusted.
    pub root_file: Option<String>,
}

/// One `name=value` of a connection string.
struct Setting<'a> {
    name: &'a str,
    value: String,
    written: &'a str,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let (start, settings) =
            if is_url { split_url(text) } else { ("", split_words(text).ok_or(UNREADABLE)?) };
        let (mut mode, mut root_file, mut others) = (None, None, Vec::new());
        for Setting { name, value, written } in settings {
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => root_file = Some(value),
                _ => others.push(written),
            }
        }
        let rest = start.to_owned() + &others.join(if is_url { "&" } else { " " });
        let mut config: Config = rest.parse().map_err(|_| UNREADABLE)?;

        // As in libpq.
        let wants_public_roots = root_file.take_if(|file| file == "system").is_some();
        let if_given_roots = if root_file.is_some() { Verify::Issuer } else { Verify::Nothing };
        let (mode, verify) = match mode.as_deref() {
            Some("verify-full") => (SslMode::Require, Verify::IssuerAndName),
            None if wants_public_roots => (SslMode::Require, Verify::IssuerAndName),
            _ if wants_public_roots => return Err("sslrootcert=system needs sslmode=verify-full".to_owned()),
            Some("verify-ca") if root_file.is_none() => {
                return Err("sslmode=verify-ca needs sslrootcert".to_owned());
            }
            Some("require" | "verify-ca") => (SslMode::Require, if_given_roots),
            None | Some("allow" | "prefer") => (SslMode::Prefer, if_given_roots),
            Some("disable") => (SslMode::Disable, Verify::Nothing),
            Some(_) => return Err("sslmode is disable, prefer, require, verify-ca or verify-full".to_owned()),
        };
        config.ssl_mode(mode);
        if config.get_application_name().is_none() {
            config.application_name("eventlets");
        }
        Ok(Self { config, verify, root_file })
    }
}

/// The URL through its `?`, and the settings after that. A password may hold a `?` too.
fn split_url(url: &str) -> (&str, Vec<Setting<'_>>) {
    let host = url.find('@').unwrap_or(0);
    let (start, query) = url.split_at(url[host..].find('?').map_or(url.len(), |mark| host + mark + 1));
    let settings = query.split('&').filter(|written| !written.is_empty()).map(|written| {
        let (name, value) = written.split_once('=').unwrap_or((written, ""));
        Setting { name, value: percent_decode_str(value).decode_utf8_lossy().into_owned(), written }
    });
    (start, settings.collect())
}

/// Reads `host=db password='it\'s'`.
fn split_words(text: &str) -> Option<Vec<Setting<'_>>> {
    let (mut settings, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=')?;
        let is_quoted = after.trim_start().starts_with('\'');
        let mut characters = after.trim_start()[usize::from(is_quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                Some('\\') => value.push(characters.next()?),
                Some('\'') if is_quoted => break,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                None if is_quoted => return None,
                _ => break,
            }
        }
        let written = &rest[..rest.len() - characters.as_str().len()];
        settings.push(Setting { name: name.trim_end(), value, written });
        rest = characters.as_str().trim_start();
    }
    Some(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_of_tls_are_found_in_both_forms() {
        for text in [
            "postgres://me:a?b%20sslmode=disable@db/s?sslmode=verify-full&port=5&sslrootcert=my%20ca.pem",
            r"host=db password='a?b sslmode=disable' sslmode = verify-full sslrootcert=my\ ca.pem dbname=s",
        ] {
            let Address { config, verify, root_file } = Address::parse(text).unwrap();
            assert_eq!((config.get_ssl_mode(), verify), (SslMode::Require, Verify::IssuerAndName));
            assert_eq!(root_file.as_deref(), Some("my ca.pem"));
            assert_eq!(config.get_password(), Some(&b"a?b sslmode=disable"[..]));
            assert_eq!(config.get_dbname(), Some("s"));
        }
    }

    #[test]
    fn mistakes_quote_nothing() {
        for text in ["hunter2", "password=my hunter2=", "password='hunter2", "host=db sslmode=hunter2"] {
            assert!(!Address::parse(text).err().unwrap().contains("hunter2"), "{text}");
        }
    }
}
