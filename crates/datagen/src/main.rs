//! `datagen examples DIR` writes the examples' data. The other commands serve `bench/run`.

use std::error::Error;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use eventlets_datagen::counting::{Format, Workload};

const USAGE: &str = "usage: datagen examples DIR | count EVENTS IDS jsonl|xml-lines|xml | digest FILE...";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["examples", folder] => {
            for (path, text) in eventlets_datagen::example_files() {
                fs::write(Path::new(folder).join(path), text)?;
            }
        }
        ["count", events, ids, format] => {
            let format = match format {
                "jsonl" => Format::JsonLines,
                "xml-lines" => Format::XmlLines,
                "xml" => Format::XmlDocument,
                _ => return Err(USAGE.into()),
            };
            let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
            Workload { events: events.parse()?, ids: ids.parse()?, step_ms: 1, format }.write(&mut out)?;
            out.flush()?;
        }
        ["digest", ref paths @ ..] => println!("{}", digest(paths)?),
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

/// Sums up the last two numbers of each line, an id and its count, whatever the order and the format.
fn digest(paths: &[&str]) -> io::Result<String> {
    let (mut lines, mut sum) = (0u64, 0u64);
    for path in paths {
        for line in BufReader::with_capacity(1 << 20, File::open(path)?).split(b'\n') {
            let (line, mut hasher) = (line?, DefaultHasher::new());
            let numbers = line.rsplit(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
            numbers.take(2).for_each(|digits| digits.hash(&mut hasher));
            (lines, sum) = (lines + 1, sum.wrapping_add(hasher.finish()));
        }
    }
    Ok(format!("{lines} lines, sum {sum:016x}"))
}
