//! Which producer an event is from.

use eventlets_expr::{Filter, PredicateIndex, SyntaxError};
use eventlets_model::{Block, Event, Fields, KeyBuf, Path, Value};
use hashbrown::HashMap;

use crate::written::{self, File, Text, at};
use crate::{ContextId, Contexts, SOURCE, TableRows};

/// Up to this many, trying each filter is quicker than asking the index.
const FEW: usize = 3;

pub(crate) struct Producer {
    pub context: ContextId,
    /// The type of its events, whatever they say.
    pub kind: Option<usize>,
    filter: Filter,
    source: Option<(String, usize)>,
    /// Each of its events is one set of metadata.
    metadata: Block,
    /// With a table: the attribute that names the sensor, and each one's event in `metadata`.
    rows: Option<(Path, HashMap<String, usize>)>,
}

#[derive(Default)]
pub(crate) struct Producers {
    /// In the order of their names.
    all: Vec<Producer>,
    index: Option<PredicateIndex>,
}

fn keep(metadata: &mut Block, json: &str) -> Option<usize> {
    eventlets_model::json::decode(json, &Default::default(), metadata).ok().map(|()| metadata.len() - 1)
}

fn write_json(value: &toml::Value, out: &mut Vec<u8>) {
    use eventlets_model::json::{close, write_text, write_value};
    match value {
        toml::Value::String(text) => write_text(out, text),
        toml::Value::Datetime(time) => write_text(out, &time.to_string()),
        toml::Value::Integer(int) => write_value(out, Value::Int(*int)),
        toml::Value::Float(float) => write_value(out, Value::Float(*float)),
        toml::Value::Boolean(flag) => write_value(out, Value::Bool(*flag)),
        toml::Value::Array(items) => {
            out.push(b'[');
            for item in items {
                write_json(item, out);
                out.push(b',');
            }
            close(out, b']');
        }
        toml::Value::Table(members) => {
            out.push(b'{');
            for (name, member) in members {
                write_text(out, name);
                out.push(b':');
                write_json(member, out);
                out.push(b',');
            }
            close(out, b'}');
        }
    }
}

impl Producer {
    fn new(
        name: &Text,
        written: &written::Producer,
        contexts: &Contexts,
        tables: TableRows<'_, '_>,
    ) -> Result<Self, SyntaxError> {
        let context = written.context.as_ref().ok_or_else(|| at(name, "it needs a `context`"))?;
        let context = contexts.id_of(context.get_ref()).map_err(|cause| at(context, cause))?;
        let kind_of = |name: &Text| {
            let found = contexts.type_in(context, name.get_ref()).map(|named| named.kind);
            found.ok_or_else(|| {
                at(name, format!("`{name}` is neither a root's type nor in the mappings of its context"))
            })
        };
        let (mut metadata, mut json) = (Block::default(), Vec::new());
        let rows = match (&written.metadata, &written.table, &written.key) {
            (None, None, None) => None,
            (Some(fixed), None, None) => {
                write_json(&toml::Value::Table(fixed.get_ref().clone()), &mut json);
                keep(&mut metadata, &String::from_utf8_lossy(&json))
                    .ok_or_else(|| at(fixed, "its metadata is too large"))?;
                None
            }
            (None, Some(table), Some(key)) => {
                let rows = tables(table.get_ref()).map_err(|cause| at(table, cause))?;
                let entry = |row: Fields<'_>| {
                    let key = KeyBuf::single(row.iter().next()?.value())?;
                    Some((key.text.into(), keep(&mut metadata, &Value::Object(row).to_string())?))
                };
                Some((Path::dotted(key.get_ref()), rows.into_iter().filter_map(entry).collect()))
            }
            _ => return Err(at(name, "it can have `metadata`, or else both `table` and `key`")),
        };
        let source = written.source.as_ref().map(|source| (source.get_ref().clone(), source.span().start));
        let filter = match (&written.filter, &written.source, &rows) {
            (None, None, None) => {
                return Err(at(
                    name,
                    "it needs a `filter`, a `source` or a `table`, which says what its events are",
                ));
            }
            (Some(filter), ..) => Filter::parse(filter.get_ref())
                .map_err(|error| SyntaxError::new(filter.span().start + 1 + error.offset, error.message))?,
            _ => Filter::default(),
        };
        Ok(Self {
            context,
            kind: written.event_type.as_ref().map(kind_of).transpose()?,
            filter,
            source,
            metadata,
            rows,
        })
    }

    #[inline(always)]
    fn sent(&self, event: Event<'_>) -> bool {
        self.filter.matches(event)
            && self
                .source
                .as_ref()
                .is_none_or(|(name, _)| event.get(SOURCE).and_then(Value::as_text) == Some(name))
            && self
                .rows
                .as_ref()
                .is_none_or(|(key, _)| key.get(event.fields()).is_some_and(|key| !matches!(key, Value::Null)))
    }

    #[inline]
    pub fn metadata(&self, event: Event<'_>) -> Option<Fields<'_>> {
        match &self.rows {
            None => self.metadata.last().map(Event::fields),
            Some((key, rows)) => {
                let row = rows.get(KeyBuf::single(key.get(event.fields())?)?.text.as_str())?;
                Some(self.metadata.event(*row).fields())
            }
        }
    }
}

impl Producers {
    pub fn of(file: &File, contexts: &Contexts, tables: TableRows<'_, '_>) -> Result<Self, SyntaxError> {
        let producer = |(name, written)| {
            Producer::new(name, written, contexts, tables).map_err(|error| {
                SyntaxError::new(error.offset, format!("the producer {name}: {}", error.message))
            })
        };
        let all = file.producers.iter().map(producer).collect::<Result<Vec<_>, _>>()?;
        let filters: Vec<_> = (0..).zip(all.iter().map(|producer| &producer.filter)).collect();
        Ok(Self { index: (all.len() > FEW).then(|| PredicateIndex::new(&filters)), all })
    }

    pub fn sources(&self) -> impl Iterator<Item = (&str, usize)> {
        self.all.iter().flat_map(|producer| &producer.source).map(|(name, offset)| (name.as_str(), *offset))
    }

    #[inline(always)]
    pub fn of_event(&self, event: Event<'_>, candidates: &mut Vec<u32>) -> Option<&Producer> {
        match &self.all[..] {
            [only] => only.sent(event).then_some(only),
            _ => self.search(event, candidates),
        }
    }

    fn search(&self, event: Event<'_>, candidates: &mut Vec<u32>) -> Option<&Producer> {
        let Some(index) = &self.index else { return self.all.iter().find(|producer| producer.sent(event)) };
        index.candidates(event, candidates);
        candidates.iter().map(|&id| &self.all[id as usize]).find(|producer| producer.sent(event))
    }
}
