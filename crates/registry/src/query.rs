//! Finds revisions by service, category and tag, and by a condition on their metadata and quality.

use eventlets_expr::Filter;
use eventlets_model::{Place, did_you_mean, json};
use serde_json::{Value, json};

use crate::events::with;
use crate::given::{Members, Reference};
use crate::{Binding, Registry, Result, invalid};

const ROOTS: [&str; 6] =
    ["Service", "Revision", "QoS", "ServiceId", "ServiceRevisionId", "ServiceCategoryId"];
/// A query gives a `ServiceFoundEvent` for so many services at most.
const MAX_TOLD: usize = 100;

pub(crate) struct Condition(Option<Filter>);

impl Condition {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(Self(None)) };
        let filter = Filter::parse(text).map_err(|error| {
            invalid(format!(
                "`where`: {}{}",
                error.message,
                Place::in_source("", text, error.offset).snippet()
            ))
        })?;
        let Some(expr) = filter.selector() else {
            return Err(invalid("`where` is a selector, and cannot be XPath"));
        };
        let mut pending = vec![expr];
        while let Some(part) = pending.pop() {
            pending.extend(part.operands());
            if let eventlets_expr::Expr::Attribute(path) = part
                && let Some(root) = path.as_str().split('.').next().filter(|root| !ROOTS.contains(root))
            {
                let hint = did_you_mean(root, ROOTS);
                return Err(invalid(format!(
                    "`where` reads Service, Revision and QoS, as in QoS.ResponseTime, but not `{root}`{hint}"
                )));
            }
        }
        Ok(Self(Some(filter)))
    }

    pub fn holds(&self, facts: impl FnOnce() -> Members) -> bool {
        self.0.as_ref().is_none_or(|filter| {
            json::decode_one(&Value::from(facts()).to_string())
                .is_ok_and(|block| filter.matches(block.event(0)))
        })
    }
}

impl Registry {
    pub(crate) fn is_active(&self, id: u64) -> bool {
        self.revisions.get(id).is_some_and(|it| {
            it.settings.active && self.services.get(it.service).is_some_and(|it| it.given.active)
        })
    }

    /// The revisions that it names, whatever its condition, in order.
    pub(crate) fn named_by(
        &self,
        Binding { service, category, tag, revision, .. }: &Binding,
    ) -> Result<Vec<u64>> {
        let category = category
            .as_ref()
            .map(|it| self.categories.find(&it.text()).map(|(id, _)| Reference::Id(id)))
            .transpose()?;
        let services = match service {
            Some(service) => vec![self.find_service(&service.text())?],
            None => self.services.iter().collect(),
        };
        let services =
            services.into_iter().filter(|(_, it)| category.is_none() || it.given.category == category);
        let is_named = |id: &u64| {
            revision.is_none_or(|it| it == *id)
                && tag.as_ref().is_none_or(|tag| self.tags_of(*id).contains(&tag.as_str()))
        };
        let mut named: Vec<_> =
            services.flat_map(|(_, service)| &service.revisions).copied().filter(is_named).collect();
        named.sort_unstable();
        Ok(named)
    }

    /// The first `limit` after that id, each with its service's name, and whether there are more.
    pub fn query(
        &mut self,
        query: &Binding,
        wants_inactive: bool,
        (after, limit): (u64, usize),
        token: &str,
    ) -> Result<(Vec<Value>, bool)> {
        let condition = Condition::parse(query.condition.as_deref())?;
        let matches = |&id: &u64| {
            id > after && (wants_inactive || self.is_active(id)) && condition.holds(|| self.quality_facts(id))
        };
        let mut found: Vec<_> = self.named_by(query)?.into_iter().filter(matches).take(limit + 1).collect();
        let has_more = found.len() > limit;
        found.truncate(limit);

        self.begin_use();
        let asked = with(self.token_facts(token), json!({ "Query": query.to_string() }));
        self.publish("RegistryQueriedEvent", with(asked.clone(), json!({ "Found": found.len() })));
        let mut told = std::collections::BTreeMap::new();
        found
            .iter()
            .filter_map(|&id| Some((self.revisions.get(id)?.service, id)))
            .for_each(|(service, id)| _ = told.insert(service, id));
        for id in told.into_values().take(MAX_TOLD) {
            self.publish("ServiceFoundEvent", with(self.revision_facts(id), asked.clone().into()));
        }
        if found.is_empty() {
            self.publish("NoServiceFoundEvent", asked);
        }
        let show = |id| {
            let service =
                self.revisions.get(id).and_then(|it| self.services.get(it.service)).map(|it| &it.given.name);
            Value::from(with(self.show_revision(id), json!({ "serviceName": service })))
        };
        Ok((found.into_iter().map(show).collect(), has_more))
    }
}
