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

mod budget;
mod connectors;
mod executor;
mod limits;
mod load;
mod log;
mod net;
mod pipes;
mod prepare;
mod report;
mod run;
mod runtime;
mod sandbox;
mod secrets;
mod service;
mod tenancy;

pub use connectors::{Data, Stash};
pub use executor::Started;
pub use limits::GRACE;
pub use load::{Arity, Component, Content, Description, Digest, Needs, Port, Wasm};
pub use log::{Level, LogLine, Logger, printable};
pub use net::{Network, Resolver};
pub use prepare::{Pipeline, Program, VariableLookup, today};
pub use report::{
    ActivityReport, ActivityStatus, Blocks, PipeReport, Progress, Report, RunStatus, StepReport, new_run_id,
};
pub use run::{Control, Run, input_failure};
pub use runtime::{Builder, Compiling, Runtime};
pub use secrets::{Secrets, Vault};
pub use service::Service;
pub use sluicegate_plan::StepStatus;
pub use sluicegate_workflow::{
    Activity, Code, ErrorKind, Facts, Failure, Grants, Size, Span, Variables, Workflow,
};
pub use tenancy::{Meter, Policy, Usage};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct LibraryPage;
