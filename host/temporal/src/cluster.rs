//! The connection to Temporal and to the shared store.

use std::time::Duration;

use sluicegate_runtime::{Code, Failure};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, WorkflowExecutionDescription,
    WorkflowExecutionStatus, WorkflowHandle,
};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use temporalio_common::envconfig::load_client_config_profile;

use crate::Bucket;
use crate::offload::OffloadCodec;
use crate::workflow::PlanWorkflowRun;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where Temporal is. TLS and the API key come from Temporal's own variables and `temporal.toml`.
#[derive(Clone)]
pub struct Address {
    /// `HOST:PORT`.
    pub server: String,
    /// The namespace, in place of the one that Temporal's own settings give.
    pub namespace: Option<String>,
    /// The task queue that workers take work from.
    pub task_queue: String,
}

/// Temporal and the shared store, together. Cloning it is cheap.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) bucket: Bucket,
    pub(crate) task_queue: String,
}

impl Cluster {
    /// Connects to Temporal.
    pub async fn connect(address: Address, bucket: Bucket) -> Result<Self, Failure> {
        let Address { server, namespace, task_queue } = address;
        let mut profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
            .map_err(invalid_settings)?;
        profile.address = Some(server.clone());
        let namespace = namespace.or(profile.namespace.take()).unwrap_or_else(|| "default".to_owned());
        let connection_options = ConnectionOptions::try_from(profile).map_err(invalid_settings)?;

        let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(connection_options))
            .await
            .map_err(|elapsed| cannot_reach(&server, elapsed))?
            .map_err(|error| cannot_reach(&server, error))?;

        let codec = OffloadCodec { bucket: bucket.clone() };
        let converter =
            DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), codec);
        let client_options = ClientOptions::new(namespace).data_converter(converter).build();
        let client = Client::new(connection, client_options).map_err(temporal_unavailable)?;
        Ok(Self { client, bucket, task_queue })
    }

    /// A handle to the latest execution of a run's workflow.
    pub(crate) fn workflow(&self, run_id: &str) -> WorkflowHandle<Client, PlanWorkflowRun> {
        self.client.get_workflow_handle(run_id)
    }

    /// What Temporal says of a run's workflow, if that is running.
    pub(crate) async fn describe_running(
        &self,
        run_id: &str,
    ) -> Result<Option<WorkflowExecutionDescription>, Failure> {
        match self.workflow(run_id).describe(Default::default()).await {
            Ok(workflow) if workflow.status() == WorkflowExecutionStatus::Running => Ok(Some(workflow)),
            Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(error) => Err(temporal_unavailable(error)),
        }
    }

    /// A workflow can end right after this, so whoever then acts on it must expect to be told `NotFound`.
    pub(crate) async fn is_running(&self, run_id: &str) -> Result<bool, Failure> {
        Ok(self.describe_running(run_id).await?.is_some())
    }
}

pub(crate) fn temporal_unavailable(error: impl std::error::Error) -> Failure {
    let mut failure = Failure::of(Code::TemporalUnavailable, "cannot use Temporal");
    failure.causes.push(error.to_string());
    failure
}

fn invalid_settings(error: impl std::error::Error) -> Failure {
    Failure::of(Code::TemporalSettings, "Temporal's settings are not valid").because(&error)
}

fn cannot_reach(server: &str, error: impl std::error::Error) -> Failure {
    Failure::of(Code::TemporalUnavailable, format!("cannot reach Temporal at {server}"))
        .because(&error)
        .hint("for a trial, start one with `temporal server start-dev`")
}
