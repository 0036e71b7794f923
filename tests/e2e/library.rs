//! The runtime as an embedder uses it.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use serde_json::Value;
use sluicegate_runtime::{ActivityStatus, Control, ErrorKind, RunStatus};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::PATIENCE;
use crate::support::wait::POLL;
use crate::support::{Project, runtime};

#[tokio::test]
async fn one_pipeline_runs_many_times_at_once_each_in_a_fresh_sandbox() {
    let (project, runtime) = (Project::new(), runtime().build().unwrap());
    let upper = runtime.load(project.path("g/upper.wasm")).await.unwrap();
    let outputs = join_all((0..300).map(|n| upper.call(format!("run {n}")))).await;
    for (n, output) in outputs.into_iter().enumerate() {
        assert_eq!(output.unwrap(), format!("RUN {n}\n").as_bytes());
    }
    let whoami = project.load(&runtime, "pipeline: [{ use: g/whoami.wasm }]").await;
    let ask = async || serde_json::from_slice::<Value>(&whoami.call("").await.unwrap()).unwrap();
    let (first, second) = (ask().await, ask().await);
    assert_eq!((&first["runs"], &second["runs"]), (&1.into(), &1.into()));
    assert_ne!(first["key"], second["key"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_go_in_and_out_while_the_run_is_watched() {
    let upper = runtime().build().unwrap().load(Project::new().path("g/upper.wasm")).await.unwrap();
    let ((mut to_run, input), (output, from_run), control) =
        (tokio::io::duplex(64), tokio::io::duplex(64), Control::new());
    let run = upper.run().input(BufReader::new(input)).output(output).control(&control);
    let converse = async {
        to_run.write_all(b"ping\n").await.unwrap();
        assert_eq!(BufReader::new(from_run).lines().next_line().await.unwrap().unwrap(), "PING");
        let live = control.report().unwrap();
        assert_eq!((live.status, live.activities["upper"].blocks_in), (RunStatus::Running, 1));
        control.stop();
    };
    let (report, ()) = tokio::join!(run, converse);
    assert_eq!(
        (report.status, report.activities["upper"].status),
        (RunStatus::Stopped, ActivityStatus::Terminated)
    );
}

#[tokio::test]
async fn without_a_writer_the_output_is_in_the_report_and_a_failure_is_typed() {
    let (project, runtime) = (Project::new(), runtime().build().unwrap());
    let upper = project.load(&runtime, "pipeline: [{ use: g/upper.wasm }]").await;
    assert_eq!(
        upper.run().input(&b"a\nb"[..]).await.outputs["upper.output"].parse::<String>().unwrap(),
        ["A", "B"]
    );
    let failure = upper.call(b"\xff").await.unwrap_err();
    assert_eq!((failure.kind, failure.code.as_str()), (ErrorKind::User, "invalid-utf8"));
}

#[tokio::test]
async fn a_run_that_is_dropped_cleans_up_and_gives_its_instances_back() {
    let (project, runtime) = (Project::new(), runtime().instances(2).build().unwrap());
    let endless = "pipeline:
      - { use: g/count.wasm, with: { to: 1, linger: true } }
      - { use: write-file, with: { path: out/file }, allow: { write: [out] } }";
    let endless = project.load(&runtime, endless).await;
    let has_begun_to_write = async {
        while project.list("out").is_empty() {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::select! {
        report = endless.run().into_future() => panic!("it ended by itself: {:?}", report.error),
        waited = tokio::time::timeout(PATIENCE, has_begun_to_write) => waited.expect("it writes a draft"),
    }
    let pair = project.load(&runtime, "pipeline: [{ use: g/upper.wasm }, { use: g/copy_text.wasm }]").await;
    assert_eq!(pair.call("a").await.unwrap(), b"A\n");
    assert_eq!(project.list("out"), [""; 0]);
}

#[tokio::test]
async fn logs_reach_the_embedder() {
    let (project, lines) = (Project::new(), Arc::new(Mutex::new(Vec::new())));
    let deal = project.load(&runtime().build().unwrap(), "pipeline: [{ use: g/deal.wasm }]").await;
    let seen = lines.clone();
    deal.run()
        .on_log(move |line| seen.lock().unwrap().push((line.activity, line.message)))
        .await
        .into_result()
        .map(drop)
        .unwrap();
    assert_eq!(*lines.lock().unwrap(), [("deal".to_owned(), "closed: false false".to_owned())]);
}
