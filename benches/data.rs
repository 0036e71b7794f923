//! The standard activities beside the tools that do the same work, as whole processes.

use std::fmt::Write;
use std::time::Duration;

use crate::measure::{execute, figure, heading, median, status};
use crate::support::{BINARY, Project};

const SIZE: usize = 200_000_000;
const FILTERS: [(&str, &str); 2] = [
    ("Select and project", r#"select(.status == "paid" and .amount > 100) | {id, customer, amount}"#),
    ("Select and compute", r#"select(.status == "paid") | {id, total: (.amount * .quantity)}"#),
];

/// Orders with text of varied length. Some cells are quoted, some empty and some not ASCII.
fn orders() -> String {
    let (mut random, mut csv) =
        (fastrand::Rng::with_seed(11), "id,day,customer,status,amount,quantity,note\n".to_owned());
    let words = [
        "urgent",
        "gift",
        "leave at door",
        "Größe",
        "call first, please",
        "\"\"fragile\"\"",
        "reorder",
        "北京",
        "net 30",
    ];
    for id in 1.. {
        if csv.len() >= SIZE {
            break;
        }
        let customer: String = (0..random.usize(5..25)).map(|_| random.alphabetic()).collect();
        let note =
            (0..random.usize(..12)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        let (quote, status) =
            (if note.contains([',', '"']) { "\"" } else { "" }, ["open", "paid", "void"][random.usize(..3)]);
        let (month, day, units, cents, quantity) =
            (random.u8(1..13), random.u8(1..29), random.u32(..500), random.u8(..100), random.u8(1..));
        writeln!(csv, "{id},2026-{month:02}-{day:02},{customer},{status},{units}.{cents:02},{quantity},{quote}{note}{quote}").unwrap();
    }
    csv
}

/// The most memory that a command, which `sh` becomes, is seen to have held.
fn peak_mb(project: &Project, script: &str) -> f64 {
    let (mut child, mut peak) =
        (project.program("sh").args(["-c", &format!("exec {script} > /dev/null")]).spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak = status(&child.id().to_string(), "VmHWM").max(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    peak * 1024.0 / 1e6
}

pub fn against_tools() {
    let project = Project::new();
    let postgres = project.postgres();
    let [keys, allow] = postgres.keys();
    let shell = |script: &str| execute(project.program("sh").args(["-c", script]));
    project.write("in.csv", orders());
    let types = "--with types.id=integer --with types.amount=number --with types.quantity=integer";
    shell(&format!("{BINARY} run csv-to-json {types} < in.csv | head -c {SIZE} | sed '$d' > in.jsonl"));
    shell(&format!(
        "head -n $(($(wc -l < in.jsonl) + 1)) in.csv > same.csv; {BINARY} run jq --with filter=. < /dev/null"
    ));
    postgres.sql("create table t (id bigint, day date, customer text, status text, amount numeric, quantity int, note text)");
    let load =
        format!("{{ use: sql-load, with: {{ {keys}, table: t, before: truncate t }}, allow: {allow} }}");
    project
        .write("load.yaml", format!("pipeline: [{load}]"))
        .write("csv.yaml", format!("pipeline: [{{ use: csv-to-json }}, {load}]"));

    heading(&["Job", "Peer", "Peer, s", "Ours, s", "Peer ÷ ours", "Our peak, MB"]);
    let compare = |job: &str, name: &str, peer: &mut dyn FnMut(), ours: &str| {
        let script = format!("{BINARY} run {ours}");
        let (peer, ours) = (median(3, peer), median(3, || shell(&script)));
        println!(
            "| {job} | {name} | {} | {} | {:.2} | {} |",
            figure(peer),
            figure(ours),
            peer / ours,
            figure(peak_mb(&project, &script))
        );
    };
    let copy = |file: &str| {
        let mut psql = postgres.psql("truncate t");
        execute(psql.args([
            "-1",
            "-c",
            &format!("\\copy t from {} csv header", project.path(file).display()),
        ]));
    };
    compare(
        "CSV to JSON",
        "Miller",
        &mut || shell("mlr -S --icsv --ojsonl cat in.csv"),
        "csv-to-json < in.csv",
    );
    for (job, filter) in FILTERS {
        project.write("filter.jq", filter);
        compare(
            job,
            "jq",
            &mut || shell("jq -c -f filter.jq in.jsonl"),
            "jq --with \"filter=$(cat filter.jq)\" < in.jsonl",
        );
    }
    compare(
        "Load JSON",
        "`psql \\copy` of the same rows as CSV",
        &mut || copy("same.csv"),
        "load.yaml < in.jsonl",
    );
    compare("Load CSV", "`psql \\copy`", &mut || copy("in.csv"), "csv.yaml < in.csv");
}
