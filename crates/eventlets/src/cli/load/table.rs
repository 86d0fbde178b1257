//! Reads a table of an app.

use std::collections::BTreeSet;
use std::sync::Arc;

use eventlets_engine::Table;
use eventlets_input::{Chunk, Decoded, Header, Input, Options, TimeUse};
use eventlets_model::KeyBuf;

pub(super) const MAX_TABLE_BYTES: usize = 1 << 30;

/// A table with a bad row is refused whole: a look-up that quietly misses would be worse.
pub(super) fn read(
    path: &str,
    content: Arc<[u8]>,
    warnings: &mut Vec<eventlets_model::Diagnostic>,
) -> Result<Table, String> {
    let options = Options { time_use: TimeUse::Ignored, ..Options::default() };
    let open = |options: &Options| Input::of_bytes(path, content.clone(), options).map_err(|error| error.0);
    // A table always has a header, even one that looks like data.
    let mut input = open(&options).or_else(|_| open(&Options { header: Header::Present, ..options }))?;
    // The options that notes and doubts go on to name do not apply to tables.
    let mut warn = |message: &str| {
        warnings.push(eventlets_model::Diagnostic::new(message.split("; ").next().unwrap_or(message)))
    };
    input.notes.iter().for_each(|note| warn(&note.replace("no events", "no rows")));

    let decoder = &input.decoder;
    let key_column = decoder.first_column().unwrap_or_default();
    let (mut table, mut chunk, mut decoded) = (Table::default(), Chunk::default(), Decoded::default());
    table.columns = decoder.columns();
    let mut doubted = BTreeSet::new();
    while input.reader.read(&mut chunk).map_err(|error| error.0)? {
        decoder.decode(&chunk, &mut decoded);
        if let Some(reject) = decoded.rejects.first() {
            return Err(format!("{}: {}", decoder.locate(reject.origin), reject.reason));
        }
        for doubt in decoded
            .doubts
            .iter()
            .filter(|doubt| doubt.topic != key_column && doubted.insert(doubt.topic.clone()))
        {
            warn(&format!("{}: {}", decoder.locate(doubt.origin), doubt.message));
        }
        for row in decoded.block.events() {
            let place = || decoder.locate(row.origin());
            let key = row.get(key_column).and_then(KeyBuf::single);
            let key = key.ok_or_else(|| {
                format!("{}: the row has no key in its first column, `{key_column}`", place())
            })?;
            table.insert(key.clone(), row).map_err(|other| {
                format!(
                    "{}: the key {} is also on line {}; a table has one row for each",
                    place(),
                    key.as_key(),
                    other.origin().line
                )
            })?;
        }
        if table.text_len() > MAX_TABLE_BYTES {
            return Err(format!(
                "{}: the table is larger than the limit of {} GiB",
                path,
                MAX_TABLE_BYTES >> 30
            ));
        }
    }
    Ok(table)
}
