//! Turning the way that a guest ended into a typed failure. No text is ever matched.

use std::collections::HashSet;

use serde_json::{Value, json};
use sluicegate_workflow::{Code, ErrorKind, Failure};
use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::ActivityState;
use super::bindings::errors::{ActivityError, Fault, TemporaryFault};
use super::engine::BACKTRACE_FRAMES;
use crate::limits;
use crate::pipes::Ending;

/// The failure for a guest that did not return. `last_words` is the end of its standard error.
pub(super) fn of_error(error: &wasmtime::Error, last_words: &str, activity: &ActivityState) -> Failure {
    let said = |what: String| if last_words.is_empty() { what } else { format!("{what}: {last_words}") };
    let (trap, backtrace) = (error.downcast_ref::<Trap>(), error.downcast_ref::<WasmBacktrace>());
    let mut failure = if let Some(failure) = error.downcast_ref::<Failure>() {
        failure.clone()
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        activity.explain(Failure::of(Code::Exit, said(format!("it called exit with status {status}"))))
    } else if trap.is_some_and(|trap| overflowed_stack(trap, backtrace)) {
        Failure::of(Code::StackOverflow, "it exhausted its call stack")
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        Failure::of(Code::HandleLimit, format!("it holds more than {} handles", limits::HANDLES))
    } else if error.is::<PoolConcurrencyLimitError>() || error.is::<rustix::io::Errno>() {
        Failure::of(Code::MemoryExhausted, "there is no room for another instance")
            .because(error.root_cause())
    } else if last_words.is_empty() {
        activity.explain(Failure::of(Code::Trap, format!("it trapped: {}", error.root_cause())))
    } else {
        activity.explain(Failure::of(Code::Trap, last_words).because(error.root_cause()))
    };
    if let Some(backtrace) = backtrace {
        let frames = backtrace.frames().iter().map(|frame| {
            let demangled = |name: &str| format!("{:#}", rustc_demangle::demangle(name));
            let name =
                frame.func_name().map_or_else(|| format!("function {}", frame.func_index()), demangled);
            activity.run.vault.hide(name, 200)
        });
        failure.details = Some(json!({ "backtrace": frames.collect::<Vec<_>>() }));
    }
    activity.run.vault.clean(failure)
}

/// Compiled languages keep a second stack in linear memory, and overrunning that one is an access
/// out of bounds. It is told from a wild pointer by the recursion that leads up to it.
fn overflowed_stack(trap: &Trap, backtrace: Option<&WasmBacktrace>) -> bool {
    let frames = backtrace.map_or(&[][..], WasmBacktrace::frames);
    let functions = || frames.iter().map(|frame| frame.func_index()).collect::<HashSet<_>>().len();
    *trap == Trap::StackOverflow
        || (*trap == Trap::MemoryOutOfBounds
            && frames.len() == BACKTRACE_FRAMES
            && functions() <= frames.len() / 2)
}

impl ActivityState {
    /// How an activity that returned `result` has ended.
    pub(crate) fn ending(&self, result: Result<(), ActivityError>) -> Ending {
        match result {
            Ok(()) => Ending::Returned,
            Err(ActivityError::User(fault)) => Ending::Failed(self.failure(ErrorKind::User, fault)),
            Err(ActivityError::Processing(fault)) => {
                Ending::Failed(self.failure(ErrorKind::Processing, fault))
            }
            Err(ActivityError::Temporary(fault)) => Ending::Failed(self.temporary_failure(fault)),
            Err(ActivityError::Terminated) => Ending::Terminated,
        }
    }

    pub(crate) fn failure(&self, kind: ErrorKind, fault: Fault) -> Failure {
        let mut failure = Failure::new(kind, fault.code, fault.message);
        failure.causes = fault.causes;
        failure.details = fault.details.map(|text| {
            let parsed =
                (text.len() <= limits::ERROR_DETAILS).then(|| serde_json::from_str(&text).ok()).flatten();
            parsed
                .filter(Value::is_object)
                .unwrap_or_else(|| json!({ "text": self.run.vault.hide(text, limits::ERROR_TEXT) }))
        });
        self.run.vault.clean(self.explain(failure))
    }

    pub(crate) fn temporary_failure(&self, temporary: TemporaryFault) -> Failure {
        let mut failure = self.failure(ErrorKind::Temporary, temporary.fault);
        failure.retry_after_ms = temporary.retry_after_ms;
        failure
    }
}
