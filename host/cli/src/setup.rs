//! The runtime and the store, as the command line sets them up.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sluicegate_engine::Store;
use sluicegate_runtime::{Compiling, Failure, Runtime, Workflow};

use crate::show::Screen;

/// Enough for one activity with as many memories as it may have.
const FEWEST_INSTANCES: usize = 32;
const MOST_INSTANCES: usize = 6000;

pub fn store() -> Result<Store, Failure> {
    Store::open(Store::usual_folder()?).map(Store::blocking)
}

/// How many activities a workflow has.
pub fn size(workflow: &Workflow) -> usize {
    workflow.enabled_steps().filter_map(|step| step.pipeline.as_ref()).map(Vec::len).sum()
}

/// A runtime whose pool fits so many activities, since each unused place in it slows the start.
pub fn runtime(screen: &Screen, activities: usize) -> Result<Runtime, Failure> {
    let instances = activities.saturating_mul(2).saturating_add(FEWEST_INSTANCES).min(MOST_INSTANCES);
    // The usual soft limit is far below what a few busy guests may use. Failing leaves it as it is.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    );
    let (logs, compiles) = (screen.clone(), screen.clone());
    Runtime::builder()
        .instances(instances as u32)
        .secrets(|name: &str| std::env::var(name).ok())
        .on_log(move |line| logs.log(&line))
        .on_compile(move |event| match event {
            Compiling::Began(label) => compiles.busy(&format!("Compiling {label}, this once")),
            Compiling::Ended(_) => compiles.clear(),
        })
        .build()
}
