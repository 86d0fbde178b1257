//! Turns filters into subscriptions that a broker can match, and opens what comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use eventlets_expr::Filter;
use eventlets_model::{Event, Number, Value};

use crate::cover::{Cover, Coverer, Values, typed};
use crate::envelope::{Header, instance_key};
use crate::grant::{self, Epoch, GRANT, Grant, Holder, IDENTITY, Identity, KeyId, Part, PayloadKey, Routing};
use crate::replays::Replays;
use crate::scheme::{self, Scheme, Tokens, one_of};
use crate::secret::text_of;
use crate::{Result, Role, files};

pub const OF_A_LATER_EPOCH: &str = "it is sealed in a later epoch than that of this subscriber's grant";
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

struct Keys {
    epoch: Epoch,
    scheme: Option<Box<dyn Scheme>>,
    ids: Vec<String>,
    fields: Vec<String>,
    /// Its share of a selector, in bytes.
    room: usize,
}

/// With the ids of those to come.
fn keys_of(grant: Grant) -> Result<(Vec<Keys>, Vec<KeyId>)> {
    let ids = grant.coming.len() + grant.epochs.iter().map(|epoch| epoch.keys.len()).sum::<usize>();
    let room = MAX_SELECTOR_BYTES.saturating_sub(ids * ID_BYTES) / grant.epochs.len().max(3);
    let open = |epoch: Epoch| {
        let fields = epoch
            .routes
            .iter()
            .enumerate()
            .flat_map(|(index, route)| scheme::fields(index, route, epoch.is_blinded))
            .collect();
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
    fn cover(&self, filters: &[Filter], wire: Wire, widenings: &mut BTreeSet<String>) -> Cover {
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

    fn selector(&self, cover: &Cover, widenings: &mut BTreeSet<String>) -> String {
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
    fn parts(&self, cover: &Cover, widenings: &mut BTreeSet<String>) -> Vec<Vec<String>> {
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
    fn subject_of(&self, id: &str) -> Vec<Option<String>> {
        let wildcards = self.parts(&Cover::EVERYTHING, &mut BTreeSet::new()).into_iter().map(|_| None);
        [Some(id.to_owned())].into_iter().chain(wildcards).collect()
    }

    fn for_instance(&self, key: &str) -> Result<Epoch> {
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

pub struct Subscriber {
    holder: Holder,
    keys: Vec<Keys>,
    coming: Vec<KeyId>,
    replays: Replays,
}

impl Subscriber {
    pub fn open(folder: &Path) -> Result<Self> {
        let (holder, grant) = Holder::open(folder, Role::Subscriber)?;
        keys_of(grant).map(|(keys, coming)| Self { holder, keys, coming, replays: Replays::default() })
    }

    /// Takes up a new grant, for which it looks once a second. Says whether there was one, so that subscriptions are to be made anew.
    pub fn refresh(&mut self) -> Result<bool> {
        let Some(grant) = self.holder.news()? else { return Ok(false) };
        (self.keys, self.coming) = keys_of(grant)?;
        Ok(true)
    }

    fn coming(&self) -> Vec<String> {
        self.coming.iter().map(|id| text_of(id)).collect()
    }

    pub fn is_blinded(&self) -> bool {
        self.keys.last().is_some_and(|keys| keys.epoch.is_blinded)
    }

    /// Goes on from what [`Self::take_seen`] has given.
    pub fn restore_seen(&mut self, saved: &BTreeMap<String, u64>) {
        self.replays = Replays::restore(saved);
    }

    pub fn take_seen(&mut self) -> BTreeMap<String, u64> {
        self.replays.take_changes()
    }

    /// Why the broker will send more than passes these filters, in the latest epoch. Empty if it routes them exactly.
    pub fn widenings(&self, filters: &[Filter], wire: Wire) -> Vec<String> {
        let mut all = BTreeSet::new();
        if let Some(keys) = self.keys.last() {
            match (keys.cover(filters, wire, &mut all), wire) {
                (cover, Wire::Events) => _ = keys.selector(&cover, &mut all),
                (cover, Wire::Subjects) => _ = keys.parts(&cover, &mut all),
            }
        }
        Vec::from_iter(all)
    }

    /// A line for each filter, which has whose it is, on how it is routed. With `refuses_wider`, all must be routed exactly.
    pub fn explain(
        &self,
        wanted: &[(String, Filter)],
        wire: Wire,
        refuses_wider: bool,
    ) -> Result<Vec<String>> {
        let (mut lines, mut known) = (Vec::new(), Vec::new());
        let mut tell = |what: String, widenings: &[String]| {
            lines.push(match widenings.join("; ") {
                none if none.is_empty() => format!("{what} is routed exactly"),
                why if refuses_wider => {
                    return Err(format!("{what} is refused, as it cannot be routed exactly: {why}"));
                }
                why => format!("{what} is widened, and applied again after decryption: {why}"),
            });
            Ok(())
        };
        for (owner, filter) in wanted {
            let own = self.widenings(std::slice::from_ref(filter), wire);
            tell(
                format!(
                    "{owner}: {}",
                    Some(filter.text()).filter(|it| !it.is_empty()).unwrap_or("every event")
                ),
                &own,
            )?;
            known.extend(own);
        }
        let mut together =
            self.widenings(&Vec::from_iter(wanted.iter().map(|(_, filter)| filter.clone())), wire);
        together.retain(|why| !known.contains(why));
        if together.is_empty() {
            Ok(lines)
        } else {
            tell("their union".to_owned(), &together).map(|()| lines)
        }
    }

    /// For the sealed events that any of the filters may pass, and for all of the next epochs.
    pub fn selector(&self, filters: &[Filter]) -> String {
        let notes = &mut BTreeSet::new();
        let held =
            self.keys.iter().map(|keys| keys.selector(&keys.cover(filters, Wire::Events, notes), notes));
        Vec::from_iter(held.chain((!self.coming.is_empty()).then(|| one_of("key", &self.coming()))))
            .join(" OR ")
    }

    pub fn subjects(&self, filters: &[Filter]) -> Subjects {
        let of_epoch = |keys: &Keys| {
            let notes = &mut BTreeSet::new();
            let parts = [keys.ids.clone()]
                .into_iter()
                .chain(keys.parts(&keys.cover(filters, Wire::Subjects, notes), notes));
            parts.fold(vec![Vec::new()], |subjects: Subjects, tokens| {
                let choices =
                    if tokens.is_empty() { vec![None] } else { tokens.into_iter().map(Some).collect() };
                subjects
                    .iter()
                    .flat_map(|start| {
                        choices.iter().map(|next| [&start[..], std::slice::from_ref(next)].concat())
                    })
                    .collect()
            })
        };
        let coming = self.coming().into_iter().filter_map(|id| Some(self.keys.last()?.subject_of(&id)));
        self.keys.iter().flat_map(of_epoch).chain(coming).collect()
    }

    /// What an earlier grant asked for of these epochs, when they were yet to come.
    pub fn earlier_subjects(&self) -> Subjects {
        let all = self.keys.iter().flat_map(|keys| keys.ids.iter().map(|id| keys.subject_of(id)));
        all.collect()
    }

    fn find(&self, id: Option<&str>) -> Result<(&Keys, &PayloadKey)> {
        let id = id.ok_or("it is not sealed")?;
        let found = self
            .keys
            .iter()
            .find_map(|keys| Some((keys, &keys.epoch.keys[keys.ids.iter().position(|own| own == id)?])));
        found.ok_or_else(|| match self.coming().iter().any(|later| later == id) {
            true => OF_A_LATER_EPOCH.to_owned(),
            false => "it is sealed under a policy or an epoch that this subscriber has no key of".to_owned(),
        })
    }

    /// Gives the event's JSON. `routing` is the further parts of its topic.
    pub fn open_message(&mut self, routing: &[&str], record: &[u8]) -> Result<Vec<u8>> {
        let (Keys { epoch, .. }, key) = self.find(routing.first().copied())?;
        let (header, ciphertext) =
            Header::read(record).ok_or("it is no sealed record that this version can read")?;
        let own = match (&epoch.routing, header.tag) {
            (Routing::Preset { tag, .. }, found) if found != Some(*tag) => {
                return Err("it is sealed for another instance".to_owned());
            }
            (Routing::Keyed { .. }, Some(tag)) => Some(instance_key(&key.secret, &tag)),
            _ => None,
        };
        let json = header
            .open(own.as_ref().unwrap_or(&key.secret), routing, ciphertext)
            .ok_or("it has been tampered with")?;
        match &epoch.part {
            Part::Reads { revoked, .. } if revoked.contains(&header.publisher) => {
                Err("its publisher was revoked")
            }
            Part::Reads { authorship, .. } if header.is_by_its_publisher(record, authorship) => {
                self.replays.admit(&header)
            }
            _ => Err("it has been tampered with"),
        }?;
        Ok(json)
    }

    pub fn open_event(&mut self, event: Event<'_>) -> Result<Vec<u8>> {
        let text = |name: &str| event.get(name).and_then(Value::as_text);
        let fields = self.find(text("key"))?.0.fields.iter().map(String::as_str);
        let routing =
            Vec::from_iter(["key"].into_iter().chain(fields).map(|name| text(name).unwrap_or_default()));
        self.open_message(
            &routing,
            &BASE64_URL_SAFE_NO_PAD.decode(text("sealed").unwrap_or_default()).unwrap_or_default(),
        )
    }

    /// Makes, or renews, a folder of keys that get and open only one instance's events.
    pub fn delegate(&self, instance: &str, out: &Path) -> Result<()> {
        let latest = self.keys.last().ok_or("the grant has no key")?.for_instance(instance)?;
        let earlier = self
            .keys
            .iter()
            .filter(|keys| keys.epoch.number < latest.number)
            .flat_map(|keys| keys.for_instance(instance));
        let (grant, issuer) = (
            Grant {
                role: Role::Subscriber,
                number: self.holder.epoch,
                coming: self.coming.clone(),
                epochs: earlier.collect::<Vec<_>>().into_iter().chain([latest]).collect(),
            },
            self.holder.identity()?.seed,
        );
        let known = files::read::<Identity>(&out.join(IDENTITY), IDENTITY, true)
            .ok()
            .filter(|it| it.issuer == grant::public_key(&issuer));
        let holder = known.map_or_else(|| grant::new_holder(out, &issuer), Ok)?;
        grant.write(&out.join(GRANT), &issuer, &grant::public_key(&holder.seed))
    }
}
