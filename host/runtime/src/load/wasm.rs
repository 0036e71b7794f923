//! The bytes of a component, and their digest.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use sluicegate_workflow::{Code, Failure, Size};
use tokio::io::AsyncBufReadExt;

use crate::limits;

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
        let (mut input, mut hasher) = (std::pin::pin!(input), Sha256::new());
        while let bytes @ [_, ..] = input.fill_buf().await? {
            let count = bytes.len();
            hasher.update(bytes);
            input.as_mut().consume(count);
        }
        Ok(Self(hasher.finalize().into()))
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

/// A `.wasm` file in memory. Cloning it is cheap.
#[derive(Clone)]
pub struct Wasm {
    label: String,
    digest: Digest,
    bytes: Bytes,
}

impl Wasm {
    /// The size past which a component is refused.
    pub const LARGEST: Size = limits::COMPONENT;

    /// Takes a component's bytes. `label` is what errors call it.
    pub fn new(label: impl Into<String>, bytes: impl Into<Bytes>) -> Result<Self, Failure> {
        let (label, bytes) = (label.into(), bytes.into());
        if bytes.len() > limits::COMPONENT.bytes() {
            return Err(Failure::of(
                Code::ComponentTooLarge,
                format!("`{label}` is larger than {}", limits::COMPONENT),
            ));
        }
        Ok(Self { label, digest: Digest::of(&bytes), bytes })
    }

    /// Reads the file at `path`, which is relative to `folder`.
    pub fn read(folder: &Path, path: &str) -> Result<Self, Failure> {
        let read = |file: std::fs::File| {
            let most = limits::COMPONENT.0 + 1;
            let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
            file.take(most).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = std::fs::File::open(folder.join(path)).and_then(read).map_err(|error| {
            Failure::of(Code::UnknownActivity, format!("cannot read `{path}`")).because(&error)
        })?;
        Self::new(path, bytes)
    }

    /// The standard activities that are components, which ship inside this library.
    pub fn standard() -> impl Iterator<Item = Self> {
        sluicegate_standard::ALL.iter().map(|standard| Self {
            label: standard.name.to_owned(),
            digest: Digest(standard.sha256),
            bytes: Bytes::from_static(standard.wasm),
        })
    }

    /// What errors call it.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The digest of its bytes.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its bytes.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}
