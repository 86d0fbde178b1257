//! Categories: services that do the same job, and so can stand in for one another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::given::{Reference, check_size, patched, read, shown};
use crate::table::Entity;
use crate::{Cause, Refusal, Registry, Result};

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Category {
    pub name: String,
    pub description: Option<String>,
}

impl Entity for Category {
    const KIND: &str = "category";

    fn name(&self) -> Option<String> {
        Some(self.name.clone())
    }
}

impl Registry {
    pub fn categories(&self, after: u64) -> impl Iterator<Item = (u64, Value)> {
        self.categories.after(after).map(|(id, category)| (id, shown(id, category).into()))
    }

    pub fn category(&self, category: &str) -> Result<Value> {
        self.categories.find(category).map(|(id, category)| shown(id, category).into())
    }

    /// Changes that one, or else adds one.
    pub fn put_category(&mut self, which: Option<&str>, given: Value) -> Result<Value> {
        let (id, category): (_, Category) =
            match which.map(|which| self.categories.find(which)).transpose()? {
                Some((id, known)) => (Some(id), patched(known, given)?),
                None => (None, read(given)?),
            };
        self.categories.check_name(&category.name, id)?;
        check_size("a category", &category)?;
        self.begin_use();
        let event_type =
            if id.is_some() { "ServiceCategoryModifiedEvent" } else { "ServiceCategoryAddedEvent" };
        let id = id.unwrap_or_else(|| self.next_id::<Category>());
        if self.categories.get(id) != Some(&category) {
            self.categories.put(id, category);
            self.publish(event_type, self.category_facts(id));
        }
        self.category(&id.to_string())
    }

    pub fn delete_category(&mut self, category: &str) -> Result<()> {
        let (id, category) = self.categories.find(category)?;
        if let Some((_, member)) =
            self.services.iter().find(|(_, it)| it.given.category == Some(Reference::Id(id)))
        {
            return Err(Refusal(
                Cause::Conflict,
                format!("the service {} is still in {}", member.given.name, category.name),
            ));
        }
        self.publish("ServiceCategoryDeletedEvent", self.category_facts(id));
        self.categories.remove(id);
        Ok(())
    }
}
