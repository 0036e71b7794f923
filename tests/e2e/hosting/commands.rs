//! `deploy`, and the run commands against a server.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::host::Host;
use crate::support::{Project, assert_has, guests};

#[test]
fn deploy_pins_a_workflows_own_components_and_run_streams_through_it() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let run = |arguments: &str, input: &str| host.command(&tenant, arguments).feed(input);
    tenant.send("PUT /v1/components/it", guests::bytes("take")).is(201);
    tenant.store("bystander", "pipeline: [{ use: it, with: { count: 1 } }]");
    for (folder, guest) in [("loud", "upper"), ("plain", "copy_text")] {
        host.project
            .write(&format!("{folder}/it.wasm"), guests::bytes(guest))
            .write(&format!("{folder}/{folder}.yaml"), "pipeline: [{ use: ./it.wasm }]");
        run(&format!("deploy {folder}/{folder}.yaml"), "").done().says("Uploaded it@sha256:");
    }
    assert_eq!(tenant.call("bystander", "a\nb\n").text, "a\n");
    let lines = "line\n".repeat(2_000_000);
    run("run loud", &lines).done().prints(&lines.to_uppercase());
    run("run plain/plain.yaml", "a\n").done().prints("a\n");
    host.project
        .write("plain/plain.yaml", "pipeline: [{ use: ../g/fail.wasm, with: { kind: user, after: 2 } }]");
    run("run plain/plain.yaml", "").exits(2).says("is not what is deployed");
    run("deploy plain/plain.yaml", "").done();
    let mut broken = host.command(&tenant, "run plain --report report.json");
    broken.send("one\n");
    assert_eq!(broken.line(), "one");
    broken.feed("two\n").fails("user", "bad-row");
    run("run missing", "").exits(2).says("no workflow `missing`");
    host.command(&host.with_token("wrong"), "runs").feed("").exits(2).says("unauthenticated");
}

#[test]
fn a_plan_on_a_server_is_run_listed_stopped_and_restarted_as_one_here() {
    let mut host =
        Host::start_in(Project::plan("{ variables: { v: 0 }, serial: [<a>, <b>, { <=${v}> }] }"), "");
    let tenant = host.tenant("a");
    host.command(&tenant, "deploy flow.yaml").wait().done();
    let files = host.files("a");
    files.break_on("a", "user").hold("b");
    let failed = host
        .command(&tenant, "run flow --var v=7 --report report.json")
        .wait()
        .fails("user", "bad")
        .says("[a/journal] saying a");
    let id = failed.report["id"].as_str().unwrap();
    assert_has(host.command(&tenant, "runs").wait().done().stdout, id);

    files.mend("a");
    let restarted = host.command(&tenant, &format!("restart {id} --report report.json"));
    files.await_note("b", 1);
    host.command(&tenant, &format!("stop --now {id}")).wait().done();
    restarted.wait().exits(130).steps("a:done b:stopped");
    let restarted = host.command(&tenant, &format!("restart {id} --report report.json"));
    files.await_note("b", 2);
    host.end(Signal::KILL);
    files.mend("b");
    host.serve();
    restarted.wait().done();
    assert_eq!(files.noted(), "a a b b b 7");
    let detail: Value =
        serde_json::from_str(&host.command(&tenant, &format!("runs {id} --json")).wait().done().stdout)
            .unwrap();
    assert_eq!(detail["tries"].as_array().unwrap().len(), 4);
}
