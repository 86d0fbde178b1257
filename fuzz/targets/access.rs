//! Five lines: a `--token`, an allowed origin, and the Host, Origin and Authorization of a request.

use axum::http::{HeaderMap, Uri, header};
use eventlets_gate::{Access, TokenSpec};

use crate::support::seeds::{self, Seeds};
use crate::support::text;

const SECRET: &str = "a-secret-that-is-long-enough-to-pass";

pub fn run(input: &[u8]) -> Option<()> {
    let [token, allowed, host, origin, authorization] =
        Vec::from_iter(text(input)?.split('\n')).try_into().ok()?;
    let tokens = Vec::from_iter(token.parse::<TokenSpec>());
    let access =
        Access::with_environment(&tokens, &[], &[allowed.to_owned()], |_| Some(SECRET.into())).ok()?;
    let given = [(header::HOST, host), (header::ORIGIN, origin), (header::AUTHORIZATION, authorization)];
    let headers =
        HeaderMap::from_iter(given.into_iter().filter_map(|(name, it)| Some((name, it.parse().ok()?))));
    let is_known = access.identify(&headers).is_ok();
    assert!(!is_known || tokens.is_empty() || authorization.contains(SECRET));
    access.screen(&headers, &Uri::default()).ok().filter(|_| is_known).map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("access")
}
