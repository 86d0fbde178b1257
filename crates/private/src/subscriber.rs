//! Subscribes in every epoch of a grant, and opens what comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use eventlets_expr::Filter;
use eventlets_model::{Event, Value};

use crate::envelope::{Header, instance_key};
use crate::grant::{self, GRANT, Grant, Holder, IDENTITY, Identity, KeyId, Part, PayloadKey, Routing};
use crate::replays::Replays;
use crate::scheme::one_of;
use crate::secret::text_of;
use crate::subscription::{Keys, Subjects, Wire, keys_of};
use crate::{Result, Role, files};

pub const OF_A_LATER_EPOCH: &str = "it is sealed in a later epoch than that of this subscriber's grant";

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
