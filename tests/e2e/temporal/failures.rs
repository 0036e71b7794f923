//! Losing workers, Temporal and the command that started a run.

use rustix::process::Signal;
use serde_json::json;

use crate::support::cluster::shared_temporal;
use crate::support::services::free_port;
use crate::support::{Project, wait_until};

/// How many attempts of a run the Temporal at `port` has given up on.
fn lost_attempts(project: &Project, port: u16, run: &str) -> usize {
    let mut show = project.program("temporal");
    show.args(["workflow", "show", "--output", "json", "--address", &format!("127.0.0.1:{port}"), "-w", run]);
    project.start(show).feed("").done().stdout.matches("EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT").count()
}

#[test]
#[ignore = "needs Temporal, SeaweedFS and curl"]
fn a_plan_outlives_a_worker_and_a_restart_of_temporal_and_repeats_no_finished_step() {
    let port = free_port();
    let plan = "serial:
      - { name: keep, pipeline: [{ use: store-put, from: input, with: { key: data } }] }
      - <a>
      - <b>
      - <c>
      - { name: fetch, pipeline: [{ use: store-get, with: { key: data } }, { use: write-file, with: { path: work/copy }, allow: { write: [work] } }] }";
    let (project, s3) = Project::plan(plan).on_temporal(port).with_s3();
    let (temporal, input) = (project.temporal(port, &[]), "a line of a large input\n".repeat(1_000_000));
    // The one that is to be killed is alone until it has the step.
    let (doomed, mut run) = (project.worker("--allow-write work"), project.hold("b").hold("c").start_flow());
    run.send(&input);
    drop(run.child.stdin.take());
    project.await_note("b", 1);
    let others = [(); 2].map(|()| project.worker("--allow-write work"));
    drop(doomed);
    project.await_note("b", 2);
    let notes = project.notes();
    assert_eq!([notes[1].attempt, notes[2].attempt], [1, 2]);
    assert_eq!(notes[1].idempotency_key, notes[2].idempotency_key);

    // This step ends while Temporal is away, and its worker leaves a receipt.
    project.mend("b").await_note("c", 1);
    let id = project.latest_run();
    let losses_before = lost_attempts(&project, port, &id);
    drop(temporal);
    project.mend("c");
    wait_until("`c` has a receipt", || s3.read_all("/receipts/").contains("saying c"));

    // The workers are frozen until Temporal takes the step for lost, as it does after a long outage.
    for worker in &others {
        worker.signal(Signal::STOP);
    }
    let _temporal = project.temporal(port, &[]);
    wait_until("Temporal gives up on `c`", || lost_attempts(&project, port, &id) > losses_before);
    for worker in &others {
        worker.signal(Signal::CONT);
    }
    run.wait().done().steps("a:done b:done c:done fetch:done");
    assert_eq!(project.noted(), "a b b c");
    assert!(project.read("work/copy") == input);
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_goes_on_without_its_command_and_waits_for_a_worker() {
    let project = Project::plan("serial: [<a>, <b>]").on_temporal(shared_temporal());
    let (first, run) = (project.worker("--allow-write work --drain 100ms"), project.hold("a").start_flow());
    project.await_note("a", 1);
    drop(run);
    first.signal(Signal::TERM);
    first.wait().done();
    assert_eq!(project.json("runs")[0]["status"], "running");
    project.restart("").fails("user", "still-running");
    let _second = project.mend("a").worker("--allow-write work");
    wait_until("it ends", || project.json("runs")[0]["status"] == "done");
    assert_eq!(project.noted(), "a a b");
}

#[test]
#[ignore = "needs Temporal"]
fn cancelling_the_workflow_stops_the_run_and_terminating_it_interrupts_it() {
    for (how, code, status) in [("cancel", 130, "stopped"), ("terminate", 75, "interrupted")] {
        let project = Project::plan("serial: [<a>, <b>]").on_temporal(shared_temporal());
        let (_worker, run) = (project.worker("--allow-write work"), project.hold("b").start_flow());
        project.await_note("b", 1);
        let mut command = project.program("temporal");
        command.args([
            "workflow",
            how,
            "--address",
            &format!("127.0.0.1:{}", shared_temporal()),
            "-w",
            &project.latest_run(),
        ]);
        project.start(command).feed("").done();
        run.wait().exits(code);
        assert_eq!(project.json("runs")[0]["status"], json!(status));
        project.mend("b").restart("").done();
        assert_eq!(project.noted(), "a b b", "{how}");
    }
}
