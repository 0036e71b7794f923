//! The same work through the library, the command line, HTTP and Temporal, in usual and unusual shapes.

use std::io::{BufRead, BufReader, Write};

use sluicegate_engine::{Engine, Store};
use sluicegate_runtime::{Variables, Workflow};

use crate::measure::{figure, heading, median, orders, tokio};
use crate::support::cluster::shared_temporal;
use crate::support::host::Host;
use crate::support::{BINARY, Project, runtime};

fn pipeline(activities: impl IntoIterator<Item = String>) -> String {
    format!("pipeline: [{}]", activities.into_iter().collect::<Vec<_>>().join(", "))
}

/// A label, a workflow, and the size of its records and of its input.
fn shapes() -> Vec<(&'static str, String, usize, usize)> {
    let copy = |n, from: &str| format!("{{ use: g/copy_text.wasm, name: c{n}, {from} }}");
    let (upper, step) =
        ("pipeline: [{ use: g/upper.wasm }]", "{ pipeline: [{ use: g/upper.wasm, from: { values: [a] } }] }");
    let many = |kind: &str, count| format!("{kind}: [{}]", vec![step; count].join(", "));
    let merged = format!(
        "{{ use: g/first_come.wasm, from: [{}] }}",
        (1..=30).map(|n| format!("c{n}")).collect::<Vec<_>>().join(", ")
    );
    vec![
        ("One line", upper.to_owned(), 100, 1),
        ("64 MiB of 100 B lines", upper.to_owned(), 100, 64 << 20),
        ("640 MiB of them", upper.to_owned(), 100, 640 << 20),
        ("64 MiB of 10 B lines", upper.to_owned(), 10, 64 << 20),
        ("64 MiB of 8 MiB lines", upper.to_owned(), 8 << 20, 64 << 20),
        (
            "64 MiB through jq",
            "pipeline: [{ use: jq, with: { filter: 'select(.status == \"paid\") | {n}' } }]".to_owned(),
            100,
            64 << 20,
        ),
        ("16 MiB through 40 activities", pipeline((0..40).map(|n| copy(n, ""))), 100, 16 << 20),
        ("One line through 400", pipeline((0..400).map(|n| copy(n, ""))), 100, 1),
        (
            "4 MiB out to 30 and merged",
            pipeline([copy(0, "")].into_iter().chain((1..=30).map(|n| copy(n, "from: c0"))).chain([merged])),
            100,
            4 << 20,
        ),
        ("A plan of one step", many("serial", 1), 100, 0),
        (
            "A plan 50 deep",
            (0..50).fold(step.to_owned(), |inner, _| format!("{{ serial: [{step}, {inner}] }}")),
            100,
            0,
        ),
        ("A plan 1,000 wide", many("parallel", 1000), 100, 0),
    ]
}

pub fn through_each() {
    let (host, remote, tokio) = (Host::start(), Project::new().on_temporal(shared_temporal()), tokio());
    let (project, tenant, _worker) =
        (&host.project, host.tenant("a --quota storage=100GB"), remote.worker(""));
    let runtime = runtime().instances(6000).build().unwrap();
    let engine = Engine::new(runtime.clone(), Store::open(project.path("library")).unwrap());
    heading(&["Work, ms", "Library", "Command line", "HTTP", "Temporal"]);
    for (label, text, record, total) in shapes() {
        let (input, rounds) = (orders(record, total), if total == 1 { 9 } else { 3 });
        project.write("input", &input).write("flow.yaml", &text);
        host.command(&tenant, "deploy flow.yaml").wait().done();
        let (workflow, none) = (Workflow::read(project.path("flow.yaml")).unwrap(), Variables::new());
        let (library, http) = if workflow.is_plan() {
            let start = async || {
                engine.start(workflow.clone(), none.clone(), &input[..]).await.unwrap().drive().await
            };
            let follow = || {
                tenant
                    .send(&format!("GET /v1/runs/{}/events", tenant.begin("flow")), "")
                    .says("\"status\":\"done\"")
            };
            (
                median(rounds, || drop(tokio.block_on(start()).into_result().unwrap())),
                median(rounds, || drop(follow())),
            )
        } else {
            let pipeline = tokio.block_on(runtime.pipeline(workflow, &none)).unwrap();
            let run = async || pipeline.run().input(&input[..]).output(tokio::io::sink()).await;
            (
                median(rounds, || drop(tokio.block_on(run()).into_result().unwrap())),
                median(rounds, || tenant.stream("flow", &input)),
            )
        };
        let command = |place: &Project| {
            let script = format!(
                "{BINARY} run {} < {} > /dev/null",
                project.path("flow.yaml").display(),
                project.path("input").display()
            );
            median(rounds, || crate::measure::execute(place.program("sh").args(["-c", &script])))
        };
        println!(
            "| {label} | {} |",
            [library, command(project), http, command(&remote)].map(|time| figure(time * 1e3)).join(" | ")
        );
    }
}

impl crate::support::host::Tenant {
    /// Sends a call's body while it reads the answer, and discards that.
    fn stream(&self, name: &str, input: &[u8]) {
        let mut socket = self.socket();
        let head = format!(
            "POST /v1/workflows/{name}/call HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer {}\r\ncontent-length: {}\r\n\r\n",
            self.token,
            input.len()
        );
        let mut answer = BufReader::with_capacity(256 << 10, socket.try_clone().unwrap());
        socket.set_nodelay(true).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(input)).unwrap());
            assert!(answer.fill_buf().unwrap().starts_with(b"HTTP/1.1 200"));
            std::io::copy(&mut answer, &mut std::io::sink()).unwrap();
        });
    }
}
