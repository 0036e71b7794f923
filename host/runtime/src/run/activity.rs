//! One activity of a run, from its fresh store to the record of how it ended.

use std::pin::pin;
use std::sync::Arc;

use super::control::ActiveRun;
use crate::budget::Admission;
use crate::load::Implementation;
use crate::native::Context;
use crate::pipes::{Ending, NodeId, PipeWriter};
use crate::prepare::PreparedPipeline;
use crate::sandbox::{Abort, GuestPipes};

/// The admission is held until the store has given its instance back to the pool.
pub(super) async fn run(
    prepared: Arc<PreparedPipeline>,
    active: Arc<ActiveRun>,
    node: NodeId,
    _admission: Arc<Admission>,
) {
    let (sandbox, stage, max_batch) =
        (prepared.runtime.sandbox(), &prepared.activities[node], prepared.wiring.max_batch);
    let (pipe_set, activity) = (&active.pipe_set, &active.activities[node]);
    if pipe_set.is_terminated() {
        return pipe_set.end(node, Ending::Terminated);
    }
    let config = match stage.config.reveal(&activity.run.vault) {
        Ok(config) => config,
        Err(failure) => return pipe_set.end(node, Ending::Failed(failure)),
    };
    let interrupt_at = |waker: &_| pipe_set.interrupt_at(node, waker);
    let code = match stage.component.implementation() {
        Implementation::Sandboxed(code) => code,
        Implementation::Native(native) => {
            let context = Context::new(activity, &prepared.runtime, pipe_set, node);
            let work = async { Ok(native.activity.run(&config, &context).await) };
            let ending = match Box::pin(sandbox.supervise(activity, interrupt_at, work)).await {
                Ok(result) => context.end(result),
                Err(abort) => halted(abort),
            };
            return pipe_set.end(node, ending);
        }
    };
    let mut store = match sandbox.store(activity, max_batch) {
        Ok(store) => store,
        Err(failure) => return pipe_set.end(node, Ending::Failed(failure)),
    };
    let ends = GuestPipes::new(pipe_set, node, max_batch);
    let inputs = ends.input_handles();
    let outputs = ends.output_handles();
    store.data_mut().pipes = Some(ends);

    let ending = {
        let work = pin!(async {
            code.stage(&mut store).await?.call_run(&mut store, &config, &inputs, &outputs).await
        });

        sandbox
            .supervise(activity, interrupt_at, work)
            .await
            .map_or_else(halted, |result| activity.ending(result))
    };
    if let (Ending::Returned, Some(ends)) = (&ending, &mut store.data_mut().pipes) {
        // An error here has been recorded as the activity's own.
        let _ = PipeWriter::finish_on_return(&mut ends.writers);
    }
    pipe_set.end(node, ending);
}

fn halted(abort: Abort) -> Ending {
    match abort {
        Abort::Failed(failure) => Ending::Failed(failure),
        Abort::Interrupted => Ending::Terminated,
    }
}
