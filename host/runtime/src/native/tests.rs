//! Pipelines of native activities alone, which need no component to be compiled.

use serde::Deserialize;

use super::*;
use crate::{ActivityCode, ActivityStatus, Content, ErrorKind, Pipeline, Port, Runtime, Variables, Workflow};

/// Copies text, and then does what its configuration says.
struct Copy;

#[derive(Deserialize)]
struct Config {
    then: Option<String>,
}

#[async_trait]
impl NativeActivity for Copy {
    fn name(&self) -> &str {
        "copy"
    }

    fn describe(&self) -> Description {
        Description::new("copy", "1", "Copies text.")
            .with_input(Port::new("input", Content::Text, ""))
            .with_output(Port::new("output", Content::Text, ""))
            .with_config_schema(serde_json::json!({ "type": "object" }))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        parse_config::<Config>(config).map(|_| Grants::default())
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let input = context.input("input")?;
        let mut output = context.output("output")?;
        while let Some(batch) = input.read().await? {
            let mut copied = BatchBuilder::default();
            for item in batch.items() {
                copied.push(item);
            }
            output.write(copied).await?;
        }
        match parse_config::<Config>(config)?.then.as_deref() {
            Some("fail") => Err(Failure::user("bad-row", "no").into()),
            Some("hang") => std::future::pending().await,
            Some("panic") => panic!("on purpose"),
            Some("write-bytes") => output.write_block(b"\xff").await,
            Some("write-list") => {
                let mut list = BatchBuilder::default();
                for item in [Item::ListBegin(Some("a")), Item::Block(b"inside"), Item::ListEnd] {
                    list.push(item);
                }
                output.write(list).await
            }
            Some(port) => context.output(port)?.finish().await,
            None => Ok(()),
        }
    }
}

fn runtime() -> Runtime {
    Runtime::builder().instances(1).cache(None).native(Copy).build().unwrap()
}

async fn load(activities: &str) -> Result<Pipeline, Failure> {
    runtime().pipeline(Workflow::parse(&format!("pipeline: [{activities}]"))?, &Variables::new()).await
}

async fn failure_of(activities: &str) -> Failure {
    load(activities).await.unwrap().call("a").await.unwrap_err()
}

#[tokio::test]
async fn returning_completes_the_output() {
    let pipeline = load("{ use: copy }, { use: copy, name: second }").await.unwrap();
    assert_eq!(pipeline.call("a\r\nb").await.unwrap(), b"a\nb\n");
}

#[tokio::test]
async fn lists_pass_through_in_place() {
    let pipeline = load("{ use: copy, with: { then: write-list } }, { use: copy, name: second }").await;
    let report = pipeline.unwrap().run().input(&b"before"[..]).await;
    assert_eq!(report.outputs["second.output"].as_json(), r#"["before",["inside"]]"#);
}

#[tokio::test]
async fn a_failure_keeps_its_code_and_terminates_the_reader() {
    let pipeline = load("{ use: copy, with: { then: fail } }, { use: copy, name: second }").await;
    let report = pipeline.unwrap().run().await;
    let error = report.error.unwrap();
    assert_eq!((error.kind, error.code.as_str()), (ErrorKind::User, "bad-row"));
    assert_eq!(report.activities["second"].status, ActivityStatus::Terminated);
}

#[tokio::test]
async fn it_is_held_to_the_rules_of_any_activity() {
    assert_eq!(failure_of("{ use: copy, with: { then: hang }, timeout: 1ms }").await.code, Code::Timeout);
    assert_eq!(failure_of("{ use: copy, with: { then: write-bytes } }").await.code, Code::InvalidBatch);
    assert_eq!(failure_of("{ use: copy, with: { then: elsewhere } }").await.code, Code::PipeMisused);
    assert_eq!(failure_of("{ use: copy, with: { then: panic } }").await.code, Code::InternalError);
}

#[tokio::test]
async fn a_configuration_that_it_refuses_is_refused_before_the_run() {
    let refusal = load("{ use: copy, with: { then: [] } }").await.err().unwrap();
    assert_eq!(refusal.code, Code::InvalidConfig);
}

#[tokio::test]
async fn a_file_with_the_text_of_its_placeholder_is_no_activity() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.wasm");
    std::fs::write(&path, Native::new(Copy).placeholder()).unwrap();
    assert_eq!(runtime().load(&path).await.err().unwrap().code, Code::NotAnActivity);
}

#[test]
fn a_recorded_run_finds_it_by_the_digest_that_it_stored() {
    let found = runtime().native_by_digest(Digest::of(b"sluicegate connector store-put"));
    assert!(matches!(found, Some(ActivityCode::Native(native)) if native.name() == "store-put"));
    assert!(runtime().native_by_digest(Digest::of(b"sluicegate connector sql-load")).is_none());
}
