//! Order, back-pressure, closing, stalls and conversions.

use std::io::Write;
use std::os::fd::AsFd;

use rustix::io::ioctl_fionread;
use serde_json::json;

use crate::support::wait::with_enough_time;
use crate::support::{Project, assert_has, numbers, run, wait_until};

#[test]
fn blocks_and_markers_arrive_in_order_and_pass_through_code_that_ignores_lists() {
    run(
        "pipeline:
          - { use: g/script.wasm, with: { items: [a, '', '[outer', b, '[', ']', '', ']', c] } }
          - use: g/copy_text.wasm
          - { use: g/count.wasm, name: tail, with: { to: 0 } }",
        "",
    )
    .done()
    .output("copy-text.output", json!(["a", "", ["b", [], ""], "c"]));
}

#[test]
fn a_full_pipe_makes_its_writer_wait() {
    let written = with_enough_time("the writer starts", |limit_ms| {
        let workflow =
            format!("pipeline: [{{ use: g/count.wasm }}, {{ use: g/sleep.wasm, timeout: {limit_ms}ms }}]");
        let report = run(&workflow, "").exits(1).report;
        report["activities"]["count"]["bytes_out"].as_u64().filter(|written| *written > 0)
    });
    assert!(written < 1 << 20, "{written}");
}

#[test]
fn a_dropped_handle_never_looks_like_the_end() {
    let project = Project::with(
        "pipeline:
          - { use: g/bail.wasm, with: { how: drop }, allow: { read: [work] } }
          - { use: write-file, from: raw.second, with: { path: out/file }, allow: { write: [out] } }",
    );
    let running = project.hold("bail").start_flow();
    running.await_stderr("dropped");
    // By then `write-file` has had its chance to take the drop for the end.
    running.await_idle();
    project.mend("bail");
    running.wait().fails("processing", "trap").activity("write-file", "terminated by raw");
    assert_eq!(project.list("out"), [""; 0]);
}

#[test]
fn returning_after_closed_does_not_complete_other_outputs() {
    let flow = |how| {
        format!(
            "pipeline:
              - {{ use: g/bail.wasm, with: {{ how: {how} }} }}
              - {{ use: g/take.wasm, with: {{ count: 1 }} }}
              - {{ use: g/copy_text.wasm, from: raw.second }}"
        )
    };
    run(&flow("return"), "")
        .fails("processing", "output-cut-short")
        .says("`second`")
        .activity("copy-text", "terminated by raw");
    run(&flow("finish"), "").done().prints("half\n");
}

#[test]
fn a_reader_that_returns_closes_its_writer_all_the_way_up() {
    run("pipeline: [{ use: g/count.wasm }, { use: g/copy_text.wasm }, { use: g/take.wasm, with: { count: 3 } }]", "")
        .done()
        .prints("0\n1\n2\n")
        .activity("count", "done")
        .activity("copy-text", "done");
}

#[test]
fn an_output_with_several_readers_is_closed_only_when_all_have_closed() {
    run(
        "pipeline:
          - use: g/count.wasm
          - { use: g/take.wasm, name: few, with: { count: 2 } }
          - { use: g/take.wasm, name: many, from: count, with: { count: 300000 } }",
        "",
    )
    .done()
    .prints(&numbers(0..300_000))
    .output("few.output", json!(["0", "1"]));
}

#[test]
fn writes_to_a_closed_output_are_dropped_while_another_is_read() {
    run(
        "pipeline:
          - { use: g/count.wasm, with: { to: 600000 } }
          - use: g/deal.wasm
          - { use: g/take.wasm, with: { count: 1 } }
          - { use: g/copy_text.wasm, from: deal.odd }",
        "",
    )
    .done()
    .prints(&numbers((1..600_000).step_by(2)))
    .says("closed: true false");
}

const DIAMOND: &str = "pipeline:
  - { use: g/count.wasm, with: { to: 400000 } }
  - use: g/copy_text.wasm
  - { use: g/in_turn.wasm, from: [count, copy-text] }
";

#[test]
fn a_full_pipe_in_a_cycle_of_waits_grows() {
    run(DIAMOND, "").done().prints(&numbers(0..400_000).repeat(2));
    let shared_input = "pipeline: [{ use: g/in_turn.wasm, from: [input, input] }]";
    run(shared_input, numbers(0..400_000)).done().prints(&numbers(0..400_000).repeat(2));
}

#[test]
fn a_stall_past_the_budget_names_the_pipes() {
    run(&format!("{DIAMOND}max_buffer: 512KiB"), "")
        .fails("processing", "pipeline-stalled")
        .says("count.output → copy-text.input")
        .says("count.output → in-turn.inputs")
        .activity("count", "terminated by stall");
}

#[test]
fn waiting_on_the_runs_input_or_output_is_no_stall() {
    let project = Project::with(
        "{ max_buffer: 0, pipeline: [{ use: g/deal.wasm }, { use: g/zip.wasm, from: { left: deal.even, right: deal.odd } }] }",
    );
    let mut running = project.start_flow();
    running.send("a\nb\n");
    assert_eq!(running.line(), "a+b");
    // First the run has nothing to read.
    running.await_idle();

    // Then it leaves input unread, because nobody reads its output.
    let mut stdin = running.child.stdin.take().unwrap();
    let input_pipe = stdin.as_fd().try_clone_to_owned().unwrap();
    let writer = std::thread::spawn(move || stdin.write_all(numbers(0..600_000).as_bytes()));
    wait_until("the run is backed up", || {
        let had_input = ioctl_fionread(&input_pipe).unwrap() > 0;
        running.await_idle();
        had_input && ioctl_fionread(&input_pipe).unwrap() > 0
    });
    drop(input_pipe);
    assert_eq!(running.wait().done().stdout.lines().count(), 300_000);
    writer.join().unwrap().unwrap();
}

#[test]
fn a_slow_streams_single_line_comes_out_at_once() {
    let project = Project::with("pipeline: [{ use: g/upper.wasm }, { use: g/copy_text.wasm }]");
    let mut running = project.start_flow();
    for line in ["one", "two", "three"] {
        running.send(&format!("{line}\n"));
        assert_eq!(running.line(), line.to_uppercase());
    }
    running.feed("").done();
    let sleeper = Project::with("pipeline: [{ use: g/count.wasm, with: { to: 1, linger: true } }]");
    assert_eq!(sleeper.start_flow().line(), "0");
}

#[test]
fn select_reads_whichever_input_is_ready() {
    let project = Project::with(
        "pipeline:
          - { use: g/count.wasm, with: { to: 1, linger: true } }
          - { use: g/first_come.wasm, from: [count, input] }",
    );
    let mut running = project.start_flow();
    assert_eq!(running.line(), "0");
    running.send("typed\n");
    assert_eq!(running.line(), "typed");
}

#[test]
fn a_record_costs_the_sdk_no_allocation() {
    let outcome = run("pipeline: [{ use: g/allocations.wasm }]", numbers(0..200_000)).done();
    let count: usize = outcome.stderr.lines().next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(count < 1000, "{count}");
}

#[test]
fn bytes_become_lines_as_people_save_them() {
    run("pipeline: [{ use: g/copy_text.wasm }]", "\u{feff}a\r\n\r\nb\nlast").done().prints("a\n\nb\nlast\n");
    run("pipeline: [{ use: g/copy_text.wasm }]", "").done().prints("");
}

#[test]
fn json_is_split_at_top_level_values_from_bytes_and_from_text() {
    let input = "\u{feff}{\"a\": 1}\r\n\n{\n  \"b\": [\"}\\\"\"]\n} 12345678901234567890123 \"s\"[1]";
    let expected = "{\"a\": 1}\n{\n  \"b\": [\"}\\\"\"]\n}\n12345678901234567890123\n\"s\"\n[1]\n";
    run("pipeline: [{ use: g/copy_json.wasm }]", input).done().prints(expected);
    run("pipeline: [{ use: g/copy_text.wasm }, { use: g/copy_json.wasm }, { use: g/copy_text.wasm, name: b }]", input)
        .done()
        .prints(expected);
}

#[test]
fn a_marker_ends_the_line_and_each_list_starts_afresh() {
    let flow = |last: &str| {
        format!(
            r#"pipeline:
              - {{ use: g/script.wasm, with: {{ items: ["[a.txt", "\uFEFF1\n2", "]", "[b.txt", "\uFEFF3", "\n{last}", "]"] }} }}
              - {{ use: g/copy_json.wasm, from: script.bytes }}"#
        )
    };
    run(&flow("4"), "").done().prints("1\n2\n3\n4\n");
    run(&flow("oops"), "")
        .fails("user", "invalid-json")
        .says("line 2 of b.txt")
        .activity("copy-json", "failed");
}

#[test]
fn bad_input_is_the_reading_activitys_user_error_and_names_the_line() {
    let text = "pipeline: [{ use: g/copy_text.wasm, max_block: 1KiB }]";
    let outcome = run(text, b"a\nb\n\xff\n")
        .fails("user", "invalid-utf8")
        .says("line 3")
        .activity("copy-text", "failed");
    assert_eq!(outcome.report["error"]["details"]["line"], 3);
    run(text, b"\xff\xfea\0\n\0").fails("user", "invalid-utf8").says("UTF-16");
    run(text, format!("a\n{}\n", "x".repeat(1025)))
        .fails("user", "block-too-large")
        .says("line 2")
        .says("max_block");
    run(text, format!("{}\r\n", "x".repeat(1024))).done();
    run("pipeline: [{ use: g/copy_text.wasm }]", "x".repeat(17 << 20))
        .fails("user", "block-too-large")
        .says("16 MiB");
    run("pipeline: [{ use: g/copy_json.wasm }]", "1\n{\"a\":\n").fails("user", "invalid-json").says("line 2");
    run("pipeline: [{ use: g/count.wasm, with: { to: 1, width: 2000 } }, { use: g/copy_text.wasm, max_block: 1KiB }]", "")
        .fails("user", "block-too-large")
        .activity("copy-text", "failed");
}

#[test]
fn a_block_at_the_limit_passes_and_the_limit_can_be_raised() {
    let line = format!("{}\n", "x".repeat(16 << 20));
    run("pipeline: [{ use: g/copy_text.wasm }]", &line).done().prints(&line);
    let line = format!("{}\n", "x".repeat(40 << 20));
    run("pipeline: [{ use: g/copy_text.wasm, max_block: 64MiB }]", &line).done().prints(&line);
}

#[test]
fn an_unread_output_goes_into_the_report_in_its_own_form() {
    let project = Project::with(
        "pipeline:
          - { use: read-file, with: { path: file }, allow: { read: [.] } }
          - { use: g/copy_json.wasm, from: { values: [{ a: 1 }, text, 2] } }
          - { use: g/copy_json.wasm, name: exact, from: input }
          - { use: g/script.wasm, with: { items: [only] } }",
    );
    let outcome =
        project.write("file", [0, 255, 1]).run("12345678901234567890.1234567890").done().prints("only\n");
    assert_has(project.read("report.json"), "12345678901234567890.1234567890");
    assert!(outcome.report["outputs"].get("script.bytes").is_none());
    outcome
        .output("read-file.output", json!(["AP8B"]))
        .output("copy-json.output", json!([{ "a": 1 }, "text", 2]));
}

#[test]
fn an_unread_output_that_is_too_large_fails_the_run() {
    run("pipeline: [{ use: g/count.wasm }, { use: g/count.wasm, name: last, with: { to: 0 } }]", "")
        .fails("user", "output-too-large")
        .says("count.output")
        .says("connect it");
}

#[test]
fn a_malformed_batch_gets_io_and_fails_its_writer() {
    let malformed = "past-data short no-ends backwards mark-past-end marks-unsorted not-utf8 split-character long-label deep";
    let cases = malformed.split(' ').map(|how| (how, "invalid-batch"));
    for (how, code) in cases.chain([("huge", "batch-too-large"), ("after-finish", "pipe-misused")]) {
        run(&format!("pipeline: [{{ use: g/bad_batch.wasm, with: {{ how: {how} }} }}]"), "")
            .fails("processing", code)
            .says("told io: true")
            .activity("raw", "failed")
            .prints("");
    }
}

#[test]
fn inputs_are_read_in_step_one_block_or_list_at_a_time() {
    let flow = |items: &str| {
        format!(
            "pipeline:
              - {{ use: g/script.wasm, with: {{ items: {items} }} }}
              - {{ use: g/zip.wasm, from: {{ left: script, right: {{ values: [1, 2] }} }} }}"
        )
    };
    run(&flow("[a, '[list', b, '[', c, ']', ']']"), "").done().prints("a+1\nlist(b c)+2\n");
    run(&flow("[a]"), "").fails("user", "uneven-inputs").says("`left` ended");
    run(&flow("[a, '[', b]"), "").fails("user", "unbalanced-list");
    run(&flow("[a, ']']"), "").fails("user", "unbalanced-list");
}
