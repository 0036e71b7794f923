//! Streaming a body through a pipeline and back.

use std::io::{ErrorKind, Read, Write};

use serde_json::json;

use crate::support::host::Host;
use crate::support::wait_until;

const LAST_CHUNK: &str = "\r\n0\r\n\r\n";

#[test]
fn a_call_streams_both_ways_and_is_not_recorded() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let mut call = tenant.upload("upper").store("shout", "pipeline: [{ use: upper }]").open_call("shout");
    for word in ["one", "two"] {
        call.send(&format!("{word}\n")).unwrap();
        assert!(call.receives(&word.to_uppercase()));
    }
    call.send("").unwrap();
    assert!(call.receives(LAST_CHUNK));
    let small = tenant.call("shout", "<b>\n").is(200);
    assert_eq!(
        (&*small.text, small.headers["content-type"].to_str().unwrap()),
        ("<B>\n", "application/octet-stream")
    );
    assert!(!small.headers.contains_key("connection") && !call.received.contains("connection:"));
    assert_eq!(tenant.call("shout", "").is(200).text, "");
    assert_eq!(tenant.get("/v1/runs")["items"], json!([]));
}

#[test]
fn a_client_that_does_not_read_is_not_read_from() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let mut call =
        tenant.upload("copy_text").store("copy", "pipeline: [{ use: copy_text }]").open_call("copy");
    let piece = ("x".repeat(1023) + "\n").repeat(256);
    let chunk = format!("{:x}\r\n{piece}\r\n", piece.len()).into_bytes();
    let mut sent = 0;
    call.socket.set_nonblocking(true).unwrap();
    wait_until("the server is idle, and yet takes no more", || {
        host.server.as_ref().unwrap().await_idle();
        let sent_before = sent;
        loop {
            match call.socket.write(&chunk[sent % chunk.len()..]) {
                Ok(count) => sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return sent == sent_before,
                Err(error) => panic!("the call ended: {error}"),
            }
            assert!(sent < 400 * chunk.len(), "the server goes on reading");
        }
    });
    assert!(tenant.get("/v1/usage")["memory_bytes"].as_u64() < Some(16 << 20));
}

#[test]
fn a_failure_before_the_first_byte_is_a_problem_and_is_recorded_without_its_input() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant
        .upload("fail")
        .store("fail", "{ variables: { kind: null }, pipeline: [{ use: fail, with: { kind: '${kind}' } }] }");
    let call = |query: &str| tenant.send(&format!("POST /v1/workflows/fail/call?{query}"), "private words\n");
    call("").refuses(422, "missing-variable");
    call("kind=user").refuses(400, "bad-request").says("var.NAME");
    call("var.kind=other").refuses(500, "broken");
    assert_eq!(call("var.kind=temporary").refuses(503, "busy").headers["retry-after"], "2");
    let problem = call("var.kind=user").refuses(422, "bad-row").json();
    assert_eq!((&problem["activity"], &problem["kind"]), (&json!("fail"), &json!("user")));
    let path = format!("/v1/runs/{}", problem["report"]["id"].as_str().unwrap());
    assert_eq!(tenant.get(&path)["activities"]["fail"]["error"]["code"], "bad-row");
    tenant.send(&format!("POST {path}/restart"), "").refuses(409, "not-restartable");
    assert!(
        !String::from_utf8_lossy(&std::fs::read(host.project.path("state/sluicegate.db-wal")).unwrap())
            .contains("private words")
    );
    tenant.store("plan", "serial: []").call("plan", "").refuses(422, "not-a-pipeline");
}

#[test]
fn a_failure_after_the_first_byte_breaks_the_response_in_either_version_of_http() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let mut call = tenant
        .upload("fail")
        .store("fail", "pipeline: [{ use: fail, with: { kind: user, after: 2 } }]")
        .open_call("fail");
    call.send("one\n").unwrap();
    assert!(call.receives("one") && call.received.starts_with("HTTP/1.1 200"));
    call.send("two\n").unwrap();
    assert!(call.receives("two") && !call.receives(LAST_CHUNK));
    let id = call.received.lines().find_map(|line| line.strip_prefix("sluicegate-run: ")).unwrap();
    assert_eq!(tenant.get(&format!("/v1/runs/{id}"))["error"]["code"], "bad-row");

    let mut socket = tenant.socket();
    write!(
        socket,
        "POST /v1/workflows/fail/call HTTP/1.0\r\nauthorization: Bearer {}\r\ncontent-length: 8\r\n\r\none\n",
        tenant.token
    )
    .unwrap();
    socket.read_exact(&mut [0; 12]).and(socket.write_all(b"two\n")).unwrap();
    assert_eq!(socket.read_to_end(&mut Vec::new()).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[test]
fn a_client_that_goes_away_terminates_its_run() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant
        .upload("spin count copy_text")
        .store("silent", "pipeline: [{ use: spin }]")
        .store("endless", "pipeline: [{ use: count }]");
    let keep = "pipeline: [{ use: copy_text }, { use: write-file, with: { path: out/kept }, allow: { write: [out] } }]";
    tenant.store("keep", keep);
    for (name, pieces) in
        [("silent", &[""][..]), ("silent", &["unread", "body"]), ("endless", &[""]), ("keep", &["half\n"])]
    {
        let mut call = tenant.open_call(name);
        pieces.iter().for_each(|piece| call.send(piece).unwrap());
        tenant.until("/v1/usage", |usage| usage["running"] == 1);
        drop(call);
        tenant.until("/v1/usage", |usage| usage["running"] == 0 && usage["memory_bytes"] == 0);
    }
    tenant.send("GET /v1/files/out/kept", "").is(404);
}
