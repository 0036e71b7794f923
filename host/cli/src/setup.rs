//! The runtime and the store, as the command line sets them up.
//!
//! The runtime has the connectors and the registry client, takes secrets from environment variables, and
//! sends guests' logs to the screen. The store is the one in the user's data folder.

use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sluicegate_engine::{Engine, Store};
use sluicegate_runtime::{ActivityCode, Builder, Code, Compiling, Failure, Runtime, Wasm, Workflow};
use sluicegate_workflow::Agent;

use crate::show::Screen;

/// How many instances of guests a runtime has room for.
///
/// Each unused slot in the pool slows the start, so a command asks for no more than it can need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoolSize {
    instances: u32,
}

impl PoolSize {
    /// This is enough for one activity with as many memories as it may have.
    pub const SMALLEST: Self = Self { instances: 32 };
    /// This is for a command that cannot know beforehand what it will run.
    pub const LARGEST: Self = Self { instances: 6000 };

    pub fn for_workflow(workflow: &Workflow) -> Self {
        let pipelines = workflow.enabled_steps().filter_map(|step| step.pipeline.as_ref());
        Self::for_activities(pipelines.map(Vec::len).sum())
    }

    pub fn for_agent(agent: &Agent) -> Self {
        Self::for_activities(agent.file().pipeline.as_ref().map_or(0, Vec::len))
    }

    fn for_activities(count: usize) -> Self {
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        let wanted = count.saturating_mul(2).saturating_add(Self::SMALLEST.instances);
        Self { instances: wanted.min(Self::LARGEST.instances) }
    }
}

pub fn store() -> Result<Store, Failure> {
    Ok(Store::open(Store::usual_folder()?)?.blocking())
}

/// An engine that drives recorded runs and agents in this process.
pub fn engine(screen: &Screen, pool: PoolSize) -> Result<Engine, Failure> {
    Ok(Engine::new(runtime(screen, pool)?, store()?))
}

pub fn runtime(screen: &Screen, pool: PoolSize) -> Result<Runtime, Failure> {
    runtime_builder(screen, pool).build()
}

pub fn runtime_builder(screen: &Screen, pool: PoolSize) -> Builder {
    raise_open_file_limit();
    let log_screen = screen.clone();
    let compile_screen = screen.clone();
    Runtime::builder()
        .with(sluicegate_connectors::add)
        .registry(sluicegate_oci::OciRegistry)
        .instances(pool.instances)
        .secrets(|name: &str| std::env::var(name).ok())
        .on_log(move |line| log_screen.log(&line))
        .on_compile(move |event| match event {
            Compiling::Began(label) => compile_screen.spinner(&format!("Compiling {label}, this once")),
            Compiling::Ended(_) => compile_screen.clear(),
        })
}

/// The builder for `serve` and `worker`, which compile beside their other work and show no spinner.
pub fn service_runtime_builder(screen: &Screen) -> Builder {
    runtime_builder(screen, PoolSize::LARGEST).compile_in_background().on_compile(|_| ())
}

/// The usual soft limit is far below what a few busy guests may use.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this is refused, the program works within the limit that it has.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Fetches the component that `reference` names, for a command that sends its file somewhere.
pub async fn fetch_wasm(runtime: &Runtime, reference: &str, folder: &Path) -> Result<Wasm, Failure> {
    match runtime.fetch(reference, folder).await? {
        ActivityCode::Component(wasm) => Ok(wasm),
        ActivityCode::Native(_) => {
            let message = format!("`{reference}` runs in the host, and has no .wasm file");
            Err(Failure::of(Code::NotAnActivity, message))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_grows_with_the_enabled_activities_up_to_a_limit() {
        let plan = "
serial:
  - { name: a, pipeline: [{ use: echo }, { use: gzip }] }
  - { name: b, enabled: false, pipeline: [{ use: echo }] }
";
        assert_eq!(PoolSize::for_workflow(&Workflow::parse(plan).unwrap()).instances, 36);
        assert_eq!(PoolSize::for_activities(0), PoolSize::SMALLEST);
        assert_eq!(PoolSize::for_activities(usize::MAX), PoolSize::LARGEST);
    }
}
