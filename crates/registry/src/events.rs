//! The events of the registry. Conditions on services read the same attributes.

use eventlets_model::time::format_instant;
use serde_json::{Value, json};

use crate::Registry;
use crate::given::{Members, Reference, members};

impl Registry {
    pub(crate) fn publish(&mut self, event_type: &str, attributes: Members) {
        if !self.is_in_use() {
            return;
        }
        self.head.last_event += 1;
        let (time, number) = (format_instant(self.clock), self.head.last_event);
        let mut event =
            members(json!({ "type": event_type, "time": time, "SeqNum": number, "Timestamp": self.clock }));
        event.extend(attributes.into_iter().filter(|(_, value)| !value.is_null()));
        self.events.push(Value::from(event).to_string());
    }

    pub(crate) fn user_facts(&self, id: u64) -> Members {
        let user =
            self.users.get(id).map(|user| json!({ "Id": id, "Name": user.name, "Company": user.company }));
        members(json!({ "UserId": user.as_ref().map(|_| id), "User": user }))
    }

    /// Of the user who has that token, if there is one.
    pub(crate) fn token_facts(&self, token: &str) -> Members {
        let user = self.user_with(token).map(|id| self.user_facts(id)).unwrap_or_default();
        with(user, json!({ "Token": Some(token).filter(|name| !name.is_empty()) }))
    }

    pub(crate) fn category_facts(&self, id: u64) -> Members {
        let category = self
            .categories
            .get(id)
            .map(|it| json!({ "Id": id, "Name": it.name, "Description": it.description }));
        members(json!({ "ServiceCategoryId": id, "Category": category }))
    }

    pub(crate) fn service_facts(&self, id: u64) -> Members {
        let Some(service) = self.services.get(id) else { return Members::new() };
        let (given, category) = (&service.given, service.given.category.as_ref().and_then(Reference::id));
        let described = json!({
            "Id": id,
            "Name": given.name,
            "Kind": service.kind(),
            "Description": given.description,
            "Active": given.active,
            "Owner": given.owner.as_ref().and_then(Reference::id).and_then(|owner| self.user_facts(owner).remove("User")),
            "Category": category.and_then(|category| self.category_facts(category).remove("Category")),
            "Metadata": given.metadata,
        });
        members(json!({ "ServiceId": id, "ServiceCategoryId": category, "Service": described }))
    }

    /// With those of its service.
    pub(crate) fn revision_facts(&self, id: u64) -> Members {
        let Some(revision) = self.revisions.get(id) else { return Members::new() };
        let described = json!({
            "Id": id,
            "Name": revision.settings.name,
            "Branch": revision.branch,
            "Parents": revision.parents,
            "Tags": self.tags_of(id),
            "Active": revision.settings.active,
            "Protocol": self.protocol_of(id),
            "Metadata": revision.settings.metadata,
        });
        with(self.service_facts(revision.service), json!({ "ServiceRevisionId": id, "Revision": described }))
    }
}

pub(crate) fn with(mut facts: Members, more: Value) -> Members {
    facts.extend(members(more));
    facts
}
