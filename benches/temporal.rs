//! Plans on a Temporal dev server, beside a workflow and an activity that do nothing.

use std::time::Duration;

use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

use crate::measure::{execute, figure, heading, median, percentile, seconds};
use crate::support::Project;
use crate::support::cluster::shared_temporal;

const STEPS: u32 = 200;

struct Native;

#[activities]
impl Native {
    #[activity]
    async fn nothing(_ctx: ActivityContext) -> Result<(), ActivityError> {
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
struct Serial;

#[workflow_methods]
impl Serial {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, steps: u32) -> WorkflowResult<()> {
        for _ in 0..steps {
            ctx.execute_activity(
                Native::nothing,
                (),
                ActivityOptions::start_to_close_timeout(Duration::from_secs(60)),
            )
            .await?;
        }
        Ok(())
    }
}

pub fn against_native() {
    let steps = (0..STEPS)
        .map(|n| format!("  - pipeline: [{{ use: g/upper.wasm, from: {{ values: [line {n}] }} }}]\n"));
    let project =
        Project::with(&format!("serial:\n{}", steps.collect::<String>())).on_temporal(shared_temporal());
    let (_worker, tokio) = (project.worker(""), tokio::runtime::Runtime::new().unwrap());
    let address: url::Url = format!("http://127.0.0.1:{}", shared_temporal()).parse().unwrap();
    let connection = tokio.block_on(Connection::connect(ConnectionOptions::new(address).build())).unwrap();
    let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
    let (handle, own) = (tokio.handle().clone(), client.clone());
    std::thread::spawn(move || {
        handle.block_on(async {
            let options = WorkerOptions::new("native")
                .register_activities(Native)
                .register_workflow::<Serial>()
                .unwrap()
                .build();
            Worker::new(
                &temporalio_sdk::Runtime::from_current_tokio(Default::default()).unwrap(),
                own,
                options,
            )
            .unwrap()
            .run()
            .await
        })
    });
    let native = async || {
        let options = WorkflowStartOptions::new("native", sluicegate_runtime::advanced::new_run_id()).build();
        client
            .start_workflow(Serial::run, STEPS, options)
            .await
            .unwrap()
            .get_result(Default::default())
            .await
            .unwrap();
    };
    let rounds: Vec<[f64; 2]> = (0..5)
        .map(|_| {
            [seconds(|| tokio.block_on(native())), seconds(|| execute(&mut project.command("run flow.yaml")))]
        })
        .collect();
    let [native, ours] = [0, 1].map(|which| {
        percentile(rounds.iter().map(|round| round[which]).collect(), 50) * 1e3 / f64::from(STEPS)
    });
    heading(&["An empty native activity, ms", "A sandboxed step, ms", "Ours ÷ native"]);
    println!("| {} | {} | {:.2} |", figure(native), figure(ours), ours / native);
    // The native worker never ends by itself.
    std::mem::forget(tokio);
}

pub fn scaling() {
    let [one, four] = [1, 4].map(|count| {
        let steps = |count| {
            format!(
                "parallel: [{}]",
                vec!["{ pipeline: [{ use: g/sleep.wasm, with: { ms: 1000 } }] }"; count].join(", ")
            )
        };
        let project = Project::with(&steps(4 * count)).on_temporal(shared_temporal());
        let _workers: Vec<_> = (0..count).map(|_| project.worker("--slots 4")).collect();
        median(1, || execute(&mut project.command("run flow.yaml")));
        seconds(|| execute(&mut project.write("flow.yaml", steps(96)).command("run flow.yaml")))
    });
    heading(&["96 steps that wait 1 s, on one worker of 4 slots, s", "On four", "One ÷ four"]);
    println!("| {} | {} | {:.2} |", figure(one), figure(four), one / four);
}
