//! What the end-to-end tests, the tests of the languages and the benchmarks share.
//!
//! # How a test is written
//!
//! A test makes a [`Project`], which is a scratch folder with a data folder of its own. It runs the real
//! binary there, and checks the [`Outcome`]. Each guest in `tests/guests/examples` is at `g/NAME.wasm`.
//!
//! ```text
//! let project = Project::with("pipeline: [{ use: g/upper.wasm }]");
//! project.run("a\n").done().prints("A\n");
//! ```
//!
//! A test that must act while the binary runs starts it, and gets a [`Running`]. It never sleeps. It has
//! a guest hold still at a known point, and waits for conditions with the helpers in [`wait`]. In a plan,
//! `<a>` is short for a step that notes its name in a journal, as [`plan`] explains.
//!
//! ```text
//! let project = Project::plan("serial: [<a>, <b>]");
//! let running = project.hold("a").start_flow();
//! project.await_note("a", 1);
//! running.signal(Signal::INT);
//! running.wait().exits(130).steps("a:stopped b:pending");
//! ```
//!
//! # Tests that need a tool
//!
//! A test that needs a tool which may be missing says so with an attribute, such as
//! `#[ignore = "needs Temporal and Python"]`, and then uses the tool without asking. Plain `cargo test`
//! reports it as ignored. `scripts/test` has the names of the tools, and runs the test if all that it names
//! are installed. To run it by hand, add `-- --include-ignored`. It fails if the tool is not there.

pub mod browser;
pub mod cluster;
pub mod feed;
pub mod guests;
pub mod host;
mod outcome;
pub mod pages;
pub mod plan;
mod process;
mod project;
pub mod services;
pub mod wait;
pub mod web;

use std::path::{Path, PathBuf};

use sluicegate_runtime::{Builder, Runtime};

pub use self::outcome::Outcome;
pub use self::process::Running;
pub use self::project::Project;
pub use self::wait::wait_until;

pub const BINARY: &str = env!("CARGO_BIN_EXE_sluicegate");

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// All tests share one cache, so that each guest is compiled once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// The library as the binary sets it up, with a pool that is small enough to make in each test.
pub fn runtime() -> Builder {
    Runtime::builder()
        .with(sluicegate_connectors::add)
        .registry(sluicegate_oci::OciRegistry)
        .cache(Some(cache()))
        .instances(128)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}

/// Runs a workflow in a project of its own.
pub fn run(workflow: &str, input: impl AsRef<[u8]>) -> Outcome {
    Project::with(workflow).run(input)
}

/// What the guest `count` writes.
pub fn numbers(range: impl IntoIterator<Item = u64>) -> String {
    range.into_iter().map(|number| format!("{number}\n")).collect()
}
