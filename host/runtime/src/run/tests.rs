//! Loading, wiring and running whole pipelines, with a native activity so that nothing is compiled.

use std::io;

use futures_util::{FutureExt, stream};
use serde_json::json;
use tokio_util::io::StreamReader;

use super::*;
use crate::native::{BatchBuilder, Context, Error, NativeActivity, async_trait};
use crate::{
    Arity, Code, Content, Description, Failure, Policy, Port, RunStatus, Runtime, Variables, Workflow,
};

/// Copies each of its inputs in turn.
struct Cat;

#[async_trait]
impl NativeActivity for Cat {
    fn name(&self) -> &str {
        "cat"
    }

    fn describe(&self) -> Description {
        Description::new("cat", "1", "")
            .with_input(Port::new("input", Content::Any, "").with_arity(Arity::Many))
            .with_output(Port::new("output", Content::Any, ""))
    }

    async fn run(&self, _: &str, context: &Context) -> Result<(), Error> {
        let mut output = context.output("output")?;
        for input in context.inputs("input") {
            while let Some(batch) = input.read().await? {
                let mut copied = BatchBuilder::default();
                for item in batch.items() {
                    copied.push(item);
                }
                output.write(copied).await?;
            }
        }
        Ok(())
    }
}

fn runtime() -> Runtime {
    Runtime::builder().instances(1).cache(None).native(Cat).build().unwrap()
}

async fn load_in(runtime: &Runtime, activities: &str) -> Result<Pipeline, Failure> {
    runtime.pipeline(Workflow::parse(&format!("pipeline: [{activities}]"))?, &Variables::new()).await
}

async fn load(activities: &str) -> Pipeline {
    load_in(&runtime(), activities).await.unwrap()
}

async fn refusal(activities: &str) -> Failure {
    load_in(&runtime(), activities).await.err().unwrap()
}

#[tokio::test]
async fn an_activity_reads_the_one_before_it_and_the_first_reads_the_input() {
    let pipeline = load("{ use: cat, name: a }, { use: cat, name: b }").await;
    assert!(pipeline.reads_input());
    assert_eq!(pipeline.pipes().collect::<Vec<_>>(), [["a", "output", "b", "input"]]);
    assert_eq!(pipeline.call(b"\xff").await.unwrap(), b"\xff");
}

#[tokio::test]
async fn the_first_literal_decides_the_content_of_a_port_that_takes_any() {
    let pipeline = load("{ use: cat, from: [{ values: [1] }, { values: [a] }] }").await;
    assert!(!pipeline.reads_input());
    assert_eq!(pipeline.output_value(&pipeline.run().await), json!([1, "a"]));
}

#[tokio::test]
async fn an_output_that_nothing_reads_goes_into_the_report() {
    let pipeline = load("{ use: cat, name: a, from: { values: [x] } }, { use: cat, from: input }").await;
    let report = pipeline.run().output(tokio::io::sink()).await;
    assert_eq!(report.outputs.keys().collect::<Vec<_>>(), ["a.output"]);
}

#[tokio::test]
async fn wiring_that_cannot_work_is_refused_with_its_reason() {
    let cycle = refusal("{ use: cat, name: a, from: b }, { use: cat, name: b }").await;
    assert_eq!(cycle.message, "the pipes form a cycle: a → b → a");
    assert_eq!(refusal("{ use: cat }, { use: cat }").await.code, Code::DuplicateName);
    assert_eq!(refusal("{ use: cat, from: dog }").await.code, Code::UnknownActivity);
    assert_eq!(refusal("{ use: cat }, { use: cat, name: b, from: cat.out }").await.code, Code::UnknownPort);
    let two_pipes = "{ use: store-put, with: { key: k }, from: [input, input] }";
    assert_eq!(refusal(two_pipes).await.code, Code::TooManyPipes);
}

#[tokio::test]
async fn reading_two_routes_one_after_the_other_does_not_hang() {
    let pipeline = load("{ use: cat, from: [input, input] }").await;
    assert_eq!(pipeline.call(vec![0; 2 << 20]).await.unwrap().len(), 4 << 20);
}

#[tokio::test]
async fn each_run_gets_its_own_id_as_a_variable() {
    let pipeline = load("{ use: cat, from: { values: ['${run.id}'] } }").await;
    assert!(!pipeline.is_complete());
    assert_eq!(pipeline.output_value(&pipeline.run().id("seven").await), json!("seven"));
}

#[tokio::test]
async fn a_stop_ends_a_run_that_is_waiting_for_input() {
    let pipeline = load("{ use: cat }").await;
    let control = Control::new();
    let endless = StreamReader::new(stream::pending::<io::Result<&[u8]>>());
    let mut run = pipeline.run().input(endless).control(&control).into_future();
    assert!(run.as_mut().now_or_never().is_none());
    assert_eq!(control.report().unwrap().status, RunStatus::Running);

    control.stop_because("sibling");
    let report = run.await;
    assert_eq!(report.status, RunStatus::Stopped);
    assert_eq!(report.activities["cat"].caused_by.as_deref(), Some("sibling"));
}

#[tokio::test]
async fn a_policy_that_changes_holds_for_a_pipeline_that_is_loaded_already() {
    let grants = serde_json::from_value(json!({ "net": ["https://api.test"] })).unwrap();
    let tenant = runtime().confined(Policy { grants, ..Policy::default() }, Arc::new(|_: &str| None));
    let pipeline = load_in(&tenant, "{ use: cat, allow: { net: ['https://api.test'] } }").await.unwrap();
    pipeline.call("abc").await.unwrap();
    assert_eq!(tenant.meter().usage().bytes_out, 3);

    tenant.set_policy(Policy::default());
    assert_eq!(pipeline.call("abc").await.unwrap_err().code, Code::NotGranted);
}
