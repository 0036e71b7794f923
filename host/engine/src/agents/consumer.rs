//! What an agent delivers to: a long-lived component, or a pipeline that runs for each change.

use std::pin::Pin;

use serde_json::Value;
use sluicegate_runtime::advanced::{ActivityCodes, Program, Service, Vault};
use sluicegate_runtime::{Digest, ErrorKind, Failure, Pipeline, Runtime};
use sluicegate_workflow::template::Lookup;
use sluicegate_workflow::{Agent, AgentConsumer};
use tokio::io::AsyncWrite;

use sluicegate_store::agents::Change;

pub(super) type Output = Pin<Box<dyn AsyncWrite + Send>>;

pub(super) enum Consumer {
    Service(Service),
    Pipeline { program: Program, checked: Pipeline, output: Output },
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
                return Ok(Self::Service(
                    runtime.service(agent.source(), activity, known.swap_remove(&activity.component)).await?,
                ));
            }
            AgentConsumer::Pipeline(workflow) => workflow,
        };
        let files = runtime.fetch_all(workflow, known).await?;
        let program = runtime.program((**workflow).clone(), &files).await?;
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
            Self::Pipeline { checked, .. } => {
                let vault = Vault::open(&**runtime.secrets(), checked.required_secrets());
                checked.required_secrets().try_for_each(|name| vault.require(name).map(drop))
            }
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
        let (program, checked, output) = match self {
            Self::Service(service) => {
                let outcome =
                    service.consume(&change.id, &change.xml, version.deleted, (work, attempt)).await;
                return outcome.map_err(|mut failure| {
                    failure.kind = if service.is_usable() { failure.kind } else { ErrorKind::Processing };
                    failure
                });
            }
            Self::Pipeline { program, checked, output } => (program, checked, output),
        };
        let lookup = |name: &str| {
            Ok(Lookup::Known(match name {
                "entry.id" => change.id.as_str().into(),
                "entry.key" => Digest::of(change.id.as_bytes()).hex().into(),
                "entry.time" => version.timestamp().to_string().into(),
                "entry.deleted" => Value::from(version.deleted),
                "run.id" => Digest::of(work.as_bytes()).hex().into(),
                _ => sluicegate_runtime::advanced::today().into(),
            }))
        };
        let pipeline = if checked.is_complete() {
            checked.clone()
        } else {
            program.step(program.workflow().root(), &lookup).await?
        };
        pipeline
            .run()
            .input(change.xml.as_bytes())
            .output(output)
            .attempt(work, attempt)
            .await
            .into_result()
            .map(drop)
    }

    pub(super) async fn stop(&mut self) -> Result<(), Failure> {
        match self {
            Self::Service(service) if service.is_usable() => service.stop().await,
            _ => Ok(()),
        }
    }
}
