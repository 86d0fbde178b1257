//! A kind of thing, with its attributes and the rows of its table.

use std::collections::BTreeSet;

use compact_str::CompactString;
use eventlets_engine::{Table, Tables};
use eventlets_expr::{Filter, KeyExpr, SyntaxError};
use eventlets_model::time::parse_duration;
use eventlets_model::{KeyBuf, Millis, did_you_mean};
use hashbrown::HashMap;

use super::form::Form;
use super::roots::Roots;
use super::written::{self, Text, at};
use crate::datum::Datum;
use crate::relation::Entity;
use crate::syntax::is_free_word;

pub(crate) enum Origin {
    /// By row.
    Table(Vec<Option<Datum>>),
    /// The key, of a concept without a table.
    Key,
    Events {
        filter: Filter,
        stale: Option<Millis>,
    },
}

pub(crate) struct Attribute {
    pub name: String,
    pub form: Form,
    pub origin: Origin,
}

impl Attribute {
    pub fn is_dynamic(&self) -> bool {
        matches!(self.origin, Origin::Events { .. })
    }

    pub fn is_given_by(&self, event: eventlets_model::Event<'_>) -> bool {
        matches!(&self.origin, Origin::Events { filter, .. } if filter.matches(event))
    }

    pub fn stale(&self) -> Option<Millis> {
        if let Origin::Events { stale, .. } = self.origin { stale } else { None }
    }

    /// Empty unless it is from a table.
    pub fn rows(&self) -> &[Option<Datum>] {
        if let Origin::Table(rows) = &self.origin { rows } else { &[] }
    }

    pub fn of_row(&self, entity: Entity) -> Option<&Datum> {
        self.rows().get(entity as usize)?.as_ref()
    }

    /// Those that its table has.
    pub fn texts(&self) -> BTreeSet<&str> {
        self.rows().iter().flatten().filter_map(|datum| datum.value().as_text()).collect()
    }
}

pub(crate) struct Concept {
    pub name: String,
    pub table: Option<String>,
    /// Which one an event is about.
    pub key: KeyExpr,
    pub attributes: Vec<Attribute>,
    /// Of the rows.
    pub keys: Vec<KeyBuf>,
    pub rows: HashMap<CompactString, Entity>,
}

fn duration(text: Option<&Text>) -> Result<Option<Millis>, SyntaxError> {
    let read = |text: &Text| match parse_duration(text.get_ref()) {
        Ok(millis) if millis > 0 => Ok(millis),
        _ => Err(at(text, "`stale` is a duration above zero, such as \"60s\"")),
    };
    text.map(read).transpose()
}

fn events(written: &written::Attribute) -> Result<Filter, SyntaxError> {
    let parse = |text: &Text| {
        Filter::parse(text.get_ref())
            .map_err(|error| SyntaxError::new(text.span().start + 1 + error.offset, error.message))
    };
    if let Some(text) = written.filter.as_ref().filter(|text| text.get_ref().trim_start().starts_with('/')) {
        return Err(at(text, "an attribute's `filter` is a selector, and cannot be XPath"));
    }
    let own = written.filter.as_ref().map(parse).transpose()?;
    let Some(event) = &written.event else {
        let all_but_actions = || Filter::parse(&format!("type IS NULL OR type <> '{}'", crate::ACTION_TYPE));
        return own.map_or_else(all_but_actions, Ok);
    };
    let rest =
        own.iter().filter(|own| !own.text().trim().is_empty()).map(|own| format!(" AND ({})", own.text()));
    let text = format!("type = {}{}", eventlets_expr::quoted(event.get_ref()), rest.collect::<String>());
    Filter::parse(&text).map_err(|error| at(event, error.message))
}

impl Concept {
    pub(super) fn new(
        name: &Text,
        written: &written::Concept,
        tables: &Tables,
        roots: &mut Roots<'_>,
    ) -> Result<Self, SyntaxError> {
        if !is_free_word(name.get_ref()) {
            return Err(at(name, "its name must be one word, and none of the language's own"));
        }
        let (key, attributes, keys, rows) = Default::default();
        let table = written.table.as_ref().map(|table| table.get_ref().clone());
        let mut concept = Self { name: name.get_ref().clone(), table, key, attributes, keys, rows };
        match (&written.table, &written.key, written.r#static.keys().next()) {
            (Some(table), ..) => {
                let lack = || {
                    format!(
                        "there is no file tables/{table}.csv{}",
                        did_you_mean(table.get_ref(), tables.keys().map(String::as_str))
                    )
                };
                concept.read_table(
                    tables.get(table.get_ref()).ok_or_else(|| at(table, lack()))?,
                    table,
                    written,
                )?;
            }
            (None, _, Some(attribute)) => {
                return Err(at(attribute, format!("{attribute} is static, so the concept needs a `table`")));
            }
            (None, Some(key), None) if !written.dynamic.is_empty() => concept.attributes.push(Attribute {
                name: key.get_ref().clone(),
                form: Form::column(key.get_ref()),
                origin: Origin::Key,
            }),
            _ => return Err(at(name, "it needs a `table`, or a `key` and `dynamic` attributes")),
        }
        if let Some(key) = &written.key {
            concept.key.push(key.get_ref()).map_err(|error| at(key, error.message))?;
        }
        for (attribute, its) in &written.dynamic {
            if written.key.is_none() {
                return Err(at(
                    attribute,
                    format!(
                        "it needs a `key`: the attribute of the events that says which {name} they are about"
                    ),
                ));
            }
            let (filter, stale) = (events(its)?, duration(its.stale.as_ref().or(written.stale.as_ref()))?);
            written.key.iter().for_each(|key| roots.doubt_spelling(&filter, key));
            let form = Form::new(attribute, its, |names| {
                names.iter().for_each(|name| roots.doubt_spelling(&filter, name));
                roots.unit(&filter, names)
            })?;
            concept.add(attribute, form, Origin::Events { filter, stale })?;
        }
        Ok(concept)
    }

    fn add(&mut self, name: &Text, form: Form, origin: Origin) -> Result<(), SyntaxError> {
        if self.attributes.iter().any(|known| known.name == *name.get_ref()) {
            return Err(at(
                name,
                format!("it has another attribute {name}, perhaps as a column of its table"),
            ));
        }
        self.attributes.push(Attribute { name: name.get_ref().clone(), form, origin });
        Ok(())
    }

    fn read_table(
        &mut self,
        table: &Table,
        table_name: &Text,
        written: &written::Concept,
    ) -> Result<(), SyntaxError> {
        let key_of = |row: eventlets_model::Fields<'_>| {
            table.columns.first().and_then(|first| KeyBuf::single(row.get(first)?))
        };
        self.keys = table.rows().map(|row| key_of(row).unwrap_or_default()).collect();
        self.rows = self.keys.iter().map(|key| key.text.clone()).zip(0..).collect();
        let read = |form: &Form, keys: &[KeyBuf], name: &Text| {
            let in_row = |key: &KeyBuf, cause| {
                at(name, format!("in the row {} of tables/{table_name}.csv, {cause}", key.as_key()))
            };
            table
                .rows()
                .zip(keys)
                .map(|(row, key)| form.read(row).map_err(|cause| in_row(key, cause)))
                .collect::<Result<_, _>>()
                .map(Origin::Table)
        };
        for column in table.columns.iter().filter(|column| !written.r#static.contains_key(column.as_str())) {
            let form = Form::column(column);
            self.attributes.push(Attribute {
                name: column.clone(),
                origin: read(&form, &self.keys, table_name)?,
                form,
            });
        }
        for (name, its) in &written.r#static {
            if let Some(misplaced) = its.event.as_ref().or(its.filter.as_ref()).or(its.stale.as_ref()) {
                return Err(at(
                    misplaced,
                    format!("only a dynamic attribute has events, and {name} is static"),
                ));
            }
            let form = Form::new(name, its, |_| Ok(None))?;
            if let Some(absent) =
                form.paths.iter().find(|path| table.columns.iter().all(|column| column != path.as_str()))
            {
                let hint = did_you_mean(absent.as_str(), table.columns.iter().map(String::as_str));
                return Err(at(name, format!("tables/{table_name}.csv has no column `{absent}`{hint}")));
            }
            let origin = read(&form, &self.keys, name)?;
            self.add(name, form, origin)?;
        }
        Ok(())
    }

    pub fn attribute(&self, name: &str) -> Option<usize> {
        let find = |is_it: &dyn Fn(&str) -> bool| {
            self.attributes.iter().position(|attribute| is_it(&attribute.name))
        };
        find(&|known| known == name).or_else(|| find(&|known| known.to_lowercase() == name.to_lowercase()))
    }

    pub fn attribute_names(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().map(|attribute| attribute.name.as_str())
    }
}
