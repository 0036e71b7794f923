//! A pipeline as an activity of a workflow in Temporal's own Python SDK.

use serde_json::{Value, json};

use crate::support::cluster::{python_with_temporal, shared_temporal};
use crate::support::{Project, assert_has, repository};

#[test]
#[ignore = "needs Temporal and Python"]
fn the_python_sample_calls_a_pipeline_and_only_temporary_errors_are_retried() {
    let python = python_with_temporal();
    let project = Project::example("temporal").on_temporal(shared_temporal());
    project.write(
        "fail.yaml",
        "{ variables: { kind: null }, pipeline: [{ use: g/fail.wasm, with: { kind: '${kind}' } }] }",
    );
    project
        .write("bytes.yaml", "pipeline: [{ use: notification, with: { message: m } }]")
        .write("flood.yaml", "pipeline: [{ use: g/count.wasm }]");
    ["orders", "fail", "bytes", "flood"]
        .iter()
        .for_each(|name| drop(project.sluicegate(&format!("deploy {name}.yaml")).done()));
    let _worker = project.worker("");
    let run = |script: std::path::PathBuf, input: &str| {
        let mut command = project.program(python.to_str().unwrap());
        command
            .arg(script)
            .env("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", shared_temporal()))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        project.start(command).feed(input).done().stdout
    };
    assert_eq!(
        run(project.path("paid_orders.py"), "id,status\n1,paid\n2,open\n3,paid\n"),
        "2 orders are paid\n"
    );
    assert_has(run(project.path("paid_orders.py"), "id,status\n1,paid,extra\n"), "refused (");

    let fail = |kind| json!({ "workflow": "fail", "variables": { "kind": kind } });
    let others = [
        json!({ "workflow": "bytes", "input_base64": "/wA=" }),
        json!({ "workflow": "flood" }),
        json!({ "workflow": "none" }),
        json!("nonsense"),
    ];
    let calls = Value::from_iter(["user", "processing", "temporary"].map(fail).into_iter().chain(others));
    let answers: Value =
        serde_json::from_str(&run(repository().join("tests/e2e/temporal/calls.py"), &calls.to_string()))
            .unwrap();
    let refused = |code| json!(["user", code, "NON_RETRYABLE_FAILURE"]);
    let expected = json!([
        refused("bad-row"),
        ["processing", "broken", "NON_RETRYABLE_FAILURE"],
        ["temporary", "busy", "MAXIMUM_ATTEMPTS_REACHED"],
        "/wA=",
        refused("output-too-large"),
        refused("unknown-workflow"),
        refused("invalid-arguments"),
    ]);
    assert_eq!(answers, expected);
}
