//! What a `use` names: a component, or native code in the host.

use bytes::Bytes;
use indexmap::IndexMap;
use sluicegate_workflow::Failure;

use super::fetch::missing_native;
use super::{Digest, Wasm};
use crate::native::{Native, PLACEHOLDER};

/// The code of an activity, before it is loaded. Cloning it is cheap.
#[derive(Clone)]
pub enum ActivityCode {
    /// A `.wasm` file, which runs in the sandbox.
    Component(Wasm),
    /// Rust code that the runtime was built with. No file can stand for it.
    Native(Native),
}

/// The code that each `use` of a workflow names, by the text of the `use`.
pub type ActivityCodes = IndexMap<String, ActivityCode>;

impl ActivityCode {
    /// The component that a recorded run stored as `bytes`. If the run stored a native activity there, the
    /// error says that it is missing, since [`Runtime::native_by_digest`](crate::Runtime::native_by_digest)
    /// would have found it.
    pub fn stored_component(label: &str, bytes: Bytes) -> Result<Self, Failure> {
        match bytes.strip_prefix(PLACEHOLDER.as_bytes()) {
            Some(name) => Err(missing_native(&String::from_utf8_lossy(name))),
            None => Wasm::new(label, bytes).map(Self::Component),
        }
    }

    /// What errors call it.
    pub fn label(&self) -> &str {
        match self {
            Self::Component(wasm) => wasm.label(),
            Self::Native(native) => native.name(),
        }
    }

    /// What a recorded run or a pin knows it by.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Component(wasm) => wasm.digest(),
            Self::Native(native) => native.digest(),
        }
    }

    /// What a recorded run stores under its [`digest`](Self::digest).
    pub fn stored_bytes(&self) -> Bytes {
        match self {
            Self::Component(wasm) => wasm.bytes().clone(),
            Self::Native(native) => native.placeholder(),
        }
    }
}

impl From<Wasm> for ActivityCode {
    fn from(wasm: Wasm) -> Self {
        Self::Component(wasm)
    }
}

impl From<&Wasm> for ActivityCode {
    fn from(wasm: &Wasm) -> Self {
        Self::Component(wasm.clone())
    }
}

impl From<&ActivityCode> for ActivityCode {
    fn from(code: &ActivityCode) -> Self {
        code.clone()
    }
}
