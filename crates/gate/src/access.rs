//! Who is calling.

use std::env;
use std::ffi::OsString;
use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderValue, Uri};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use crate::screen::Screen;
use crate::{Grant, Refusal, Role, TokenSpec};

const MIN_SECRET_LENGTH: usize = 16;

pub struct Access {
    tokens: Vec<Token>,
    /// What everyone gets on a server without tokens.
    anonymous: Option<Arc<Grant>>,
    screen: Screen,
}

struct Token {
    digest: Digest,
    grant: Arc<Grant>,
}

impl Access {
    /// Takes the values of `--token`, `--allow-host` and `--allow-origin`, and reads the secrets
    /// from the environment.
    pub fn new(tokens: &[TokenSpec], hosts: &[String], origins: &[String]) -> Result<Self, String> {
        Self::with_environment(tokens, hosts, origins, |variable| env::var_os(variable))
    }

    /// As [`Access::new`], with the variables looked up by the caller.
    pub fn with_environment(
        specs: &[TokenSpec],
        hosts: &[String],
        origins: &[String],
        environment: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, String> {
        let mut tokens = Vec::new();
        for (index, TokenSpec(grant)) in specs.iter().enumerate() {
            let variable = grant.name();
            let secret = environment(variable).ok_or_else(|| unset(variable, index + 1))?;
            let digest = digest_secret(variable, secret.as_encoded_bytes())?;
            if let Some(earlier) = find(&tokens, &digest) {
                return Err(repeated(earlier.name(), variable));
            }
            tokens.push(Token { digest, grant: Arc::new(grant.clone()) });
        }
        let screen = Screen::new(hosts, origins, !tokens.is_empty())?;
        let anonymous = tokens.is_empty().then(|| Arc::new(Grant::anonymous_admin()));
        Ok(Self { tokens, anonymous, screen })
    }

    pub fn has_tokens(&self) -> bool {
        !self.tokens.is_empty()
    }

    /// Refuses what a foreign web page made a browser send. Every request must pass it.
    /// Gives the origin to echo for CORS, if the request's is in `--allow-origin`.
    pub fn screen(&self, headers: &HeaderMap, uri: &Uri) -> Result<Option<HeaderValue>, Refusal> {
        self.screen.check(headers, uri)
    }

    /// Refuses with 401 if the token is missing or unknown.
    pub fn identify(&self, headers: &HeaderMap) -> Result<Arc<Grant>, Refusal> {
        if let Some(anonymous) = &self.anonymous {
            return Ok(Arc::clone(anonymous));
        }
        let secret = bearer(headers).ok_or_else(|| {
            Refusal::unauthorized("this server needs a token, in one header `Authorization: Bearer TOKEN`")
        })?;
        find(&self.tokens, &digest(&SHA256, secret))
            .map(Arc::clone)
            .ok_or_else(|| Refusal::unauthorized("the token is not one of this server's"))
    }

    /// What the token of that name may do now. The empty name is that of a caller from when there were no tokens.
    pub fn named(&self, name: &str) -> Option<Arc<Grant>> {
        if name.is_empty() || self.tokens.is_empty() {
            return Some(Arc::new(Grant::anonymous_admin()));
        }
        self.tokens.iter().map(|token| &token.grant).find(|grant| grant.name() == name).cloned()
    }

    /// Also refuses with 403 if the token lacks the role.
    pub fn grant(&self, headers: &HeaderMap, role: Role) -> Result<Arc<Grant>, Refusal> {
        let grant = self.identify(headers)?;
        if !grant.has(role) {
            return Err(Refusal::forbidden(format!("the token {} lacks the role {role}", grant.name())));
        }
        Ok(grant)
    }
}

/// Compares in a time that tells nothing of a near miss.
pub fn is_same_secret(own: &str, given: &str) -> bool {
    let [own, given] = [own, given].map(|secret| digest(&SHA256, secret.as_bytes()));
    own.as_ref().ct_eq(given.as_ref()).into()
}

/// Compares with every token in full, so that the time taken tells nothing of a near miss.
fn find<'a>(tokens: &'a [Token], digest: &Digest) -> Option<&'a Arc<Grant>> {
    let matches = |token: &Token| bool::from(token.digest.as_ref().ct_eq(digest.as_ref()));
    tokens.iter().fold(None, |found, token| if matches(token) { Some(&token.grant) } else { found })
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let (scheme, secret) = values.next()?.as_bytes().split_at_checked(SCHEME.len())?;
    (scheme.eq_ignore_ascii_case(SCHEME) && values.next().is_none()).then(|| secret.trim_ascii())
}

fn digest_secret(variable: &str, secret: &[u8]) -> Result<Digest, String> {
    // A secret that came from a file often ends in a newline, which no header can carry.
    let secret = secret.trim_ascii();
    let fault = if !secret.iter().all(u8::is_ascii_graphic) {
        "has a space or a character outside printable ASCII".to_owned()
    } else if secret.len() < MIN_SECRET_LENGTH {
        format!("is shorter than {MIN_SECRET_LENGTH} characters")
    } else {
        return Ok(digest(&SHA256, secret));
    };
    Err(format!("the secret in {variable} {fault}; `openssl rand -hex 32` makes a good one"))
}

/// A name that is not in the environment may be the secret itself, unless it is too short for one.
fn unset(variable: &str, position: usize) -> String {
    let which = if variable.len() < MIN_SECRET_LENGTH { variable } else { "that it names" };
    format!("--token number {position}: the environment variable {which} is not set; it must hold the secret")
}

fn repeated(earlier: &str, variable: &str) -> String {
    if earlier == variable {
        format!("--token names {variable} twice; join its roles with +, as in {variable}=publish+read")
    } else {
        format!("{earlier} and {variable} hold the same secret; each token needs its own")
    }
}
