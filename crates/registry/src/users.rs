//! Users, who own services. A token makes its bearer one of them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::given::{Reference, check_size, patched, read, shown};
use crate::table::Entity;
use crate::{Cause, Refusal, Registry, Result};

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct User {
    pub name: String,
    pub company: Option<String>,
    email: Option<String>,
    /// The variable of a `--token`.
    token: Option<String>,
}

impl Entity for User {
    const KIND: &str = "user";

    fn name(&self) -> Option<String> {
        Some(self.name.clone())
    }
}

impl Registry {
    pub(crate) fn user_with(&self, token: &str) -> Option<u64> {
        self.users.iter().find(|(_, user)| user.token.as_deref() == Some(token)).map(|(id, _)| id)
    }

    pub fn users(&self, after: u64) -> impl Iterator<Item = (u64, Value)> {
        self.users.after(after).map(|(id, user)| (id, shown(id, user).into()))
    }

    pub fn user(&self, user: &str) -> Result<Value> {
        self.users.find(user).map(|(id, user)| shown(id, user).into())
    }

    /// Changes that one, or else adds one. `is_token` knows the server's.
    pub fn put_user(
        &mut self,
        which: Option<&str>,
        given: Value,
        is_token: &dyn Fn(&str) -> bool,
    ) -> Result<Value> {
        let known = which.map(|which| self.users.find(which)).transpose()?;
        let user: User =
            known.map_or_else(|| read(given.clone()), |(_, known)| patched(known, given.clone()))?;
        let (id, is_same) = (known.map(|(id, _)| id), known.is_some_and(|(_, known)| *known == user));
        self.users.check_name(&user.name, id)?;
        check_size("a user", &user)?;
        if let Some(email) = &user.email {
            eventlets_connect::check_mailbox(email)
                .map_err(|cause| crate::invalid(format!("`email` {cause}")))?;
        }
        if let Some(token) =
            user.token.as_ref().filter(|_| known.is_none_or(|(_, known)| known.token != user.token))
        {
            // It may be the secret, which must be neither stored nor repeated.
            if !is_token(token) {
                return Err(crate::invalid(
                    "`token` is the name of the variable in one of this server's --token",
                ));
            }
            if self.user_with(token).is_some() {
                return Err(Refusal(Cause::Conflict, format!("another user has the token {token}")));
            }
        }
        self.begin_use();
        let (event_type, id) =
            id.map_or_else(|| ("UserAddedEvent", self.next_id::<User>()), |id| ("UserModifiedEvent", id));
        if !is_same {
            self.users.put(id, user);
            self.publish(event_type, self.user_facts(id));
        }
        self.user(&id.to_string())
    }

    pub fn delete_user(&mut self, user: &str) -> Result<()> {
        let (id, user) = self.users.find(user)?;
        if let Some((_, service)) =
            self.services.iter().find(|(_, it)| it.given.owner == Some(Reference::Id(id)))
        {
            return Err(Refusal(
                Cause::Conflict,
                format!("{} still owns the service {}", user.name, service.given.name),
            ));
        }
        self.publish("UserDeletedEvent", self.user_facts(id));
        self.users.remove(id);
        Ok(())
    }

    /// Tells of a sign-in to the console, or a sign-out.
    pub fn note_session(&mut self, token: &str, begins: bool) {
        let mut facts = self.token_facts(token);
        facts.entry("User").or_insert_with(|| json!({ "Name": token }));
        self.publish(if begins { "UserLoginEvent" } else { "UserLogoutEvent" }, facts);
    }
}
