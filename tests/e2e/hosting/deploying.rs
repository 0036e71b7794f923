//! Components, workflows and files on a server.

use serde_json::{Value, json};

use crate::support::guests;
use crate::support::host::Host;

#[test]
fn uploads_and_workflows_are_checked_before_they_are_stored() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.send("PUT /v1/components/junk", "junk").refuses(422, "not-an-activity");
    tenant.send("PUT /v1/components/cut", &guests::bytes("upper")[..5000]).refuses(422, "invalid-component");
    tenant.send("PUT /v1/components/a%2Fb", guests::bytes("upper")).refuses(422, "invalid-name");
    tenant.try_store("w", "pipeline:\n  - use: junk").refuses(422, "unknown-activity").says("w:2:5");
    tenant.try_store("w", "pipline: []").refuses(422, "unknown-key").says("did you mean `pipeline`?");
    for list in ["components", "workflows"] {
        assert_eq!(tenant.get(&format!("/v1/{list}")), json!({ "items": [], "next": null }));
    }
    let utf16: Vec<u8> =
        "\u{feff}pipeline:\r\n  - use: needy\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    tenant.upload("needy").send("PUT /v1/workflows/w", utf16).is(201).says("unmet-need");
}

#[test]
fn replacing_a_component_rechecks_what_follows_it_and_leaves_what_is_pinned() {
    let mut host = Host::start();
    let tenant = host.tenant("a");
    let put = |guest: &str| tenant.send("PUT /v1/components/it", guests::bytes(guest));
    let pinned = format!("it@{}", put("upper").is(201).json()["digest"].as_str().unwrap());
    tenant
        .store("follows", "pipeline: [{ use: it }]")
        .store("pinned", &format!("pipeline: [{{ use: '{pinned}' }}]"));
    let outputs = || ["follows", "pinned"].map(|name| tenant.call(name, "a\n").is(200).text);
    assert_eq!(put("fail").refuses(409, "would-break").json()["details"]["workflow"], "follows");
    assert_eq!(outputs(), ["A\n", "A\n"]);
    put("copy_text").is(200);
    assert_eq!(outputs(), ["a\n", "A\n"]);
    host.end(rustix::process::Signal::KILL);
    host.serve();
    assert_eq!(outputs(), ["a\n", "A\n"]);

    tenant.send(&format!("DELETE /v1/components/{pinned}"), "").refuses(409, "in-use").says("`pinned`");
    tenant.send("DELETE /v1/workflows/pinned", "").is(204);
    tenant.call("pinned", "").refuses(404, "not-found");
    tenant.send(&format!("DELETE /v1/components/{pinned}"), "").is(204);
    assert_eq!(tenant.get("/v1/components/it").as_array().unwrap().len(), 1);
    tenant.send("DELETE /v1/components/it", "").refuses(409, "in-use");
}

#[test]
fn lists_come_in_pages_with_each_item_once() {
    let host = Host::start();
    let tenant = host.tenant("a");
    let paths = ["a/b/c", "a/z", "a-b", "a.txt", "b c/é"];
    paths.iter().for_each(|path| drop(tenant.send(&format!("PUT /v1/files/{path}"), path).is(201)));
    let mut runs = ["v", "w", "x", "y", "z"].map(|name| tenant.store(name, "serial: []").begin(name));
    let all = |list: &str, key: &str| {
        let (mut seen, mut after) = (Vec::new(), json!(""));
        while let Value::String(from) = after {
            let page = tenant.get(&format!("/v1/{list}?limit=2&after={from}"));
            seen.extend(
                page["items"].as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()),
            );
            after = page["next"].clone();
        }
        seen
    };
    runs.reverse();
    assert_eq!(all("files", "path"), paths);
    assert_eq!(all("workflows", "name"), ["v", "w", "x", "y", "z"]);
    assert_eq!(all("runs", "id"), runs);
    tenant.outcome(&runs[2]);
    tenant.send(&format!("DELETE /v1/runs/{}", runs[2]), "").is(204);
    assert_eq!(tenant.get(&format!("/v1/runs?after={}", runs[2]))["items"][0]["id"], runs[3]);
    assert_eq!(tenant.get("/v1/runs?workflow=w")["items"].as_array().unwrap().len(), 1);
    assert_eq!(tenant.get("/v1/files?folder=a")["items"].as_array().unwrap().len(), 2);
    tenant.send("GET /v1/runs?limit=0", "").refuses(400, "bad-request");
}

#[test]
fn workflows_read_and_write_the_files_of_the_api() {
    let host = Host::start();
    let tenant = host.tenant("a");
    tenant.send("PUT /v1/files/in/a.txt", "old\n").is(201);
    tenant.send("PUT /v1/files/in/a.txt", "new\n").is(200);
    let read = "{ use: read-file, with: { path: in/a.txt }, allow: { read: [in] } }";
    let write = "{ use: write-file, with: { path: out/b.txt }, allow: { write: [out] } }";
    tenant
        .upload("upper")
        .store("copy", &format!("pipeline: [{read}, {{ use: upper }}, {write}]"))
        .call("copy", "")
        .is(200);
    assert_eq!(tenant.send("GET /v1/files/out/b.txt", "").is(200).text, "NEW\n");
    tenant.send("PUT /v1/files/out/b.txt/c", "").refuses(409, "in-the-way");
    tenant.send("DELETE /v1/files/out", "").refuses(409, "in-the-way");
    tenant.send("GET /v1/files/out", "").refuses(404, "not-found");
    tenant.send("DELETE /v1/files/in/a.txt", "").is(204);
    tenant.call("copy", "").refuses(422, "file-not-found");
}
