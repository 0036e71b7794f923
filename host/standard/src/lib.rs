//! The standard activities, built from the sources in `example-activities/standard` and embedded.

/// One embedded component.
pub struct Standard {
    /// What `use` calls it.
    pub name: &'static str,
    /// The digest of `wasm`, worked out at build time to keep start-up short.
    pub sha256: [u8; 32],
    /// The component.
    pub wasm: &'static [u8],
}

/// All of them, by name.
pub static ALL: &[Standard] = include!(concat!(env!("OUT_DIR"), "/list.rs"));
