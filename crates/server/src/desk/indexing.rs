//! Keeps the index up with the log, on a thread that gives way to the others. Searches read what it has not got to.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use eventlets_history::Indexer;

use super::Desk;

const FOLDER: &str = "index";
/// Reading many records in one go costs less than waking for each.
const PAUSE: Duration = Duration::from_millis(20);
const PAUSES_AFTER_FAILURE: usize = 500;

pub(super) fn start(desk: &Desk) {
    let (Some(index), shared, closing) = (desk.index.clone(), desk.shared.clone(), desk.closing.clone())
    else {
        return;
    };
    let follow = move || {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10);
        let pause =
            |times| (0..times).take_while(|_| !closing.is_stopping()).for_each(|_| std::thread::sleep(PAUSE));
        while !closing.is_stopping() {
            let mut indexer =
                Indexer::open(&shared.config.data.join(FOLDER), shared.log.clone(), Arc::clone(&index));
            while !closing.is_stopping() {
                shared.office.indexed.store(indexer.cursor().position, Ordering::Relaxed);
                match indexer.step() {
                    Ok(true) => {}
                    Ok(false) => pause(1),
                    Err(error) => {
                        if !closing.is_stopping() {
                            tracing::warn!(%error, "the index has stopped, and will start again; searches are slower meanwhile");
                        }
                        pause(PAUSES_AFTER_FAILURE);
                        break;
                    }
                }
            }
        }
    };
    let _ = std::thread::Builder::new()
        .name("index".into())
        .spawn(follow)
        .inspect_err(|error| tracing::warn!(%error, "there is no thread for the index"));
}
