//! Encrypting tenants' secrets, with AES-256-GCM.

use std::io::Write;
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use sluicegate_runtime::{Code, Failure};

const VARIABLE: &str = "SLUICEGATE_SECRET_KEY";
const FILE: &str = "secret.key";

/// The key that secrets are stored under.
pub struct SecretKey {
    key: RandomizedNonceKey,
}

/// Bytes that nobody can guess.
pub fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random numbers");
    bytes
}

impl SecretKey {
    /// The key in `SLUICEGATE_SECRET_KEY`, if that is set.
    pub fn from_environment() -> Result<Option<Self>, Failure> {
        std::env::var(VARIABLE).ok().map(|text| Self::parse(&text, VARIABLE)).transpose()
    }

    /// The key in `SLUICEGATE_SECRET_KEY`, or else in the folder's `secret.key`, which is made if need be.
    pub fn of_folder(folder: &Path) -> Result<Self, Failure> {
        if let Some(key) = Self::from_environment()? {
            return Ok(key);
        }
        let path = folder.join(FILE);
        let read = || {
            if !path.try_exists()? {
                // Only its owner can read it.
                let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                writeln!(draft, "{}", BASE64_STANDARD.encode(random_bytes()))?;
                draft.as_file().sync_all()?;
                draft.persist_noclobber(&path)?;
                std::fs::File::open(folder)?.sync_all()?;
            }
            std::fs::read_to_string(&path)
        };
        let unreadable = |error| {
            Failure::processing(Code::SecretKey, format!("cannot use {}", path.display())).because(&error)
        };
        Self::parse(&read().map_err(unreadable)?, FILE)
    }

    fn parse(text: &str, place: &str) -> Result<Self, Failure> {
        let key = BASE64_STANDARD
            .decode(text.trim())
            .ok()
            .and_then(|key| RandomizedNonceKey::new(&AES_256_GCM, &key).ok());
        key.map(|key| Self { key }).ok_or_else(|| {
            Failure::of(Code::SecretKey, format!("{place} is not 32 bytes in base64"))
                .hint("make one with `openssl rand -base64 32`")
        })
    }

    /// The value in a form that opens only with this key, and as this tenant's secret of this name.
    pub fn seal(&self, tenant: &str, name: &str, value: &str) -> String {
        let mut bytes = value.as_bytes().to_vec();
        let nonce = self.key.seal_in_place_append_tag(Aad::from([tenant, name].join("/")), &mut bytes);
        BASE64_STANDARD.encode([&nonce.expect("only gigabytes are too long").as_ref()[..], &bytes].concat())
    }

    /// The value that was given to [`seal`](Self::seal), if the key, the tenant and the name are the same.
    pub fn open(&self, tenant: &str, name: &str, sealed: &str) -> Option<String> {
        let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let value = self.key.open_in_place(nonce, Aad::from([tenant, name].join("/")), rest).ok()?;
        String::from_utf8(value.to_vec()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_key() -> SecretKey {
        SecretKey::parse(&BASE64_STANDARD.encode(random_bytes()), FILE).unwrap()
    }

    #[test]
    fn a_secret_opens_only_under_its_own_key_tenant_and_name() {
        let key = new_key();
        let sealed = key.seal("acme", "TOKEN", "s3cret");
        assert_eq!(key.open("acme", "TOKEN", &sealed).as_deref(), Some("s3cret"));
        assert_eq!(key.open("other", "TOKEN", &sealed), None);
        assert_eq!(key.open("acme", "OTHER", &sealed), None);
        assert_eq!(new_key().open("acme", "TOKEN", &sealed), None);
    }

    #[test]
    fn a_key_of_another_length_is_refused() {
        assert_eq!(SecretKey::parse("c2hvcnQ=", FILE).err().unwrap().code, Code::SecretKey);
    }
}
