//! `allow.net`. Every address here is a server of the test's own, on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sluicegate_runtime::{Builder, Failure};

use crate::support::web::{Server, reply, tls_for};
use crate::support::{Project, assert_has, run, runtime};

fn fetch(url: &str, more: &str, grants: &[&str]) -> String {
    format!(
        "pipeline: [{{ use: g/fetch.wasm, with: {{ url: '{url}', {more} }}, allow: {{ net: {grants:?} }} }}]"
    )
}

/// A runtime for which every name is at 127.0.0.1.
fn resolving() -> Builder {
    runtime().resolver(Arc::new(|_| Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) })))
}

async fn call(runtime: Builder, workflow: &str) -> Result<String, Failure> {
    let output = Project::new().load(&runtime.build().unwrap(), workflow).await.call("").await;
    output.map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_granted_origin_is_reached_over_one_connection() {
    let server = Server::start(|request| {
        reply(200, &[], format!("{} {} {}", request.method, request.path, request.body.len()))
    });
    let url = format!("{}/a?b=c", server.origin);
    run(&fetch(&url, "times: 5", &[&server.origin]), "").done().prints(&"200 GET /a?b=c 0\n".repeat(5));
    assert_eq!(server.connections(), 1);
    run(&fetch(&url, &format!("body: {}", "x".repeat(300_000)), &[&server.origin]), "")
        .done()
        .prints("200 POST /a?b=c 300000\n");
}

#[test]
fn another_origin_is_denied_with_the_line_that_would_permit_it() {
    let (granted, other) = (Server::start(|_| reply(200, &[], "")), Server::start(|_| reply(200, &[], "")));
    let line = format!(r#"allow: {{ net: ["{}"] }}"#, other.origin);
    run(&fetch(&other.origin, "", &[]), "").fails("user", "not-granted").says(&line);
    run(&fetch(&other.origin, "", &[&granted.origin]), "").fails("user", "not-granted").says(&line);
    run(&fetch(&other.origin, "", &[&other.origin.replace("http", "https"), "127.0.0.0/8"]), "").exits(2);
    run(&fetch(&format!("{}@127.0.0.1:{}/", granted.origin, other.port), "", &[&granted.origin]), "")
        .exits(2);
    assert_eq!(other.connections(), 0);
}

#[test]
fn the_host_follows_no_redirect_and_uses_no_proxy() {
    let other = Server::start(|_| reply(200, &[], ""));
    let target = other.origin.clone();
    let server = Server::start(move |_| reply(302, &[("location", &target)], "moved"));
    let project = Project::with(&fetch(&server.origin, "", &[&server.origin]));
    let mut command = project.command("run flow.yaml");
    command.env("http_proxy", &other.origin).env_remove("no_proxy").env_remove("NO_PROXY");
    project.start(command).feed("").done().prints("302 moved\n");
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_name_at_a_private_address_needs_that_address_granted_too() {
    let server = Server::start(|request| reply(200, &[], request.header("host").unwrap()));
    let named = format!("http://api.test:{}", server.port);
    let failure = call(resolving(), &fetch(&named, "", &[&named])).await.unwrap_err();
    assert_has(failure.hints.join("\n"), &format!(r#"net: ["{named}", "{}"]"#, server.origin));
    assert!(call(resolving(), &fetch(&named, "", &[&named, "http://127.0.0.1:1"])).await.is_err());
    assert_eq!(server.connections(), 0);
    for address in [&server.origin, "127.0.0.0/8"] {
        assert_eq!(
            call(resolving(), &fetch(&named, "", &[&named, address])).await.unwrap(),
            format!("200 api.test:{}\n", server.port)
        );
    }
    let local = format!("http://localhost:{}", server.port);
    call(resolving(), &fetch(&local, "", &[&local])).await.unwrap();
}

#[tokio::test]
async fn a_name_is_resolved_once_and_its_connection_is_not_lent_to_a_lesser_grant() {
    let (server, lookups, project) =
        (Server::start(|_| reply(200, &[], "")), Arc::new(AtomicUsize::new(0)), Project::new());
    let counter = lookups.clone();
    let runtime = runtime().resolver(Arc::new(move |_| {
        counter.fetch_add(1, SeqCst);
        Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) })
    }));
    let (runtime, named) = (runtime.build().unwrap(), format!("http://api.test:{}", server.port));
    project.load(&runtime, &fetch(&named, "", &[&named, &server.origin])).await.call("").await.unwrap();
    assert_eq!(lookups.load(SeqCst), 1);
    project.load(&runtime, &fetch(&named, "", &[&named])).await.call("").await.unwrap_err();
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn tls_checks_the_certificate_and_the_name() {
    let (tls, certificate) = tls_for("api.test");
    let server = Server::start_with(Some(tls), |_| reply(200, &[], "private"));
    let flow = |name: &str| {
        let origin = format!("https://{name}:{}", server.port);
        fetch(&origin, "times: 2", &[&origin, "127.0.0.1/32"])
    };
    let trusting = || resolving().trust(certificate.der().to_vec());
    assert_eq!(call(trusting(), &flow("api.test")).await.unwrap(), "200 private\n200 private\n");
    assert_eq!(server.connections(), 1);
    assert_eq!(call(resolving(), &flow("api.test")).await.unwrap_err().code, "tls-failed");
    assert_eq!(call(trusting(), &flow("other.test")).await.unwrap_err().code, "tls-failed");
}

#[test]
fn a_request_ends_at_the_deadline_and_a_cut_response_is_no_success() {
    let silent = Server::start(|_| {
        loop {
            std::thread::park();
        }
    });
    run(&fetch(&silent.origin, "", &[&silent.origin]).replace("allow", "timeout: 200ms, allow"), "")
        .fails("processing", "timeout");
    let cutting = Server::start(|_| reply(200, &[], "a long answer").cut(4));
    run(&fetch(&cutting.origin, "", &[&cutting.origin]), "").fails("temporary", "connection-failed");
}

#[test]
fn open_requests_are_limited() {
    let server = Server::start(|_| reply(200, &[], "unread"));
    run(&fetch(&server.origin, "times: 100", &[&server.origin]), "").done();
    run(&fetch(&server.origin, "times: 100, hold: true", &[&server.origin]), "")
        .exits(75)
        .says("more than 32 requests");
}
