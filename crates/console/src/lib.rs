//! The console, whose source is in `web/`.

/// By name. Without Node.js at build time there is only an `index.html` that says how to get the rest.
pub static FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/files.rs"));
