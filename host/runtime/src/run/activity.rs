//! One activity of a run, from its fresh store to the record of how it ended.

use std::sync::Arc;

use super::control::Live;
use crate::budget::Admission;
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
    let opened = stage
        .config
        .reveal(&scope.setting.vault)
        .and_then(|config| Ok((config, sandbox.store(scope, max_batch)?)));
    let (config, mut store) = match opened {
        Ok(opened) => opened,
        Err(failure) => return hub.end(node, Ending::Failed(failure)),
    };
    let ends = Ends::new(hub, node, max_batch);
    let (inputs, outputs) = ends.handles();
    store.data_mut().ends = Some(ends);

    let work = async {
        let guest = stage.component.code().stage(&mut store).await?;
        guest.call_run(&mut store, &config, &inputs, &outputs).await
    };
    let ending = match sandbox.supervise(scope, |waker| hub.interrupt_at(node, waker), work).await {
        Ok(result) => scope.ending(result),
        Err(Halt::Failed(failure)) => Ending::Failed(failure),
        Err(Halt::Interrupted) => Ending::Terminated,
    };
    if let (Ending::Returned, Some(ends)) = (&ending, &mut store.data_mut().ends) {
        // An error here has been recorded as the activity's own.
        let _ = Outlet::finish_on_return(&mut ends.outlets);
    }
    hub.end(node, ending);
}
