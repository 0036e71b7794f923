//! What several standard activities share.

pub mod files;
