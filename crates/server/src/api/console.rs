//! The console's files. It has no other way into the server than the public routes.

use axum::http::header;
use axum::response::IntoResponse;

use super::{Call, Reply};
use crate::problem::Problem;

/// No text can become markup or code, and nothing is fetched from elsewhere. The editor writes its styles inline.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    font-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

fn reply(call: &Call, name: &str, caching: &'static str) -> Reply {
    let found = call.shared.config.console.iter().find(|(known, _)| *known == name);
    let (_, content) = found.ok_or_else(|| Problem::not_found("the console has no such file"))?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, *content).into_response())
}

pub(super) async fn page(call: Call) -> Reply {
    reply(&call, "index.html", "no-cache")
}

pub(super) async fn file(call: Call) -> Reply {
    // Only these have a hash of their content in their names.
    let is_hashed = call.path[0].ends_with(".js") || call.path[0].ends_with(".css");
    reply(&call, &call.path[0], if is_hashed { "max-age=31536000, immutable" } else { "no-cache" })
}
