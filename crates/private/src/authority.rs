//! The key authority: a folder with the members, and the keys of the latest epochs.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use eventlets_blinding::{Key, Share};
use eventlets_expr::Filter;
use eventlets_model::time::wall_time;
use eventlets_model::{Block, Millis, Number, Typing, Value, did_you_mean, excerpt, json};
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::envelope::publisher_key;
use crate::grant::{self, Epoch, GRANT, Grant, KeyId, Part, PayloadKey, PublicKey, PublisherId, Routing};
use crate::secret::Secret;
use crate::{Result, files};

const STATE: &str = "authority";
const CHANNEL: &str = "channel.toml";
const GRANTS: &str = "grants";
/// What was sealed before a rotation or two may still be on its way.
const MIN_EPOCHS: usize = 3;
/// Publishers have so long to get their new grants, though several members go in one day.
const GRACE: Millis = 7 * 24 * 3_600_000;
pub const MAX_EPOCHS: u8 = 12;
const COMING_EPOCHS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Publisher,
    Subscriber,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Publisher { "publisher" } else { "subscriber" })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub role: Role,
    /// A JSON object.
    pub attributes: String,
    key: PublicKey,
    first_epoch: u64,
}

#[derive(Serialize, Deserialize)]
struct Secrets {
    number: u64,
    channel: Channel,
    routing: Secret,
    /// For each route, those of publishers and of subscribers. The Paillier key itself is not kept.
    shares: Option<Vec<[Share; 2]>>,
    /// For each policy. Keys for attributes could be pooled.
    payloads: Vec<Secret>,
    authorship: Secret,
    revoked: Vec<PublisherId>,
    began: Millis,
}

/// Stored as it is declared here.
#[derive(Serialize, Deserialize)]
struct State {
    seed: Secret,
    members: BTreeMap<String, Member>,
    epochs: Vec<Secrets>,
}

pub struct Authority {
    folder: PathBuf,
    state: State,
    /// Two commands at once would undo each other.
    _lock: File,
}

impl Member {
    fn id(&self) -> PublisherId {
        std::array::from_fn(|index| self.key[index])
    }
}

fn key_id(seed: &Secret, epoch: u64, policy: &str) -> KeyId {
    let token = seed.hasher().token(&[b"key id", &epoch.to_be_bytes(), policy.as_bytes()]);
    std::array::from_fn(|index| token[index])
}

impl Secrets {
    fn new(number: u64, channel: Channel) -> Result<Self> {
        let shares = channel
            .paillier_bits
            .map(Key::generate)
            .map(|key| channel.routes.iter().map(|_| key.context()).collect());
        let payloads = channel.policies.iter().map(|_| Secret::new()).collect::<Result<_>>()?;
        let (routing, authorship) = (Secret::new()?, Secret::new()?);
        Ok(Self {
            number,
            channel,
            routing,
            shares,
            payloads,
            authorship,
            revoked: Vec::new(),
            began: wall_time(),
        })
    }

    /// Whom no policy admits gets nothing of it.
    fn granted_to(&self, member: &Member, seed: &Secret) -> Option<Epoch> {
        let (mut block, is_subscriber) = (Block::default(), member.role == Role::Subscriber);
        let _ = json::decode(&member.attributes, &Typing::default(), &mut block);
        let admits = |selector: &str| {
            Filter::parse(selector).is_ok_and(|filter| block.events().any(|it| filter.matches(it)))
        };
        let own = self
            .channel
            .policies
            .iter()
            .zip(&self.payloads)
            .filter(|(it, _)| admits(if is_subscriber { &it.readers } else { &it.writers }));
        let keys = own.map(|(policy, secret)| PayloadKey {
            id: key_id(seed, self.number, &policy.name),
            policy: policy.name.clone(),

            secret: secret.clone(),
        });
        let shares = self
            .shares
            .as_ref()
            .map(|all| all.iter().map(|both| both[usize::from(is_subscriber)].clone()).collect());
        let (Channel { routes, instance, .. }, keys) = (self.channel.clone(), Vec::from_iter(keys));
        let routing = Routing::Keyed { key: self.routing.clone(), shares };
        let part = if is_subscriber {
            Part::Reads { authorship: self.authorship.clone(), revoked: self.revoked.clone() }
        } else {
            // What a policy names must not fall to a laxer one, just because this publisher may not write under it.
            let heeded =
                self.channel.policies.iter().filter(|it| !it.events.is_empty() || admits(&it.writers));
            let claims = heeded.map(|policy| (policy.name.clone(), policy.events.clone())).collect();
            Part::Writes { id: member.id(), key: publisher_key(&self.authorship, &member.id()), claims }
        };
        (!keys.is_empty()).then_some(Epoch {
            number: self.number,
            routes,
            is_blinded: self.shares.is_some(),
            instance,
            routing,
            keys,
            part,
        })
    }
}

fn read_channel(path: &Path) -> Result<(String, Channel)> {
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Channel::parse(&path.display().to_string(), &text).map(|channel| (text, channel))
}

fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder).and_then(|file| file.lock().map(|()| file));
    file.map_err(|error| format!("cannot open the authority {}: {error}", folder.display()))
}

/// `ward=3` has a number, as a cell of CSV would.
fn object_of(attributes: &[String]) -> Result<String> {
    let mut object = b"{".to_vec();
    for attribute in attributes {
        let pair = attribute.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, text) = pair
            .ok_or_else(|| format!("`{}` is no attribute; write it like role=doctor", excerpt(attribute)))?;
        if attributes.iter().filter(|other| other.split('=').next() == Some(name)).count() > 1 {
            return Err(format!("`{name}` is given twice; a member has one value of each attribute"));
        }
        json::write_text(&mut object, name);
        object.push(b':');
        json::write_value(
            &mut object,
            text.parse()
                .map(Value::Bool)
                .ok()
                .or(Number::infer(text).map(Value::from))
                .unwrap_or(Value::Text(text)),
        );
        object.push(b',');
    }
    json::close(&mut object, b'}');
    Ok(String::from_utf8_lossy(&object).into_owned())
}

impl Authority {
    pub fn create(folder: &Path, channel: &Path) -> Result<Self> {
        let (text, channel) = read_channel(channel)?;
        files::make_folder(&folder.join(GRANTS))?;
        let _lock = lock(folder)?;
        if folder.join(STATE).exists() {
            return Err(format!("{} is an authority already", folder.display()));
        }
        files::replace(&folder.join(CHANNEL), text.as_bytes())?;
        let state =
            State { seed: Secret::new()?, members: BTreeMap::new(), epochs: vec![Secrets::new(1, channel)?] };
        let authority = Self { folder: folder.to_owned(), state, _lock };
        authority.save().map(|()| authority)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if matches!(folder.join(STATE).try_exists(), Ok(false)) {
            return Err(format!(
                "{} is not an authority's folder, as `keys init` makes it",
                folder.display()
            ));
        }
        Ok(Self {
            _lock: lock(folder)?,
            state: files::read(&folder.join(STATE), STATE, true)?,
            folder: folder.to_owned(),
        })
    }

    fn save(&self) -> Result<()> {
        files::write(&self.folder.join(STATE), STATE, &self.state)
    }

    pub fn epoch(&self) -> u64 {
        self.state.epochs.last().map_or(0, |epoch| epoch.number)
    }

    /// Subscribers hold those from this one on.
    pub fn oldest_epoch(&self) -> u64 {
        self.state.epochs.first().map_or(0, |epoch| epoch.number)
    }

    pub fn is_blinded(&self) -> bool {
        self.state.epochs.last().is_some_and(|epoch| epoch.shares.is_some())
    }

    pub fn members(&self) -> &BTreeMap<String, Member> {
        &self.state.members
    }

    /// Those that admit it now.
    pub fn policies_of(&self, member: &Member) -> Vec<String> {
        self.state
            .epochs
            .last()
            .into_iter()
            .filter_map(|epoch| epoch.granted_to(member, &self.state.seed))
            .flat_map(|epoch| epoch.keys)
            .map(|key| key.policy)
            .collect()
    }

    pub fn grants(&self) -> PathBuf {
        self.folder.join(GRANTS)
    }

    fn issue(&self, member: &Member, path: &Path) -> Result<()> {
        let (seed, number, policies) = (&self.state.seed, self.epoch(), self.policies_of(member));
        let (first, ahead) =
            if member.role == Role::Publisher { (number, 0) } else { (member.first_epoch, COMING_EPOCHS) };
        let epochs = self
            .state
            .epochs
            .iter()
            .filter(|it| it.number >= first)
            .filter_map(|it| it.granted_to(member, seed));
        let coming = (1..=ahead)
            .flat_map(|step| policies.iter().map(move |policy| key_id(seed, number + step, policy)));
        Grant { role: member.role, number, epochs: epochs.collect(), coming: coming.collect() }.write(
            path,
            seed,
            &member.key,
        )
    }

    /// Makes the member's folder `out`. The authority keeps no secret of it.
    pub fn enrol(&mut self, name: &str, role: Role, attributes: &[String], out: &Path) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        if !(1..=100).contains(&name.len()) || name.starts_with('.') || !name.chars().all(is_allowed) {
            return Err("a member's name has up to 100 ASCII letters, digits, -, _, . and @".to_owned());
        } else if self.state.members.keys().any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(format!("{name} is a member already; to change it, revoke it first"));
        }
        let attributes = object_of(attributes)?;
        let key = grant::public_key(&grant::new_holder(out, &self.state.seed)?.seed);
        // Nobody must hold a key who cannot be revoked.
        self.state
            .members
            .insert(name.to_owned(), Member { role, attributes, key, first_epoch: self.epoch() });
        self.save()?;
        let member = &self.state.members[name];
        [self.grants().join(name), out.join(GRANT)].iter().try_for_each(|path| self.issue(member, path))
    }

    fn start_epoch(&mut self, channel: Channel, keep: Option<u8>) -> Result<()> {
        self.state.epochs.push(Secrets::new(self.epoch() + 1, channel)?);
        let recent = self.state.epochs.iter().filter(|it| it.began > wall_time() - GRACE).count();
        let keep = keep.map_or((recent + 1).max(MIN_EPOCHS), usize::from).clamp(1, MAX_EPOCHS.into());
        self.state.epochs.drain(..self.state.epochs.len().saturating_sub(keep));
        self.save()?;
        self.state.members.iter().try_for_each(|(name, member)| self.issue(member, &self.grants().join(name)))
    }

    /// The new epoch has what `channel.toml` says now. `keep` is how many stay in use, with it.
    pub fn rotate(&mut self, keep: Option<u8>) -> Result<()> {
        self.start_epoch(read_channel(&self.folder.join(CHANNEL))?.1, keep)
    }

    /// It starts an epoch with the same channel, so that a mistake in the file cannot hold it up.
    pub fn revoke(&mut self, name: &str) -> Result<()> {
        let hint = did_you_mean(name, self.state.members.keys().map(String::as_str));
        let member = self
            .state
            .members
            .remove(name)
            .ok_or_else(|| format!("`{}` is no member{hint}", excerpt(name)))?;
        for epoch in self
            .state
            .epochs
            .iter_mut()
            .filter(|it| member.role == Role::Publisher && it.number >= member.first_epoch)
        {
            epoch.revoked.push(member.id());
        }
        let channel = self.state.epochs.last().ok_or("the authority has no epoch")?.channel.clone();
        self.start_epoch(channel, None).map(|()| _ = std::fs::remove_file(self.grants().join(name)))
    }
}
