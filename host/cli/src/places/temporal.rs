//! Runs on Temporal, which the command line mirrors into a store that lasts for one command.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_engine::driver::Driver;
use sluicegate_engine::{RunSummary, Store};
use sluicegate_runtime::advanced::{ActivityCodes, Data, Program};
use sluicegate_runtime::{Code, Failure, Grants, Runtime};
use sluicegate_store::Lock;
use sluicegate_temporal::{Address, Bucket, WorkerSettings};

use super::TemporalArgs;
use crate::commands::worker::Offer;

pub struct Cluster(sluicegate_temporal::Cluster);

pub async fn connect(args: &TemporalArgs) -> Result<Option<Cluster>, Failure> {
    let (server, store) = match (&args.temporal, &args.store) {
        (Some(server), Some(store)) => (server.clone(), store),
        (None, Some(_)) => return Err(Failure::of(Code::InvalidArguments, "`--store` needs `--temporal`")),
        _ => return Ok(None),
    };
    let address = Address { server, namespace: args.namespace.clone(), task_queue: args.task_queue.clone() };
    Ok(Some(Cluster(sluicegate_temporal::Cluster::connect(address, Bucket::open(store).await?).await?)))
}

pub async fn publish(
    store: &str,
    name: &str,
    program: &Program,
    files: &ActivityCodes,
) -> Result<(), Failure> {
    Bucket::open(store).await?.publish(name, program, files).await
}

impl Cluster {
    pub fn driver(&self) -> Arc<dyn Driver> {
        Arc::new(self.0.clone())
    }

    pub async fn runs(&self, limit: u32) -> Result<Vec<RunSummary>, Failure> {
        self.0.runs(limit).await
    }

    pub async fn fetch(&self, id: &str, store: &Store, whole: bool) -> Result<Option<Lock>, Failure> {
        self.0.fetch(id, store, whole).await
    }

    pub async fn stop(&self, id: &str, now: bool) -> Result<String, Failure> {
        self.0.stop(id, now.into()).await
    }

    pub async fn give_input(&self, id: &str, input: Data<'_>) -> Result<(), Failure> {
        self.0.give_input(id, input).await
    }

    pub async fn output(&self, id: &str) -> Result<Option<Data<'static>>, Failure> {
        self.0.output(id).await
    }

    pub async fn work(
        &self,
        runtime: Runtime,
        ceiling: Grants,
        offer: Offer,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let Offer { folder, tenant_files, slots, drain } = offer;
        let (seal, drain): (_, Duration) =
            (sluicegate_store::hosting::SecretKey::from_environment()?, drain.0);
        let absolute =
            |path: Option<std::path::PathBuf>| path.and_then(|path| std::path::absolute(path).ok());
        let settings = WorkerSettings {
            ceiling,
            folder: absolute(folder),
            tenant_files: absolute(tenant_files),
            seal,
            slots: slots.get(),
            drain,
        };
        self.0.work(runtime, settings, stop).await
    }
}
