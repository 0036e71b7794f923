//! What an agent delivers to: a long-lived component, or a pipeline that runs for each change.

use std::pin::Pin;

use serde_json::Value;
use sluicegate_runtime::advanced::{ActivityCodes, Delivery, Program, Service, today};
use sluicegate_runtime::{Digest, ErrorKind, Failure, Pipeline, Runtime};
use sluicegate_store::agents::Change;
use sluicegate_workflow::template::Lookup;
use sluicegate_workflow::{Agent, AgentConsumer};
use tokio::io::AsyncWrite;

use crate::runs::check_secrets;

type Output = Pin<Box<dyn AsyncWrite + Send>>;

pub(super) enum Consumer {
    Service(Service),
    /// `checked` is the pipeline as far as it can be prepared without an entry.
    Pipeline {
        program: Program,
        checked: Pipeline,
        output: Output,
    },
}

impl Consumer {
    pub(super) async fn load(
        runtime: &Runtime,
        agent: &Agent,
        mut known: ActivityCodes,
        output: Output,
    ) -> Result<Self, Failure> {
        let workflow = match agent.consumer() {
            AgentConsumer::Component(activity) => {
                let code = known.swap_remove(&activity.component);
                return Ok(Self::Service(runtime.service(agent.source(), activity, code).await?));
            }
            AgentConsumer::Pipeline(workflow) => workflow,
        };
        let codes = runtime.fetch_all(workflow, known).await?;
        let program = runtime.program((**workflow).clone(), &codes).await?;
        let checked = program.step(workflow.root(), &|_| Ok(Lookup::Later)).await?;
        Ok(Self::Pipeline { program, checked, output })
    }

    pub(super) fn unmet_needs(&self) -> &[Failure] {
        match self {
            Self::Service(service) => service.unmet_needs(),
            Self::Pipeline { checked, .. } => checked.unmet_needs(),
        }
    }

    pub(super) async fn start(&mut self, runtime: &Runtime) -> Result<(), Failure> {
        match self {
            Self::Service(service) => service.start(&**runtime.secrets()).await,
            // Found now, it is one error and not one for each entry.
            Self::Pipeline { checked, .. } => check_secrets(runtime, checked),
        }
    }

    /// A user error is permanent, a temporary one is temporary, and a processing one is fatal.
    pub(super) async fn consume(
        &mut self,
        agent: &str,
        change: &Change,
        attempt: u32,
    ) -> Result<(), Failure> {
        let version = change.version;
        let work = format!("{agent}\0{}\0{}\0{}", change.id, version.time, version.hash);
        match self {
            Self::Service(service) => {
                let delivery = Delivery {
                    id: &change.id,
                    xml: &change.xml,
                    deleted: version.deleted,
                    key: work,
                    attempt,
                };
                let mut consumed = service.consume(delivery).await;
                // An instance that was lost, as to a limit that all runs share, can take no further entry.
                if let Err(failure) = &mut consumed
                    && !service.is_usable()
                {
                    failure.kind = ErrorKind::Processing;
                }
                consumed
            }
            Self::Pipeline { program, checked, output } => {
                let pipeline = if checked.is_complete() {
                    checked.clone()
                } else {
                    let lookup = |name: &str| Ok(Lookup::Known(variable(name, change, &work)));
                    program.step(program.workflow().root(), &lookup).await?
                };
                let run = pipeline.run().input(change.xml.as_bytes()).output(output).attempt(work, attempt);
                run.await.into_result().map(drop)
            }
        }
    }

    pub(super) async fn stop(&mut self) -> Result<(), Failure> {
        match self {
            Self::Service(service) if service.is_usable() => service.stop().await,
            _ => Ok(()),
        }
    }
}

/// A variable of a pipeline that consumes `change`. The agent's file was checked to use no others.
fn variable(name: &str, change: &Change, work: &str) -> Value {
    match name {
        "entry.id" => change.id.as_str().into(),
        "entry.key" => Digest::of(change.id.as_bytes()).hex().into(),
        "entry.time" => change.version.timestamp().to_string().into(),
        "entry.deleted" => change.version.deleted.into(),
        "run.id" => Digest::of(work.as_bytes()).hex().into(),
        _run_date => today().into(),
    }
}
