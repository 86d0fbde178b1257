//! Deploys a version: input is held back, all comes to rest, every partition tries it, and one message switches all.

use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{App, Layout};
use eventlets_node::{Files, Plan, Version};
use futures_util::future::try_join_all;

use crate::blobs::Blob;
use crate::directory::Directory;
use crate::entry::{Closing, Entry, Release};
use crate::queries::Query;
use crate::repository::{Outline, build_of, get_files, put_files};
use crate::session::Session;
use crate::{Cluster, Error, Result, blocking};

const REST_WITHIN: Duration = Duration::from_secs(60);

pub struct Candidate {
    /// The version that it is to follow.
    pub base: u64,
    pub files: Files,
    pub app: Arc<App>,
    pub migrates: bool,
    pub is_dry_run: bool,
}

/// While this is alive, no node writes input.
pub(crate) struct Proposal<'a> {
    session: &'a Session,
    request: u64,
}

impl Drop for Proposal<'_> {
    fn drop(&mut self) {
        self.session.outbox.push(&Entry::Withdraw(self.request), true);
    }
}

impl Proposal<'_> {
    fn is_heard(&self, directory: &Directory) -> bool {
        directory.proposal == Some((self.session.id, self.request))
    }

    /// Waits until every node holds its input back, and every partition has handled all before.
    pub async fn come_to_rest(&self) -> Result<()> {
        let is_at_rest = |directory: &Directory| {
            directory.members.values().all(|member| member.holds == directory.proposal)
                && directory.settled() == directory.last_epoch
        };
        let rest = self.session.until(|directory| is_at_rest(directory).then_some(()));
        tokio::time::timeout(REST_WITHIN, rest).await.map_err(|_| {
            Error::Unavailable("the cluster did not come to rest within a minute, and nothing has changed; `eventlets cluster` shows what is behind".to_owned())
        })
    }
}

pub(crate) fn other_binary() -> Error {
    Error::Refused("the cluster's nodes have other Rust eventlets than this binary; stop them all with SIGTERM, then start the new binary".to_owned())
}

impl Session {
    pub(crate) async fn propose(&self) -> Result<Proposal<'_>> {
        loop {
            self.until(|directory| directory.proposal.is_none().then_some(())).await;
            let proposal = Proposal { session: self, request: self.new_request() };
            self.write(&[Entry::Propose(proposal.request)]).await?;
            if proposal.is_heard(&self.directory.read()) {
                return Ok(proposal);
            }
        }
    }

    /// `Error::Refused` says why it cannot take the instances over.
    async fn roll_out(
        &self,
        proposal: Proposal<'_>,
        candidate: Candidate,
        given: Option<u64>,
    ) -> Result<Plan> {
        let (Candidate { base, files, app, migrates, is_dry_run }, common) = (candidate, &self.common);
        let (version, position, kind) = self.look(|it| (it.version(), it.head.position, it.kind));
        if version != base {
            return Err(Error::Refused(format!("the app has meanwhile gone to version {version}")));
        }
        let (number, blob) = (base + 1, put_files(&common.state, position, &files).await);
        let (repository, its_blob, its_app) = (common.repository.clone(), blob.clone(), app.clone());
        let (stages, served) = blocking(move || {
            repository.remember(&its_blob, files, its_app.clone());
            Ok((Layout::stages_of(&its_app), repository.serve(number, &its_blob, kind)?))
        })
        .await?;
        proposal.come_to_rest().await?;
        let mut plan = Plan::default();
        for verdict in self
            .ask_all::<std::result::Result<Plan, String>>(&Query::Vet {
                version: number,
                files: blob.clone(),
                migrates,
            })
            .await?
        {
            plan.absorb(verdict.map_err(Error::Refused)?);
        }
        if is_dry_run {
            return Ok(plan);
        }
        let outline = Outline {
            eventlets: app.prototypes().iter().map(|prototype| prototype.name.clone()).collect(),
            fingerprints: app.prototypes().iter().map(|prototype| prototype.program.fingerprint()).collect(),
            stages,
        };
        let outline = Blob::put(&common.state, "app", position, &outline).await;
        let release = Release {
            number,
            wall: self.wall(),
            files: blob,
            outline,
            build: build_of(&app),
            migrates,
            sinks: served.sinks(),
            given,
        };
        let epoch = self.write(&[Entry::Close(Closing::Deploy(release.into()))]).await?;
        tracing::info!(version = number, added = ?plan.added, changed = ?plan.changed, removed = ?plan.removed, migrated = ?plan.migrated, "deployed");
        self.until(|directory| (directory.settled() >= epoch).then_some(())).await;
        common.repository.at_least(number).await;
        Ok(plan)
    }

    /// Whether this binary has other compiled eventlets than the version in service.
    pub(crate) async fn is_foreign(&self) -> Result<bool> {
        let (Some(release), repository) =
            (self.directory.read().release().cloned(), self.common.repository.clone())
        else {
            return Ok(false);
        };
        blocking(move || Ok(build_of(&repository.load(&release.files)?.1) != release.build)).await
    }

    /// What the command line or the binary has, if that is not in service. The app on the command line is deployed only if
    /// it has changed since it was last given, so that a restart does not undo a deployment made through the API.
    async fn own_candidate(&self, is_foreign: bool) -> Result<Option<(Candidate, Option<u64>)>> {
        let (release, last_given) = self.look(|it| (it.release().cloned(), it.given));
        let given = self.common.config.given.as_ref().filter(|(_, hash)| last_given != Some(*hash));
        let files = match (given, &release) {
            (Some((files, _)), None) => files.clone(),
            (Some((files, _)), Some(release)) => eventlets_node::with_registrations(
                files.clone(),
                &get_files(&self.common.state, &release.files).await?,
            ),
            (None, Some(release)) if is_foreign => get_files(&self.common.state, &release.files).await?,
            (None, Some(_)) => return Ok(None),
            (None, None) => Files::new(),
        };
        let builder = self.common.config.settings.builder.clone();
        let (app, files) = blocking(move || Ok((builder(&files).map_err(Error::Refused)?, files))).await?;
        let is_new = given.is_some() || is_foreign || !app.prototypes().is_empty();
        let candidate = Candidate {
            base: release.map_or(0, |release| release.number),
            files,
            app,
            migrates: true,
            is_dry_run: false,
        };
        Ok(is_new.then_some((candidate, given.map(|(_, hash)| *hash))))
    }

    pub(crate) async fn join_and_deploy(self: &Arc<Self>) -> Result<()> {
        let is_foreign = self.is_foreign().await?;
        if is_foreign && !self.clear_members().await {
            return Err(other_binary());
        }
        let is_clean = self.look(|it| it.is_stored() && it.marker.0.mark.position == it.last_epoch);
        if is_foreign && !is_clean && !self.common.config.accepts_other_binary {
            return Err(Error::Refused(
                "the cluster did not stop cleanly, and had other Rust eventlets than this binary. Start that binary and stop it with \
                 SIGTERM first; or pass --accept-other-binary to have this one handle the events since the last checkpoint"
                    .to_owned(),
            ));
        }
        let upgrade = is_foreign.then(|| Proposal { session: self, request: self.new_request() });
        self.join(upgrade.as_ref().map(|proposal| proposal.request)).await?;
        let deploy = async {
            let proposal = match upgrade.filter(|proposal| proposal.is_heard(&self.directory.read())) {
                Some(proposal) => proposal,
                None if self.own_candidate(is_foreign).await?.is_none() => return Ok(()),
                None => self.propose().await?,
            };
            // Another node may have deployed the same in the meantime.
            let Some((candidate, given)) = self.own_candidate(self.is_foreign().await?).await? else {
                return Ok(());
            };
            self.roll_out(proposal, candidate, given).await.map(drop).map_err(|error| match error {
                Error::Refused(refusal) => {
                    Error::Refused(format!("the app is refused, and nothing has changed: {refusal}"))
                }
                other => other,
            })
        };
        self.unless_over(deploy).await
    }
}

impl Cluster {
    /// `Error::Refused` says why it cannot take the instances over.
    pub async fn deploy(&self, candidate: Candidate) -> Result<Plan> {
        let session = self.session();
        let proposal = session.patiently("another deployment", session.propose()).await?;
        session.unless_over(session.roll_out(proposal, candidate, None)).await
    }

    pub(crate) fn releases(&self) -> Vec<Release> {
        let releases = self.session().directory.read().releases.clone();
        releases[releases.len().saturating_sub(eventlets_node::KEPT_VERSIONS)..]
            .iter()
            .map(|(_, release)| release.clone())
            .collect()
    }

    pub(crate) async fn describe(&self, release: &Release) -> Result<Version> {
        let Outline { eventlets, fingerprints, .. } = release.outline.get(&self.common.state).await?;
        Ok(Version { number: release.number, wall: release.wall, eventlets, fingerprints })
    }

    pub async fn versions(&self) -> Result<Vec<Version>> {
        let releases = self.releases();
        self.session()
            .patiently("JetStream", try_join_all(releases.iter().map(|release| self.describe(release))))
            .await
    }

    pub async fn files(&self, version: u64) -> Result<Option<Files>> {
        let Some(release) = self.releases().into_iter().find(|release| release.number == version) else {
            return Ok(None);
        };
        self.session().patiently("JetStream", get_files(&self.common.state, &release.files)).await.map(Some)
    }
}
