//! What a tenant can reach, by itself and through what the host does for it.

use serde_json::json;
use sluicegate_runtime::Digest;

use crate::support::feed::page;
use crate::support::guests;
use crate::support::host::Host;
use crate::support::web::{Server, reply};

#[test]
fn folders_components_and_secrets_are_a_tenants_own() {
    let host = Host::start();
    let (owner, other) = (host.tenant("owner"), host.tenant("other"));
    owner.upload("upper").send("PUT /v1/files/private", "mine").is(201);
    owner.send("PUT /v1/secrets/DB_PASSWORD", "mine").is(201);
    let hers = host.files("owner").path("");
    let sibling = format!("../../{}/files", hers.parent().unwrap().file_name().unwrap().display());
    for folder in [hers.to_str().unwrap(), &sibling, "a/../..", "/"] {
        let read = format!(
            "pipeline: [{{ use: read-file, with: {{ path: private }}, allow: {{ read: ['{folder}'] }} }}]"
        );
        assert_eq!(other.try_store("w", &read).is(422).json()["code"], "not-granted");
        assert_eq!(
            other.send(&format!("GET /v1/files/{}%2Fprivate", folder.replace('/', "%2F")), "").is(422).json()
                ["code"],
            "invalid-path"
        );
        let agent = format!(
            "{{ feed: '{folder}/private', pipeline: [{{ use: notification, with: {{ message: x }} }}] }}"
        );
        assert_eq!(other.send("PUT /v1/agents/a", agent).is(422).json()["code"], "not-granted");
    }
    let on_disk = guests::folder().join("upper.wasm").display().to_string();
    for reference in [
        "upper".to_owned(),
        format!("upper@{}", Digest::of(&guests::bytes("upper"))),
        on_disk,
        "g/upper.wasm".to_owned(),
    ] {
        other
            .try_store("w", &format!("pipeline: [{{ use: '{reference}' }}]"))
            .refuses(422, "unknown-activity");
    }
    // The server's own environment has this variable too.
    let leak = "pipeline: [{ use: leak_secret, with: { token: { secret: DB_PASSWORD } }, allow: { secrets: [DB_PASSWORD] } }]";
    other.upload("leak_secret").store("leak", leak).call("leak", "").refuses(422, "missing-secret");
}

#[test]
fn only_origins_that_the_operator_granted_are_reached_and_a_revocation_holds_at_once() {
    let (host, web) = (Host::start(), Server::start(|_| reply(200, &[], "hello")));
    let (tenant, origin, port) = (host.tenant("a"), &web.origin, web.port);
    let fetch =
        format!("pipeline: [{{ use: fetch, with: {{ url: '{origin}/' }}, allow: {{ net: ['{origin}'] }} }}]");
    let sql = |allow: &str| {
        format!(
            "pipeline: [{{ use: sql-query, with: {{ database: 'postgres://u@127.0.0.1:{port}/d', sql: select }}, {allow} }}]"
        )
    };
    tenant.upload("fetch").try_store("fetch", &fetch).refuses(422, "not-granted").says("ask the operator");
    tenant
        .try_store("sql", &sql(&format!("allow: {{ net: ['postgres://127.0.0.1:{port}'] }}")))
        .refuses(422, "not-granted");
    tenant.store("sql", &sql("")).call("sql", "").refuses(422, "not-granted");
    let mail = format!(
        "with: {{ server: 'smtp://127.0.0.1:{port}', from: a@example.com, to: b@example.com, subject: s }}"
    );
    tenant
        .store("mail", &format!("pipeline: [{{ use: deliver-to-smtp, {mail} }}]"))
        .call("mail", "text\n")
        .refuses(422, "not-granted");
    tenant
        .try_store("oci", &format!("pipeline: [{{ use: 'oci://127.0.0.1:{port}/x:1' }}]"))
        .refuses(422, "not-granted");
    tenant
        .send(
            "PUT /v1/agents/a",
            format!("{{ feed: '{origin}/feed', pipeline: [{{ use: fetch, with: {{ url: x }} }}] }}"),
        )
        .refuses(422, "not-granted");
    assert_eq!(web.connections(), 0);

    host.project.sluicegate(&format!("tenant set a --allow-net {origin}")).done();
    assert_eq!(tenant.store("fetch", &fetch).call("fetch", "").is(200).text, "200 hello\n");
    tenant.try_store("wide", &fetch.replace("net: [", "net: [127.0.0.0/8, ")).refuses(422, "not-granted");
    host.project.sluicegate(&format!("tenant set a --revoke {origin}")).done();
    tenant.call("fetch", "").refuses(422, "not-granted");
    tenant.send("POST /v1/workflows/fetch/runs", "").refuses(422, "not-granted");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_registry_cannot_send_the_server_elsewhere_and_what_was_fetched_is_not_anothers() {
    let (host, wasm) = (Host::start(), guests::bytes("upper"));
    let layer = json!({ "mediaType": "application/wasm", "digest": Digest::of(&wasm), "size": wasm.len() });
    let manifest = json!({ "schemaVersion": 2, "config": layer, "layers": [layer] }).to_string();
    let (pin, storage) = (Digest::of(manifest.as_bytes()), Server::start(move |_| reply(200, &[], &wasm)));
    let elsewhere = format!("{}/blob", storage.origin);
    let registry = Server::start(move |request| match request.header("authorization") {
        _ if request.path.starts_with("/token?") => reply(200, &[], r#"{ "token": "t" }"#),
        None => reply(
            401,
            &[(
                "www-authenticate",
                &format!(r#"Bearer realm="http://{}/token",scope="a,b""#, request.header("host").unwrap()),
            )],
            "",
        ),
        Some(_) if request.path.contains("/manifests/") => reply(200, &[], &manifest),
        Some(_) => reply(307, &[("location", &elsewhere)], ""),
    });
    let workflow = format!("pipeline: [{{ use: 'oci://127.0.0.1:{}/team/upper@{pin}' }}]", registry.port);
    let tenant = host.tenant(&format!("a --allow-net {}", registry.origin));
    tenant.try_store("w", &workflow).refuses(422, "not-granted");
    assert_eq!(storage.connections(), 0);

    host.project.sluicegate(&format!("tenant set a --allow-net {}", storage.origin)).done();
    assert_eq!(tenant.store("w", &workflow).call("w", "a\n").text, "A\n");
    assert_eq!(storage.requests()[0].header("authorization"), None);
    let asked = registry.requests().len();
    tenant.store("again", &workflow);
    host.tenant("b").try_store("w", &workflow).refuses(422, "not-granted");
    assert_eq!(registry.requests().len(), asked);
}

#[test]
fn sqlite_needs_the_operators_grant_and_stays_in_the_tenants_folder() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let load = "{ variables: { file: my.db }, pipeline: [{ use: sql-load, allow: { write: [.] },
        with: { database: '${file}', table: t, before: 'create table t (n)' } }] }";
    tenant.store("load", load).call("load", "{\"n\": 1}").refuses(422, "not-granted").says("operator");
    host.project.sluicegate("tenant set a --allow-sqlite").done();
    assert_eq!(tenant.call("load", "{\"n\": 1}").is(200).text, "1\n");
    tenant
        .send("POST /v1/workflows/load/call?var.file=../../../sluicegate.db", "")
        .refuses(422, "not-granted");
}

#[test]
fn a_feed_in_a_file_shows_no_path_of_the_host() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.send("PUT /v1/files/feeds/top.atom", page("a@1 next=../../../../secret.key")).is(201);
    tenant
        .upload("copy_text")
        .send("PUT /v1/agents/a", "{ feed: feeds/top.atom, pipeline: [{ use: copy_text }] }")
        .is(201);
    let agent = tenant.until("/v1/agents/a", |agent| !agent["status"]["feed_error"].is_null());
    assert_eq!(
        (&agent["status"]["feed_error"]["code"], &agent["status"]["feed"]),
        (&json!("not-granted"), &json!("feeds/top.atom"))
    );
    assert!(!agent.to_string().contains(host.project.path("").to_str().unwrap()), "{agent}");
}

#[test]
fn processors_are_shared_between_tenants_and_not_between_their_activities() {
    let host = Host::start();
    let (greedy, modest) = (host.tenant("greedy"), host.tenant("modest"));
    let cores = std::thread::available_parallelism().unwrap().get();
    for (tenant, spinners) in [(&greedy, 20 * cores), (&modest, 2 * cores)] {
        let steps = vec!["{ pipeline: [{ use: spin }] }"; spinners].join(", ");
        tenant.upload("spin").store("spin", &format!("parallel: [{steps}]"));
    }
    let used = || [&greedy, &modest].map(|tenant| tenant.get("/v1/usage")["cpu_seconds"].as_f64().unwrap());
    [&greedy, &modest].iter().for_each(|tenant| drop(tenant.begin("spin")));
    let first = modest.until("/v1/usage", |usage| usage["cpu_seconds"].as_f64() > Some(0.3))["cpu_seconds"]
        .as_f64()
        .unwrap();
    let before = used();
    modest.until("/v1/usage", |usage| usage["cpu_seconds"].as_f64() > Some(first + 2.0));
    let after = used();
    let ratio = (after[0] - before[0]) / (after[1] - before[1]);
    assert!((0.5..2.0).contains(&ratio), "{ratio}");
}
