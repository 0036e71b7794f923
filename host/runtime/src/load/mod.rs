//! From the bytes of a `.wasm` file to a component that is compiled, linked and described.

mod cache;
mod compiler;
mod component;
mod description;
mod fenced;
mod identify;
mod loader;
pub(crate) mod registry;
mod wasm;

pub(crate) use cache::Cache;
pub(crate) use compiler::Compiler;
pub(crate) use component::Body;
pub use component::Component;
pub use description::{Arity, Content, Description, Needs, Port};
pub(crate) use loader::Loader;
pub use wasm::{Digest, Wasm};
