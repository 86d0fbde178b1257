//! Seals events, and attaches their routing values.

use std::path::Path;

use eventlets_expr::Filter;
use eventlets_model::time::wall_time;
use eventlets_model::{Event, KeyBuf, MAX_RECORD_BYTES, Millis, Value, did_you_mean, json};

use crate::envelope::{Header, instance_key};
use crate::grant::{Epoch, Grant, Holder, Part, PublisherId};
use crate::scheme::{self, Scheme, Tokens};
use crate::secret::{Secret, random, text_of};
use crate::{Result, Role};

/// In base64, and with its routing values, it is still a record.
const MAX_PAYLOAD_BYTES: usize = MAX_RECORD_BYTES / 2;

struct Keys {
    epoch: Epoch,
    scheme: Box<dyn Scheme>,
    tokens: Tokens,
    paths: Vec<eventlets_model::Path>,
    fields: Vec<String>,
    id: PublisherId,
    own: Secret,
    /// Policies by name, with their events.
    claims: Vec<(String, Filter)>,
}

impl Keys {
    fn of(mut grant: Grant) -> Result<Self> {
        let epoch = grant.epochs.pop().ok_or("the grant has no epoch")?;
        let (scheme, tokens) = scheme::of(&epoch, Role::Publisher)?
            .zip(Tokens::of(&epoch))
            .ok_or("the grant has no routing key")?;
        let Part::Writes { id, key: own, claims } = epoch.part.clone() else {
            return Err("the grant is no publisher's".to_owned());
        };
        let claims = claims
            .into_iter()
            .map(|(name, events)| Ok((name, Filter::parse(&events).map_err(|error| error.message)?)))
            .collect::<Result<_>>()?;
        let paths =
            epoch.routes.iter().map(|route| eventlets_model::Path::dotted(&route.attribute)).collect();
        let fields = scheme::all_fields(&epoch);
        Ok(Self { epoch, scheme, tokens, paths, fields, id, own, claims })
    }

    fn policy_of(&self, event: Event<'_>) -> Result<usize> {
        let claim = self.claims.iter().find(|(_, events)| events.matches(event));
        let (name, _) = claim.ok_or("it passes the `events` of none of this publisher's policies")?;
        let own = self.epoch.keys.iter().position(|key| key.policy == *name);
        own.ok_or_else(|| {
            format!("it belongs under the policy `{name}`, whose `writers` do not admit this publisher")
        })
    }
}

/// It is not `Clone`, as its session and its count make each nonce.
pub struct Publisher {
    holder: Holder,
    keys: Keys,
    policy: Option<String>,
    session: [u8; 16],
    count: u64,
    sealed_at: Millis,
}

impl Publisher {
    /// Without a `policy`, each event goes under the first whose `events` it passes.
    pub fn open(folder: &Path, policy: Option<&str>) -> Result<Self> {
        let (holder, grant) = Holder::open(folder, Role::Publisher)?;
        let (keys, policy) = (Keys::of(grant)?, policy.map(str::to_owned));
        let publisher = Self { holder, keys, policy, session: random()?, count: 0, sealed_at: 0 };
        publisher.named_policy().map(drop).map(|()| publisher)
    }

    fn named_policy(&self) -> Result<Option<usize>> {
        let names = || self.keys.epoch.keys.iter().map(|key| key.policy.as_str());
        let find = |name: &str| {
            names().position(|it| it == name).ok_or_else(|| {
                format!("this publisher has no policy `{name}`{}", did_you_mean(name, names()))
            })
        };
        self.policy.as_deref().map(find).transpose()
    }

    /// Takes up a new grant, for which it looks once a second.
    pub fn refresh(&mut self) -> Result<()> {
        self.holder.news()?.map_or(Ok(()), |grant| Keys::of(grant).map(|keys| self.keys = keys))
    }

    /// Gives the key's id and the marks of the routes that are wanted, and the record.
    fn seal(
        &mut self,
        event: Event<'_>,
        is_wanted: impl Fn(&Epoch, usize) -> bool,
    ) -> Result<(Vec<String>, Vec<u8>)> {
        let (Keys { epoch, scheme, tokens, paths, id, own, .. }, mut payload) =
            (&self.keys, Vec::with_capacity(event.raw().len() + 32));
        let key = &epoch.keys[self.named_policy()?.map_or_else(|| self.keys.policy_of(event), Ok)?];
        json::write_value(&mut payload, Value::Object(event.fields()));
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err(format!(
                "it is larger than the limit of {} MiB for a sealed event",
                MAX_PAYLOAD_BYTES >> 20
            ));
        }
        let mut routing = vec![text_of(&key.id)];
        for (route, path) in paths.iter().enumerate().filter(|(route, _)| is_wanted(epoch, *route)) {
            scheme.mark(route, path.get(event.fields()).unwrap_or(Value::Null), &mut routing);
        }
        let instance =
            |name: &str| eventlets_model::Path::dotted(name).get(event.fields()).and_then(KeyBuf::single);
        let tag = epoch
            .instance
            .as_deref()
            .map(|name| tokens.instance_tag(instance(name).as_ref().map(|key| key.text.as_str())));
        (self.count, self.sealed_at) = (self.count + 1, self.sealed_at.max(wall_time()));
        let header = Header {
            sealed_at: self.sealed_at,
            session: self.session,
            count: self.count,
            publisher: *id,
            tag,
        };
        let derived = tag.map(|tag| instance_key(&key.secret, &tag));
        let record = header
            .seal(derived.as_ref().unwrap_or(&key.secret), own, &routing, payload)
            .ok_or("it cannot be sealed")?;
        Ok((routing, record))
    }

    /// For NATS or MQTT: the further parts of its topic, and its payload.
    pub fn message(&mut self, event: Event<'_>) -> Result<(Vec<String>, Vec<u8>)> {
        self.seal(event, |epoch, route| !epoch.is_blinded && epoch.routes[route].range.is_none())
    }

    /// For a server of ours: an event, in JSON.
    pub fn event(&mut self, event: Event<'_>) -> Result<String> {
        let (routing, record) = self.seal(event, |_, _| true)?;
        let mut json = String::from(r#"{"type":"Sealed""#);
        for (name, value) in
            ["key"].into_iter().chain(self.keys.fields.iter().map(String::as_str)).zip(&routing)
        {
            json.extend([",\"", name, "\":\"", value, "\""]);
        }
        json.extend([r#","sealed":""#, &text_of(&record), "\"}"]);
        Ok(json)
    }
}
