//! What the process holds after very many runs, and during very many at once.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use sluicegate_runtime::Control;

use crate::measure::{figure, heading, resident_mb, status, tokio};
use crate::support::{Project, runtime};

pub fn soak() {
    let (project, runtime) = (Project::new(), runtime().on_log(drop).build().unwrap());
    project.write("data/file", "a\nb\n");
    let healthy = [
        "{ use: g/upper.wasm }",
        "{ use: read-file, with: { path: data/file }, allow: { read: [data] } }, { use: g/upper.wasm }",
        "{ use: g/copy_json.wasm }, { use: notification, with: { notify: complete, message: done } }",
        "{ use: g/count.wasm, with: { to: 100 } }, { use: g/take.wasm, with: { count: 3 } }",
    ];
    let failing = [
        "{ use: g/copy_text.wasm }, { use: g/panic.wasm }, { use: g/upper.wasm }",
        "{ use: g/sleep.wasm, timeout: 1ms }",
        "{ use: g/hoard_memory.wasm, memory: 8MiB }",
        "{ use: g/recurse.wasm, with: { big_frames: true } }",
    ];
    heading(&["Runs", "Failed", "Seconds", "Resident, MB", "Descriptors", "Threads"]);
    tokio().block_on(async {
        let mut pipelines = Vec::new();
        for activities in healthy.iter().chain(&healthy).chain(&failing) {
            pipelines.push(project.load(&runtime, &format!("pipeline: [{activities}]")).await);
        }
        let (began, mut failed) = (Instant::now(), 0);
        for round in 1..=5 {
            let runs = futures_util::stream::iter(pipelines.iter().cycle().take(40_000))
                .map(|pipeline| pipeline.call("1\n2\n"));
            failed += runs
                .buffer_unordered(32)
                .filter(|outcome| std::future::ready(outcome.is_err()))
                .count()
                .await;
            let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().count();
            let (seconds, resident) = (figure(began.elapsed().as_secs_f64()), figure(resident_mb("self")));
            println!(
                "| {} | {failed} | {seconds} | {resident} | {descriptors} | {} |",
                round * 40_000,
                status("self", "Threads")
            );
        }
    });
}

pub fn waiting() {
    const ACTIVITIES: usize = 5000;
    let project = Project::new();
    let runtime =
        sluicegate_runtime::Runtime::builder().cache(Some(crate::support::cache())).build().unwrap();
    heading(&["Activities waiting", "Resident, MB", "Page tables, MB"]);
    tokio().block_on(async {
        let pipeline = project
            .load(
                &runtime,
                "pipeline: [{ use: g/count.wasm, with: { to: 1, linger: true } }, { use: g/upper.wasm }]",
            )
            .await;
        let controls: Vec<Control> = (0..ACTIVITIES / 2).map(|_| Control::new()).collect();
        for control in controls.clone() {
            let pipeline = pipeline.clone();
            tokio::spawn(async move { pipeline.run().control(&control).await });
        }
        let is_waiting = |control: &Control| {
            control.report().is_some_and(|report| report.activities["upper"].blocks_out == 1)
        };
        while !controls.iter().all(is_waiting) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        println!(
            "| {ACTIVITIES} | {} | {} |",
            figure(resident_mb("self")),
            figure(status("self", "VmPTE") * 1024.0 / 1e6)
        );
    });
}
