//! Creating, building and testing the project of an activity or an agent, in any of four languages.
//!
//! A [`Project`] is a folder with a `sluicegate.yaml`. [`Project::create`] writes one from a
//! template, [`Project::build`] turns it into a `.wasm` file, and a [`Trial`] runs the [`Case`]s of
//! its `tests.yaml` against that file.
//!
//! The SDKs are in no registry. They are embedded here, and each build lays one out in the
//! project's `.sluicegate` folder, beside the toolchain that it installs. So a project is always
//! built with the SDK and the contract of the `sluicegate` that builds it.
//!
//! To add a language, put its SDK in `guest-sdk/` and its starter files in `templates/`, add a
//! variant to [`Language`], and write a module in `build/` that runs its toolchain.

mod build;
mod cases;
mod compare;
mod files;
mod language;
mod project;
mod sdk;
mod template;
mod trial;

pub use cases::Case;
pub use language::Language;
pub use project::Project;
pub use trial::{Trial, Verdict};
