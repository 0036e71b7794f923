//! From the contract's `stage` interface to the author's function.

use serde::de::DeserializeOwned;

use crate::bindings::errors::{ActivityError, Fault};
use crate::bindings::manifest::{self, Arity};
use crate::bindings::stage;
use crate::content::Writable;
use crate::outbox::{self, Shared};
use crate::{Content, Description, Error, Input, Output, Result};

/// What `#[activity]` implements.
pub trait Activity {
    /// The description, fitted to `config` where there is one.
    fn describe(config: Option<&str>) -> Result<Description>;
    /// Calls the author's function.
    fn run(config: &str, ports: &mut Ports) -> Result;
}

impl<A: Activity> stage::Guest for A {
    fn describe(config: Option<String>) -> Result<manifest::Description, Fault> {
        A::describe(config.as_deref()).map(Description::into_manifest).map_err(Error::into_fault)
    }

    fn run(
        config: String,
        inputs: Vec<stage::Input>,
        outputs: Vec<stage::Output>,
    ) -> Result<(), ActivityError> {
        report_panics();
        let outputs =
            outputs.into_iter().map(|output| (output.port, outbox::open(Box::new(output.pipe)))).collect();
        let mut ports = Ports { inputs, outputs, first_input: true };
        match A::run(&config, &mut ports) {
            Ok(()) => outbox::finish_all(),
            // However a library has wrapped the error, it is the one that ended the writing.
            Err(_) if outbox::nothing_is_read() => Ok(()),
            Err(error) => Err(error),
        }
        .map_err(Error::into_activity_error)
    }
}

/// The host quotes standard error, where the usual hook adds advice that does not apply here.
pub(crate) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
        eprintln!("panicked{place}: {}", panic.payload_as_str().unwrap_or("with no message"));
    }));
}

/// Parses the configuration of an activity that has a `config` parameter.
pub fn parse_config<C: DeserializeOwned>(config: &str) -> Result<C> {
    serde_json::from_str(config)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::user("invalid-config", error))
}

/// Checks the configuration of an activity that has no `config` parameter.
pub fn no_config(config: &str) -> Result {
    if config == "{}" {
        Ok(())
    } else {
        Err(Error::user("invalid-config", "this activity takes no configuration"))
    }
}

/// The pipes that the host has handed over.
pub struct Ports {
    inputs: Vec<stage::Input>,
    outputs: Vec<(String, Shared)>,
    first_input: bool,
}

/// [`Input`] or [`Output`].
pub trait End: Sized {
    fn ports(description: &mut Description) -> (&mut Vec<manifest::Port>, manifest::Content);
    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self>;
}

impl<C: Content + ?Sized> End for Input<C> {
    fn ports(description: &mut Description) -> (&mut Vec<manifest::Port>, manifest::Content) {
        (&mut description.manifest.inputs, C::KIND)
    }

    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self> {
        let first = std::mem::take(&mut ports.first_input);
        let pipes = ports.inputs.extract_if(.., |input| input.port == name);
        pipes.map(|input| Self::new(name, Box::new(input.pipe), first)).collect()
    }
}

impl<C: Writable + ?Sized> End for Output<C> {
    fn ports(description: &mut Description) -> (&mut Vec<manifest::Port>, manifest::Content) {
        (&mut description.manifest.outputs, C::KIND)
    }

    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self> {
        let pipes = ports.outputs.iter().filter(|(port, _)| port == name);
        pipes.map(|(_, outbox)| Self::new(outbox.clone())).collect()
    }
}

/// The type of a parameter that is a port.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a port",
    note = "a parameter is an `Input`, an `Output`, an `Option` or `Vec` of either, or is named `config`"
)]
pub trait Port: Sized {
    #[doc(hidden)]
    type End: End;
    #[doc(hidden)]
    const ARITY: Arity;

    #[doc(hidden)]
    fn from_ends(ends: Vec<Self::End>) -> Option<Self>;

    /// Adds the port to the description.
    fn declare(name: &str, summary: &str, description: &mut Description) {
        let (ports, content) = Self::End::ports(description);
        ports.push(manifest::Port {
            name: name.to_owned(),
            summary: summary.to_owned(),
            content,
            arity: Self::ARITY,
        });
    }

    /// Takes the port's pipes.
    fn take(name: &'static str, ports: &mut Ports) -> Result<Self> {
        Self::from_ends(Self::End::take_all(name, ports)).ok_or_else(|| {
            Error::processing("missing-port", format_args!("the port `{name}` was not connected"))
        })
    }
}

impl<E: End> Port for E {
    type End = E;
    const ARITY: Arity = Arity::One;

    fn from_ends(mut ends: Vec<E>) -> Option<Self> {
        ends.pop()
    }
}

impl<E: End> Port for Option<E> {
    type End = E;
    const ARITY: Arity = Arity::Optional;

    fn from_ends(mut ends: Vec<E>) -> Option<Self> {
        Some(ends.pop())
    }
}

impl<E: End> Port for Vec<E> {
    type End = E;
    const ARITY: Arity = Arity::Many;

    fn from_ends(ends: Vec<E>) -> Option<Self> {
        Some(ends)
    }
}
