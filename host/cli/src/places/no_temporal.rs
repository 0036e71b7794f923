//! What stands for Temporal in a build without it. No cluster can be made, so no method is ever called.

use std::sync::Arc;

use sluicegate_engine::driver::Driver;
use sluicegate_engine::{RunSummary, Store};
use sluicegate_runtime::advanced::{ActivityCodes, Data, Program};
use sluicegate_runtime::{Code, Failure, Grants, Runtime};
use sluicegate_store::Lock;

use super::TemporalArgs;
use crate::commands::worker::Offer;

pub enum Cluster {}

fn missing() -> Failure {
    Failure::of(Code::NoTemporal, "this build has no Temporal")
        .hint("build it with `--features temporal`, or use a release")
}

pub async fn connect(args: &TemporalArgs) -> Result<Option<Cluster>, Failure> {
    args.store.as_ref().map_or(Ok(None), |_| Err(missing()))
}

pub async fn publish(_: &str, _: &str, _: &Program, _: &ActivityCodes) -> Result<(), Failure> {
    Err(missing())
}

impl Cluster {
    pub fn driver(&self) -> Arc<dyn Driver> {
        match *self {}
    }

    pub async fn runs(&self, _: u32) -> Result<Vec<RunSummary>, Failure> {
        match *self {}
    }

    pub async fn fetch(&self, _: &str, _: &Store, _: bool) -> Result<Option<Lock>, Failure> {
        match *self {}
    }

    pub async fn stop(&self, _: &str, _: bool) -> Result<String, Failure> {
        match *self {}
    }

    pub async fn give_input(&self, _: &str, _: Data<'_>) -> Result<(), Failure> {
        match *self {}
    }

    pub async fn output(&self, _: &str) -> Result<Option<Data<'static>>, Failure> {
        match *self {}
    }

    pub async fn work(
        &self,
        _: Runtime,
        _: Grants,
        _: Offer,
        _: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        match *self {}
    }
}
