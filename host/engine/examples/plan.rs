//! Runs a plan that fails, and restarts it without repeating the step that had finished.
//!
//! `cargo run -p sluicegate-engine --example plan`

use sluicegate_engine::{Engine, RestartOptions, Store};
use sluicegate_runtime::{RunStatus, Runtime, Variables, Workflow};

const PLAN: &str = "
serial:
  - name: announce
    pipeline:
      - { use: write-file, from: { values: [begun] }, with: { path: out/status.txt }, allow: { write: [out] } }
  - name: load
    pipeline:
      - { use: read-file, with: { path: orders.txt }, allow: { read: [.] } }
      - { use: write-file, with: { path: out/orders.txt }, allow: { write: [out] } }
";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let plan = folder.path().join("plan.yaml");
    std::fs::write(&plan, PLAN)?;
    let engine = Engine::new(Runtime::new()?, Store::open(folder.path().join("data"))?);

    // The run is on disk once `start` returns, and makes progress while it is driven.
    let run = engine.start(Workflow::read(&plan)?, Variables::new(), tokio::io::empty()).await?;
    let report = run.drive().await;
    assert_eq!(report.status, RunStatus::Failed);
    if let Some(error) = &report.error {
        println!("the step {:?} failed: {error}", error.step);
    }

    std::fs::write(folder.path().join("orders.txt"), "1 sluice\n")?;
    let report = engine.restart(&report.id, RestartOptions::default()).await?.drive().await.into_result()?;
    assert_eq!(report.steps["announce"].attempts, 1);
    for (name, step) in &report.steps {
        println!("{name}: {:?} after {} attempts", step.status, step.attempts);
    }
    Ok(())
}
