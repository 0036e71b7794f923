//! Shipping components through a real OCI registry, and pinning them.

use serde_json::{Value, json};
use sluicegate_runtime::Digest;

use crate::support::services::free_port;
use crate::support::{Project, guests};

/// The user `author`, with the password `letmein`.
const HTPASSWD: &str = "author:$2y$04$035wvcQ77u3rWiI7PO1aVOLJSAifdi19QvnbjfDg6erGf1EqsiMIa";

#[test]
#[ignore = "needs docker-registry"]
fn a_pushed_component_runs_by_tag_and_once_pinned_and_cached_needs_no_network() {
    let (project, port) = (Project::new(), free_port());
    let config = json!({
        "version": "0.1",
        "storage": { "filesystem": { "rootdirectory": project.path("registry") } },
        "http": { "addr": format!("127.0.0.1:{port}") },
        "auth": { "htpasswd": { "realm": "test", "path": project.write("htpasswd", HTPASSWD).path("htpasswd") } },
    });
    let mut command = project.write("registry.yaml", config.to_string()).program("docker-registry");
    command.args(["serve", "registry.yaml"]);
    let (registry, name) = (project.serve(command, port), format!("oci://127.0.0.1:{port}/team/upper"));
    let run = |reference: &str| {
        let mut command = project.command(&format!("run {reference}"));
        command.env("SLUICEGATE_CACHE_DIR", project.path("cache"));
        project.start(command).feed("a\n")
    };

    project.sluicegate(&format!("push g/upper.wasm {name}:1")).exits(2).says("docker login");
    project.write(
        "docker/config.json",
        json!({ "auths": { format!("127.0.0.1:{port}"): { "auth": "YXV0aG9yOmxldG1laW4=" } } }).to_string(),
    );
    project
        .write("junk.wasm", "junk")
        .sluicegate(&format!("push junk.wasm {name}:1"))
        .exits(2)
        .says("not a WebAssembly file");
    let pinned = project.sluicegate(&format!("push g/upper.wasm {name}:1")).done().stdout.trim().to_owned();
    run(&format!("{name}:1")).done().prints("A\n");
    run(&format!("{name}:2")).exits(2);

    let stored = |digest: &str| {
        project.path(&format!(
            "registry/docker/registry/v2/blobs/sha256/{}/{}/data",
            &digest[7..9],
            &digest[7..]
        ))
    };
    let read =
        |digest: &str| serde_json::from_slice::<Value>(&std::fs::read(stored(digest)).unwrap()).unwrap();
    let (manifest, layer) =
        (read(pinned.split_once('@').unwrap().1), Digest::of(&guests::bytes("upper")).to_string());
    assert_eq!(
        [&manifest["config"]["mediaType"], &manifest["layers"][0]["mediaType"]],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    let config = read(manifest["config"]["digest"].as_str().unwrap());
    assert_eq!([&config["os"], &config["layerDigests"][0]], ["wasip2", &layer]);

    project.sluicegate(&format!("push g/copy_text.wasm {name}:1")).done();
    run(&format!("{name}:1")).done().prints("a\n");
    // A registry that serves other bytes than it was given is found out.
    let copy = Digest::of(&guests::bytes("copy_text"));
    std::fs::remove_file(project.path(&format!("cache/compiled/{}.blob", copy.hex()))).unwrap();
    std::fs::write(stored(&copy.to_string()), guests::bytes("upper")).unwrap();
    assert_ne!(run(&format!("{name}:1")).prints("").code, Some(0));

    drop(registry);
    run(&pinned).done().prints("A\n");
    run(&format!("{name}:1")).exits(75);
}

#[test]
fn a_pinned_file_is_verified() {
    let project =
        Project::with(&format!("pipeline: [{{ use: './it.wasm@{}' }}]", Digest::of(&guests::bytes("upper"))));
    project.write("it.wasm", guests::bytes("upper")).run("a").done().prints("A\n");
    project
        .write("it.wasm", guests::bytes("copy_text"))
        .run("a")
        .fails("user", "digest-mismatch")
        .says("flow.yaml:1:");
}
