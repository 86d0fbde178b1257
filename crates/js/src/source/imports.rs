//! Which file of the app an import means.

use super::Files;
use super::typescript::has_types;

const EXTENSIONS: [&str; 5] = [".js", ".mjs", ".ts", ".mts", ".json"];

/// As for TypeScript's compiler, `x.js` may be `x.ts`, and TypeScript may leave the extension out.
pub(super) fn resolve(files: &dyn Files, importer: &str, specifier: &str) -> Result<String, String> {
    let path = within_app(importer, specifier)?;
    let candidates = match EXTENSIONS.iter().find(|extension| path.ends_with(**extension)) {
        Some(&(".js" | ".mjs")) => vec![path.clone(), format!("{}ts", &path[..path.len() - "js".len()])],
        Some(_) => return Ok(path),
        None if has_types(importer) => [".ts", ".js", "/index.ts"].map(|end| format!("{path}{end}")).into(),
        None => {
            return Err(format!("cannot import {specifier:?}: the name must end in .js, .mjs, .ts or .json"));
        }
    };
    Ok(candidates.iter().find(|name| files.has(name)).unwrap_or(&candidates[0]).clone())
}

fn within_app(importer: &str, specifier: &str) -> Result<String, String> {
    if specifier == "eventlets" {
        return Err("\"eventlets\" has only types, which `import type` takes in TypeScript".to_owned());
    }
    if !specifier.starts_with("./") && !specifier.starts_with("../") {
        return Err(format!(
            "cannot import {specifier:?}: an eventlet imports only files of its app, like \"./lib/x.js\""
        ));
    }
    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.pop();
    for part in specifier.split('/') {
        match part {
            "." | "" => {}
            ".." if parts.pop().is_none() => {
                return Err(format!("cannot import {specifier:?}: it is outside the app's folder"));
            }
            ".." => {}
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}
