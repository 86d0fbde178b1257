//! The versions of the app, loaded once for all partitions of a node.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_engine::{App, Layout};
use eventlets_node::{Builder, Clock, Files, decode, encoded};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::blobs::Blob;
use crate::entry::Release;
use crate::nats::Stream;
use crate::session::{End, Session};
use crate::{Error, Host, Result, Served, blocking};

const KEPT_APPS: usize = 2;

/// What is known of a version without loading it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub eventlets: Vec<String>,
    pub fingerprints: Vec<u64>,
    pub stages: Vec<u16>,
}

/// The version in service.
#[derive(Clone)]
pub(crate) struct Current {
    pub version: u64,
    pub layout: Arc<Layout>,
    pub served: Arc<dyn Served>,
}

type Built = Arc<(Files, Arc<App>)>;
type ServedVersion = (u64, Blob, Arc<dyn Served>);

pub(crate) struct Repository {
    stream: Stream,
    runtime: Handle,
    builder: Builder,
    host: Arc<dyn Host>,
    /// Held while one is loaded, so that each is loaded once.
    apps: Mutex<VecDeque<(Blob, Built)>>,
    served: Mutex<Option<ServedVersion>>,
    pub current: watch::Sender<Option<Current>>,
}

/// Differs between versions of the eventlets' code.
pub(crate) fn build_of(app: &App) -> u64 {
    app.prototypes().iter().fold(0, |seed, each| {
        xxhash_rust::xxh3::xxh3_64_with_seed(each.name.as_bytes(), seed ^ each.program.fingerprint())
    })
}

/// What a partition stores in place of the app's files.
pub(crate) fn reference_to(files: &Blob) -> Files {
    [(String::new(), encoded(files))].into()
}

pub(crate) async fn put_files(stream: &Stream, position: u64, files: &Files) -> Blob {
    Blob::put(
        stream,
        "app",
        position,
        &files.iter().map(|(name, bytes)| (name, serde_bytes::Bytes::new(bytes))).collect::<Vec<_>>(),
    )
    .await
}

pub(crate) async fn get_files(stream: &Stream, blob: &Blob) -> Result<Files> {
    Ok(blob
        .get::<Vec<(String, ByteBuf)>>(stream)
        .await?
        .into_iter()
        .map(|(name, bytes)| (name, bytes.into_vec()))
        .collect())
}

impl Repository {
    pub fn new(stream: Stream, builder: Builder, host: Arc<dyn Host>) -> Self {
        let (apps, served, current) = Default::default();
        Self { stream, runtime: Handle::current(), builder, host, apps, served, current }
    }

    /// Saves loading it again.
    pub fn remember(&self, blob: &Blob, files: Files, app: Arc<App>) {
        let mut apps = self.apps.lock();
        apps.push_front((blob.clone(), Arc::new((files, app))));
        apps.truncate(KEPT_APPS);
    }

    /// It blocks.
    pub fn load(&self, blob: &Blob) -> Result<Arc<(Files, Arc<App>)>> {
        let mut apps = self.apps.lock();
        if let Some((_, loaded)) = apps.iter().find(|(known, _)| known == blob) {
            return Ok(loaded.clone());
        }
        let files = self.runtime.block_on(get_files(&self.stream, blob))?;
        let app = (self.builder)(&files)
            .map_err(|cause| Error::Refused(format!("the app does not load on this node: {cause}")))?;
        apps.truncate(KEPT_APPS - 1);
        apps.push_front((blob.clone(), Arc::new((files, app))));
        Ok(apps[0].1.clone())
    }

    /// It blocks.
    pub fn serve(&self, version: u64, blob: &Blob, kind: Clock) -> Result<Arc<dyn Served>> {
        let mut last = self.served.lock();
        if let Some((.., served)) =
            last.as_ref().filter(|(number, known, _)| (*number, known) == (version, blob))
        {
            return Ok(served.clone());
        }
        let (files, app) = &*self.load(blob)?;
        let served = self.host.serve(version, files.clone(), app.clone(), kind).map_err(Error::Refused)?;
        Ok(last.insert((version, blob.clone(), served)).2.clone())
    }

    /// Loads what [`reference_to`] refers to.
    pub fn builder(self: &Arc<Self>) -> Builder {
        let repository = self.clone();
        Arc::new(move |files: &Files| {
            let blob =
                decode(files.get("").map_or(&[], Vec::as_slice), || "the reference to an app".to_owned());
            let loaded = blob.map_err(Error::from).and_then(|blob| repository.load(&blob));
            loaded.map(|loaded| loaded.1.clone()).map_err(|error| error.to_string())
        })
    }

    /// It blocks.
    fn open(&self, release: Option<&Release>, kind: Clock, partitions: u16) -> Result<Current> {
        let (version, app, stages, served) = match release {
            Some(Release { number, files, outline, .. }) => {
                let Outline { stages, .. } = self.runtime.block_on(outline.get(&self.stream))?;
                (*number, self.load(files)?.1.clone(), stages, self.serve(*number, files, kind)?)
            }
            None => {
                let app = Arc::new(App::new(Vec::new(), Default::default()).map_err(crate::fault)?);
                (
                    0,
                    app.clone(),
                    Vec::new(),
                    self.host.serve(0, Files::new(), app, kind).map_err(Error::Refused)?,
                )
            }
        };
        Ok(Current { version, layout: Arc::new(Layout::new(app, partitions, stages)), served })
    }

    /// Waits until this version or a later one is in service here.
    pub async fn at_least(&self, version: u64) -> Current {
        let mut current = self.current.subscribe();
        loop {
            if let Some(found) = current.borrow_and_update().as_ref().filter(|found| found.version >= version)
            {
                return found.clone();
            }
            let _ = current.changed().await;
        }
    }
}

/// Puts each new version into service on this node.
pub(crate) async fn keep_current(session: Arc<Session>) -> End {
    loop {
        let repository = session.common.repository.clone();
        let known = repository.current.borrow().as_ref().map(|current| current.version);
        let next = session.until(|it| {
            (Some(it.version()) != known).then(|| (it.release().cloned(), it.kind, it.partitions()))
        });
        let (release, kind, partitions) = next.await;
        let open = move || {
            repository
                .open(release.as_ref(), kind, partitions)
                .map(|current| repository.current.send_replace(Some(current)))
        };
        if let Err(error) = blocking(open).await {
            return error.into();
        }
    }
}
