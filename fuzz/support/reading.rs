//! Reads a file whose first line has the options, as `name=value&...`.

use eventlets_input::{Chunk, Decoded, Format, Header, Input, Options};

use super::{events, text};

pub fn split(input: &[u8]) -> Option<(Options, Vec<u8>)> {
    let (line, content) = input.split_at(input.iter().position(|&byte| byte == b'\n')?);
    let mut options = Options { xml_tree: true, ..Options::default() };
    for (name, value) in text(line)?.split('&').filter_map(|option| option.split_once('=')) {
        match (name, value) {
            ("format", "json") => options.format = Some(Format::Json),
            ("format", "jsonl") => options.format = Some(Format::JsonLines),
            ("format", "csv") => options.format = Some(Format::Csv),
            ("format", "tsv") => options.format = Some(Format::Tsv),
            ("format", "xml") => options.format = Some(Format::Xml),
            ("header", "") => options.header = Header::Present,
            ("header", _) => options.header = Header::Absent(value.split(',').map(str::to_owned).collect()),
            ("delimiter", _) => options.delimiter = value.bytes().next().filter(u8::is_ascii),
            ("skip", _) => options.skip_rows = value.parse().ok(),
            ("element", _) => options.xml_event = Some(value.to_owned()),
            _ => _ = options.set(name, value),
        }
    }
    Some((options, content[1..].to_vec()))
}

pub fn read_file(input: &[u8]) -> Option<()> {
    let (options, content) = split(input)?;
    let mut input = Input::of_bytes("a", content, &options).ok()?;
    let (mut chunk, mut decoded, mut line, mut count) = (Chunk::default(), Decoded::default(), 0, 0);
    while input.reader.read(&mut chunk).ok()? {
        input.decoder.decode(&chunk, &mut decoded);
        for event in decoded.block.events() {
            assert!(std::mem::replace(&mut line, event.origin().line) <= line, "lines go backwards");
            events::assert_survives_storage(event);
            input.decoder.write_event(event, &mut Vec::new());
            count += 1;
        }
    }
    (count > 0).then_some(())
}
