//! Whatever a guest does, it gets a typed error, the process lives, and other runs go on.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sluicegate_runtime::{ErrorKind, Size, Variables, Workflow};

use crate::support::web::{Server, reply};
use crate::support::{BINARY, Project, guests, numbers, run, runtime};

fn with_files() -> Project {
    let project = Project::new();
    project.write("data/file", "granted").write("secret", "not granted");
    std::os::unix::fs::symlink("../secret", project.path("data/link")).unwrap();
    std::os::unix::fs::symlink(project.path("secret"), project.path("data/absolute")).unwrap();
    project
}

fn touch(how: &str, path: &str, rest: &str) -> String {
    format!("{{ use: g/touch_path.wasm, with: {{ how: {how}, path: {path} }}, {rest} }}")
}

#[tokio::test(flavor = "multi_thread")]
async fn every_misbehaviour_at_once_leaves_a_healthy_pipeline_exact() {
    let (project, stranger) = (with_files(), Server::start(|_| reply(200, &[], "reached")));
    project.write("starts_spinning.wasm", guests::instantiating("(func $spin (loop br 0)) (start $spin)"));
    let grow = |memory| format!("(drop (memory.grow {memory} (i32.const 1600)))");
    let memories = format!(
        "{} (func $grow {}) (start $grow)",
        "(memory 0)".repeat(8),
        (0..8).map(grow).collect::<String>()
    );
    project.write("many_memories.wasm", guests::instantiating(&memories));
    project.write("big_table.wasm", guests::instantiating(
        "(table 0 funcref) (func $grow (drop (table.grow (ref.null func) (i32.const 90000000)))) (start $grow)",
    ));
    let (read, disk) = ("allow: { read: [data] }", "allow: { write: [out] }, disk: 1MiB");
    let hoard = |of: &str| format!("{{ use: g/hoard_handles.wasm, with: {{ of: {of} }}, {read} }}");
    let cases = [
        ("{ use: g/spin.wasm, timeout: 300ms }".to_owned(), "timeout"),
        ("{ use: g/spin.wasm, cpu: 100ms }".to_owned(), "cpu-limit"),
        ("{ use: ./starts_spinning.wasm }".to_owned(), "timeout"),
        ("{ use: g/spin_in_describe.wasm }".to_owned(), "timeout"),
        ("{ use: g/sleep.wasm, timeout: 300ms }".to_owned(), "timeout"),
        ("{ use: g/recurse.wasm, with: { big_frames: false } }".to_owned(), "stack-overflow"),
        ("{ use: g/hoard_memory.wasm }".to_owned(), "out-of-memory"),
        ("{ use: ./many_memories.wasm }".to_owned(), "out-of-memory"),
        ("{ use: ./big_table.wasm }".to_owned(), "out-of-memory"),
        ("{ use: g/count.wasm }".to_owned(), "output-too-large"),
        ("{ use: g/flood_logs.wasm }".to_owned(), "trap"),
        (hoard("pollables"), "handle-limit"),
        (hoard("files"), "handle-limit"),
        (hoard("listings"), "handle-limit"),
        ("{ use: g/bad_batch.wasm, with: { how: backwards } }".to_owned(), "invalid-batch"),
        ("{ use: g/bad_batch.wasm, with: { how: huge } }".to_owned(), "batch-too-large"),
        ("{ use: g/bad_batch.wasm, with: { how: vast } }".to_owned(), "trap"),
        ("{ use: g/exit.wasm }".to_owned(), "exit"),
        ("{ use: g/huge_description.wasm }".to_owned(), "invalid-description"),
        ("{ use: g/schema_bomb.wasm }".to_owned(), "invalid-description"),
        (touch("read", "data/../secret", read), "error"),
        (touch("read", "data/link", read), "error"),
        (touch("fill", "out/file", disk), "disk-limit"),
        (format!("{{ use: g/fetch.wasm, with: {{ url: '{}' }} }}", stranger.origin), "not-granted"),
    ];

    let runtime = runtime().on_log(drop).build().unwrap();
    let workflow = |activity: &str| {
        Workflow::read(project.write("case.yaml", format!("pipeline: [{activity}]")).path("case.yaml"))
            .unwrap()
    };
    // Compiled first, so that they all really do run at once.
    for (activity, _) in &cases {
        let _ = runtime.pipeline(workflow(activity), &Variables::new()).await;
    }
    let healthy =
        project.load(&runtime, "pipeline: [{ use: g/upper.wasm }, { use: g/copy_text.wasm }]").await;
    let villains = join_all(cases.iter().map(async |(activity, _)| {
        runtime.pipeline(workflow(activity), &Variables::new()).await?.run().await.into_result()
    }));
    let input = numbers(0..400_000).replace('7', "q");
    let (outcomes, output) = tokio::join!(villains, healthy.call(&input));
    assert!(output.unwrap() == input.to_uppercase().as_bytes());
    for ((activity, code), outcome) in cases.iter().zip(outcomes) {
        assert_eq!(
            outcome.err().map(|failure| failure.code.to_string()).as_deref(),
            Some(*code),
            "{activity}"
        );
    }
    assert_eq!(stranger.connections(), 0);
}

#[test]
fn nothing_is_granted_by_default() {
    let project = with_files();
    let seen: Value = serde_json::from_str(
        &project.start(project.command("run g/whoami.wasm")).feed("typed").done().stdout,
    )
    .unwrap();
    assert_eq!([&seen["environment"], &seen["folders"], &seen["stdin"]], [&json!(0), &json!([]), &json!("")]);
    project.sluicegate("run g/socket.wasm --allow-net http://localhost").done().prints("false false false\n");
}

#[test]
fn a_denial_names_the_grant_or_else_lists_what_was_granted() {
    let project = with_files();
    let attempt = |how, path, rest| {
        project.write("flow.yaml", format!("pipeline: [{}]", touch(how, path, rest))).run("")
    };
    let read = "allow: { read: [data] }";
    attempt("read", "data/file", read).done().prints("granted\n");
    attempt("read", "secret", "allow: {}").exits(1).says("it was granted no folders");
    attempt("read", "secret", read).exits(1).says("it was granted only `allow: { read: [data] }`");
    for path in ["data/../secret", "data/link", "data/absolute"] {
        attempt("read", path, read).exits(1).says("leads out of the granted folder `data`").prints("");
    }
    for how in ["write", "remove"] {
        attempt(how, "data/file", read).exits(1).says("add `allow: { write: [data] }`");
    }
    attempt("write", "data/link", "allow: { write: [data] }").exits(1);
    attempt("link", "made", "allow: { write: [data] }").exits(1).says("symbolic links");
    assert_eq!([project.read("data/file"), project.read("secret")], ["granted", "not granted"]);
    attempt("write", "data/file", "allow: { read: [data], write: [.] }").done();
}

#[test]
fn the_disk_limit_covers_every_way_of_taking_space() {
    for how in ["fill", "append", "stretch", "skip", "folders"] {
        let project = Project::with(&format!(
            "pipeline: [{}]",
            touch(how, "out/x", "allow: { write: [out] }, disk: 256KiB")
        ));
        project.run("").fails("processing", "disk-limit").says("256 KiB");
        assert!(std::fs::metadata(project.path("out/x")).map_or(0, |file| file.len()) <= 256 << 10);
    }
}

#[test]
fn a_guest_cannot_park_its_data_in_the_hosts_memory() {
    run("pipeline: [{ use: g/hoard_handles.wasm, with: { of: requests } }]", "").done();
}

#[test]
fn logs_are_cut_without_losing_the_last_words_and_hold_no_escape_sequence() {
    let outcome = run("pipeline: [{ use: g/flood_logs.wasm }]", "")
        .fails("processing", "trap")
        .says("the rest is dropped");
    assert!(outcome.message().ends_with("last words"));
    assert!(outcome.stderr.len() < 2 << 20);
    assert!(!outcome.stderr.contains(|c: char| c.is_control() && c != '\n'));
    outcome.says("\n[flood-logs] forged line");
}

#[test]
fn a_huge_error_is_cut() {
    let project = Project::with("pipeline: [{ use: g/huge_error.wasm }]");
    assert!(project.run("").exits(2).message().ends_with("[cut]"));
    assert!(project.read("report.json").len() < 400 << 10);
}

#[tokio::test]
async fn overload_queues_whole_pipelines_and_never_deadlocks() {
    let (project, runtime) = (Project::new(), runtime().instances(4).memory(Size::mib(16)).build().unwrap());
    let three = "pipeline: [{ use: g/sleep.wasm, from: input, with: { ms: 2 } }, { use: g/upper.wasm }, { use: g/copy_text.wasm }]";
    let three = project.load(&runtime, three).await;
    for output in join_all((0..100).map(|_| three.call("a"))).await {
        assert_eq!(output.unwrap(), b"A\n");
    }
    let five: Vec<_> = (0..5).map(|n| format!("{{ use: g/upper.wasm, name: n{n} }}")).collect();
    project.write("five.yaml", format!("pipeline: [{}]", five.join(",")));
    assert_eq!(runtime.load(project.path("five.yaml")).await.err().unwrap().code, "too-many-instances");
}

#[tokio::test]
async fn exhausting_the_shared_memory_is_temporary_and_gives_it_all_back() {
    let (project, runtime) = (Project::new(), runtime().memory(Size::mib(64)).build().unwrap());
    let greedy = project.load(&runtime, "pipeline: [{ use: g/hoard_memory.wasm, with: { mib: 100 } }]").await;
    let modest = project.load(&runtime, "pipeline: [{ use: g/hoard_memory.wasm, with: { mib: 55 } }]").await;
    for _ in 0..3 {
        let failure = greedy.call("").await.unwrap_err();
        assert_eq!((failure.kind, failure.code.as_str()), (ErrorKind::Temporary, "memory-exhausted"));
        modest.call("").await.unwrap();
    }
}

#[test]
fn with_little_address_space_it_does_without_the_pool() {
    let project = Project::with("pipeline: [{ use: g/upper.wasm }, { use: g/copy_text.wasm }]");
    let mut limited = project.program("sh");
    limited.args(["-c", &format!("ulimit -v 2000000 && {BINARY} run flow.yaml --verbose")]);
    project.start(limited).feed("a\n").done().prints("A\n").says("allocated on demand");
}
