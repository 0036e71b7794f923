//! Runs a stranger's workflows under a ceiling on grants, and within quotas.
//!
//! `cargo run -p sluicegate-runtime --example tenant`

use std::sync::Arc;
use std::time::Duration;

use sluicegate_runtime::{Code, Failure, Policy, Runtime, Size, Span, Variables, Workflow};

async fn call(tenant: &Runtime, workflow: &str, input: &str) -> Result<Vec<u8>, Failure> {
    tenant.pipeline(Workflow::parse(workflow)?, &Variables::new()).await?.call(input).await
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    // One runtime serves the process. Each tenant gets a view of it, and a fair share of the processors.
    let runtime = Runtime::new()?;
    let policy = Policy {
        memory: Some(Size::mib(32)),
        run_time: Some(Span(Duration::from_secs(30))),
        ..Policy::default()
    };
    let no_secrets = Arc::new(|_: &str| None);
    let tenant = runtime.confined(policy, no_secrets);

    let head = "pipeline: [{ use: head, with: { count: 1 } }]";
    assert_eq!(call(&tenant, head, "first\nsecond\n").await?, b"first\n");

    // A workflow cannot grant what the policy does not.
    let reads = "pipeline: [{ use: read-file, with: { path: notes.txt }, allow: { read: [.] } }]";
    let refusal = call(&tenant, reads, "").await.expect_err("the policy grants no folder");
    assert_eq!(refusal.code, Code::NotGranted);
    println!("{refusal}");

    // Its guests and pipes together get no more memory than the policy says.
    tenant.set_policy(Policy { memory: Some(Size(64 << 10)), ..Policy::default() });
    let refusal = call(&tenant, head, "first\n").await.expect_err("no guest is that small");
    assert_eq!(refusal.code, Code::MemoryQuota);
    println!("{refusal}");

    println!("{:?}", tenant.meter().usage());
    Ok(())
}
