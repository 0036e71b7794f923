//! One activity of a run, from its fresh store to the record of how it ended.

use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;

use super::active::RunningPipeline;
use crate::Runtime;
use crate::budget::Admission;
use crate::load::Implementation;
use crate::native::{Context, Native};
use crate::pipes::{Ending, NodeId, PipeWriter};
use crate::prepare::PreparedPipeline;
use crate::sandbox::{Abort, GuestPipes};

/// The admission is held until the store has given its instance back to the pool.
pub(super) async fn run(
    pipeline: Arc<PreparedPipeline>,
    active: Arc<RunningPipeline>,
    node: NodeId,
    _admission: Arc<Admission>,
) {
    let pipe_set = &active.pipe_set;
    let activity = &active.activities[node];
    if pipe_set.is_terminated() {
        return pipe_set.end(node, Ending::Terminated);
    }
    let config = match pipeline.activities[node].config.with_secrets(&activity.run.vault) {
        Ok(config) => config,
        Err(failure) => return pipe_set.end(node, Ending::Failed(failure)),
    };
    let component = match pipeline.activities[node].component.implementation() {
        Implementation::Sandboxed(component) => component,
        Implementation::Native(native) => {
            // It is boxed so that it adds nothing to the size of a component's future.
            let ending = Box::pin(run_native(native, &config, &pipeline.runtime, &active, node)).await;
            return pipe_set.end(node, ending);
        }
    };

    let sandbox = pipeline.runtime.sandbox();
    let mut store = match sandbox.store(activity, pipeline.wiring.max_batch) {
        Ok(store) => store,
        Err(failure) => return pipe_set.end(node, Ending::Failed(failure)),
    };
    let pipes = GuestPipes::new(pipe_set, node, pipeline.wiring.max_batch);
    let inputs = pipes.input_handles();
    let outputs = pipes.output_handles();
    store.data_mut().pipes = Some(pipes);

    let ending = {
        let work = pin!(async {
            let exports = component.instantiate_activity(&mut store).await?;
            exports.call_run(&mut store, &config, &inputs, &outputs).await
        });
        let interrupt_at = |waker: &Waker| pipe_set.interrupt_at(node, waker);
        match sandbox.supervise(activity, interrupt_at, work).await {
            Ok(result) => activity.ending(result),
            Err(abort) => ending_of(abort),
        }
    };
    if let (Ending::Returned, Some(pipes)) = (&ending, &mut store.data_mut().pipes) {
        // An error here has been recorded as the activity's own.
        let _ = PipeWriter::finish_on_return(&mut pipes.writers);
    }
    // This comes before the store is dropped, so that other activities need not wait for that.
    pipe_set.end(node, ending);
}

async fn run_native(
    native: &Native,
    config: &str,
    runtime: &Runtime,
    active: &RunningPipeline,
    node: NodeId,
) -> Ending {
    let activity = &active.activities[node];
    let context = Context::new(activity, runtime, &active.pipe_set, node);
    let work = async { Ok(native.activity.run(config, &context).await) };
    let interrupt_at = |waker: &Waker| active.pipe_set.interrupt_at(node, waker);
    match runtime.sandbox().supervise(activity, interrupt_at, work).await {
        Ok(result) => context.end(result),
        Err(abort) => ending_of(abort),
    }
}

fn ending_of(abort: Abort) -> Ending {
    match abort {
        Abort::Failed(failure) => Ending::Failed(failure),
        Abort::Interrupted => Ending::Terminated,
    }
}
