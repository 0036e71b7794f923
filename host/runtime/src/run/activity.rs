//! One activity of a run, from its fresh store to the record of how it ended.

use std::pin::pin;
use std::sync::Arc;

use super::control::Live;
use crate::budget::Admission;
use crate::load::Body;
use crate::native::Context;
use crate::pipes::{Ending, NodeId, Outlet};
use crate::prepare::Prepared;
use crate::sandbox::{Ends, Halt};

/// The admission is held until the store has given its instance back to the pool.
pub(super) async fn run(prepared: Arc<Prepared>, live: Arc<Live>, node: NodeId, _admission: Arc<Admission>) {
    let (sandbox, stage, max_batch) =
        (&prepared.runtime.0.sandbox, &prepared.stages[node], prepared.wiring.max_batch);
    let (hub, scope) = (&live.hub, &live.scopes[node]);
    if hub.is_terminated() {
        return hub.end(node, Ending::Terminated);
    }
    let config = match stage.config.reveal(&scope.setting.vault) {
        Ok(config) => config,
        Err(failure) => return hub.end(node, Ending::Failed(failure)),
    };
    let interrupt_at = |waker: &_| hub.interrupt_at(node, waker);
    let code = match stage.component.body() {
        Body::Sandboxed(code) => code,
        Body::Native(native) => {
            let context = Context::new(scope, &prepared.runtime, hub, node);
            let work = async { Ok(native.activity.run(&config, &context).await) };
            let ending = match Box::pin(sandbox.supervise(scope, interrupt_at, work)).await {
                Ok(result) => context.end(result),
                Err(halt) => halted(halt),
            };
            return hub.end(node, ending);
        }
    };
    let mut store = match sandbox.store(scope, max_batch) {
        Ok(store) => store,
        Err(failure) => return hub.end(node, Ending::Failed(failure)),
    };
    let ends = Ends::new(hub, node, max_batch);
    let (inputs, outputs) = ends.handles();
    store.data_mut().ends = Some(ends);

    let ending = {
        let work = pin!(async {
            code.stage(&mut store).await?.call_run(&mut store, &config, &inputs, &outputs).await
        });

        sandbox.supervise(scope, interrupt_at, work).await.map_or_else(halted, |result| scope.ending(result))
    };
    if let (Ending::Returned, Some(ends)) = (&ending, &mut store.data_mut().ends) {
        // An error here has been recorded as the activity's own.
        let _ = Outlet::finish_on_return(&mut ends.outlets);
    }
    hub.end(node, ending);
}

fn halted(halt: Halt) -> Ending {
    match halt {
        Halt::Failed(failure) => Ending::Failed(failure),
        Halt::Interrupted => Ending::Terminated,
    }
}
