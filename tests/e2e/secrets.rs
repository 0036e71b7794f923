//! `allow.secrets`.

use serde_json::json;

use crate::support::{Outcome, Project};

const TOKEN: &str = "hunter2-\"quoted\"-0123456789";

fn run_with(token: Option<&str>, with: &str, allow: &str) -> (Outcome, String) {
    let project =
        Project::with(&format!("pipeline: [{{ use: g/leak_secret.wasm, with: {with}, allow: {allow} }}]"));
    let mut command = project.command("run flow.yaml --verbose --report report.json");
    command.envs(token.map(|token| ("TOKEN", token)));
    (project.start(command).feed(""), project.read("report.json"))
}

#[test]
fn a_granted_secret_reaches_the_guest_and_nothing_else() {
    for with in ["{}", "{ panic: true }", "{ token: { secret: TOKEN } }"] {
        let (outcome, report) = run_with(Some(TOKEN), with, "{ secrets: [TOKEN] }");
        for part in ["hunter2", "0123456789"] {
            assert!(!outcome.stderr.contains(part) && !report.contains(part), "{}{report}", outcome.stderr);
        }
        outcome
            .prints(&format!("{}\n", TOKEN.len()))
            .output("leak-secret.text", json!(["[secret TOKEN]"]))
            .output("leak-secret.json", json!([{ "[secret TOKEN]": ["[secret TOKEN]"] }]))
            .output("leak-secret.bytes", json!(["W3NlY3JldCBUT0tFTl0="]));
    }
}

#[test]
fn a_secret_of_several_lines_is_hidden_line_by_line() {
    let (outcome, report) =
        run_with(Some("first-line-of-key\nsecond-line-of-key"), "{ panic: true }", "{ secrets: [TOKEN] }");
    assert!(!(outcome.stderr + &report).contains("line-of-key"));
}

#[test]
fn a_secret_that_is_not_granted_or_not_set_is_named() {
    run_with(Some(TOKEN), "{}", "{}")
        .0
        .fails("user", "not-granted")
        .says("allow: { secrets: [TOKEN] }")
        .prints("");
    run_with(None, "{}", "{ secrets: [TOKEN] }").0.exits(2).says("set the environment variable TOKEN");
    run_with(None, "{ token: { secret: TOKEN } }", "{ secrets: [TOKEN] }")
        .0
        .fails("user", "missing-secret")
        .activity("leak-secret", "absent");
}

#[test]
fn a_variable_cannot_turn_into_a_secret() {
    let project = Project::with(
        "{ variables: { v: x }, pipeline: [{ use: g/whoami.wasm, with: { any: '${v}' }, allow: { secrets: [TOKEN] } }] }",
    );
    let mut command = project.command(r#"run flow.yaml --var v={"secret":"TOKEN"}"#);
    command.env("TOKEN", "hunter2");
    assert!(!project.start(command).feed("").done().stdout.contains("hunter2"));
}
