//! An agent's life, and what becomes of entries that fail.

use rustix::process::Signal;
use serde_json::json;

use crate::support::wait::with_enough_time;
use crate::support::{Outcome, Project, assert_has};

fn agent(more: &str, items: &str) -> Project {
    let project = Project::agent("feed.atom", more);
    project.publish(items);
    project
}

#[test]
fn entries_and_tombstones_come_oldest_first_between_start_and_stop_and_only_once() {
    let project = agent("", "-a@3 b1@2 a1@1");
    project.once().done();
    assert_eq!(project.noted(), "start a1 b1 -a stop");
    assert_eq!(project.delivered(), "");
    assert_eq!(project.publish("a2@4 -a@3 b1@2").delivered(), "a2");
}

#[test]
fn failures_to_start_and_to_stop_are_reported_as_what_they_are() {
    for (kind, case, code) in
        [("state", "illegal-state", 1), ("user", "illegal-argument", 2), ("other", "other", 1)]
    {
        let project = agent("", "a1@1");
        project.break_on("start", kind).once().exits(code).says(&format!("start-service failed with {case}"));
        assert_eq!(project.noted(), "start");
        project
            .mend("start")
            .break_on("stop", kind)
            .once()
            .exits(code)
            .says(&format!("stop-service failed with {case}"));
        assert_eq!(project.noted(), "start a1 stop");
    }
}

#[test]
fn a_permanent_failure_is_kept_with_its_xml_until_it_is_retried() {
    let project = agent("", "b1@2 a1@1");
    assert_eq!(project.break_on("a1", "user").delivered(), "a1 b1");
    assert_eq!(project.mend("a1").delivered(), "");
    let status = project.json("agent status agent.yaml");
    assert_eq!(
        [&status["position"], &status["waiting"], &status["failed"][0]["error"]["code"]],
        [&json!("b"), &json!(0), &json!("bad")]
    );
    assert_has(project.sluicegate("agent status").done().stdout, "<title>a1</title>");
    project.sluicegate("agent retry agent.yaml b").exits(2);
    project.sluicegate("agent retry agent.yaml").done();
    assert_eq!(project.delivered(), "a1");
    assert_eq!(project.json("agent status agent.yaml")["failed"], json!([]));
}

#[test]
fn a_temporary_failure_is_parked_and_resubmitted_after_the_feed_with_the_same_key() {
    let project = agent("backoff: 0", "b1@2 a1@1");
    assert_eq!(project.break_on("a1", "temporary").delivered(), "a1 b1");
    assert_eq!(project.json("agent status agent.yaml")["parked"][0]["attempts"], 1);
    assert_eq!(project.mend("a1").publish("c1@3 b1@2 a1@1").delivered(), "c1 a1");
    let tries: Vec<_> = project.notes().into_iter().filter(|note| note.what == "a1").collect();
    assert_eq!(tries[1].attempt, 2);
    assert_eq!(tries[1].idempotency_key, tries[0].idempotency_key);

    let patient = agent("backoff: 1h", "a1@1");
    patient.break_on("a1", "temporary").delivered();
    assert_eq!(patient.delivered(), "");
}

#[test]
fn a_daemon_resubmits_between_polls_and_only_one_drives_an_agent() {
    let project = agent("poll: 1h, backoff: 10ms, max_backoff: 20ms", "a1@1");
    let running = project.break_on("a1", "temporary").start(project.command("agent run agent.yaml"));
    project.await_note("a1", 12);
    project.once().exits(75).says("already driving");
    assert_eq!(project.json("agent status agent.yaml")["running"], true);
    running.signal(Signal::TERM);
    running.wait().exits(130);
    assert!(project.noted().ends_with("a1 stop"));
}

#[test]
fn a_stale_change_never_lands_after_a_newer_one_even_by_retry() {
    let project = agent("backoff: 0", "b1@1 a1@1");
    project.break_on("a1", "temporary").break_on("b1", "user").delivered();
    project.sluicegate("agent retry").done();
    assert_eq!(project.mend("a1").mend("b1").publish("-b@3 a2@2 b1@1 a1@1").delivered(), "a2 -b");
    project.sluicegate("agent retry").done();
    assert_eq!(project.publish("b2@2 a3@0").delivered(), "");
}

#[test]
fn a_fatal_error_stops_the_daemon_with_its_entry_first_in_line() {
    const FEED: &str = "c1@3 b1@2 a1@1";
    let check = |project: &Project, outcome: Outcome, calls: &str, code: &str| {
        outcome.exits(1).says(code).says("agent skip");
        assert_eq!(project.noted(), calls);
        let status = project.json("agent status agent.yaml");
        assert_eq!((&status["blocked"]["id"], &status["waiting"]), (&json!("b"), &json!(2)));
        assert!(status["lag_seconds"].as_u64() > Some(0));
        assert_eq!(project.mend("b1").delivered(), "b1 c1");
    };
    for (kind, calls, code) in [("other", "start a1 b1 stop", "broken"), ("trap", "start a1 b1", "trap")] {
        let project = agent("", FEED);
        check(&project, project.break_on("b1", kind).once(), calls, code);
    }

    let (project, outcome) = with_enough_time("`b1` is reached", |limit_ms| {
        let timeout = format!("timeout: {limit_ms}ms");
        let project = agent(&timeout, FEED);
        let outcome = project.break_on("b1", "spin").once();
        // The calls that follow end by themselves, and must not race the limit.
        project.write("agent.yaml", project.read("agent.yaml").replace(&timeout, ""));
        (project.times_noted("b1") > 0).then_some((project, outcome))
    });
    check(&project, outcome, "start a1 b1", "timeout");
}

#[test]
fn the_entry_that_stopped_the_daemon_can_be_skipped_and_retried_later() {
    let project = agent("", "b1@2 a1@1");
    project.break_on("a1", "trap").once().exits(1);
    project.sluicegate("agent skip agent.yaml").done();
    project.sluicegate("agent skip agent.yaml").exits(2);
    assert_eq!(project.delivered(), "b1");
    project.mend("a1").sluicegate("agent retry agent.yaml a").done();
    assert_eq!(project.delivered(), "a1");
}

#[test]
fn a_clean_stop_lets_the_call_finish_and_repeats_nothing() {
    let project = agent("", "c1@3 b1@2 a1@1");
    let running = project.hold("b1").start(project.command("agent run agent.yaml"));
    project.await_note("b1", 1);
    running.signal(Signal::INT);
    running.await_idle();
    project.mend("b1");
    running.wait().exits(130);
    assert_eq!(project.noted(), "start a1 b1 stop");
    assert_eq!(project.delivered(), "c1");
}

#[test]
fn a_crash_never_delivers_an_older_version_after_a_newer_one() {
    let project = agent("", "b1@3 a2@2 a1@1");
    let running = project.hold("b1").start(project.command("agent run agent.yaml"));
    project.await_note("b1", 1);
    drop(running);
    let again = project.mend("b1").delivered();
    assert!(again == "a2 b1" || again == "b1", "{again}");
}

#[test]
fn it_can_start_from_now() {
    let project = agent("start: now", "b1@5 next=older.atom");
    project.write("older.atom", crate::support::feed::page("a1@1"));
    assert_eq!(project.delivered(), "");
    assert_eq!(project.publish("c1@2 next=older.atom").delivered(), "c1");
}

#[test]
fn a_pipeline_consumes_each_change_and_its_errors_are_sorted_the_same_way() {
    let project = agent("", "-a@5 d1@4 c1@3 b1@2 a1@1");
    project.write(
        "agent.yaml",
        "feed: feed.atom
pipeline:
  - { use: g/journal.wasm, allow: { write: [work] }, with: { say: '${entry.id}-${entry.deleted}' } }
  - { use: g/copy_text.wasm, from: input }",
    );
    project.break_on("b-false", "user").break_on("c-false", "temporary").break_on("d-false", "processing");
    assert_has(project.once().exits(1).stdout, "<title>a1</title>");
    let status = project.json("agent status agent.yaml");
    assert_eq!(
        [&status["failed"][0]["id"], &status["parked"][0]["id"], &status["blocked"]["id"]],
        ["b", "c", "d"]
    );
    assert_has(project.mend("d-false").once().done().stdout, "<at:deleted-entry");
    assert!(project.noted().starts_with("a-false b-false c-false d-false d-false a-true"));
}

#[test]
fn an_agents_file_and_component_are_checked() {
    let project = agent("", "");
    project.sluicegate("check agent.yaml").done();
    project.sluicegate("run agent.yaml").exits(2).says("agent run");
    project.sluicegate("run g/probe_agent.wasm").exits(2).says("is an agent");
    for (file, complaint) in [
        ("feed: x\nuse: g/upper.wasm", "is an activity"),
        ("feed: x\nuse: g/mirror.wasm\nwith: { foldr: x }", "agent.yaml:3:"),
        ("feed: x\npol: 1s", "did you mean `poll`?"),
        ("feed: x", "exactly one of"),
        ("feed: x\nuse: g/mirror.wasm\nauth: { bearer: plain }", "{ secret: NAME }"),
    ] {
        project.write("agent.yaml", file).sluicegate("check agent.yaml").exits(2).says(complaint);
    }
}

#[test]
fn the_example_agents_run() {
    let project = Project::example("agents");
    project.sluicegate("agent run mirror.yaml --once").done();
    assert_eq!(project.list("out/mirror"), ["urn%3Aarticle%3A2.xml", "urn%3Aarticle%3A3.xml"]);
    assert_has(
        project.sluicegate("agent run archive.yaml --once").done().stdout,
        "urn:article:1 deleted=true",
    );
    assert_eq!(project.list("out/archive").len(), 3);
}
