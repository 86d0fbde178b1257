//! Sealed events and subscriptions for the benchmark, and the cost of blinding.

use std::hint::black_box;
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use eventlets_blinding::{Among, Blinder, Key, Textbook, Thresholder};
use eventlets_expr::Filter;
use eventlets_model::{Block, Typing, json};
use eventlets_private::{Publisher, Subscriber};

fn each_line(mut change: impl FnMut(&str) -> Result<String, String>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        writeln!(out, "{}", change(&line?).map_err(io::Error::other)?)?;
    }
    out.flush()
}

pub fn seal(keys: &Path) -> io::Result<()> {
    let (mut publisher, mut block) =
        (Publisher::open(keys, None).map_err(io::Error::other)?, Block::default());
    each_line(|line| {
        block.clear();
        json::decode(line, &Typing::default(), &mut block).map_err(|error| error.to_string())?;
        publisher.event(block.event(0))
    })
}

pub fn selectors(keys: &Path) -> io::Result<()> {
    let subscriber = Subscriber::open(keys).map_err(io::Error::other)?;
    each_line(|line| Ok(subscriber.selector(&[Filter::parse(line).map_err(|error| error.message)?])))
}

/// For one value, over half a second. The work says whether its result was right.
fn microseconds(mut work: impl FnMut(u128) -> bool) -> io::Result<f64> {
    let (start, mut count) = (Instant::now(), 0_u32);
    while start.elapsed() < Duration::from_millis(500) {
        count += work(count.into()).then_some(1).ok_or_else(|| io::Error::other("a comparison was wrong"))?;
    }
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(count))
}

/// Prints the microseconds to blind a value and match it with a threshold: ours, and the textbook's.
pub fn blinding(bits: u32) -> io::Result<()> {
    const THRESHOLD: u128 = 3;
    let textbook = Textbook::new(&Key::generate(bits));
    let [publisher, subscriber] = textbook.shares();
    let among = Thresholder::new(&subscriber).and_then(|it| Among::parse_any_size(&it.among(&[THRESHOLD])));
    let (blinder, among) =
        Blinder::new(&publisher).zip(among).ok_or_else(|| io::Error::other("the shares cannot be read"))?;
    let threshold = textbook.threshold(THRESHOLD);
    let ours =
        microseconds(|value| among.holds(&blinder.blind(black_box(value))) == Some(value >= THRESHOLD))?;
    let theirs =
        microseconds(|value| textbook.reaches(&textbook.blind(value), &threshold) == (value >= THRESHOLD))?;
    writeln!(io::stdout(), "{ours} {theirs}")
}
