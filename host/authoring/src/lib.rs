//! Creating, building and testing the project of an activity or an agent, in any of four languages.
//!
//! The SDKs are in no registry. They are embedded here, and each build lays them out in the
//! project's `.sluicegate` folder, beside the toolchain that it installs.

mod build;
mod cases;
mod project;
mod sdk;
mod trial;

pub use cases::Case;
pub use project::{Language, Project};
pub use trial::{Trial, Verdict};
