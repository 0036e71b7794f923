//! From the contract's `stage` interface to the author's function.
//!
//! `#[activity]` implements [`Activity`] for a type of its own, and exports that type. The host's
//! call of `run` then arrives here, which sorts the pipes into [`Ports`], calls the function, and
//! decides how the activity ends.
//!
//! Outputs are completed only after the function has returned `Ok`, or by an explicit
//! [`finish`](crate::Output::finish). Dropping an `Output` does nothing. So an early return with an
//! error, or a panic, can never make a cut-off stream look complete to its reader.

use crate::bindings::errors::{ActivityError, Fault};
use crate::bindings::{manifest, stage};
use crate::error::install_panic_hook;
use crate::ports::Ports;
use crate::{Description, Error, Result, write_buffer};

/// What `#[activity]` implements.
pub trait Activity {
    /// The description, fitted to `config` where there is one.
    fn describe(config: Option<&str>) -> Result<Description>;
    /// Calls the author's function.
    fn run(config: &str, ports: &mut Ports) -> Result;
}

impl<A: Activity> stage::Guest for A {
    fn describe(config: Option<String>) -> Result<manifest::Description, Fault> {
        let description = A::describe(config.as_deref()).map_err(Error::into_fault)?;
        Ok(description.into_manifest())
    }

    fn run(
        config: String,
        inputs: Vec<stage::Input>,
        outputs: Vec<stage::Output>,
    ) -> Result<(), ActivityError> {
        install_panic_hook();
        let mut ports = Ports::new(inputs, outputs);
        let returned = A::run(&config, &mut ports);
        conclude(returned).map_err(Error::into_activity_error)
    }
}

/// Gives the activity's outcome from what its function returned, and completes the outputs on success.
fn conclude(returned: Result) -> Result {
    match returned {
        Ok(()) => write_buffer::finish_all(),
        // The error is the one that ended the writing, though a library may have wrapped it in another.
        Err(_) if write_buffer::nothing_is_read() => Ok(()),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn outputs_are_completed_after_success_and_not_after_an_error() {
        let (mut output, written) = testing::output::<str>();
        output.write("a").unwrap();
        drop(output);

        assert_eq!(conclude(Err(Error::user("bad-row", "row 2"))).unwrap_err().code(), "bad-row");
        assert!(!written.is_finished());
        conclude(Ok(())).unwrap();
        assert!(written.is_finished());
    }

    #[test]
    fn any_error_counts_as_success_once_nothing_is_read() {
        let mut output = testing::closed_output::<str>();
        let closed = output.write("a").and_then(|()| output.flush()).unwrap_err();
        let wrapped = Error::processing("encoder-failed", closed);
        assert!(conclude(Err(wrapped)).is_ok());
    }
}
