//! The benchmarks: `cargo bench`, or `cargo bench -- NAME…` for some. They print Markdown tables.

mod command_line;
mod data;
mod doors;
mod durable;
mod extism;
mod hosting;
mod languages;
mod load;
mod measure;
mod records;
#[path = "../tests/e2e/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;
mod temporal;
mod timeouts;
mod wrk;

/// How long the tests' support waits for one thing, which here may be a build or a whole measurement.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(600);

const BENCHMARKS: &[(&str, fn())] = &[
    ("records", records::throughput),
    ("tiny", records::tiny_run),
    ("shell", command_line::against_grep),
    ("start", command_line::start_up),
    ("stream", command_line::memory_while_streaming),
    ("timeouts", timeouts::precision),
    ("spinners", timeouts::among_spinners),
    ("waiting", load::waiting),
    ("soak", load::soak),
    ("plans", durable::plans),
    ("agents", durable::agents),
    ("languages", languages::against_native),
    ("data", data::against_tools),
    ("calls", hosting::small_calls),
    ("neighbours", hosting::beside_spinners),
    ("overload", hosting::overload),
    ("tenants", hosting::many_tenants),
    ("temporal", temporal::against_native),
    ("workers", temporal::scaling),
    ("doors", doors::through_each),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_known = |name: &String| BENCHMARKS.iter().any(|(known, _)| known == name);
    assert!(
        wanted.iter().all(is_known),
        "choose from {:?}",
        BENCHMARKS.iter().map(|(name, _)| name).collect::<Vec<_>>()
    );
    for (name, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&(*name).into()))
    {
        if wanted.len() == 1 {
            println!("\n### {name}\n");
            benchmark();
        } else {
            // A process for each, so that none is measured on the memory that another left.
            assert!(
                std::process::Command::new(std::env::current_exe().unwrap())
                    .arg(name)
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }
}
