//! What a member holds: an identity, which is secret, and a grant, which only that identity opens.
//!
//! All of it is stored as it is declared here.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use eventlets_blinding::Share;
use hpke::aead::ChaCha20Poly1305 as Aead;
use hpke::kdf::HkdfSha256 as Kdf;
use hpke::kem::X25519HkdfSha256 as Dh;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::channel::Route;
use crate::secret::{Secret, Token};
use crate::{Result, Role, files};

pub(crate) const IDENTITY: &str = "identity";
pub(crate) const GRANT: &str = "grant";
const PURPOSE: &[u8] = b"eventlets grant 1";
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A grant that is being copied is damaged for a moment.
const MAX_FAILED_LOOKS: u32 = 3;

pub(crate) type PublicKey = [u8; 32];
pub(crate) type KeyId = [u8; 9];
pub(crate) type PublisherId = [u8; 8];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PayloadKey {
    pub id: KeyId,
    pub policy: String,
    pub secret: Secret,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Routing {
    /// For Paillier blinding, with a share for each route.
    Keyed { key: Secret, shares: Option<Vec<Share>> },
    /// An instance has only its own subscription. Its payload keys open only what has this tag.
    Preset { tag: Token, selector: String, subjects: Vec<Vec<String>> },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Epoch {
    pub number: u64,
    pub routes: Vec<Route>,
    pub is_blinded: bool,
    pub instance: Option<String>,
    pub routing: Routing,
    pub keys: Vec<PayloadKey>,
    pub part: Part,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Part {
    /// `claims` are the names and the `events` of the policies that it must heed, in their order.
    Writes { id: PublisherId, key: Secret, claims: Vec<(String, String)> },
    /// Each publisher's key is derived from `authorship`.
    Reads { authorship: Secret, revoked: Vec<PublisherId> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    pub role: Role,
    /// The latest epoch, which need not admit the member.
    pub number: u64,
    /// Those that admit it, the oldest first.
    pub epochs: Vec<Epoch>,
    /// What a subscriber's keys will be called in the next epochs, so that a grant that comes late loses nothing.
    pub coming: Vec<KeyId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    pub seed: Secret,
    /// Only a grant from this key is believed.
    pub issuer: PublicKey,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Wrapped {
    encapsulated: [u8; 32],
    ciphertext: Vec<u8>,
}

pub(crate) fn public_key(seed: &Secret) -> PublicKey {
    Dh::derive_keypair(seed.bytes()).1.to_bytes().into()
}

impl Grant {
    pub fn write(&self, path: &Path, issuer: &Secret, holder: &PublicKey) -> Result<()> {
        let (plain, mode) = (files::encode(&[], self)?, OpModeS::Auth(Dh::derive_keypair(issuer.bytes())));
        let wrap = |holder| hpke::single_shot_seal::<Aead, Kdf, Dh>(&mode, &holder, PURPOSE, &plain, &[]);
        let (encapsulated, ciphertext) =
            Deserializable::from_bytes(holder).and_then(wrap).map_err(|error| error.to_string())?;
        files::write(path, GRANT, &Wrapped { encapsulated: encapsulated.to_bytes().into(), ciphertext })
    }
}

/// Makes a folder with a new identity, and gives that.
pub(crate) fn new_holder(folder: &Path, issuer: &Secret) -> Result<Identity> {
    if folder.join(IDENTITY).exists() {
        return Err(format!("{} has keys already; choose another folder with --out", folder.display()));
    }
    let identity = Identity { seed: Secret::new()?, issuer: public_key(issuer) };
    files::make_folder(folder)
        .and_then(|()| files::write(&folder.join(IDENTITY), IDENTITY, &identity))
        .map(|()| identity)
}

/// A member's folder.
pub(crate) struct Holder {
    pub folder: PathBuf,
    role: Role,
    wrapped: Option<Wrapped>,
    pub epoch: u64,
    looked: Instant,
    failed_looks: u32,
}

impl Holder {
    pub fn open(folder: &Path, role: Role) -> Result<(Self, Grant)> {
        if matches!(folder.join(GRANT).try_exists(), Ok(false)) {
            return Err(format!(
                "{} is not a {role}'s folder, as `keys enrol` writes it: there is no file `grant`",
                folder.display()
            ));
        }
        let mut holder = Self {
            folder: folder.to_owned(),
            role,
            wrapped: None,
            epoch: 0,
            looked: Instant::now(),
            failed_looks: 0,
        };
        let grant = holder.read()?.ok_or("there is no grant")?;
        Ok((holder, grant))
    }

    pub fn identity(&self) -> Result<Identity> {
        files::read(&self.folder.join(IDENTITY), IDENTITY, true)
    }

    /// `None` if it is the same as before.
    fn read(&mut self) -> Result<Option<Grant>> {
        let path = self.folder.join(GRANT);
        let (wrapped, shown) = (files::read::<Wrapped>(&path, GRANT, false)?, path.display());
        if self.wrapped.as_ref() == Some(&wrapped) {
            return Ok(None);
        }
        let Identity { seed, issuer } = self.identity()?;
        let unwrap = || {
            let (mode, own) =
                (OpModeR::Auth(Deserializable::from_bytes(&issuer)?), Dh::derive_keypair(seed.bytes()).0);
            let encapsulated = Deserializable::from_bytes(&wrapped.encapsulated)?;
            hpke::single_shot_open::<Aead, Kdf, Dh>(
                &mode,
                &own,
                &encapsulated,
                PURPOSE,
                &wrapped.ciphertext,
                &[],
            )
            .map(Zeroizing::new)
        };
        let plain =
            unwrap().map_err(|_| format!("{shown} is another member's, or from another authority"))?;
        let grant: Grant =
            postcard::from_bytes(&plain).map_err(|_| format!("{shown} is of a later version"))?;
        let epoch = grant.number;
        if grant.role != self.role {
            return Err(format!(
                "{} has the keys of a {}, and not of a {}",
                self.folder.display(),
                grant.role,
                self.role
            ));
        } else if epoch < self.epoch {
            return Err(format!("{shown} is of epoch {epoch}, which is older than the one in use"));
        } else if grant.epochs.is_empty() {
            return Err(format!("{shown} has no key, as no policy admits this {}'s attributes", grant.role));
        }
        (self.wrapped, self.epoch) = (Some(wrapped), epoch);
        Ok(Some(grant))
    }

    /// A grant that has been put in the folder since.
    pub fn news(&mut self) -> Result<Option<Grant>> {
        if self.looked.elapsed() < LOOK_EVERY && self.failed_looks < MAX_FAILED_LOOKS {
            return Ok(None);
        }
        let news = self.read();
        (self.looked, self.failed_looks) =
            (Instant::now(), if news.is_ok() { 0 } else { self.failed_looks.saturating_add(1) });
        if self.failed_looks < MAX_FAILED_LOOKS { Ok(news.unwrap_or_default()) } else { news }
    }
}
