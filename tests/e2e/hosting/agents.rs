//! Agents on a server.

use rustix::process::Signal;
use serde_json::json;

use crate::support::feed::page;
use crate::support::host::Host;
use crate::support::web::{Server, reply};

#[test]
fn an_agent_runs_while_it_is_deployed_and_its_entries_can_be_retried_and_skipped() {
    let mut host = Host::start();
    let tenant = host.tenant("a");
    tenant.upload("probe_agent");
    let files = host.files("a");
    files.publish("c@3 b@2 a@1").break_on("a", "user").break_on("b", "trap");
    tenant
        .send(
            "PUT /v1/agents/probe",
            "{ feed: feed.atom, poll: 20ms, use: probe_agent, allow: { write: [work] } }",
        )
        .is(201);
    let agent = tenant.until("/v1/agents/probe", |agent| agent["state"] == "failed");
    assert_eq!(
        (&agent["status"]["failed"][0]["id"], &agent["status"]["blocked"]["id"]),
        (&json!("a"), &json!("b"))
    );
    host.command(&tenant, "agent skip").wait().done().says("`b` is set aside");
    files.await_note("c", 1);
    files.mend("a").noted();
    tenant.send("POST /v1/agents/probe/skip", "").refuses(409, "not-blocked");
    crate::support::assert_has(host.command(&tenant, "agent status").wait().done().stdout, "it is bad");
    host.command(&tenant, "agent retry probe a").wait().done();
    tenant.until("/v1/agents/probe", |agent| {
        agent["status"]["failed_count"] == 1 && agent["status"]["parked_count"] == 0
    });
    tenant.send("DELETE /v1/components/probe_agent", "").refuses(409, "in-use");

    host.end(Signal::TERM).done();
    files.publish("d@4 c@3 b@2 a@1");
    host.serve();
    files.await_note("d", 1);
    assert_eq!(tenant.send("POST /v1/agents/probe/stop", "").is(200).json()["state"], "stopped");
    assert_eq!(files.noted(), "a stop start d stop");
    tenant.send("DELETE /v1/agents/probe", "").is(204);
    assert_eq!(tenant.get("/v1/agents")["items"], json!([]));
}

#[test]
fn an_agent_stops_when_its_feeds_origin_is_revoked() {
    let (host, feed) = (Host::start(), Server::start(|_| reply(200, &[], page("a@1"))));
    let tenant = host.tenant(&format!("a --allow-net {}", feed.origin));
    tenant
        .upload("upper")
        .send("PUT /v1/agents/a", format!("{{ feed: '{}/', pipeline: [{{ use: upper }}] }}", feed.origin))
        .is(201);
    tenant.until("/v1/agents/a", |agent| agent["status"]["delivered"] == 1);
    host.project.sluicegate(&format!("tenant set a --revoke {}", feed.origin)).done();
    assert_eq!(
        tenant.until("/v1/agents/a", |agent| agent["state"] == "failed")["error"]["code"],
        "not-granted"
    );
}
