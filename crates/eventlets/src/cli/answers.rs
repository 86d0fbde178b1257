//! Answers the calls and database look-ups of a run: live, or from a file of recorded replies.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use eventlets_connect::{Connections, Question, Recorded, Settings, Target};
use eventlets_engine::{Answer, Ask};
use eventlets_model::excerpt;

use super::args::ReplyArgs;
use super::load::Loaded;

enum Source {
    Live(Connections),
    Recorded(PathBuf, Recorded),
}

pub(super) struct Answers {
    source: Source,
    record: Option<(PathBuf, File)>,
    write_error: OnceLock<String>,
    /// Each run is new to a service, so its idempotency keys are too.
    run_id: u128,
    asked: AtomicU64,
}

impl Answers {
    pub fn open(loaded: &Loaded, args: &ReplyArgs) -> Result<Arc<Self>, String> {
        let source = match &args.replies {
            Some(path) => Source::Recorded(path.clone(), read_replies(path)?),
            None => Source::Live(Connections::new(
                &Settings {
                    sources: Default::default(),
                    sinks: Default::default(),
                    ..loaded.settings.clone()
                },
                &loaded.folder,
            )?),
        };
        let create = |path: &PathBuf| {
            File::create_new(path)
                .map(|file| (path.clone(), file))
                .map_err(|error| format!("cannot create {} (--record-replies): {error}", path.display()))
        };
        Ok(Self::of(source, args.record_replies.as_ref().map(create).transpose()?))
    }

    /// It calls nothing. A file that is not there has no replies.
    pub fn recorded(path: &Path) -> Result<Arc<Self>, String> {
        let replies = path.exists().then(|| read_replies(path)).transpose()?;
        Ok(Self::of(Source::Recorded(path.to_owned(), replies.unwrap_or_default()), None))
    }

    fn of(source: Source, record: Option<(PathBuf, File)>) -> Arc<Self> {
        let run_id = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Arc::new(Self { source, record, write_error: OnceLock::new(), run_id, asked: AtomicU64::new(0) })
    }

    pub fn answer(&self, ask: &Ask) -> Answer {
        let target =
            if ask.target == eventlets_engine::Target::Table { Target::Table } else { Target::Service };
        let idempotency_key = &format!("{:x}-{}", self.run_id, self.asked.fetch_add(1, Ordering::Relaxed));
        let question = Question { target, name: &ask.name, request: &ask.request, idempotency_key };
        let answer = match &self.source {
            Source::Live(connections) => connections.answer(&question),
            Source::Recorded(path, recorded) => recorded.answer(&question).unwrap_or_else(|| {
                Err(format!("{} has no reply of `{}` to {}", path.display(), ask.name, excerpt(&ask.request)))
            }),
        };
        if let Some((path, file)) = &self.record
            && let Err(error) = (&*file).write_all(Recorded::line(&question, &answer).as_bytes())
        {
            self.write_error.get_or_init(|| format!("cannot write {}: {error}", path.display()));
        }
        answer
    }

    pub fn finish(&self) -> Result<(), String> {
        self.write_error.get().cloned().map_or(Ok(()), Err)
    }
}

fn read_replies(path: &Path) -> Result<Recorded, String> {
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Recorded::parse(&text).map_err(|(line, cause)| format!("{}:{line}: {cause}", path.display()))
}
