//! Turning the way that a guest ended into a typed failure. No text is ever matched.

use std::collections::HashSet;

use serde_json::{Value, json};
use sluicegate_workflow::{Code, ErrorKind, Failure};
use wasmtime::component::ResourceTableError;
use wasmtime::{FrameInfo, PoolConcurrencyLimitError, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::ActivityState;
use super::bindings::errors::{ActivityError, Fault, TemporaryFault};
use super::engine::BACKTRACE_FRAMES;
use crate::limits;
use crate::pipes::Ending;

/// How much of a function's name a backtrace shows.
const LONGEST_FUNCTION_NAME: usize = 200;

impl ActivityState {
    /// How an activity that returned `result` has ended.
    pub(crate) fn ending(&self, result: Result<(), ActivityError>) -> Ending {
        let failure = match result {
            Ok(()) => return Ending::Returned,
            Err(ActivityError::Terminated) => return Ending::Terminated,
            Err(ActivityError::User(fault)) => self.failure(ErrorKind::User, fault),
            Err(ActivityError::Processing(fault)) => self.failure(ErrorKind::Processing, fault),
            Err(ActivityError::Temporary(fault)) => self.temporary_failure(fault),
        };
        Ending::Failed(failure)
    }

    /// The failure for an error that the guest returned, cut to size and with its secrets hidden.
    pub(crate) fn failure(&self, kind: ErrorKind, fault: Fault) -> Failure {
        let mut failure = Failure::new(kind, fault.code, fault.message);
        failure.causes = fault.causes;
        failure.details = fault.details.map(|text| self.parse_details(&text));
        self.run.vault.clean(self.add_hints(failure))
    }

    pub(crate) fn temporary_failure(&self, temporary: TemporaryFault) -> Failure {
        let mut failure = self.failure(ErrorKind::Temporary, temporary.fault);
        failure.retry_after_ms = temporary.retry_after_ms;
        failure
    }

    /// Details are always an object. Anything else is kept as text inside one.
    fn parse_details(&self, text: &str) -> Value {
        if text.len() <= limits::ERROR_DETAILS
            && let Ok(object @ Value::Object(_)) = serde_json::from_str(text)
        {
            return object;
        }
        json!({ "text": self.run.vault.hide(text, limits::ERROR_TEXT) })
    }

    /// The failure for a guest that did not return. `stderr_tail` is the end of its standard error.
    pub(super) fn failure_of_trap(&self, error: &wasmtime::Error, stderr_tail: &str) -> Failure {
        let mut failure = self.classify(error, stderr_tail);
        if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
            let functions: Vec<String> = backtrace
                .frames()
                .iter()
                .map(|frame| self.run.vault.hide(function_name(frame), LONGEST_FUNCTION_NAME))
                .collect();
            failure.details = Some(json!({ "backtrace": functions }));
        }
        self.run.vault.clean(failure)
    }

    fn classify(&self, error: &wasmtime::Error, stderr_tail: &str) -> Failure {
        // The host's own limits trap with the failure that they mean.
        if let Some(failure) = error.downcast_ref::<Failure>() {
            return failure.clone();
        }
        if let Some(I32Exit(status)) = error.downcast_ref() {
            let separator = if stderr_tail.is_empty() { "" } else { ": " };
            let message = format!("it called exit with status {status}{separator}{stderr_tail}");
            return self.add_hints(Failure::of(Code::Exit, message));
        }
        if is_stack_overflow(error) {
            return Failure::of(Code::StackOverflow, "it exhausted its call stack");
        }
        if let Some(ResourceTableError::Full) = error.downcast_ref() {
            return Failure::of(Code::HandleLimit, format!("it holds more than {} handles", limits::HANDLES));
        }
        if error.is::<PoolConcurrencyLimitError>() || error.is::<rustix::io::Errno>() {
            return Failure::of(Code::MemoryExhausted, "there is no room for another instance")
                .because(error.root_cause());
        }
        // What a guest printed as it died, such as a panic's message, says more than the trap does.
        self.add_hints(if stderr_tail.is_empty() {
            Failure::of(Code::Trap, format!("it trapped: {}", error.root_cause()))
        } else {
            Failure::of(Code::Trap, stderr_tail).because(error.root_cause())
        })
    }
}

fn function_name(frame: &FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
        None => format!("function {}", frame.func_index()),
    }
}

/// Compiled languages keep a second stack in linear memory, and overrunning that one is an access
/// out of bounds. It is told from a wild pointer by the recursion that leads up to it.
fn is_stack_overflow(error: &wasmtime::Error) -> bool {
    match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => true,
        Some(Trap::MemoryOutOfBounds) => error.downcast_ref().is_some_and(is_deep_recursion),
        _ => false,
    }
}

fn is_deep_recursion(backtrace: &WasmBacktrace) -> bool {
    let frames = backtrace.frames();
    let functions: HashSet<u32> = frames.iter().map(FrameInfo::func_index).collect();
    frames.len() == BACKTRACE_FRAMES && functions.len() <= frames.len() / 2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Activity;
    use crate::sandbox::state::tests::activity_with;

    #[test]
    fn a_trap_is_known_by_its_type_and_never_by_what_was_printed() {
        let (activity, _) = activity_with(&Activity::default());
        let failure = activity.failure_of_trap(&Trap::UnreachableCodeReached.into(), "stack overflow");
        assert_eq!(failure.code, Code::Trap);
        assert_eq!(failure.message, "stack overflow");
        assert_eq!(activity.failure_of_trap(&Trap::StackOverflow.into(), "").code, Code::StackOverflow);
        let exit = activity.failure_of_trap(&I32Exit(3).into(), "hunter22");
        assert_eq!(exit.message, "it called exit with status 3: [secret TOKEN]");
    }

    #[test]
    fn details_that_are_no_object_are_kept_as_text() {
        let (activity, _) = activity_with(&Activity::default());
        assert_eq!(activity.parse_details(r#"{"row": 1}"#), json!({ "row": 1 }));
        assert_eq!(activity.parse_details("[1]"), json!({ "text": "[1]" }));
    }
}
