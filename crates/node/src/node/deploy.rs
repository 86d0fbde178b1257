//! Deploys a version of the app. It is first tried on every instance that it would take over.

use std::sync::Arc;

use compact_str::CompactString;
use eventlets_engine::{App, Barrier, Command, Engine, Layout, Lineage, Progress, Status, shelf};
use eventlets_store::View;

use super::{Node, Order};
use crate::record::{Input, encoded};
use crate::{Deployment, Error, Files, Host, Id, Result, Version, keys, stride};

pub const KEPT_VERSIONS: usize = 50;
const VETTED_PER_STEP: usize = stride(256, 3);

/// What a deployment does to the eventlets, by name.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Plan {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Those whose migration hook runs, with their numbers of instances.
    pub migrated: Vec<(String, u64)>,
    /// Those that a rollback takes back to before a migration.
    pub left_migrated: Vec<String>,
}

impl Plan {
    fn between(before: &[Lineage], after: &[Lineage]) -> Self {
        let mut plan = Self::default();
        for new in after {
            match find(before, &new.name) {
                None => plan.added.push(new.name.clone()),
                Some(old) if encoded(old) != encoded(new) => plan.changed.push(new.name.clone()),
                Some(_) => {}
            }
        }
        plan.removed = before
            .iter()
            .filter(|old| find(after, &old.name).is_none())
            .map(|old| old.name.clone())
            .collect();
        plan
    }

    /// Adds that of another partition.
    pub fn absorb(&mut self, other: Self) {
        for (name, count) in other.migrated {
            match self.migrated.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total += count,
                None => self.migrated.push((name, count)),
            }
        }
        let new: Vec<_> =
            other.left_migrated.into_iter().filter(|name| !self.left_migrated.contains(name)).collect();
        self.left_migrated.extend(new);
        (self.added, self.changed, self.removed) = (other.added, other.changed, other.removed);
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty() && self.removed.is_empty()
    }
}

/// Lineages are in the order of their names.
fn find<'a>(lineages: &'a [Lineage], name: &str) -> Option<&'a Lineage> {
    lineages.binary_search_by(|lineage| lineage.name.as_str().cmp(name)).ok().map(|index| &lineages[index])
}

fn is_pinned(app: &App, name: &str) -> bool {
    app.prototype(name).is_some_and(|prototype| prototype.barrier == Some(Barrier::Each))
}

/// A trial of a deployment. The node must take no input until it has been deployed or dropped.
pub struct Vetting {
    pub plan: Plan,
    engine: Engine,
    migrates: bool,
    view: View,
    /// The running versions whose instances are yet to be tried, and how far the last has got.
    untried: Vec<Lineage>,
    tried_to: Option<CompactString>,
}

impl Vetting {
    /// Tries all the rest, unless `go_on` fails in between. The inner error is a refusal.
    pub fn complete(
        &mut self,
        go_on: &mut dyn FnMut() -> Result<()>,
    ) -> Result<std::result::Result<(), String>> {
        loop {
            match self.step()? {
                Ok(Progress::More) => go_on()?,
                verdict => return Ok(verdict.map(drop)),
            }
        }
    }

    /// Tries some more instances. The inner error is a refusal.
    pub fn step(&mut self) -> Result<std::result::Result<Progress, String>> {
        let Some(from) = self.untried.last() else { return Ok(Ok(Progress::Done)) };
        let (mut tried, mut result, after) = (0, Ok(()), self.tried_to.take());
        keys::instances(&self.view, &from.name, after.as_deref(), |key, record| {
            (tried, result) = (tried + 1, self.engine.vet(from, self.migrates, key, record));
            self.tried_to = (tried == VETTED_PER_STEP).then(|| key.into());
            result.is_ok() && tried < VETTED_PER_STEP
        })?;
        self.untried.pop_if(|_| self.tried_to.is_none());
        Ok(result.map(|()| Progress::More))
    }
}

impl<H: Host> Node<H> {
    /// 0 before the first deployment.
    pub fn version(&self) -> u64 {
        self.meta.version
    }

    /// The hash that came with the last app from a command line.
    pub fn given(&self) -> Option<u64> {
        self.meta.given
    }

    pub fn plan(&self, app: &App) -> Plan {
        Plan::between(&self.meta.lineages, &app.prototypes().iter().map(Lineage::of).collect::<Vec<_>>())
    }

    /// Without `migrates`, as for a rollback, no migration hook runs. The inner error is a refusal.
    /// The node must have no unfinished input.
    pub fn vet(&mut self, app: Arc<App>, migrates: bool) -> Result<std::result::Result<Vetting, String>> {
        // Events still on the bus would change instances after their trial.
        if !self.engine.is_at_rest() {
            self.seal()?;
        }
        let mut plan = self.plan(&app);
        let mut untried = Vec::new();
        for old in plan.removed.iter().chain(&plan.changed).filter_map(|name| find(&self.meta.lineages, name))
        {
            if old.is_dropped_for(app.prototype(&old.name).map(Lineage::of).as_ref()) {
                continue;
            }
            let census = match self.engine.app().prototype(&old.name) {
                Some(_) => self.engine.census(&old.name),
                None => {
                    self.meta.standings.get(&old.name).map(|standing| standing.census).unwrap_or_default()
                }
            };
            let (name, count) = (&old.name, census.total());
            let held = match census.live() {
                _ if count == 0 => continue,
                0 if census.of(Status::Pending) > 0 => "the events kept for it".to_owned(),
                0 => "its keys that are barred from recreation".to_owned(),
                1 => "its instance".to_owned(),
                live => format!("its {live} instances"),
            };
            match app.prototype(name).map(Lineage::of) {
                None => {
                    let is_statement =
                        self.engine.app().prototype(name).is_some_and(|known| known.is_statement);
                    let remedy = if is_statement {
                        format!("`eventlets remove {name} --all` allows that")
                    } else {
                        "undeploy it first".to_owned()
                    };
                    return Ok(Err(format!("the new app lacks {name}, and would drop {held}; {remedy}")));
                }
                Some(new) if !new.has_key_of(old) => {
                    let [before, after] = [old, &new].map(|lineage| format!("[{}]", lineage.key.join(", ")));
                    return Ok(Err(format!(
                        "the `key` of {name} changes from {before} to {after}, which would strand {held}; undeploy it first"
                    )));
                }
                Some(_)
                    if self.seat.is_some() && is_pinned(self.engine.app(), name) != is_pinned(&app, name) =>
                {
                    return Ok(Err(format!(
                        "{name} gains or loses a barrier for each instance, which in a cluster would strand {held}; undeploy it first"
                    )));
                }
                Some(new) => {
                    match (old.outline.migration, new.outline.migration) {
                        (before, after) if before == after => {}
                        (_, Some(_)) if migrates => plan.migrated.push((name.clone(), census.live())),
                        (Some(_), _) if !migrates => plan.left_migrated.push(name.clone()),
                        _ => {}
                    }
                    untried.push(old.clone());
                }
            }
        }
        let mut engine = match Engine::new(app, self.settings.config.clone(), &self.watch) {
            Ok(engine) => engine,
            Err(error) => return Ok(Err(error.to_string())),
        };
        engine.take_up(self.ledger.shelf(), self.engine.now(), 0, |_| None);
        let view = if untried.is_empty() { self.ledger.checkpoint() } else { self.instances()? };
        Ok(Ok(Vetting { plan, engine, migrates, view, untried, tried_to: None }))
    }

    /// Switches to an app that has passed its trial. A sweep then takes its instances over.
    pub fn deploy(
        &mut self,
        vetted: Vetting,
        files: &Files,
        sinks: Vec<String>,
        given: Option<u64>,
    ) -> Result<()> {
        let (app, migrates) = (vetted.engine.app().clone(), vetted.migrates);
        drop(vetted);
        let lineages = app.prototypes().iter().map(Lineage::of).collect();
        self.switch(app, Deployment { migrates, sinks, given, ..Deployment::of(files, lineages) })
    }

    pub(super) fn switch(&mut self, app: Arc<App>, deployment: Deployment) -> Result<()> {
        self.next_app = Some(app);
        self.seal()?;
        self.log(Input::Deploy(Box::new(deployment)))
    }

    pub(super) fn build(&self, deployment: &Deployment) -> Result<Arc<App>> {
        (self.settings.builder)(&deployment.files())
            .map_err(|cause| Error::Other(format!("the deployed app no longer loads: {cause}")))
    }

    pub(super) fn switch_to(&mut self, deployment: &Deployment) -> Result<()> {
        let app = self.next_app.take().map_or_else(|| self.build(deployment), Ok)?;
        self.checkpoint()?;
        self.collect();

        let is_dropped = |old: &Lineage| old.is_dropped_for(find(&deployment.lineages, &old.name));
        let dropped: Vec<_> =
            self.meta.lineages.iter().filter(|old| is_dropped(old)).map(|old| old.name.clone()).collect();
        if !dropped.is_empty() {
            // No checkpoint may lack them before the deployment is in the log.
            let prefixes = dropped.iter().flat_map(|name| [shelf::records_of(name), shelf::dues_of(name)]);
            self.ledger.drop_from_shelf(prefixes)?;
        }

        let (position, meta) = (self.frames.end(), &mut self.meta);
        let plan = Plan::between(&meta.lineages, &deployment.lineages);
        let upgrade = |old: &Lineage| Order {
            eventlet: old.name.clone(),
            monitor: None,
            command: Some(Command::Upgrade { from: Box::new(old.clone()), migrates: deployment.migrates }),
        };
        let orders: Vec<Order> = plan
            .changed
            .iter()
            .filter_map(|name| find(&meta.lineages, name))
            .filter(|old| !is_dropped(old))
            .map(upgrade)
            .collect();
        meta.standings
            .retain(|name, _| find(&deployment.lineages, name).is_some() && !dropped.contains(name));
        let cursor = |name: &String| {
            (name.clone(), meta.sinks.get(name).copied().unwrap_or((Id::first_at(position), false)))
        };
        meta.sinks = deployment.sinks.iter().map(cursor).collect();
        (meta.version, meta.given) = (meta.version + 1, deployment.given.or(meta.given));
        meta.lineages.clone_from(&deployment.lineages);

        let (eventlets, fingerprints) =
            meta.lineages.iter().map(|lineage| (lineage.name.clone(), lineage.fingerprint)).unzip();
        self.ledger.put(
            keys::numbered(keys::VERSIONS, meta.version),
            &Version { number: meta.version, wall: self.wall, eventlets, fingerprints },
        );
        self.ledger.put(keys::numbered(keys::DEPLOYMENTS, meta.version), deployment);
        if let Some(oldest) = meta.version.checked_sub(KEPT_VERSIONS as u64) {
            [keys::VERSIONS, keys::DEPLOYMENTS]
                .into_iter()
                .for_each(|kind| self.ledger.delete(keys::numbered(kind, oldest)));
        }
        self.install(app, deployment.stages.clone())?;
        self.begin_sweep(&orders);
        Ok(())
    }

    /// Makes a new engine, with all instances on the shelf.
    pub(super) fn install(&mut self, app: Arc<App>, stages: Vec<u16>) -> Result<()> {
        let meta = &self.meta;
        let is_same = |lineage: &Lineage| {
            app.prototype(&lineage.name)
                .is_some_and(|built| built.program.fingerprint() == lineage.fingerprint)
        };
        self.is_foreign = !meta.lineages.iter().all(is_same) || meta.lineages.len() != app.prototypes().len();
        let engine = Engine::new(app, self.settings.config.clone(), &self.watch);
        self.engine =
            engine.map_err(|error| Error::Other(format!("the deployed app no longer starts: {error}")))?;
        if let Some(seat) = &mut self.seat {
            seat.layout = Arc::new(Layout::new(self.engine.app().clone(), seat.layout.partitions(), stages));
            self.engine.place(seat.layout.clone(), seat.lane.partition, meta.now);
        }
        self.engine.take_up(self.ledger.shelf(), meta.now, meta.last_question, |name| {
            meta.standings.get(name).cloned()
        });
        self.engine.connect(Box::new(self.reads.clone()));
        self.focus.clone().into_iter().for_each(|(eventlet, key)| self.engine.focus(eventlet, key));
        self.ledger.check()
    }
}
