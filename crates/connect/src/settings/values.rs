//! Checks single values, and points at those that are wrong.

use std::collections::BTreeMap;
use std::time::Duration;

use eventlets_model::time::parse_duration;
use toml::Spanned;
use ureq::http::Method;

use super::{Mistake, Text, Url};
use crate::template::Template;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
const DELIVERY_POLICIES: [&str; 4] = ["full", "recent", "change", "no"];

pub(super) fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Mistake {
    Mistake { message: message.into(), offset: place.span().start }
}

pub(super) fn sections<W, T>(
    written: BTreeMap<Text, W>,
    check: impl Fn(W, &Text) -> Result<T, Mistake>,
) -> Result<BTreeMap<String, T>, Mistake> {
    let checked = |(name, section): (Text, W)| {
        if name.get_ref().is_empty() || name.get_ref().contains(char::is_control) {
            return Err(at(&name, "a name cannot be empty, or hold control characters"));
        }
        check(section, &name).map(|section| (name.into_inner(), section))
    };
    written.into_iter().map(checked).collect()
}

pub(super) fn filled(text: Text) -> Result<String, Mistake> {
    if text.get_ref().trim().is_empty() || text.get_ref().contains('\0') {
        return Err(at(&text, "this cannot be empty, or hold a NUL character"));
    }
    Ok(text.into_inner())
}

pub(super) fn url(
    name: &Text,
    key: &str,
    written: Option<Text>,
    from_variable: Option<Text>,
) -> Result<Url, Mistake> {
    match (written, from_variable) {
        (Some(url), None) => {
            Template::parse(url.get_ref()).map(Url::Written).map_err(|cause| at(&url, cause))
        }
        (None, Some(name)) => variable(&name).map(Url::Variable),
        _ => Err(at(name, format!("{name} needs either `{key}` or `{key}_env`"))),
    }
}

/// What fails here may be a secret in the wrong place, so the message does not repeat it.
pub(super) fn variable(name: &Text) -> Result<String, Mistake> {
    let text = name.get_ref();
    let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !text.starts_with(crate::webhook::SECRET_PREFIX);
    match is_name {
        true => Ok(text.clone()),
        false => {
            Err(at(name, "this takes the name of an environment variable, like MY_SECRET, not its value"))
        }
    }
}

pub(super) fn method(text: &Text) -> Result<Method, Mistake> {
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE]
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(text.get_ref()))
        .ok_or_else(|| at(text, "`method` is GET, POST, PUT, PATCH or DELETE"))
}

pub(super) fn delivery(text: &Text) -> Result<&'static str, Mistake> {
    DELIVERY_POLICIES
        .into_iter()
        .find(|policy| policy.eq_ignore_ascii_case(text.get_ref()))
        .ok_or_else(|| at(text, "`delivery` is full, recent, change or no"))
}

pub(super) fn duration(text: &Text) -> Result<Duration, Mistake> {
    let millis = parse_duration(text.get_ref()).map_err(|error| at(text, error.to_string()))?;
    Ok(Duration::from_millis(millis.unsigned_abs()))
}

pub(super) fn timeout(text: Option<Text>) -> Result<Duration, Mistake> {
    let Some(text) = text else { return Ok(DEFAULT_TIMEOUT) };
    Some(duration(&text)?)
        .filter(|timeout| !timeout.is_zero() && *timeout <= MAX_TIMEOUT)
        .ok_or_else(|| at(&text, "`timeout` is between 1ms and 1h"))
}

pub(super) fn number(
    key: &str,
    written: Option<Spanned<i64>>,
    least: u32,
    most: u32,
) -> Result<Option<u32>, Mistake> {
    let checked = |written: Spanned<i64>| {
        u32::try_from(*written.get_ref())
            .ok()
            .filter(|number| (least..=most).contains(number))
            .ok_or_else(|| at(&written, format!("`{key}` is between {least} and {most}")))
    };
    written.map(checked).transpose()
}
