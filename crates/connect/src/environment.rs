//! Secrets, and files that the settings name.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub(crate) struct Environment<'a> {
    /// The base of relative paths.
    pub folder: &'a Path,
    pub variables: &'a dyn Fn(&str) -> Option<String>,
}

impl Environment<'_> {
    /// Secrets that came from files often end in a line break, which is no part of them.
    pub fn secret(&self, variable: &str) -> Result<String, String> {
        match (self.variables)(variable).as_deref().map(str::trim) {
            None => Err(format!("the environment variable {variable} is not set")),
            Some("") => Err(format!("the environment variable {variable} is empty")),
            Some(value) => Ok(value.to_owned()),
        }
    }
}

pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let certificates = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    certificates
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}
