//! Whose fault a failure was, and what becomes of the activities around it.

use serde_json::json;

use crate::support::wait::{with_enough_time, within_a_few_tries};
use crate::support::{Project, assert_has, numbers, run};

#[test]
fn a_guests_error_reaches_the_report_whole() {
    for (kind, code) in [("user", "bad-row"), ("processing", "broken"), ("temporary", "busy")] {
        let outcome = run(&format!("pipeline: [{{ use: g/fail.wasm, with: {{ kind: {kind} }} }}]"), "")
            .fails(kind, code);
        let error = &outcome.report["error"];
        assert_eq!(error["message"], "row 7 is bad");
        assert_eq!(error["causes"], json!(["invalid digit found in string"]));
        assert_eq!(error["details"], json!({ "line": 7 }));
        assert_eq!(error["activity"], "fail");
        assert_eq!(error["retry_after_ms"].as_u64(), (kind == "temporary").then_some(1500));
        assert_eq!(outcome.report["activities"]["fail"]["error"]["code"], code);
    }
}

#[test]
fn a_panic_shows_its_own_message_and_its_neighbours_are_terminated() {
    let project = Project::with(
        "pipeline:
          - { use: read-file, with: { path: data/big }, allow: { read: [data] } }
          - use: g/panic.wasm
          - { use: notification, with: { notify: complete, message: never } }",
    );
    let outcome = project.write("data/big", numbers(0..500_000)).run("").fails("processing", "trap");
    assert_has(outcome.message(), r#"cannot digest Some("0")"#);
    assert_has(outcome.message(), "panic.rs:");
    assert_has(outcome.report["error"]["details"]["backtrace"].to_string(), "panic");
    assert!(
        outcome.stderr.find("processing error in panic [trap]") < outcome.stderr.find("terminated by panic")
    );
    outcome
        .activity("read-file", "terminated by panic")
        .activity("panic", "failed")
        .activity("notification", "terminated by panic")
        .output("notification.notification_output", json!([]));
}

#[test]
fn an_exhausted_stack_is_told_from_other_traps() {
    for big_frames in [false, true] {
        run(&format!("pipeline: [{{ use: g/recurse.wasm, with: {{ big_frames: {big_frames} }} }}]"), "")
            .fails("processing", "stack-overflow");
    }
}

#[test]
fn the_memory_limit_is_named_with_the_key_that_raises_it() {
    run("pipeline: [{ use: g/hoard_memory.wasm }]", "")
        .fails("processing", "out-of-memory")
        .says("256 MiB")
        .says("`memory`");
    run("pipeline: [{ use: g/hoard_memory.wasm, with: { mib: 20 }, memory: 16MiB }]", "").says("16 MiB");
    let outcome =
        run("pipeline: [{ use: g/hoard_memory.wasm, with: { mib: 300 }, memory: 1GiB }]", "").done();
    assert!(outcome.report["activities"]["hoard-memory"]["peak_memory_bytes"].as_u64() > Some(300 << 20));
}

#[test]
fn a_timeout_covers_running_sleeping_and_waiting_on_a_pipe() {
    for guest in ["spin", "sleep", "copy_text"] {
        let project =
            Project::with(&format!("pipeline: [{{ use: g/{guest}.wasm, name: it, timeout: 50ms }}]"));
        project.start_flow().wait().fails("processing", "timeout").says("50ms").activity("it", "failed");
    }
}

#[test]
fn a_timeout_does_not_cover_compiling_and_zero_means_none() {
    let project = Project::with("pipeline: [{ use: g/sleep.wasm, with: { ms: 30 }, timeout: 0 }]");
    project.run("").done();

    // Compiling always takes longer than this limit. Running takes a small part of it, unless the machine
    // is busy just then, and so a run that times out is tried again.
    let outcome = within_a_few_tries("a run with a cold cache ends in time", || {
        let project = Project::with("pipeline: [{ use: g/whoami.wasm, timeout: 150ms }]");
        let mut cold = project.command("run flow.yaml --report report.json");
        cold.env("SLUICEGATE_CACHE_DIR", project.path("cold"));
        let outcome = project.start(cold).feed("");
        (outcome.report["error"]["code"] != "timeout").then_some(outcome)
    });
    outcome.done();
}

#[test]
fn a_cpu_limit_counts_only_running() {
    run("pipeline: [{ use: g/spin.wasm, cpu: 40ms }]", "").fails("processing", "cpu-limit").says("40ms");
    let outcome = with_enough_time("sleeping is not counted", |limit_ms| {
        let sleep_ms = 3 * limit_ms;
        let workflow =
            format!("pipeline: [{{ use: g/sleep.wasm, with: {{ ms: {sleep_ms} }}, cpu: {limit_ms}ms }}]");
        let outcome = run(&workflow, "");
        (outcome.report["error"]["code"] != "cpu-limit").then_some(outcome)
    });
    outcome.done();
}

#[test]
fn exit_and_an_unprompted_termination_have_codes_of_their_own() {
    run("pipeline: [{ use: g/exit.wasm }]", "").fails("processing", "exit").says("status 1");
    run("pipeline: [{ use: g/unprompted.wasm }]", "").fails("processing", "unprompted-termination");
}

#[test]
fn an_activity_that_was_told_is_terminated_however_it_ends() {
    for how in ["succeed", "trap", "spin", "fail"] {
        let project = Project::with(&format!(
            "pipeline:
              - {{ use: g/stubborn.wasm, with: {{ how: {how} }} }}
              - {{ use: g/fail.wasm, with: {{ kind: user, after: 1 }} }}"
        ));
        let outcome = project.start_flow().wait().fails("user", "bad-row");
        assert!(outcome.report["activities"]["raw"].get("error").is_none());
        outcome.activity("raw", "terminated by fail").says("every later call was terminated");
    }
}

#[test]
fn one_that_had_finished_stays_done_and_one_that_never_looks_is_interrupted() {
    // `fail` asks for one line more than there is, and so goes on only when `count` has finished.
    run(
        "pipeline:
          - { use: g/count.wasm, with: { to: 1 } }
          - { use: g/fail.wasm, with: { kind: user, after: 2 } }
          - use: g/spin.wasm
          - { use: g/sleep.wasm, name: asleep }",
        "",
    )
    .fails("user", "bad-row")
    .activity("count", "done")
    .activity("spin", "terminated by fail")
    .activity("asleep", "terminated by fail");
}

#[test]
fn one_that_fails_before_being_told_keeps_its_own_error() {
    // Neither ends by itself, and neither looks at a pipe. On a busy machine the second can miss the grace
    // period, and such a run shows nothing.
    let outcome = within_a_few_tries("the second fails within the grace period of the first", || {
        let outcome = run(
            "pipeline:
              - { use: g/sleep.wasm, name: first, timeout: 200ms }
              - { use: g/sleep.wasm, name: second, timeout: 400ms, from: [] }",
            "",
        );
        let is_in_time = outcome.report["activities"]["second"]["status"] != "terminated";
        is_in_time.then_some(outcome)
    });
    assert_eq!(outcome.report["error"]["activity"], "first");
    outcome.activity("second", "failed").says("in second [timeout]");
}

#[test]
fn a_pipelines_timeout_terminates_its_activities() {
    run("timeout: 50ms\npipeline: [{ use: g/count.wasm, with: { to: 1, linger: true } }, { use: g/copy_text.wasm }]", "")
        .fails("processing", "timeout")
        .activity("count", "terminated by timeout")
        .activity("copy-text", "terminated by timeout");
}

#[test]
fn what_was_written_before_a_failure_still_comes_out() {
    run("pipeline: [{ use: g/fail.wasm, with: { kind: user, after: 2 } }]", "a\nb\nc\n")
        .exits(2)
        .prints("a\nb\n");
}
