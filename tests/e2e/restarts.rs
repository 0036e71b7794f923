//! What a restart keeps, and looking at recorded runs.

use serde_json::json;

use crate::drivers::{Driver, test_on_both_drivers};
use crate::support::plan::expand;
use crate::support::{Project, assert_has, guests};

/// What runs again after `b` failed once.
fn rerun(driver: Driver, plan: &str) -> String {
    let project = driver.plan(plan);
    project.break_on("b", "user").run("").exits(2);
    project.noted();
    project.mend("b").restart("").done();
    project.noted_sorted()
}

fn each_restart_type_keeps_what_it_says(driver: Driver) {
    assert_eq!(rerun(driver, "serial: [<a>, <b>, <c>]"), "b c");
    assert_eq!(rerun(driver, "{ restart: all-children, serial: [{ serial: [<a>] }, <b>, <c>] }"), "a b c");
    assert_eq!(rerun(driver, "parallel: [<a>, <b>, <c>]"), "b");
    assert_eq!(
        rerun(driver, "{ restart: all-children, concurrency: 1, parallel: [<a>, <b>, <c>] }"),
        "a b c"
    );
    assert_eq!(
        rerun(
            driver,
            "serial: [{ restart: all-children, serial: [<a>] }, { parallel: [<c>, { serial: [<d>, <b>] }] }]"
        ),
        "b"
    );
}

fn a_key_changes_only_once_its_step_has_succeeded(driver: Driver) {
    let project = driver.plan("{ restart: all-children, serial: [<a>, <b>] }");
    project.break_on("b", "user").run("").exits(2);
    project.mend("b").restart("").done();
    project.run("").done();
    let keys: Vec<String> = project.notes().into_iter().map(|note| note.idempotency_key).collect();
    assert_eq!(keys[1], keys[3]);
    assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), 5);
}

fn a_case_keeps_its_branch_and_set_values_are_restored(driver: Driver) {
    let project = driver.plan(
        "{ variables: { mode: one }, serial: [<a|set: v>, { case: mode, when: [{ equals: one, serial: [<b>, { <=${v}-${mode}> }] }], else: <other> }] }",
    );
    project.break_on("b", "user").run("").exits(2);
    project.mend("b").restart("--refresh --var mode=two").done();
    assert_eq!(project.noted(), "a b b a-two");
}

fn skip_marks_a_step_complete(driver: Driver) {
    let project = driver.plan("serial: [<a>, <b>, { name: later, serial: [<c>] }, <d>]");
    project.break_on("b", "user").run("").exits(2);
    project.restart("--skip latr").exits(2).says("did you mean `later`?");
    project.restart("--skip b --skip later").done().steps("b:skipped c:skipped d:done");
    assert_eq!(project.noted(), "a b d");
    project.restart("").fails("user", "already-done");
}

const FROZEN: &str = "{ variables: { v: old }, serial: [<a>, <b>, { name: c, pipeline: [{ use: ./own.wasm, from: { values: ['${v}'] } }] }] }";

fn failed_with_own_component(driver: Driver) -> Project {
    let project = driver.plan(FROZEN);
    project
        .write("own.wasm", guests::bytes("copy_text"))
        .break_on("b", "user")
        .sluicegate("run flow.yaml --var v=given")
        .exits(2);
    project.mend("b").noted();
    project
}

fn a_restart_uses_what_was_frozen_and_says_what_has_changed(driver: Driver) {
    let project = failed_with_own_component(driver);
    project.write("own.wasm", guests::bytes("upper"));
    std::fs::remove_file(project.path("flow.yaml")).unwrap();
    project.restart("--var v=x").exits(2).says("--refresh");
    let outcome = project.restart("").done().says("`flow.yaml` has gone").says("`./own.wasm` has changed");
    assert_eq!(outcome.report["steps"]["c"]["outputs"], json!({ "copy-text.output": ["given"] }));
}

fn refresh_rereads_the_file_and_components_for_unfinished_steps_by_name(driver: Driver) {
    let project = failed_with_own_component(driver);
    project
        .write("own.wasm", guests::bytes("upper"))
        .write("flow.yaml", expand(&FROZEN.replace("<a>, <b>", "<added>, <b>, <a>")));
    let outcome = project.restart("--refresh").done();
    assert_eq!(project.noted(), "added b");
    assert_eq!(outcome.report["steps"]["c"]["outputs"], json!({ "upper.output": ["GIVEN"] }));
}

fn refresh_never_takes_a_new_step_for_a_finished_one_without_a_name(driver: Driver) {
    let project = driver.plan("serial: [{ <=a> }, { <=b> }]");
    project.break_on("b", "user").run("").exits(2);
    project
        .write("flow.yaml", expand("serial: [{ <=new> }, { <=a> }, { <=b> }]"))
        .restart("--refresh")
        .fails("user", "unmatched-step");
    project.write("flow.yaml", expand("serial: [{ <=a> }, { <=fixed> }]")).restart("--refresh").done();
    assert_eq!(project.noted(), "a b fixed");
}

fn runs_shows_earlier_tries_and_logs(driver: Driver) {
    let project = driver.plan("serial: [<a>, <b>]");
    project.break_on("b", "user").run("").exits(2);
    assert_has(project.sluicegate("runs").done().stdout, "b: [bad] b-is-bad");
    project.mend("b").restart("").done();
    let id = project.latest_run();
    let detail = project.json(&format!("runs {}", &id[..13]));
    let column = |list: &str, pointer: &str| {
        detail[list].as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned()).collect::<Vec<_>>()
    };
    assert_eq!(json!(column("tries", "/status")), json!(["failed", "done"]));
    assert_eq!(json!(column("attempts", "/report/error/code")), json!([null, "bad", null]));
    assert_eq!(json!(column("logs", "/line/message")), json!(["saying a", "saying b", "saying b"]));
    assert_has(project.sluicegate(&format!("runs {id}")).done().stdout, "[b/journal #2] saying b");
    project.sluicegate("runs nonsense").exits(2);
}

test_on_both_drivers!(
    each_restart_type_keeps_what_it_says,
    a_key_changes_only_once_its_step_has_succeeded,
    a_case_keeps_its_branch_and_set_values_are_restored,
    skip_marks_a_step_complete,
    a_restart_uses_what_was_frozen_and_says_what_has_changed,
    refresh_rereads_the_file_and_components_for_unfinished_steps_by_name,
    refresh_never_takes_a_new_step_for_a_finished_one_without_a_name,
    runs_shows_earlier_tries_and_logs,
);
