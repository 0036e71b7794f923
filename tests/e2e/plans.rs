//! How a plan's steps run, fail and are handled.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::drivers::{Driver, test_on_both_drivers};
use crate::support::wait::with_enough_time;
use crate::support::{Project, assert_has};

fn serial_steps_run_in_order_up_to_the_first_failure(driver: Driver) {
    let project = driver.plan("serial: [<a>, { name: off, enabled: false, serial: [<never>] }, <b>, <c>]");
    let outcome = project.break_on("b", "user").run("").fails("user", "bad").prints("");
    assert_eq!(project.noted(), "a b");
    assert_eq!(
        (&outcome.report["error"]["step"], &outcome.report["error"]["activity"]),
        (&json!("b"), &json!("journal"))
    );
    assert_eq!(outcome.report["steps"]["a"]["outputs"], json!({ "journal.output": ["a"] }));
    assert_eq!(outcome.report["steps"]["b"]["activities"]["journal"]["status"], "failed");
    let restart = format!("sluicegate restart {}", outcome.report["id"].as_str().unwrap());
    outcome.steps("main:failed a:done off:skipped never:skipped b:failed c:pending").says(&restart);
}

fn parallel_steps_start_together_in_order_up_to_their_concurrency(driver: Driver) {
    let project = driver.plan("{ parallel: [<a>, <b>, <c>, <d>], concurrency: 2 }");
    let running = project.hold("a").hold("b").start_flow();
    ["a", "b"].into_iter().for_each(|step| project.await_note(step, 1));
    assert_eq!(project.json(&format!("runs {}", project.latest_run()))["steps"]["c"]["status"], "pending");
    assert_eq!(project.noted_sorted(), "a b");
    project.mend("b").await_note("d", 1);
    assert_eq!(project.noted(), "c d");
    project.mend("a");
    running.wait().done();
}

fn a_case_runs_its_first_enabled_match(driver: Driver) {
    let project = driver.plan(
        "{ variables: { v: x }, case: v, else: <other>, when: [
            <off|equals: 10, enabled: false>, <ten|equals: 10>, <small|less_than: 9>, <text|greater_than: w>, <rest|not_equals: 11>] }",
    );
    for (value, branch) in [("10.0", "ten"), ("-2", "small"), ("x", "text"), ("100", "rest"), ("11", "other")]
    {
        project.sluicegate(&format!("run flow.yaml --var v={value}")).done();
        assert_eq!(project.noted(), branch, "{value}");
    }
    let null = driver.plan(
        "serial:
          - { set: v, pipeline: [{ use: g/count.wasm, with: { to: 0 } }] }
          - { case: v, when: [<zero|less_than: 1>, <nothing|is_null: true>] }
          - { case: v, when: [<unmatched|equals: 1>] }",
    );
    null.run("").done().steps("zero:skipped nothing:done unmatched:skipped");
}

fn keys_in_the_wrong_place_are_refused(driver: Driver) {
    for (plan, complaint) in [
        ("{ variables: { v: 1 }, case: v, when: [<a|equals: 1, timeout: 1s>] }", "`timeout` belongs"),
        ("{ variables: { v: 1 }, case: v, else: <a|on_error: { then: ignore }> }", "`on_error` belongs"),
        (
            "{ serial: [], exceptions: { x: { serial: [<a|on_error: { then: ignore }>] } } }",
            "outside `exceptions`",
        ),
        (
            "{ serial: [<a|on_error: { run: alrt }>], exceptions: { alert: { serial: [] } } }",
            "did you mean `alert`?",
        ),
        ("serial: [<a>, { parallel: [<a>] }]", "two steps are named `a`"),
        ("{ serial: [], retry: { attempts: 2 } }", "`retry` belongs"),
        ("{ serial: [], parallel: [] }", "exactly one of"),
        ("parallel: [<a|set: v>, { <=${v}> }]", "no variable `v`"),
        ("serial: [<a>, { pipeline: [{ use: g/journal.wasm, with: { sya: x } }] }]", "did you mean `say`?"),
    ] {
        let project = driver.plan(plan);
        project.run("").exits(2).says(complaint).says("flow.yaml:1:");
        assert_eq!(project.noted(), "");
    }
}

fn a_step_past_its_timeout_is_aborted_and_its_exception_step_is_not_bound_by_it(driver: Driver) {
    let (project, outcome) = with_enough_time("`a` starts", |limit_ms| {
        // The exception step by itself takes longer than the limit.
        let longer_ms = limit_ms + 200;
        let project = driver.plan(&format!(
            "serial:
  - name: slow
    timeout: {limit_ms}ms
    on_error: {{ run: alert }}
    serial: [<a|timeout: 0, on_error: {{ run: inner, then: ignore }}>, <b>]
exceptions:
  inner: {{ <=inner> }}
  alert:
    serial:
      - {{ pipeline: [{{ use: g/sleep.wasm, with: {{ ms: {longer_ms} }} }}] }}
      - {{ <=${{error.code}}-${{error.step}}> }}"
        ));
        let outcome = project.hold("a").run("");
        (project.times_noted("a") > 0).then_some((project, outcome))
    });
    let outcome = outcome
        .fails("processing", "timeout")
        .steps("slow:failed a:aborted b:pending alert:done inner:absent");
    assert_eq!(outcome.report["steps"]["a"]["activities"]["journal"]["caused_by"], "timeout");
    assert!(project.noted().ends_with("timeout-slow"));
}

fn an_exception_step_is_bound_by_its_own_timeout_and_by_its_ancestors(driver: Driver) {
    let own = driver.plan(
        "{ serial: [<a|on_error: { run: x, then: ignore }>], exceptions: { x: { timeout: 100ms, <=x> } } }",
    );
    own.break_on("a", "user").hold("x").run("").fails("user", "bad").steps("a:failed x:failed");
    let outcome = with_enough_time("`x` starts", |limit_ms| {
        let ancestor = driver.plan(&format!(
            "{{ timeout: {limit_ms}ms, serial: [<a|on_error: {{ run: x, then: ignore }}>], exceptions: {{ x: {{ <=x> }} }} }}"
        ));
        let outcome = ancestor.break_on("a", "user").hold("x").run("");
        (ancestor.times_noted("x") > 0).then_some(outcome)
    });
    outcome.fails("processing", "timeout").steps("a:failed x:aborted");
}

fn raise_goes_on_to_the_parent_and_ignore_counts_as_success(driver: Driver) {
    let project = driver.plan(
        "serial:
  - <a|on_error: { then: ignore }>
  - { name: group, serial: [<b|on_error: { run: first }>, <never>], on_error: { run: second, then: ignore } }
  - <c>
exceptions:
  first: { <=${error.kind}/${error.code}/${error.message}/${error.step}> }
  second: { <=second-${error.step}> }",
    );
    project
        .break_on("a", "user")
        .break_on("b", "processing")
        .run("")
        .done()
        .steps("a:ignored b:failed group:ignored c:done");
    assert_eq!(project.noted(), "a b processing/broken/b-is-broken/b second-b c");
}

fn a_failed_exception_step_fails_its_step_and_both_errors_are_kept(driver: Driver) {
    let project =
        driver.plan("{ serial: [<a|on_error: { run: x, then: ignore }>, <b>], exceptions: { x: { <=x> } } }");
    let outcome = project
        .break_on("a", "user")
        .break_on("x", "processing")
        .run("")
        .fails("user", "bad")
        .says("x-is-broken");
    assert_eq!(outcome.report["steps"]["a"]["exception_error"]["code"], "broken");
    assert_eq!(project.noted(), "a x");
}

fn steps_that_fail_together_each_get_their_own_exception_step(driver: Driver) {
    let project = driver.plan(
        "{ parallel: [<a|on_error: { run: x }>, <b|on_error: { run: x }>], exceptions: { x: { <=x-${error.step}> } } }",
    );
    project.break_on("a", "user").break_on("b", "user").run("").exits(2).steps("x:done x@b:done");
    assert_eq!(project.noted_sorted(), "a b x-a x-b");
}

fn a_parallel_step_fails_only_past_max_errors_and_then_lets_all_finish(driver: Driver) {
    let project = driver
        .plan("{ max_errors: 1, concurrency: 1, parallel: [<a>, <b|on_error: { then: ignore }>, <c>, <d>] }");
    project.break_on("a", "user").break_on("b", "user").run("").done().steps("a:failed b:ignored main:done");
    project.break_on("c", "processing").run("").fails("user", "bad").steps("c:failed d:done");
}

fn with_all_children_the_others_are_terminated_and_no_more_start(driver: Driver) {
    let project = driver.plan(
        "{ restart: all-children, concurrency: 2, parallel: [<a|on_error: { run: x }>, <b>, <c>], exceptions: { x: { <=x> } } }",
    );
    let running = project.hold("a").hold("b").break_on("b", "user").start_flow();
    project.await_note("a", 1);
    std::fs::remove_file(project.path("work/hold-b")).unwrap();
    let outcome = running.wait().fails("user", "bad").steps("a:aborted b:failed c:pending x:absent");
    assert_eq!(outcome.report["steps"]["a"]["activities"]["journal"]["caused_by"], "b");
}

fn a_stop_from_another_process_lets_running_pipelines_finish_and_overrides_on_error(driver: Driver) {
    let project = driver.plan(
        "serial:
  - parallel:
      - <a>
      - <b|on_error: { run: x, then: ignore }>
      - <witness|retry: { attempts: 2, backoff: 1h, max_backoff: 1h }>
  - <c>
exceptions: { x: { <=x> } }",
    );
    let running =
        project.hold("a").hold("b").break_on("b", "user").break_on("witness", "temporary").start_flow();
    project.await_note("a", 1);
    project.await_note("b", 1);
    // A step that waits for its retry is stopped at once, which shows that the stop has reached the driver.
    project.await_status("witness", "retrying");
    project.sluicegate(&format!("stop {}", project.latest_run())).done();
    project.await_status("witness", "stopped");
    ["work/hold-a", "work/hold-b"]
        .into_iter()
        .for_each(|hold| std::fs::remove_file(project.path(hold)).unwrap());
    assert_eq!(
        running.wait().exits(130).steps("a:done b:failed c:pending x:absent main:stopped").report["status"],
        "stopped"
    );
    project.sluicegate(&format!("stop {}", project.latest_run())).exits(2).says("not running");
    project.noted();
    project.mend("b").restart("--skip witness").done();
    assert_eq!(project.noted(), "b c");
}

fn stop_now_and_ctrl_c_terminate_running_pipelines(driver: Driver) {
    for by_signal in [false, true] {
        let project = driver.plan("serial: [<a|on_error: { then: ignore }>, <b>]");
        let running = project.hold("a").start_flow();
        project.await_note("a", 1);
        if by_signal {
            running.signal(Signal::INT)
        } else {
            drop(project.sluicegate(&format!("stop --now {}", project.latest_run())).done())
        }
        let outcome = running.wait().exits(130).steps("a:stopped b:pending");
        assert_eq!(outcome.report["steps"]["a"]["activities"]["journal"]["caused_by"], "stop");
    }
}

fn temporary_errors_are_retried_with_one_key_and_on_error_comes_last(driver: Driver) {
    let project = driver.plan(
        "{ serial: [<a|retry: { attempts: 3, backoff: 1ms }, on_error: { run: x }>], exceptions: { x: { <=x> } } }",
    );
    assert_eq!(
        project.break_on("a", "temporary").run("").fails("temporary", "busy").report["steps"]["a"]["attempts"],
        3
    );
    assert_eq!(project.noted(), "a a a x");
    assert_eq!(project.restart("").exits(75).report["steps"]["a"]["attempts"], 6);
    let attempts: Vec<_> = project.notes().into_iter().filter(|note| note.what == "a").collect();
    for (note, number) in attempts.iter().zip(1..) {
        assert_eq!(note.attempt, number);
        assert_eq!(note.idempotency_key, attempts[0].idempotency_key);
    }
    for kind in ["user", "processing"] {
        assert_eq!(project.break_on("a", kind).run("").report["steps"]["a"]["attempts"], 1);
    }
}

fn a_retry_waits_as_long_as_the_guest_asks_and_timeouts_are_retried_only_if_asked(driver: Driver) {
    let flaky = "{ use: g/journal.wasm, allow: { write: [work] }, with: { say: a, works_from: 2, retry_after_ms: 700 } }";
    let project = driver.plan(&format!("{{ retry: {{ attempts: 2, backoff: 1ms }}, pipeline: [{flaky}] }}"));
    let began = Instant::now();
    let report = project.run("").done().report;
    // The delay is what is promised here. These are lower bounds, which a slow machine cannot break.
    assert!(report["elapsed_ms"].as_f64() >= Some(700.0));
    assert!(began.elapsed() >= Duration::from_millis(700));
    for (timeouts, attempts) in [(false, 1), (true, 2)] {
        let project = driver.plan(&format!(
            "serial: [<a|timeout: 50ms, retry: {{ attempts: 2, backoff: 1ms, timeouts: {timeouts} }}>]"
        ));
        assert_eq!(
            project.hold("a").run("").fails("processing", "timeout").report["steps"]["a"]["attempts"],
            attempts
        );
    }
}

fn variables_are_inherited_overridden_and_set_for_later_steps_only(driver: Driver) {
    let project = driver.plan(
        "variables: { v: top, n: 0 }
serial:
  - { variables: { v: inner }, serial: [{ <=${v}> }] }
  - { concurrency: 1, parallel: [<new|set: v>, { <=sibling-${v}> }] }
  - { <=later-${v}> }
  - { set: n, pipeline: [{ use: g/copy_text.wasm, from: { values: ['41'] } }] }
  - { name: typed, pipeline: [{ use: g/whoami.wasm, with: { number: '${n}', text: '${run.date} ${run.id}' } }] }",
    );
    let outcome = project.sluicegate("run flow.yaml --var v=given --report report.json").done();
    assert_eq!(project.noted(), "inner new sibling-given later-new");
    let config = &outcome.report["steps"]["typed"]["outputs"]["whoami.output"][0]["config"];
    let (date, id) = config[0].as_str().unwrap().split_once(' ').unwrap();
    assert_eq!((&config[1], id), (&json!(41), outcome.report["id"].as_str().unwrap()));
    date.parse::<jiff::civil::Date>().unwrap();
}

fn a_variable_that_was_never_set_fails_its_step(driver: Driver) {
    let project = driver.plan("serial: [<a|set: v, on_error: { then: ignore }>, { name: b, <=${v}> }]");
    project.break_on("a", "user").run("").fails("user", "unset-variable").steps("a:ignored b:failed");
}

fn any_step_can_read_the_stored_input_on_every_attempt(driver: Driver) {
    let project = driver.plan(
        "serial:
          - { name: unasked, pipeline: [{ use: g/upper.wasm }] }
          - { name: first, pipeline: [{ use: g/upper.wasm, from: input }] }
          - <a>
          - { name: again, pipeline: [{ use: write-file, from: input, with: { path: out/copy }, allow: { write: [out] } }] }",
    );
    let input = "text\n".repeat(500_000);
    let report = project.break_on("a", "user").run(&input).exits(2).report;
    assert_eq!(report["steps"]["unasked"]["outputs"]["upper.output"], json!([]));
    assert_eq!(report["steps"]["first"]["activities"]["upper"]["blocks_in"], 500_000);
    project.mend("a").restart("").done();
    assert!(project.read("out/copy") == input);
}

fn steps_pass_data_through_the_store_only_once_it_is_complete(driver: Driver) {
    let put = "{ use: store-put, with: { key: numbers } }";
    let project = driver.plan(&format!(
        "serial:
          - {{ pipeline: [{{ use: g/count.wasm, with: {{ to: 500000 }} }}, {put}] }}
          - {{ on_error: {{ then: ignore }}, pipeline: [{{ use: g/count.wasm }}, {{ use: g/fail.wasm, with: {{ kind: user, after: 300000 }} }}, {put}] }}
          - <a>
          - {{ pipeline: [{{ use: store-get, with: {{ key: numbers }} }}, {{ use: write-file, with: {{ path: out/copy }}, allow: {{ write: [out] }} }}] }}
          - {{ pipeline: [{{ use: store-get, with: {{ key: other }} }}] }}"
    ));
    project.break_on("a", "user").run("").fails("user", "bad");
    project.mend("a").restart("").fails("user", "not-stored");
    assert!(project.read("out/copy") == crate::support::numbers(0..500_000));
}

fn an_exclusive_file_has_one_run_at_a_time(driver: Driver) {
    for mode in ["fail", "wait"] {
        let project = driver.plan(&format!("{{ exclusive: {mode}, serial: [<a>, <b>] }}"));
        let first = project.hold("a").start_flow();
        project.await_note("a", 1);
        let second = project.start(project.command("run ./flow.yaml"));
        if mode == "fail" {
            second.feed("").exits(75).says("already-running");
            continue;
        }
        crate::support::wait_until("it is recorded", || project.json("runs").as_array().unwrap().len() == 2);
        project.mend("a");
        first.wait().done();
        let second = second.wait().done();
        assert!(driver == Driver::Temporal || second.stderr.contains("waits for it"));
        assert_eq!(project.noted(), "a b a b");
    }
}

fn the_example_plan_fails_alerts_and_restarts(driver: Driver) {
    let project = driver.drive(Project::example("rollup"));
    std::fs::rename(project.path("incoming/south.txt"), project.path("late.txt")).unwrap();
    project
        .sluicegate("run plan.yaml --report report.json")
        .fails("user", "file-not-found")
        .steps("north:done south:failed alert:done");
    assert_has(project.read("out/alert.txt"), "south");
    std::fs::rename(project.path("late.txt"), project.path("incoming/south.txt")).unwrap();
    assert_eq!(project.restart("").done().report["steps"]["north"]["attempts"], 1);
    assert_eq!(project.read("out/published/south.txt"), project.read("incoming/south.txt").to_uppercase());
}

test_on_both_drivers!(
    serial_steps_run_in_order_up_to_the_first_failure,
    parallel_steps_start_together_in_order_up_to_their_concurrency,
    a_case_runs_its_first_enabled_match,
    keys_in_the_wrong_place_are_refused,
    a_step_past_its_timeout_is_aborted_and_its_exception_step_is_not_bound_by_it,
    an_exception_step_is_bound_by_its_own_timeout_and_by_its_ancestors,
    raise_goes_on_to_the_parent_and_ignore_counts_as_success,
    a_failed_exception_step_fails_its_step_and_both_errors_are_kept,
    steps_that_fail_together_each_get_their_own_exception_step,
    a_parallel_step_fails_only_past_max_errors_and_then_lets_all_finish,
    with_all_children_the_others_are_terminated_and_no_more_start,
    a_stop_from_another_process_lets_running_pipelines_finish_and_overrides_on_error,
    stop_now_and_ctrl_c_terminate_running_pipelines,
    temporary_errors_are_retried_with_one_key_and_on_error_comes_last,
    a_retry_waits_as_long_as_the_guest_asks_and_timeouts_are_retried_only_if_asked,
    variables_are_inherited_overridden_and_set_for_later_steps_only,
    a_variable_that_was_never_set_fails_its_step,
    any_step_can_read_the_stored_input_on_every_attempt,
    steps_pass_data_through_the_store_only_once_it_is_complete,
    an_exclusive_file_has_one_run_at_a_time,
    the_example_plan_fails_alerts_and_restarts,
);
