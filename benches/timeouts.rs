//! How late a timeout fires: the time of the whole run, less the timeout.

use std::time::Instant;

use futures_util::future::join_all;
use sluicegate_runtime::Pipeline;

use crate::measure::{figure, heading, percentile, tokio};
use crate::support::{Project, runtime};

async fn lateness_ms(pipeline: &Pipeline, timeout_ms: f64) -> f64 {
    let (_open, idle) = tokio::io::duplex(1);
    let began = Instant::now();
    let report = pipeline.run().input(tokio::io::BufReader::new(idle)).await;
    assert_eq!(report.error.unwrap().code, "timeout");
    began.elapsed().as_secs_f64() * 1e3 - timeout_ms
}

fn row(name: &str, samples: &[f64]) {
    println!(
        "| {name} | {} |",
        [50, 99, 100].map(|percent| figure(percentile(samples.to_vec(), percent))).join(" | ")
    );
}

pub fn precision() {
    let (project, runtime) = (Project::new(), runtime().build().unwrap());
    heading(&["Guest", "Median lateness, ms", "p99", "Worst"]);
    tokio().block_on(async {
        for (name, guest) in [("Spinning", "spin"), ("Sleeping", "sleep"), ("Blocked on a pipe", "copy_text")]
        {
            let pipeline = project
                .load(&runtime, &format!("pipeline: [{{ use: g/{guest}.wasm, timeout: 20ms }}]"))
                .await;
            let mut samples = Vec::new();
            for _ in 0..300 {
                samples.push(lateness_ms(&pipeline, 20.0).await);
            }
            row(name, &samples);
        }
    });
}

pub fn among_spinners() {
    let (project, runtime) = (Project::new(), runtime().build().unwrap());
    heading(&["Guests", "Median lateness, ms", "p99", "Worst"]);
    tokio().block_on(async {
        let pipeline = project.load(&runtime, "pipeline: [{ use: g/spin.wasm, timeout: 500ms }]").await;
        let mut samples = Vec::new();
        for _ in 0..10 {
            let spinners = (0..50).map(|_| {
                let pipeline = pipeline.clone();
                tokio::spawn(async move { lateness_ms(&pipeline, 500.0).await })
            });
            samples.extend(join_all(spinners).await.into_iter().map(Result::unwrap));
        }
        row("50 spinning at once", &samples);
    });
}
