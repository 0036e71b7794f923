//! How the parameters of the author's function become ports.
//!
//! `#[activity]` does not look at a parameter's type. It only calls [`Port::declare`] on that type
//! when the activity is described, and [`Port::take`] when it runs, so aliases work as well.
//!
//! A port's type has two layers. The inner one, a [`PipeEnd`], gives the direction and the content.
//! The outer one gives the number of pipes: one for the bare type, at most one for an `Option`, and
//! any number for a `Vec`.

use crate::bindings::manifest::{self, Arity};
use crate::bindings::stage;
use crate::content::OutputContent;
use crate::write_buffer::{self, SharedBuffer};
use crate::{Content, Description, Error, Input, Output, Result};

/// The pipes that the host has handed over.
pub struct Ports {
    inputs: Vec<stage::Input>,
    outputs: Vec<OutputPipe>,
    /// Ports are taken in the order of the parameters, and only the first input passes markers on.
    next_input_is_first: bool,
}

struct OutputPipe {
    port: String,
    /// It is kept here too, so that it can be completed after the function has dropped its `Output`.
    buffer: SharedBuffer,
}

impl Ports {
    pub(crate) fn new(inputs: Vec<stage::Input>, outputs: Vec<stage::Output>) -> Self {
        let outputs = outputs
            .into_iter()
            .map(|output| OutputPipe {
                port: output.port,
                buffer: write_buffer::register(Box::new(output.pipe)),
            })
            .collect();
        Self { inputs, outputs, next_input_is_first: true }
    }
}

/// The activity's end of one pipe: an [`Input`] or an [`Output`].
pub trait PipeEnd: Sized {
    const CONTENT: manifest::Content;

    /// The description's list of inputs, or its list of outputs.
    fn declared_ports(description: &mut Description) -> &mut Vec<manifest::Port>;
    /// Takes every pipe that is connected to the port `name`.
    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self>;
}

impl<C: Content + ?Sized> PipeEnd for Input<C> {
    const CONTENT: manifest::Content = C::KIND;

    fn declared_ports(description: &mut Description) -> &mut Vec<manifest::Port> {
        &mut description.manifest.inputs
    }

    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self> {
        let mut inputs = Vec::new();
        for given in ports.inputs.extract_if(.., |given| given.port == name) {
            let mut input = Self::new(name, Box::new(given.pipe));
            input.pass_markers(ports.next_input_is_first);
            inputs.push(input);
        }
        ports.next_input_is_first = false;
        inputs
    }
}

impl<C: OutputContent + ?Sized> PipeEnd for Output<C> {
    const CONTENT: manifest::Content = C::KIND;

    fn declared_ports(description: &mut Description) -> &mut Vec<manifest::Port> {
        &mut description.manifest.outputs
    }

    fn take_all(name: &'static str, ports: &mut Ports) -> Vec<Self> {
        let connected = ports.outputs.iter().filter(|pipe| pipe.port == name);
        connected.map(|pipe| Self::new(pipe.buffer.clone())).collect()
    }
}

/// The type of a parameter that is a port.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a port",
    note = "a parameter is an `Input`, an `Output`, an `Option` or `Vec` of either, or is named `config`"
)]
pub trait Port: Sized {
    /// What each of its pipes becomes.
    type End: PipeEnd;
    /// How many pipes it takes.
    const ARITY: Arity;

    /// Makes the argument from the connected pipes, unless a pipe that it needs is missing.
    fn from_ends(ends: Vec<Self::End>) -> Option<Self>;

    /// Adds the port to the description.
    fn declare(name: &str, summary: &str, description: &mut Description) {
        Self::End::declared_ports(description).push(manifest::Port {
            name: name.to_owned(),
            summary: summary.to_owned(),
            content: Self::End::CONTENT,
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

impl<E: PipeEnd> Port for E {
    type End = E;
    const ARITY: Arity = Arity::One;

    fn from_ends(mut ends: Vec<E>) -> Option<Self> {
        ends.pop()
    }
}

impl<E: PipeEnd> Port for Option<E> {
    type End = E;
    const ARITY: Arity = Arity::Optional;

    fn from_ends(mut ends: Vec<E>) -> Option<Self> {
        Some(ends.pop())
    }
}

impl<E: PipeEnd> Port for Vec<E> {
    type End = E;
    const ARITY: Arity = Arity::Many;

    fn from_ends(ends: Vec<E>) -> Option<Self> {
        Some(ends)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Json, Rejects};

    fn shapes(ports: &[manifest::Port]) -> Vec<(manifest::Content, Arity)> {
        ports.iter().map(|port| (port.content, port.arity)).collect()
    }

    #[test]
    fn a_parameter_s_type_gives_the_direction_the_content_and_the_arity() {
        let mut description = Description::new("test", "1.0.0", "");
        <Input<str>>::declare("lines", "", &mut description);
        <Vec<Input<Json>>>::declare("records", "", &mut description);
        <Option<Output<[u8]>>>::declare("copy", "", &mut description);
        Rejects::declare("rejects", "", &mut description);

        use manifest::Content as Kind;
        assert_eq!(
            shapes(&description.manifest.inputs),
            [(Kind::Text, Arity::One), (Kind::Json, Arity::Many)]
        );
        assert_eq!(
            shapes(&description.manifest.outputs),
            [(Kind::Bytes, Arity::Optional), (Kind::Json, Arity::Optional)]
        );
    }

    #[test]
    fn only_a_bare_port_must_be_connected() {
        let mut ports = Ports::new(Vec::new(), Vec::new());
        assert!(<Option<Input<str>> as Port>::take("optional", &mut ports).unwrap().is_none());
        assert!(<Vec<Output<str>>>::take("many", &mut ports).unwrap().is_empty());
        let error = <Input<str>>::take("input", &mut ports).err().unwrap();
        assert_eq!(error.message(), "the port `input` was not connected");
    }
}
