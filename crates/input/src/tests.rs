//! Seeded tests over inputs of many chunks.

use eventlets_model::Value;
use fastrand::Rng;

use crate::*;

/// The `n` and line of each event, and the number of rejects.
fn read(content: &[u8], options: &Options) -> Result<(Vec<(i64, u64)>, usize), InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let mut input = Input::open(&[file.path().to_owned()], options)?;
    let (mut chunk, mut decoded, mut events, mut rejects) =
        (Chunk::default(), Decoded::default(), Vec::new(), 0);
    while input.reader.read(&mut chunk)? {
        input.decoder.decode(&chunk, &mut decoded);
        rejects += decoded.rejects.len();
        for event in decoded.block.events() {
            events.push((if let Some(Value::Int(n)) = event.get("n") { n } else { -1 }, event.origin().line));
        }
    }
    Ok((events, rejects))
}

/// Header, record and footer. `#` stands for the number, `@` for text.
const LAYOUTS: [(&str, &str, &str); 7] = [
    ("", "{\"n\":#,\"s\":\"@\"}\r\n", ""),
    ("[\n", "  {\n    \"s\": [\"@\\\"}\\\\\"],\n    \"n\": #\n  },\n", "]"),
    ("s,n\n", "\"@\n\"\",@\",#\n", ""),
    ("", "<e n='#'><s>@</s></e>\n", ""),
    ("<es>", "<e><n>#</n><s>@</s></e>", "</es>"),
    ("<es>\n", " <e>\n  <e>@<![CDATA[</e>]]></e><!-- </e> -->\n  <n>#</n>\n </e>\n", "</es>"),
    ("<es>\n", "<e s='@>'>\n<n>#</n>\n</e>\n<!--@-->", "</es>"),
];

fn document(layout: (&str, &str, &str), records: i64, rng: &mut Rng) -> (String, Vec<(i64, u64)>) {
    let (mut text, mut expected) = (layout.0.to_owned(), Vec::new());
    let mut line = 1 + text.matches('\n').count() as u64;
    for n in 0..records {
        let record = layout.1.replace('#', &n.to_string()).replace('@', &"é".repeat(rng.usize(1..60)));
        expected.push((n, line));
        line += record.matches('\n').count() as u64;
        text += &record;
    }
    (text + layout.2, expected)
}

#[test]
fn records_and_lines_survive_the_edges_of_chunks() {
    let mut rng = Rng::with_seed(1);
    for layout in LAYOUTS {
        let (text, expected) = document(layout, 12_000, &mut rng);
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [text.as_bytes(), &utf16] {
            assert!(read(content, &Options::default()).unwrap() == (expected.clone(), 0), "{layout:?}");
        }
    }
}

#[test]
fn damaged_input_neither_panics_nor_hangs() {
    let mut rng = Rng::with_seed(2);
    let mut readable = 0;
    for _ in 0..3000 {
        let mut bytes = document(rng.choice(LAYOUTS).unwrap(), rng.i64(0..4), &mut rng).0.into_bytes();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..=bytes.len());
            match rng.u8(..8) {
                0 => bytes.truncate(at),
                1 | 2 => drop(bytes.drain(at..bytes.len().min(at + rng.usize(..9)))),
                _ => bytes.insert(at, *rng.choice(b"<>/!?{}[]\"'\\,;:= \t\r\n\0\xff").unwrap()),
            }
        }
        readable += usize::from(read(&bytes, &Options { xml_tree: true, ..Options::default() }).is_ok());
    }
    assert!(readable > 2000);
}

#[test]
fn a_sort_that_spills_is_stable_and_keeps_bad_records() {
    let mut rng = Rng::with_seed(3);
    let mut rows: Vec<(i64, i64)> =
        (0..5000).map(|n| (1_767_225_600 + 86_400 * rng.i64(0..300), n)).collect();
    let text: String = rows.iter().map(|(time, n)| format!("{time},{n}\n")).collect();
    let options = Options { order: Order::Sorted, sort_bytes: 20_000, ..Options::default() };
    let (events, rejects) = read(format!("time,n\nbad\n{text}").as_bytes(), &options).unwrap();
    rows.sort();
    assert_eq!((events, rejects), (rows.iter().map(|&(_, n)| (n, n as u64 + 3)).collect(), 1));
}
