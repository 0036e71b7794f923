//! Tokens, and what each party can reach.

use serde_json::{Value, json};

use crate::support::feed::page;
use crate::support::host::{Host, Tenant};

/// Gives a tenant one of everything, named `hers`, and returns the id of its run.
fn furnish(tenant: &Tenant) -> String {
    tenant.send("PUT /v1/components/hers", crate::support::guests::bytes("upper")).is(201);
    tenant.store("hers", "pipeline: [{ use: hers }]").send("PUT /v1/secrets/hers", "hunter2").is(201);
    tenant.send("PUT /v1/files/hers", page("")).is(201);
    tenant.send("PUT /v1/agents/hers", "{ feed: hers, pipeline: [{ use: hers }] }").is(201);
    tenant.send("PUT /v1/schedules/hers", "{ workflow: hers, cron: '0 0 1 1 *' }").is(201);
    tenant.until("/v1/agents/hers", |agent| !agent["status"].is_null());
    tenant.outcome(&tenant.begin("hers"))["id"].as_str().unwrap().to_owned()
}

/// Each route of the OpenAPI document, aimed at what is named `hers`, with its operation.
fn routes(host: &Host, run: &str) -> Vec<(String, Value)> {
    let document = host.with_token("").get("/openapi.json");
    let paths = document["paths"].as_object().unwrap().iter();
    let routes =
        paths.flat_map(|(path, methods)| {
            let path = path.replace("{name}", "hers").replace("{path}", "hers").replace("{id}", run);
            methods.as_object().unwrap().iter().map(move |(method, operation)| {
                (format!("{} {path}", method.to_uppercase()), operation.clone())
            })
        });
    routes.collect()
}

#[test]
fn every_route_refuses_no_token_and_shows_nothing_to_another_tenant() {
    let host = Host::start();
    let (owner, other, operator) =
        (host.tenant("hers"), host.tenant("other"), host.client("token add --operator"));
    let run = furnish(&owner);
    let lists = || {
        ["components", "workflows", "secrets", "files", "schedules", "runs"]
            .map(|list| owner.get(&format!("/v1/{list}")))
    };
    let (before, mut routes) = (lists(), routes(&host, &run));
    // Last, since they give the other tenant things of the same name.
    routes.sort_by_key(|(route, _)| route.starts_with("PUT"));
    assert!(routes.len() > 45);
    for (route, operation) in routes {
        let Some(party) = operation["security"].get(0) else {
            assert!(["GET /healthz", "GET /openapi.json"].contains(&&*route), "{route}");
            continue;
        };
        for token in ["", "sg_wrong"] {
            assert_eq!(
                host.with_token(token).send(&route, "").refuses(401, "unauthenticated").headers["www-authenticate"],
                "Bearer"
            );
        }
        let answer = other.send(&route, if route.starts_with("PUT") { "{}" } else { "" });
        if party.get("operator").is_some() {
            answer.refuses(403, "forbidden");
            continue;
        }
        operator.send(&route, "").refuses(403, "forbidden");
        if route.starts_with("PUT") {
            assert!([201, 422].contains(&answer.status), "{route}: {}", answer.text);
        } else if route.contains("hers") || route.contains(&run) {
            assert_eq!(answer.status, 404, "{route}: {}", answer.text);
        } else {
            assert!(!answer.is(200).text.contains("hers"), "{route}");
        }
    }
    assert_eq!((lists(), &owner.get("/v1/agents/hers")["state"]), (before, &json!("running")));
}

#[test]
fn every_answer_to_a_get_fits_its_schema() {
    let host = Host::start();
    let (owner, operator) = (host.tenant("hers"), host.client("token add --operator"));
    let (run, components) = (furnish(&owner), owner.get("/openapi.json")["components"].take());
    let mut checked = 0;
    for (route, operation) in routes(&host, &run).into_iter().filter(|(route, _)| route.starts_with("GET")) {
        let answer = if operation["security"][0].get("operator").is_some() { &operator } else { &owner }
            .send(&route, "")
            .is(200);
        let Some(schema) = operation["responses"]["200"]["content"]["application/json"].get("schema") else {
            continue;
        };
        let schema = json!({ "allOf": [schema], "components": components });
        assert_eq!(
            jsonschema::validate(&schema, &answer.json()).map_err(|error| error.to_string()),
            Ok(()),
            "{route}"
        );
        checked += 1;
    }
    assert!(checked > 15);
}

#[test]
fn a_token_does_only_what_its_scope_says() {
    let host = Host::start();
    let owner = host.tenant("hers");
    let run = furnish(&owner);
    let permitted = |scope: &str| {
        let limited = host.client(&format!("token add hers --scope {scope}"));
        let routes = routes(&host, &run)
            .into_iter()
            .filter(|(route, _)| route.contains("/v1/") && limited.send(route, "").status != 403);
        routes.map(|(route, _)| route.replace(&run, "ID")).collect::<Vec<_>>()
    };
    let read = permitted("read");
    assert!(read.len() > 15 && read.iter().all(|route| route.starts_with("GET")), "{read:?}");
    assert_eq!(permitted("upload"), ["PUT /v1/components/hers", "PUT /v1/workflows/hers"]);
    assert_eq!(permitted("run:another"), [""; 0]);
    let workflow =
        ["GET /v1/workflows/hers/outline", "POST /v1/workflows/hers/call", "POST /v1/workflows/hers/runs"];
    let its_runs = [
        "GET /v1/runs/ID",
        "GET /v1/runs/ID/history",
        "GET /v1/runs/ID/logs",
        "POST /v1/runs/ID/stop",
        "GET /v1/runs/ID/events",
    ];
    assert_eq!(permitted("run:hers"), [&workflow[..], &its_runs].concat());
    host.client("token add --operator --scope read")
        .send("POST /v1/tenants", "{ name: x }")
        .refuses(403, "forbidden");
}

#[test]
fn tokens_and_secrets_are_not_on_disk_and_a_revoked_token_fails_at_once() {
    let mut host = Host::start();
    let tenant = host.tenant("a");
    tenant.send("PUT /v1/secrets/TOKEN", "hunter2-hunter2").is(201);
    tenant
        .upload("leak_secret journal")
        .store("leak", "pipeline: [{ use: leak_secret, allow: { secrets: [TOKEN] } }]");
    let report = tenant.outcome(&tenant.begin("leak"));
    assert_eq!(
        (&report["outputs"]["leak-secret.length"], &report["error"]["message"]),
        (&json!(["15"]), &json!("[secret TOKEN]"))
    );
    assert!(!tenant.get("/v1/secrets").to_string().contains("hunter2"));
    tenant.send("GET /v1/secrets/TOKEN", "").refuses(405, "method-not-allowed");

    host.files("a").hold("a");
    let events = tenant
        .request(&format!("GET /v1/runs/{}/events", tenant.store("held", "serial: [<a>]").begin("held")))
        .send()
        .unwrap();
    host.project
        .sluicegate(&format!("token revoke {}", host.project.json("token list")[0]["id"].as_str().unwrap()))
        .done();
    tenant.send("GET /v1/runs", "").refuses(401, "unauthenticated");
    assert!(events.text().is_err());

    let log = host.end(rustix::process::Signal::KILL).stderr;
    let stored = ["sluicegate.db", "sluicegate.db-wal"]
        .map(|file| std::fs::read(host.project.path("state").join(file)).unwrap())
        .concat();
    for text in [String::from_utf8_lossy(&stored).as_ref(), &log] {
        assert!(!text.contains("hunter2") && !text.contains(&tenant.token[3..]));
    }
    std::fs::remove_file(host.project.path("state/secret.key")).unwrap();
    host.project.sluicegate("serve").exits(2).says("under another key");
}

#[test]
fn an_operator_manages_tenants_by_api_and_a_removed_one_leaves_nothing() {
    let host = Host::start();
    let operator = host.client("token add --operator");
    let add = || operator.send("POST /v1/tenants", r#"{ "name": "hers", "quotas": { "memory": "1GiB" } }"#);
    let first = host.with_token(add().is(201).json()["token"].as_str().unwrap());
    add().refuses(409, "already-exists");
    operator.send("POST /v1/tenants", "{ name: ../x }").refuses(422, "invalid-name");
    operator
        .send("PUT /v1/tenants/hers", "{ quotas: { memroy: 1 } }")
        .refuses(422, "invalid-body")
        .says("did you mean `memory`?");
    operator.send("PUT /v1/tenants/hers", "{ grants: { read: [/etc] } }").refuses(422, "invalid-grant");
    assert_eq!(first.get("/v1/usage")["quotas"]["memory"], 1 << 30);
    operator.send("PUT /v1/tenants/hers", "{ grants: { net: ['https://example.com'] } }").is(200);
    assert_eq!(
        first.get("/v1/usage")["grants"],
        json!({ "read": [], "write": ["."], "net": ["https://example.com"], "sqlite": false })
    );
    let reader = operator.send("POST /v1/tokens", "{ tenant: hers, scope: read }").is(201).json();
    operator.send(&format!("DELETE /v1/tokens/{}", reader["id"].as_str().unwrap()), "").is(204);
    host.with_token(reader["token"].as_str().unwrap()).send("GET /v1/runs", "").is(401);

    let run = furnish(&first);
    operator.send("DELETE /v1/tenants/hers", "").is(204);
    first.send("GET /v1/runs", "").is(401);
    let second = host.with_token(add().is(201).json()["token"].as_str().unwrap());
    second.send(&format!("GET /v1/runs/{run}"), "").is(404);
    assert_eq!(second.get("/v1/files")["items"], json!([]));
    let store = rusqlite::Connection::open(host.project.path("state/sluicegate.db")).unwrap();
    for table in ["runs", "blobs", "components", "definitions"] {
        assert_eq!(
            store.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)),
            Ok(0),
            "{table}"
        );
    }
    assert_eq!(host.project.list("state/tenants").len(), 1);
}
