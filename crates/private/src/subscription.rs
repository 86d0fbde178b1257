//! Turns filters into what a broker can match, with the keys of one epoch.

use std::collections::BTreeSet;

use eventlets_expr::Filter;
use eventlets_model::{Number, Value};

use crate::cover::{Cover, Coverer, Values, typed};
use crate::envelope::instance_key;
use crate::grant::{Epoch, Grant, KeyId, PayloadKey, Routing};
use crate::scheme::{self, Scheme, Tokens, one_of};
use crate::secret::text_of;
use crate::{Result, Role};

/// A subscription's filter may have 64 KiB, for all epochs.
const MAX_SELECTOR_BYTES: usize = 60 << 10;
/// With its quotes and a comma.
const ID_BYTES: usize = 16;
const MAX_SUBJECTS: usize = 256;

/// How a broker routes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// NATS and MQTT, by the parts of a topic.
    Subjects,
    /// A server of ours, by a selector.
    Events,
}

/// The further parts of topics, of which no two overlap. An absent part is a wildcard.
pub type Subjects = Vec<Vec<Option<String>>>;

pub(crate) struct Keys {
    pub epoch: Epoch,
    scheme: Option<Box<dyn Scheme>>,
    pub ids: Vec<String>,
    pub fields: Vec<String>,
    /// Its share of a selector, in bytes.
    room: usize,
}

/// With the ids of those to come.
pub(crate) fn keys_of(grant: Grant) -> Result<(Vec<Keys>, Vec<KeyId>)> {
    let ids = grant.coming.len() + grant.epochs.iter().map(|epoch| epoch.keys.len()).sum::<usize>();
    let room = MAX_SELECTOR_BYTES.saturating_sub(ids * ID_BYTES) / grant.epochs.len().max(3);
    let open = |epoch: Epoch| {
        let fields = scheme::all_fields(&epoch);
        let ids = epoch.keys.iter().map(|key| text_of(&key.id)).collect();
        Ok(Keys { scheme: scheme::of(&epoch, Role::Subscriber)?, ids, fields, epoch, room })
    };
    Ok((grant.epochs.into_iter().map(open).collect::<Result<_>>()?, grant.coming))
}

fn written(cover: &Cover, scheme: &dyn Scheme) -> String {
    let (parts, joint, empty) = match cover {
        Cover::All(parts) => (parts.iter().map(|part| written(part, scheme)).collect(), " AND ", "TRUE"),
        Cover::Any(parts) => (parts.iter().map(|part| written(part, scheme)).collect(), " OR ", "FALSE"),
        Cover::Route(route, values) => (scheme.select(*route, values), " OR ", "FALSE"),
    };
    if parts.len() > 1 {
        format!("({})", parts.join(joint))
    } else {
        parts.into_iter().next().unwrap_or(empty.to_owned())
    }
}

impl Keys {
    pub fn cover(&self, filters: &[Filter], wire: Wire, widenings: &mut BTreeSet<String>) -> Cover {
        let mut coverer = Coverer {
            routes: &self.epoch.routes,
            takes_ranges: wire == Wire::Events,
            widenings: BTreeSet::new(),
        };
        let cover = Cover::joined(false, Vec::from_iter(filters.iter().map(|filter| coverer.filter(filter))));
        widenings.append(&mut coverer.widenings);
        if self.scheme.is_none() && cover != Cover::EVERYTHING {
            widenings.insert("an instance's keys route only by its key".to_owned());
        }
        cover
    }

    pub fn selector(&self, cover: &Cover, widenings: &mut BTreeSet<String>) -> String {
        let condition = match (&self.scheme, &self.epoch.routing) {
            (_, Routing::Preset { selector, .. }) => return selector.clone(),
            (scheme, _) => {
                scheme.as_ref().map(|scheme| written(cover, &**scheme)).filter(|it| it.len() <= self.room)
            }
        };
        widenings
            .extend(condition.is_none().then(|| "it has too many values to send to the broker".to_owned()));
        [one_of("key", &self.ids)].into_iter().chain(condition).collect::<Vec<_>>().join(" AND ")
    }

    /// The tokens that each part of a subject may have. Without any, it may have all.
    pub fn parts(&self, cover: &Cover, widenings: &mut BTreeSet<String>) -> Vec<Vec<String>> {
        let tokens = match (&self.epoch.routing, Tokens::of(&self.epoch).filter(|_| !self.epoch.is_blinded)) {
            (Routing::Preset { subjects, .. }, _) => return subjects.clone(),
            (_, Some(tokens)) => tokens,
            _ => {
                widenings.extend(
                    (*cover != Cover::EVERYTHING)
                        .then(|| "NATS and MQTT cannot route blinded values".to_owned()),
                );
                return Vec::new();
            }
        };
        let (mut room, mut conditions, mut is_too_many) = (MAX_SUBJECTS, Vec::new(), false);
        let mut part = |route: usize| {
            let values = cover
                .values_of(route)
                .inspect(|values| is_too_many |= values.len() > room)
                .filter(|values| (1..=room).contains(&values.len()))
                .unwrap_or_default();
            room /= values.len().max(1);
            conditions
                .extend((!values.is_empty()).then(|| Cover::Route(route, Values::OneOf(values.clone()))));
            Vec::from_iter(BTreeSet::from_iter(values.iter().map(|value| tokens.equality(route, value))))
        };
        let parts = (0..self.epoch.routes.len())
            .filter(|&route| self.epoch.routes[route].range.is_none())
            .map(&mut part)
            .collect();
        let asked = if let Cover::All(all) = cover { &all[..] } else { std::slice::from_ref(cover) };
        if !asked.iter().all(|condition| conditions.contains(condition)) {
            widenings.insert(if is_too_many {
                format!("it would take more than {MAX_SUBJECTS} subjects")
            } else {
                "subjects cannot say OR between attributes".to_owned()
            });
        }
        parts
    }

    /// All that is sealed with one key.
    pub fn subject_of(&self, id: &str) -> Vec<Option<String>> {
        let wildcards = self.parts(&Cover::EVERYTHING, &mut BTreeSet::new()).into_iter().map(|_| None);
        [Some(id.to_owned())].into_iter().chain(wildcards).collect()
    }

    pub fn for_instance(&self, key: &str) -> Result<Epoch> {
        let shared = "this channel's instances share the monitor's keys; `instance` in channel.toml gives each its own";
        let route = self
            .epoch
            .routes
            .iter()
            .position(|route| Some(&route.attribute) == self.epoch.instance.as_ref())
            .ok_or(shared)?;
        let tag =
            Tokens::of(&self.epoch).ok_or("an instance's keys cannot be passed on")?.instance_tag(Some(key));
        let values = [Value::Text(key)]
            .into_iter()
            .chain(Number::infer(key).map(Value::from))
            .chain(key.parse().map(Value::Bool));
        let cover = match self.epoch.routes[route].range {
            Some(range) => Cover::joined(
                false,
                values.map(|it| Cover::Route(route, Values::Within(vec![[range.code_of(it); 2]]))),
            ),
            None => Cover::Route(route, Values::OneOf(values.map(typed).collect())),
        };
        let (selector, subjects) =
            (self.selector(&cover, &mut BTreeSet::new()), self.parts(&cover, &mut BTreeSet::new()));
        let keys = self
            .epoch
            .keys
            .iter()
            .map(|key| PayloadKey { secret: instance_key(&key.secret, &tag), ..key.clone() })
            .collect();
        Ok(Epoch { routing: Routing::Preset { tag, selector, subjects }, keys, ..self.epoch.clone() })
    }
}
