//! The bytes of a component.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use sluicegate_workflow::{Code, Failure, Size};

use super::Digest;
use crate::limits;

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
        let label = label.into();
        let bytes = bytes.into();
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
        let bytes = read_up_to_limit(&folder.join(path)).map_err(|error| {
            Failure::of(Code::UnknownActivity, format!("cannot read `{path}`")).because(&error)
        })?;
        Self::new(path, bytes)
    }

    /// The standard activities that are components, which ship inside this library.
    pub(crate) fn standard() -> impl Iterator<Item = Self> {
        sluicegate_standard::ALL.iter().map(|standard| Self {
            label: standard.name.to_owned(),
            digest: Digest::from_sha256(standard.sha256),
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

    /// The contents of the file.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

/// Reads at most one byte more than a component may have, which is enough to refuse it.
fn read_up_to_limit(path: &Path) -> io::Result<Vec<u8>> {
    let most = u64::from(limits::COMPONENT) + 1;
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
