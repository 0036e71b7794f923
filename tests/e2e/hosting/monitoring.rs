//! Usage, metrics, logs and traces.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::host::Host;
use crate::support::web::{Server, reply};
use crate::support::{Project, assert_has};

#[test]
fn usage_is_metered_for_each_tenant_and_outlasts_the_process() {
    let mut host = Host::start();
    let (tenant, idle, scraper) =
        (host.tenant("a"), host.tenant("idle"), host.client("token add --operator --scope read"));
    tenant.upload("upper").store("w", "pipeline: [{ use: upper }]");
    (0..3).for_each(|_| drop(tenant.call("w", "hello\n").is(200)));
    tenant.call("w", b"\xff\n").is(422);
    let metrics =
        scraper.send("GET /metrics", "").is(200).says("sluicegate_tenant_runs_total{tenant=\"a\"} 4");
    metrics.says("sluicegate_http_requests_total{route=\"POST /v1/workflows/{name}/call\",status=\"200\"} 3");
    host.with_token("").send("GET /healthz", "").is(200);

    let log = host.end(Signal::TERM).done().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&lines[0]["message"], &lines[0]["url"]), (&json!("listening"), &json!(tenant.url)));
    host.serve();
    let usage = tenant.get("/v1/usage");
    assert_eq!(
        ["runs", "failures", "bytes_in", "bytes_out"].map(|key| usage[key].as_u64().unwrap()),
        [4, 1, 15, 15]
    );
    assert!(usage["cpu_seconds"].as_f64() > Some(0.0) && usage["memory_byte_seconds"].as_f64() > Some(0.0));
    assert_eq!(idle.get("/v1/usage")["runs"], 0);
    assert_has(host.project.sluicegate("tenant list").done().stdout, "15 B");
}

/// The fields of a protobuf message that have this number and a length.
fn fields(mut message: &[u8], wanted: u8) -> Vec<&[u8]> {
    fn varint(bytes: &mut &[u8]) -> usize {
        let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| *byte < 128).unwrap() + 1);
        *bytes = rest;
        digits.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 127))
    }
    let mut found = Vec::new();
    while !message.is_empty() {
        let tag = varint(&mut message);
        let length = match tag & 7 {
            0 => message.iter().position(|byte| *byte < 128).unwrap() + 1,
            2 => varint(&mut message),
            1 => 8,
            _ => 4,
        };
        found.extend((tag == usize::from(wanted) << 3 | 2).then_some(&message[..length]));
        message = &message[length..];
    }
    found
}

#[test]
fn a_collector_gets_a_span_for_the_run_each_step_and_each_activity() {
    let collector = Server::start(|_| reply(200, &[], ""));
    let mut host = Host::start_in(
        Project::new().with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.origin).with_env("NO_PROXY", "*"),
        "",
    );
    let tenant = host.tenant("a");
    tenant.outcome(&tenant.upload("journal").store("w", "serial: [<a>]").begin("w"));
    host.end(Signal::TERM).done();
    let requests = collector.requests();
    let scopes =
        requests.iter().flat_map(|request| fields(&request.body, 1)).flat_map(|resource| fields(resource, 2));
    let spans: Vec<&[u8]> = scopes.flat_map(|scope| fields(scope, 2)).collect();
    let named = |name: &str| *spans.iter().find(|span| fields(span, 5) == [name.as_bytes()]).unwrap();
    for (child, parent) in [("activity", "step"), ("step", "run"), ("run", "tenant")] {
        assert_eq!(fields(named(child), 4), fields(named(parent), 2), "{child}");
    }
}
