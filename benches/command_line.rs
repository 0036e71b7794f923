//! The binary, as a whole process.

use std::io::{Read, Write};
use std::time::Duration;

use crate::measure::{ROUNDS, execute, figure, heading, median, orders, resident_mb, status};
use crate::support::{BINARY, Project};

fn four_copies() -> Project {
    let activities: Vec<_> =
        (1..=4).map(|number| format!("{{ use: g/copy_text.wasm, name: copy{number} }}")).collect();
    Project::with(&format!("pipeline: [{}]", activities.join(", ")))
}

pub fn against_grep() {
    let project = four_copies();
    heading(&["Record", "Four `grep ''`, s", "Four activities, s", "grep ÷ ours"]);
    for (label, size) in [("20 B", 20), ("100 B", 100), ("4 KiB", 4 << 10), ("1 MiB", 1 << 20)] {
        project.write("input", orders(size, 256 << 20));
        // grep stops at the first match when it writes to /dev/null, so both write to a pipe.
        let time = |pipeline: &str| {
            let script = format!("< input {pipeline} | cat > /dev/null");
            median(ROUNDS, || execute(project.program("sh").args(["-c", &script]).env("LC_ALL", "C.UTF-8")))
        };
        let (grep, ours) = (time(&["grep ''"; 4].join(" | ")), time(&format!("{BINARY} run flow.yaml")));
        println!("| {label} | {} | {} | {:.1} |", figure(grep), figure(ours), grep / ours);
    }
}

pub fn start_up() {
    let project = four_copies();
    let time = |mut command: std::process::Command| figure(median(100, || execute(&mut command)) * 1e3);
    let mut python = project.program("/usr/bin/python3");
    python.args(["-c", "pass"]);
    heading(&["Command, warm", "ms"]);
    println!("| `python3 -c pass` | {} |", time(python));
    for arguments in ["run g/upper.wasm", "run notification --with message=hello", "run flow.yaml"] {
        println!(
            "| `sluicegate {}` | {} |",
            arguments.replace("g/", "").replace("flow", "four"),
            time(project.command(arguments))
        );
    }
}

pub fn memory_while_streaming() {
    const GB: usize = 1_000_000_000;
    let project = four_copies();
    project.run("").done();
    let mut running = project.start(project.command("run flow.yaml"));
    let (mut stdin, process) = (running.child.stdin.take().unwrap(), running.child.id().to_string());
    let writer = std::thread::spawn(move || {
        let lines = orders(100, 1 << 20);
        (0..=10 * GB / lines.len()).for_each(|_| stdin.write_all(&lines).unwrap());
        stdin
    });
    let (mut buffer, mut read, mut resident) = (vec![0; 256 << 10], 0, Vec::new());
    while read < 10 * GB {
        read += running.stdout.as_mut().unwrap().read(&mut buffer).unwrap();
        if (4 * GB..4 * GB + GB / 10).contains(&read) {
            std::thread::sleep(Duration::from_millis(5));
        }
        if read / GB > resident.len() {
            resident.push(resident_mb(&process));
        }
    }
    let peak = status(&process, "VmHWM") * 1024.0 / 1e6;
    std::thread::spawn(move || drop(writer.join()));
    running.wait().done();
    heading(&["Resident after 1 GB, MB", "After 5 GB and a slow reader", "After 10 GB", "Peak"]);
    println!("| {} |", [resident[0], resident[4], resident[9], peak].map(figure).join(" | "));
}
