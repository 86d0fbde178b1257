//! `eventlets run` and `query`.

use std::sync::Arc;
use std::time::Duration;

use eventlets_engine::{App, Prototype};
use eventlets_input::{Options, TimeUse};
use eventlets_replay::{Census, Settings, replay};

use super::answers::Answers;
use super::args::{Budgets, InputArgs, QueryArgs, ReplyArgs, RunArgs};
use super::load::Loaded;
use super::reporter::Reporter;
use super::{Stop, give_up_on, load, summary};
use crate::native::Compiled;

/// Reading and writing take turns, so more threads than this only wait.
const MAX_DEFAULT_THREADS: usize = 16;

/// Returns the number of dead letters.
pub(super) fn run(compiled: &[Compiled], args: &RunArgs) -> Result<u64, Stop> {
    let loaded = load::load(compiled, args.app.app.as_deref(), args.app.budgets, false)?;
    replay_app(loaded, &args.input, &args.replies, args.app.budgets)
}

pub(super) fn query(args: &QueryArgs) -> Result<u64, Stop> {
    replay_app(load::load_query(&args.epl, args.app.as_deref())?, &args.input, &args.replies, Budgets::AMPLE)
}

fn replay_app(loaded: Loaded, args: &InputArgs, replies: &ReplyArgs, budgets: Budgets) -> Result<u64, Stop> {
    let (answers, mut app) = (Answers::open(&loaded, replies)?, loaded.app);
    Arc::get_mut(&mut app).filter(|_| replies.replies.is_some()).into_iter().for_each(App::allow_registry);
    let (input, mut reporter) = Reporter::open(args, &input_options(&app, args)?)?;
    let settings = settings(answers.clone(), args, budgets);
    let census = Census::of_app(&app);
    let result = replay(&app, input, &census, &settings, &mut reporter);
    reporter.finish();
    summary::print(&app, &result?, &census, &reporter);
    answers.finish()?;
    Ok(reporter.dead_letters)
}

pub(super) fn input_options(app: &App, args: &InputArgs) -> Result<Options, String> {
    let needs_clock = app.prototypes().iter().any(Prototype::needs_clock);
    args.options(if needs_clock { TimeUse::Required } else { TimeUse::Optional }, app.uses_xpath())
}

pub(super) fn settings(answers: Arc<Answers>, args: &InputArgs, budgets: Budgets) -> Settings {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Settings {
        answers: Arc::new(move |ask| answers.answer(ask)),
        threads: args.threads.map_or(cores.min(MAX_DEFAULT_THREADS), usize::from),
        max_jump: args.reading.max_jump,
        moves: Vec::new(),
        hook_time: Duration::from_millis(budgets.hook_time as u64),
        on_stuck: give_up_on,
    }
}
