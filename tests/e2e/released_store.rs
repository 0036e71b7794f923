//! A store that a release wrote is still read, and its work is carried on.
//!
//! `released_store.sql` is a dump of such a store, and says what is in it. Its workflows use only activities
//! that run in the host, so it holds no WebAssembly. Their steps add rows to a SQLite file. Each test starts
//! with that file empty, so a finished step that ran again would leave a row there.

use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::host::{Answer, Host, Tenant};

const DUMP: &str = include_str!("released_store.sql");

const DONE_RUN: &str = "01a2e158-1a44-75bb-b286-a5901db98182";
const FAILED_RUN: &str = "01a2e158-2030-74fb-934c-df12431b5f65";
const INTERRUPTED_RUN: &str = "01a2e158-24ba-77a2-9338-52059b86b5de";
const TENANTS_CALL: &str = "01a2e158-375c-7268-a750-8766efeb251d";
const TENANTS_RUN: &str = "01a2e158-37f0-720a-a506-8454af6bbcbd";

const TOKEN: &str = "sg_a819727ad168c7ff733c0fce26b0d8b7dc593c41e43c8bb50529de2ec88d5866";
const SECRET: &str = "hunter2-hunter2";
const SECRET_KEY: &str = "c2x1aWNlZ2F0ZSB0ZXN0IGtleSwgMzIgYnl0ZXMuLi4=";

/// The tables that the workflows use. `late` was missing when the store was made, which is why they failed.
/// With one round, the query that was interrupted ends at once.
const TABLES: &str = "
    CREATE TABLE marks (mark TEXT);
    CREATE TABLE late (mark TEXT);
    CREATE TABLE settings (rounds INTEGER);
    INSERT INTO settings VALUES (1);
    CREATE TABLE entries (id TEXT, document TEXT);
    INSERT INTO entries VALUES ('a', '1'), ('b', '2'), ('c', '3');";

/// The file of the agent in the store, which knows the agent by this file's path.
const AGENT: &str = "
feed: feed.atom
pipeline:
  - use: sql-query
    with: { database: db/shop.db, sql: select json(document) as document from entries where id = $1, params: ['${entry.id}'] }
    allow: { read: [db] }";

fn create_database(path: &Path, sql: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

/// The rows of a table, in the order in which they were loaded.
fn rows(database: &Path, table: &str) -> Vec<String> {
    let connection = Connection::open(database).unwrap();
    let mut select = connection.prepare(&format!("SELECT mark FROM {table} ORDER BY rowid")).unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// What a JSON pointer leads to in each item of a list.
fn column(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned()).collect()
}

/// A project whose data folder holds the released store.
fn released() -> Project {
    let project = Project::new().with_env("SLUICEGATE_SECRET_KEY", SECRET_KEY);
    let folder = project.path(".").canonicalize().unwrap();
    create_database(
        &project.path("state/sluicegate.db"),
        &DUMP.replace("@PROJECT@", folder.to_str().unwrap()),
    );
    create_database(&project.path("db/shop.db"), TABLES);
    project
}

/// A server on the released store, and a client with the token that the release gave out.
fn released_server() -> (Host, Tenant) {
    // The runs grow older by the day, and must not be pruned.
    let host = Host::start_in(released(), "--keep-for 36500d");
    create_database(&host.files("acme").path("shop.db"), TABLES);
    let tenant = host.with_token(TOKEN);
    (host, tenant)
}

#[test]
fn its_runs_are_listed_and_a_done_one_keeps_its_report_tries_and_logs() {
    let project = released();
    let runs = project.json("runs");
    assert_eq!(column(&runs, "/id"), json!([INTERRUPTED_RUN, FAILED_RUN, DONE_RUN]));
    assert_eq!(column(&runs, "/workflow"), json!(["interrupted.yaml", "failed.yaml", "done.yaml"]));
    assert_eq!(column(&runs, "/status"), json!(["interrupted", "failed", "done"]));
    assert_eq!(runs[2]["ended"], "2027-01-04T15:36:18.384Z");

    let done = project.json(&format!("runs {DONE_RUN}"));
    assert_eq!(done["steps"]["load"]["outputs"], json!({ "sql-load.output": [1] }));
    assert_eq!(column(&done["tries"], "/status"), json!(["failed", "done"]));
    assert_eq!(column(&done["attempts"], "/report/error/code"), json!(["bad-record", null]));
    assert_eq!(
        column(&done["logs"], "/line/message"),
        json!(["an earlier attempt committed 1 rows, so nothing is loaded again"])
    );
    project.sluicegate(&format!("restart {DONE_RUN}")).exits(2).says("already-done");
}

#[test]
fn its_failed_plan_restarts_with_its_input_its_stored_data_and_its_variables() {
    let project = released();
    let before = project.json(&format!("runs {FAILED_RUN}"));
    assert_eq!(before["error"]["code"], "unknown-table");
    assert_eq!(before["error"]["step"], "input");
    assert_eq!(column(&before["tries"], "/status"), json!(["failed", "failed"]));

    project.sluicegate(&format!("restart {FAILED_RUN}")).done();
    let database = project.path("db/shop.db");
    assert_eq!(rows(&database, "marks"), [""; 0]);
    assert_eq!(rows(&database, "late"), ["input", "kept", "north 1"]);
    let after = project.json(&format!("runs {FAILED_RUN}"));
    assert_eq!(column(&after["tries"], "/status"), json!(["failed", "failed", "done"]));
    assert_eq!(
        column(&after["attempts"], "/step"),
        json!(["first", "keep", "input", "input", "input", "fetch", "variables"])
    );
}

#[test]
fn its_interrupted_run_goes_on_at_the_step_that_was_under_way() {
    let project = released();
    assert_eq!(project.step("count")["status"], "interrupted");
    let report = project.restart("").done().steps("first:done count:done").report;
    assert_eq!(report["id"], INTERRUPTED_RUN);
    assert_eq!(report["steps"]["count"]["outputs"], json!({ "sql-query.output": [{ "n": 1 }] }));
    assert_eq!(report["steps"]["count"]["attempts"], 2);
    assert_eq!(rows(&project.path("db/shop.db"), "marks"), [""; 0]);
}

#[test]
fn its_agent_goes_on_from_its_position_and_its_failed_entry_can_be_retried() {
    let project = released();
    project.write("agent.yaml", AGENT).publish("c@3 b@2 a@1");
    let status = project.json("agent status agent.yaml");
    assert_eq!(status["position"], "b");
    assert_eq!(status["delivered"], 1);
    assert_eq!(column(&status["failed"], "/id"), json!(["b"]));
    assert_eq!(status["failed"][0]["error"]["code"], "sql-error");

    project.once().done().prints("{\"document\":\"3\"}\n");
    project.sluicegate("agent retry agent.yaml").done();
    project.once().done().prints("{\"document\":\"2\"}\n");
    let status = project.json("agent status agent.yaml");
    assert_eq!(status["delivered"], 3);
    assert_eq!(status["failed"], json!([]));
}

#[test]
fn its_tenant_keeps_its_terms_its_workflows_its_schedule_and_its_secret() {
    let (host, tenant) = released_server();
    let usage = tenant.get("/v1/usage");
    assert_eq!(usage["tenant"], "acme");
    assert_eq!(usage["failures"], 2);
    assert_eq!(usage["quotas"]["memory"], 256 << 20);
    assert_eq!(usage["grants"]["sqlite"], true);

    assert_eq!(column(&tenant.get("/v1/workflows")["items"], "/name"), json!(["load", "nightly"]));
    assert_eq!(tenant.call("load", r#"{"mark":"new"}"#).is(200).text, "1\n");
    assert_eq!(rows(&host.files("acme").path("shop.db"), "late"), ["new"]);

    let schedules = tenant.get("/v1/schedules")["items"].take();
    assert_eq!(column(&schedules, "/name"), json!(["leap-day"]));
    assert_eq!(
        schedules[0]["schedule"],
        json!({
            "workflow": "nightly",
            "cron": "30 2 29 2 *",
            "time_zone": "Europe/Oslo",
            "variables": {},
            "overlap": "skip",
            "missed": "skip",
        })
    );

    // No route returns a secret, but a guest that is granted it can write it to the output of a call.
    assert_eq!(column(&tenant.get("/v1/secrets")["items"], "/name"), json!(["TOKEN"]));
    tenant.store(
        "reveal",
        "pipeline:
          - use: notification
            from: { values: [] }
            with: { notify: complete, message: { secret: TOKEN } }
            allow: { secrets: [TOKEN] }
          - { use: head, from: notification.notification_output }",
    );
    assert_eq!(tenant.call("reveal", "").is(200).text.trim_end(), SECRET);
}

#[test]
fn its_tenants_run_is_found_by_its_key_and_restarts_and_its_failed_call_is_read() {
    let (host, tenant) = released_server();
    let runs = tenant.get("/v1/runs")["items"].take();
    assert_eq!(column(&runs, "/id"), json!([TENANTS_RUN, TENANTS_CALL]));
    assert_eq!(column(&runs, "/status"), json!(["failed", "failed"]));

    let call = tenant.get(&format!("/v1/runs/{TENANTS_CALL}"));
    assert_eq!(call["activities"]["sql-load"]["error"]["code"], "unknown-table");
    tenant.send(&format!("POST /v1/runs/{TENANTS_CALL}/restart"), "").refuses(409, "not-restartable");

    let start_again = |input: &'static str| {
        let request = tenant.request("POST /v1/workflows/nightly/runs").header("Idempotency-Key", "night-1");
        Answer::from(request.body(input))
    };
    assert_eq!(start_again(r#"{"mark":"input"}"#).is(200).json()["id"], TENANTS_RUN);
    start_again(r#"{"mark":"other"}"#).is(422);

    tenant.send(&format!("POST /v1/runs/{TENANTS_RUN}/restart"), "").is(202);
    assert_eq!(tenant.outcome(TENANTS_RUN)["status"], "done");
    let database = host.files("acme").path("shop.db");
    assert_eq!(rows(&database, "marks"), [""; 0]);
    assert_eq!(rows(&database, "late"), ["input"]);
    let history = tenant.get(&format!("/v1/runs/{TENANTS_RUN}/history"));
    assert_eq!(column(&history["tries"], "/status"), json!(["failed", "done"]));
    assert_eq!(column(&history["attempts"], "/step"), json!(["first", "input", "input"]));
}
