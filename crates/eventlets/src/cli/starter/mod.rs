//! `eventlets new` and `types`: a first app, and the declarations that editors read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Stop, terminal};

const TYPES: &str = include_str!("eventlets.d.ts");
const COMMON: [(&str, &str); 8] = [
    ("eventlets.d.ts", TYPES),
    ("tsconfig.json", include_str!("tsconfig.json")),
    ("tables/shipments.csv", include_str!("shipments.csv")),
    ("tests/trip.jsonl", include_str!("trip.jsonl")),
    ("tests/trip.options", "# After the last event, let time pass.\n--clock +10m\n"),
    ("tests/trip.expected.jsonl", include_str!("trip.expected.jsonl")),
    ("README.md", include_str!("readme.txt")),
    (".gitignore", "/eventlets-data\n"),
];

#[derive(Args)]
pub(super) struct NewArgs {
    /// A folder that does not exist, or has no files but hidden ones
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the eventlet in TypeScript
    #[arg(long, alias = "ts")]
    typescript: bool,
}

pub(super) fn new(NewArgs { folder, typescript }: &NewArgs) -> Result<(), Stop> {
    let shown = folder.display().to_string();
    let failed = |error: io::Error| format!("cannot write the app into {shown}: {error}");
    fs::create_dir_all(folder).map_err(failed)?;
    let is_visible = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    if let Some(entry) = folder.read_dir().map_err(failed)?.flatten().find(is_visible) {
        let name = entry.file_name();
        return Err(format!("{shown} is not empty: it has {}; name a new folder", name.display()).into());
    }
    let eventlet = match typescript {
        true => ("shipment.ts", include_str!("shipment.ts")),
        false => ("shipment.js", include_str!("shipment.js")),
    };
    for (name, text) in COMMON.into_iter().chain([eventlet]) {
        write_new(&folder.join(name), text).map_err(failed)?;
    }
    if !fs::read_to_string(folder.join(".gitignore")).is_ok_and(|it| it.contains("eventlets-data")) {
        terminal::warning("add /eventlets-data to your .gitignore: a server keeps its data there");
    }
    let change_folder = match shlex::try_quote(&shown).unwrap_or_default() {
        here if here == "." => String::new(),
        quoted if shown.starts_with('-') => format!("  cd ./{quoted}\n"),
        quoted => format!("  cd {quoted}\n"),
    };
    terminal::say(format!(
        "Wrote an app whose eventlet is {}. Next:\n\n{change_folder}  eventlets test .\n  eventlets serve . --watch",
        folder.join(eventlet.0).display()
    ));
    Ok(())
}

/// A `.gitignore` that is there already stays.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        file => file?.write_all(text.as_bytes()),
    }
}

pub(super) fn types() -> Result<(), Stop> {
    Ok(terminal::print(TYPES.as_bytes())?)
}
