//! The binary as a Unix tool.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{BINARY, Project, assert_has, run, wait_until};

fn config(stdout: &str) -> Value {
    serde_json::from_str::<Value>(stdout).unwrap()["config"].take()
}

#[test]
fn one_activity_is_a_silent_filter_that_opens_no_database() {
    let project = Project::new();
    let outcome = project.start(project.command("run g/upper.wasm")).feed("a\nß\n").done().prints("A\nSS\n");
    assert_eq!(outcome.stderr, "");
    assert!(!project.path("state").exists());
}

#[test]
fn values_from_the_command_line_take_their_schemas_type_and_stay_literal() {
    let arguments =
        "run g/whoami.wasm --with text=007 --with number=007 --with flag=True --with list=a --with any=${x}";
    assert_eq!(
        config(&Project::new().sluicegate(arguments).done().stdout),
        json!(["007", 7, true, ["a"], "${x}"])
    );
    Project::new().sluicegate("run g/whoami.wasm --with number=seven").exits(2).says("`number`");
}

#[test]
fn variables_are_substituted_in_one_pass() {
    let project = Project::with(
        "variables: { n: 1, word: null }
pipeline: [{ use: g/whoami.wasm, with: { text: '${n}', number: '${n}', any: 'a ${word} $${n} ${run.id}' } }]",
    );
    let outcome = project.sluicegate("run flow.yaml --var n=5 --var word=${n} --report report.json").done();
    let id = outcome.report["id"].as_str().unwrap();
    assert_eq!(config(&outcome.stdout), json!(["5", 5, null, null, format!("a ${{n}} ${{n}} {id}")]));
    project.run("").fails("user", "missing-variable").says("--var word=");
    project.sluicegate("run flow.yaml --var wrod=x").exits(2).says("did you mean `word`?");
    project.sluicegate("check flow.yaml").done();
}

#[test]
fn the_report_counts_what_flowed() {
    let outcome = run(
        "pipeline: [{ use: g/sleep.wasm, from: input, with: { ms: 50 } }, { use: g/upper.wasm }]",
        "ab\ncde\n",
    )
    .done();
    let (upper, sleep) = (&outcome.report["activities"]["upper"], &outcome.report["activities"]["sleep"]);
    assert_eq!(
        ["blocks_in", "bytes_in", "blocks_out", "bytes_out"].map(|key| upper[key].as_u64().unwrap()),
        [2, 5, 2, 5]
    );
    assert!(sleep["waiting_ms"].as_f64() >= Some(40.0) && upper["running_ms"].as_f64() > Some(0.0));
    assert!(upper["peak_memory_bytes"].as_u64() > Some(1 << 16));
    assert_eq!((&outcome.report["status"], &outcome.report["steps"]), (&json!("done"), &json!({})));
}

#[test]
fn standard_input_is_left_alone_unless_it_is_needed() {
    let project = Project::with("pipeline: [{ use: g/sleep.wasm, with: { ms: 1 } }]");
    let mut shell = project.program("sh");
    shell.args(["-c", &format!("{BINARY} run flow.yaml && cat")]);
    project.start(shell).feed("still here").done().prints("still here");
}

#[test]
fn a_reader_that_goes_away_ends_the_run_quietly() {
    let project = Project::new();
    let mut running = project.start(project.command("run g/count.wasm"));
    assert_eq!(running.line(), "0");
    running.stdout = None;
    assert_eq!(running.wait().done().stderr, "");
}

#[test]
fn a_full_disk_on_standard_output_is_a_failure() {
    let project = Project::new();
    let mut command = project.command("run g/count.wasm --with to=1 --report report.json");
    command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    project.start(command).feed("").fails("processing", "output-failed");
}

#[test]
fn a_signal_stops_the_run_even_when_its_output_is_blocked() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = Project::with("pipeline: [{ use: g/spin.wasm }, { use: g/count.wasm }]");
        let mut running = project.start_flow();
        assert_eq!(running.line(), "0");
        let _unread = running.stdout.take();
        running.signal(signal);
        let outcome = running
            .wait()
            .exits(130)
            .activity("spin", "terminated by stop")
            .activity("count", "terminated by stop");
        assert_eq!(outcome.report["status"], "stopped");
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_live_progress_and_no_escape_sequence_from_a_guest() {
    // The progress is drawn only until the first output, so that waits for the guest that is held.
    let project = Project::with(
        r#"pipeline:
          - { use: g/journal.wasm, with: { say: a }, allow: { write: [work] } }
          - { use: g/in_turn.wasm, from: [journal, { values: ["\e]0;evil\a"] }] }"#,
    );
    let mut terminal = project.program("script");
    terminal
        .args(["-qec", &format!("stty cols 120 rows 30; {BINARY} run flow.yaml"), "/dev/null"])
        .env("TERM", "xterm")
        .stdout(std::fs::File::create(project.path("screen")).unwrap());
    let running = project.hold("a").start(terminal);
    wait_until("the progress is drawn again and again", || {
        project.read("screen").matches("running").count() > 3
    });
    project.mend("a");
    running.wait().done();
    let screen = project.read("screen");
    assert_has(&screen, r"\u{1b}]0;evil\u{7}");
    assert!(!screen.contains("\x1b]"));
}

#[test]
fn inspect_and_activities_show_what_components_say() {
    let project = Project::new();
    let text = project.sluicegate("inspect notification").done().stdout;
    for part in [
        "data_input",
        "notification_output",
        "message",
        "required",
        "\"commenced\"",
        "sluicegate:activity/pipes",
    ] {
        assert_has(&text, part);
    }
    let json: Value =
        serde_json::from_str(&project.sluicegate("inspect g/upper.wasm --json").done().stdout).unwrap();
    assert_eq!(
        (&json["summary"], &json["inputs"][0]["content"]),
        (&json!("Upper-cases each line."), &json!("text"))
    );
    assert_has(project.sluicegate("activities").done().stdout, "write-file");
}

#[test]
fn a_workflow_may_be_json_or_be_saved_by_windows() {
    let project = Project::new();
    project
        .write("flow.json", r#"{"pipeline": [{"use": "g/count.wasm", "with": {"to": 1}, "timeout": 2.5}]}"#);
    project.sluicegate("run flow.json").done().prints("0\n");
    let text = "\u{feff}pipeline:\r\n  - use: g/count.wasm\r\n    with: { to: 1 }\r\n";
    project.write("flow.yaml", text).run("").done().prints("0\n");
    project
        .write("flow.yaml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .run("")
        .done()
        .prints("0\n");
}

#[test]
fn the_first_example_of_the_readme_runs() {
    let project = Project::example("shout");
    project
        .sluicegate("run pipeline.yaml")
        .done()
        .prints(&project.read("data/canal.txt").to_uppercase())
        .says("Every line is through");
}
