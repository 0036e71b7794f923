//! Each language's guest, as a whole process, beside the same loop in its native runtime.

use crate::measure::{execute, figure, heading, median, orders};
use crate::support::{BINARY, Project};

pub fn against_native() {
    let project = Project::new();
    project.copy_in("benches/languages", ".");
    execute(project.program("clang-19").args(["-O3", "c/native/main.c", "-o", "native"]));
    let input = orders(100, 50 << 20);
    let lines = input.iter().filter(|byte| **byte == b'\n').count() as f64;
    project.write("input", input);
    heading(&[
        "Guest",
        "Beside",
        "Work",
        "Native, ns a line",
        "Guest, ns a line",
        "Guest ÷ native",
        "Warm start, ms",
    ]);
    let natives = [
        ("C", "c", "clang -O3", "./native"),
        ("Python", "python", "CPython", "/usr/bin/python3 -E python/native.py"),
        ("JavaScript", "js", "`node --jitless`", "node --jitless js/native.mjs"),
    ];
    for (language, folder, runtime, native) in natives {
        project.sluicegate(&format!("build {folder}")).done();
        for (work, from, to) in [("upper", "lines", "text"), ("filter", "orders", "kept")] {
            project.write("flow.yaml", format!("{{ output: bench.{to}, pipeline: [{{ use: {folder}/bench.wasm, from: {{ {from}: input }} }}] }}"));
            let time = |script: String| {
                median(3, || execute(project.program("sh").args(["-c", &script]))) * 1e9 / lines
            };
            let (native, guest) = (
                time(format!("{native} {work} < input > expected")),
                time(format!("{BINARY} run flow.yaml < input > actual")),
            );
            // A record may repeat a key, which some keep and some do not, so only the lines are counted.
            assert_eq!(project.read("actual").lines().count(), project.read("expected").lines().count());
            let start = figure(median(20, || execute(&mut project.command("run flow.yaml"))) * 1e3);
            println!(
                "| {language} | {runtime} | {work} | {} | {} | {:.1} | {start} |",
                figure(native),
                figure(guest),
                guest / native
            );
        }
    }
}
