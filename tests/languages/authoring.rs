//! A new user's first commands.

use crate::support::Project;
use crate::support::wait::with_enough_time;

pub fn new_activity(language: &str) {
    let project = Project::new();
    project.sluicegate(&format!("new my-first --lang {language}")).done();
    project.sluicegate("new my-first").exits(2).says("exists already");
    project
        .sluicegate("test my-first")
        .done()
        .says("with its output closed")
        .says("terminated")
        .says("3 passed, 0 failed");
    project.start(project.command("run my-first/my-first.wasm")).feed("a\n").done().prints("A\n");
    let refusal = match language {
        "python" => project.write("my-first/requirements.txt", "markupsafe==3.0.2"),
        "js" => project
            .write("my-first/node_modules/markupsafe/binding.gyp", "")
            .write("my-first/node_modules/markupsafe/index.js", "")
            .write("my-first/main.js", "import 'markupsafe'; export default {};"),
        _ => return,
    };
    assert!(
        refusal
            .sluicegate("build my-first")
            .exits(2)
            .stderr
            .to_lowercase()
            .contains("`markupsafe` has native code")
    );
}

pub fn new_agent(language: &str) {
    let project = Project::new();
    project.sluicegate(&format!("new follower --lang {language} --agent")).done();
    project.sluicegate("test follower").done().says("2 passed, 0 failed");
    project.write("agent.yaml", "{ feed: feed.atom, use: follower/follower.wasm }").publish("-a@2 a1@1");
    project.once().done().says("[follower] changed a\n[follower] deleted a\n");
}

#[test]
fn a_case_that_fails_says_where_and_a_stubborn_activity_is_found_out() {
    let project = Project::new();
    project.sluicegate("new it").done();
    let cases = "
- { name: wrong line, input: \"a\\nb\", output: \"A\\nX\" }
- { name: no error, input: a, error: { code: any } }
- { name: refused, with: { key: 1 }, error: { kind: user, message: no configuration } }";
    let outcome = project.write("it/tests.yaml", cases).sluicegate("test it").exits(1);
    outcome
        .says(r#"line 2 of the output is "B\n", and "X" was expected"#)
        .says("an error was expected")
        .says("1 passed, 2 failed");

    let stubborn = project
        .read("it/src/lib.rs")
        .replace("input.read()?", "input.read().unwrap_or(Some(\"\"))")
        .replace("to_uppercase())?", "to_uppercase()).ok()");
    project.write("it/src/lib.rs", stubborn);
    // It never ends by itself. The trial terminates it once it waits, unless its time is up by then.
    let outcome = with_enough_time("it had to be interrupted", |limit_ms| {
        project.write("it/tests.yaml", format!("[{{ input: a, timeout: {limit_ms}ms }}]"));
        let outcome = project.sluicegate("test it").exits(1);
        outcome.stderr.contains("had to be interrupted").then_some(outcome)
    });
    outcome.says("FAIL  case 1, with its output closed");
    project.write("it/src/lib.rs", "").sluicegate("build it").exits(2).says("does not export").prints("");
}

#[test]
fn a_missing_toolchain_gets_the_command_that_installs_it() {
    for (language, advice) in
        [("rust", "rustup"), ("python", "python3-venv"), ("js", "nodejs"), ("c", "clang-19")]
    {
        let project = Project::new();
        project.sluicegate(&format!("new it --lang {language}")).done();
        let mut command = project.command("build it");
        command.env("PATH", "/nowhere").env_remove("WASI_SDK_PATH");
        project.start(command).feed("").exits(2).says("missing-tool").says(advice);
    }
}

#[test]
#[ignore = "needs Python, Node.js and Clang"]
fn the_sample_pipeline_mixes_all_four_languages() {
    let project = Project::example("polyglot");
    for folder in ["c", "python", "javascript"] {
        project
            .copy_in(&format!("example-activities/{folder}"), folder)
            .sluicegate(&format!("test {folder}"))
            .done();
    }
    project.write("pipeline.yaml", project.read("pipeline.yaml").replace("../../example-activities", "."));
    project
        .sluicegate("run pipeline.yaml")
        .done()
        .prints("LOWER BASIN: 2 READINGS, MEAN 1.50 M\nUPPER LOCK: 2 READINGS, MEAN 2.25 M\n");
}
