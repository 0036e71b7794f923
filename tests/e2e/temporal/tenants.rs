//! A server whose recorded runs are on Temporal.

use rustix::process::Signal;
use serde_json::json;

use crate::support::Project;
use crate::support::cluster::shared_temporal;
use crate::support::host::Host;

fn host() -> Host {
    let key = "c2x1aWNlZ2F0ZSB0ZXN0IGtleSwgMzIgYnl0ZXMuLi4=";
    Host::start_in(Project::new().on_temporal(shared_temporal()).with_env("SLUICEGATE_SECRET_KEY", key), "")
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_goes_on_while_its_server_is_dead_and_is_then_recorded_once() {
    let mut host = host();
    let (tenant, _worker) = (host.tenant("a"), host.project.worker("--tenant-files state/tenants"));
    tenant.upload("journal").store("w", "serial: [<a>, <b>, <c>]");
    let files = host.files("a");
    files.hold("b").hold("c");
    let run = tenant.begin("w");
    let path = format!("/v1/runs/{run}");
    tenant.until(&path, |report| report["steps"]["b"]["activities"]["journal"]["status"] == "running");
    host.end(Signal::KILL);
    files.mend("b").await_note("c", 1);
    host.serve();
    tenant.until(&path, |report| report["steps"]["c"]["status"] == "running");
    tenant.send(&format!("POST {path}/stop?now=true"), "").is(202);
    assert_eq!(tenant.outcome(&run)["status"], "stopped");
    files.mend("c");
    tenant.send(&format!("POST {path}/restart"), "").is(202);
    assert_eq!((&tenant.outcome(&run)["status"], files.noted()), (&json!("done"), "a b c c".to_owned()));
    assert_eq!(tenant.get(&format!("{path}/logs"))["items"].as_array().unwrap().len(), 4);

    assert_eq!(host.project.json("runs"), json!([]));
    let kept = || {
        host.project
            .program("find")
            .args(["shared", "-type", "f", "-path", &format!("*{run}*")])
            .output()
            .unwrap()
            .stdout
            .len()
    };
    assert!(kept() > 0);
    tenant.send(&format!("DELETE {path}"), "").is(204);
    assert_eq!(kept(), 0);

    files.hold("b");
    tenant.begin("w");
    files.await_note("b", 2);
    host.project.sluicegate("tenant remove a").done();
    let left = || {
        host.project
            .program("find")
            .args(["shared/tenants", "state/tenants", "-type", "f"])
            .output()
            .unwrap()
            .stdout
    };
    crate::support::wait_until("nothing of the tenant is left", || left().is_empty());
}

#[test]
#[ignore = "needs Temporal"]
fn tenants_keep_their_secrets_grants_and_quotas_on_a_worker() {
    let host = host();
    let _worker = host.project.worker("--allow-write . --allow-secrets DB_PASSWORD");
    let tenant = host.tenant("a --quota memory=64MiB --quota storage=2MiB --allow-net https://example.com");
    tenant.upload("leak_secret hoard_memory count").send("PUT /v1/secrets/TOKEN", "hunter2-hunter2").is(201);
    let run = |activities: &str| {
        tenant.outcome(&tenant.store("w", &format!("pipeline: [{activities}]")).begin("w"))
    };
    assert_eq!(
        run("{ use: leak_secret, allow: { secrets: [TOKEN] } }")["outputs"]["leak-secret.length"],
        json!(["15"])
    );
    assert_eq!(
        host.project.program("grep").args(["-r", "hunter2", "shared"]).status().unwrap().code(),
        Some(1)
    );
    for (activities, code) in [
        ("{ use: hoard_memory }", "memory-quota"),
        ("{ use: count }, { use: store-put, with: { key: k } }", "storage-quota"),
        ("{ use: hoard_memory, allow: { write: [work] } }", "not-granted"),
        ("{ use: hoard_memory, allow: { net: ['https://example.com'] } }", "not-granted"),
    ] {
        assert_eq!(run(activities)["error"]["code"], code, "{activities}");
    }
    assert_eq!(tenant.get("/v1/usage")["runs"], 5);
}

#[test]
#[ignore = "needs Temporal"]
fn a_run_that_is_accepted_while_temporal_is_away_starts_when_it_is_back() {
    let port = crate::support::services::free_port();
    let project = Project::new().on_temporal(port);
    let (temporal, host) = (project.temporal(port, &[]), Host::start_in(project, ""));
    let tenant = host.tenant("a");
    drop(temporal);
    let run = tenant.upload("upper").store("w", "pipeline: [{ use: upper }]").begin("w");
    // The server says this once Temporal's client has given up trying by itself.
    host.server.as_ref().unwrap().await_stderr("trying again");
    let (_temporal, _worker) = (host.project.temporal(port, &[]), host.project.worker(""));
    assert_eq!(tenant.outcome(&run)["status"], "done");
}
