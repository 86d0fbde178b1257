//! What a caller may do.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Publish,
    Read,
    /// Includes the others.
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Publish, Self::Read, Self::Admin];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Publish => "publish",
            Self::Read => "read",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub(crate) name: String,
    pub(crate) roles: Vec<Role>,
    pub(crate) types: Option<Vec<String>>,
}

impl Grant {
    pub(crate) fn anonymous_admin() -> Self {
        Self { name: String::new(), roles: vec![Role::Admin], types: None }
    }

    /// The environment variable that holds the token; empty on a server without tokens.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.iter().any(|&held| held == role || held == Role::Admin)
    }

    /// The event types that it is limited to.
    pub fn types(&self) -> Option<&[String]> {
        self.types.as_deref()
    }

    pub fn is_limited(&self) -> bool {
        self.types.is_some()
    }

    /// An event without a type is outside every limit.
    pub fn allows_type(&self, event_type: Option<&str>) -> bool {
        self.types.as_ref().is_none_or(|types| types.iter().any(|each| Some(each.as_str()) == event_type))
    }
}
