//! What several standard activities share.

pub mod files;
#[cfg(feature = "web")]
pub mod web;
