mod listening;
mod screening;
mod tokens;

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use crate::{Access, TokenSpec};

const SECRET: &str = "0123456789abcdef";

fn access_with(specs: &[&str], environment: &[(&str, &str)]) -> Result<Access, String> {
    let specs: Vec<TokenSpec> = specs.iter().map(|spec| spec.parse().unwrap()).collect();
    Access::with_environment(&specs, &[], &[], |variable| {
        environment.iter().find(|(name, _)| *name == variable).map(|(_, secret)| secret.into())
    })
}

fn without_tokens() -> Access {
    Access::new(&[], &[], &[]).unwrap()
}

fn headers(lines: &[&str]) -> HeaderMap {
    let read = |line: &&str| {
        let (name, value) = line.split_once(": ").unwrap();
        (name.parse::<HeaderName>().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
    };
    lines.iter().map(read).collect()
}
