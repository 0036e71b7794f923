//! The digest by which a component is pinned, cached and stored.

use std::fmt;
use std::pin::pin;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use sluicegate_workflow::{Code, Failure};
use tokio::io::AsyncBufReadExt;

/// A SHA-256 digest, written `sha256:` and 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of all that `input` gives.
    pub async fn of_stream(input: impl tokio::io::AsyncBufRead) -> std::io::Result<Self> {
        let mut input = pin!(input);
        let mut hasher = Sha256::new();
        loop {
            let bytes = input.fill_buf().await?;
            if bytes.is_empty() {
                return Ok(Self(hasher.finalize().into()));
            }
            hasher.update(bytes);
            let count = bytes.len();
            input.as_mut().consume(count);
        }
    }

    pub(super) fn from_sha256(sha256: [u8; 32]) -> Self {
        Self(sha256)
    }

    /// Its first 64 bits, for where a rare collision does no harm.
    pub fn short(&self) -> i64 {
        self.0[..8].iter().fold(0, |bits, byte| bits << 8 | i64::from(*byte))
    }

    /// Parts `NAME@sha256:…` into its name and its pin, if it has one.
    pub fn split_pin(reference: &str) -> Result<(&str, Option<Self>), Failure> {
        let Some(at) = reference.rfind("@sha256:") else { return Ok((reference, None)) };
        Ok((&reference[..at], Some(reference[at + 1..].parse()?)))
    }

    /// Checks that what `name` turned out to be is what this pins.
    pub fn verify(self, name: &str, actual: Self) -> Result<(), Failure> {
        if self == actual {
            Ok(())
        } else {
            Err(Failure::of(Code::DigestMismatch, format!("`{name}` is not what is pinned: it is {actual}")))
        }
    }

    /// Whether it is that of a standard activity.
    pub(crate) fn is_standard(self) -> bool {
        sluicegate_standard::ALL.iter().any(|standard| standard.sha256 == self.0)
    }

    /// The digits alone.
    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let digits = text.strip_prefix("sha256:").and_then(|digits| hex::FromHex::from_hex(digits).ok());
        digits.map(Self).ok_or_else(|| {
            Failure::of(Code::InvalidDigest, format!("`{text}` is not `sha256:` and 64 hexadecimal digits"))
        })
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = Failure;

    fn try_from(text: String) -> Result<Self, Failure> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OF_ABC: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[tokio::test]
    async fn bytes_a_stream_and_the_written_form_agree() {
        let digest = Digest::of(b"abc");
        assert_eq!(digest.to_string(), OF_ABC);
        assert_eq!(
            Digest::of_stream(tokio::io::BufReader::with_capacity(1, &b"abc"[..])).await.unwrap(),
            digest
        );
        assert_eq!(digest.short() as u64, 0xba78_16bf_8f01_cfea);
    }

    #[test]
    fn a_pin_has_to_be_a_whole_digest() {
        assert_eq!(Digest::split_pin("a@b.wasm"), Ok(("a@b.wasm", None)));
        assert_eq!(Digest::split_pin(&format!("a@b@{OF_ABC}")), Ok(("a@b", Some(Digest::of(b"abc")))));
        assert_eq!(Digest::split_pin("a@sha256:ba78").unwrap_err().code, Code::InvalidDigest);
    }
}
