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
use crate::codec::Codec;
use crate::plan::PlanRun;

const CONNECT_TIME: Duration = Duration::from_secs(15);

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

pub(crate) fn unavailable(error: impl std::error::Error) -> Failure {
    let mut failure = Failure::of(Code::TemporalUnavailable, "cannot use Temporal");
    failure.causes.push(error.to_string());
    failure
}

impl Cluster {
    /// Connects to Temporal.
    pub async fn connect(address: Address, bucket: Bucket) -> Result<Self, Failure> {
        let invalid =
            |error| Failure::of(Code::TemporalSettings, "Temporal's settings are not valid").because(&error);
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None).map_err(invalid)?;
        profile.address = Some(address.server.clone());
        let namespace =
            address.namespace.or(profile.namespace.take()).unwrap_or_else(|| "default".to_owned());
        let connecting = Connection::connect(ConnectionOptions::try_from(profile).map_err(invalid)?);
        let unreachable = |error: &dyn std::error::Error| {
            Failure::of(Code::TemporalUnavailable, format!("cannot reach Temporal at {}", address.server))
                .because(error)
                .hint("for a trial, start one with `temporal server start-dev`")
        };
        let connected =
            tokio::time::timeout(CONNECT_TIME, connecting).await.map_err(|late| unreachable(&late))?;
        let converter = DataConverter::new(
            PayloadConverter::default(),
            DefaultFailureConverter::default(),
            Codec(bucket.clone()),
        );
        let options = ClientOptions::new(namespace).data_converter(converter).build();
        let client =
            Client::new(connected.map_err(|error| unreachable(&error))?, options).map_err(unavailable)?;
        Ok(Self { client, bucket, task_queue: address.task_queue })
    }

    pub(crate) fn workflow(&self, id: &str) -> WorkflowHandle<Client, PlanRun> {
        self.client.get_workflow_handle(id)
    }

    /// What Temporal says of a run, if it is running.
    pub(crate) async fn running(&self, id: &str) -> Result<Option<WorkflowExecutionDescription>, Failure> {
        match self.workflow(id).describe(Default::default()).await {
            Ok(description) => {
                Ok((description.status() == WorkflowExecutionStatus::Running).then_some(description))
            }
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }
}
