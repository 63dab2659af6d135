//! Encrypts the files that hold conversations, in the original's format: a header, a nonce, and the
//! output of AES-256-GCM.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hkdf, rand};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::sys::Slot;

/// Every sealed file starts so, also one of a later format that we cannot open.
const MARK: &[u8] = b"CHATCLI_ENC_";
const HEADER: &[u8] = b"CHATCLI_ENC_v1\n";
/// A file that grows is a line for each piece: this, and the sealed piece in Base64.
const PIECE_HEADER: &str = "CHATCLI_ENC_piece ";
const KEY_PURPOSE: &[u8] = b"chatcli-session-encryption";

#[derive(Debug, thiserror::Error)]
#[error(
    "encrypted, and cannot be opened with the keys that are set; put its secret in \
     `CHATCLI_ENCRYPTION_KEY` or `CHATCLI_ENCRYPTION_KEY_PREVIOUS`"
)]
pub struct Unopened;

impl From<Unopened> for io::Error {
    fn from(unopened: Unopened) -> Self {
        Self::new(io::ErrorKind::InvalidData, unopened)
    }
}

pub fn is_sealed(start_of_file: &[u8]) -> bool {
    start_of_file.starts_with(MARK)
}

/// The user's keys. Clones share them, and none is ever forgotten, so that a process which has begun
/// to seal never goes back to writing in the clear. With no key, bytes pass through unchanged.
#[derive(Clone, Default)]
pub struct Seal(Arc<Slot<Keys>>);

#[derive(Clone, Default)]
struct Keys {
    for_writing: Option<Key>,
    /// These include the key for writing.
    for_reading: Vec<Key>,
}

/// The SHA-256 sum of a secret, from which the cipher's key is derived.
#[derive(Clone, PartialEq)]
struct Key(Vec<u8>);

impl Seal {
    /// Opens files with this secret from now on.
    pub fn read_with(&self, secret: &str) {
        self.add(Key::of(secret), false);
    }

    /// Seals and opens files with this secret from now on.
    pub fn write_with(&self, secret: &str) {
        self.add(Key::of(secret), true);
    }

    fn add(&self, key: Key, is_for_writing: bool) {
        let mut keys = self.0.get();
        if !keys.for_reading.contains(&key) {
            keys.for_reading.push(key.clone());
        }
        if is_for_writing {
            keys.for_writing = Some(key);
        }
        self.0.set(keys);
    }

    /// Whether what is written gets sealed.
    pub fn is_on(&self) -> bool {
        self.0.get().for_writing.is_some()
    }

    /// A short word that tells the key for writing from any other, and can be part of a file's name.
    pub fn writing_key_id(&self) -> Option<String> {
        self.0.get().for_writing.as_ref().map(Key::id)
    }

    /// The same for every key that can open a file.
    pub fn reading_key_ids(&self) -> Vec<String> {
        self.0.get().for_reading.iter().map(Key::id).collect()
    }

    /// The bytes of a whole file with this content.
    pub fn close<'a>(&self, content: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let Some(key) = self.0.get().for_writing else { return Ok(content.into()) };
        key.encrypt(content).map(Cow::Owned).map_err(|_| io::Error::other("encryption failed"))
    }

    /// The content of a whole file, sealed or not.
    pub fn open(&self, file: Vec<u8>) -> Result<Vec<u8>, Unopened> {
        if !is_sealed(&file) {
            return Ok(file);
        }
        self.0.get().for_reading.iter().find_map(|key| key.decrypt(&file)).ok_or(Unopened)
    }

    /// The bytes that add this content to a file that grows.
    pub fn close_piece<'a>(&self, content: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        if !self.is_on() {
            return Ok(content.into());
        }
        let encoded = STANDARD.encode(self.close(content)?);
        Ok(format!("{PIECE_HEADER}{encoded}\n").into_bytes().into())
    }

    /// The content of a file that grew, piece by piece. Lines that are not sealed come as they are.
    pub fn open_pieces<'a>(
        &'a self,
        file: &'a [u8],
    ) -> impl Iterator<Item = Result<Vec<u8>, Unopened>> + 'a {
        file.split_inclusive(|byte| *byte == b'\n').map(|line| {
            match line.strip_prefix(PIECE_HEADER.as_bytes()) {
                Some(encoded) => {
                    self.open(STANDARD.decode(encoded.trim_ascii_end()).map_err(|_| Unopened)?)
                }
                None => Ok(line.to_vec()),
            }
        })
    }
}

impl Key {
    fn of(secret: &str) -> Self {
        Self(digest(&SHA256, secret.as_bytes()).as_ref().to_vec())
    }

    fn id(&self) -> String {
        hex::encode(&digest(&SHA256, &self.0).as_ref()[..4])
    }

    fn cipher(&self) -> Result<LessSafeKey, Unspecified> {
        let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, &[]).extract(&self.0);
        let purpose = [KEY_PURPOSE];
        Ok(LessSafeKey::new(UnboundKey::from(extracted.expand(&purpose, &AES_256_GCM)?)))
    }

    fn encrypt(&self, content: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let mut nonce = [0; NONCE_LEN];
        rand::fill(&mut nonce)?;
        let mut file = [HEADER, &nonce[..], content].concat();
        let tag = self.cipher()?.seal_in_place_separate_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut file[HEADER.len() + NONCE_LEN..],
        )?;
        file.extend_from_slice(tag.as_ref());
        Ok(file)
    }

    fn decrypt(&self, file: &[u8]) -> Option<Vec<u8>> {
        let (nonce, encrypted) = file.strip_prefix(HEADER)?.split_first_chunk::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let mut content = encrypted.to_vec();
        let length =
            self.cipher().ok()?.open_in_place(nonce, Aad::empty(), &mut content).ok()?.len();
        content.truncate(length);
        Some(content)
    }
}
