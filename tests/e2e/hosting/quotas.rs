//! Each quota, and what is answered past it.

use serde_json::json;

use crate::support::guests;
use crate::support::host::{Answer, Host};
use crate::support::wait::within_a_few_tries;

#[test]
fn runs_queue_up_to_their_quota_and_calls_do_not() {
    let host = Host::start();
    let (tenant, other) =
        (host.tenant("a --quota concurrent_runs=1 --quota queued-runs=2"), host.tenant("b"));
    tenant.upload("journal").store("plan", "serial: [<a>]").store("pipe", "<=b>");
    let files = host.files("a");
    files.hold("a");
    let keyed = |key: &str| {
        Answer::from(tenant.request("POST /v1/workflows/plan/runs").header("Idempotency-Key", key))
    };
    let runs = ["x", "y", "z"].map(|key| keyed(key).is(202).json()["id"].as_str().unwrap().to_owned());
    keyed("y").is(200);
    keyed("new").refuses(429, "queue-quota");
    files.await_note("a", 1);
    assert!(
        tenant
            .send("POST /v1/workflows/plan/runs", "")
            .refuses(429, "queue-quota")
            .headers
            .contains_key("retry-after")
    );
    tenant.call("pipe", "").refuses(429, "concurrency-quota");
    other.upload("journal").store("pipe", "<=b>").call("pipe", "").is(200);
    tenant.send(&format!("POST /v1/runs/{}/stop", runs[2]), "").is(202);
    assert_eq!((&tenant.outcome(&runs[2])["status"], files.notes().len()), (&json!("stopped"), 1));
    files.mend("a");
    runs[..2].iter().for_each(|run| assert_eq!(tenant.outcome(run)["status"], "done"));
}

#[test]
fn run_time_caps_a_timeout_of_nothing_or_too_much() {
    let host = Host::start();
    let tenant = host.tenant("a --quota run_time=300ms");
    tenant
        .upload("spin sleep")
        .store("spin", "{ timeout: 0, pipeline: [{ use: spin, timeout: 1h }] }")
        .call("spin", "")
        .refuses(500, "timeout");
    let steps = ["{ pipeline: [{ use: sleep, with: { ms: 100 } }] }"; 50].join(", ");
    tenant.store("long", &format!("serial: [{steps}]"));
    // A run is stopped at twice its time, which can overtake the timeout if the server gets no processor.
    let report = within_a_few_tries("a run ends without being stopped", || {
        let report = tenant.outcome(&tenant.begin("long"));
        (report["status"] != "stopped").then_some(report)
    });
    assert_eq!(report["error"]["code"], "timeout");
    let retried =
        "{ retry: { attempts: 1000000, backoff: 1ms, timeouts: true }, pipeline: [{ use: sleep }] }";
    assert_eq!(tenant.outcome(&tenant.store("retried", retried).begin("retried"))["status"], "stopped");
}

#[test]
fn memory_and_activities_are_bounded_for_the_whole_tenant() {
    let host = Host::start();
    let tenant = host.tenant("a --quota memory=64MiB --quota activities=2");
    tenant
        .upload("hoard_memory")
        .store("hoard", "pipeline: [{ use: hoard_memory, memory: 2GiB }]")
        .call("hoard", "")
        .refuses(429, "memory-quota");
    tenant.store("modest", "pipeline: [{ use: hoard_memory, with: { mib: 32 } }]").call("modest", "").is(200);
    let three = ["a", "b", "c"].map(|name| format!("{{ use: hoard_memory, name: {name} }}")).join(", ");
    tenant.try_store("wide", &format!("pipeline: [{three}]")).refuses(422, "too-many-instances");
}

#[test]
fn storage_counts_uploads_inputs_and_what_guests_write_and_is_freed_by_deleting() {
    let host = Host::start();
    let tenant = host.tenant("a --quota storage=4MiB --quota upload=3MiB");
    let (large, fits) = (vec![b'\n'; 30 << 20], vec![b'\n'; 5 << 19]);
    tenant
        .upload("touch_path")
        .store("keep", "serial: [{ pipeline: [{ use: store-put, from: input, with: { key: k } }] }]");
    for route in
        ["PUT /v1/files/f", "PUT /v1/components/c", "PUT /v1/workflows/w", "POST /v1/workflows/keep/runs"]
    {
        assert_eq!(tenant.send(route, &large).refuses(413, "upload-quota").headers["connection"], "close");
    }
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(vec![0; 7 << 19]));
    Answer::from(tenant.request("PUT /v1/files/f").body(unannounced)).refuses(413, "upload-quota");
    tenant.send("PUT /v1/files/f", &fits).is(201);
    tenant.send("PUT /v1/files/g", &fits).refuses(413, "storage-quota");
    tenant.send("POST /v1/workflows/keep/runs", &fits).refuses(413, "storage-quota");
    tenant.store(
        "fill",
        "pipeline: [{ use: touch_path, with: { how: fill, path: full }, allow: { write: [.] } }]",
    );
    tenant.store("write", "pipeline: [{ use: write-file, with: { path: out }, allow: { write: [.] } }]");
    tenant.call("write", &fits).refuses(413, "storage-quota");
    tenant.until("/v1/files", |files| files["items"].as_array().unwrap().len() == 1);
    tenant.until("/v1/usage", |usage| usage["storage_bytes"].as_u64() < Some(7 << 19));
    tenant.call("fill", "").refuses(413, "storage-quota");
    ["f", "full"].iter().for_each(|file| drop(tenant.send(&format!("DELETE /v1/files/{file}"), "").is(204)));
    tenant.until("/v1/usage", |usage| usage["storage_bytes"].as_u64() < Some(1 << 20));
    let run = tenant.send("POST /v1/workflows/keep/runs", &fits).is(202).json();
    assert_eq!(tenant.outcome(run["id"].as_str().unwrap())["error"]["code"], "storage-quota");
}

#[test]
fn requests_compiles_and_definitions_are_counted() {
    let host = Host::start();
    let tenant = host.tenant("a --quota compiles_per_hour=1 --quota definitions=2 --quota agents=0");
    tenant
        .upload("upper upper")
        .send("PUT /v1/components/other", guests::bytes("count"))
        .refuses(429, "compile-quota");
    tenant
        .store("a", "serial: []")
        .store("b", "serial: []")
        .store("b", "parallel: []")
        .try_store("c", "serial: []")
        .refuses(429, "count-quota");
    tenant.send("PUT /v1/agents/a", "{ feed: f, pipeline: [{ use: upper }] }").refuses(429, "count-quota");
    let slow = host.tenant("b --quota requests_per_second=1");
    let refusal =
        (0..1000).map(|_| slow.send("GET /v1/runs", "")).find(|answer| answer.status != 200).unwrap();
    assert_eq!(refusal.refuses(429, "request-quota").headers["retry-after"], "1");
    host.project.sluicegate("tenant set b --quota memroy=1").exits(2).says("did you mean `memory`?");
    host.project.sluicegate("tenant set b --quota concurrent_runs=0").exits(2);
}

#[test]
fn a_report_that_would_take_too_much_memory_is_refused() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let steps = ["{ pipeline: [{ use: count, with: { to: 1, width: 4000000 } }] }"; 18].join(", ");
    let run = tenant.upload("count").store("w", &format!("serial: [{steps}]")).begin("w");
    tenant.until("/v1/runs", |runs| runs["items"][0]["status"] == "done");
    for part in ["", "/history"] {
        tenant.send(&format!("GET /v1/runs/{run}{part}"), "").refuses(422, "report-too-large");
    }
    tenant.send(&format!("DELETE /v1/runs/{run}"), "").is(204);
}
