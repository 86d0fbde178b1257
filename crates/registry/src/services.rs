//! Services, and who may change them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::events::with;
use crate::given::{Members, Reference, check_size, patched, read, shown, yes};
use crate::table::Entity;
use crate::{Actor, Cause, NewRevision, Refusal, Registry, Result, invalid};

/// What its owner says of it. Stored references are ids.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Given {
    pub name: String,
    pub description: Option<String>,
    pub owner: Option<Reference>,
    pub category: Option<Reference>,
    #[serde(default = "yes")]
    pub active: bool,
    #[serde(default)]
    pub metadata: Members,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Service {
    pub given: Given,
    pub is_eventlet: bool,
    /// Oldest first.
    pub revisions: Vec<u64>,
}

impl Entity for Service {
    const KIND: &str = "service";

    fn name(&self) -> Option<String> {
        Some(if self.is_eventlet { eventlet_name(&self.given.name) } else { self.given.name.clone() })
    }
}

/// Eventlets come and go with the app, whatever the services are called.
pub(crate) fn eventlet_name(name: &str) -> String {
    format!("({name})")
}

impl Service {
    pub fn kind(&self) -> &'static str {
        if self.is_eventlet { "eventlet" } else { "service" }
    }
}

pub struct NewService {
    given: Members,
    pub revision: Option<NewRevision>,
}

impl NewService {
    pub fn read(given: Value) -> Result<Self> {
        let mut given: Members = read(given)?;
        let revision = given.remove("revision").filter(|it| !it.is_null()).map(NewRevision::read).transpose();
        Ok(Self {
            revision: revision
                .map_err(|Refusal(cause, text)| Refusal(cause, format!("in `revision`: {text}")))?,
            given,
        })
    }
}

impl Registry {
    pub(crate) fn find_service(&self, text: &str) -> Result<(u64, &Service)> {
        self.services
            .find(text)
            .or_else(|refusal| self.services.find(&eventlet_name(text)).map_err(|_| refusal))
    }

    pub(crate) fn check_owner(&self, service: &Service, actor: Actor<'_>) -> Result<()> {
        let is_owner = || {
            self.user_with(actor.token).is_some_and(|user| service.given.owner == Some(Reference::Id(user)))
        };
        match actor.is_admin || is_owner() {
            true => Ok(()),
            false => Err(Refusal(
                Cause::Forbidden,
                format!("only its owner or an admin may change {}", service.given.name),
            )),
        }
    }

    /// The same, for what a deployment decides for an eventlet.
    pub(crate) fn check_maker(&self, service: &Service, actor: Actor<'_>) -> Result<()> {
        self.check_owner(service, actor)?;
        match service.is_eventlet {
            true => Err(Refusal(
                Cause::Conflict,
                format!("{} is an eventlet, and changes by deployment", service.given.name),
            )),
            false => Ok(()),
        }
    }

    /// Turns names into ids. Those who are no admins own what they give.
    fn resolve(&self, mut given: Given, actor: Actor<'_>) -> Result<Given> {
        let unknown = |Refusal(_, message)| invalid(message);
        let owner = given
            .owner
            .map(|it| self.users.find(&it.text()).map(|(id, _)| id))
            .transpose()
            .map_err(unknown)?;
        let category = given
            .category
            .map(|it| self.categories.find(&it.text()).map(|(id, _)| id))
            .transpose()
            .map_err(unknown)?;
        let own = self.user_with(actor.token);
        if !actor.is_admin && (own.is_none() || owner.is_some_and(|owner| Some(owner) != own)) {
            let message = format!(
                "the token {} may offer services only as the user who has it as `token`",
                actor.token
            );
            return Err(Refusal(Cause::Forbidden, message));
        }
        (given.owner, given.category) =
            (owner.or(own.filter(|_| !actor.is_admin)).map(Reference::Id), category.map(Reference::Id));
        check_size("a service", &given).map(|()| given)
    }

    fn show_service(&self, id: u64, service: &Service) -> Members {
        let Given { owner, category, .. } = &service.given;
        let owner = owner.as_ref().and_then(Reference::id).and_then(|id| Some((id, self.users.get(id)?)));
        let category =
            category.as_ref().and_then(Reference::id).and_then(|id| Some((id, self.categories.get(id)?)));
        let more = json!({
            "owner": owner.map(|(id, user)| json!({ "id": id, "name": user.name, "company": user.company })),
            "category": category.map(|(id, category)| json!({ "id": id, "name": category.name })),
            "kind": service.kind(),
            "revisions": Value::from_iter(service.revisions.iter().map(|&id| self.show_revision(id))),
        });
        with(shown(id, &service.given), more)
    }

    pub fn services(&self, after: u64) -> impl Iterator<Item = (u64, Value)> {
        self.services.after(after).map(|(id, service)| (id, self.show_service(id, service).into()))
    }

    pub fn service(&self, service: &str) -> Result<Value> {
        self.find_service(service).map(|(id, service)| self.show_service(id, service).into())
    }

    pub fn add_service(
        &mut self,
        NewService { mut given, revision }: NewService,
        actor: Actor<'_>,
    ) -> Result<Value> {
        if let Some(title) = revision.as_ref().and_then(NewRevision::title) {
            given.entry("name").or_insert_with(|| title.into());
        }
        let given = self.resolve(read(given.into())?, actor)?;
        self.services.check_name(&given.name, None)?;
        let service = Service { given, is_eventlet: false, revisions: Vec::new() };
        let revision = revision.map(|revision| self.vet_revision(&service, revision, actor)).transpose()?;
        self.begin_use();
        let id = self.insert_service(service);
        revision
            .into_iter()
            .for_each(|(revision, description)| _ = self.insert_revision(id, revision, description));
        self.service(&id.to_string())
    }

    pub(crate) fn insert_service(&mut self, service: Service) -> u64 {
        let id = self.next_id::<Service>();
        self.services.put(id, service);
        self.publish("ServicePublishedEvent", self.service_facts(id));
        id
    }

    pub fn change_service(&mut self, service: &str, patch: Value, actor: Actor<'_>) -> Result<Value> {
        let (id, known) = self.find_service(service)?;
        self.check_owner(known, actor)?;
        let (given, before) = (self.resolve(patched(&known.given, patch)?, actor)?, known.given.clone());
        if (&given.name, given.active) != (&before.name, before.active) {
            self.check_maker(known, actor)?;
            self.services.check_name(&given.name, Some(id))?;
        }
        let (is_active, is_modified) = (given.active, given != Given { active: given.active, ..before });
        let changed = Service { given, is_eventlet: known.is_eventlet, revisions: known.revisions.clone() };
        self.begin_use();
        self.services.put(id, changed);
        if is_modified {
            self.publish("ServiceModifiedEvent", self.service_facts(id));
        }
        if is_active != before.active {
            self.publish(
                if is_active { "ServiceActivatedEvent" } else { "ServiceDeactivatedEvent" },
                self.service_facts(id),
            );
        }
        self.service(&id.to_string())
    }

    pub fn delete_service(&mut self, service: &str, actor: Actor<'_>) -> Result<()> {
        let (id, service) = self.find_service(service)?;
        self.check_maker(service, actor)?;
        self.remove_service(id);
        Ok(())
    }

    pub(crate) fn remove_service(&mut self, id: u64) {
        self.publish("ServiceDeletedEvent", self.service_facts(id));
        self.services
            .remove(id)
            .into_iter()
            .flat_map(|service| service.revisions)
            .for_each(|revision| self.remove_revision(revision));
    }
}
