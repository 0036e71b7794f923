//! The standard activity `notification`.

use serde_json::json;

use crate::support::{Project, numbers, run};

const SENT: &str = "notification.notification_output";

fn notification(notify: &str) -> String {
    format!("{{ use: notification, with: {{ notify: {notify}, message: hello }} }}")
}

#[test]
fn data_of_any_content_passes_through_unchanged() {
    let binary: Vec<u8> = (0..300_000_u32).map(|n| (n % 251) as u8).collect();
    assert_eq!(run(&format!("pipeline: [{}]", notification("complete")), &binary).done().bytes, binary);
    let lists = "{ use: g/script.wasm, with: { items: ['[x', a, '', ']', b] } }";
    run(&format!("{{ output: {SENT}, pipeline: [{lists}, {}] }}", notification("complete")), "")
        .done()
        .prints("hello\n")
        .output("notification.data_output", json!([["a", ""], "b"]));
}

#[test]
fn commenced_is_sent_without_waiting_for_the_rest() {
    let project = Project::with(&format!("{{ output: {SENT}, pipeline: [{}] }}", notification("commenced")));
    let mut running = project.start_flow();
    running.send("first");
    assert_eq!(running.line(), "hello");
    running.feed("").done().prints("");
}

#[test]
fn complete_is_not_sent_when_the_input_is_cut_off() {
    let failing = "{ use: g/fail.wasm, with: { kind: user, after: 1 } }";
    run(&format!("pipeline: [{failing}, {}]", notification("complete")), "a\nb\n")
        .exits(2)
        .output(SENT, json!([]));
}

#[test]
fn complete_is_not_sent_when_the_data_output_closes_early() {
    run(
        &format!(
            "pipeline: [{{ use: g/count.wasm }}, {}, {{ use: g/take.wasm, with: {{ count: 1 }} }}]",
            notification("complete")
        ),
        "",
    )
    .done()
    .activity("notification", "done")
    .output(SENT, json!([]));
}

#[test]
fn an_empty_stream_commences_and_completes_and_none_sends_nothing() {
    for (notify, sent) in
        [("commenced", json!(["hello"])), ("complete", json!(["hello"])), ("none", json!([]))]
    {
        run(&format!("pipeline: [{}]", notification(notify)), "").done().output(SENT, sent);
    }
    run("pipeline: [{ use: notification, with: { message: hello } }]", "data").done().output(SENT, json!([]));
}

#[test]
fn a_closed_notification_output_does_not_stop_the_data() {
    for notify in ["commenced", "complete"] {
        let closer = format!("{{ use: g/take.wasm, from: {SENT}, with: {{ count: 0 }} }}");
        run(
            &format!("{{ output: notification, pipeline: [{}, {closer}] }}", notification(notify)),
            numbers(0..200_000),
        )
        .done()
        .prints(&numbers(0..200_000));
    }
}
