//! `read-file` and `write-file`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::{Project, numbers, wait_until};

fn reading(path: &str, folder: &str) -> Project {
    let project = Project::with(&format!(
        "pipeline: [{{ use: read-file, with: {{ path: '{path}' }}, allow: {{ read: ['{folder}'] }} }}]"
    ));
    project.write("data/a.txt", "content").write("private/b.txt", "private");
    project
}

const WRITER: &str = "{ use: write-file, with: { path: out/target }, allow: { write: [out] } }";

#[test]
fn a_file_is_found_however_its_folder_is_spelled() {
    for (path, folder) in
        [("data/a.txt", "data"), ("./data/a.txt", "data/"), ("data/a.txt", "./data"), ("data/a.txt", ".")]
    {
        reading(path, folder).run("").done().prints("content");
    }
    let project = reading("", "");
    let data = project.path("data").display().to_string();
    project
        .sluicegate(&format!("run read-file --with path={data}/a.txt --allow-read {data}"))
        .done()
        .prints("content");
    project.write(
        "sub/flow.yaml",
        "pipeline: [{ use: read-file, with: { path: ../data/a.txt }, allow: { read: [../data] } }]",
    );
    project.sluicegate("run sub/flow.yaml").done().prints("content");
}

#[test]
fn a_missing_file_a_folder_and_a_path_that_is_not_permitted_are_user_errors() {
    reading("data/missing", "data").run("").fails("user", "file-not-found");
    reading("data", ".").run("").fails("user", "not-a-file");
    reading("private/b.txt", "data")
        .run("")
        .fails("user", "not-permitted")
        .says("allow: { read: [private] }");
    reading("data/../private/b.txt", "data").run("").fails("user", "not-permitted");
    reading("/data/a.txt", ".").run("").fails("user", "not-permitted");
    reading("nowhere/a.txt", "nowhere").run("").fails("user", "invalid-grant");
    reading("data/a.txt", "data/a.txt").run("").fails("user", "invalid-grant").says("is a file");
}

#[test]
fn any_other_failure_to_read_is_a_processing_error() {
    let project = reading("data/loop", "data");
    std::os::unix::fs::symlink("loop", project.path("data/loop")).unwrap();
    project.run("").fails("processing", "io-error");
}

#[test]
fn a_closed_output_stops_reading_quietly() {
    let project = Project::with(
        "pipeline: [{ use: read-file, with: { path: big }, allow: { read: [.] } }, { use: g/take.wasm, with: { count: 1 } }]",
    );
    let outcome = project.write("big", numbers(0..1_000_000)).run("").done().prints("0\n");
    assert!(outcome.report["activities"]["read-file"]["bytes_out"].as_u64() < Some(2 << 20));
}

#[test]
fn the_target_is_replaced_whole_and_keeps_its_permissions() {
    let project = Project::with(&format!("pipeline: [{WRITER}]"));
    project.run("").done();
    assert_eq!(fs::read(project.path("out/target")).unwrap(), b"");
    fs::set_permissions(project.path("out/target"), PermissionsExt::from_mode(0o600)).unwrap();
    project.run(numbers(0..300_000)).done();
    assert!(project.read("out/target") == numbers(0..300_000));
    assert_eq!(fs::metadata(project.path("out/target")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.list("out"), ["target"]);
}

#[test]
fn the_target_is_untouched_until_the_input_is_complete() {
    let project = Project::with(&format!("pipeline: [{WRITER}]"));
    let mut running = project.write("out/target", "old").start_flow();
    running.send("new");
    wait_until("there is a draft", || project.list("out").len() == 2);
    assert_eq!(project.read("out/target"), "old");
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(
        (project.list("out"), project.read("out/target")),
        (vec!["target".to_owned()], "old".to_owned())
    );
}

#[test]
fn a_file_can_be_rewritten_from_itself_into_new_folders() {
    let project = Project::with(&format!(
        "pipeline:
          - {{ use: read-file, with: {{ path: out/target }}, allow: {{ read: [out] }} }}
          - use: g/upper.wasm
          - {WRITER}
          - {{ use: write-file, name: copy, from: upper, with: {{ path: out/a/b/copy }}, allow: {{ write: [out] }} }}"
    ));
    project.write("out/target", "text\n").run("").done();
    assert_eq!([project.read("out/target"), project.read("out/a/b/copy")], ["TEXT\n"; 2]);
}
