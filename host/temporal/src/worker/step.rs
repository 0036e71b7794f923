//! Running one attempt at a pipeline step, with its input, output and stash in the shared store.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sluicegate_engine::driver::TaskEnvironment;
use sluicegate_plan::Outcome;
use sluicegate_runtime::advanced::Data;
use sluicegate_runtime::{Control, Failure};

use super::Activities;
use super::stash::SharedStash;
use crate::Bucket;
use crate::messages::{StepRequest, StepResult};

/// A pipeline that fails is a result. An error here means that it could not be started, or that its
/// output could not be stored.
pub(super) async fn run_step(
    worker: &Activities,
    request: &StepRequest,
    control: &Control,
) -> Result<StepResult, Failure> {
    let started = Instant::now();
    if let Some(result) = worker.receipts.find(request).await? {
        return Ok(result);
    }

    let bucket = &worker.cluster.bucket;
    let run = &request.attempt.run;
    let task = &request.task;
    let loaded = worker.loader.attempt(&request.attempt).await?;
    let runtime = &loaded.plan.runtime;
    let pipeline = task.prepare(&loaded.plan.program, loaded.plan.step(&task.step)?).await?;

    let input: Data<'static> = if loaded.has_input && pipeline.reads_input() {
        bucket.read_stream(&run.input_path()).await?
    } else {
        Box::pin(tokio::io::empty())
    };
    let mut output = loaded.streams_output.then(|| bucket.writer(&run.output_path()));
    let quota = runtime.policy().and_then(|policy| policy.storage);
    let logs = Arc::new(Mutex::new(Vec::new()));
    let environment = TaskEnvironment {
        input,
        stash: Arc::new(SharedStash { bucket: bucket.clone(), run: run.clone(), quota }),
        control,
        secrets: loaded.secrets.clone(),
        output: output.as_mut().map(|writer| writer as _),
        on_log: {
            let logs = logs.clone();
            move |line| logs.lock().push(line)
        },
    };
    let (outcome, report) = task.clone().perform(Ok(pipeline), environment).await;

    // It is the server that measures a tenant's files. A worker bounds only what each step writes, so
    // it forgets what this one wrote.
    runtime.meter().release(u64::MAX);
    if let Some(output) = output {
        Bucket::commit(output).await?;
    }
    let result = StepResult { outcome, report, logs: std::mem::take(&mut *logs.lock()) };
    if let Outcome::Done(_) = result.outcome {
        worker.receipts.note_success(request, &result, started.elapsed()).await;
    }
    Ok(result)
}
