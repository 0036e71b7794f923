//! Plans and agents, as whole processes, in units of one bare SQLite commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sluicegate_engine::{Engine, Store};
use sluicegate_runtime::{Variables, Workflow};

use crate::measure::{execute, figure, heading, median, seconds, status, tokio};
use crate::support::feed::time;
use crate::support::web::{Server, reply};
use crate::support::{Project, runtime};

/// The seconds that one insert takes in a commit of its own, with the store's settings and disk.
fn bare_commit(project: &Project) -> f64 {
    let db = rusqlite::Connection::open(project.path("bare.db")).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (x)",
    )
    .unwrap();
    let mut insert = db.prepare("INSERT INTO t VALUES ('a short row')").unwrap();
    median(5, || (0..1000).for_each(|_| assert_eq!(insert.execute([]), Ok(1)))) / 1000.0
}

pub fn plans() {
    let project = Project::new();
    let step = |n| {
        format!("  - {{ name: s{n}, pipeline: [{{ use: g/upper.wasm, from: {{ values: [line {n}] }} }}] }}\n")
    };
    let row = |kind: &str, count: usize, note: &str| {
        project.write("flow.yaml", format!("{kind}:\n{}", (0..count).map(step).collect::<String>()));
        let (commit, each) = (
            bare_commit(&project),
            median(5, || execute(&mut project.command("run flow.yaml"))) / count as f64,
        );
        println!(
            "| {count} {kind} steps{note} | {} | {} | {:.2} |",
            figure(commit * 1e3),
            figure(each * 1e3),
            each / commit
        );
    };
    heading(&["Plan", "A bare commit, ms", "A step, ms", "Commits a step"]);
    for (kind, count) in [("serial", 1000), ("parallel", 1000), ("serial", 10_000), ("parallel", 10_000)] {
        row(kind, count, "");
    }

    let engine = Engine::new(runtime().build().unwrap(), Store::open(project.path("state")).unwrap());
    let small =
        Workflow::read(project.write("small.yaml", format!("serial:\n{}", step(0))).path("small.yaml"))
            .unwrap();
    tokio().block_on(async {
        use futures_util::StreamExt;
        let record = async |_| {
            engine
                .start(small.clone(), Variables::new(), tokio::io::empty())
                .await
                .unwrap()
                .drive()
                .await
                .into_result()
                .map(drop)
                .unwrap()
        };
        futures_util::stream::iter(0..100_000).for_each_concurrent(64, record).await;
    });
    ["serial", "parallel"].into_iter().for_each(|kind| row(kind, 1000, ", with 100,000 runs stored"));
}

/// A feed of as many entries as `total` says, 100 to a page, with no validators.
fn feed(total: Arc<AtomicUsize>) -> Server {
    Server::start(move |request| {
        let newest: usize = request.path[1..].parse().unwrap_or_else(|_| total.load(SeqCst));
        let oldest = newest.saturating_sub(if request.path == "/" { 10 } else { 100 });
        let entry = |n: usize| {
            let (id, time, text) =
                (fastrand::Rng::with_seed(n as u64).u128(..), time(n as i64), "Some words. ".repeat(30));
            format!(
                "<entry><id>urn:{id:032x}</id><title>Entry {n}</title><updated>{time}</updated><summary>{text}</summary></entry>"
            )
        };
        let link =
            if oldest > 0 { format!("<link rel='prev-archive' href='/{oldest}'/>") } else { String::new() };
        reply(
            200,
            &[],
            format!(
                "<feed xmlns='http://www.w3.org/2005/Atom'>{link}{}</feed>",
                (oldest..newest).rev().map(entry).collect::<String>()
            ),
        )
    })
}

pub fn agents() {
    heading(&[
        "Entries",
        "A bare commit, ms",
        "Catching up, ms an entry",
        "Commits an entry",
        "Peak resident, MB",
        "An idle poll after it, ms",
    ]);
    for count in [10, 100_000, 1_000_000] {
        let (project, total) = (Project::new(), Arc::new(AtomicUsize::new(0)));
        project
            .write(
                "agent.yaml",
                format!("{{ feed: '{}', use: g/idle_agent.wasm }}", feed(total.clone()).origin),
            )
            .once()
            .done();
        total.store(count, SeqCst);
        let (commit, mut peak) = (bare_commit(&project), 0.0);
        let each = seconds(|| {
            let mut running = project.start(project.command("agent run agent.yaml --once"));
            while running.child.try_wait().unwrap().is_none() {
                peak = status(&running.child.id().to_string(), "VmHWM").max(peak);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            running.wait().done().says(&format!("{count} delivered"));
        }) / count as f64;
        let idle = figure(median(30, || execute(&mut project.command("agent run agent.yaml --once"))) * 1e3);
        let catching_up = [figure(each * 1e3), format!("{:.2}", each / commit), figure(peak * 1024.0 / 1e6)];
        println!(
            "| {count} | {} | {} | {idle} |",
            figure(commit * 1e3),
            if count > 10 { catching_up.join(" | ") } else { "| |".to_owned() }
        );
    }
}
