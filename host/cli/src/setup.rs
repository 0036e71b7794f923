//! The runtime and the store, as the command line sets them up.

use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sluicegate_engine::{Engine, Store};
use sluicegate_runtime::{ActivityCode, Builder, Code, Compiling, Failure, Runtime, Wasm, Workflow};
use tempfile::TempDir;

use crate::places::Place;
use crate::show::Screen;

/// Enough for one activity with as many memories as it may have.
const FEWEST_INSTANCES: usize = 32;
const MOST_INSTANCES: usize = 6000;

pub fn store() -> Result<Store, Failure> {
    Store::open(Store::usual_folder()?).map(Store::blocking)
}

/// The store for a command's runs. Those on Temporal are mirrored into one that lasts as long as the folder.
pub fn store_for(place: &Place) -> Result<(Store, Option<TempDir>), Failure> {
    let Place::Temporal(_) = place else { return Ok((store()?, None)) };
    let folder = TempDir::with_prefix("sluicegate-")
        .map_err(|error| Failure::of(Code::StoreFailed, "cannot make a temporary folder").because(&error))?;
    Ok((Store::open(folder.path())?.blocking(), Some(folder)))
}

pub fn engine(
    place: &Place,
    screen: &Screen,
    activities: usize,
) -> Result<(Engine, Option<TempDir>), Failure> {
    let builder = match place {
        // It only checks the plan. Secrets are the workers' to have.
        Place::Temporal(_) => builder(screen, 0)
            .instances(MOST_INSTANCES as u32)
            .secrets(|name: &str| Some(format!("[{name}]"))),
        _ => builder(screen, activities),
    };
    let (store, folder) = store_for(place)?;
    let mut engine = Engine::new(builder.build()?, store);
    if let Place::Temporal(cluster) = place {
        engine = engine.with_driver(cluster.driver());
    }
    Ok((engine, folder))
}

/// The component that `reference` names, for a command that sends its file somewhere.
pub async fn fetch_wasm(runtime: &Runtime, reference: &str, folder: &Path) -> Result<Wasm, Failure> {
    match runtime.fetch(reference, folder).await? {
        ActivityCode::Component(wasm) => Ok(wasm),
        ActivityCode::Native(_) => Err(Failure::of(
            Code::NotAnActivity,
            format!("`{reference}` runs in the host, and has no .wasm file"),
        )),
    }
}

/// How many activities a workflow has.
pub fn size(workflow: &Workflow) -> usize {
    workflow.enabled_steps().filter_map(|step| step.pipeline.as_ref()).map(Vec::len).sum()
}

/// A runtime whose pool fits so many activities, since each unused place in it slows the start.
pub fn runtime(screen: &Screen, activities: usize) -> Result<Runtime, Failure> {
    builder(screen, activities).build()
}

pub fn builder(screen: &Screen, activities: usize) -> Builder {
    let instances = activities.saturating_mul(2).saturating_add(FEWEST_INSTANCES).min(MOST_INSTANCES);
    // The usual soft limit is far below what a few busy guests may use. Failing leaves it as it is.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    );
    let (logs, compiles) = (screen.clone(), screen.clone());
    Runtime::builder()
        .with(sluicegate_connectors::add)
        .registry(sluicegate_oci::OciRegistry)
        .instances(instances as u32)
        .secrets(|name: &str| std::env::var(name).ok())
        .on_log(move |line| logs.log(&line))
        .on_compile(move |event| match event {
            Compiling::Began(label) => compiles.spinner(&format!("Compiling {label}, this once")),
            Compiling::Ended(_) => compiles.clear(),
        })
}
