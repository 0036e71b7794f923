//! Crashes, full disks and damaged stores.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::plan::Note;
use crate::support::wait::{jitter, with_enough_time};
use crate::support::{BINARY, Project, wait_until};

/// The steps that the store says are done.
fn finished(project: &Project) -> Vec<String> {
    let report = project.json(&format!("runs {}", project.latest_run()));
    report["steps"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, step)| step["status"] == "done")
        .map(|(name, _)| name.clone())
        .collect()
}

#[test]
fn killed_at_random_moments_a_run_repeats_no_finished_step_and_loses_none() {
    let group = |n| {
        format!(
            "{{ restart: all-children, serial: [<s{n}>, {{ restart: all-children, parallel: [<p{n}>, <q{n}>, <r{n}>] }}] }}"
        )
    };
    let project =
        Project::plan(&format!("serial: [{}, <last>]", (0..80).map(group).collect::<Vec<_>>().join(", ")));
    let (mut random, mut running) = (fastrand::Rng::with_seed(9), project.hold("last").start_flow());
    let mut done_at: HashMap<String, usize> = HashMap::new();
    for round in 0..30 {
        let seen = project.notes().len();
        // Some kills land while the restart is still being recorded.
        if round == 0 || random.u8(..4) > 0 {
            // At most three steps run at once, so a fourth starts only when one is done.
            // Nothing starts after `last`.
            wait_until("a step is done", || {
                let new = project.notes().split_off(seen);
                new.len() > 3 || new.iter().any(|note| note.what == "last")
            });
        } else {
            jitter(&mut random, Duration::from_millis(300));
        }
        jitter(&mut random, Duration::from_millis(8));
        running.signal(Signal::KILL);
        running.wait();
        assert_eq!(project.json("runs")[0]["status"], "interrupted");
        finished(&project)
            .into_iter()
            .for_each(|step| _ = done_at.entry(step).or_insert(project.notes().len()));
        running = project.start_restart("");
    }
    project.mend("last");
    running.wait().done();

    let notes = project.notes();
    let mut keys = HashMap::new();
    for (index, Note { what: step, idempotency_key: key, .. }) in notes.iter().enumerate() {
        assert!(done_at.get(step).is_none_or(|at| index < *at), "{step} ran again after it was done");
        assert_eq!(*keys.entry(step).or_insert(key), key);
        // A step starts only once the one before it is on disk, so that one never comes after it.
        if let Some(number) = step.strip_prefix('s') {
            assert!(!notes[..index].iter().any(|earlier| earlier.what == format!("p{number}")));
        }
    }
    assert_eq!(keys.len(), 80 * 4 + 1);
    assert!(done_at.len() > 20);
}

#[test]
fn a_crash_in_an_exception_step_or_a_backoff_goes_on_exactly_there() {
    let project = with_enough_time("a kill lands during the backoff", |backoff_ms| {
        let project = Project::plan(&format!(
            "{{ serial: [<a|retry: {{ attempts: 2, backoff: {backoff_ms}ms }}, on_error: {{ run: x }}>], exceptions: {{ x: {{ <=x> }} }} }}"
        ));
        let running = project.break_on("a", "temporary").hold("x").start_flow();
        project.await_note("a", 1);
        wait_until("the first attempt is over", || {
            let step = project.step("a");
            step["status"] == "retrying" || step["attempts"] == 2
        });
        drop(running);
        (project.step("a")["attempts"] == 1).then_some(project)
    });
    let running = project.start_restart("");
    project.await_note("x", 1);
    drop(running);
    assert_eq!(
        project.json(&format!("runs {}", project.latest_run()))["steps"]["x"]["status"],
        "interrupted"
    );
    project.mend("x").restart("").fails("temporary", "busy");
    assert_eq!(project.noted(), "a a x x");
}

#[test]
fn two_processes_never_drive_one_run() {
    let project = Project::plan("serial: [<a>]");
    project.break_on("a", "user").run("").exits(2);
    project.mend("a").hold("a");
    let mut rivals: Vec<_> = (0..4).map(|_| project.start_restart("")).collect();
    wait_until("three give up", || {
        rivals.iter_mut().filter_map(|rival| rival.child.try_wait().unwrap()).count() == 3
    });
    project.mend("a");
    let mut codes: Vec<_> = rivals.into_iter().map(|rival| rival.wait().code.unwrap()).collect();
    codes.sort_unstable();
    assert_eq!((codes, project.noted()), (vec![0, 2, 2, 2], "a a".to_owned()));
}

#[test]
fn when_the_store_cannot_grow_no_step_is_reported_done_that_is_not_on_disk() {
    let project = Project::plan(&format!(
        "serial: [{}]",
        (0..400).map(|n| format!("<s{n}>")).collect::<Vec<_>>().join(", ")
    ));
    project.sluicegate("check flow.yaml").done();
    let mut limited = project.program("bash");
    limited.args([
        "-c",
        &format!("trap '' XFSZ; ulimit -f 2000; exec {BINARY} run flow.yaml --report report.json"),
    ]);
    let report = project.start(limited).feed("").fails("processing", "store-failed").says("has room").report;
    let reported: Vec<_> = report["steps"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, step)| step["status"] == "done")
        .map(|(name, _)| name.clone())
        .collect();
    assert!((1..400).contains(&reported.len()));
    assert_eq!(reported, finished(&project));
    project.restart("").done();
    assert!(project.notes().len() <= 401);
}

#[test]
fn a_damaged_or_newer_store_gives_a_clear_error_and_is_left_alone() {
    let project = Project::plan("serial: [<a>]");
    project.break_on("a", "user").run("").exits(2);
    let (id, path) = (project.latest_run(), project.path("state/sluicegate.db"));
    let change = |sql: &str| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    change("PRAGMA user_version = 99");
    project.sluicegate("runs").exits(1).says("format 99");
    change("PRAGMA user_version = 2; UPDATE blobs SET bytes = x'00'");
    project.sluicegate(&format!("restart {id}")).exits(1).says("store-damaged");

    let whole = std::fs::read(&path).unwrap();
    for damaged in
        [[&whole[..4096], &vec![0xAB; whole.len() - 4096]].concat(), b"something else entirely".repeat(100)]
    {
        project.write("state/sluicegate.db", &damaged).run("").fails("processing", "store-damaged");
        assert!(std::fs::read(&path).unwrap() == damaged);
    }
    assert_eq!(project.noted(), "a");
}
