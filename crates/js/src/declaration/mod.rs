//! Reads an eventlet's class: its static fields and its hooks.

mod queries;

use std::sync::Arc;

use eventlets_engine::{Program, Prototype, StateOutline, Validity};
use eventlets_expr::{Filter, KeyExpr, SyntaxError};
use eventlets_model::time::{INSTANTS, duration_from_f64, parse_duration, parse_instant};
use eventlets_model::{Diagnostic, Millis, Place, did_you_mean, nearest};

use crate::convert::{Builtin, Converter};
use crate::logic::{HOOKS, check_initial_state};
use crate::quickjs::{Js, Kind, Thrown, Val};
use crate::realm::Realm;
use crate::source::Sources;

const STATICS: [&str; 11] = [
    "filter",
    "key",
    "validity",
    "publishes",
    "feedback",
    "recreate",
    "instantiation",
    "delivery",
    "queries",
    "context",
    "lifecycle",
];
const VALIDITY: [&str; 4] = ["timeout", "rate", "at", "until"];

/// What is wrong with a value that a script gave.
pub(crate) enum Mistake {
    Threw,
    /// With the text to point at in the source, and a byte of that.
    Wrong {
        message: String,
        text: String,
        offset: usize,
    },
}

impl Mistake {
    fn new(message: impl Into<String>) -> Self {
        Self::about("", message)
    }

    fn about(text: &str, message: impl Into<String>) -> Self {
        Self::Wrong { message: message.into(), text: text.to_owned(), offset: 0 }
    }

    fn syntax(text: &str, error: SyntaxError) -> Self {
        Self::Wrong { message: error.message, text: text.to_owned(), offset: error.offset }
    }

    pub fn throw(self, js: Js, function: &str) -> Thrown {
        match self {
            Self::Threw => Thrown,
            Self::Wrong { message, .. } => js.throw(format!("{function}: {message}")),
        }
    }
}

impl From<Thrown> for Mistake {
    fn from(_: Thrown) -> Self {
        Self::Threw
    }
}

/// `None` if the default export is not a class.
pub(crate) fn read(
    realm: &Realm,
    program: impl FnOnce(StateOutline) -> Arc<dyn Program>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Prototype>, Diagnostic> {
    let reader = Reader { realm, class: &realm.class };
    if !reader.field("", |_| Ok(realm.converter.help("isClass", &realm.class)?.kind() == Kind::Bool(true)))? {
        return Ok(None);
    }
    let name = reader.field("name", class_name)?;
    let (initial, fields) = check_initial_state(realm)?;
    let migration =
        reader.field("prototype", |prototype| optional(&prototype.named("migrate")?, hash_of_text))?;
    let mut prototype =
        Prototype::new(name, program(StateOutline { fields: realm.sources.fields(), initial, migration }));
    prototype.place = Some(realm.sources.place_of_member(""));
    prototype.filter = reader.field("filter", |value| Ok(optional(value, filter)?.unwrap_or_default()))?;
    prototype.key = reader.field("key", |value| Ok(optional(value, key)?.unwrap_or_default()))?;
    prototype.validity = reader.field("validity", |value| validity(&realm.converter, value, true))?;
    prototype.publishes = reader.field("publishes", |value| optional(value, texts))?;
    prototype.feedback = reader.field("feedback", |value| optional(value, flag))?.unwrap_or(false);
    prototype.recreate = reader.field("recreate", |value| optional(value, flag))?.unwrap_or(true);
    prototype.tells_lifecycle = reader.field("lifecycle", |value| optional(value, flag))?.unwrap_or(false);
    prototype.context = reader.field("context", |value| optional(value, text))?;
    queries::read(&reader, &mut prototype)?;
    prototype.delivery = reader.field("delivery", |value| optional(value, delivery))?.unwrap_or_default();

    let statics = reader.field("", |_| reader.names_of(&realm.class))?;
    let methods = reader.field("prototype", |prototype| reader.names_of(prototype))?;
    prototype.has_timers = methods.iter().any(|name| name == "onTimer");

    let lacks_static = |name: &&String| STATICS[..4].contains(&name.as_str()) && !statics.contains(name);
    warnings.extend(fields.iter().filter(lacks_static).map(|name| {
        let message =
            format!("`{name}` is a field of each instance; to declare the eventlet's, write `static {name}`");
        Diagnostic::at(realm.sources.place_of_member(name), message)
    }));
    if prototype.queries.own.as_ref().is_some_and(|own| !own.is_empty())
        && !methods.iter().any(|name| name == "onRow")
    {
        warnings.push(Diagnostic::at(
            realm.sources.place_of_member("queries"),
            "the rows of these queries go nowhere: the class has no onRow(row, ctx)",
        ));
    }
    warnings.extend(misspellings(&realm.sources, &statics, &methods));
    for (member, filter) in ["filter", "validity"].into_iter().zip(prototype.subscriptions()) {
        let warn = |doubt: &SyntaxError| {
            mistake_in_member(&realm.sources, member, filter.text(), doubt.offset, doubt.message.clone())
        };
        warnings.extend(filter.doubts().iter().map(warn));
    }
    Ok(Some(prototype))
}

struct Reader<'a> {
    realm: &'a Realm,
    class: &'a Val,
}

impl Reader<'_> {
    /// Reads a static field, which may be a getter and so is on the clock.
    fn field<T>(&self, name: &str, read: impl FnOnce(&Val) -> Result<T, Mistake>) -> Result<T, Diagnostic> {
        let Realm { vm, budget, sources, .. } = self.realm;
        let mut result = Err(Mistake::Threw);
        let run = vm.run(budget.memory_bytes, true, || {
            result =
                read(&if self.class.is_function() { self.class.named(name)? } else { vm.js.undefined() });
            if matches!(result, Err(Mistake::Threw)) { Err(Thrown) } else { Ok(vm.js.undefined()) }
        });
        run.map_err(|stop| *self.realm.explain(stop, name))?;
        result.map_err(|mistake| match mistake {
            Mistake::Wrong { message, text, offset } => {
                mistake_in_member(sources, name, &text, offset, format!("{name}: {message}"))
            }
            Mistake::Threw => Diagnostic::at(sources.place_of_member(name), format!("cannot read {name}")),
        })
    }

    fn names_of(&self, object: &Val) -> Result<Vec<String>, Mistake> {
        texts(&self.realm.converter.help("namesOf", object)?)
    }
}

/// Points at a byte of `text`: in the member's source if that spells `text` out, else in the message.
fn mistake_in_member(
    sources: &Sources,
    member: &str,
    text: &str,
    offset: usize,
    message: String,
) -> Diagnostic {
    let main = sources.main();
    let find = || {
        let range = main.outline.member(member).filter(|_| !text.is_empty())?;
        let source = &main.text[range.clone()];
        let value_start = source.find('=').unwrap_or(0);
        ["", "\"", "'", "`"].iter().find_map(|quote| {
            let escape = |text: &str| {
                if quote.is_empty() { text.to_owned() } else { text.replace(quote, &format!("\\{quote}")) }
            };
            let found = source[value_start..].find(&escape(text))?;
            Some(main.place(range.start + value_start + found + escape(text.get(..offset)?).len()))
        })
    };
    match find() {
        Some(place) => Diagnostic::at(place, message),
        None if offset == 0 => Diagnostic::at(sources.place_of_member(member), message),
        None => {
            let place = Place { line_text: None, ..sources.place_of_member(member) };
            Diagnostic::at(place, message + &Place::in_source("", text, offset).snippet())
        }
    }
}

/// Members that were probably meant to be ones that the engine knows.
fn misspellings(sources: &Sources, statics: &[String], methods: &[String]) -> Vec<Diagnostic> {
    let unclaimed = |name: &str, known: &[&'static str], present: &[String]| {
        let near = nearest(name, known.iter().copied()).filter(|_| !known.contains(&name))?;
        let is_close = near.len().abs_diff(name.len()) <= 3 && name.starts_with(char::is_lowercase);
        (is_close && !present.iter().any(|other| other == near)).then_some(near)
    };
    let static_doubt = |name: &String| match unclaimed(name, &STATICS, statics) {
        _ if HOOKS.contains(&name.as_str()) || name == "migrate" => {
            Some(format!("a static {name} is not a hook; remove `static`"))
        }
        _ if VALIDITY.contains(&name.as_str()) && !statics.iter().any(|other| other == "validity") => Some(
            format!("`static {name}` has no effect; did you mean `static validity = {{ {name}: ... }}`?"),
        ),
        near => near.map(|near| format!("`static {name}` has no effect; did you mean `{near}`?")),
    };
    let method_doubt = |name: &String| {
        let near = unclaimed(name, &HOOKS, methods).filter(|_| name.starts_with("on"))?;
        let is_called = sources.main().text.contains(&format!(".{name}"));
        (!is_called).then(|| format!("`{name}` is not a hook and is never called; did you mean `{near}`?"))
    };
    let statics = statics.iter().map(|name| (name, static_doubt(name)));
    let methods = methods.iter().map(|name| (name, method_doubt(name)));
    statics
        .chain(methods)
        .filter_map(|(name, doubt)| Some(Diagnostic::at(sources.place_of_member(name), doubt?)))
        .collect()
}

fn optional<T>(value: &Val, read: impl FnOnce(&Val) -> Result<T, Mistake>) -> Result<Option<T>, Mistake> {
    if value.is_nullish() { Ok(None) } else { read(value).map(Some) }
}

fn class_name(value: &Val) -> Result<String, Mistake> {
    let name = value.as_string().filter(|name| !name.is_empty() && name != "default");
    name.ok_or_else(|| {
        Mistake::new("the class needs one, which becomes the eventlet's: export default class MyEventlet")
    })
}

fn text(value: &Val) -> Result<String, Mistake> {
    value.as_string().ok_or_else(|| Mistake::new("expected text in quotes"))
}

fn texts(value: &Val) -> Result<Vec<String>, Mistake> {
    if !value.is_array() {
        return Err(Mistake::new("expected an array of texts, like [\"A\", \"B\"]"));
    }
    (0..value.length()?).map(|index| text(&value.item(index)?)).collect()
}

fn flag(value: &Val) -> Result<bool, Mistake> {
    if let Kind::Bool(flag) = value.kind() { Ok(flag) } else { Err(Mistake::new("expected true or false")) }
}

fn filter(value: &Val) -> Result<Filter, Mistake> {
    let text = text(value)?;
    Filter::parse(&text).map_err(|error| Mistake::syntax(&text, error))
}

fn key(value: &Val) -> Result<KeyExpr, Mistake> {
    let (mut key, parts) = match value.as_string() {
        Some(only) => (KeyExpr::default(), vec![only]),
        None if value.is_array() && value.length()? > 0 => (KeyExpr::compound(), texts(value)?),
        None => return Err(Mistake::new("expected an attribute's name in quotes, or an array of them")),
    };
    parts.iter().try_for_each(|part| key.push(part).map_err(|error| Mistake::syntax(part, error)))?;
    Ok(key)
}

fn delivery(value: &Val) -> Result<eventlets_engine::Delivery, Mistake> {
    text(value)?.parse().map_err(Mistake::new)
}

/// Of a function, whatever its layout: a formatter or a new comment must not make a migration run again. Stored.
fn hash_of_text(value: &Val) -> Result<u64, Mistake> {
    let (text, mut essence) = (value.to_text()?, String::new());
    let (mut rest, mut open_quote) = (text.as_str(), None);
    let (is_word, mut is_after_gap) = (|it: char| it.is_alphanumeric() || it == '_', false);
    while let Some(next) = rest.chars().next() {
        let comment = [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start));
        rest = &rest[next.len_utf8()..];
        match (open_quote, comment, next) {
            (.., '\\') => {
                let mut after = rest.chars();
                essence.extend(
                    (!rest.starts_with(['"', '\'', '`'])).then_some(next).into_iter().chain(after.next()),
                );
                rest = after.as_str();
            }
            (Some(quote), ..) if quote == next => open_quote = None,
            (Some(_), ..) => essence.push(next),
            (None, Some((_, end)), _) => rest = rest.split_once(end).unwrap_or_default().1,
            (None, None, '"' | '\'' | '`') => open_quote = Some(next),
            (None, None, _) if next.is_whitespace() || ";,".contains(next) => is_after_gap = true,
            (None, None, _) => {
                let parts_words =
                    std::mem::take(&mut is_after_gap) && is_word(next) && essence.ends_with(is_word);
                essence.extend(parts_words.then_some(' ').into_iter().chain([next]));
            }
        }
    }
    Ok(xxhash_rust::xxh3::xxh3_64(essence.as_bytes()))
}

/// Text like `"5m"`, or milliseconds.
pub(crate) fn duration(value: &Val) -> Result<Millis, String> {
    match value.as_string() {
        Some(text) => parse_duration(&text).map_err(|error| error.to_string()),
        None => (value.as_number().and_then(duration_from_f64))
            .ok_or_else(|| "expected a duration like \"5m\", or milliseconds from 0 up".to_owned()),
    }
}

fn instant(converter: &Converter, value: &Val) -> Result<Millis, Mistake> {
    if let Some(text) = value.as_string() {
        let wrong = |error| {
            Mistake::about(
                &text,
                format!("{text:?} is not an instant like \"2026-01-31T12:00:00Z\": {error}"),
            )
        };
        return parse_instant(&text, None).map_err(wrong);
    }
    let is_date = converter.builtin(value) == Some(Builtin::Date);
    let millis = if is_date { Some(converter.time_of(value)?) } else { value.as_number() };
    (millis.filter(|millis| millis.is_finite()).map(|millis| millis as Millis))
        .filter(|millis| INSTANTS.contains(millis))
        .ok_or_else(|| Mistake::about("at", "`at` takes an instant: text, a Date, or epoch milliseconds"))
}

/// A pattern as `until` is left to the caller if `is_declared`, and is otherwise a mistake.
pub(crate) fn validity(converter: &Converter, value: &Val, is_declared: bool) -> Result<Validity, Mistake> {
    if value.is_nullish() {
        return Ok(Validity::default());
    }
    if converter.builtin(value) != Some(Builtin::Object) {
        return Err(Mistake::new("expected an object like { timeout: \"5m\" }"));
    }
    value.keys()?.try_for_each(0, |key| {
        let name = key.to_text()?;
        let hint = || did_you_mean(&name, VALIDITY);
        let unknown =
            || Mistake::about(&name, format!("`{name}` is not one of timeout, rate, at and until{}", hint()));
        if VALIDITY.contains(&name.as_str()) { Ok(()) } else { Err(unknown()) }
    })?;
    let wrong = |value: &Val, message| Mistake::about(&value.as_string().unwrap_or_default(), message);
    let timeout =
        |value: &Val| duration(value).and_then(Validity::checked_timeout).map_err(|m| wrong(value, m));
    Ok(Validity {
        timeout: optional(&value.named("timeout")?, timeout)?,
        rate: optional(&value.named("rate")?, |value| value.to_text()?.parse().map_err(|m| wrong(value, m)))?,
        at: optional(&value.named("at")?, |value| instant(converter, value))?,
        until: match value.named("until")? {
            until if !until.as_string().is_some_and(|text| eventlets_engine::Written::is_pattern(&text)) => {
                optional(&until, filter)?
            }
            _ if is_declared => None,
            _ => return Err(Mistake::new("a pattern as `until` belongs in `static validity`")),
        },
    })
}
