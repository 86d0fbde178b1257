//! The graph of a service's revisions, with its branches and tags.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_model::Millis;
use eventlets_model::time::{DAY, format_instant};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::events::with;
use crate::given::{Members, check_label, check_size, duration, patched, read, shown, yes};
use crate::services::Service;
use crate::table::Entity;
use crate::{Actor, Cause, Description, Refusal, Registry, Result, invalid};

pub(crate) const MAIN: &str = "main";
/// The graph gives them.
const GRAPH_TAGS: [&str; 3] = ["initial", "head", "latest"];
const MAX_TAGS: usize = 64;
const MAX_REVISIONS: usize = 1000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Probing {
    pub every: String,
    pub url: Option<String>,
    pub operation: Option<String>,
    pub request: Option<Value>,
}

/// What can be changed later.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub name: Option<String>,
    #[serde(default = "yes")]
    pub active: bool,
    pub endpoint: Option<String>,
    pub timeout: Option<String>,
    pub token_env: Option<String>,
    #[serde(default)]
    pub headers_env: BTreeMap<String, String>,
    pub probe: Option<Probing>,
    #[serde(default)]
    pub metadata: Members,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Revision {
    pub service: u64,
    pub parents: Vec<u64>,
    pub branch: String,
    pub tags: BTreeSet<String>,
    pub published: Millis,
    pub settings: Settings,
    /// Of an eventlet's code.
    pub fingerprint: Option<u64>,
}

impl Entity for Revision {
    const KIND: &str = "revision";
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    parents: Option<Vec<u64>>,
    branch: Option<String>,
    tags: BTreeSet<String>,
    document: Option<Value>,
    document_url: Option<String>,
}

pub struct NewRevision {
    placement: Placement,
    settings: Settings,
    description: Option<Description>,
}

impl NewRevision {
    pub fn read(given: Value) -> Result<Self> {
        let is_placement = |(name, _): &(String, Value)| {
            ["parents", "branch", "tags", "document", "documentUrl"].contains(&name.as_str())
        };
        let given = read::<Members>(given)?.into_iter().filter(|(_, value)| !value.is_null());
        let (placement, settings): (Members, Members) = given.partition(is_placement);
        let mut new =
            Self { placement: read(placement.into())?, settings: read(settings.into())?, description: None };
        match new.placement.document.take() {
            Some(_) if new.placement.document_url.is_some() => {
                return Err(invalid("give either `document` or `documentUrl`"));
            }
            Some(Value::String(text)) => new.describe(text.as_bytes(), true)?,
            Some(json) => new.describe(json.to_string().as_bytes(), true)?,
            None => {}
        }
        Ok(new)
    }

    /// Where its document is still to be fetched from.
    pub fn document_url(&self) -> Option<&str> {
        self.placement.document_url.as_deref()
    }

    /// A document that `is_text` is in UTF-8, whatever it declares.
    pub fn describe(&mut self, document: &[u8], is_text: bool) -> Result<()> {
        let description = Description::parse(document, is_text, self.document_url());
        self.description =
            Some(description.map_err(|cause| invalid(format!("the document cannot be used: {cause}")))?);
        Ok(())
    }

    pub(crate) fn title(&self) -> Option<&str> {
        self.description.as_ref()?.title.as_deref()
    }
}

impl Settings {
    pub fn timeout_ms(&self) -> Result<Millis> {
        self.timeout.as_ref().map_or(Ok(10_000), |text| duration("timeout", text, 1..=3_600_000))
    }

    pub fn probe_ms(&self) -> Result<Option<Millis>> {
        self.probe.as_ref().map(|probe| duration("probe.every", &probe.every, 100..=DAY)).transpose()
    }

    fn check(&self, description: Option<&Description>, actor: Actor<'_>) -> Result<()> {
        let lacking = || {
            invalid(if description.is_some() {
                "the document has no absolute address; give `endpoint`"
            } else {
                "a revision needs an `endpoint`, a `document` or a `documentUrl`"
            })
        };
        actor.check_reach("the `endpoint`", self.endpoint.as_ref().ok_or_else(lacking)?)?;
        self.name.iter().try_for_each(|name| check_label("name", name))?;
        self.timeout_ms().and(self.probe_ms()).and(check_size("a revision", self))?;
        for variable in self.token_env.iter().chain(self.headers_env.values()) {
            if !actor.is_admin {
                return Err(Refusal(
                    Cause::Forbidden,
                    "only an admin may set up a revision that is sent the server's secrets".to_owned(),
                ));
            }
            if variable.is_empty()
                || variable.len() > 100
                || !variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return Err(invalid(
                    "`tokenEnv` and `headersEnv` take the name of an environment variable, not its value",
                ));
            }
        }
        match &self.probe {
            Some(Probing { url: Some(url), operation: None, request: None, .. }) => {
                actor.check_reach("the `url` of the probe", url)
            }
            Some(Probing { url: Some(_), .. }) => {
                Err(invalid("a probe has either a `url`, or an `operation` and a `request`"))
            }
            Some(probe) => probe
                .exchange(self, description.map(|it| &*it.interface))
                .map(drop)
                .map_err(|cause| invalid(format!("the probe: {cause}"))),
            None => Ok(()),
        }
    }
}

fn check_tags(tags: &BTreeSet<String>) -> Result<()> {
    if let Some(tag) = GRAPH_TAGS.into_iter().find(|tag| tags.contains(*tag)) {
        return Err(invalid(format!("the tag `{tag}` follows from the graph, and cannot be given")));
    }
    if tags.len() > MAX_TAGS {
        return Err(invalid(format!("a revision has at most {MAX_TAGS} tags")));
    }
    tags.iter().try_for_each(|tag| check_label("tag", tag))
}

impl Registry {
    fn head_of(&self, service: &Service, branch: &str) -> Option<u64> {
        service
            .revisions
            .iter()
            .copied()
            .rfind(|&id| self.revisions.get(id).is_some_and(|it| it.branch == branch))
    }

    pub(crate) fn tags_of(&self, id: u64) -> Vec<&str> {
        let Some((revision, service)) =
            self.revisions.get(id).and_then(|it| Some((it, self.services.get(it.service)?)))
        else {
            return Vec::new();
        };
        let holds = [
            revision.parents.is_empty(),
            self.head_of(service, &revision.branch) == Some(id),
            service.revisions.last() == Some(&id),
        ];
        let of_graph = GRAPH_TAGS.into_iter().zip(holds).filter_map(|(tag, holds)| holds.then_some(tag));
        revision.tags.iter().map(String::as_str).chain(of_graph).collect()
    }

    pub(crate) fn protocol_of(&self, id: u64) -> Option<&'static str> {
        let plain = self.revisions.get(id)?.settings.endpoint.as_ref().map(|_| "json");
        self.descriptions.get(id).map(|it| it.interface.protocol()).or(plain)
    }

    pub(crate) fn show_revision(&self, id: u64) -> Members {
        let Some(revision) = self.revisions.get(id) else { return Members::new() };
        let more = json!({
            "service": revision.service,
            "parents": revision.parents,
            "branch": revision.branch,
            "tags": self.tags_of(id),
            "published": format_instant(revision.published),
            "protocol": self.protocol_of(id),
            "operations": self.descriptions.get(id).map(|it| Vec::from_iter(it.interface.operations())).unwrap_or_default(),
            "quality": self.figures(id),
        });
        with(shown(id, &revision.settings), more)
    }

    pub fn revision(&self, revision: &str) -> Result<Value> {
        self.revisions.find(revision).map(|(id, _)| self.show_revision(id).into())
    }

    /// That which it was registered from.
    pub fn document(&self, revision: &str) -> Result<&str> {
        let found = self.descriptions.get(self.revisions.find(revision)?.0);
        found
            .map(|it| it.document.as_str())
            .ok_or_else(|| Refusal(Cause::NotFound, "the revision has no document".to_owned()))
    }

    /// Without parents it follows the head of its branch, or else of the main one.
    pub(crate) fn vet_revision(
        &self,
        service: &Service,
        new: NewRevision,
        actor: Actor<'_>,
    ) -> Result<(Revision, Option<Description>)> {
        let NewRevision { placement: Placement { parents, branch, tags, .. }, mut settings, description } =
            new;
        if service.revisions.len() >= MAX_REVISIONS {
            return Err(Refusal(Cause::Conflict, format!("a service has at most {MAX_REVISIONS} revisions")));
        }
        if let Some(stranger) = parents.iter().flatten().find(|id| !service.revisions.contains(id)) {
            return Err(invalid(format!("the parent {stranger} is no revision of {}", service.given.name)));
        }
        let inherited = || Some(self.revisions.get(*parents.as_ref()?.first()?)?.branch.clone());
        let branch = branch.or_else(inherited).unwrap_or_else(|| MAIN.to_owned());
        let mut parents = parents.unwrap_or_else(|| {
            Vec::from_iter(self.head_of(service, &branch).or_else(|| self.head_of(service, MAIN)))
        });
        let mut seen = BTreeSet::new();
        parents.retain(|id| seen.insert(*id));
        if let Some(Description { endpoint, version, .. }) = &description {
            settings.endpoint = settings.endpoint.or(endpoint.clone());
            settings.name = settings.name.or(version.clone().filter(|it| check_label("name", it).is_ok()));
        }
        check_label("branch", &branch).and(check_tags(&tags)).and(self.revisions.check_room())?;
        settings.check(description.as_ref(), actor)?;
        Ok((
            Revision { parents, branch, tags, settings, published: self.now, ..Revision::default() },
            description,
        ))
    }

    pub(crate) fn insert_revision(
        &mut self,
        service: u64,
        revision: Revision,
        description: Option<Description>,
    ) -> u64 {
        let (id, tags) = (self.next_id::<Revision>(), revision.tags.clone());
        self.revisions.put(id, Revision { service, ..revision });
        description.into_iter().for_each(|description| self.descriptions.put(id, description));
        self.services.change(service).into_iter().for_each(|service| service.revisions.push(id));
        self.publish("RevisionPublishedEvent", self.revision_facts(id));
        for tag in tags {
            self.publish("RevisionTagAddedEvent", with(self.revision_facts(id), json!({ "Tag": tag })));
        }
        id
    }

    pub(crate) fn remove_revision(&mut self, id: u64) {
        self.revisions.remove(id);
        self.descriptions.remove(id);
        self.qualities.remove(id);
    }

    pub fn add_revision(&mut self, service: &str, new: NewRevision, actor: Actor<'_>) -> Result<Value> {
        let (id, service) = self.find_service(service)?;
        self.check_maker(service, actor)?;
        let (revision, description) = self.vet_revision(service, new, actor)?;
        let id = self.insert_revision(id, revision, description);
        Ok(self.show_revision(id).into())
    }

    fn with_service(&self, revision: &str) -> Result<(u64, &Revision, &Service)> {
        let (id, revision) = self.revisions.find(revision)?;
        Ok((id, revision, self.services.find(&revision.service.to_string())?.1))
    }

    pub fn change_revision(&mut self, revision: &str, patch: Value, actor: Actor<'_>) -> Result<Value> {
        let (id, known, service) = self.with_service(revision)?;
        self.check_maker(service, actor)?;
        let wanted = patched(&known.settings, patch)?;
        let (is_active, settings) = (wanted.active, Settings { active: known.settings.active, ..wanted });
        if settings != known.settings {
            settings.check(self.descriptions.get(id), actor)?;
            if settings.endpoint != known.settings.endpoint {
                self.qualities.remove(id);
            }
            self.revisions.change(id).into_iter().for_each(|revision| revision.settings = settings.clone());
            self.publish("ServiceModifiedEvent", self.revision_facts(id));
        }
        self.activate(id, is_active);
        Ok(self.show_revision(id).into())
    }

    pub(crate) fn activate(&mut self, id: u64, is_active: bool) {
        if self.revisions.get(id).is_some_and(|it| it.settings.active != is_active) {
            self.revisions.change(id).into_iter().for_each(|revision| revision.settings.active = is_active);
            self.publish(
                if is_active { "RevisionActivatedEvent" } else { "RevisionDeactivatedEvent" },
                self.revision_facts(id),
            );
        }
    }

    /// Adds it, or takes it away.
    pub fn tag(&mut self, revision: &str, tag: &str, is_wanted: bool, actor: Actor<'_>) -> Result<Value> {
        let (id, known, service) = self.with_service(revision)?;
        self.check_owner(service, actor)?;
        let mut tags = known.tags.clone();
        let is_change = if is_wanted { tags.insert(tag.to_owned()) } else { tags.remove(tag) };
        check_tags(&tags).and(check_tags(&[tag.to_owned()].into()))?;
        if is_change {
            self.begin_use();
            self.revisions.change(id).into_iter().for_each(|revision| revision.tags = tags.clone());
            let event_type = if is_wanted { "RevisionTagAddedEvent" } else { "RevisionTagRemovedEvent" };
            self.publish(event_type, with(self.revision_facts(id), json!({ "Tag": tag })));
        }
        Ok(self.show_revision(id).into())
    }
}
