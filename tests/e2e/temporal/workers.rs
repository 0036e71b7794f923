//! What a worker may do, and what it is given.

use serde_json::Value;

use crate::support::cluster::shared_temporal;
use crate::support::{Project, guests};

/// A report without its id and its measurements of time.
fn comparable(report: &mut Value) {
    if let Value::Object(fields) = report {
        fields.retain(|key, _| key != "id" && !key.ends_with("_ms"));
        fields.values_mut().for_each(comparable);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_file_gives_the_same_report_and_output_as_on_one_machine() {
    let plan = "{ serial: [<a|set: v>, { parallel: [{ <=${v}-1> }, <b|on_error: { run: x }>] }, <c>], exceptions: { x: { <=${error.code}> } } }";
    for workflow in [
        plan,
        "pipeline: [{ use: g/upper.wasm }]",
        "pipeline: [{ use: g/fail.wasm, from: { values: [a] }, with: { kind: user } }]",
    ] {
        let [here, there] = [Project::plan(workflow), Project::plan(workflow).on_temporal(shared_temporal())]
            .map(|project| {
                let _worker = project.worker("--allow-write work");
                let mut outcome = project.break_on("b", "user").run("text\n");
                comparable(&mut outcome.report);
                (outcome.code, outcome.stdout, outcome.report)
            });
        assert_eq!(here, there);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_grants_no_more_than_its_ceiling_and_keeps_secrets_out_of_the_history() {
    let project = Project::new().on_temporal(shared_temporal());
    let mut command = project.command("worker --allow-write work --allow-read data --allow-secrets TOKEN");
    command.env("TOKEN", "hunter2-hunter2").env("OTHER", "x");
    let _worker = project.start(command);
    std::os::unix::fs::symlink(project.write("data/a", "").path("g"), project.path("data/link")).unwrap();
    let run = |allow: &str| {
        project
            .write(
                "flow.yaml",
                format!("serial: [{{ pipeline: [{{ use: g/leak_secret.wasm, allow: {allow} }}] }}]"),
            )
            .run("")
    };
    for allow in [
        "{ write: [data] }",
        "{ read: [work/..] }",
        "{ read: [data/link] }",
        "{ secrets: [OTHER] }",
        "{ net: ['https://example.com'] }",
    ] {
        run(allow).fails("user", "not-granted").says("this worker may not grant");
    }
    let report = run("{ secrets: [TOKEN], read: [./data], write: [work/inner] }").exits(2).report;
    assert_eq!(report["steps"]["main.1"]["outputs"]["leak-secret.length"][0], "15");

    let mut show = project.program("temporal");
    show.args([
        "workflow",
        "show",
        "--detailed",
        "--address",
        &format!("127.0.0.1:{}", shared_temporal()),
        "-w",
        report["id"].as_str().unwrap(),
    ]);
    let history = project.start(show).feed("").done().stdout;
    assert!(history.contains("[secret TOKEN]") && !history.contains("hunter2"), "{history}");
    assert_eq!(project.program("grep").args(["-r", "hunter2", "shared"]).status().unwrap().code(), Some(1));
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_in_another_folder_fetches_components_by_digest_and_verifies_them() {
    let project = Project::plan("serial: [<a>]").on_temporal(shared_temporal());
    let blob =
        format!("shared/own/blobs/{}", sluicegate_runtime::Digest::of(&guests::bytes("journal")).hex());
    let _worker = project.write(&blob, guests::bytes("upper")).worker("--folder far --allow-write far/work");
    project.run("").fails("processing", "store-damaged");
    std::fs::remove_file(project.path(&blob)).unwrap();
    project.run("").done();
    assert_eq!((project.noted(), Project::at(project.path("far")).noted()), (String::new(), "a".to_owned()));
}

#[test]
#[cfg_attr(not(feature = "temporal"), ignore = "needs Temporal")]
fn an_absent_temporal_or_store_is_said_clearly() {
    let project = Project::plan("serial: [<a>]");
    project.sluicegate("runs --temporal 127.0.0.1:1").exits(2).says("--store");
    project.sluicegate("runs --temporal 127.0.0.1:1 --store ftp://x").exits(2).says("s3://BUCKET/PREFIX");
    project
        .write("shared/format", "99")
        .sluicegate("runs --temporal 127.0.0.1:1 --store shared")
        .exits(1)
        .says("format 99");
    project
        .sluicegate(&format!(
            "runs --temporal 127.0.0.1:{} --store other",
            crate::support::services::free_port()
        ))
        .exits(75)
        .says("cannot reach Temporal");
}

#[test]
#[ignore = "needs Temporal"]
fn a_wrong_store_namespace_or_queue_does_not_hang_the_command() {
    let project = Project::plan("serial: [<a>]").on_temporal(shared_temporal());
    let _worker = project.worker("--allow-write work");
    project.sluicegate("run flow.yaml --store other").exits(2).says("wrong-store");
    project.sluicegate("run flow.yaml --namespace nope").exits(2).says("temporal-refused");
    let unheard = project.start(project.command("run flow.yaml --task-queue nope"));
    crate::support::wait_until("it is submitted", || project.json("runs")[0]["status"] == "running");
    unheard.signal(rustix::process::Signal::TERM);
    unheard.wait().exits(130).says("No worker has confirmed");
}
