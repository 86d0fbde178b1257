//! JSON input: one object a line, an array of them, or objects one after another; and CloudEvents.

use eventlets_model::{Block, Event, Field, Value};

use crate::frame::{Found, Framer, Lines, sample_lines};

/// `None` if it takes more of the input to tell.
pub(crate) fn framer(sample: &[u8], is_whole: bool) -> Option<Box<dyn Framer>> {
    let lines: Vec<&[u8]> = sample_lines(sample, is_whole).collect();
    let is_object = |line: &[u8]| line.trim_ascii_start().starts_with(b"{") && line.ends_with(b"}");
    let objects = lines.iter().filter(|line| is_object(line)).count();
    let is_lines = match (sample.trim_ascii_start(), &lines[..]) {
        // An array alone on the first line of JSON Lines is one bad record.
        ([b'[', ..], [first, _, ..]) => first.ends_with(b"]") && objects > 0,
        ([b'[', ..], _) => false,
        ([b'{', ..], [first, ..]) if is_object(first) => true,
        (_, [] | [_]) if !is_whole => return None,
        ([b'{', ..], [_, second, ..]) => second.starts_with(b"{") && objects > 0,
        _ => true,
    };
    Some(if is_lines { Box::new(Lines) } else { Box::new(Objects::default()) })
}

/// Finds objects by their brackets, within any arrays at the top.
#[derive(Default)]
struct Objects {
    open_arrays: usize,
    record: Option<Scan>,
}

#[derive(Default)]
struct Scan {
    at: usize,
    depth: usize,
    /// One bit a level, innermost lowest: set for an array.
    arrays: u128,
    in_string: bool,
    previous: u8,
}

impl Scan {
    fn run(&mut self, bytes: &[u8]) -> Found {
        while let Some(&byte) = bytes.get(self.at) {
            if self.in_string {
                let Some(len) = bytes[self.at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\n'))
                else {
                    break;
                };
                self.in_string = bytes[self.at + len] == b'\\';
                self.at += len + 1 + usize::from(self.in_string);
                continue;
            }
            let takes_value = self.depth == 0 || self.previous == b':' || self.arrays & 1 == 1;
            match byte {
                b'"' => self.in_string = true,
                // No value can start here, so the next record does.
                b'{' if !takes_value && self.depth < 128 => {
                    return Found::Broken(self.at, "invalid JSON: the object is not closed");
                }
                b'{' | b'[' => {
                    (self.depth, self.arrays) = (self.depth + 1, self.arrays << 1 | u128::from(byte == b'['))
                }
                b'}' | b']' if self.depth == 1 => return Found::Record(self.at + 1),
                b'}' | b']' => (self.depth, self.arrays) = (self.depth - 1, self.arrays >> 1),
                _ => {}
            }
            self.previous = if byte.is_ascii_whitespace() { self.previous } else { byte };
            self.at += 1;
        }
        self.at = self.at.max(bytes.len());
        Found::Incomplete
    }
}

impl Framer for Objects {
    fn find(&mut self, bytes: &[u8], at_end: bool) -> Found {
        if self.record.is_none() {
            match bytes[0] {
                b'{' => {}
                b'[' => {
                    self.open_arrays += 1;
                    return Found::Gap(1);
                }
                b']' if self.open_arrays > 0 => {
                    self.open_arrays -= 1;
                    return Found::Gap(1);
                }
                byte if byte == b',' || byte.is_ascii_whitespace() => return Found::Gap(1),
                _ => {
                    let len = other_value_len(bytes).or(at_end.then_some(bytes.len()));
                    return len.map_or(Found::Incomplete, |len| {
                        Found::Broken(len, "an event must be a JSON object")
                    });
                }
            }
        }
        let found = match self.record.get_or_insert_default().run(bytes) {
            Found::Incomplete if !at_end => return Found::Incomplete,
            Found::Incomplete => Found::Record(bytes.len()),
            found => found,
        };
        self.record = None;
        found
    }

    fn shed(&mut self, bytes: &[u8]) -> usize {
        self.record.iter_mut().for_each(|scan| scan.at -= bytes.len());
        bytes.len()
    }

    fn unfinished(&self) -> Option<&'static str> {
        (self.open_arrays > 0).then_some("the file ends before its array is closed; it may be cut short")
    }
}

/// The length of something that is not an object, up to a separator outside quotes.
fn other_value_len(bytes: &[u8]) -> Option<usize> {
    let (mut in_string, mut is_escaped) = (false, false);
    let len = bytes.iter().position(|&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'\n' || (!in_string && matches!(byte, b',' | b']' | b'{'))
    });
    len.map(|len| len.max(1))
}

/// If the block's last event is a CloudEvent, makes the fields of its `data` attributes too.
/// Returns the name of one that the envelope hides.
#[inline(always)]
pub(crate) fn open_cloud_event(block: &mut Block) -> Option<String> {
    block.last()?.fields().field("specversion")?;
    lift_data(block)
}

fn lift_data(block: &mut Block) -> Option<String> {
    let mut hidden = None;
    block.lift_last(|event: Event<'_>| {
        let Some(Value::Object(data)) = event.get("data") else { return Vec::new() };
        let (clashing, lifted): (Vec<Field<'_>>, _) =
            data.iter().partition(|field| event.get(field.name()).is_some());
        hidden = clashing.first().map(|field| field.name().to_owned());
        lifted.into_iter().map(|field| (field.name(), field)).collect()
    });
    hidden
}
