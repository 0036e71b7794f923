//! What a `use` names: a component, or native code in the host.

use bytes::Bytes;
use indexmap::IndexMap;

use super::{Digest, Wasm};
use crate::native::Native;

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
