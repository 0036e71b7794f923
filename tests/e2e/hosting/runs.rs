//! Recorded runs on a server, through crashes and drains.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::host::{Answer, Host};
use crate::support::{Project, assert_has, wait_until};

#[test]
fn a_key_starts_one_run_however_often_and_however_soon_it_is_sent() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.upload("upper").store("w", "{ variables: { v: 1 }, pipeline: [{ use: upper }] }");
    let start = |query: &str, body: &'static str| {
        Answer::from(
            tenant
                .request(&format!("POST /v1/workflows/w/runs?{query}"))
                .header("Idempotency-Key", "k")
                .body(body),
        )
    };
    let answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| start("var.v=2", "a\n"))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(answers.iter().filter(|answer| answer.status == 202).count(), 1);
    let id = answers[0].json()["id"].take();
    assert!(answers.iter().all(|answer| answer.json()["id"] == id));
    assert_eq!(tenant.outcome(id.as_str().unwrap())["outputs"], json!({ "upper.output": ["A"] }));
    start("var.v=3", "a\n").refuses(422, "idempotency-key-reused");
    start("var.v=2", "b\n").refuses(422, "idempotency-key-reused");
    let other = host.tenant("b");
    Answer::from(
        other.store("w", "serial: []").request("POST /v1/workflows/w/runs").header("Idempotency-Key", "k"),
    )
    .is(202);
}

#[test]
fn a_run_is_watched_stopped_restarted_and_deleted() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant
        .upload("journal")
        .store("w", "{ variables: { v: old }, serial: [<a>, <b>, <c>, { name: d, <=${v}> }] }");
    let files = host.files("a");
    files.hold("b");
    let id = tenant.begin("w");
    let (path, events) =
        (format!("/v1/runs/{id}"), tenant.request(&format!("GET /v1/runs/{id}/events")).send().unwrap());
    files.await_note("b", 1);
    assert_eq!(tenant.get(&path)["steps"]["b"]["activities"]["journal"]["status"], "running");
    tenant.send(&format!("DELETE {path}"), "").refuses(409, "still-running");
    tenant.send(&format!("POST {path}/restart"), "").refuses(409, "still-running");
    tenant.send(&format!("POST {path}/stop?now=true"), "").is(202);
    let events = events.text().unwrap();
    let last: Value = serde_json::from_str(events.split_once("event: end\ndata: ").unwrap().1).unwrap();
    assert_eq!((&last["status"], events.matches("event: log").count()), (&json!("stopped"), 2));
    assert_has(
        Answer::from(tenant.request(&format!("GET {path}/events")).header("Last-Event-ID", "999"))
            .text
            .lines()
            .next()
            .unwrap(),
        "event: end",
    );
    tenant.send(&format!("POST {path}/stop"), "").refuses(409, "not-running");

    files.mend("b").noted();
    tenant.store("w", "{ variables: { v: old }, serial: [<a>, <b>, <c>, { name: d, <=edited-${v}> }] }");
    tenant
        .send(
            &format!("POST {path}/restart"),
            r#"{ "skip": ["c"], "refresh": true, "variables": { "v": "new" } }"#,
        )
        .is(202);
    assert_eq!((&tenant.outcome(&id)["status"], files.noted()), (&json!("done"), "b edited-new".to_owned()));
    assert_eq!(tenant.get(&format!("{path}/history"))["tries"][0]["status"], "stopped");
    assert_eq!(tenant.get(&format!("{path}/logs?limit=1"))["items"][0]["line"]["message"], "saying a");
    tenant.send(&format!("DELETE {path}"), "").is(204);
    tenant.send(&format!("GET {path}"), "").refuses(404, "unknown-run");
}

#[test]
fn accepted_runs_survive_a_kill_and_resume_unasked() {
    let mut host = Host::start();
    let tenant = host.tenant("a --quota concurrent_runs=2");
    tenant.upload("journal").store("w", "serial: [<a>, <b>]").store("stopped", "serial: [<x>, <never>]");
    let files = host.files("a");
    files.hold("b").hold("x");
    let stopped = tenant.begin("stopped");
    files.await_note("x", 1);
    tenant.send(&format!("POST /v1/runs/{stopped}/stop"), "").is(202);
    let runs = [(); 5].map(|()| tenant.begin("w"));
    files.await_note("b", 1);
    host.project.sluicegate("serve --listen 127.0.0.1:0").exits(2).says("a server is using");
    host.end(Signal::KILL);
    files.mend("b").mend("x").noted();
    host.serve();
    files.await_note("b", 6);
    runs.iter().for_each(|run| assert_eq!(tenant.outcome(run)["status"], "done"));
    assert_eq!(
        (files.noted_sorted(), &tenant.outcome(&stopped)["status"]),
        ("a a a a b b b b b".to_owned(), &json!("stopped"))
    );
}

#[test]
fn sigterm_lets_calls_and_running_steps_finish_and_the_rest_resumes() {
    let mut host = Host::start_in(Project::new(), "--drain 10m");
    let tenant = host.tenant("a");
    tenant
        .upload("journal upper")
        .store("w", "serial: [<a>, <b>]")
        .store("shout", "pipeline: [{ use: upper }]");
    let files = host.files("a");
    files.hold("a");
    let (run, mut call) = (tenant.begin("w"), tenant.open_call("shout"));
    call.send("early\n").unwrap();
    assert!(call.receives("EARLY"));
    files.await_note("a", 1);
    host.server.as_ref().unwrap().signal(Signal::TERM);
    wait_until("it stops listening", || std::net::TcpStream::connect(("127.0.0.1", host.port)).is_err());
    call.send("late\n").and(call.send("")).unwrap();
    assert!(call.receives("LATE\n\r\n0\r\n\r\n"));
    files.mend("a");
    host.server.take().unwrap().wait().done();
    assert_eq!(files.noted(), "a");

    (host.flags, _) = ("--drain 100ms".to_owned(), files.hold("b"));
    host.serve();
    files.await_note("b", 1);
    assert_eq!(files.notes()[1].what, "b");
    assert_eq!(files.notes()[1].attempt, 1);
    host.end(Signal::TERM).done();
    files.mend("b");
    host.serve();
    assert_eq!((&tenant.outcome(&run)["status"], files.noted()), (&json!("done"), "b b".to_owned()));
}

#[test]
fn old_runs_are_pruned_and_failed_calls_do_not_push_out_runs() {
    let host = Host::start_in(Project::new(), "--keep-runs 2");
    let tenant = host.tenant("a");
    tenant
        .upload("fail journal")
        .store("w", "serial: []")
        .store("held", "serial: [<a>]")
        .store("fail", "pipeline: [{ use: fail, with: { kind: user } }]");
    host.files("a").hold("a");
    tenant.begin("held");
    (0..4).for_each(|_| drop(tenant.outcome(&tenant.begin("w"))));
    (0..4).for_each(|_| drop(tenant.call("fail", "").is(422)));
    let workflows = |page: &Value| {
        page["items"].as_array().unwrap().iter().map(|run| run["workflow"].clone()).collect::<Value>()
    };
    tenant.until("/v1/runs", |page| workflows(page) == json!(["fail", "w", "w", "held"]));
}
