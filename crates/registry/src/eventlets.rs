//! Lists the app's eventlets as services, with a revision for each version of their code.

use std::collections::BTreeMap;

use eventlets_model::Millis;

use crate::Registry;
use crate::revisions::{MAIN, Revision, Settings};
use crate::services::{Given, Service, eventlet_name};

const MAX_EVENTLETS: usize = 10_000;
const KEPT_REVISIONS: usize = 50;

impl Registry {
    /// The last that it has been told of.
    pub fn app_version(&self) -> u64 {
        self.head.app_version
    }

    /// `eventlets` are names, each with a hash of its code.
    pub fn follow_app<'a>(
        &mut self,
        version: u64,
        deployed: Millis,
        eventlets: impl Iterator<Item = (&'a str, u64)>,
    ) {
        if version <= self.head.app_version {
            return;
        }
        self.head.app_version = version;
        let eventlets: BTreeMap<_, _> = eventlets.take(MAX_EVENTLETS).collect();
        let gone = self
            .services
            .iter()
            .filter(|(_, it)| it.is_eventlet && !eventlets.contains_key(it.given.name.as_str()));
        Vec::from_iter(gone.map(|(id, _)| id)).into_iter().for_each(|id| self.remove_service(id));
        for (name, fingerprint) in eventlets {
            let id = self.services.named(&eventlet_name(name)).unwrap_or_else(|| {
                let (description, owner, category, metadata) = Default::default();
                let given =
                    Given { name: name.to_owned(), description, owner, category, active: true, metadata };
                self.insert_service(Service { given, is_eventlet: true, revisions: Vec::new() })
            });
            let last = self.services.get(id).and_then(|service| service.revisions.last().copied());
            if last.and_then(|last| self.revisions.get(last)?.fingerprint) == Some(fingerprint) {
                continue;
            }
            let revision = Revision {
                parents: Vec::from_iter(last),
                branch: MAIN.to_owned(),
                published: deployed,
                settings: Settings {
                    name: Some(format!("version {version}")),
                    active: true,
                    ..Settings::default()
                },
                fingerprint: Some(fingerprint),
                ..Revision::default()
            };
            self.insert_revision(id, revision, None);
            last.into_iter().for_each(|last| self.activate(last, false));
            let crowded = self.services.change(id).filter(|service| service.revisions.len() > KEPT_REVISIONS);
            crowded
                .map(|service| service.revisions.remove(0))
                .into_iter()
                .for_each(|oldest| self.remove_revision(oldest));
        }
    }
}
