//! One suite that every SDK passes.

use rustix::process::Signal;
use serde_json::json;

use crate::support::web::{Server, reply};
use crate::support::{Outcome, Project, Running, assert_has, numbers};

struct Subject(Project);

impl Subject {
    /// Starts the guest, told `how`, with `from` and then more activities.
    fn start(&self, how: &str, from: &str, more: &str) -> Running {
        let guest = format!(
            "{{ use: it/it.wasm, with: {{ how: {how} }}, from: {from}, allow: {{ secrets: [TOKEN] }} }}"
        );
        let mut command = self
            .0
            .write("flow.yaml", format!("pipeline: [{guest}, {more}]"))
            .command("run flow.yaml --report report.json");
        command.env("TOKEN", "hunter2");
        self.0.start(command)
    }

    fn run(&self, how: &str, from: &str, more: &str) -> Outcome {
        self.start(how, from, more).feed("")
    }
}

fn script(items: &str) -> String {
    format!("{{ use: g/script.wasm, with: {{ items: {items} }} }}")
}

fn reader(name: &str, port: &str) -> String {
    format!("{{ use: notification, name: {name}, from: conform.{port}, with: {{ message: x }} }}")
}

const LAST: &str = "{ use: g/count.wasm, with: { to: 0 } }";

pub fn check(language: &str) {
    let project = Project::new();
    project.sluicegate(&format!("new it --lang {language}")).done();
    let built = project
        .copy_in(&format!("tests/languages/guests/{language}"), "it")
        .sluicegate("build it")
        .done()
        .stdout;
    assert_eq!(built.trim(), project.path("it/it.wasm").canonicalize().unwrap().to_str().unwrap());
    let subject = &Subject(project);
    describes_itself(subject);
    moves_blocks_and_lists_unchanged(subject);
    streams_more_than_its_memory(subject);
    batches_without_holding_back(subject);
    handles_pipe_errors(subject);
    reads_in_step(subject);
    sets_bad_records_aside(subject);
    fails_as_it_means_to(subject, language);
    reaches_the_host(subject, language);
}

fn describes_itself(Subject(project): &Subject) {
    let description = project.json("inspect it/it.wasm");
    let ports = |side: &str| {
        description[side]
            .as_array()
            .unwrap()
            .iter()
            .map(|port| format!("{} {} {}", port["name"], port["content"], port["arity"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(ports("inputs"), ["texts text many", "values json optional", "raw bytes optional"]);
    assert_eq!(
        ports("outputs"),
        [
            "output text one",
            "side text optional",
            "json json optional",
            "bytes bytes optional",
            "rejects json optional"
        ]
    );
    assert_eq!(
        (&description["summary"], &description["needs"]),
        (&json!("Conforms."), &json!({ "secrets": ["TOKEN"] }))
    );
    project.sluicegate("run it/it.wasm --with hwo=x").exits(2).says("did you mean `how`?");
}

fn moves_blocks_and_lists_unchanged(subject: &Subject) {
    let text = format!("a\n\n\u{feff}é€𝄞\n{}{}\n", numbers(0..60_000), "ü".repeat(300_000));
    subject.start("copy", "input", "").feed(&text).done().prints(&text);
    let lists = script("[a, '[outer', '', '[', ']', é, ']', z]");
    subject
        .run("copy", "script", &format!("{lists}, {LAST}"))
        .done()
        .output("conform.output", json!(["a", ["", [], "é"], "z"]));

    let binary: Vec<u8> = (0..400_000_u32).map(|n| (n % 256) as u8).collect();
    let from = "{ texts: [], raw: input, values: { values: [{ é: [1.5, null] }, \"\\n\"] } }";
    let outcome = subject
        .start("convert", from, &format!("{}, {}", reader("j", "json"), reader("b", "bytes")))
        .feed(&binary)
        .done();
    assert!(outcome.output("j.data_output", json!([[{ "é": [1.5, null] }], ["\n"]])).bytes == binary);
}

fn streams_more_than_its_memory(subject: &Subject) {
    let line = "x".repeat(9_999) + "\n";
    let mut running = subject.0.start(subject.0.command("run it/it.wasm --with how=copy --memory 128MiB"));
    for _ in 0..15_000 {
        running.send(&line);
        assert_eq!(running.line().len(), 9_999);
    }
    running.feed("").done();
}

fn batches_without_holding_back(subject: &Subject) {
    let idle = "{ use: g/sleep.wasm, from: [] }, { use: g/copy_text.wasm, from: conform }";
    for (how, from) in [("copy", "input"), ("select", "[sleep, input]")] {
        let mut running = subject.start(how, from, idle);
        for line in ["one", "two", "three"] {
            running.send(&format!("{line}\n"));
            assert_eq!(running.line(), line);
        }
        running.signal(Signal::TERM);
        let outcome = running.wait().exits(130).activity("conform", "terminated by stop");
        assert!(!outcome.stderr.contains("error"), "{}", outcome.stderr);
    }
}

fn handles_pipe_errors(subject: &Subject) {
    let take = "{ use: g/take.wasm, with: { count: 2 }, from: conform }";
    subject.run("endless", "[]", take).done().prints("more\nmore\n");
    subject.run("copy", "count", &format!("{{ use: g/count.wasm }}, {take}")).done().prints("0\n1\n");
    subject
        .start("copy", "input", &format!("{take}, {}", reader("rest", "side")))
        .feed(numbers(0..200_000))
        .done()
        .prints(&numbers(0..200_000));

    // A stream that was cut off upstream is never completed downstream.
    let failing = "{ use: g/fail.wasm, from: input, with: { kind: user, after: 1 } }";
    let sink = "{ use: write-file, from: conform, with: { path: out/file }, allow: { write: [out] } }";
    subject
        .start("copy", "fail", &format!("{failing}, {sink}"))
        .feed("a\n")
        .fails("user", "bad-row")
        .activity("conform", "terminated by fail");
    assert!(!subject.0.path("out/file").exists());
}

fn reads_in_step(subject: &Subject) {
    let zip =
        |items| subject.run("zip", "[script, { values: [1, 2] }]", &format!("{}, {LAST}", script(items)));
    zip("[a, '[list', b, '[', c, ']', ']']").done().output("conform.output", json!(["a+1", "list(2)+2"]));
    zip("[a]").fails("user", "uneven-inputs");
    zip("[a, '[', b]").fails("user", "unbalanced-list");
    zip("[a, ']']").fails("user", "unbalanced-list");
}

fn sets_bad_records_aside(subject: &Subject) {
    let lines = script("['[a.txt', good, bad, ']']");
    subject.run("copy", "script", &lines).fails("user", "bad-record").says("record 2 of a.txt: it is bad");
    let rejected = json!([{ "record": "bad", "error": "it is bad", "source": "a.txt", "line": 2 }]);
    subject
        .run("copy", "script", &format!("{lines}, {}, {LAST}", reader("r", "rejects")))
        .done()
        .output("r.data_output", rejected);
    subject
        .start("copy", "input", &reader("r", "rejects"))
        .feed("bad\n".repeat(1001))
        .fails("user", "too-many-rejects");
}

fn fails_as_it_means_to(subject: &Subject, language: &str) {
    assert_eq!(subject.run("user", "[]", "").fails("user", "bad-row").message(), "row 7");
    assert_eq!(
        subject.run("temporary", "[]", "").fails("temporary", "busy").report["error"]["retry_after_ms"],
        1500
    );
    let (file, code) = match language {
        "rust" => ("src/lib.rs", "trap"),
        "python" => ("main.py", "exception"),
        "js" => ("main.ts", "exception"),
        _ => ("main.c", "trap"),
    };
    let line =
        subject.0.read(&format!("it/{file}")).lines().position(|line| line.contains("boom")).unwrap() + 1;
    let outcome = subject.run("crash", "[]", "").fails("processing", code);
    assert_has(outcome.message(), "boom");
    assert_has(outcome.message().replace(": run: ", ":"), &format!("{file}:{line}"));
}

fn reaches_the_host(subject: &Subject, language: &str) {
    let [first, second] =
        [(); 2].map(|()| subject.run("context", "[]", "").done().says("warning: logged").stdout);
    assert!(first.starts_with("7 1 bundled\n"), "{first}");
    assert_ne!(first, second);
    if language == "js" {
        let server = Server::start(|_| reply(200, &[], "fetched"));
        let command =
            subject.0.command(&format!("run it/it.wasm --with how=fetch --allow-net {}", server.origin));
        subject.0.start(command).feed(&server.origin).done().prints("fetched\n");
    }
}
