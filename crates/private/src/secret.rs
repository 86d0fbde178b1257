//! Keys, randomness, and the keyed hash that tokens and further keys come from.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::Result;

pub(crate) type Token = [u8; 16];

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|error| format!("the system has no randomness: {error}"))
}

pub(crate) fn text_of(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// It is wiped when dropped, and cannot be printed. On the heap, moving it leaves no copy behind.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret(Box<Zeroizing<[u8; 32]>>);

impl Secret {
    pub fn new() -> Result<Self> {
        random().map(|bytes| Self(Box::new(bytes.into())))
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub fn hasher(&self) -> Hasher {
        let mut block = Zeroizing::new([0; 64]);
        block[..32].copy_from_slice(self.bytes());
        Hasher(Hmac::new((&*block).into()))
    }

    pub fn derive(&self, parts: &[&[u8]]) -> Self {
        Self(Box::new(self.hasher().hash(parts).into()))
    }
}

/// HMAC-SHA-256.
pub(crate) struct Hasher(Hmac<Sha256>);

impl Hasher {
    /// Each part goes in after its length, so that no two lists are alike.
    fn fed(&self, parts: &[&[u8]]) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.len() as u32).to_be_bytes());
            mac.update(part);
        }
        mac
    }

    fn hash(&self, parts: &[&[u8]]) -> [u8; 32] {
        self.fed(parts).finalize().into_bytes().into()
    }

    /// In constant time.
    pub fn has_token(&self, parts: &[&[u8]], token: &Token) -> bool {
        self.fed(parts).verify_truncated_left(token).is_ok()
    }

    pub fn token(&self, parts: &[&[u8]]) -> Token {
        let hash = self.hash(parts);
        std::array::from_fn(|index| hash[index])
    }
}
