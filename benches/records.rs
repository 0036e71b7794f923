//! One activity through the library, beside native Rust and Extism doing the same work.

use std::hint::black_box;

use crate::extism;
use crate::measure::{ROUNDS, figure, heading, median, orders, processor_seconds, tokio};
use crate::support::{Project, runtime};

type Work = fn(&[u8], &mut Vec<u8>);

pub fn throughput() {
    let (project, tokio, runtime) = (Project::new(), tokio(), runtime().build().unwrap());
    heading(&[
        "Work",
        "Record",
        "Native, ns",
        "Extism, ns",
        "Sluicegate, ns",
        "Its CPU, ns",
        "Extism ÷ ours",
        "Ours ÷ native",
    ]);
    let works: [(&str, &str, &str, Work); 3] = [
        ("Upper-case", "upper", "upper_ascii", bench_work::upper),
        ("The same, in place", "upper", "upper_in_place", bench_work::upper),
        ("Filter JSON", "filter", "filter_orders", bench_work::filter),
    ];
    for (name, function, guest, work) in works {
        let pipeline = tokio.block_on(runtime.load(project.path(&format!("g/{guest}.wasm")))).unwrap();
        for (label, size) in [("20 B", 20), ("100 B", 100), ("4 KiB", 4 << 10), ("1 MiB", 1 << 20)] {
            let (input, mut expected) = (orders(size, 128 << 20), Vec::new());
            work(&input, &mut expected);
            assert!(tokio.block_on(pipeline.call(&input)).unwrap() == expected);

            let mut output = Vec::new();
            let native = median(ROUNDS, || {
                for batch in bench_work::batches(&input) {
                    output.clear();
                    work(batch, black_box(&mut output));
                }
            });
            let (peer, bytes) = extism::time(function, &project.write("input", &input).path("input"), 1);
            assert_eq!(bytes, expected.len());
            let before = processor_seconds();
            let run = || pipeline.run().input(input.as_slice()).output(tokio::io::sink()).into_future();
            let ours = median(ROUNDS, || drop(tokio.block_on(run()).into_result().unwrap()));
            let processor = (processor_seconds() - before) / (ROUNDS + 1) as f64;

            let records = input.iter().filter(|byte| **byte == b'\n').count() as f64;
            let each =
                [native, peer, ours, processor].map(|seconds| figure(seconds * 1e9 / records)).join(" | ");
            println!("| {name} | {label} | {each} | {:.1} | {:.1} |", peer / ours, ours / native);
        }
    }
}

pub fn tiny_run() {
    const RUNS: usize = 2000;
    let (project, tokio, input) = (Project::new(), tokio(), orders(100, 1));
    let runtime =
        sluicegate_runtime::Runtime::builder().cache(Some(crate::support::cache())).build().unwrap();
    let pipeline = tokio.block_on(runtime.load(project.path("g/upper_ascii.wasm"))).unwrap();
    let (peer, _) = extism::time("upper", &project.write("input", &input).path("input"), RUNS);
    let ours = median(ROUNDS, || {
        tokio.block_on(async {
            for _ in 0..RUNS {
                assert_eq!(pipeline.call(&input).await.unwrap().len(), input.len());
            }
        });
    });
    heading(&["Fresh Extism plugin, µs", "Whole Sluicegate run, µs", "Extism ÷ ours"]);
    println!(
        "| {} | {} | {:.1} |",
        figure(peer * 1e6 / RUNS as f64),
        figure(ours * 1e6 / RUNS as f64),
        peer / ours
    );
}
