//! The table of events, their costs and what they can be derived from.

use std::collections::{BTreeMap, BTreeSet};

use eventlets_input::{Chunk, Decoded, Header, Input, Options, TimeUse};
use eventlets_model::{Event, Number, Value, did_you_mean, excerpt, folded};

pub const MAX_TABLE_BYTES: usize = 16 << 20;
const MAX_WAYS: usize = 100_000;
/// Beyond it, the solver could not tell costs apart that differ by a cent.
pub(crate) const MAX_COST: f64 = 1e12;

const COLUMNS: [&str; 9] = [
    "id",
    "event",
    "required",
    "simple_cost",
    "derived_cost",
    "needs",
    "simple_recurring",
    "derived_recurring",
    "scenarios",
];
const REQUIRED_COLUMNS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Simple,
    Derived,
    /// An app publishes it already.
    Existing,
}

/// One way to produce an event.
#[derive(Clone, Debug)]
pub struct Way {
    pub event: usize,
    pub kind: Kind,
    pub once: f64,
    pub recurring: f64,
    /// Ascending.
    pub needs: Vec<usize>,
}

impl Way {
    pub fn cost(&self, horizon: f64) -> f64 {
        self.once + self.recurring * horizon
    }
}

#[derive(Debug, Default)]
pub struct Table {
    pub ids: Vec<String>,
    pub names: Vec<String>,
    pub ways: Vec<Way>,
    pub required: BTreeSet<usize>,
    /// The events that each requires.
    pub scenarios: BTreeMap<String, BTreeSet<usize>>,
    pub warnings: Vec<String>,
}

struct Row {
    place: String,
    cells: [String; COLUMNS.len()],
}

/// Dashes stand for nothing, as in print.
fn cell(row: Event<'_>, column: Option<&String>) -> String {
    let text = match column.and_then(|name| row.get(name)) {
        None | Some(Value::Null) => String::new(),
        Some(Value::Text(text)) => text.trim().to_owned(),
        Some(other) => other.to_string(),
    };
    if ["-", "–", "—", "_"].contains(&text.as_str()) { String::new() } else { text }
}

fn rows(path: &str, content: &[u8], warnings: &mut Vec<String>) -> Result<Vec<Row>, String> {
    let options = Options { time_use: TimeUse::Ignored, header: Header::Present, ..Options::default() };
    let open = |options: &Options| Input::of_bytes(path, content.to_vec(), options).map_err(|error| error.0);
    let header = open(&options)?.decoder.columns();
    // Spreadsheets spell headers and names in many ways.
    let columns = COLUMNS.map(|wanted| header.iter().find(|name| folded(name).eq(folded(wanted))));
    if let Some(missing) = columns[..REQUIRED_COLUMNS].iter().position(Option::is_none) {
        let (name, all) = (COLUMNS[missing], COLUMNS[..REQUIRED_COLUMNS].join(","));
        return Err(format!("{path} has no column `{name}`; its first row must be {all}"));
    }
    for name in header.iter().filter(|name| !columns.contains(&Some(name))) {
        let hint = did_you_mean(name, COLUMNS[REQUIRED_COLUMNS..].iter().copied());
        warnings.push(format!("{path}: the column `{}` is not used{hint}", excerpt(name)));
    }
    // `10,14` is no number with a decimal comma.
    let text_fields = [0, 1, 5, 8].iter().filter_map(|&index| columns[index].cloned()).collect();
    let mut input = open(&Options { text_fields, ..options })?;
    let (mut rows, mut chunk, mut decoded) = (Vec::new(), Chunk::default(), Decoded::default());
    while input.reader.read(&mut chunk).map_err(|error| error.0)? {
        input.decoder.decode(&chunk, &mut decoded);
        if let Some(reject) = decoded.rejects.first() {
            let place = input.decoder.locate(reject.origin);
            return Err(format!("{place}: {}; a `needs` with a comma goes in double quotes", reject.reason));
        }
        rows.extend(decoded.block.events().map(|row| Row {
            place: input.decoder.locate(row.origin()).to_string(),
            cells: columns.map(|column| cell(row, column)),
        }));
    }
    rows.retain(|row| row.cells.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}

fn cost(cells: &[String], column: usize) -> Result<Option<f64>, String> {
    let (text, name) = (&cells[column], COLUMNS[column]);
    let number = Number::parse(text).map(Number::to_f64).filter(|cost| (0.0..=MAX_COST).contains(cost));
    let wrong = || format!("`{name}` is {:?}, and must be empty or a number from 0 to 10^12", excerpt(text));
    if text.is_empty() { Ok(None) } else { number.map(Some).ok_or_else(wrong) }
}

impl Table {
    pub fn read(path: &str, content: &[u8]) -> Result<Self, String> {
        let (mut table, mut index) = (Self::default(), BTreeMap::new());
        let rows = rows(path, content, &mut table.warnings)?;
        for Row { place, cells: [id, name, ..] } in &rows {
            if id.is_empty() {
                return Err(format!("{place}: the row has no `id`"));
            }
            let event = *index.entry(id.as_str()).or_insert(table.ids.len());
            if event == table.ids.len() {
                table.ids.push(id.clone());
                table.names.push(String::new());
            }
            if table.names[event].is_empty() {
                table.names[event].clone_from(name);
            } else if !name.is_empty() && folded(name).ne(folded(&table.names[event])) {
                table.warnings.push(format!(
                    "{place}: an earlier row has the id {} too, so both are ways to produce {}",
                    excerpt(id),
                    table.label(event)
                ));
            }
        }
        for row in &rows {
            table.add(row, &index).map_err(|cause| format!("{}: {cause}", row.place))?;
        }
        if rows.is_empty() { Err(format!("{path} has no events")) } else { Ok(table) }
    }

    fn add(&mut self, Row { place, cells }: &Row, index: &BTreeMap<&str, usize>) -> Result<(), String> {
        let [id, _, required, _, _, needs, _, _, scenarios] = cells;
        let event = index[id.as_str()];
        match required.to_lowercase().as_str() {
            "yes" | "y" | "true" | "1" | "x" => _ = self.required.insert(event),
            "no" | "n" | "false" | "0" | "" => {}
            _ => return Err(format!("`required` is {:?}, and must be yes or no", excerpt(required))),
        }
        for name in scenarios.split([',', ';']).map(str::trim).filter(|name| !name.is_empty()) {
            if index.contains_key(name) && !needs.is_empty() {
                self.warnings.push(format!("{place}: the scenario `{}` is also an id; if the event needs it, put `needs` in double quotes", excerpt(name)));
            }
            self.scenarios.entry(name.to_owned()).or_default().insert(event);
        }
        for (kind, columns) in [(Kind::Simple, [3, 6]), (Kind::Derived, [4, 7])] {
            let Some(once) = cost(cells, columns[0])? else {
                if cost(cells, columns[1])?.is_some() {
                    let [once, recurring] = columns.map(|column| COLUMNS[column]);
                    return Err(format!(
                        "it has `{recurring}`, but an empty `{once}` means not possible; write 0"
                    ));
                } else if kind == Kind::Derived && !needs.is_empty() {
                    self.warnings.push(format!("{place}: `needs` is not used, as `derived_cost` is empty"));
                }
                continue;
            };
            let recurring = cost(cells, columns[1])?.unwrap_or(0.0);
            let choices = if kind == Kind::Simple { vec![Vec::new()] } else { alternatives(needs, index)? };
            self.ways.extend(choices.into_iter().map(|needs| Way { event, kind, once, recurring, needs }));
        }
        match self.ways.len() {
            ..=MAX_WAYS => Ok(()),
            _ => Err(format!("the table has more than the limit of {MAX_WAYS} ways to produce events")),
        }
    }

    /// By its id, or else its name, in any spelling.
    pub fn find(&self, name: &str) -> Option<usize> {
        let by_name = || self.names.iter().position(|it| !it.is_empty() && folded(it).eq(folded(name)));
        self.ids.iter().position(|id| id == name).or_else(by_name)
    }

    /// Makes the event of this type free, if the table has it.
    pub fn take_as_paid(&mut self, event_type: &str) -> bool {
        let way = |event| Way { event, kind: Kind::Existing, once: 0.0, recurring: 0.0, needs: Vec::new() };
        self.find(event_type).map(|event| self.ways.insert(0, way(event))).is_some()
    }

    pub fn label(&self, event: usize) -> String {
        format!("{} {}", self.ids[event], self.names[event]).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// `10,14 or 15` is (10 and 14) or 15.
fn alternatives(needs: &str, index: &BTreeMap<&str, usize>) -> Result<Vec<Vec<usize>>, String> {
    if needs.is_empty() {
        return Err("it has a `derived_cost`, but `needs` does not say from what".to_owned());
    }
    let spaced = needs.replace(',', " , ");
    let words: Vec<_> = spaced.split_whitespace().collect();
    let find = |words: &[&str]| {
        let id = words.join(" ");
        index.get(id.as_str()).copied().ok_or_else(|| match words {
            [] => format!("`needs` is {:?}, and must read like `10,14 or 15`", excerpt(needs)),
            _ => format!(
                "it needs `{}`, which is the id of no row; `needs` reads like `10,14 or 15`",
                excerpt(&id)
            ),
        })
    };
    let all = |words: &[&str]| {
        let whole = words.join(" ");
        let inner = whole.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(&whole);
        let words = Vec::from_iter(inner.split_whitespace());
        let ids = words.split(|word| *word == "," || word.eq_ignore_ascii_case("and"));
        Ok(Vec::from_iter(ids.map(find).collect::<Result<BTreeSet<_>, String>>()?))
    };
    words.split(|word| word.eq_ignore_ascii_case("or")).map(all).collect()
}
