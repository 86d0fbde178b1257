//! The stored form of a Rust eventlet's state: a mark, and CBOR.

use std::cell::Cell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::LazyLock;

use ciborium::Value;
use eventlets_model::{Number, json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Eventlet, OldState, Result};

const MARK: u8 = b'R';

/// Beyond this a state could be written, but would overflow the stack when read.
const MAX_DEPTH: usize = 2048;

pub(super) fn save(state: &impl Serialize, out: &mut Vec<u8>) -> std::result::Result<(), String> {
    out.push(MARK);
    ciborium::into_writer(state, out).map_err(|error| format!("cannot store the state: {error}"))
}

pub(crate) fn restore<T: DeserializeOwned>(stored: &[u8]) -> std::result::Result<T, String> {
    let cbor = stored.strip_prefix(&[MARK]).ok_or("its state is that of an eventlet in another language")?;
    ciborium::de::from_reader_with_recursion_limit(cbor, MAX_DEPTH).map_err(|error| {
        let path = ciborium::de::from_reader_with_recursion_limit::<FailingPath<T>, _>(cbor, MAX_DEPTH);
        let path = path.err().and_then(|_| FAILED_AT.take()).filter(|path| path != ".");
        let cause =
            if let ciborium::de::Error::Semantic(_, cause) = error { cause } else { error.to_string() };
        path.map_or_else(
            || format!("the state would be misread: {cause}"),
            |path| format!("`{path}` would be misread: {cause}"),
        )
    })
}

thread_local! {
    static FAILED_AT: Cell<Option<String>> = const { Cell::new(None) };
}

/// Reads a `T` only to learn at which field that fails, which `ciborium`'s errors do not say.
struct FailingPath<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for FailingPath<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        serde_path_to_error::deserialize::<_, T>(from).map(|_| Self(PhantomData)).map_err(|error| {
            FAILED_AT.set(Some(error.path().to_string()));
            error.into_inner()
        })
    }
}

/// Refuses a type whose every instance would be lost at the first restart.
pub(super) fn check_default<E: Eventlet>() -> std::result::Result<(), String> {
    let mut stored = Vec::new();
    save(&E::default(), &mut stored)?;
    restore::<E>(&stored).map(drop).map_err(|cause| format!("the default state cannot be read back: {cause}"))
}

/// The state as it is, if that loses nothing; or else as the eventlet migrates it.
pub(super) fn upgrade<E: Eventlet>(stored: &[u8], migrates: bool) -> Result<E> {
    let read_whole = || {
        let (state, mut again) = (restore::<E>(stored)?, Vec::new());
        save(&state, &mut again)?;
        match lost_field(&restore(stored)?, &restore(&again)?) {
            Some(path) => Err(format!(
                "`{}` would be dropped: the new version does not have it",
                path.trim_start_matches('.')
            )),
            None => Ok(state),
        }
    };
    read_whole().or_else(|misfit: String| {
        let old = OldState { stored, misfit: &misfit };
        if migrates { E::migrate(old) } else { Err(old.refusal()) }
    })
}

/// The path of a member that `before` has and `after` lacks.
fn lost_field(before: &Value, after: &Value) -> Option<String> {
    match (before, after) {
        (Value::Map(before), Value::Map(after)) => {
            let by_name: HashMap<String, &Value> =
                after.iter().map(|(key, value)| (name_of(key), value)).collect();
            before.iter().filter(|(_, value)| !value.is_null()).find_map(|(key, value)| {
                let name = name_of(key);
                let within =
                    by_name.get(&name).map_or(Some(String::new()), |after| lost_field(value, after))?;
                Some(format!(".{name}{within}"))
            })
        }
        (Value::Array(before), Value::Array(after)) if before.len() > after.len() => {
            Some(format!("[{}]", after.len()))
        }
        (Value::Array(before), Value::Array(after)) => {
            // A set comes back in another order, so an item may also fit at another place.
            let lost = |(index, item): (usize, &Value)| {
                let within = lost_field(item, &after[index])?;
                after
                    .iter()
                    .all(|other| lost_field(item, other).is_some())
                    .then(|| format!("[{index}]{within}"))
            };
            before.iter().enumerate().find_map(lost)
        }
        _ => None,
    }
}

fn name_of(key: &Value) -> String {
    key.as_text().map(str::to_owned).unwrap_or_else(|| {
        let mut json = Vec::new();
        write_json(key, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    })
}

pub(super) fn show(stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
    restore(stored).ok().map(|state| write_json(&state, out))
}

fn write_json(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Integer(int) => out.extend_from_slice(i128::from(*int).to_string().as_bytes()),
        Value::Float(float) => json::write_number(out, Number::Float(*float)),
        Value::Text(text) => json::write_text(out, text),
        Value::Bool(flag) => out.extend_from_slice(flag.to_string().as_bytes()),
        Value::Bytes(bytes) => {
            write_json(&Value::Array(bytes.iter().map(|&byte| byte.into()).collect()), out)
        }
        Value::Tag(_, inner) => match (value.deserialized::<i128>(), value.deserialized::<u128>()) {
            (Ok(int), _) => out.extend_from_slice(int.to_string().as_bytes()),
            (_, Ok(int)) => out.extend_from_slice(int.to_string().as_bytes()),
            _ => write_json(inner, out),
        },
        Value::Array(items) => {
            out.push(b'[');
            for item in items {
                write_json(item, out);
                out.push(b',');
            }
            json::close(out, b']');
        }
        Value::Map(members) => {
            out.push(b'{');
            for (key, value) in members {
                json::write_text(out, &name_of(key));
                out.push(b':');
                write_json(value, out);
                out.push(b',');
            }
            json::close(out, b'}');
        }
        _ => out.extend_from_slice(b"null"),
    }
}

/// Compiled code has no text to compare, so any other binary counts as another version.
pub(super) fn binary_fingerprint() -> u64 {
    static HASH: LazyLock<u64> = LazyLock::new(|| {
        xxhash_rust::xxh3::xxh3_64(&std::env::current_exe().and_then(std::fs::read).unwrap_or_default())
    });
    *HASH
}
