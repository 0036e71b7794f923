//! What is known of a plan without running it, and what the store on this machine keeps.

use crate::support::plan::expand;
use crate::support::{Project, assert_has, repository};

#[test]
fn a_secret_is_checked_before_the_run_and_never_reaches_the_store() {
    let project = Project::plan(
        "serial: [<a>, { pipeline: [{ use: g/leak_secret.wasm, with: { token: { secret: TOKEN } }, allow: { secrets: [TOKEN] } }] }]",
    );
    project.run("").fails("user", "missing-secret");
    assert_eq!(project.noted(), "");
    let mut command = project.command("run flow.yaml");
    command.env("TOKEN", "hunter2-hunter2");
    project.start(command).feed("").exits(2);
    for file in project.list("state").iter().filter(|file| *file != "locks") {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(project.path("state").join(file)).unwrap())
                .contains("hunter2")
        );
    }
}

#[test]
fn the_graph_and_the_schema_describe_a_plan() {
    let plan = "{ variables: { v: 1 }, serial: [<end|on_error: { run: x }>, { case: v, when: [<b|equals: '\"]; click'>] }], exceptions: { x: { <=x> } } }";
    let project = Project::plan(plan);
    let graph = project.sluicegate("check --graph flow.yaml").done().stdout;
    for part in [
        "flowchart TD\n",
        "subgraph n1[\"end\"]",
        "n1 ==> ",
        "-.->|\"on error, then raise\"|",
        "#34;#93;#59; click",
    ] {
        assert_has(&graph, part);
    }
    let schema = serde_json::from_str(&project.sluicegate("schema").done().stdout).unwrap();
    let parse = |text: &str| sluicegate_workflow::Source::inline(text).parse::<serde_json::Value>().unwrap();
    assert!(jsonschema::is_valid(&schema, &parse(&expand(plan))));
    assert!(jsonschema::is_valid(
        &schema,
        &parse(&std::fs::read_to_string(repository().join("examples/rollup/plan.yaml")).unwrap())
    ));
    assert!(!jsonschema::is_valid(&schema, &parse("serial: [{ pipline: [] }]")));
}

#[test]
fn pruning_keeps_new_and_running_runs_and_what_they_need() {
    let project = Project::plan("serial: [<a>]");
    project.run("").done();
    project.break_on("a", "user").run("").exits(2);
    let count = || project.json("runs").as_array().unwrap().len();
    project.sluicegate("prune --older-than 1h").done();
    assert_eq!(count(), 2);
    project.sluicegate("prune --older-than 0 --keep 1").done();
    assert_eq!(count(), 1);
    let running = project.mend("a").hold("a").start_restart("");
    project.await_note("a", 3);
    project.sluicegate("prune --older-than 0").done();
    project.mend("a");
    running.wait().done();
    project.sluicegate("prune --older-than 0").done();
    let store = rusqlite::Connection::open(project.path("state/sluicegate.db")).unwrap();
    for table in ["runs", "blobs", "steps", "attempts", "logs", "tries"] {
        assert_eq!(
            store.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)),
            Ok(0),
            "{table}"
        );
    }
}
