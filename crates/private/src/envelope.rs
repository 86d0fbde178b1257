//! A sealed record: a header, the payload in XChaCha20-Poly1305, and 16 bytes of its publisher's HMAC of both.
//!
//! The header and the routing values are the payload's associated data. The header has:
//!
//! | Bytes | Hold |
//! |---|---|
//! | 1 | 1, or 2 with an instance's tag |
//! | 8 | when it was sealed, in epoch milliseconds |
//! | 16, 8 | the nonce: a publisher's random session, and its count of records |
//! | 8 | the publisher's id |
//! | 16 | any tag, from which the instance's key is derived |

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use eventlets_model::Millis;

use crate::grant::PublisherId;
use crate::secret::{Secret, Token};

/// Payloads are filled up to a multiple, so that a length does not tell 9 from 10.
const PADDING: usize = 32;
const NONCE: std::ops::Range<usize> = 9..33;

pub(crate) struct Header {
    pub sealed_at: Millis,
    pub session: [u8; 16],
    pub count: u64,
    pub publisher: PublisherId,
    pub tag: Option<Token>,
}

pub(crate) fn instance_key(key: &Secret, tag: &Token) -> Secret {
    key.derive(&[b"instance", tag])
}

/// Publishers share a policy's key, so only this tells a revoked one from the others.
pub(crate) fn publisher_key(authorship: &Secret, publisher: &PublisherId) -> Secret {
    authorship.derive(&[b"publisher", publisher])
}

impl Header {
    /// With the ciphertext.
    pub fn read(record: &[u8]) -> Option<(Self, &[u8])> {
        let (record, _) = record.split_last_chunk::<{ size_of::<Token>() }>()?;
        let (&[version @ (1 | 2)], rest) = record.split_first_chunk()? else { return None };
        let (sealed_at, rest) = rest.split_first_chunk()?;
        let (session, rest) = rest.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (publisher, rest) = rest.split_first_chunk()?;
        let (tag, rest) = if version == 2 {
            rest.split_first_chunk().map(|(tag, rest)| (Some(*tag), rest))?
        } else {
            (None, rest)
        };
        Some((
            Self {
                sealed_at: i64::from_be_bytes(*sealed_at),
                session: *session,
                count: u64::from_be_bytes(*count),
                publisher: *publisher,
                tag,
            },
            rest,
        ))
    }

    fn bytes(&self) -> Vec<u8> {
        let tag = self.tag.as_ref().map_or(&[][..], |tag| tag);
        [
            &[1 + u8::from(self.tag.is_some())][..],
            &self.sealed_at.to_be_bytes(),
            &self.session,
            &self.count.to_be_bytes(),
            &self.publisher,
            tag,
        ]
        .concat()
    }

    fn apply(&self, key: &Secret, routing: &[impl AsRef<str>], msg: &[u8], seals: bool) -> Option<Vec<u8>> {
        let mut aad = self.bytes();
        let nonce: [u8; 24] = aad[NONCE].try_into().ok()?;
        for value in routing.iter().map(AsRef::as_ref) {
            aad.extend((value.len() as u32).to_be_bytes().into_iter().chain(value.bytes()));
        }
        let (cipher, payload) = (XChaCha20Poly1305::new(key.bytes().into()), Payload { msg, aad: &aad });
        if seals {
            cipher.encrypt(&nonce.into(), payload).ok()
        } else {
            cipher.decrypt(&nonce.into(), payload).ok()
        }
    }

    /// The whole record.
    pub fn seal(&self, key: &Secret, own: &Secret, routing: &[String], mut json: Vec<u8>) -> Option<Vec<u8>> {
        json.resize(json.len().next_multiple_of(PADDING), b' ');
        let mut record = [self.bytes(), self.apply(key, routing, &json, true)?].concat();
        record.extend(own.hasher().token(&[&record]));
        Some(record)
    }

    pub fn is_by_its_publisher(&self, record: &[u8], authorship: &Secret) -> bool {
        let hasher = publisher_key(authorship, &self.publisher).hasher();
        record.split_last_chunk().is_some_and(|(rest, mac)| hasher.has_token(&[rest], mac))
    }

    pub fn open(&self, key: &Secret, routing: &[&str], ciphertext: &[u8]) -> Option<Vec<u8>> {
        let mut json = self.apply(key, routing, ciphertext, false)?;
        json.truncate(json.trim_ascii_end().len());
        Some(json)
    }
}

/// Sorts the records of a publisher as it sealed them.
pub fn order_of(record: &[u8]) -> (Millis, u64) {
    Header::read(record).map_or((0, 0), |(header, _)| (header.sealed_at, header.count))
}

/// No other record has it.
pub fn id_of(record: &[u8]) -> String {
    crate::secret::text_of(record.get(NONCE).unwrap_or_default())
}
