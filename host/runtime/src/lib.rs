//! Runs pipelines of sandboxed WebAssembly activities.
//!
//! Load a pipeline once, then run it as often as you like. Each run gets fresh sandboxes.
//!
//! ```
//! use sluicegate_runtime::{Runtime, Variables, Workflow};
//!
//! # #[tokio::main] async fn main() -> Result<(), sluicegate_runtime::Failure> {
//! let runtime = Runtime::new()?;
//! let workflow = Workflow::parse("pipeline: [{ use: notification, with: { notify: complete, message: Done } }]")?;
//! let pipeline = runtime.pipeline(workflow, &Variables::new()).await?;
//!
//! // Bytes in, bytes out.
//! assert_eq!(pipeline.call("some data").await?, b"some data");
//!
//! // Or any `AsyncBufRead` in and `AsyncWrite` out, with the whole report.
//! let report = pipeline.run().input(&b"more data"[..]).output(tokio::io::sink()).await;
//! assert_eq!(report.outputs["notification.notification_output"].as_json(), r#"["Done"]"#);
//! # Ok(()) }
//! ```
//!
//! Every error is a [`Failure`], whose [`kind`](Facts::kind) says whose fault it was.
//!
//! | To | Start at |
//! |---|---|
//! | Set budgets, secrets, logging or the cache | [`Builder`] |
//! | Stream input and output, or retry with the same idempotency keys | [`Run`] |
//! | Stop a run, or watch it | [`Control`] |
//! | See what each activity did | [`Report`] |
//! | Give tenants ceilings, quotas and fair shares | [`Runtime::confined`], [`Policy`] and [`Meter`] |
//!
//! Most programs need only what is at the top of this crate. [`native`] is for activities that are
//! written in Rust and run in the host, and [`registry`] is for fetching `oci://` references.

mod budget;
mod builder;
mod executor;
mod limits;
mod load;
mod log;
pub mod native;
pub mod net;
mod pipes;
mod prepare;
pub mod registry;
mod report;
mod run;
mod runtime;
mod sandbox;
mod secrets;
mod service;
mod tenancy;

pub use builder::{Builder, Compiling};
pub use load::{ActivityCode, Arity, Component, Content, Description, Digest, Needs, Port, Wasm};
pub use log::{Level, LogLine, Logger, printable};
pub use net::{Network, Resolver};
pub use prepare::Pipeline;
pub use report::{
    ActivityReport, ActivityStatus, Blocks, PipeReport, Progress, Report, RunStatus, StepReport,
};
pub use run::{Control, Run};
pub use runtime::Runtime;
pub use secrets::Secrets;
pub use sluicegate_plan::StepStatus;
pub use sluicegate_workflow::{
    Activity, Code, ErrorKind, Facts, Failure, Grants, Size, Span, Variables, Workflow,
};
pub use tenancy::{Meter, Policy, Usage};

/// The parts that plans and agents are built from. They may change in any release, and so may the
/// methods that take or give them. A program that runs pipelines, plans or agents needs none of them.
pub mod advanced {
    pub use crate::executor::Started;
    pub use crate::limits::GRACE;
    pub use crate::load::ActivityCodes;
    pub use crate::native::stash::{Data, Stash};
    pub use crate::prepare::{Program, VariableLookup, today};
    pub use crate::report::new_run_id;
    pub use crate::run::input_failure;
    pub use crate::secrets::Vault;
    pub use crate::service::{Delivery, Service};
}
