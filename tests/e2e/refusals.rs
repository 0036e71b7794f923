//! What is refused before anything runs, and that the error points at the line.

use crate::support::{Project, guests};

/// The first activity would leave a file behind if it ran. `rest` starts on line 3.
#[track_caller]
fn refused(rest: &str, code: &str, line: u64, advice: &str) {
    let first =
        "  - { use: write-file, from: { values: [ran] }, with: { path: out/ran }, allow: { write: [out] } }";
    let project = Project::with(&format!("pipeline:\n{first}\n{rest}"));
    project.write(
        "unmet.wasm",
        if code == "unmet-import" { guests::extended("(import \"lost\" (func))") } else { Vec::new() },
    );
    let outcome = project.run("").fails("user", code).says(&format!("flow.yaml:{line}:")).says(advice);
    assert_eq!(outcome.report["error"]["location"]["line"], line);
    assert!(!project.path("out").exists());
    project.sluicegate("check flow.yaml").exits(2).says(&format!("flow.yaml:{line}:"));
}

#[test]
fn unknown_keys_and_names_suggest_the_nearest() {
    refused("  - use: g/count.wasm\n    timeuot: 3s", "unknown-key", 4, "did you mean `timeout`?");
    refused("  - use: g/count.wasm\n    allow:\n      raed: [x]", "unknown-key", 5, "did you mean `read`?");
    refused("  - name: x\n    use: raed-file", "unknown-activity", 4, "did you mean `read-file`?");
    refused("  - use: ./missing.wasm", "unknown-activity", 3, "missing.wasm");
    refused(
        "  - use: g/upper.wasm\n    from: write-fil",
        "unknown-activity",
        4,
        "did you mean `write-file`?",
    );
    refused(
        "  - use: g/count.wasm\n  - use: g/upper.wasm\n    from: count.outptu",
        "unknown-port",
        5,
        "`output`",
    );
    refused("  - use: g/upper.wasm\n    from: { inptu: input }", "unknown-port", 4, "`input`");
}

#[test]
fn wrong_wiring_is_refused() {
    refused("  - use: g/count.wasm\n  - use: g/count.wasm", "duplicate-name", 4, "`name`");
    refused(
        "  - { use: g/upper.wasm, from: copy-text }\n  - use: g/copy_text.wasm",
        "cycle",
        3,
        "upper → copy-text → upper",
    );
    refused("  - use: g/upper.wasm", "unconnected-input", 3, "`input` is required");
    refused("  - use: g/zip.wasm\n    from: input", "unconnected-input", 4, "`right`");
    refused("  - use: g/upper.wasm\n    from: [input, input]", "too-many-pipes", 4, "one pipe");
}

#[test]
fn a_wrong_configuration_points_at_its_key() {
    let notification = "  - use: notification\n    from: input\n";
    refused(
        &format!("{notification}    with:\n      mesage: hi"),
        "invalid-config",
        6,
        "did you mean `message`?",
    );
    refused(
        &format!("{notification}    with:\n      message: hi\n      notify: complet"),
        "invalid-config",
        7,
        "`complete`",
    );
    refused(&format!("{notification}    with:\n      message: [1]"), "invalid-config", 6, "string");
    refused(notification, "invalid-config", 3, "\"message\" is a required");
    refused("  - use: g/spin.wasm\n    with: { any: 1 }", "invalid-config", 4, "takes no configuration");
}

#[test]
fn an_unmet_import_is_refused() {
    refused("  - use: ./unmet.wasm", "unmet-import", 3, "lost");
}

#[test]
fn wrong_values_and_broken_syntax_point_at_the_line() {
    refused("  - use: g/count.wasm\n    timeout: soon", "invalid-workflow", 4, "`30s`");
    refused("  - use: g/count.wasm\n    memory: 9GiB", "invalid-workflow", 4, "4 GiB");
    refused("  - use: g/count.wasm\n    allow: { net: [example.com] }", "invalid-workflow", 4, "scheme");
    refused("  - use: g/count.wasm\n    use: g/count.wasm", "invalid-workflow", 4, "duplicate");
    refused("  - use: g/count.wasm\n    with: { to: '${cuont}' }", "unknown-variable", 4, "`cuont`");
    refused(
        "  - use: g/count.wasm\n    with: { to: { secret: X } }",
        "not-granted",
        4,
        "allow: { secrets: [X] }",
    );
}

#[test]
fn check_compares_needs_with_grants_and_runs_nothing() {
    let project = Project::with("pipeline: [{ use: g/needy.wasm, allow: { secrets: [TOKEN] } }]");
    project
        .sluicegate("check flow.yaml")
        .exits(2)
        .says(r#"`allow: { net: ["https://api.example.com"] }` and `memory: 512 MiB`"#);
    project.write(
        "flow.yaml",
        "pipeline:
          - { use: g/needy.wasm, memory: 1GiB, allow: { secrets: TOKEN, net: 'HTTPS://API.example.com:443/' } }
          - use: g/spin.wasm",
    );
    project.sluicegate("check flow.yaml").done().prints("");
}
