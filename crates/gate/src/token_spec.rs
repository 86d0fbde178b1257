//! The value of `--token`.

use std::str::FromStr;

use crate::{Grant, Role};

const FORM: &str = "write VARIABLE=ROLES[:TYPES], such as TRUCKS=publish:Reading,Delivered or \
                    OPS=publish+read, and put the secret in the environment variable of that name";

/// `VARIABLE=ROLES[:TYPES]`: which environment variable holds a secret, and what that secret grants.
#[derive(Clone, Debug)]
pub struct TokenSpec(pub(crate) Grant);

/// No error repeats the text, which may be a secret pasted by mistake.
impl FromStr for TokenSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (variable, rights) = text.split_once('=').ok_or(FORM)?;
        if !is_variable_name(variable) {
            return Err(format!("a variable's name has only letters, digits and _; {FORM}"));
        }
        let (roles, types) =
            rights.split_once(':').map_or((rights, None), |(roles, types)| (roles, Some(types)));
        let roles = roles.split('+').map(Role::named).collect::<Option<Vec<_>>>();
        let roles = roles.ok_or_else(|| format!("the roles are publish, read and admin; {FORM}"))?;
        if types.is_some() && roles.contains(&Role::Admin) {
            return Err("admin cannot be limited to types; use publish, read or publish+read".to_owned());
        }
        let types = types.map(read_types).transpose()?;
        Ok(Self(Grant { name: variable.to_owned(), roles, types }))
    }
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn read_types(list: &str) -> Result<Vec<String>, String> {
    let read = |name: &str| match name.trim() {
        "" => Err(format!("an event type is empty; {FORM}")),
        name => Ok(name.to_owned()),
    };
    list.split(',').map(read).collect()
}
